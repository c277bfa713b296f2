"""A run's fingerprint: the same few columns for each gas sensor, read at set moments of the test phase."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from enose_daemon.features.extraction import GAP, LARGEST, Features, extract
from enose_daemon.features.faults import AT_RAIL, from_rail
from enose_daemon.features.levels import change, levels, median, signals, window
from enose_daemon.features.recording import Floats, Recording
from firmware_protocol import Phase, Sensor

# Stored fingerprints and models carry this. Raise it when a column, or the way of reading one, changes.
FINGERPRINT_VERSION = 1
# A test phase counts as whole from this share of the usual length.
WHOLE = 0.9
# A frame that is late by this share of the frame interval still counts as on time.
JITTER = 0.1


class Column(NamedTuple):
    """`transform` is DriftClassifier's name for what the column holds. `moment` is a share of the test phase."""

    name: str
    transform: Literal["ratio", "change"]
    moment: float


# docs/features.md says how these were chosen.
COLUMNS = (
    Column("ratio", "ratio", 1),
    Column("change_twelfth", "change", 1 / 12),
    Column("ratio_sixth", "ratio", 1 / 6),
    Column("ratio_quarter", "ratio", 1 / 4),
    Column("change_half", "change", 1 / 2),
)
TRANSFORMS = tuple(column.transform for column in COLUMNS)


def fingerprint(recording: Recording, test_s: float, features: Features | None = None) -> Floats:
    """Each gas sensor's columns, adjacent, with NaN where masked. `test_s` is the length of a whole test phase.

    A longer test phase is read only that far. A shorter one lacks the columns whose moment it did not reach.
    `features` only saves time, for a caller that has `extract(recording)` already.
    """
    recording = recording.cut(np.inf).gas()
    sensors, test, interval = recording.sensors, recording.during(Phase.TEST), recording.interval
    read = recording.cut(test_s + JITTER * interval)
    if features is None or len(read) < len(recording):
        features = extract(read)
    found = np.full((len(sensors), len(COLUMNS)), np.nan)
    for index, column in enumerate(COLUMNS):
        moment = column.moment * test_s + JITTER * interval
        # The response is still rising at the earlier moments, so they get no slack: every frame must have come.
        reached = test.duration + interval > moment or (column.moment == 1 and test.duration >= WHOLE * test_s)
        frames = test.cut(moment)
        lost = frames.duration + GAP * interval < WHOLE * column.moment * test_s
        if reached and not lost:
            last = window(frames)
            response = change if column.transform == "ratio" else _undivided_change
            values = response(sensors, features.baseline, median(levels(last)))
            found[:, index] = np.where(from_rail(last) <= AT_RAIL, np.nan, values)
    found[np.isnan(features.values)] = np.nan
    return np.where(np.abs(found) <= LARGEST, found, np.nan).ravel()


def fingerprint_of_ratios(values: Floats) -> Floats:
    """For a run of which only (Rs−R0)/R0 is known: the other columns are masked."""
    found = np.full((len(values), len(COLUMNS)), np.nan)
    found[:, 0] = values
    return found.ravel()


def usual_test_s(durations: Iterable[float]) -> float:
    """The length of a whole test phase for a training set: the longest that three quarters of its runs reach.

    So most runs are read at the same seconds and have every column, and a few short ones do not cut the others.
    """
    ordered = sorted(durations)
    return ordered[len(ordered) // 4]


def _undivided_change(sensors: tuple[Sensor, ...], before: Floats, after: Floats) -> Floats:
    """Of a resistor's conductance, 1/Rs − 1/R0, or of a signal."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(signals(sensors), after - before, 1 / after - 1 / before)
