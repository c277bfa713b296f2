"""A table whose rows are runs, each already reduced to its features."""

import re

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import FileError, check_runs, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.tables.columns import Columns, title
from enose_daemon.files.tables.details import details, excluded, purpose
from enose_daemon.files.tables.sensors import described, names_of
from enose_daemon.files.tables.table import Table, torn_error
from enose_daemon.files.text.dates import Moments
from enose_daemon.files.text.escaping import unescaped
from firmware_protocol import MAX_SENSORS, Sensor


def read_features(
    source: str, table: Table, columns: Columns, dated: Moments | None, options: ReadOptions
) -> list[ImportedRun]:
    check_runs(table.grid.name, len(table.rows))
    # Here a line is a whole run, so none is skipped for a fault.
    if len(table.torn):
        raise torn_error(table.grid, table.torn[0], len(table.header.names))
    values = table.numbers(columns.sensors)
    for row, place in np.argwhere(np.isinf(values))[:1].tolist():
        column = columns.sensors[place]
        raise FileError(
            f"{table.where(row)}: {shown(table.cell(row, column))} in {title(table, column)} is no number. "
            "Mend or empty it, or leave the column out with --columns."
        )
    grid, remarks = table.grid, columns.remarks
    skipped = [at for at in table.asides.tolist() if grid.lines[at] != table.header.line]
    remarks += [f"skipped: line {grid.numbers[at]}, {shown(grid.shown(at))}" for at in skipped[:10]]
    remarks += [f"skipped: {len(skipped) - 10} more lines without numbers"] * (len(skipped) > 10)
    sensors, each = feature_sensors(grid.name, names_of(table, columns.sensors), values, options, remarks)
    about = details(table, columns)
    blank, said = [""] * len(values), tuple(remarks)
    labels, groups, purposes, notes, exclusions = (
        about.get(role, blank) for role in ("label", "group", "purpose", "note", "excluded")
    )
    return [
        ImportedRun(
            f"{source}#{grid.numbers[at]}",
            sensors,
            features=values[row],
            features_per_sensor=each,
            label=labels[row] or None,
            group=groups[row] or None,
            purpose=purpose(table.where(row), purposes[row]) if purposes[row] else None,
            measured_at=dated.at(row) if dated else None,
            note=unescaped(notes[row]),
            excluded=bool(exclusions[row]) and excluded(table.where(row), exclusions[row]),
            remarks=said,
        )
        for row, at in enumerate(table.rows.tolist())
    ]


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
    return described(stems, [""] * (width // each), options), each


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
