"""What a file itself says of its phases: in a phase column, in its labels, or in marker lines."""

import operator
import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress, count, pairwise
from typing import NamedTuple

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.features.onset import find_exposure
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.phases.switches import exposing_values, responses
from enose_daemon.files.tables.behaviour import is_switch
from enose_daemon.files.tables.columns import Columns
from enose_daemon.files.tables.names import names_gas_sensor
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.numbers import is_number, words
from firmware_protocol import Phase

# In this order: `clean air` is a baseline, and `end of test` or `sample off` starts the cleaning.
_MEANINGS = (
    (
        Phase.BASELINE,
        r"(?!.*\b(?:end|done|finished|complete)\b).*\b(?:base ?line|base|air|zero|reference|pre|before|基线)\b.*|b",
    ),
    (Phase.CLEAN, r".*\b(?:clean\w*|purg\w*|recover\w*|flush\w*|wash\w*|desor\w*|rins\w*|post|after|清洗)\b.*|c"),
    (Phase.CLEAN, r"(?=.*\b(?:end|off|out|stop\w*|done|remov\w*)\b).*\b(?:test|sampl\w*|expos\w*|gas|odou?r)\b.*"),
    (
        Phase.TEST,
        r".*\b(?:test\w*|sampl\w*|expos\w*|measur\w*|a[db]sor\w*|inject\w*|sensing|gas|odou?r|sniff\w*|hold)\b.*|t",
    ),
)
# Text that comes every few rows is a logger's chatter, and marks no phase.
MARKER_ROWS = 4


class Event(NamedTuple):
    """A marker line, or a new value in the phase column, and the first row that it applies to."""

    row: int
    text: str


@dataclass(frozen=True)
class Marks:
    """`phases` says what each event's text means. A column's value holds until the next; a line only marks a row."""

    events: list[Event]
    phases: dict[str, Phase | None]
    by_column: bool

    def within(self, first: int, end: int) -> "Marks":
        low, high = (bisect_left(self.events, row, key=lambda event: event.row) for row in (first, end))
        if self.by_column and low and (low == len(self.events) or self.events[low].row > first):
            low -= 1
        return replace(self, events=[Event(max(row - first, 0), text) for row, text in self.events[low:high]])


def find_marks(table: Table, columns: Columns, readings: Floats, options: ReadOptions) -> Marks:
    """Without phases if the file marks none, or if they are given as times."""
    grid = table.grid
    markers = None if options.markers is None or options.markers.casefold() == "none" else options.markers
    asides = [at for at in table.asides.tolist() if grid.lines[at] != table.header.line]
    marks = None
    if not options.phases and options.layout != "levels":
        marks = _from_column(table, columns, readings, markers, options) or _from_labels(table, columns, readings)
        if marks is None and options.phase_column is None and options.markers is None:
            marks = _from_unnamed_column(table, columns, readings)
    if marks is None:
        events = list(map(Event, np.searchsorted(table.rows, asides).tolist(), map(grid.shown, asides)))
        # A marker may stand above the first row.
        events[:0] = [Event(0, line) for line in table.header.title[-1:] if _meaning(line) is Phase.BASELINE]
        if options.phases or options.markers or options.layout == "levels":
            phases = (
                _named(grid.name, [event.text for event in events], markers) if markers and not options.phases else {}
            )
        else:
            phases = _line_phases(grid.name, events, len(table.rows))
        marks = Marks(events, phases, by_column=False)
    if asides and (marks.by_column or not marks.phases):
        columns.remarks.append(f"skipped: {table.lines(asides)}, with text such as {shown(grid.shown(asides[0]))}")
    return marks


def changes(cells: list[str]) -> list[int]:
    return list(compress(count(1), map(operator.ne, cells, cells[1:])))


def _events(cells: list[str]) -> list[Event]:
    return [Event(row, cells[row]) for row in [0, *changes(cells)] if cells[row]]


