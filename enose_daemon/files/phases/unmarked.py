"""Phases for recordings that mark none: from their curves, and from the timing that the import's runs share."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.features.levels import finite, levels, median
from enose_daemon.features.onset import Exposure, find_exposure
from enose_daemon.files.limits import FileError
from enose_daemon.files.options import ReadOptions, proposed
from enose_daemon.files.phases.boundaries import CONTINUED, NO_BASELINE, UNMARKED, phase_of_each_row
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.tables.sensors import as_levels
from firmware_protocol import Phase, conditions

# Two runs share a timing if their tests start, and end, within this share of a test's length.
TOLERANCE = 0.25
# If no more than this share of the recordings seem to respond, and each at its own time, they are only disturbed.
DISTURBED = 0.2


class Timing(NamedTuple):
    """The seconds from a recording's first row to the test's first and last."""

    start: float
    end: float

    def __str__(self) -> str:
        return f"{self.start:.4g} s to {self.end:.4g} s"

    def agrees(self, other: "Timing") -> bool:
        return max(abs(self.start - other.start), abs(self.end - other.end)) <= TOLERANCE * (self.end - self.start)


def with_phases(runs: list[ImportedRun], options: ReadOptions) -> list[ImportedRun]:
    """The recordings of one array. If they show no response, they become runs of levels."""
    recordings = {
        run: run.recording for run in runs if run.recording is not None and run.recording.phases[0] >= UNMARKED
    }
    if not recordings:
        return runs
    if options.layout == "levels":
        return [_level_run(run, "as asked") if run in recordings else run for run in runs]
    exposures = {run: _exposure(recording) for run, recording in recordings.items()}
    if _only_drift(recordings, exposures):
        exposures = {run: found if found and found.sharp else None for run, found in exposures.items()}
    timings = {run: _timing(recordings[run], found) for run, found in exposures.items() if found and not found.doubtful}
    usual, shared = _usual(list(timings.values()))
    moving = [run for run, found in exposures.items() if found]
    if len(recordings) == len(runs) and 2 * len(moving) < len(runs):
        if len(moving) <= DISTURBED * len(runs) and not (shared and len(timings) > len(runs) / 10):
            said = "its curves move, unlike those of most files"
            return [
                _level_run(run.remarked(said) if exposures[run] else run, "no response in the curves") for run in runs
            ]
        if not shared:
            raise FileError(
                f"{moving[0].source}: only {len(moving)} of {len(runs)} recordings respond, each at its own time. "
                "If they hold steady levels, give --layout levels. If each has a test, give its times, such as "
                f"{_proposal(recordings[moving[0]], exposures[moving[0]])}."
            )
    marked = [run.recording for run in runs if run.recording is not None and run not in recordings]
    marked = [recording for recording in marked if len(recording.during(Phase.TEST))]
    if usual is None and marked:
        usual, shared = _usual([_marked_timing(recording) for recording in marked])
    return [_phased(run, recordings[run], exposures[run], usual, shared) if run in recordings else run for run in runs]


def _level_run(run: ImportedRun, reason: str) -> ImportedRun:
    """The median of each sensor over the recording's second half, by which time it has settled."""
    assert run.recording is not None
    late = run.recording.rows(slice(len(run.recording) // 2, None))
    return replace(
        run.remarked(f"{reason}: the run is its sensors' levels (see --phases and --layout)"),
        sensors=as_levels(run.sensors),
        recording=None,
        features=finite(median(levels(late.gas()))),
        conditions=median(late.conditions().readings) if conditions(run.sensors) else None,
        level_rows=len(run.recording),
    )


def _exposure(recording: Recording) -> Exposure | None:
    found = find_exposure(recording.gas().readings)
    # Such a stretch that has no baseline of its own is on its way from one level to the next.
    return None if found and recording.phases[0] == CONTINUED and (found.start < 3 or found.doubtful) else found


def _only_drift(recordings: dict[ImportedRun, Recording], exposures: dict[ImportedRun, Exposure | None]) -> bool:
    """Whether the slow movements are small beside the differences between the files, and come at no set time.

    Responses all start from clean air. Levels differ from their first row on.
    """
    slow = {run: found for run, found in exposures.items() if found and not found.sharp}
    if len(recordings) < 3 or not slow:
        return False
    usual, shared = _usual([_timing(recordings[run], found) for run, found in exposures.items() if found])
    if usual and shared and usual.start > TOLERANCE * usual.end and 2 * len(slow) > len(recordings):
        return False
    firsts = np.array([median(recording.gas().readings[:5]) for recording in recordings.values()])
    moves = [median(recordings[run].gas().readings[max(found.stop - 5, 0) : found.stop]) for run, found in slow.items()]
    moved = median(np.abs(np.array(moves) - firsts[[run in slow for run in recordings]]))
    spread = median(np.abs(firsts - median(firsts)))
    return bool(np.count_nonzero(moved < 1.5 * spread) > np.count_nonzero(moved > 1.5 * spread))


def _timing(recording: Recording, found: Exposure) -> Timing:
    return Timing(float(recording.seconds[found.start]), float(recording.seconds[found.stop - 1]))


def _marked_timing(recording: Recording) -> Timing:
    return _timing(recording, Exposure(*np.searchsorted(recording.phases, [1, 2]).tolist()))


def _usual(timings: list[Timing]) -> tuple[Timing | None, bool]:
    """The median timing, and whether most runs share it."""
    if not timings:
        return None, False
    usual = Timing(*np.median(timings, axis=0).tolist())
    agreeing = sum(map(usual.agrees, timings))
    return usual, agreeing >= max(2, 0.6 * len(timings))


def _phased(
    run: ImportedRun, recording: Recording, found: Exposure | None, usual: Timing | None, shared: bool
) -> ImportedRun:
    own = found and _timing(recording, found)
    # A response that starts when the others' tests end is the recovery.
    late = bool(own and usual and shared and abs(own.start - usual.end) < TOLERANCE * (usual.end - usual.start))
    fitting = usual and _rows(recording.seconds, usual)
    if fitting and (found is None or (shared and (found.doubtful or late))):
        why = "no response in the curves" if found is None else "the curves are unclear"
        (start, stop), remarks = fitting, [f"{why}: phases as in the other runs, test {usual}"]
    elif found is None:
        raise FileError(
            f"{run.source}: its curves show no response, and no other run shows when its test was. Give the test's "
            f"times, such as {_proposal(recording, None)}, or --layout levels if it holds a steady level."
        )
    elif found.doubtful:
        raise FileError(
            f"{run.source}: the curves move from the first row on, so the test cannot be told from a recovery or from "
            f"warming up. Give the seconds at which it starts and ends, such as {_proposal(recording, found)}."
        )
    else:
        (start, stop), remarks = found[:2], [f"phases found from the curves: test {own}"]
        if own and usual and shared and not usual.agrees(own):
            remarks.append(f"its timing differs from that of most runs, whose test is {usual}")
        if found.repeats:
            remarks.append("the curves respond more than once: only the first response is the test")
    if not start:
        remarks.append(NO_BASELINE)
    phases = phase_of_each_row(max(start, 1), max(stop, 2), len(recording))
    return replace(run.remarked(*remarks), recording=replace(recording, phases=phases))


def _rows(seconds: Floats, timing: Timing) -> tuple[int, int] | None:
    start, stop = int(np.searchsorted(seconds, timing.start)), int(np.searchsorted(seconds, timing.end, side="right"))
    return (start, stop) if start < stop else None


def _proposal(recording: Recording, found: Exposure | None) -> str:
    rows = len(recording)
    start, stop = (max(found.start, 1), found.stop) if found else ((rows + 9) // 10, rows)
    seconds = np.append(recording.seconds, recording.seconds[-1] + 1)
    return proposed("phases", f"{seconds[start]:g},{seconds[max(stop, start + 1)]:g}")
