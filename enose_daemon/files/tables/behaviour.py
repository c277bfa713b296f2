"""How a column behaves. A sensor's readings are noisy and move by degrees; what a program writes does not."""

from itertools import pairwise
from typing import Literal

import numpy as np

from enose_daemon.features import Floats

# Fewer rows than this may look like anything by chance.
EVIDENT_ROWS = 6
# A switch, a status word or a class number takes no more values than this.
FEW = 8
# The highest number that a phase, a class or a heater step is given.
SMALL = 20

Behaviour = Literal["constant", "evenly rising", "like a clock", "a switch", "a status word", "set by hand", "measured"]


def behaviour(values: Floats) -> Behaviour:
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if not steps.any():
        return "constant"
    # Most columns end here: many values, and as many steps down as up.
    noisy = len(set(values[:50].tolist())) > FEW and 0.3 < np.count_nonzero(steps > 0) / len(steps) < 0.65
    if noisy or len(values) < EVIDENT_ROWS:
        return "measured"
    # A counter may wrap round often.
    counts = np.mean(steps == 1) >= 0.7 and np.mean((steps == 1) | (steps < -1)) >= 0.95
    if counts or is_even(steps, tolerance=1e-6) or is_even(-steps, tolerance=1e-6):
        return "evenly rising"
    if is_even(steps):
        return "like a clock"
    if is_switch(values):
        return "a switch"
    levels = np.unique(values)
    if is_whole(levels) and 2 < len(levels) <= FEW:
        # Noise moves a reading to its neighbours. A bit that flips makes it leap.
        gaps = np.diff(levels)
        if gaps.max() > 4 * gaps.min() and np.mean(np.abs(steps) >= gaps.max()) > 0.15:
            return "a status word"
    changes = np.flatnonzero(steps)
    lasting = np.diff(changes, prepend=-1, append=len(steps))
    if len(changes) <= len(steps) / 10 and lasting.min() > 1 and np.abs(steps).max() > 0.05 * np.abs(levels).max():
        return "set by hand"
    return "measured"


def is_even(steps: Floats, tolerance: float = 0.3) -> bool:
    """Whether a column rises in nearly equal steps, but for some pauses and restarts."""
    usual = np.median(steps)
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= tolerance * usual) >= 0.85)


def keeps_time(steps: Floats) -> bool:
    if len(steps) < EVIDENT_ROWS - 1:
        return False
    # A host's clock jitters. Unlike a sensor, it never falls back and never levels off.
    early, late = (np.median(half) for half in np.array_split(steps, 2))
    jitters = len(steps) >= 20 and np.mean(steps > 0) >= 0.98 and 0.6 * early < late < early / 0.6
    return is_even(steps) or bool(jitters)


def is_straight(values: Floats) -> bool:
    """Whether a column moves along one straight line, but for its noise."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < EVIDENT_ROWS or not 0 < np.ptp(values[rows]) < 1e100:
        return False
    return bool(abs(np.corrcoef(rows, values[rows] / np.ptp(values[rows]))[0, 1]) > 0.95)


def is_whole(values: Floats) -> bool:
    return bool(np.all((values == np.rint(values)) | np.isnan(values)))


def is_switch(values: Floats) -> bool:
    """A few small numbers, or off and on, each of which lasts."""
    levels = np.unique(values)
    if not 1 < len(levels) <= FEW or not is_whole(levels) or levels[0] < -1:
        return False
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    if (levels[-1] > SMALL and (levels[0] or len(levels) > 3)) or np.percentile(
        np.diff(starts, append=len(values)), 25
    ) < 3:
        return False
    # A coarse sensor climbs through its values and comes back through the same ones.
    moves = set(pairwise(np.searchsorted(levels, values[starts]).tolist()))
    retraced = {(low, high) for low, high in moves if (high, low) in moves and high == low + 1}
    return len(retraced) < 2


def explained(values: Floats, by: Floats) -> float:
    """The share of the values' variance that lies between the groups that `by` numbers."""
    known = np.isfinite(values) & np.isfinite(by)
    if np.count_nonzero(known) < 2 or not (scale := np.ptp(values[known])) < 1e100 or not scale:
        return 0.0
    values, groups = values[known] / scale, np.unique(by[known], return_inverse=True)[1]
    means = np.bincount(groups, values) / np.bincount(groups)
    return float(1 - np.var(values - means[groups]) / np.var(values))
