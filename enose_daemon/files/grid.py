"""Delimited text and logs of `name=value` lines, to lines that all split into cells in one way."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from enose_daemon.files.limits import MAX_CELLS, MAX_COLUMNS, MAX_LINES, FileError
from enose_daemon.files.numerals import is_number

SEPARATORS = "\t;|,"
# Joins cells that may themselves hold any of the separators.
JOINER = "\x1f"
SAMPLE_LINES = 48

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00\x1a\x1f\ufeff]")
_MONITOR_STAMP = re.compile(r"^(\d\d:\d\d:\d\d[.:]\d+) -> ")  # as the Arduino serial monitor starts a line
_PAIR = re.compile(
    r"""(?<![\w.:-])([^\W\d][\w.-]{0,40}(?:\ \d{1,4})?(?:\ ?\([^()]{1,12}\))?)["']?\ ?[:=][\ \t]*"""
    r"""(?:"([^"]*)"|'([^']*)'|([^\s,;|{}"'=]+)(?![^\s,;|}]))"""
)


@dataclass(frozen=True)
class Grid:
    """The lines that are not empty, and the number of each in its file. A separator of None is white space."""

    name: str
    lines: list[str]
    numbers: Sequence[int]
    separator: str | None

    @cached_property
    def sample(self) -> list[tuple[int, list[str]]]:
        return [(self.numbers[at], self.lines[at].split(self.separator)) for at in spread(len(self.lines))]

    def shown(self, at: int) -> str:
        return self.lines[at].replace(JOINER, ", ").strip(", ")


def spread(count: int) -> list[int]:
    """Places all over a file. The golden ratio keeps them out of step with any pattern in its lines."""
    if count <= SAMPLE_LINES:
        return list(range(count))
    return sorted({int(n * 0.6180339887 % 1 * count) for n in range(SAMPLE_LINES)})


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise FileError(f"{name}: {columns:,} columns are past the limit of {MAX_COLUMNS:,}.")
    if rows > MAX_LINES or rows * columns > MAX_CELLS:
        raise FileError(f"{name} is past the limit of {MAX_LINES:,} lines or {MAX_CELLS:,} cells. Import it in parts.")


def without_codes(text: str) -> str:
    """Terminals leave colour codes and padding in their logs."""
    return _TERMINAL_CODES.sub("", text) if any(code in text for code in "\x1b\x00\x1a\x1f\ufeff") else text


def lines_of(name: str, text: str) -> list[str]:
    text = without_codes(text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    check_shape(name, text.count("\n"), 1)
    return text.split("\n")


def from_rows(name: str, rows: Iterable[tuple[int, Sequence[str]]]) -> Grid:
    joined = [(number, JOINER.join(cells).replace("\n", " ").replace("\r", " ")) for number, cells in rows]
    kept = [(number, line) for number, line in joined if line.strip()]
    return Grid(name, [line for _, line in kept], [number for number, _ in kept], JOINER)


def from_text(name: str, text: str) -> Grid:
    # A JSON list of objects is a log whose lines have run together.
    every = lines_of(name, re.sub(r"\}, ?\{", "}\n{", text) if text.startswith("[{") else text)
    numbers = [number for number, line in enumerate(every, 1) if line.strip(' \t,;|"')]
    lines = [every[number - 1] for number in numbers]
    sample = [_MONITOR_STAMP.sub("", lines[at]) for at in spread(len(lines))]
    check_shape(name, 1, max((line.count(sign) for line in sample for sign in SEPARATORS + " "), default=0) // 4)
    separator, found = _separator(sample)
    # `MQ3: 412 MQ5: 300` is a log, although its spaces set as many numbers free.
    paired = sum(is_number(value) for line in sample for value in _pairs(line).values())
    if paired and paired >= found:
        return _from_log(name, lines, numbers)
    if " -> " in text:
        lines = [_MONITOR_STAMP.sub(rf"\1{separator or ' '}", line) for line in lines]
    if '"' in text:
        return _without_quotes(Grid(name, lines, numbers, separator))
    return Grid(name, lines, numbers, separator)


def _separator(sample: list[str]) -> tuple[str | None, int]:
    """The separator that sets most numbers free, and how many those are."""
    best: tuple[str | None, int] = None, sum(is_number(cell) for line in sample for cell in _split(line, None))
    rivals = []
    for sign in SEPARATORS:
        cells = [cell for line in sample if sign in line for cell in _split(line, sign)]
        others = [cell.split() for cell in cells if not is_number(cell)]
        # Spaces win only if they also stand between numbers, as in `1,5 2,5`; not for a name such as `Sample 2`.
        if 8 * sum(len(parts) > 1 and all(map(is_number, parts)) for parts in others) <= len(cells) - len(others):
            rivals.append((sign, len(cells) - len(others)))
    rival = max(rivals, key=lambda rival: rival[1], default=best)
    return rival if 4 * rival[1] >= best[1] else best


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


def _pairs(line: str) -> dict[str, str]:
    pairs = {}
    if stamp := re.match(r"\W?((?:\d[\d/.-]{7,9}[ T])?\d\d?:\d\d:\d\d(?:[.,:]\d+)?)", line):
        pairs["timestamp"] = stamp[1]
    if ":" in line or "=" in line:
        for name, *values in _PAIR.findall(line):
            # A log that repeats a name on a line, such as `ppm`, still has one column for each.
            pairs[name if name not in pairs else f"{name} {len(pairs) + 1}"] = "".join(values)
    return pairs


def _from_log(name: str, lines: list[str], numbers: list[int]) -> Grid:
    """One row for each line of pairs, or for each round of lines if a board prints a few sensors on each."""
    parsed = [_pairs(line) for line in lines]
    counts = Counter(key for pairs in parsed for key in pairs)
    most = max(count for key, count in counts.items() if key != "timestamp")
    names = {key: None for key, count in counts.items() if 2 * count > most}
    check_shape(name, len(lines), len(names))
    rows: list[tuple[int, dict[str, str] | str]] = []
    row: dict[str, str] = {}
    for number, line, pairs in zip(numbers, lines, parsed, strict=True):
        if not (known := (pairs.keys() & names.keys()) - {"timestamp"}):
            rows.append((number, line))
            continue
        if not row or known & row.keys():
            rows.append((number, row := {}))
        row |= pairs
    cells = [(at, [row] if isinstance(row, str) else [row.get(key, "") for key in names]) for at, row in rows]
    first = next(at for at, (_, row) in enumerate(rows) if not isinstance(row, str))
    return from_rows(name, [*cells[:first], (rows[first][0], list(names)), *cells[first:]])
