"""The channels behind a table's columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.escaping import unescaped
from enose_daemon.lines import find_error_codes, may_be_error_code
from firmware_protocol import Kind, Sensor, Side

# Concentrations, currents and frequencies are no resistances.
_SIGNAL_UNIT = re.compile(r"pp[mbt]|[mμu]g/m3|[mμun]a|[km]?hz", re.IGNORECASE)


def sensors_of(table: Table, columns: list[int], options: ReadOptions) -> tuple[Sensor, ...]:
    """Where the file has no names, each is called `column N` until `numbered`, so that a message can point to it."""
    names = _names(table, columns)
    return tuple(described(name, table.unit(c), options) for name, c in zip(names, columns, strict=True))


def conditions_of(table: Table, columns: list[int]) -> tuple[Sensor, ...]:
    names = _names(table, columns)
    return tuple(Sensor(name, "condition", table.unit(column)) for name, column in zip(names, columns, strict=True))


def described(name: str, unit: str, options: ReadOptions) -> Sensor:
    unit = options.unit or unit
    kind = cast(Kind, options.kind or ("signal" if _SIGNAL_UNIT.fullmatch(unit) else "resistive"))
    if kind == "signal":
        return Sensor(name, kind, unit, options.full_scale)
    # The usual divider is described in one way only, or it would be another array.
    supply = None if options.supply == options.full_scale else options.supply
    return Sensor(name, kind, unit, options.full_scale, supply, cast(Side, options.side or "supply"))


def numbered(sensors: Sequence[Sensor]) -> tuple[Sensor, ...]:
    if any(sensor.kind != "condition" and not sensor.name.startswith("column ") for sensor in sensors):
        return tuple(sensors)
    numbers = iter(range(1, len(sensors) + 1))
    return tuple(s if s.kind == "condition" else replace(s, name=f"s{next(numbers):02}") for s in sensors)


def as_levels(sensors: Sequence[Sensor]) -> tuple[Sensor, ...]:
    """Levels are not changes from a baseline, so they must never share an array with those."""
    return tuple(s if s.kind == "condition" else Sensor(s.name, "signal", "level") for s in sensors)


def blank_error_codes(channels: Sequence[Sensor], values: Floats) -> list[str]:
    """Makes them missing values, in place, and says so."""
    # A code lies beyond its channel's readings, so the extremes show which channels need a search.
    extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    said = []
    for place in np.flatnonzero(may_be_error_code(extremes).any(axis=0)).tolist():
        if (codes := find_error_codes(values[:, place])).any():
            said.append(f"{values[codes, place][0]:.12g} in {channels[place].name} ({codes.sum()} times)")
            values[codes, place] = np.nan
    return [f"error codes, taken as missing: {', '.join(said[:10])}"] if said else []


def _names(table: Table, columns: list[int]) -> list[str]:
    """All different."""
    names = [unescaped(table.title(column)) for column in columns]
    counts, seen = Counter(names), Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        if counts[name] > 1:
            names[place] = f"{name} #{seen[name]}"
    return names
