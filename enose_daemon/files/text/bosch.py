"""Bosch's .bmerawdata, which the BME688 and BME690 development kits write: JSON around one long table."""

import json
import re
from collections.abc import Iterator

from enose_daemon.files.limits import FileError
from enose_daemon.files.sources import File
from enose_daemon.files.text.grid import Grid, check_shape, from_rows

_ROW = re.compile(r"\s*,?\s*\[([^\[\]]*)\]")
_DAMAGED = (ValueError, KeyError, TypeError, RecursionError)


def from_raw_data(file: File) -> Grid:
    """Row by row, since a kit that loses its power never closes the JSON."""
    text, names = file.text(None), _label_names(file.labels)
    columns, block = (re.search(rf'"{key}"\s*:\s*(?=\[)', text) for key in ("dataColumns", "dataBlock"))
    if columns is None or block is None:
        raise FileError(f"{file.name} has no dataColumns and dataBlock, as Bosch's raw data has. Copy it again.")
    try:
        keys = [str(column["key"]) for column in json.JSONDecoder().raw_decode(text, columns.end())[0]]
    except _DAMAGED as error:
        raise FileError(f"{file.name}: its dataColumns are damaged ({error}). Copy it again.") from None
    check_shape(file.name, text.count("[", block.end()), len(keys))
    tag = keys.index("label_tag") if "label_tag" in keys else len(keys)

    def rows() -> Iterator[tuple[int, list[str]]]:
        at = block.end() + 1
        line = text.count("\n", 0, at) + 1
        yield line, keys
        while row := _ROW.match(text, at):
            cells = "".join(row[1].split()).split(",")
            if tag < min(len(keys), len(cells)):
                cells[tag] = names.get(cells[tag], cells[tag])
            yield line + text.count("\n", at, row.start(1)), cells
            line, at = line + text.count("\n", at, row.end()), row.end()
        if not text[at : at + 1000].lstrip(" \t\r\n,").startswith("]") and text.count("[", at) > 1:
            raise FileError(f"{file.name}, line {line}: its dataBlock is damaged after this row. Copy it again.")

    return from_rows(file.name, rows())


def _label_names(file: File | None) -> dict[str, str]:
    """By tag. Tag 0 means that no label was set."""
    try:
        listed = json.loads(file.text(None))["labelInformation"] if file else []
        return {str(label["labelTag"]): " ".join(str(label["labelName"]).split()) for label in listed} | {"0": ""}
    except _DAMAGED as error:
        raise FileError(f"{file and file.name} lists no labels ({error}). Copy it again, or remove it.") from None