def _from_column(
    table: Table, columns: Columns, readings: Floats, markers: str | None, options: ReadOptions
) -> Marks | None:
    if (column := columns.roles.get("phase")) is None:
        return None
    events = _events(table.texts(column))
    texts = [event.text for event in events]
    phases = _named(table.grid.name, texts, markers) if markers else _column_phases(texts)
    if not markers and len(phases) > 1 and all(map(is_number, phases)):
        # Numbers mean what the curves show them to mean, unless the usual meaning fits as well.
        moves = responses(readings, [event.row for event in events], texts)
        fits = any(phases[text] is Phase.TEST and end > 0.2 for text, (_, end) in moves.items())
        if not fits and (marks := _by_curves(table.title(column), events, moves, columns)):
            return marks
        # A pump that runs all through a response does not mark it.
        certain = fits or options.phase_column or table.title(column).casefold() == "phase"
        if not certain and (found := find_exposure(readings)) and found.sharp:
            phases = {}
    if Phase.TEST in phases.values() and MARKER_ROWS * (len(events) - 3) <= len(table.rows):
        return Marks(events, phases, by_column=True)
    if len(phases) > 1 and (options.phase_column or table.title(column).casefold() == "phase"):
        raise FileError(
            f"{table.grid.name}: which of the phases {', '.join(map(shown, list(phases)[:8]))} is the test? "
            "Name it with --markers, or give --phase-column none to find the phases from the curves."
        )
    columns.remarks.append(f"{table.title(column)} names no test phase (see --markers)")
    return None


