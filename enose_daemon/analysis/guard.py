"""Whether runs offered for a calibration can be what they are said to be, on sensors that have drifted."""

import numpy as np
from numpy.typing import ArrayLike

from enose_daemon.analysis.scatter import Scatter
from enose_daemon.drift import checks
from enose_daemon.drift.method import Bools, DriftError, Floats
from enose_daemon.drift.space import median

# A response under this is too near zero to take a ratio of. In compressed units: a little over the knee.
CLEAR = 1.0
# A vial is empty if the response is under this share of what was expected: for most runs, and for any one.
EMPTY, EMPTY_RUN = 0.1, 0.02
# Drift is not believed to change the features by more than this on average beside the others, in logarithms.
LARGEST_DRIFT = 0.33
# Drift moves baselines too, and a wrong bottle does not. Where their move is known, drift is believed up to the
# first multiple of it, and beyond LARGEST_DRIFT by the second.
PER_BASELINE, BEYOND_PER_BASELINE = 20.0, 10.0

# Each sensor's reading in clean air, with a row for each run: at the last training or calibration, and now.
Baselines = tuple[ArrayLike, ArrayLike]


def strengths(z: Floats, expected: Floats) -> Floats:
    """Each run's response as a multiple of the expected one, and NaN where none is expected."""
    clear = (np.abs(expected) > CLEAR) & ~np.isnan(z)
    shares = np.where(clear, np.sinh(z) / np.sinh(np.where(clear, expected, 1)), np.nan)
    return np.where(clear.any(axis=1), median(shares.T), np.nan)


def changes(z: Floats, expected: Floats) -> Floats:
    """For each run and feature, about the logarithm of its response over the expected one."""
    return np.where(expected < 0, expected - z, z - expected)


def by_sensor(values: Floats, per_sensor: int) -> Floats:
    """The median of each sensor's columns, and 0 for a sensor that was not measured."""
    return median(values.reshape(-1, per_sensor).T)


def pattern_change(move: Floats, centre: Floats, pattern: Scatter) -> float:
    """How far the features have moved on average beside the others, in a way that no taught run or dose does."""
    clear = (pattern.unexplained(move) * np.sign(centre))[np.abs(centre) > CLEAR]
    return float(np.mean(np.abs(clear - np.median(clear)))) if len(clear) else 0.0


def baseline_move(baselines: Baselines | None, sensors: int) -> float | None:
    """The mean size of the logarithm of now over then, if it is known."""
    if baselines is None:
        return None
    if not isinstance(baselines, tuple | list) or len(baselines) != 2:
        raise DriftError("Give the baselines as a pair: those at the last training or calibration, and those now.")
    then, now = (median(checks.runs(rows, sensors)) for rows in baselines)
    known = np.sign(then) * np.sign(now) > 0
    return float(np.mean(np.abs(np.log(np.abs(now[known])) - np.log(np.abs(then[known]))))) if known.any() else None


def refusal(z: Floats, expected: Floats, pattern_changed: float, baselines_moved: float | None) -> str:
    """Why these runs cannot be the standard, or nothing. Give no change of pattern for runs that the model accepts."""
    strength = strengths(z, expected)
    known = strength[~np.isnan(strength)]
    if len(known) and (np.median(known) < EMPTY or known.min() < EMPTY_RUN):
        share = f"{max(known.min(), 0):.0%} of the expected response"
        return f"{which(strength < EMPTY)} gave only {share}. Is the vial empty?"
    if baselines_moved is not None and pattern_changed > PER_BASELINE * baselines_moved:
        return (
            "The response has changed but the baselines have not, so it is not drift. Is it the right bottle, and good?"
        )
    if pattern_changed > LARGEST_DRIFT + BEYOND_PER_BASELINE * (baselines_moved or 0):
        return "The runs differ from the standard by more than drift usually does. Check the bottle."
    return ""


def which(runs: Bools) -> str:
    if runs.all():
        return "The standard"
    return f"Run {', '.join(map(str, np.flatnonzero(runs) + 1))} of these {len(runs)}"
