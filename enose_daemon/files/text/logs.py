"""What serial monitors and small scripts write: rows in wrappings, and lines of `name=value` pairs."""

import re
from collections import Counter

from enose_daemon.files.text.grid import Grid, check_shape, from_rows, spread
from enose_daemon.files.text.numbers import is_number

# Each keeps its first group: a printed bytes object, a printed list, a row saved as one cell, an end mark.
_WRAPPINGS = [
    re.compile(pattern)
    for pattern in (r"""b['"](.*?)(?:\\r)?(?:\\n)?['"]""", r"[(\[<]([^()\[\]<>]*)[)\]>],?", r'"([^"]*)"', r"([^;]*);")
]
_STAMP = r"\[?((?:\d[\d/.-]{7,9}[ T])?\d\d?:\d\d:\d\d(?:[.,:]\d{3,6}|\.\d+)?)"
# A first cell that is set off in its own way: the time, as a serial monitor adds it, or a tag before three numbers.
PREFIX = re.compile(
    rf"^(?:{_STAMP}(?:\] ?| -> | - |: | (?=\d+(?:[.,;\t]|$)))"
    r"|\[?([A-Za-z][A-Za-z ]{0,30})(?:[]:=]|->) *(?=(?:-?[\d.]+[,; \t]+){2}-?\d))"
)
_PAIR = re.compile(
    r"""(?<![\w.:-])([^\W\d][\w.-]{0,40}(?:\ \d{1,4})?(?i:\ value|\ reading|\ raw)?"""
    r"""(?:\ ?\([^()]{1,12}\))?)["']?\ ?[:=][\ \t]*"""
    r"""(?:"([^"]*)"|'([^']*)'|([^\s,;|{}"'=]+)(?![^\s,;|}]))"""
)


def unwrapped(lines: list[str]) -> list[str]:
    for wrapping in _WRAPPINGS:
        sample = [lines[at].strip() for at in spread(len(lines))]
        if 2 * sum(bool(wrapping.fullmatch(line)) for line in sample) > len(sample):
            lines = [match[1] if (match := wrapping.fullmatch(line.strip())) else line for line in lines]
    return lines


def is_log(sample: list[str]) -> bool:
    """Whether more of its numbers stand in pairs than not."""
    paired = sum(is_number(value) for line in sample for value in _pairs(line).values())
    return bool(paired) and paired > sum(
        is_number(cell) for line in sample for cell in re.split(r"[\s,;|]+", _PAIR.sub("", line))
    )


def _pairs(line: str) -> dict[str, str]:
    pairs = {}
    if stamp := re.match(_STAMP, line):
        pairs["timestamp"] = stamp[1]
    if ":" in line or "=" in line:
        for name, *values in _PAIR.findall(line):
            # A log that repeats a name on a line, such as `ppm`, still has one column for each.
            pairs[name if name not in pairs else f"{name} {len(pairs) + 1}"] = "".join(values)
    return pairs


def from_log(name: str, lines: list[str], numbers: list[int]) -> Grid:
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
