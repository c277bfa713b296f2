"""The sensors behind a file's columns, and one description for all the files that come from the same array."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from enose_daemon.features import Recording
from enose_daemon.files.limits import FileError
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.tables.columns import Columns
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.escaping import unescaped
from enose_daemon.files.text.numbers import words
from firmware_protocol import MAX_SENSORS, Kind, Phase, Sensor

# Concentrations, currents and frequencies are no resistances.
_SIGNAL_UNIT = re.compile(r"pp[mbt]|[mμu]g/m3|[mμun]a|[km]?hz", re.IGNORECASE)
_DIVIDER_UNIT = re.compile(r"m?v|volts?|counts?|raw|adc", re.IGNORECASE)


def sensors_of(table: Table, columns: Columns, options: ReadOptions) -> tuple[Sensor, ...]:
    if len(columns.sensors) > MAX_SENSORS:
        raise FileError(
            f"{table.grid.name}: {len(columns.sensors)} columns are more than the {MAX_SENSORS} sensors of an array. "
            "Choose some with --columns, or give --layout transposed (a row is a sensor) or features (a row is a run)."
        )
    units = [table.header.units[column] or table.numeric.get(column, "") for column in columns.sensors]
    sensors = described(names_of(table, columns.sensors), units, options)
    if any(s.kind == "resistive" and s.full_scale is None and _DIVIDER_UNIT.fullmatch(s.unit) for s in sensors):
        columns.remarks.append("volts or counts are used as they stand; with --full-scale they become resistances")
    return sensors


def names_of(table: Table, columns: list[int]) -> list[str] | None:
    """A name for each column, all different; None if the file has no names."""
    if not any(names := [unescaped(table.header.names[column]) for column in columns]):
        return None
    counts, seen = Counter(names), Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        if not name or counts[name] > 1:
            names[place] = f"{name} #{seen[name]}".strip()
    return names


def described(names: Sequence[str] | None, units: Sequence[str], options: ReadOptions) -> tuple[Sensor, ...]:
    sensors = []
    for place, written in enumerate(units):
        unit = options.unit or written
        kind = cast(Kind, options.kind or ("signal" if _SIGNAL_UNIT.fullmatch(unit) else "resistive"))
        sensors.append(Sensor(names[place] if names else f"s{place + 1:02}", kind, unit, options.full_scale))
    return tuple(sensors)


def harmonised(runs: list[ImportedRun], options: ReadOptions) -> list[ImportedRun]:
    """Recordings with the same columns, in any order or letter case, get the sensors of the first."""
    arrays: dict[frozenset[tuple[str, ...]], list[tuple[int, Recording]]] = defaultdict(list)
    for place, run in enumerate(runs):
        if run.recording is not None and len(keys := frozenset(map(_key, run.sensors))) == len(run.sensors):
            arrays[keys].append((place, run.recording))
    runs = list(runs)
    for members in arrays.values():
        sensors = members[0][1].sensors
        remarks: tuple[str, ...] = ()
        order = [_key(sensor) for sensor in sensors]
        if options.kind is None and options.full_scale is None and _rest_at_zero([part for _, part in members]):
            sensors = tuple(sensor if sensor.unit else replace(sensor, kind="signal") for sensor in sensors)
            remarks = ("the readings rest around zero, so they are taken as signals, not resistances (see --kind)",)
        for place, recording in members:
            if recording.sensors != sensors:
                own = [_key(sensor) for sensor in recording.sensors]
                readings = recording.readings.take([own.index(key) for key in order], axis=1)
                recording = replace(recording, sensors=sensors, readings=readings)
                runs[place] = replace(
                    runs[place], sensors=sensors, recording=recording, remarks=runs[place].remarks + remarks
                )
    return runs


def _key(sensor: Sensor) -> tuple[str, ...]:
    return sensor.unit, *words(sensor.name)


def _rest_at_zero(recordings: list[Recording]) -> bool:
    """Whether most baselines reach zero, as differences do. A few dead channels among resistances are not enough."""
    baselines = [part.readings for recording in recordings if len(part := recording.during(Phase.BASELINE))]
    return bool(baselines) and bool(np.mean([np.mean(part <= 0, axis=0) > 0.2 for part in baselines]) > 0.5)
