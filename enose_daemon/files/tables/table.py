"""Finds the table in a grid: which lines are its rows, which columns hold numbers, and what stands around them."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats
from enose_daemon.features.levels import finite
from enose_daemon.files.limits import FileError, NoReadings, shown
from enose_daemon.files.tables.header import Header, find_header, is_header
from enose_daemon.files.tables.scan import Line, scan
from enose_daemon.files.text.grid import Grid, Indices, check_shape, spread
from enose_daemon.files.text.numbers import cell_value, decimal_sign, is_missing, is_number, unit_of
from enose_daemon.lines import may_be_error_code

# Rows before the first header are left over from an earlier session, if there are no more than this.
STALE_ROWS = 10
_SUMMARY = re.compile(
    r"\W*(grand )?(totals?|sum|mean|average|avg|median|std|stdev|sd|min|max|minimum|maximum)\W*", re.I
)


@dataclass(frozen=True, eq=False)
class Table:
    """`rows`, `torn` and `asides` (text among and below the rows) are places in the grid's lines."""

    grid: Grid
    header: Header
    rows: Indices
    torn: Indices
    asides: Indices
    decimal: str
    numeric: dict[int, str]  # the columns of numbers, with the unit typed beside them
    values: Floats  # a column for each of `numeric`; infinity where a cell is no number

    def title(self, column: int) -> str:
        return self.header.names[column] or f"column {column + 1}"

    def heading(self, column: int) -> str:
        """The name with its unit, as a header would have them."""
        return f"{self.header.names[column]} ({self.header.units[column]})".removesuffix(" ()")

    def unit(self, column: int) -> str:
        return self.header.units[column] or self.numeric.get(column, "")

    def where(self, row: int) -> str:
        return f"{self.grid.name}, line {self.grid.numbers[self.rows[row]]}"

    def lines(self, places: Indices | list[int]) -> str:
        return f"line {self.grid.numbers[places[0]]}" + f" and {len(places) - 1} more" * (len(places) > 1)

    def cell(self, row: int, column: int) -> str:
        return self.grid.lines.only(self.rows[row : row + 1]).cells(column, self.grid.separator)[0]

    def texts(self, column: int) -> list[str]:
        if column not in self._texts:
            self._texts[column] = self.grid.lines.only(self.rows).cells(column, self.grid.separator)
        return self._texts[column]

    def column(self, column: int) -> Floats:
        """NaN where a cell holds no number."""
        return finite(self.numbers([column])[:, 0])

    def sampled(self, column: int) -> list[str]:
        """Cells from all over the column, but for the empty ones."""
        return [row[column].strip() for row in self._sample if column < len(row) and not is_missing(row[column])]

    def numbers(self, columns: list[int]) -> Floats:
        """NaN where a value is missing, and infinity where a cell holds something else. Often no copy."""
        places = [self._places.get(column, -2) for column in columns]
        if places[0] >= 0 and places == list(range(places[0], places[0] + len(places))):
            return self.values[:, places[0] : places[-1] + 1]
        values = self.values.take(places, axis=1, mode="clip")
        for place, column in enumerate(columns):
            if column not in self.numeric:
                values[:, place] = [cell_value(cell, self.decimal) for cell in self.texts(column)]
        return values

    @cached_property
    def is_plain(self) -> bool:
        """Whether no cell in the columns of numbers is garbled, or may be an error code."""
        # numpy is slow over short rows, so 64 are taken as one. A code lies beyond its column's readings.
        whole, width = len(self.values) // 64 * 64, len(self.numeric)
        wide, rest = self.values[:whole].reshape(-1, 64 * width), self.values[whole:]
        ends = [end.reduce(wide).reshape(64, width) for end in (np.fmin, np.fmax) if whole]
        few = np.vstack([*ends, rest])
        return not may_be_error_code(np.array([np.fmin.reduce(few), np.fmax.reduce(few)])).any()

    @cached_property
    def _sample(self) -> list[list[str]]:
        return [self.grid.lines[at].split(self.grid.separator) for at in self.rows[spread(len(self.rows))].tolist()]

    @cached_property
    def _texts(self) -> dict[int, list[str]]:
        return {}

    @cached_property
    def _places(self) -> dict[int, int]:
        return {column: place for place, column in enumerate(self.numeric)}

    def only(self, rows: Indices | NDArray[np.bool_]) -> "Table":
        return replace(self, rows=self.rows[rows], values=self.values[rows])


