"""A table whose rows are moments, to the runs that it holds."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.files import cycles, timeline
from enose_daemon.files.arrays import sensors_of
from enose_daemon.files.columns import Columns, title
from enose_daemon.files.cycles import Cycle, Event
from enose_daemon.files.details import details
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.table import Table
from enose_daemon.files.times import Moments, date_in
from firmware_protocol import Phase

# A serial line garbles a cell now and then. More than this share is a column that was misunderstood.
GARBLED = 0.02
# A baseline and a test need a row each.
MIN_ROWS = 2


@dataclass(frozen=True)
class Marks:
    events: list[Event]
    phases: dict[str, Phase | None]
    by_column: bool


def read_recordings(source: str, table: Table, columns: Columns, options: ReadOptions) -> list[ImportedRun]:
    remarks = columns.remarks
    sensors = sensors_of(table, columns, options)
    dated = timeline.dates(table, columns, options)
    time = timeline.times(table, columns, options, dated)
    order = _usable_rows(table, columns, time)
    dated, seconds = dated or time, time.seconds[order]
    if len(order) < len(table.rows) or order[0] > 0:
        table = table.only(order)
    readings = _readings(table, columns)
    about = details(table, columns)
    changes = {row for role in ("label", "group", "run") for row in _changes(about.get(role, []))}
    starts = sorted({0} | timeline.restarts(table, columns.roles.get("time"), seconds, changes))
    marks = _marks(table, columns, options)
    marked = [event.row for event in marks.events]
    titled = next(filter(None, map(date_in, table.header.title)), None)

    runs = []
    for first, end in pairwise([*starts, len(seconds)]):
        if end - first < MIN_ROWS:
            if len(starts) > 1 and not changes and end in (1, len(seconds)):
                remarks.append(f"skipped: line {table.grid.numbers[table.rows[first]]}, whose time stands alone")
                continue
            raise FileError(
                f"{table.where(first)}: one row is no recording. If a row is a run, give --layout features."
            )
        elapsed = timeline.even_out(seconds[first:end])
        low, high = np.searchsorted(marked, [first, end])
        carried = marks.by_column and (low == len(marked) or marked[low] > first)
        events = [Event(max(row - first, 0), text) for row, text in marks.events[max(low - carried, 0) : high]]
        found, said = _cycles(
            table, elapsed, readings[first:end], Marks(events, marks.phases, marks.by_column), options
        )
        for start, test, clean, stop in found:
            phases = np.repeat(np.arange(3, dtype=np.uint8), [test - start, clean - test, stop - clean])
            times = np.round(elapsed[start:stop] - elapsed[start], 6)
            recording = Recording(sensors, times, phases, readings[first + start : first + stop])
            row = first + min(test, stop - 1)
            label, group = (about[role][row] if role in about else None for role in ("label", "group"))
            lacks = ["no baseline before the test, so there are no features"] * (test == start)
            runs.append((recording, label or None, group or None, dated.at(order[first + start]), said + lacks))
    return [
        ImportedRun(
            source if len(runs) == 1 else f"{source}#{number}",
            sensors,
            recording,
            label=label or _titled_label(table),
            group=group,
            measured_at=measured_at or titled,
            remarks=(*remarks, *said),
        )
        for number, (recording, label, group, measured_at, said) in enumerate(runs, 1)
    ]


def _cycles(
    table: Table, seconds: Floats, readings: Floats, marks: Marks, options: ReadOptions
) -> tuple[list[Cycle], list[str]]:
    if options.phases:
        return [cycles.timed_cycle(table.grid.name, seconds, options.phases)], []
    if found := cycles.marked_cycles(marks.events, marks.phases, len(seconds), marks.by_column):
        said = [] if marks.by_column else ["phases from the marker lines"]
        return found, said + [f"skipped: {found[0].start} rows before the baseline"] * (found[0].start > 0)
    cycle, said = cycles.found_cycle(seconds, readings)
    return [cycle], said


def _usable_rows(table: Table, columns: Columns, time: Moments) -> np.typing.NDArray[np.intp]:
    """The rows that have a time, oldest first."""
    lacking = np.flatnonzero(np.isnan(time.seconds))
    if len(lacking):
        cell = shown(table.cell(lacking[0], columns.roles["time"]))
        if len(lacking) > 1 + GARBLED * len(table.rows) or len(lacking) == len(table.rows):
            raise FileError(f"{table.where(lacking[0])}: {cell} is no time. Mend it, or give another --time-column.")
        columns.remarks.append(f"skipped: {_lines(table, table.rows[lacking])}, where {cell} is no time")
    if len(table.torn):
        columns.remarks.append(f"skipped: {_lines(table, table.torn)}, with too few or too many cells")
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
        columns.remarks.append(f"taken as missing: {_lines(table, table.rows[garbled.any(axis=1)])}, where {fault}")
        readings[garbled] = np.nan
    if empty := [title(table, columns.sensors[place]) for place in np.flatnonzero(np.isnan(readings).all(axis=0))]:
        columns.remarks.append(f"no values in {', '.join(empty)}")
    return readings


def _marks(table: Table, columns: Columns, options: ReadOptions) -> Marks:
    name, grid = table.grid.name, table.grid
    markers = None if options.markers is None or options.markers.casefold() == "none" else options.markers
    asides = np.array([at for at in table.asides.tolist() if grid.lines[at] != table.header.line], dtype=np.intp)
    if "phase" in columns.roles and not options.phases:
        column = columns.roles["phase"]
        cells = table.texts(column)
        events = [Event(row, cells[row]) for row in [0, *_changes(cells)] if cells[row]]
        texts = [event.text for event in events]
        phases = cycles.marker_phases(name, texts, markers) if markers else cycles.column_phases(texts)
        if Phase.TEST in phases.values():
            return Marks(events, phases, by_column=True)
        values = ", ".join(map(shown, list(phases)[:8]))
        if len(phases) > 1 and (options.phase_column or title(table, column).casefold() == "phase"):
            raise FileError(
                f"{name}: which of the phases {values} is the test? Name it with --markers, "
                "or give --phase-column none to find the phases from the curves."
            )
        columns.remarks.append(f"{title(table, column)} names no test phase (see --markers)")
    rows = np.searchsorted(table.rows, asides).tolist()
    events = [Event(row, grid.shown(at)) for row, at in zip(rows, asides.tolist(), strict=True)]
    # A marker may stand above the first row, or even above the header.
    events = [Event(0, line) for line in table.header.title[-1:] if cycles.meaning(line) is Phase.BASELINE] + events
    phases = {}
    if markers and not options.phases:
        phases = cycles.marker_phases(name, [event.text for event in events], markers)
    elif not options.markers and not options.phases:
        phases = cycles.line_phases(name, events, len(table.rows))
    if len(asides) and not phases:
        columns.remarks.append(f"skipped: {_lines(table, asides)}, with text such as {shown(grid.shown(asides[0]))}")
    return Marks(events, phases, by_column=False)


def _changes(cells: list[str]) -> list[int]:
    return [row for row, (before, cell) in enumerate(pairwise(cells), 1) if cell != before]


def _lines(table: Table, places: np.typing.NDArray[np.intp]) -> str:
    return f"line {table.grid.numbers[places[0]]}" + f" and {len(places) - 1} more" * (len(places) > 1)


def _titled_label(table: Table) -> str | None:
    said = (
        re.fullmatch(r"\W*(?:label|class|sample type)\s*[:=,;\t]+\s*(.*?)[,;\s]*", line[:200], re.I)
        for line in table.header.title
    )
    return next((match[1] for match in said if match and match[1]), None)
