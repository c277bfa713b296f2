"""A table whose rows are moments, to the runs that it holds."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import groupby, pairwise

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.files.limits import FileError, NoReadings, check_runs, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.phases.boundaries import Cycle, found_cycle, marked_cycles, timed_cycle
from enose_daemon.files.phases.marks import Marks, find_marks
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.tables import time_column
from enose_daemon.files.tables.columns import Columns, title
from enose_daemon.files.tables.details import details
from enose_daemon.files.tables.sensors import sensors_of
from enose_daemon.files.tables.table import Indices, Table
from enose_daemon.files.text.dates import Moments, date_in

# A serial line garbles a cell now and then. More than this share is a column that was misunderstood.
GARBLED = 0.02
# A baseline and a test need a row each.
MIN_ROWS = 2
# A label or an id that lasts fewer rows than this belongs to no curve.
CURVE_ROWS = 5

_TITLED_LABEL = re.compile(r"\W*(?:label|class|sample type) *[:=,;\t]+ *([^\s,;].*?)[,;\s]*", re.IGNORECASE)


def read_recordings(
    source: str, table: Table, columns: Columns, dated: Moments | None, options: ReadOptions
) -> list[ImportedRun]:
    if len(table.rows) < MIN_ROWS:
        raise NoReadings(
            table.grid.name, "one row of numbers, which is no recording. For a run, give --layout features"
        )
    sensors = sensors_of(table, columns, options)
    time = time_column.times(table, columns, options, dated)
    order = _usable_rows(table, columns, time)
    if len(order) < len(table.rows) or order[0] > 0:
        table = table.only(order)
    seconds, readings = time.seconds[order], _readings(table, columns)
    about, marks = details(table, columns), find_marks(table, columns, options)
    titled_date, titled_label = _titled(table, columns, wants_date=not (dated or time).dated)

    runs: list[ImportedRun] = []
    for first, end in _pieces(table, columns, seconds, _breaks(about, marks, options)):
        elapsed = time_column.even_out(seconds[first:end])
        found, said = _cycles(table, elapsed, readings[first:end], marks.within(first, end), options)
        check_runs(table.grid.name, len(runs) + len(found))
        for start, test, clean, stop in found:
            phases = np.repeat(np.arange(3, dtype=np.uint8), [test - start, clean - test, stop - clean])
            times = np.round(elapsed[start:stop] - elapsed[start], 6)
            # From the test's first row, or else the nearest row above it that has one.
            label, group = (
                next(filter(None, reversed(about.get(role, [])[first + start : first + test + 1])), None)
                for role in ("label", "group")
            )
            lacks = ["no baseline before the test, so there are no features"] * (test == start)
            run = ImportedRun(
                f"{source}#{len(runs) + 1}",
                sensors,
                Recording(sensors, times, phases, readings[first + start : first + stop]),
                label=label or titled_label,
                group=group,
                measured_at=(dated or time).at(order[first + start]) or titled_date,
                remarks=(*columns.remarks, *said, *lacks),
            )
            runs.append(run)
    return [replace(runs[0], source=source)] if len(runs) == 1 else runs


def stretches(cells: list[str]) -> list[int]:
    """For how many rows each value lasts."""
    return [len(list(same)) for cell, same in groupby(cells) if cell]


def _breaks(about: dict[str, list[str]], marks: Marks, options: ReadOptions) -> set[int]:
    """The rows at which a column says that another run starts."""
    # Where phases are marked, the label may well be written during the test alone.
    columns = [] if marks.phases else [about.get("label", []), about.get("group", [])]
    # An id that changes with each row counts rows.
    if "run" in about and (options.run_column or np.median(stretches(about["run"]) or [0]) >= CURVE_ROWS):
        columns.append(about["run"])
    # A value written once holds for the empty cells below it.
    written = [[(row, cell) for row, cell in enumerate(cells) if cell] for cells in columns]
    return {row for cells in written for (_, above), (row, cell) in pairwise(cells) if cell != above}


def _pieces(table: Table, columns: Columns, seconds: Floats, breaks: set[int]) -> list[tuple[int, int]]:
    starts = sorted({0} | time_column.restarts(table, columns.roles.get("time"), seconds, breaks))
    check_runs(table.grid.name, len(starts))
    pieces = []
    for first, end in pairwise([*starts, len(seconds)]):
        if end - first >= MIN_ROWS:
            pieces.append((first, end))
        elif len(seconds) > MIN_ROWS and not breaks and end in (1, len(seconds)):
            columns.remarks.append(f"skipped: {table.lines(table.rows[first:end])}, whose time stands alone")
        else:
            raise FileError(
                f"{table.where(first)}: one row is no recording. If a row is a run, give --layout features."
            )
    return pieces


def _cycles(
    table: Table, seconds: Floats, readings: Floats, marks: Marks, options: ReadOptions
) -> tuple[list[Cycle], list[str]]:
    if options.phases:
        return [timed_cycle(table.grid.name, seconds, options.phases)], []
    if found := marked_cycles(marks, len(seconds)):
        said = [] if marks.by_column else ["phases from the marker lines"]
        return found, said + [f"skipped: {found[0].start} rows before the baseline"] * (found[0].start > 0)
    cycle, said = found_cycle(seconds, readings)
    return [cycle], said


def _usable_rows(table: Table, columns: Columns, time: Moments) -> Indices:
    """The rows that have a time, oldest first."""
    lacking = np.flatnonzero(np.isnan(time.seconds))
    if len(lacking):
        cell = shown(table.cell(lacking[0], columns.roles["time"]))
        if len(lacking) > 1 + GARBLED * len(table.rows) or len(lacking) == len(table.rows):
            raise FileError(f"{table.where(lacking[0])}: {cell} is no time. Mend it, or give another --time-column.")
        columns.remarks.append(f"skipped: {table.lines(table.rows[lacking])}, where {cell} is no time")
    if len(table.torn):
        columns.remarks.append(f"skipped: {table.lines(table.torn)}, with too few or too many cells")
    rows = np.flatnonzero(~np.isnan(time.seconds))
    steps = np.diff(time.seconds[rows])
    return rows[::-1] if np.all(steps <= 0) and steps.any() else rows


def _readings(table: Table, columns: Columns) -> Floats:
    readings = table.numbers(columns.sensors)
    if (garbled := np.isinf(readings)).any():
        place = int(garbled.sum(axis=0).argmax())
        row, column = int(garbled[:, place].argmax()), columns.sensors[place]
        fault = f"{shown(table.cell(row, column))} in {title(table, column)} is no number"
        if garbled[:, place].sum() > 1 + GARBLED * len(readings):
            raise FileError(f"{table.where(row)}: {fault}. Mend it, or leave the column out with --columns.")
        columns.remarks.append(f"taken as missing: {table.lines(table.rows[garbled.any(axis=1)])}, where {fault}")
        readings[garbled] = np.nan
    if empty := [title(table, columns.sensors[place]) for place in np.flatnonzero(np.isnan(readings).all(axis=0))]:
        columns.remarks.append(f"no values in {', '.join(empty)}")
    return readings


def _titled(table: Table, columns: Columns, wants_date: bool) -> tuple[datetime | None, str | None]:
    """The date and the label that the lines above the table give."""
    lines = [line[:200] for line in table.header.title]
    date = next(filter(None, map(date_in, lines)), None) if wants_date else None
    label = next((match[1] for line in lines if (match := _TITLED_LABEL.fullmatch(line))), None)
    if taken := ["date"] * bool(date) + ["label"] * bool(label):
        columns.remarks.append(f"{' and '.join(taken)} from the lines above the table")
    return date, label
