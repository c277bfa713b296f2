"""The two lists of a recording folder, runs.csv and sensors.csv, as rows of named cells."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from math import inf

from enose_daemon.files.export import unmarked
from enose_daemon.files.grid import SEPARATORS, lines_of, without_codes
from enose_daemon.files.limits import MAX_RUNS, FileError, shown
from enose_daemon.files.numerals import decimal_sign, is_missing, number, words
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.sources import File
from enose_daemon.files.times import moments


@dataclass(frozen=True)
class Row:
    """`cells` go by their column's name in lower case, with `_` between its words."""

    file: str
    line: int
    cells: dict[str, str]
    separator: str
    options: ReadOptions

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"

    def text(self, column: str) -> str:
        return unmarked(self.cells.get(column, ""))

    def positive(self, column: str) -> float | None:
        if not (cell := self.text(column)) or is_missing(cell):
            return None
        if cell.isdecimal() and len(cell) < 16 and int(cell):
            return float(cell)
        value = number(cell, self.options.decimal or decimal_sign(self.file, [(self.line, cell)], self.separator))
        if value is None or not 0 < value < inf:
            raise FileError(f"{self.where}: {column} is {shown(cell)}. Write a number above zero, or leave it empty.")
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


def header_with(column: str, text: str) -> re.Match[str] | None:
    """The first line that has this column, below any title."""
    pattern = rf'(?:^|(?<=\r))(?:[^\r\n]*[{SEPARATORS}])?[ "]*{column}[ "]*(?:[{SEPARATORS}].*?)?(?=\r|$)'
    return re.search(pattern, text[:20_000], re.IGNORECASE | re.MULTILINE)


def read_list(file: File, column: str, options: ReadOptions) -> list[Row]:
    text = file.text(options.encoding)
    if not (header := header_with(column, text)):
        raise FileError(f"{file.name} needs a header with the column {column!r}.")
    above, separator = len(lines_of(file.name, text[: header.start()])) - 1, max(",;\t|", key=header[0].count)
    reader = csv.reader(io.StringIO(text[header.start() :], newline=""), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        names = ["_".join(words(name)) for name in next(reader)]
        for written in reader:
            # What an export marked is exact.
            cells = [cell if cell.startswith("'") else without_codes(cell).strip() for cell in written]
            row = Row(file.name, above + reader.line_num, dict(zip(names, cells, strict=False)), separator, options)
            if any(cells[len(names) :]):
                raise FileError(f"{row.where} has more cells than the header. Put text with a separator in quotes.")
            if "".join(cells).strip() and not (len(cells) == 1 < len(names) and cells[0].startswith(("#", "```"))):
                rows.append(row)
            if len(rows) > MAX_RUNS:
                raise FileError(f"{file.name} has more than {MAX_RUNS:,} rows. Import it in parts.")
    except csv.Error as error:
        raise FileError(f"{file.name}, line {above + reader.line_num}: {error}. Look for an unclosed quote.") from None
    return rows
