"""Converts each line of a grid to numbers, and tells the rows from the other lines."""

from contextlib import suppress
from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats
from enose_daemon.files.text.decimals import parse_decimals
from enose_daemon.files.text.grid import Grid, Lines
from enose_daemon.files.text.numbers import cell_value, is_number

BLOCK_CELLS = 2**16
SLOW_BLOCK_LINES = 256
_COMMENT = ("# ", "//")


class Line(IntEnum):
    ROW = 0
    SOILED = 1  # a row with text where a number belongs
    TORN = 2  # numbers, but too few or too many
    TEXT = 3


def scan(grid: Grid, width: int, numeric: dict[int, str], decimal: str) -> tuple[NDArray[np.uint8], Floats]:
    """What each line is, and its values in the `numeric` columns: infinity where a cell is no number."""
    count, separator, columns = len(grid.lines), grid.separator, list(numeric)
    kinds, values = np.zeros(count, np.uint8), np.empty((count, len(numeric)))
    # A block with anything odd in it is read more slowly. The header makes the first odd, so blocks start small.
    size = max(16, BLOCK_CELLS // width)
    edges = sorted({*(n for n in (0, 1, 8) if n < count), *range(0, count, size), count})
    for first, end in pairwise(edges):
        lines, block = grid.lines.only(slice(first, end)), values[first:end]
        plain, text = None, lines.joined()
        if separator and not any(mark[:1].encode() in text and mark.encode() in text for mark in _COMMENT):
            plain = parse_decimals(text, separator, decimal, width, columns)
        block[:] = _read_regular(lines, separator, width, columns, decimal) if plain is None else plain
        if np.isnan(block[:, 0]).any():
            for at in np.flatnonzero(np.isnan(block).all(axis=1)).tolist():
                kinds[first + at], block[at] = _read_line(lines[at], separator, width, numeric, decimal)
    return kinds, values


def _read_regular(lines: Lines, separator: str | None, width: int, columns: list[int], decimal: str) -> Floats:
    """NaN in the lines that are left to be read cell by cell."""
    texts, values = list(lines), np.full((len(lines), len(columns)), np.nan)
    widths = (line.count(separator) + 1 if separator else len(line.split()) for line in texts)
    regular = [at for at, found in enumerate(widths) if found == width and not texts[at].startswith(_COMMENT)]
    for first in range(0, len(regular), SLOW_BLOCK_LINES):
        block = regular[first : first + SLOW_BLOCK_LINES]
        values[block] = _read_block([texts[at] for at in block], separator, columns, decimal)
    return np.where(np.isinf(values), np.nan, values)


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
