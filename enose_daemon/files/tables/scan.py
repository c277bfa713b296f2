"""Converts each line of a grid to numbers, and tells the rows from the other lines."""

from contextlib import suppress
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats
from enose_daemon.files.text.grid import Grid
from enose_daemon.files.text.numbers import cell_value, is_number

# numpy converts this many lines at once. A block with anything odd in it is read cell by cell instead.
BLOCK = 512
_COMMENT = ("# ", "//")


class Line(IntEnum):
    ROW = 0
    SOILED = 1  # a row with text where a number belongs
    TORN = 2  # numbers, but too few or too many
    TEXT = 3


def scan(grid: Grid, width: int, numeric: dict[int, str], decimal: str) -> tuple[NDArray[np.uint8], Floats]:
    """What each line is, and its values in the `numeric` columns: infinity where a cell is no number."""
    lines, separator = grid.lines, grid.separator
    kinds, values = np.zeros(len(lines), np.uint8), np.full((len(lines), len(numeric)), np.nan)
    widths = [line.count(separator) + 1 for line in lines] if separator else [len(line.split()) for line in lines]
    odd = (np.array(widths) != width) | np.array([line.startswith(_COMMENT) for line in lines])
    regular = np.flatnonzero(~odd)
    # The header makes the first block odd, so blocks start small.
    blocks = np.split(regular, [n for n in (1, 8, 64) if n < len(regular)] + [*range(BLOCK, len(regular), BLOCK)])
    for block in filter(len, blocks):
        values[block] = _read_block([lines[at] for at in block.tolist()], separator, list(numeric), decimal)
    values[np.isinf(values)] = np.nan
    odd |= np.isnan(values).all(axis=1)
    for at in np.flatnonzero(odd).tolist():
        kinds[at], values[at] = _read_line(lines[at], separator, width, numeric, decimal)
    return kinds, values


def _read_block(lines: list[str], separator: str | None, numeric: list[int], decimal: str) -> Floats | float:
    """NaN unless every cell is a plain number or empty."""
    if decimal == ",":
        lines = [line.replace(".", "x").replace(",", ".") for line in lines]
    with suppress(ValueError):
        return np.loadtxt(lines, delimiter=separator, usecols=numeric, comments=None, ndmin=2)
    if separator:
        empty, filled = separator * 2, f"{separator}nan{separator}"
        lines = [f"{separator}{line}{separator}".replace(empty, filled).replace(empty, filled)[1:-1] for line in lines]
        with suppress(ValueError):
            return np.loadtxt(lines, delimiter=separator, usecols=numeric, comments=None, ndmin=2)
    return np.nan


def _read_line(
    line: str, separator: str | None, width: int, numeric: dict[int, str], decimal: str
) -> tuple[Line, list[float] | float]:
    cells = line.split(separator)
    if line.startswith(_COMMENT):
        return Line.TEXT, np.nan
    if len(cells) <= next(reversed(numeric)) or any(map(is_number, cells[width:])):
        # Among spaces, a sentence has as many cells as words.
        torn = 2 * sum(map(is_number, cells)) > len(cells) if separator is None else _starts_as_row(cells, numeric)
        return Line.TORN if torn else Line.TEXT, np.nan
    row = [cell_value(cells[column], decimal, unit) for column, unit in numeric.items()]
    faults, empty = row.count(np.inf), sum(not cells[column].strip(" \t-–—") for column in numeric)
    if empty == len(row) or faults > sum(abs(value) < np.inf for value in row):
        return Line.TEXT, np.nan
    return Line.SOILED if faults else Line.ROW, row


def _starts_as_row(cells: list[str], numeric: dict[int, str]) -> bool:
    found = [is_number(cells[column]) for column in numeric if column < len(cells)]
    return 2 * sum(found) > len(found) or 2 * sum(map(is_number, cells)) > len(cells)
