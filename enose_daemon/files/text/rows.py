"""A plain list with a header, such as runs.csv or a worklist, as rows of text. CSV or xlsx, as people save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from math import isfinite

from enose_daemon.files.limits import MAX_RUNS, FileError, shown
from enose_daemon.files.options import NO_OPTIONS, ReadOptions
from enose_daemon.files.sources import WORKBOOKS, File
from enose_daemon.files.text.dates import moments
from enose_daemon.files.text.escaping import unescaped
from enose_daemon.files.text.grid import without_codes
from enose_daemon.files.text.numbers import decimal_sign, is_missing, is_number, number, words
from enose_daemon.files.text.workbook import worksheets

# A header stands within this many lines of the top.
TITLE_LINES = 200
_INFINITE = re.compile("inf|∞", re.IGNORECASE)

Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """`cells` has every column of the header, by its name in lower case with `_` between its words."""

    file: str
    line: int
    cells: dict[str, str]
    separator: str | None  # None in a workbook
    options: ReadOptions

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    def text(self, column: str) -> str:
        """Empty if the cell is, or if there is no such column."""
        cell = self.cells.get(column, "")
        return cell if self.separator is None else unescaped(cell)

    def number(self, column: str) -> float | None:
        if not (cell := self.text(column)) or (is_missing(cell) and not _INFINITE.search(cell)):
            return None
        if cell.isdecimal() and len(cell) < 16:
            return float(cell)
        value = number(cell, self.options.decimal or decimal_sign(self.file, [(self.line, cell)], self.separator))
        if value is None or not isfinite(value):
            raise FileError(f"{self.where}: {column} is {shown(cell)}. Write a number, or leave it empty.")
        return value

    def positive(self, column: str) -> float | None:
        if (value := self.number(column)) is not None and value <= 0:
            raise FileError(f"{self.where}: {column} is {value:g}. Write a number above zero, or leave it empty.")
        return value

    def date(self, column: str) -> datetime | None:
        cell = self.text(column)
        with suppress(ValueError):
            return datetime.fromisoformat(cell) if cell else None
        if (found := moments([cell], self.options.date_order).at(0)) is None:
            raise FileError(
                f"{self.where}: {shown(cell)} is no clear date. Write 2024-01-31 17:45, or give --date-order."
            )
        return found


def read_rows(
    name: str,
    content: bytes,
    columns: Collection[str],
    options: ReadOptions = NO_OPTIONS,
    optional: Collection[str] = (),
) -> list[Row]:
    """The rows under the first line that names one of `columns`, such as "sample_id" for `Sample ID`.

    The ending of `name` tells a workbook from text. Titles and empty rows are passed over. `optional` are
    columns that are read too, and so must not be there twice, but that a title might name as well as a header.
    """
    return read_list(File(name, len(content), lambda: io.BytesIO(content)), columns, options, optional)


def read_list(file: File, columns: Collection[str], options: ReadOptions, optional: Collection[str] = ()) -> list[Row]:
    if (found := find_list(file, columns, options)) is None:
        raise FileError(f"{file.name} needs a header with the column {' or '.join(map(repr, columns))}.")
    names, lines, separator = found
    if twice := [name for name in (*columns, *optional) if names.count(name) > 1]:
        raise FileError(f"{file.name} has the column {twice[0]!r} twice. Remove or rename one.")
    rows = []
    for line, written in lines:
        # What an export escaped is exact.
        cells = [cell if cell.startswith("'") else without_codes(cell).strip() for cell in written]
        if any(cells[len(names) :]):
            raise FileError(
                f"{file.name}, line {line} has more cells than the header. Put text with a separator in quotes."
            )
        comment = len(cells) == 1 < len(names) and cells[0].startswith(("#", "```"))
        if "".join(cells).strip() and not comment:
            cells += [""] * (len(names) - len(cells))
            rows.append(Row(file.name, line, dict(zip(names, cells, strict=False)), separator, options))
        if len(rows) > MAX_RUNS:
            raise FileError(f"{file.name} has more than {MAX_RUNS:,} rows. Import it in parts.")
    if len(rows) > 1:
        first, *others = filter(None, rows[-1].cells.values())
        if first.casefold().rstrip(":") in ("total", "sum") and all(map(is_number, others)):
            rows.pop()
    return rows


def find_list(file: File, columns: Collection[str], options: ReadOptions) -> tuple[list[str], Lines, str | None] | None:
    """The header's names, the lines below it, and the separator."""
    if file.path.suffix.lower() in WORKBOOKS:
        for sheet in worksheets(file, options.sheet).values():
            rows = iter(sheet)
            for _, cells in islice(rows, TITLE_LINES):
                if set(names := _names(cells)) & set(columns):
                    return names, rows, None
        return None
    text = io.StringIO(file.text(options.encoding), newline="")
    for above, line in enumerate(islice(text, TITLE_LINES), 1):
        separator = max(",;\t|", key=line.count)
        with suppress(csv.Error):
            names = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if set(names) & set(columns):
                return names, _split(file.name, text, separator, above), separator
    return None


def _names(cells: list[str]) -> list[str]:
    return ["_".join(words(cell[:200])) for cell in cells]


def _split(name: str, text: io.StringIO, separator: str, above: int) -> Lines:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield above + reader.line_num, cells
    except csv.Error as error:
        raise FileError(f"{name}, line {above + reader.line_num}: {error}. Look for an unclosed quote.") from None
