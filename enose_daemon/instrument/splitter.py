"""A print-only board's bytes as lines, and a line of unnamed values as its cells."""

import re

from enose_daemon.lines import CELL, reading_of
from firmware_protocol import MAX_LINE

# Sketches often print a degree sign that is not UTF-8.
is_garbled = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|\ufffd(?![CF]\b)").search
_is_timestamp = re.compile(r"\d++[-:/]\d[-:/.\dTZ]*+", re.A).fullmatch


class Splitter:
    """Bytes to whole lines. The first is left out, since the port may have opened in the middle of it."""

    def __init__(self, keep_first: bool = False) -> None:
        self.dropped = 0
        self._pending = b""
        self._torn = not keep_first

    def feed(self, data: bytes) -> list[str]:
        *lines, rest = (self._pending + data).replace(b"\r", b"\n").split(b"\n")
        self._pending = rest[: MAX_LINE + 1]
        whole = []
        for line in lines:
            if self._torn or len(line) > MAX_LINE:
                self.dropped += bool(line)
            elif line.strip():
                whole.append(line.decode(errors="replace").strip())
            self._torn = False
        return whole


def parse_list(line: str) -> tuple[str, list[float | None]]:
    """The text before the first number, and the cells from there on: NaN for a timestamp, and None for a word."""
    # Between semicolons, a comma is a decimal sign.
    cells = list(CELL.finditer(line.replace(",", ".") if ";" in line else line))
    values = [float("nan") if _is_timestamp(cell[0]) else reading_of(cell[0]) for cell in cells]
    first = next((index for index, value in enumerate(values) if value is not None), None)
    return (line, []) if first is None else (line[: cells[first].start()].strip(), values[first:])
