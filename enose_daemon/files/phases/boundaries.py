"""Where runs and their phases start: from the marks in a file, given times, or else the curves."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.features.onset import find_exposure
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.phases.marks import Marks
from firmware_protocol import Phase


class Cycle(NamedTuple):
    """The rows at which a run, its test and its cleaning start, and the row after its last."""

    start: int
    test: int
    clean: int
    stop: int


def marked_cycles(marks: Marks, rows: int) -> list[Cycle]:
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
