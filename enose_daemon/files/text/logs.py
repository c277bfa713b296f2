"""What serial monitors and small scripts write: rows in wrappings, and lines of `name=value` pairs."""

import re
from collections.abc import Iterator

import numpy as np

from enose_daemon.files.text.grid import Grid, Indices, Lines, check_shape, from_rows, spread
from enose_daemon.files.text.numbers import is_number
from enose_daemon.lines import TIMESTAMP, read_log

# Each keeps its first group: a printed bytes object, a printed list, a row saved as one cell, an end mark.
_WRAPPINGS = [
    re.compile(pattern)
    for pattern in (r"""b['"](.*?)(?:\\r)?(?:\\n)?['"]""", r"[(\[<]([^()\[\]<>]*)[)\]>],?", r'"([^"]*)"', r"([^;]*);")
]
# A first cell that is set off in its own way: the time, as a serial monitor adds it, or a tag before three numbers.
PREFIX = re.compile(
    rf"^(?:{TIMESTAMP}(?:\] ?| -> | - |: | (?=\d+(?:[.,;\t]|$)))"
    r"|\[?([A-Za-z][A-Za-z ]{0,30})(?:[]:=]|->) *(?=(?:-?[\d.]+[,; \t]+){2}-?\d))"
)


def unwrapped(lines: Lines) -> Lines:
    for wrapping in _WRAPPINGS:
        sample = [lines[at].strip() for at in spread(len(lines))]
        if 2 * sum(bool(wrapping.fullmatch(line)) for line in sample) > len(sample):
            lines = Lines.of(match[1] if (match := wrapping.fullmatch(line.strip())) else line for line in lines)
    return lines


def from_log(name: str, lines: Lines, numbers: Indices) -> Grid:
    """One row for each moment, however many lines it takes."""

    def as_printed() -> Iterator[str]:
        # An empty line may show where a moment starts.
        for line, gap in zip(lines, np.diff(numbers, prepend=0).tolist(), strict=True):
            yield from [""] * (gap - 1)
            yield line

    log = read_log(as_printed())
    check_shape(name, len(log.moments), len(log.names))
    stamped = 2 * len(log.timestamps) > len(log.moments)

    def rows() -> Iterator[tuple[int, list[str]]]:
        first = next(iter(log.moments), None)
        for index in sorted([*log.moments, *log.other_lines]):
            if index == first:
                titles = [f"{key} ({unit})" if (unit := log.units.get(key)) else key for key in log.names]
                yield index + 1, ["timestamp", *titles] if stamped else titles
            if (moment := log.moments.get(index)) is not None:
                cells = [moment[key].text if key in moment else "" for key in log.names]
                yield index + 1, [log.timestamps.get(index, ""), *cells] if stamped else cells
            elif numbers[at := np.searchsorted(numbers, index + 1)] == index + 1 and not is_number(lines[at]):
                yield index + 1, [lines[at]]

    return from_rows(name, rows())
