"""The worksheets of an xlsx file, as grids."""

import io
import warnings
import zipfile
from datetime import date, time, timedelta
from typing import Any

from enose_daemon.files.grid import JOINER, Grid, check_shape, from_rows
from enose_daemon.files.limits import MAX_FILE_BYTES, FileError, shown
from enose_daemon.files.sources import File, check_archive


def worksheets(file: File, wanted: str | None) -> dict[str, Grid]:
    """By title: the one that is wanted, or else all that are not hidden."""
    import openpyxl

    # It warns of styles and extensions, which hold no readings.
    warnings.filterwarnings("ignore", module="openpyxl")
    data = io.BytesIO(file.bytes())
    try:
        with zipfile.ZipFile(data) as archive:
            check_archive(file.name, archive, MAX_FILE_BYTES)
        sheets = openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets
        if wanted is None:
            return {sheet.title: _grid(file, sheet) for sheet in sheets if sheet.sheet_state == "visible"}
        known = {str(n): sheet for n, sheet in enumerate(sheets, 1)} | {s.title.casefold(): s for s in sheets}
        if (sheet := known.get(wanted.casefold())) is not None:
            return {sheet.title: _grid(file, sheet)}
    except FileError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise for a damaged file
        raise FileError(f"{file.name} is not a readable workbook ({error}). Save it again as xlsx or CSV.") from error
    raise FileError(f"{file.name} has no --sheet {shown(wanted)}. It has {', '.join(shown(s.title) for s in sheets)}.")


def _grid(file: File, sheet: Any) -> Grid:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    rows, width = [], 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_text(value) for value in row]
        while cells and not cells[-1]:
            cells.pop()
        width = max(width, len(row))
        check_shape(file.name, number, width)
        rows.append((number, cells))
    width = max((len(cells) for _, cells in rows), default=0)
    return from_rows(
        f"{file.name}, sheet {sheet.title}", ((n, row + [""] * (width - len(row))) for n, row in rows if row)
    )


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        # A fourth decimal shows that the point of a true number groups no thousands.
        return text + "0" if (text := repr(value))[-4:-3] == "." and "e" not in text else text
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value).replace(JOINER, " ")
