"""Text to a grid, whatever separates its cells."""

import csv
import re
from dataclasses import replace

from enose_daemon.files.text.grid import SEPARATORS, Grid, check_shape, from_rows, lines_of, spread
from enose_daemon.files.text.logs import PREFIX, from_log, is_log, unwrapped
from enose_daemon.files.text.numbers import is_number


def from_text(name: str, text: str, decimal: str | None) -> Grid:
    # A JSON list of objects is a log whose lines have run together.
    every = lines_of(name, re.sub(r"\}, ?\{", "}\n{", text) if text.startswith("[{") else text)
    numbers = [number for number, line in enumerate(every, 1) if line.strip(' \t,;|"')]
    lines = unwrapped([every[number - 1] for number in numbers])
    sample = [lines[at] for at in spread(len(lines))]
    check_shape(name, 1, max((line.count(sign) for line in sample for sign in SEPARATORS + " "), default=0) // 4)
    bare = [PREFIX.sub("", line) for line in sample]
    if is_log(bare):
        return from_log(name, lines, numbers)
    quoted = '"' in text
    separator = _separator(bare, SEPARATORS.replace(",", "") if decimal == "," and not quoted else SEPARATORS)
    if bare != sample:
        lines = [PREFIX.sub(rf"\1\2{separator or ' '}", line) for line in lines]
    grid = Grid(name, lines, numbers, separator)
    return _without_quotes(grid) if quoted else grid


def _separator(sample: list[str], signs: str) -> str | None:
    """The separator that sets most numbers free."""
    best: tuple[str | None, int] = None, sum(is_number(cell) for line in sample for cell in _split(line, None))
    rivals = []
    for sign in signs:
        cells = [cell for line in sample if sign in line for cell in _split(line, sign)]
        others = [cell.split() for cell in cells if not is_number(cell)]
        # Spaces win only if they also stand between numbers, as in `1,5 2,5`; not for a name such as `Sample 2`.
        if 8 * sum(len(parts) > 1 and all(map(is_number, parts)) for parts in others) <= len(cells) - len(others):
            rivals.append((sign, len(cells) - len(others)))
    rival = max(rivals, key=lambda rival: rival[1], default=best)
    return rival[0] if rival[1] and 4 * rival[1] >= best[1] else None


def _split(line: str, separator: str | None) -> list[str]:
    if '"' not in line or len(line) > csv.field_size_limit():
        return line.split(separator)
    return next(csv.reader([line.strip(" ")], delimiter=separator or " ", skipinitialspace=True), [])


def _without_quotes(grid: Grid) -> Grid:
    lines, separator = grid.lines, grid.separator
    if separator and not any(separator in "".join(line.split('"')[1::2]) or _odd_quotes(line) for line in lines):
        return replace(grid, lines=[line.replace('"', "") for line in lines])
    rows, at = [], 0
    while at < len(lines):
        # A quoted cell may hold line breaks. A quote that no nearby line closes is noise, and must swallow no rows.
        size = 1
        if lines[at].count('"') % 2:
            size = next((n + 1 for n, line in enumerate(lines[at : at + 10]) if n and line.count('"') % 2), 1)
        cells = _split(" ".join(lines[at : at + size]), separator)
        if size > 1 and len(cells) < 2 + max(len(line.split(separator)) for line in lines[at : at + size]) // 2:
            size, cells = 1, lines[at].split(separator)
        rows.append((grid.numbers[at], cells))
        at += size
    return from_rows(grid.name, rows)


def _odd_quotes(line: str) -> bool:
    return '""' in line or line.count('"') % 2 == 1
