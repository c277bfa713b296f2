"""Finds the test phase in curves that do not mark it: from the start of the first response to its recovery."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from enose_daemon.features.levels import median
from enose_daemon.features.recording import Floats

# Longer recordings are thinned to about this many points, which also quietens them.
POINTS = 300
FEWEST = 8
# A change is measured between the means of this share of the recording, before and after a point. A slow or
# weak response takes the longer ones, until its edge is CLEAR times what noise would give.
SPANS = (0.02, 0.04, 0.08)
CLEAR = 15.0
# A response moves some sensor by this many times its noise.
EVIDENT = 5.0
# Recovery is under way once the response has fallen by this share of its peak.
FALLEN = 0.3
# Slow movement is drift until some sensor has moved by this share of its level, or an edge is SHARP times the
# usual unrest of its curves.
LARGE = 0.05
SHARP = 8.0
# A baseline moves at under this share of the pace at which the response starts.
RESTING = 0.35
# A thinned point is the median of at most this many rows.
ROWS_A_POINT = 25


class Exposure(NamedTuple):
    """The test's first row and the row after its last. It starts at row 0 if there is no baseline.

    `doubtful` means that what is taken for the test may as well be a recovery, or the sensors warming up.
    Unless it is `sharp`, it may be drift.
    """

    start: int
    stop: int
    repeats: bool = False
    doubtful: bool = False
    sharp: bool = True


def find_exposure(readings: Floats) -> Exposure | None:
    """None if no sensor responds beyond its noise and drift. Rows are taken as evenly spaced in time."""
    size = max(1, len(readings) // POINTS)
    if len(readings) < FEWEST or not (curves := _curves(readings, size)).shape[1]:
        return None
    noise, first_point = _noise(curves), curves[0]
    curves = _smoothed(curves, 5 if len(curves) >= 40 else 3)
    if np.max(np.abs(curves - median(curves)) / noise) < EVIDENT:
        return None
    for share in SPANS:
        span = max(2, round(share * len(curves)))
        change, error = _change(curves, span), noise * np.sqrt(2 / span)
        if np.max(np.abs(change) / error) > CLEAR:
            break
    # Each sensor is measured against its own usual unrest, which is more than its noise if it wanders.
    unusual = np.abs(change - median(change))
    unrest = np.maximum(1.48 * median(unusual), error)
    steepest = _first_edge(change / unrest, span)
    sharp = bool(np.max(np.minimum(unusual, np.abs(change))[steepest] / unrest) > SHARP)
    if not sharp and np.max(np.ptp(curves, axis=0)) < LARGE:
        return None
    # The array as one curve, which rises at that edge.
    direction = change[steepest] / unrest**2
    response = curves @ direction
    start, risen, doubtful = _first_response(response, steepest, span)
    if not start:
        curves[0] = first_point
    stop, repeats = _recovery(curves, noise, max(start, 1), risen)
    if start >= FEWEST and stop == len(curves):
        # A rise within one row is smoothed away. Its plateau would pass for a baseline, and its recovery for the test.
        lead, moved = first_point @ direction - response[start - 1], response[-1] - response[start - 1]
        doubtful |= bool(lead / (moved or np.inf) > 0.5)
    return Exposure(start * size, len(readings) if stop == len(curves) else stop * size, repeats, doubtful, sharp)


def _curves(readings: Floats, size: int) -> Floats:
    """The sensors that move, thinned, with gaps bridged; in logarithms, in which resistances respond alike."""
    count = len(readings) // size
    rows = np.arange(0, size, -(-size // ROWS_A_POINT))[:, None] + size * np.arange(count)
    bins = readings[rows].reshape(len(rows), -1)
    points = median(np.where(np.isfinite(bins), bins, np.nan)).reshape(count, -1)
    points = points[:, np.fmax.reduce(points) > np.fmin.reduce(points)]
    # A few zeros among positive readings are dropouts.
    positive = np.sum(points <= 0, axis=0) < 0.05 * np.sum(~np.isnan(points), axis=0)
    curves = np.where(positive, np.log(np.where(points > 0, points, np.nan)), points / np.fmax.reduce(np.abs(points)))
    for sensor in np.flatnonzero(np.isnan(curves).any(axis=0)):
        known = np.flatnonzero(~np.isnan(curves[:, sensor]))
        curves[:, sensor] = np.interp(np.arange(count), known, curves[known, sensor])
    return np.asarray(curves[:, np.ptp(curves, axis=0) > 0])


def _noise(curves: Floats) -> Floats:
    steps = np.abs(np.diff(curves, axis=0))
    # A coarse converter repeats its reading, and then jumps by one count.
    count = np.min(np.where(steps > 0, steps, np.inf), axis=0)
    floor = np.minimum(count / 2, np.ptp(curves, axis=0) / 4)
    return np.asarray(np.maximum(np.maximum(1.05 * median(steps), floor), np.ptp(curves, axis=0) / 1000))


def _smoothed(curves: Floats, width: int) -> Floats:
    """A running median: it removes spikes and keeps edges."""
    padded = np.pad(curves, ((width // 2, width // 2), (0, 0)), mode="reflect")
    return np.sort(sliding_window_view(padded, width, axis=0), axis=2)[:, :, width // 2]


def _change(curves: Floats, span: int) -> Floats:
    """At each point, the mean of `span` points from it less the mean of as many before it."""
    sums = np.cumsum(np.pad(curves, ((span + 1, span - 1), (0, 0)), mode="edge"), axis=0)
    return (sums[2 * span :] - 2 * sums[span:-span] + sums[: -2 * span]) / span


def _first_edge(change: Floats, span: int) -> int:
    """The sharpest edge, unless it repeats an earlier response or is the recovery from one."""
    sharpest = change[np.argmax(np.linalg.norm(change, axis=1))]
    share = change @ sharpest / (sharpest @ sharpest)
    first = int(np.argmax((share > 0.6) | (share < -0.3)))
    return first + int(np.argmax(share[first : first + 2 * span] * np.sign(share[first])))


def _first_response(response: Floats, edge: int, span: int) -> tuple[int, int, bool]:
    """Where the test starts, a point by which it is well under way, and whether it is doubtful.

    The sharpest edge is the test's own, unless the curves had already moved the other way: then it is a recovery.
    """
    low = int(np.argmin(response[: edge + 1]))
    peak = _top(response, edge, low)
    rise, earlier = response[peak] - response[low], response[: low + 1].max() - response[low]
    start, risen = _foot(response, low, peak, edge, span)
    if earlier <= FALLEN * rise:
        return start, risen, False
    high = int(np.argmax(response[: low + 1]))
    first, moved = _foot(-response, high, low, low, span)
    # After a recovery the curves stay put. If they fall again, the edge may be a response on a drifting baseline.
    returns = response[peak] - response[peak:].min() > FALLEN * rise
    if returns and start and earlier < 0.6 * rise:
        return start, risen, False
    return first, moved, not first and bool(returns or earlier < 0.6 * rise)


def _top(curve: Floats, edge: int, low: int) -> int:
    """The highest point after an edge, before the curve has clearly fallen again."""
    heights = curve[edge:] - curve[low]
    peaks = np.maximum.accumulate(heights)
    fallen = (heights < (1 - FALLEN) * peaks) & (peaks > heights.max() / 2)
    return edge + int(np.argmax(heights[: np.argmax(fallen)] if fallen.any() else heights))


def _foot(curve: Floats, low: int, peak: int, edge: int, span: int) -> tuple[int, int]:
    """The first point of the rise from `low` to `peak`, or 0 if no rest comes before it; and a point well up it."""
    rise = curve[low : peak + 1] - curve[low]
    # Counted back from the edge, so that a baseline that wanders is not taken for the start of the rise.
    half = low + int(np.argmax(rise >= rise[-1] / 2))
    top = min(half, edge + 1, peak)
    quarter = low + int(np.flatnonzero(rise[: top - low + 1] <= rise[top - low] / 2).max(initial=0))
    first = max(0, top - max(6 * span, 4 * (top - quarter)))
    # The point furthest below a chord from the baseline to the rise.
    foot = first + _knee(-curve[first : top + 1])
    pace = (curve[top] - curve[foot]) / max(top - foot, 1)
    pace_before = (curve[foot] - curve[first]) / max(foot - first, 1)
    return foot + 1 if foot >= 2 and pace_before < RESTING * pace else 0, min(peak, top + span)


def _recovery(curves: Floats, noise: Floats, start: int, risen: int) -> tuple[int, bool]:
    moved = curves - median(curves[2 * start // 3 : start])
    weights = 1 / np.maximum(noise, np.max(np.abs(moved), axis=0) / 30)
    risen = min(risen, len(curves) - 1)
    # Without a baseline, the recovery may go far past the first point. That is no more of the response.
    outward = (moved @ (moved[risen] * weights**2) > 0) | (start > 1)
    response = _smoothed(np.linalg.norm(moved * weights, axis=1)[:, None] * outward[:, None], 5)[:, 0]
    peaks = np.maximum.accumulate(response[risen:])
    fallen = (response[risen:] < (1 - FALLEN) * peaks) & (peaks > response.max() / 2)
    end = risen + int(np.argmax(fallen)) if fallen.any() else len(curves) - 1
    peak = risen + int(np.argmax(response[risen : end + 1]))
    if response[end] >= 0.95 * response[peak]:
        return len(curves), False
    # Along the first response alone: a recovery that overshoots is no second one.
    later = moved[end:] @ (moved[peak] * weights**2) / response[peak] ** 2
    return peak + _knee(response[peak : end + 1]) + 1, bool(np.max(later - np.minimum.accumulate(later)) > 0.5)


def _knee(curve: Floats) -> int:
    """The point furthest above the chord between a curve's ends."""
    return int(np.argmax(curve - np.linspace(curve[0], curve[-1], len(curve))))
