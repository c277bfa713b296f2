"""A worklist's rows from a CSV file or a workbook."""

from difflib import get_close_matches
from typing import Any, get_args

from pydantic import ValidationError

from enose_daemon import files
from enose_daemon.lab import assays
from enose_daemon.lab.errors import Invalid
from enose_daemon.lab.requests import MAX_ROWS, NewRow
from enose_daemon.store import Store
from enose_daemon.store.tables import Purpose
from enose_daemon.wording import listed

MAX_FILE_BYTES = 8 * 2**20
# Each field, and the headings that it may have. Other columns are the lab's own, and are passed over.
HEADINGS = {
    "sample_id": ("sample_id", "sample", "sampleid", "sample_no", "sample_number", "sample_name"),
    "purpose": ("purpose", "sample_type"),
    "lot": ("lot", "batch", "lot_number", "lot_no", "lot_id", "batch_number", "batch_no", "batch_id"),
    "assay": ("assay",),
    "expected": ("expected", "expected_class"),
    "replicates": ("replicates", "reps"),
    "amount": ("amount",),
    "label": ("label",),
    "group": ("group",),
    "vial": ("vial", "position"),
    "note": ("note", "notes", "comment"),
}
# A heading this like a field's name is a slip, and its column must not be passed over in silence.
MISSPELT = 0.85
NOT_APPLICABLE = ("-", "n/a", "na")


def read(store: Store, name: str, content: bytes, options: files.ReadOptions) -> tuple[list[NewRow], list[str]]:
    """The rows, and where each stands in the file."""
    every = [heading for each in HEADINGS.values() for heading in each]
    lines = files.read_rows(name, content, HEADINGS["sample_id"] + HEADINGS["purpose"], options, every)
    if not lines:
        raise Invalid("bad-file", f"{name} has a header and no rows.")
    if len(lines) > MAX_ROWS:
        raise Invalid(
            "too-many-rows", f"{name} has {len(lines):,} rows, and a worklist {MAX_ROWS:,} at most. Split it."
        )
    # Of two headings for one field, the first in HEADINGS counts: a file may have both a sample's id and its name.
    columns = {
        field: next((each for each in known if each in lines[0].cells), None) for field, known in HEADINGS.items()
    }
    absent = [field for field, heading in columns.items() if heading is None]
    for heading in lines[0].cells:
        if heading not in columns.values() and (meant := get_close_matches(heading, absent, 1, MISSPELT)):
            raise Invalid(
                "bad-file", f"{name} has a column {heading!r}. Name it {meant[0]!r}, or something unlike that."
            )
    with store.read() as session:
        spelling = {assay.name.casefold(): assay.name for assay in assays.every(session)}
    return [_row(line, columns, spelling) for line in lines], [line.where for line in lines]


def _row(line: files.Row, columns: dict[str, str | None], spelling: dict[str, str]) -> NewRow:
    cells: dict[str, Any] = {}
    for field, heading in columns.items():
        if heading is None or not (text := line.text(heading)):
            continue
        if field not in ("amount", "replicates"):
            cells[field] = text
        elif (number := line.number(heading)) is not None:
            cells[field] = number
        elif text.lower() not in NOT_APPLICABLE:
            raise Invalid("bad-row", f"{line.where}: {heading} is {text[:40]!r}. Write a number, or leave it empty.")
    if cells.get("sample_id", "").lower().rstrip(":") in ("total", "sum"):
        raise Invalid("bad-row", f"{line.where} looks like a total, not a sample. Remove it, or give it another id.")
    if "assay" in cells:
        cells["assay"] = spelling.get(cells["assay"].casefold(), cells["assay"])
    # A list with no purposes names its blanks and checks where the sample ids stand.
    if "purpose" not in cells and cells.get("sample_id", "").lower() in ("blank", "check"):
        cells["purpose"] = cells.pop("sample_id")
    cells["purpose"] = cells.get("purpose", "sample").lower()
    if cells["purpose"] not in get_args(Purpose):
        raise Invalid(
            "bad-row",
            f"{line.where}: {cells['purpose'][:40]!r} is no purpose. Write one of {listed(get_args(Purpose))}.",
        )
    try:
        return NewRow(**cells)
    except ValidationError as error:
        fault = error.errors()[0]
        why = "It holds a tab or a line break" if fault["type"] == "string_pattern_mismatch" else fault["msg"]
        raise Invalid("bad-row", f"{line.where}: check the {str(fault['loc'][0]).replace('_', ' ')}. {why}.") from None
