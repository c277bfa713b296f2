"""A run's fingerprint: the same few columns for each gas sensor, read at set moments of the test phase."""

from collections.abc import Iterable
from statistics import median_low
from typing import Literal, NamedTuple

import numpy as np

from enose_daemon.features.extraction import LARGEST, extract
from enose_daemon.features.levels import change, levels, median, signals, window
from enose_daemon.features.recording import Floats, Recording
from firmware_protocol import Phase

FINGERPRINT_VERSION = 1
# A test phase counts as whole from this share of the usual length.
WHOLE = 0.9


class Column(NamedTuple):
    """`transform` is DriftClassifier's name for what the column holds. `moment` is a share of the test phase."""

    name: str
    transform: Literal["ratio", "change"]
    moment: float


COLUMNS = (
    Column("ratio", "ratio", 1),
    Column("change", "change", 1),
    Column("ratio_early", "ratio", 1 / 12),
    Column("ratio_rising", "ratio", 1 / 4),
)
TRANSFORMS = tuple(column.transform for column in COLUMNS)


def fingerprint(recording: Recording, test_s: float) -> Floats:
    """Each gas sensor's columns, adjacent, with NaN where masked. `test_s` is the length of a whole test phase."""
    gas = recording.gas()
    found = np.full((len(gas.sensors), len(COLUMNS)), np.nan)
    for index, column in enumerate(COLUMNS):
        if gas.during(Phase.TEST).duration >= WHOLE * column.moment * test_s:
            part = gas.cut(column.moment * test_s)
            features = extract(part)
            found[:, index] = features.values
            if column.transform == "change":
                rs = median(levels(window(part.during(Phase.TEST))))
                with np.errstate(all="ignore"):
                    conductance = -change(gas.sensors, features.baseline, rs) / rs
                found[:, index] *= np.where(signals(gas.sensors), 1, 0)
                found[:, index] += np.where(signals(gas.sensors), 0, conductance)
    return np.where(np.abs(found) <= LARGEST, found, np.nan).ravel()


def fingerprint_of_ratios(values: Floats) -> Floats:
    """For a run of which only (Rs−R0)/R0 is known: the other columns are masked."""
    found = np.full((len(values), len(COLUMNS)), np.nan)
    found[:, 0] = values
    return found.ravel()


def usual_test_s(durations: Iterable[float]) -> float:
    """The length of a whole test phase, for training runs whose test phases lasted this long (one at least)."""
    return median_low(durations)
