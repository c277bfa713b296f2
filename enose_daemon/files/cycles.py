"""Where runs and their phases start: from given times, a phase column, marker lines, or else the curves."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.features.onset import find_exposure
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.numerals import words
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


class Cycle(NamedTuple):
    """The rows at which a run, its test and its cleaning start, and the row after its last."""

    start: int
    test: int
    clean: int
    stop: int


def meaning(text: str) -> Phase | None:
    key = " ".join(words(text[:200]))
    return next((phase for phase, pattern in _MEANINGS if re.fullmatch(pattern, key)), None)


def marker_phases(name: str, texts: list[str], markers: str) -> dict[str, Phase | None]:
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


def column_phases(texts: list[str]) -> dict[str, Phase | None]:
    """What a phase column's values mean: by their words, or as a switch or a count of three."""
    values = {text: text.casefold().removesuffix(".0") for text in texts}
    for order in ("0", "1"), ("0", "1", "2"), ("1", "2", "3"), ("off", "on"), ("false", "true"), ("closed", "open"):
        if set(values.values()) == set(order) and values[texts[0]] == order[0]:
            # A switch that is off means clean air, both before the test and after it.
            phases = dict(zip(order, Phase if len(order) == 3 else (Phase.CLEAN, Phase.TEST), strict=True))
            return {text: phases[value] for text, value in values.items()}
    return {text: meaning(text) for text in values}


def line_phases(name: str, events: list[Event], rows: int) -> dict[str, Phase | None]:
    """What marker lines mean by their words; nothing if they are mere comments; an error if they must be named."""
    if MARKER_ROWS * len({event.row for event in events}) > rows:
        return {}
    found = {text: meaning(text) for text in dict.fromkeys(event.text for event in events)}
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


def marked_cycles(events: list[Event], phases: dict[str, Phase | None], rows: int, by_column: bool) -> list[Cycle]:
    """A run for each test. Rows between two tests clean after the first, then are the baseline of the second."""
    ends_named = Phase.CLEAN in phases.values() or Phase.BASELINE in phases.values()
    tests: list[list[int]] = []  # the rows at which the baseline (-1 if unmarked), the test and the cleaning start
    baseline, latest, testing = -1, -1, False
    for row, text in events:
        phase = phases.get(text)
        if phase is Phase.TEST and not testing:
            tests.append([baseline if baseline >= 0 or not tests else latest, row, rows])
            baseline, latest, testing = -1, -1, True
        elif testing and phase is not Phase.TEST and row > tests[-1][1]:
            if phase is not None or by_column or not ends_named:
                tests[-1][2], testing = row, False
        elif not testing and tests and row > tests[-1][2]:
            latest = row
        if phase is Phase.BASELINE and baseline < 0 and not testing and not (tests and row == tests[-1][2]):
            baseline = row
    starts = [max(tests[0][0], 0)] if tests else []
    for (_, _, ended), (start, test, _) in pairwise(tests):
        starts.append(start if ended <= start < test else test - (test - ended + 2) // 3)
    stops = [*starts[1:], rows]
    return [Cycle(start, test, end, stop) for start, (_, test, end), stop in zip(starts, tests, stops, strict=False)]


def timed_cycle(name: str, seconds: Floats, given: str) -> Cycle:
    try:
        start, end = (float(part) for part in re.split(r"[,;:-]|\s+", given.strip().replace(", ", ",")))
    except ValueError:
        raise FileError(
            f"--phases {shown(given)}: give the seconds at which the test starts and ends: 30,95."
        ) from None
    test, clean = np.searchsorted(seconds, [start, end]).tolist()
    if not 0 < test < clean or not end > start:
        raise FileError(f"{name}: --phases {shown(given)} leaves no baseline or no test in its {seconds[-1]:g} s.")
    return Cycle(0, test, clean, len(seconds))


def found_cycle(seconds: Floats, readings: Floats) -> tuple[Cycle, list[str]]:
    rows = len(seconds)
    if (exposure := find_exposure(readings)) is None:
        test = (rows + 9) // 10
        remark = "no response found in the curves: the first tenth is taken as the baseline, the rest as the test"
        return Cycle(0, test, rows, rows), [f"{remark} (see --phases)"]
    span = f"test {seconds[exposure.start]:.4g} s to {seconds[exposure.stop - 1]:.4g} s"
    remarks = [f"phases found from the curves: {span}"]
    if exposure.repeats:
        remarks.append("the curves respond more than once: only the first response is the test")
    return Cycle(0, exposure.start, exposure.stop, rows), remarks


def _holds(text: str, marker: list[str]) -> bool:
    remaining = iter(words(text))
    return all(word in remaining for word in marker)


def _gist(text: str) -> str:
    """A marker without its decoration and its counts."""
    return " ".join(re.findall(r"[^\W\d_]+", text)) or text.strip()
