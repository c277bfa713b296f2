"""The worksheets of an xlsx file, as rows of text."""

import io
import re
import warnings
import zipfile
from datetime import date, time, timedelta
from typing import Any

from enose_daemon.files.limits import MAX_FILE_BYTES, MIB, FileError, shown
from enose_daemon.files.sources import File, check_archive
from enose_daemon.files.text.grid import JOINER, check_shape

# A formula that no spreadsheet has worked out yet, as a script writes it. Text that came out empty has t="str".
_BARE_FORMULA = re.compile(
    rb"<c\b(?![^<>]*\bt=\"str\")([^<>]*)>\s*<f\b[^<>]*+(?:(?<=/)>|>[^<]*+</f>)\s*(?:<v\s*/>|<v>\s*</v>)?\s*</c>"
)

# The rows that are not empty, each with its number, all of one width.
Sheet = list[tuple[int, list[str]]]


def worksheets(file: File, wanted: str | None) -> dict[str, Sheet]:
    """By title: the one that is wanted, or else all that are not hidden."""
    import openpyxl

    # It warns of styles and extensions, which hold no readings.
    warnings.filterwarnings("ignore", module="openpyxl")
    data = io.BytesIO(file.content())
    try:
        with zipfile.ZipFile(data) as archive:
            check_archive(file.name, archive, MAX_FILE_BYTES)
            _check_formulas(file.name, archive)
        sheets = openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets
        if wanted is None:
            return _read(file.name, [sheet for sheet in sheets if sheet.sheet_state == "visible"])
        known = {str(n): sheet for n, sheet in enumerate(sheets, 1)} | {s.title.casefold(): s for s in sheets}
        if (sheet := known.get(wanted.casefold())) is not None:
            return _read(file.name, [sheet])
    except FileError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise for a damaged file
        raise FileError(f"{file.name} is not a readable workbook ({error}). Save it again as xlsx or CSV.") from error
    raise FileError(f"{file.name} has no --sheet {shown(wanted)}. It has {', '.join(shown(s.title) for s in sheets)}.")


def _check_formulas(name: str, archive: zipfile.ZipFile) -> None:
    """openpyxl gives such a cell as empty, which would pass for a dead sensor."""
    for part in archive.namelist():
        if "worksheets/" in part and b"<f" in (xml := archive.read(part)) and (found := _BARE_FORMULA.search(xml)):
            place = re.search(rb'\br="(\w{2,10})"', found[1])
            raise FileError(
                f"{name}: the formula in {place[1].decode() if place else 'a cell'} has no stored value. "
                "Open the workbook in a spreadsheet and save it, so that its formulas are worked out."
            )


def _read(name: str, sheets: list[Any]) -> dict[str, Sheet]:
    found, characters = {}, 0
    for sheet in sheets:
        # The size that a sheet declares is often wrong.
        sheet.reset_dimensions()
        rows, width = [], 0
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            width = max(width, len(row))
            check_shape(name, number, width)
            cells = [_text(value) for value in row]
            # A workbook stores a text once, however many cells show it, so its own size sets no limit on this.
            characters += 1 + len(cells) + sum(map(len, cells))
            if characters > MAX_FILE_BYTES:
                raise FileError(f"{name}: its cells hold over {MAX_FILE_BYTES // MIB} MiB of text. Import it in parts.")
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((number, cells))
        width = max((len(cells) for _, cells in rows), default=0)
        found[sheet.title] = [(number, cells + [""] * (width - len(cells))) for number, cells in rows]
    return found


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.replace(JOINER, " ")
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        # A fourth decimal shows that the point of a true number groups no thousands.
        return text + "0" if (text := repr(value))[-4:-3] == "." and "e" not in text else text
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)
