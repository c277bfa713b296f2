"""A table whose rows are moments, to the runs that it holds."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.files.limits import FileError, NoReadings, check_runs, shown
from enose_daemon.files.options import ReadOptions, proposed
from enose_daemon.files.phases.boundaries import (
    CONTINUED,
    NO_BASELINE,
    UNMARKED,
    Boundaries,
    marked_boundaries,
    phase_of_each_row,
    timed_boundaries,
)
from enose_daemon.files.phases.marks import Marks, find_marks
from enose_daemon.files.runs import ImportedRun, Origin
from enose_daemon.files.tables import time_column
from enose_daemon.files.tables.columns import Columns
from enose_daemon.files.tables.details import amounts, details
from enose_daemon.files.tables.sensors import blank_error_codes, conditions_of, sensors_of
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.dates import Moments, date_in
from enose_daemon.files.text.grid import Indices
from firmware_protocol import Sensor

# A serial line garbles a cell now and then. More than this share is a column that was misunderstood.
GARBLED = 0.02
# A baseline and a test need a row each.
MIN_ROWS = 2
# A label or an id that lasts fewer rows than this belongs to no curve.
CURVE_ROWS = 5

_TITLED_LABEL = re.compile(r"\W*(?:label|class|sample type) *[:=,;\t]+ *([^\s,;].*?)[,;\s]*", re.IGNORECASE)


def read_recordings(
    origin: Origin, table: Table, columns: Columns, dated: Moments | None, options: ReadOptions
) -> list[ImportedRun]:
    if len(table.rows) < MIN_ROWS:
        raise NoReadings(
            table.grid.name, "one row of numbers, which is no recording. For a run, give --layout features"
        )
    sensors = sensors_of(table, columns.sensors, options) + conditions_of(table, columns.conditions)
    time = time_column.times(table, columns, options, dated)
    order = _usable_rows(table, columns, time)
    if len(order) < len(table.rows) or order[0] > 0:
        table = table.only(order)
    seconds, readings = time.seconds[order], _readings(table, columns, sensors)
    gases = readings[:, : len(columns.sensors)]
    if "label" not in columns.roles and options.label_column is None and options.label is None:
        _find_annotations(table, columns)
    marks = find_marks(table, columns, gases, options)
    if "label" not in columns.roles and options.label_column is None and options.label is None:
        _ask_about_words(table, columns)
    about, amount = details(table, columns), amounts(table, columns)
    titled_date, titled_label = _titled(table, columns, wants_date=not (dated or time).dated)

    runs: list[ImportedRun] = []
    pieces = _pieces(table, columns, seconds, _breaks(about, marks, options))
    unmarked = CONTINUED if "label" in about and "run" not in about and _is_one_stream(seconds, pieces) else UNMARKED
    for first, end in pieces:
        elapsed = time_column.even_out(seconds[first:end])
        found, said = _boundaries(table, elapsed, marks.within(first, end), options)
        check_runs(table.grid.name, len(runs) + len(found))
        if not found and len(seconds) == MIN_ROWS:
            raise NoReadings(table.grid.name, "two rows of numbers, which are no recording")
        for start, test, clean, stop in found or [Boundaries(0, end - first - 1, end - first, end - first)]:
            rows = slice(first + start, first + stop)
            phases = (
                phase_of_each_row(max(test - start, 1), max(clean - start, 2), stop - start)
                if found
                else np.full(stop, unmarked, np.uint8)
            )
            # From the test's first row, or else the nearest row above it that has one.
            stated: dict[str, Any] = {"label": titled_label}
            stated |= {
                name: cell
                for name in ("label", "group", "operator", "assay", "sample_id", "lot", "expected")
                if (cell := next(filter(None, reversed(about.get(name, [])[rows.start : first + test + 1])), None))
            }
            dose = np.fmax.reduce(amount[first + test : first + clean] if found else amount[rows])
            run = ImportedRun(
                f"{origin.name}#{len(runs) + 1}",
                sensors,
                Recording(sensors, np.round(elapsed[start:stop] - elapsed[start], 6), phases, readings[rows]),
                measured_at=(dated or time).at(order[rows.start]) or titled_date,
                remarks=(*columns.remarks, *said, *([NO_BASELINE] if test == start else [])),
                amount=None if np.isnan(dose) else float(dose),
                source_digest=origin.digest,
                **stated,
            )
            runs.append(run)
    return [replace(runs[0], source=origin.name)] if len(runs) == 1 else runs


def _find_annotations(table: Table, columns: Columns) -> None:
    """A column of text that is empty but for spans of rows holds labels, whatever it is called."""
    for column in columns.texts:
        cells = table.texts(column)
        if not cells[0] and (spans := stretches(cells)) and np.median(spans) >= CURVE_ROWS:
            columns.roles["label"] = column
            columns.remarks.append(f"labels from {table.title(column)} (see --label-column)")
            return


def _ask_about_words(table: Table, columns: Columns) -> None:
    for column in columns.texts:
        cells = table.texts(column)
        found = list(dict.fromkeys(filter(None, cells)))
        if len(found) > 1 and CURVE_ROWS * len(stretches(cells)) <= len(cells):
            raise FileError(
                f"{table.grid.name}: are {', '.join(map(shown, found[:4]))} in {table.title(column)} labels? "
                f"If so, give {proposed('label_column', table.title(column))}. If they are phases, give "
                f"{proposed('phase_column', table.title(column))}. If neither, give --label-column none."
            )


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
    # A value written once holds for the empty cells below it. One that is written for a span of rows ends with it.
    spans = [np.median(stretches(cells) or [0]) >= CURVE_ROWS and _gaps_last(cells) for cells in columns]
    written = [
        [(row, cell) for row, cell in enumerate(cells) if cell or ends]
        for cells, ends in zip(columns, spans, strict=True)
    ]
    return {row for cells in written for (_, above), (row, cell) in pairwise(cells) if cell != above}


def _gaps_last(cells: list[str]) -> bool:
    return all(len(list(same)) >= CURVE_ROWS for cell, same in groupby(cells) if not cell)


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


def _is_one_stream(seconds: Floats, pieces: list[tuple[int, int]]) -> bool:
    steps = np.diff(seconds)
    joins = steps[[first - 1 for first, _ in pieces[1:]]]
    return len(pieces) > 1 and bool(np.all((joins >= 0) & (joins <= 10 * np.mean(steps[: pieces[0][1] - 1]))))


def _boundaries(
    table: Table, seconds: Floats, marks: Marks, options: ReadOptions
) -> tuple[list[Boundaries], list[str]]:
    """None if nothing marks them."""
    if options.phases:
        return [timed_boundaries(table.grid.name, seconds, options.phases)], []
    found = [each for each in marked_boundaries(marks, len(seconds)) if each.stop - each.start >= MIN_ROWS]
    # A column that says `test` throughout marks nothing.
    if not found or found[0] == (0, 0, len(seconds), len(seconds)):
        return [], []
    said = [] if marks.by_column else ["phases from the marker lines"]
    if found[0].start:
        said.append(f"skipped: {found[0].start} rows before the baseline")
    return found, said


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


def _readings(table: Table, columns: Columns, channels: tuple[Sensor, ...]) -> Floats:
    places = columns.sensors + columns.conditions
    readings = table.numbers(places)
    plain = table.is_plain and all(column in table.numeric for column in places)
    if not plain and (garbled := np.isinf(readings)).any():
        counts = garbled.sum(axis=0)
        # A garbled condition is no reason to refuse the smells.
        place = int(
            counts[: len(columns.sensors)].argmax() if counts[: len(columns.sensors)].any() else counts.argmax()
        )
        row, column = int(garbled[:, place].argmax()), places[place]
        fault = f"{shown(table.cell(row, column))} in {table.title(column)} is no number"
        if counts[place] > 1 + GARBLED * len(readings) and column in columns.sensors:
            raise FileError(f"{table.where(row)}: {fault}. Mend it, or leave the column out with --columns.")
        columns.remarks.append(f"taken as missing: {table.lines(table.rows[garbled.any(axis=1)])}, where {fault}")
        readings[garbled] = np.nan
    if not plain:
        columns.remarks += blank_error_codes(channels, readings)
    if empty := [channels[n].name for n in np.flatnonzero(np.isnan(readings[0])) if np.isnan(readings[:, n]).all()]:
        columns.remarks.append(f"no values in {', '.join(empty)}")
    return readings


def _titled(table: Table, columns: Columns, wants_date: bool) -> tuple[datetime | None, str | None]:
    """The date and the label that the lines above the table give."""
    lines = [line[:200] for line in table.header.title]
    date = next(filter(None, map(date_in, lines)), None) if wants_date else None
    label = next((match[1] for line in lines if (match := _TITLED_LABEL.fullmatch(line))), None)
    if taken := [name for name, found in (("date", date), ("label", label)) if found]:
        columns.remarks.append(f"{' and '.join(taken)} from the lines above the table")
    return date, label
