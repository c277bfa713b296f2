"""Which values of a column of numbers mark the test, as the curves show it."""

from itertools import pairwise

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.features.levels import median
from enose_daemon.features.onset import EVIDENT
from enose_daemon.files.tables.behaviour import behaviour

# Enough stretches of a column to judge its values by.
JUDGED_STRETCHES = 60


def responses(readings: Floats, starts: list[int], values: list[str]) -> dict[str, tuple[float, float]]:
    """For each value, how far the array stands from its first level as a stretch of it begins and as it ends.

    1 is the furthest. Empty if the array never moves.
    """
    edges = [*starts, len(readings)][: JUDGED_STRETCHES + 1]
    sample = readings[:: 1 + len(readings) // 2000]
    readings = readings[:, [behaviour(column) in ("measured", "set by hand") for column in sample.T]]
    # The last few rows of each stretch.
    ends = np.array([median(readings[max(a, b - 3, b - 1 - (b - a) // 4) : b]) for a, b in pairwise(edges)])
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        moved = np.abs(ends - ends[0])
        noise = median(np.abs(np.diff(readings[:2000], axis=0)))
        # The column must account for most of a sensor's movement, or the response lies elsewhere.
        thinned = readings[: edges[-1] : 1 + edges[-1] // 300]
        usual = median(thinned)
        spread = np.sort(np.nan_to_num(np.abs(thinned - usual)), axis=0)[len(thinned) * 19 // 20]
        evident = np.fmax.reduce(moved) > np.maximum(EVIDENT * noise, spread / 2)
        distance = np.nansum(moved[:, evident] / np.fmax.reduce(moved)[evident], axis=1)
    if not evident.any():
        return {}
    distance /= distance.max()
    before, owners = np.append(0, distance[:-1]), np.array(values[: len(distance)])
    return {
        value: (before[owners == value].mean(), distance[owners == value].mean())
        for value in dict.fromkeys(values[: len(distance)])
    }


def exposing_values(moves: dict[str, tuple[float, float]], values: list[str]) -> set[str]:
    """Those under which the response rises or holds. None if it had begun before, as under an alarm's flag."""
    if not moves:
        return set()
    furthest = max(end for _, end in moves.values())
    tests = {value for value, (begin, end) in moves.items() if end > furthest / 2 and end > begin - furthest / 10}
    if values[0] in tests or min((moves[value][0] for value in tests), default=1) > furthest / 4:
        return set()
    # A valve that goes back to clean air between its ports: every port is a test, however weak its smell.
    return set(values[1::2]) if set(values[::2]) == {values[0]} else tests
