"""Tables with a row for each sensor or heater step, to tables with a column for each and a row for each scan."""

import re
from typing import NamedTuple

import numpy as np

from enose_daemon.features.recording import Bools, Floats
from enose_daemon.files.limits import FileError
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.tables.behaviour import SMALL, explained, is_whole
from enose_daemon.files.tables.columns import guess
from enose_daemon.files.tables.names import key_of, role_of
from enose_daemon.files.tables.selection import chosen_column
from enose_daemon.files.tables.table import Table, find_table
from enose_daemon.files.text.grid import Indices, check_shape, from_rows
from enose_daemon.files.text.numbers import is_number
from firmware_protocol import MAX_SENSORS

_SENSOR = re.compile(r"(sensor|channel)( ?(name|id|type|index|idx|no|number))?|variable")
_READING = re.compile(r"(sensor |gas )?(value|reading|resistance)( .*)?")
_ERROR = re.compile(r"err(or)?( code)?")
# The rows that are enough to tell a heater step by.
JUDGED_ROWS = 2000


class Series(NamedTuple):
    """One sensor's readings in one column. `steps` is None if they do not follow a heater's."""

    name: str
    column: int
    rows: Indices
    steps: Floats | None


class Widened(NamedTuple):
    table: Table
    heater_steps: bool = False
    remarks: tuple[str, ...] = ()


def widened(table: Table, options: ReadOptions) -> Widened:
    """Any other table is left as it is."""
    named = _sensor_column(table, options)
    key = _key_of_scans(table, options) if named is None and options.sensor_column is None else named
    sensors = _rows_by_sensor(table, key)
    candidates = _step_columns(table, max(sensors.values(), key=len), options)
    if key is None and not candidates:
        return Widened(table)
    readings = [c for c in table.numeric if c != key and c not in candidates and guess(table, c) == "sensor"]
    stepping = {
        c: step for c in readings if (step := _step_of(table, c, candidates, sensors, len(readings))) is not None
    }
    if not stepping:
        readings = [column for column in readings if _READING.fullmatch(key_of(table.title(column)))] or readings
        if (
            named is None
            or not readings
            or (options.sensor_column is None and not _takes_turns(table, sensors, readings))
        ):
            return Widened(table)
    series = [
        Series(
            " ".join(filter(None, [sensor, _name(table, column) if readings[1:] or not sensor else ""])),
            column,
            rows,
            table.column(stepping[column])[rows] if column in stepping else None,
        )
        for sensor, rows in sensors.items()
        for column in readings
    ]
    kept = [c for c in range(len(table.header.names)) if c not in (key, *readings, *stepping.values())]
    return _pivot(table, series, kept)


def _name(table: Table, column: int) -> str:
    return table.header.names[column] or f"s{column + 1:02}"