def _from_unnamed_column(table: Table, columns: Columns, readings: Floats) -> Marks | None:
    """A column of words that name the phases, or a switch that the curves follow, whatever it is called."""
    for column in columns.texts:
        events = _events(table.texts(column))
        phases = {text: _meaning(text) for text in dict.fromkeys(event.text for event in events[:100])}
        if {Phase.BASELINE, Phase.CLEAN} & set(phases.values()) and Phase.TEST in phases.values():
            columns.texts.remove(column)
            return Marks(events, phases, by_column=True)
    sample = table.values[:: 1 + len(table.rows) // 200]
    # Few enough changes for a switch; most columns end here.
    calm = np.count_nonzero(np.diff(sample, axis=0), axis=0) <= len(sample) // 3
    for column in np.array([*table.numeric])[calm].tolist():
        named = names_gas_sensor(table.title(column), table.unit(column)) and column in columns.sensors
        if named or column in (*columns.roles.values(), *columns.conditions) or not is_switch(table.column(column)):
            continue
        events = _events(table.texts(column))
        moves = responses(readings, [event.row for event in events], [event.text for event in events])
        if marks := _by_curves(table.title(column), events, moves, columns):
            return marks
    return None


def _by_curves(
    title: str, events: list[Event], moves: dict[str, tuple[float, float]], columns: Columns
) -> Marks | None:
    texts = [event.text for event in events]
    if not (tests := exposing_values(moves, texts)):
        return None
    columns.remarks.append(f"phases from {title}: the curves respond while it is {', '.join(sorted(tests))}")
    return Marks(events, {text: Phase.TEST if text in tests else None for text in texts}, by_column=True)


def _from_labels(table: Table, columns: Columns, readings: Floats) -> Marks | None:
    """Labels that go air, tea, air, coffee: each smell is a test, with the air before it as its baseline."""
    cells = table.texts(columns.roles["label"]) if "label" in columns.roles else [""]
    events = [Event(row, cells[row]) for row in [0, *changes(cells)]]
    air = {text: not text or _meaning(text) in (Phase.BASELINE, Phase.CLEAN) for text in set(cells)}
    clean = [air[event.text] for event in events]
    lasting = np.diff([event.row for event in events], append=len(cells))
    for at in np.flatnonzero(lasting[:-1] + lasting[1:] > 2 * MARKER_ROWS).tolist() if clean[0] else ():
        if not clean[at] and not clean[at + 1] and min(lasting[at : at + 2]) == 1:
            raise FileError(
                f"{table.where(events[at + 1].row)}: the label changes from {shown(events[at].text)} to "
                f"{shown(events[at + 1].text)}, and one of them lasts a single row. Mend that row."
            )
    if all(clean) or not clean[0] or not all(before or after for before, after in pairwise(clean)):
        return None
    if all(not before or not after for before, after in pairwise(cells)):
        events = _annotated_tests([event for event in events if event.text], air, readings)
        columns.remarks.append("phases from the labels: each starts a test, which lasts until the curves recover")
    else:
        columns.remarks.append("phases from the labels: each stretch between clean air is a test")
    return Marks(events, {text: Phase.CLEAN if is_air else Phase.TEST for text, is_air in air.items()}, by_column=True)


def _annotated_tests(notes: list[Event], air: dict[str, bool], readings: Floats) -> list[Event]:
    """Each label is written once, in the row at which its sample was put in."""
    events = []
    for (row, text), (end, following) in pairwise([*notes, Event(len(readings), "")]):
        events.append(Event(row, text))
        if not air[text] and not (following and air[following]):
            found = find_exposure(readings[row - 1 : end])
            events.append(Event(max(row + 1, min(row - 1 + found.stop, end - 1) if found else (row + end) // 2), ""))
    return events


def _meaning(text: str) -> Phase | None:
    key = " ".join(words(text[:200]))
    return next((phase for phase, pattern in _MEANINGS if re.fullmatch(pattern, key)), None)


def _named(name: str, texts: list[str], markers: str) -> dict[str, Phase | None]:
    """What each text means under --markers: it must hold the marker's words, in their order."""
    wanted = [words(marker) for marker in markers.split(",")]
    if len(wanted) > 2 or not all(wanted):
        raise FileError(
            f"--markers {shown(markers)}: give the text that starts the test, a comma, and that which ends it."
        )
    found: dict[str, Phase | None] = dict.fromkeys(texts)
    for phase, marker, typed in zip((Phase.TEST, Phase.CLEAN), wanted, markers.split(","), strict=False):
        fitting = [text for text in found if words(text) == marker] or [text for text in found if _holds(text, marker)]
        if not fitting:
            present = ", ".join(map(shown, list(dict.fromkeys(map(_gist, found)))[:8])) or "none"
            raise FileError(f"{name}: --markers {shown(typed)} is no marker line or phase here. It has: {present}.")
        found |= dict.fromkeys(fitting, phase)
    return found


def _column_phases(texts: list[str]) -> dict[str, Phase | None]:
    """What a phase column's values mean: by their words, or as a switch or a count of three."""
    values = {text: text.casefold().removesuffix(".0") for text in texts}
    for order in ("0", "1"), ("0", "1", "2"), ("1", "2", "3"), ("off", "on"), ("false", "true"), ("closed", "open"):
        if set(values.values()) == set(order) and values[texts[0]] == order[0]:
            # A switch that is off means clean air, both before the test and after it.
            phases = dict(zip(order, Phase if len(order) == 3 else (Phase.CLEAN, Phase.TEST), strict=True))
            return {text: phases[value] for text, value in values.items()}
    return {text: _meaning(text) for text in values}


def _line_phases(name: str, events: list[Event], rows: int) -> dict[str, Phase | None]:
    """What marker lines mean by their words; nothing if they are mere comments; an error if they must be named."""
    if MARKER_ROWS * len({event.row for event in events}) > rows:
        return {}
    found = {text: _meaning(text) for text in dict.fromkeys(event.text for event in events)}
    if Phase.TEST in found.values() and {Phase.BASELINE, Phase.CLEAN} & set(found.values()):
        return found
    counts = Counter(_gist(event.text) for event in events)
    repeated = [event for event in events if counts[_gist(event.text)] > 1 and _gist(event.text)]
    first = next((event for event in repeated if event.row), None)
    later = first and next((e for e in repeated if e.row > first.row and _gist(e.text) != _gist(first.text)), None)
    if first is None or later is None:
        return {}
    raise FileError(
        f"{name} has marker lines: {', '.join(map(shown, list(counts)[:8]))}. Say which starts the test and which "
        f'ends it, such as --markers "{_gist(first.text)},{_gist(later.text)}", or give --markers none.'
    )


def _holds(text: str, marker: list[str]) -> bool:
    remaining = iter(words(text))
    return all(word in remaining for word in marker)


def _gist(text: str) -> str:
    """A marker without its decoration and its counts."""
    return " ".join(re.findall(r"[^\W\d_]+", text)) or text.strip()