def find_table(grid: Grid, decimal: str | None) -> Table:
    width, numeric = _shape(grid)
    check_shape(grid.name, len(grid.lines), width)
    cells = ((line, row[column]) for line, row in grid.sample if len(row) == width for column in numeric)
    decimal = decimal or decimal_sign(grid.name, cells, grid.separator)
    kinds, values = scan(grid, width, numeric, decimal)
    start = _first_row(grid, kinds, width, list(numeric))
    header = find_header(grid, start, width, list(numeric))
    if header.line is not None:
        # A header that holds numbers, such as `time,2600,2602`, looks like a row when it comes again.
        kinds[[at for at in np.flatnonzero(kinds == Line.SOILED) if grid.lines[at] == header.line]] = Line.TEXT
    _drop_summaries(grid, kinds, start)
    places, kinds = np.arange(start, len(kinds)), kinds[start:]
    rows = places[kinds <= Line.SOILED]
    if not len(rows):
        raise NoReadings(grid.name)
    torn, asides = places[kinds == Line.TORN], places[kinds == Line.TEXT]
    if len(torn) > 2 + len(rows) // 10:
        raise torn_error(grid, torn[0], width)
    unbroken = rows[-1] - rows[0] == len(rows) - 1
    return Table(
        grid, header, rows, torn, asides, decimal, numeric, values[rows[0] : rows[-1] + 1] if unbroken else values[rows]
    )


def torn_error(grid: Grid, at: int, width: int) -> FileError:
    return FileError(
        f"{grid.name}, line {grid.numbers[at]}: {shown(grid.shown(at))} has "
        f"{len(grid.lines[at].split(grid.separator))} cells, and other rows have {width}. Mend or remove such lines."
    )


def _shape(grid: Grid) -> tuple[int, dict[int, str]]:
    """The width that holds most of the sample's numbers, and its columns of numbers."""
    units = [[unit_of(cell) for cell in row] for _, row in grid.sample]
    weights: Counter[int] = Counter()
    for row in units:
        # A sentence with a number in it is no row, but a row may hold several words.
        found = len(row) - row.count(None)
        weights[len(row)] += found if grid.separator or 3 * found >= len(row) else 0
    if not weights.total():
        raise NoReadings(grid.name)
    width = weights.most_common(1)[0][0]
    rows = [
        (row, cells) for row, (_, cells) in zip(units, grid.sample, strict=True) if row.count(None) < width == len(row)
    ]
    # Title rows that a spreadsheet padded to the table's width hold fewer numbers than its rows.
    most = max(width - row.count(None) for row, _ in rows)
    rows = [(row, cells) for row, cells in rows if 2 * (width - row.count(None)) >= most]
    numeric = {}
    for column in range(width):
        found_units = [row[column] for row, _ in rows if row[column] is not None]
        texts = sum(row[column] is None and not is_missing(cells[column]) for row, cells in rows)
        if len(found_units) > texts:
            numeric[column] = Counter(found_units).most_common(1)[0][0] or ""
    if not numeric:
        raise NoReadings(grid.name)
    return width, numeric


def _first_row(grid: Grid, kinds: NDArray[np.uint8], width: int, numeric: list[int]) -> int:
    rows = np.flatnonzero(kinds == Line.ROW)
    if not len(rows):
        rows = np.flatnonzero(kinds == Line.SOILED)
    if not len(rows):
        raise NoReadings(grid.name)
    start = int(rows[0])
    if find_header(grid, start, width, numeric).line is None:
        for at in rows[1 : min(STALE_ROWS, len(rows) // 4) + 1].tolist():
            if kinds[at - 1] == Line.TEXT and is_header(grid, at - 1, width, numeric):
                return int(at)

    if _counts_columns(grid.lines[start].split(grid.separator), numeric) and len(rows) > 1:
        return start + 1
    header = find_header(grid, start, width, numeric).place
    while start and kinds[start - 1] in (Line.SOILED, Line.TORN) and start - 1 != header:
        start -= 1
    return start


def _counts_columns(cells: list[str], numeric: list[int]) -> bool:
    """As pandas names columns that have no names: 0, 1, 2..."""
    found = [cell for column in numeric if (cell := cells[column].strip())]
    return len(found) > 3 and found == [str(n) for n in range(len(found))]


def _drop_summaries(grid: Grid, kinds: NDArray[np.uint8], start: int) -> None:
    """Totals and means under the table. `average` may also be a label, but then it has rows of its own above."""
    rows = start + np.flatnonzero(kinds[start:] <= Line.SOILED)
    for count, at in enumerate(rows[:-9:-1].tolist(), 1):
        word = next((cell for cell in grid.lines[at].split(grid.separator) if cell.strip() and not is_number(cell)), "")
        if not _SUMMARY.fullmatch(word) or any(word in grid.lines[row] for row in rows[:-count].tolist()):
            return
        kinds[at] = Line.TEXT
