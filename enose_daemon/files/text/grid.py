"""A file of any format, as lines that all split into cells in one way."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from enose_daemon.files.limits import MAX_CELLS, MAX_COLUMNS, MAX_LINES, FileError

SEPARATORS = "\t;|,"
# Joins cells that may themselves hold any of the separators.
JOINER = "\x1f"
SAMPLE_LINES = 48

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00\x1a\x1f\ufeff]")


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
