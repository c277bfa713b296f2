"""Whether a sensor responded to the sample: whether it moved by more than its baseline would have anyway."""

import numpy as np

from enose_daemon.features.levels import change, levels, median, noise, signals, trend
from enose_daemon.features.recording import Bools, Floats, Recording
from firmware_protocol import Phase

# A phase is judged by the medians of this many parts, so that a passing response counts and a spike does not.
PARTS = 6
# More frames of a phase than this would tell no more, and would only take memory.
MOST_FRAMES = 2000
NOISE_SIGMAS = 3.0
# A baseline has a trend from this many standard errors. It slows, so it goes at most this many times as far again.
TREND_ERRORS, TREND_LASTS = 2.0, 3.0
# Wander is expected to grow with the root of time, as a random walk does, and is allowed this many times that.
WANDER = 3.0
# The rest are shares of R0, or of a signal's full scale. Less than this is never a response,
SMALLEST_RESISTIVE, SMALLEST_SIGNAL = 0.02, 0.005
# and neither wander nor the converter's steps are taken to explain more than this.
MOST_WANDER, MOST_STEPS = 0.05, 0.025


def responding(recording: Recording, r0: Floats) -> Bools:
    """For each sensor of a recording without conditions. `r0` is the level at the end of the baseline."""
    sensors, baseline, test = recording.sensors, recording.during(Phase.BASELINE), recording.during(Phase.TEST)
    if not len(baseline) or not len(test):
        return np.zeros(len(sensors), dtype=bool)
    # The first third says more about the last run than about this one.
    baseline = baseline.rows(slice(len(baseline) // 3, None))
    baseline, test = (phase.rows(slice(None, None, len(phase) // MOST_FRAMES + 1)) for phase in (baseline, test))
    before, during = (change(sensors, r0, levels(phase)) for phase in (baseline, test))
    longer = test.duration / (baseline.duration or np.inf)
    # A signal with no full scale has nothing to take a share of.
    relative = ~signals(sensors) | np.array([sensor.full_scale is not None for sensor in sensors], dtype=bool)
    with np.errstate(invalid="ignore", over="ignore"):
        wander = WANDER * np.sqrt(longer) * _wander(before)
        # One sensor's baseline may be quiet by chance, while the air and the room move them all.
        shared = median(wander[relative, None])
        wander = np.where(relative, np.minimum(np.fmax(wander, shared), MOST_WANDER), wander)
        scatter = NOISE_SIGMAS * np.fmax(noise(before), noise(during))
        steps = np.minimum(2 * _smallest_step(np.vstack([before, during])), MOST_STEPS)
        smallest = np.where(signals(sensors), SMALLEST_SIGNAL, SMALLEST_RESISTIVE)
        limit = np.fmax.reduce([wander, scatter, relative * steps, relative * smallest])

        # A baseline that is still recovering goes on doing so.
        moved, error = trend(baseline)
        slide = np.where(np.abs(moved) > TREND_ERRORS * error, moved * min(longer, TREND_LASTS), 0)
        parts = _medians_of_parts(during)
        return np.asarray(((parts > np.maximum(slide, 0) + limit) | (parts < np.minimum(slide, 0) - limit)).any(axis=0))


def _medians_of_parts(values: Floats) -> Floats:
    """Three frames at least to a part, where there are that many, so that they outvote a spike."""
    return np.array([median(part) for part in np.array_split(values, np.clip(len(values) // 3, 1, PARTS))])


def _wander(values: Floats) -> Floats:
    """The range of the parts' medians, less the standard error that noise gives one of them."""
    parts = _medians_of_parts(values)
    error = 1.25 * noise(values) * np.sqrt(len(parts) / len(values))
    return np.asarray(np.fmax(np.fmax.reduce(parts) - np.fmin.reduce(parts) - error, 0))


def _smallest_step(values: Floats) -> Floats:
    """A quiet, coarse converter shows no noise, and then moves by one count."""
    steps = np.abs(np.diff(values, axis=0))
    return np.asarray(np.min(steps, axis=0, where=steps > 0, initial=np.inf))
