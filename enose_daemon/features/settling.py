"""When a phase has done its work: the baseline is steady, or the sensors have recovered."""

import numpy as np

from enose_daemon.features.levels import change, levels, median, trend, window
from enose_daemon.features.recording import Recording
from firmware_protocol import Phase

SHORTEST_BASELINE_S = 45.0
# Steady: every sensor moves by less than this share across the later half of the baseline, or is lost in its noise.
STEADY = 0.005
NOISE = 3.0
# Recovered: what is left of the response is under this share of it, or is lost in the noise.
RECOVERED = 0.01
RECENT_S = 10.0


def steady(recording: Recording) -> bool:
    baseline = recording.gas().during(Phase.BASELINE)
    if baseline.duration < SHORTEST_BASELINE_S:
        return False
    moved, error = trend(baseline.rows(slice(len(baseline) // 2, None)))
    return not np.any(np.abs(moved) > np.maximum(STEADY, NOISE * error))


def recovered(recording: Recording) -> bool:
    baseline, test, clean = map(recording.gas().during, Phase)
    if clean.duration < 2 * RECENT_S or not len(baseline) or not len(test):
        return False
    recent = clean.rows(slice(np.searchsorted(clean.seconds, clean.seconds[-1] - RECENT_S), None))
    r0 = median(levels(window(baseline)))
    response, left = (np.abs(change(test.sensors, r0, median(levels(part)))) for part in (window(test), recent))
    # A trend's error is four times that of one median over the same frames.
    error = np.hypot(trend(recent)[1], trend(window(baseline))[1]) / 4
    return not np.any(left > np.maximum(RECOVERED * response, NOISE * error))
