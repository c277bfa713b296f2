"""Works out the [lines] settings from what a board prints."""

import json
import re
from collections import defaultdict
from dataclasses import asdict
from itertools import pairwise
from math import isnan

from enose_daemon.instrument.settings import LineSettings
from enose_daemon.instrument.shapes import Fields, fields

MIN_LINES = 3
_CLOCK = re.compile(r"(ms|millis|micros|time(stamp)?|uptime|secs?|seconds|count(er)?|index)([_ (].*)?|t_m?s", re.I)
_CLIMATE = re.compile(r"(t|h|rh|temp(erature)?|hum(idity)?|press(ure)?)([_ (].*)?", re.I)


def propose(lines: list[str]) -> LineSettings | None:
    """Goes by the shape of line that carries the most numbers. None if no shape comes often enough."""
    shapes: dict[tuple[str, tuple[str, ...], int], list[Fields]] = defaultdict(list)
    for found in filter(None, map(fields, lines)):
        shapes[found.prefix, found.names, len(found.values)].append(found)
    repeated = [rows for rows in shapes.values() if len(rows) >= MIN_LINES]
    if not repeated:
        return None
    rows = max(repeated, key=lambda rows: len(rows) * len(rows[0].values))
    prefix, names, values = rows[0]
    given = names or _header(lines, len(values))
    names = given or tuple(f"s{index + 1}" for index in range(len(values)))
    columns = dict(zip(names, zip(*(row.values for row in rows), strict=True), strict=True))
    clocks = [name for name in names if _CLOCK.fullmatch(name)]
    # With no names to go by, a first column that rises steadily or holds dates is taken for a clock.
    if not given and len(names) > 1 and (_ticks(columns[names[0]]) or all(map(isnan, columns[names[0]]))):
        clocks = [names[0]]
    clock = next((name for name in clocks if columns[name][0] < columns[name][-1]), "")
    ignore = tuple(name for name in names if name != clock and (name in clocks or _CLIMATE.fullmatch(name)))
    signals = tuple(name for name in names if name not in (*ignore, clock) and min(columns[name]) < 0)
    try:
        return LineSettings(names, ignore, signals, clock, prefix)
    except ValueError:
        return None


def as_toml(settings: LineSettings) -> str:
    # JSON's strings, numbers and arrays of them are also TOML's.
    keys = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in asdict(settings).items() if value]
    return "\n".join(["[lines]", *keys])


def _header(lines: list[str], count: int) -> tuple[str, ...]:
    for line in reversed(lines):
        # By its commas, or a banner with the right number of words would pass for one.
        names = tuple(name.strip() for name in re.split(r"[,;\t]", line))
        are_names = all(name[:1].isalpha() and name.isprintable() for name in names) and not fields(line)
        if are_names and len(set(names)) == len(names) == count > 1:
            return names
    return ()


def _ticks(values: tuple[float, ...]) -> bool:
    steps = [later - earlier for earlier, later in pairwise(values)]
    return 0 < max(steps) <= 1.1 * min(steps)
