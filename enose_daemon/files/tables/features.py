"""A table whose rows are runs, each already reduced to its features."""

import re
from math import isnan
from typing import Any, cast

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.features.levels import finite, levels
from enose_daemon.files.limits import FileError, check_runs, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun, Origin
from enose_daemon.files.tables import non_sensors
from enose_daemon.files.tables.columns import Columns
from enose_daemon.files.tables.details import amounts, details, excluded, purpose
from enose_daemon.files.tables.sensors import (
    as_levels,
    blank_error_codes,
    conditions_of,
    described,
    numbered,
    sensors_of,
)
from enose_daemon.files.tables.table import Table, torn_error
from enose_daemon.files.text.dates import Moments
from firmware_protocol import MAX_SENSORS, Sensor


def read_features(
    origin: Origin, table: Table, columns: Columns, dated: Moments | None, options: ReadOptions, scans: bool
) -> list[ImportedRun]:
    """With `scans`, the rows are a heater's scans: readings, which become levels."""
    grid, remarks = table.grid, columns.remarks
    check_runs(grid.name, len(table.rows))
    # Here a line is a whole run, so none is skipped for a fault.
    if len(table.torn):
        raise torn_error(grid, table.torn[0], len(table.header.names))
    skipped = [at for at in table.asides.tolist() if grid.lines[at] != table.header.line]
    remarks += [f"skipped: line {grid.numbers[at]}, {shown(grid.shown(at))}" for at in skipped[:10]]
    if skipped[10:]:
        remarks.append(f"skipped: {len(skipped) - 10} more lines without numbers")
    about, blank = details(table, columns), [""] * len(table.rows)
    channels, values = _values(table, columns, [] if scans else about.get("label", blank), options)
    if scans:
        times = np.zeros(len(values))
        values = finite(levels(Recording(channels, times, times.astype(np.uint8), values)))
        sensors, each = as_levels(channels), 1
    else:
        names = [channel.name for channel in channels] if numbered(channels) == channels else None
        sensors, each = feature_sensors(grid.name, names, values, options, remarks)
    ambient = conditions_of(table, columns.conditions)
    conditions = finite(table.numbers(columns.conditions)) if ambient else None
    if conditions is not None:
        remarks += blank_error_codes(ambient, conditions)
    sensors, said, amount = sensors + ambient, tuple(remarks), amounts(table, columns).tolist()
    purposes, exclusions = about.pop("purpose", blank), about.pop("excluded", blank)
    about.pop("run", None)
    return [
        ImportedRun(
            f"{origin.name}#{line}",
            sensors,
            features=values[row],
            features_per_sensor=each,
            purpose=purpose(table.where(row), purposes[row]) if purposes[row] else None,
            measured_at=dated.at(row) if dated else None,
            excluded=bool(exclusions[row]) and excluded(table.where(row), exclusions[row]),
            remarks=said,
            conditions=None if conditions is None else conditions[row],
            amount=None if isnan(amount[row]) else amount[row],
            source_digest=origin.digest,
            **cast(Any, {name: cells[row] for name, cells in about.items() if cells[row]}),
        )
        for row, line in enumerate(grid.numbers[table.rows].tolist())
    ]


def _values(
    table: Table, columns: Columns, labels: list[str], options: ReadOptions
) -> tuple[tuple[Sensor, ...], Floats]:
    """The columns that hold features, each described as if it were a sensor."""
    channels, values = sensors_of(table, columns.sensors, options), table.numbers(columns.sensors)
    for row, place in np.argwhere(np.isinf(values))[:1].tolist():
        column = columns.sensors[place]
        raise FileError(
            f"{table.where(row)}: {shown(table.cell(row, column))} in {table.title(column)} is no number. "
            "Mend or empty it, or leave the column out with --columns."
        )
    columns.remarks += blank_error_codes(channels, values)
    if (
        labels
        and options.columns is None
        and (found := non_sensors.in_features(table.grid.name, channels, values, labels))
    ):
        columns.remarks += non_sensors.remarks({channels[place]: why for place, why in found.items()})
        kept = [place for place in range(len(channels)) if place not in found]
        return tuple(channels[place] for place in kept), values[:, kept]
    return channels, values


def feature_sensors(
    name: str, names: list[str] | None, values: Floats, options: ReadOptions, remarks: list[str]
) -> tuple[tuple[Sensor, ...], int]:
    """The sensors behind a table's columns, and how many adjacent columns each has."""
    width = values.shape[1]
    sizes = [size for size in range(2, width // 2 + 1) if width % size == 0]
    if (each := options.features_per_sensor) is None:
        each = next((size for size in sizes if names and _stems(names, size)), 0) or _period(values, sizes)
        if each > 1:
            remarks.append(
                f"the columns repeat in sets of {each}, taken as one sensor each (see --features-per-sensor)"
            )
    if width % each or width // each > MAX_SENSORS:
        raise FileError(
            f"{name}: {width} features, {each} for each sensor, do not make a whole number of sensors up to "
            f"{MAX_SENSORS}. Give --features-per-sensor, or choose the columns with --columns."
        )
    stems = names and (names if each == 1 else _stems(names, each))
    return tuple(described(stem, "", options) for stem in stems or (f"s{n + 1:02}" for n in range(width // each))), each


def _stems(names: list[str], size: int) -> list[str] | None:
    """The sensors' names, if the columns go `MQ3_max, MQ3_area, MQ5_max, MQ5_area` or `max_MQ3, area_MQ3...`."""
    for pattern in r"(?P<sensor>.+)[_. ](?P<feature>[^_. ]+)", r"(?P<feature>[^_. ]+)[_. ](?P<sensor>.+)":
        parts = [match for name in names if (match := re.fullmatch(pattern, name))]
        sensors, features = [part["sensor"] for part in parts[::size]], [part["feature"] for part in parts[:size]]
        expected = [(sensor, feature) for sensor in sensors for feature in features]
        # `left_MQ3, left_MQ5, right_MQ3...` are sensors, not features: a sensor's name has a number, a feature's none.
        named = all(re.search(r"\d", sensor) for sensor in sensors) or all(map(str.isdigit, features))
        if named and len(parts) == len(names) and [(part["sensor"], part["feature"]) for part in parts] == expected:
            return sensors
    return None


def _period(values: Floats, sizes: list[int]) -> int:
    """Sensors of one array read alike, but features of one sensor differ in sign and by orders of size."""
    typical = np.median(np.nan_to_num(values), axis=0)
    if not np.all(typical):
        return 1
    profile = np.arcsinh(typical / np.median(np.abs(typical)))
    for size in sizes:
        sets = profile.reshape(-1, size)
        # At least four sets, whose places differ a hundredfold and explain nine tenths of the spread.
        if len(sets) >= 4 and np.ptp(sets.mean(axis=0)) > np.log(100) and sets.var(axis=0).mean() < profile.var() / 10:
            return size
    return 1
