"""A file of any format, as lines that all split into cells in one way."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from enose_daemon.files.limits import MAX_CELLS, MAX_COLUMNS, MAX_LINES, FileError

Indices = NDArray[np.intp]

SEPARATORS = "\t;|,"
# Joins cells that may themselves hold any of the separators.
JOINER = "\x1f"
SAMPLE_LINES = 48
# Bytes that numpy searches at once: few enough to stay in the processor's cache.
CHUNK = 2**18
# A time, a phase or a label mostly lies within this many bytes of its line's start.
HEAD = 32

_CODES = ("\x1b", "\x00", "\x1a", "\x1f", "\ufeff")
_TERMINAL_CODES = r"\x1b\[[0-9;?]*[A-Za-z]|[\x00\x1a\x1f]|" + "\ufeff"
_FILLERS = b' \t,;|"'


@dataclass(frozen=True, eq=False)
class Lines:
    """Places in one UTF-8 text. A string for each line would take several times the file's size."""

    data: bytes
    starts: Indices
    ends: Indices

    @classmethod
    def split(cls, data: bytes, name: str = "The file") -> "Lines":
        codes, breaks, count = np.frombuffer(data, np.uint8), [], 0
        for at in range(0, len(data), CHUNK):
            breaks.append(at + np.flatnonzero(codes[at : at + CHUNK] == ord("\n")))
            check_shape(name, count := count + len(breaks[-1]), 1)
        ends = np.concatenate([*breaks, [len(data)]])
        return cls(data, np.append(0, ends[:-1] + 1), ends)

    @classmethod
    def of(cls, lines: Iterable[str]) -> "Lines":
        data = bytearray()
        for line in lines:
            data += line.encode() + b"\n"
        return cls.split(bytes(data)).only(slice(-1))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, at: int | np.intp) -> str:
        return self.data[self.starts[at] : self.ends[at]].decode()

    def __iter__(self) -> Iterator[str]:
        return (self.data[start:end].decode() for start, end in zip(self.starts, self.ends, strict=True))

    def only(self, places: Indices | slice) -> "Lines":
        return Lines(self.data, self.starts[places], self.ends[places])

    def joined(self) -> bytes:
        if np.array_equal(self.starts[1:], self.ends[:-1] + 1):
            return self.data[self.starts[0] : self.ends[-1]]
        return b"\n".join(self.data[start:end] for start, end in zip(self.starts, self.ends, strict=True))

    def blocks(self, size: int | None = None) -> Iterator["Lines"]:
        """Of `size` lines, or else of about CHUNK bytes."""
        span = int(self.ends.max() - self.starts.min()) if len(self) else 0
        size = size or 1 + CHUNK * len(self) // (span + 1)
        return (self.only(slice(at, at + size)) for at in range(0, len(self), size))

    def cells(self, column: int, separator: str | None) -> list[str]:
        """One cell of each line; empty where the line is too short."""
        if separator is None:
            return ["".join(line.split(None, column + 1)[column : column + 1]) for line in self]
        found = []
        for block in self.blocks(CHUNK // HEAD):
            heads = block._heads(column + 1, separator)
            found += (heads or block)._cells(column, separator)
        return found

    def _heads(self, cells: int, separator: str) -> "Lines | None":
        """The first HEAD bytes of each line, if the lines are longer and those hold this many cells."""
        if len(self) < SAMPLE_LINES or (self.ends - self.starts).min() < HEAD:
            return None
        if self.data.count(separator.encode(), self.starts[0], self.starts[0] + HEAD) < cells:
            return None
        heads = sliding_window_view(np.frombuffer(self.data, np.uint8), HEAD)[self.starts]
        if (heads == ord(separator)).sum(axis=1, dtype=np.uint8).min() < cells:
            return None
        starts = HEAD * np.arange(len(self))
        return Lines(heads.tobytes() + bytes(HEAD), starts, starts + HEAD)

    def _cells(self, column: int, separator: str) -> list[str]:
        data, found = self.data, list[str]()
        for block in self.blocks():
            low, high = block.starts.min(), block.ends.max()
            marks = low + np.flatnonzero(np.frombuffer(data, np.uint8)[low:high] == ord(separator))
            marks, first = np.append(marks, high), np.searchsorted(marks, block.starts)
            starts = marks.take(first + column - 1, mode="clip") + 1 if column else block.starts
            ends = np.minimum(marks.take(first + column, mode="clip"), block.ends)
            found += _texts(data, starts, np.maximum(ends, starts))
        return found


@dataclass(frozen=True, eq=False)
class Grid:
    """The lines that are not empty, and the number of each in its file. A separator of None is white space."""

    name: str
    lines: Lines
    numbers: Indices
    separator: str | None

    @cached_property
    def sample(self) -> list[tuple[int, list[str]]]:
        return [(int(self.numbers[at]), self.lines[at].split(self.separator)) for at in spread(len(self.lines))]

    def shown(self, at: int | np.intp) -> str:
        return self.lines[at].replace(JOINER, ", ").strip(", ")


def _texts(data: bytes, starts: Indices, ends: Indices) -> list[str]:
    """A phase or a label lasts for many rows, so only the cells that differ from the one above are decoded."""
    sizes, new = ends - starts, np.ones(len(starts), bool)
    if 0 < (width := sizes.max()) <= 32 and starts.max() + width <= len(data):
        cells = sliding_window_view(np.frombuffer(data, np.uint8), width)[starts] * (np.arange(width) < sizes[:, None])
        cells = cells.view(f"S{width}").ravel()
        new[1:] = cells[1:] != cells[:-1]
    texts = [
        data[start:end].decode().strip() for start, end in zip(starts[new].tolist(), ends[new].tolist(), strict=True)
    ]
    return list(np.array(list(map(sys.intern, texts)), dtype=object)[np.cumsum(new) - 1].tolist())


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
    return re.sub(_TERMINAL_CODES, "", text) if any(code in text for code in _CODES) else text


def lines_of(name: str, data: bytes) -> tuple[Lines, Indices]:
    """The lines of a UTF-8 text that hold more than separators, and the number of each."""
    if any(code.encode()[:1] in data and code.encode() in data for code in _CODES):
        data = re.sub(_TERMINAL_CODES.encode(), b"", data)
    if b"\r" in data:
        # Deleting one byte is ten times as fast as replacing two.
        only_pairs = re.search(rb"\r(?!\n)", data) is None
        data = data.replace(b"\r", b"") if only_pairs else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    codes, lines = np.frombuffer(data, np.uint8), Lines.split(data, name)
    filled = np.flatnonzero(lines.ends > lines.starts)
    suspects = filled[np.isin(codes[lines.starts[filled]], list(_FILLERS))]
    blank = [at for at in suspects.tolist() if not data[lines.starts[at] : lines.ends[at]].strip(_FILLERS)]
    kept = np.setdiff1d(filled, np.array(blank, np.intp), assume_unique=True)
    return lines.only(kept), kept + 1


def from_rows(name: str, rows: Iterable[tuple[int, Sequence[str]]]) -> Grid:
    numbers = []

    def lines() -> Iterator[str]:
        for number, cells in rows:
            if (line := JOINER.join(cells).replace("\n", " ").replace("\r", " ")).strip():
                numbers.append(number)
                yield line

    return Grid(name, Lines.of(lines()), np.array(numbers, np.intp), JOINER)
