"""Text to a grid, whatever separates its cells."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from enose_daemon.files.limits import FileError, NoReadings
from enose_daemon.files.text.grid import (
    JOINER,
    SAMPLE_LINES,
    SEPARATORS,
    Grid,
    Lines,
    check_shape,
    from_rows,
    lines_of,
    spread,
)
from enose_daemon.files.text.logs import PREFIX, from_log, unwrapped
from enose_daemon.files.text.numbers import is_number
from enose_daemon.lines import is_log

# A quoted cell may go on for this many lines.
QUOTED_LINES = 20
SAMPLE_CHARACTERS = 2500


def from_text(name: str, data: bytes, decimal: str | None) -> Grid:
    # A JSON list of objects is a log whose lines have run together.
    lines, numbers = lines_of(name, re.sub(rb"\}, ?\{", b"}\n{", data) if data.startswith(b"[{") else data)
    lines = unwrapped(lines)
    sample = [lines[at] for at in spread(len(lines))]
    if 0 < len(lines) < SAMPLE_LINES and all(re.match(r"#[^\W\d]", line) for line in sample):
        raise NoReadings(name, "no rows of numbers, only comments")
    check_shape(name, 1, max((line.count(sign) for line in sample for sign in SEPARATORS + " "), default=0) // 4)
    # A few long lines show as much as many short ones.
    sample = sample[:: min(1 + sum(map(len, sample)) // SAMPLE_CHARACTERS, 5)]
    bare = [PREFIX.sub("", line) for line in sample]
    if is_log(bare):
        return from_log(name, lines, numbers)
    quoted = b'"' in lines.data
    separator = _separator(bare, SEPARATORS.replace(",", "") if decimal == "," and not quoted else SEPARATORS)
    if bare != sample:
        lines = Lines.of(PREFIX.sub(rf"\1\2{separator or ' '}", line) for line in lines)
    if quoted and separator and (bare_lines := _without_needless_quotes(lines, separator)):
        return Grid(name, bare_lines, numbers, JOINER)
    grid = Grid(name, lines, numbers, separator)
    return from_rows(name, _unquoted(grid)) if quoted else grid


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


def _without_needless_quotes(lines: Lines, separator: str) -> Lines | None:
    """None unless each pair of quotes is around a whole cell that would be one without them, as R writes all text."""
    edge, text = re.escape(separator).encode() + rb"\n", bytearray()
    whole_cell = re.compile(rb'"(?<![^%b]")[^"%b]*"(?![^%b])' % (edge, edge, edge))
    for block in lines.blocks():
        part = block.joined()
        if b'"' in part and 2 * len(whole_cell.findall(part)) != part.count(b'"'):
            return None
        text += part.replace(b'"', b"").translate(bytes.maketrans(separator.encode(), JOINER.encode())) + b"\n"
    return Lines.split(bytes(text)).only(slice(-1))


def _unquoted(grid: Grid) -> Iterator[tuple[int, list[str]]]:
    lines = zip(grid.numbers.tolist(), grid.lines, strict=True)
    for number, line in lines:
        if '"' not in line:
            yield number, [line.replace(grid.separator, JOINER)] if grid.separator else line.split()
            continue
        # The reader takes further lines only while a quote is open.
        further = (f" {line}" for _, line in islice(lines, QUOTED_LINES))
        reader = csv.reader(chain([line.strip(" ")], further), delimiter=grid.separator or " ", skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise FileError(f"{grid.name}, line {number}: {error}. Look for an unclosed quote.") from None
        if reader.line_num > QUOTED_LINES:
            raise FileError(f"{grid.name}, line {number}: a quote is never closed. Close or remove it.")
        yield number, cells