def _sensor_column(table: Table, options: ReadOptions) -> int | None:
    if options.sensor_column is not None:
        return chosen_column(table, options.sensor_column, "sensor_column")
    named = (column for column, name in enumerate(table.header.names) if _SENSOR.fullmatch(key_of(name)))
    return next((c for c in named if 1 < len(set(table.texts(c))) <= min(MAX_SENSORS, len(table.rows) // 2)), None)


def _key_of_scans(table: Table, options: ReadOptions) -> int | None:
    """A column of a few numbers that take turns, each for the same round of heater steps, whatever it is called."""
    for column, values in _small_numbers(table, np.arange(len(table.rows))):
        levels, counts = np.unique(values, return_counts=True)
        in_turn = np.count_nonzero(np.diff(values)) >= 2 * len(levels) > 2 and counts.min() > 0.8 * counts.max()
        if not in_turn or role_of(table.header.names[column]) not in (None, "index"):
            continue
        if _step_columns(table, np.flatnonzero(values == levels[0]), options).keys() - {column}:
            return column
    return None


def _small_numbers(table: Table, rows: Indices) -> list[tuple[int, Floats]]:
    """The columns that count from 0 or 1 to no more than SMALL, with their values in the first of these rows."""
    sample = table.values[rows[:JUDGED_ROWS]]
    low, high = np.fmin.reduce(sample), np.fmax.reduce(sample)
    small = (low >= 0) & (low <= 1) & (high <= SMALL)
    found = zip(np.array([*table.numeric])[small].tolist(), sample.T[small], strict=True)
    return [(column, values) for column, values in found if is_whole(values)]


def _rows_by_sensor(table: Table, key: int | None) -> dict[str, Indices]:
    if key is None:
        return {"": np.arange(len(table.rows))}
    names = dict.fromkeys(filter(None, table.texts(key)))
    if not 0 < len(names) <= MAX_SENSORS:
        raise FileError(f"{table.grid.name}: {table.title(key)} names {len(names)} sensors, not 1 to {MAX_SENSORS}.")
    places = {name: place for place, name in enumerate(names)}
    owners = np.array([places.get(cell, -1) for cell in table.texts(key)])
    return {f"s{name}" if is_number(name) else name: np.flatnonzero(owners == place) for name, place in places.items()}


def _takes_turns(table: Table, sensors: dict[str, Indices], readings: list[int]) -> bool:
    """Whether a column called `sensor` names each row's sensor, and is not itself a reading or a board's number."""
    counts = [len(rows) for rows in sensors.values()]
    even = max(counts) - min(counts) <= 1 + max(counts) // 20
    if len(readings) == 1 and not even and _READING.fullmatch(key_of(table.title(readings[0]))):
        raise FileError(f"{table.grid.name}: its sensors have unequal numbers of rows. Save a column for each sensor.")
    return len(readings) == 1 and even


def _step_columns(table: Table, rows: Indices, options: ReadOptions) -> dict[int, bool]:
    """The columns that go round a few numbers in order, and whether each is said to be a heater's step."""
    if options.step_column is not None:
        column = chosen_column(table, options.step_column, "step_column")
        return {} if column is None else {column: True}
    if options.label_column is not None and table.header.line is None:
        return {}
    found = {}
    for column, values in _small_numbers(table, rows):
        if (role := role_of(table.header.names[column])) not in (None, "heater_step", "index", "phase", "status"):
            continue
        levels, places = np.unique(values[np.isfinite(values)], return_inverse=True)
        moves = np.diff(places) % max(len(levels), 1)
        if role == "heater_step":
            # A logger may be quicker than the heater.
            moves = moves[moves > 0]
        if len(levels) > 1 and len(moves) + 1 >= 2 * len(levels) and np.mean(moves == 1) >= 0.7:
            found[column] = role == "heater_step"
    return found


def _step_of(
    table: Table, column: int, candidates: dict[int, bool], sensors: dict[str, Indices], readings: int
) -> int | None:
    """The step column that a column of readings follows. A counter that wraps round has none that follows it."""
    rows = max(sensors.values(), key=len)[:JUDGED_ROWS]
    with np.errstate(invalid="ignore", divide="ignore"):
        # From one row to the next, so that a response to a smell does not hide the heater's.
        jumps = np.diff(np.log(table.column(column)[rows]))
    fits = {}
    for step, named in candidates.items():
        steps = table.column(step)[rows]
        moved = np.diff(steps) != 0
        share = explained(jumps[moved], steps[1:][moved])
        large = np.any(np.abs(jumps[np.isfinite(jumps)]) > np.log(1.5))
        if (named and (readings == 1 or share > 0.5)) or (share > 0.8 and large):
            fits[step] = share
    return max(fits, key=fits.__getitem__, default=None)


def _scans(series: Series) -> Indices:
    """The scan that each reading belongs to, from 0."""
    if series.steps is None:
        return np.arange(len(series.rows))
    return np.cumsum(np.diff(series.steps, prepend=series.steps[:1]) < 0)


def _middles(series: Series) -> Floats:
    scans = _scans(series)
    return np.bincount(scans, series.rows) / np.bincount(scans)


def _rounds(series: Series, slowest: Series) -> Indices:
    """For each reading, the scan of the slowest sensor that it was taken beside."""
    own, lead = _middles(series), _middles(slowest)
    apart = series.rows[0] > slowest.rows[-1] or series.rows[-1] < slowest.rows[0]
    if len(own) == len(lead) or (len(own) == len(lead) + 1 and series.steps is None):
        rounds = np.arange(len(own))
    elif apart:
        rounds = np.arange(len(own)) * len(lead) // len(own)
    else:
        rounds = np.searchsorted((lead[1:] + lead[:-1]) / 2, own, side="right")
    return rounds[_scans(series)]


def _pivot(table: Table, series: list[Series], kept: list[int]) -> Widened:
    stepped = [each for each in series if each.steps is not None]
    slowest = min(stepped or series, key=lambda each: _scans(each)[-1])
    count, failed = int(_scans(slowest)[-1]) + 2, _failed_rows(table)
    titles, channels = [], []
    first, last = np.full(count, len(table.rows)), np.full(count, -1)
    for each in series:
        rounds, unit = _rounds(each, slowest), table.unit(each.column)
        np.minimum.at(first, rounds, each.rows)
        np.maximum.at(last, rounds, each.rows)
        for step in [None] if each.steps is None else np.unique(each.steps[np.isfinite(each.steps)]).tolist():
            own = ~failed[each.rows] & (each.steps == step)
            channels.append((each.column, np.full(count, -1)))
            channels[-1][1][rounds[own]] = each.rows[own]
            titles.append(each.name + ("" if step is None else f" step {step:g}") + (f" ({unit})" if unit else ""))
            check_shape(table.grid.name, count, len(kept) + len(titles))
    whole = 2 * sum(rows >= 0 for _, rows in channels) > len(channels)
    for column in (column for column in kept if stepped and role_of(table.header.names[column]) == "label"):
        labels = np.array([*table.texts(column), ""], dtype=object)
        whole &= labels[first] == labels[last]
    cells = [(column, first) for column in kept] + channels
    texts = [[table.texts(column)[row] if row >= 0 else "" for row in rows[whole].tolist()] for column, rows in cells]
    names = [*map(table.heading, kept), *titles]
    lines = zip(table.grid.numbers[table.rows[first[whole]]].tolist(), zip(*texts, strict=True), strict=True)
    remarks = ["each sensor and heater step is a channel (see --step-column)"] if stepped else []
    if lost := np.count_nonzero(~whole & (last >= 0)):
        remarks.append(f"skipped: {lost} scans that lack half of their readings, or lie across two labels")
    above = [(0, [line]) for line in table.header.title]
    wide = find_table(from_rows(table.grid.name, [*above, (0, names), *lines]), table.decimal)
    return Widened(wide, bool(stepped), tuple(remarks))


def _failed_rows(table: Table) -> Bools:
    """The rows that say themselves that their reading failed."""
    failed = np.zeros(len(table.rows), bool)
    for column in table.numeric:
        if _ERROR.fullmatch(key_of(table.header.names[column])):
            failed |= np.abs(table.column(column)) > 0
    return failed
