"""Where runs and their phases start: from the marks in a file, or from given times."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.phases.marks import Marks
from firmware_protocol import Phase

# The phase of every row of a recording, from reading it until its phases are found.
UNMARKED = 254
# The same, for a stretch of one stream in which only the label changes: it starts where the last left the sensors.
CONTINUED = 255
NO_BASELINE = "no baseline before the test: the first row stands in for it"


class Boundaries(NamedTuple):
    """The rows at which a run, its test and its cleaning start, and the row after its last."""

    start: int
    test: int
    clean: int
    stop: int


def marked_boundaries(marks: Marks, rows: int) -> list[Boundaries]:
    """A run for each test. Rows between two tests clean after the first, then are the baseline of the second."""
    # Any change of a column ends the test, as does any marker line if none is known to.
    any_ends = marks.by_column or not {Phase.BASELINE, Phase.CLEAN} & set(marks.phases.values())
    tests: list[list[int]] = []  # the rows at which the baseline (-1 if unmarked), the test and the cleaning start
    baseline, latest, testing = -1, -1, False
    for row, text in marks.events:
        phase = marks.phases.get(text)
        if phase is Phase.TEST and not testing:
            tests.append([baseline if baseline >= 0 or not tests else latest, row, rows])
            baseline, latest, testing = -1, -1, True
        elif testing and phase is not Phase.TEST and row > tests[-1][1]:
            if phase is not None or any_ends:
                tests[-1][2], testing = row, False
        elif not testing and tests and row > tests[-1][2]:
            latest = row
        if phase is Phase.BASELINE and baseline < 0 and not testing and not (tests and row == tests[-1][2]):
            baseline = row
    starts = [max(tests[0][0], 0)] if tests else []
    for (_, _, ended), (start, test, _) in pairwise(tests):
        starts.append(start if ended <= start < test else test - (test - ended + 2) // 3)
    stops = [*starts[1:], rows]
    return [
        Boundaries(start, test, end, stop) for start, (_, test, end), stop in zip(starts, tests, stops, strict=False)
    ]


def timed_boundaries(name: str, seconds: Floats, given: str) -> Boundaries:
    try:
        start, end = (float(part) for part in re.split(r"[,;:-]|\s+", given.strip().replace(", ", ",")))
    except ValueError:
        raise FileError(
            f"--phases {shown(given)}: give the seconds at which the test starts and ends: 30,95."
        ) from None
    test, clean = np.searchsorted(seconds, [start, end]).tolist()
    if not 0 < test < clean or not end > start:
        raise FileError(f"{name}: --phases {shown(given)} leaves no baseline or no test in its {seconds[-1]:g} s.")
    return Boundaries(0, test, clean, len(seconds))


def phase_of_each_row(test: int, clean: int, rows: int) -> NDArray[np.uint8]:
    return np.repeat(np.arange(3, dtype=np.uint8), [test, clean - test, rows - clean])
