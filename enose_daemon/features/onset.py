"""Finds the test phase in curves that do not mark it: from the first sharp response to the start of recovery."""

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


class Exposure(NamedTuple):
    """The test's first row and the row after its last, and whether another response follows."""

    start: int
    stop: int
    repeats: bool


def find_exposure(readings: Floats) -> Exposure | None:
    """None if no sensor responds beyond its noise. Rows are taken as evenly spaced in time."""
    size = max(1, len(readings) // POINTS)
    if len(readings) < FEWEST or not (curves := _curves(readings, size)).shape[1]:
        return None
    noise = _noise(curves)
    curves = _smoothed(curves, 5 if len(curves) >= 40 else 3)
    if np.max(np.abs(curves - median(curves)) / noise) < EVIDENT:
        return None
    for share in SPANS:
        span = max(2, round(share * len(curves)))
        change, error = _change(curves, span), noise * np.sqrt(2 / span)
        if np.max(np.abs(change) / error) > CLEAR:
            break
    # Each sensor is measured against its own usual unrest, which is more than its noise if it wanders.
    unrest = np.maximum(1.48 * median(np.abs(change - median(change))), error)
    steepest = _first_edge(change / unrest, span)
    start = _onset(curves, change[steepest] / unrest**2, steepest, span)
    stop, repeats = _recovery(curves, noise, start, steepest + span)
    return Exposure(start * size, len(readings) if stop == len(curves) else stop * size, repeats)


def _curves(readings: Floats, size: int) -> Floats:
    """The sensors that move, thinned, with gaps bridged; in logarithms, in which resistances respond alike."""
    count = len(readings) // size
    bins = np.where(np.isfinite(readings), readings, np.nan)[: count * size].reshape(count, size, -1)
    points = median(bins.transpose(1, 0, 2).reshape(size, -1)).reshape(count, -1)
    points = points[:, np.fmax.reduce(points) > np.fmin.reduce(points)]
    for sensor in np.flatnonzero(np.isnan(points).any(axis=0)):
        known = np.flatnonzero(~np.isnan(points[:, sensor]))
        points[:, sensor] = np.interp(np.arange(count), known, points[known, sensor])
    # A few zeros among positive readings are dropouts.
    positive = np.mean(points > 0, axis=0) > 0.95
    least = np.min(np.where(points > 0, points, np.inf), axis=0)
    curves = np.where(positive, np.log(np.maximum(points, least)), points / np.max(np.abs(points), axis=0))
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


def _onset(curves: Floats, direction: Floats, steepest: int, span: int) -> int:
    """The foot of the rise: the point furthest below a chord from the baseline to the steepest part."""
    first, last = max(0, steepest - 6 * span), min(steepest + 1, len(curves) - 1)
    return max(1, first + _knee(-(curves[first : last + 1] @ direction)) + 1)


def _recovery(curves: Floats, noise: Floats, start: int, risen: int) -> tuple[int, bool]:
    moved = curves - median(curves[2 * start // 3 : start])
    weights = 1 / np.maximum(noise, np.max(np.abs(moved), axis=0) / 30)
    response = _smoothed(np.linalg.norm(moved * weights, axis=1)[:, None], 5)[:, 0]
    risen = min(risen, len(curves) - 1)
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
