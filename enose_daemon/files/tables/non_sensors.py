"""Finds the columns that neither name nor option has ruled out, yet that are no sensors'."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import FileError
from enose_daemon.files.options import proposed
from enose_daemon.files.tables.behaviour import FEW, SMALL, Behaviour, behaviour, is_straight, is_whole
from enose_daemon.files.tables.names import names_channel, names_gas_sensor
from firmware_protocol import Sensor

# Enough recordings, and rows of each, to judge a column by.
JUDGED_RECORDINGS = 40
JUDGED_ROWS = 2000


def in_recordings(source: str, sensors: Sequence[Sensor], readings: list[Floats]) -> dict[int, str]:
    """Why each is none, by its place. Judged over all the recordings: a sensor that sticks in one stays a sensor."""
    parts = [part[:: 1 + len(part) // JUDGED_ROWS] for part in readings[:: 1 + len(readings) // JUDGED_RECORDINGS]]
    found: dict[int, str] = {}
    for place, sensor in enumerate(sensors):
        seen = Counter[Behaviour]()
        if names_gas_sensor(sensor.name, sensor.unit):
            if all(_is_dose(part[:, place]) for part in parts):
                found[place] = "set by hand"
            continue
        for part in parts:
            seen[behaviour(part[:, place])] += 1
            if seen["measured"] > len(parts) // 10:
                break
        else:
            moving = [kind for kind, _ in seen.most_common() if kind not in ("constant", "measured")]
            values = np.unique([np.fmax.reduce(part[:, place]) for part in parts])
            # A dead sensor stays at one value in every file, or is named as its neighbours are.
            if moving or np.count_nonzero(np.isfinite(values)) > 2 or not names_channel(sensor.name, sensor.unit):
                found[place] = moving[0] if moving else "constant"
            elif _is_numbered(sensor) and np.count_nonzero(np.isfinite(values)) > 1:
                found[place] = "constant"
    measured = [place for place in range(len(sensors)) if place not in found]
    if not measured:
        return {}
    # Where the response itself is a straight line, a sensor cannot be told from a clock.
    if any(is_straight(parts[0][:, place]) for place in measured[:5]):
        found = {place: why for place, why in found.items() if why != "like a clock"}
    doubts = {place: "moves in steps, as a value that was set" for place in found if found[place] == "set by hand"}
    _ask(source, sensors, found, doubts)
    return found


def in_features(source: str, sensors: Sequence[Sensor], values: Floats, labels: Sequence[str]) -> dict[int, str]:
    """As `in_recordings`, for a table whose rows are runs, in any order."""
    names, classes = np.unique(labels, return_inverse=True)
    telling = 1 < len(names) <= len(labels) / 3
    # Each class's lowest and highest value in every column.
    order = np.argsort(classes, kind="stable")[:: 1 + values.size // 2_000_000]
    starts = np.flatnonzero(np.diff(classes[order], prepend=-1))
    lows, highs = np.fmin.reduceat(values[order], starts), np.fmax.reduceat(values[order], starts)
    found: dict[int, str] = {}
    doubts = {}
    for place, sensor in enumerate(sensors):
        named = names_channel(sensor.name, sensor.unit) and not _is_numbered(sensor)
        if names_gas_sensor(sensor.name, sensor.unit):
            continue
        column, ranges = values[:JUDGED_ROWS, place], sorted(zip(lows[:, place], highs[:, place], strict=True))
        if len(column) >= 2 * SMALL and (kind := behaviour(column)) in ("evenly rising", "like a clock"):
            found[place] = kind
        elif telling and len(set(ranges)) > 1 and all(low == high for low, high in ranges):
            found[place] = "the label in numbers"
        elif (
            not named
            and telling
            and len(column) >= SMALL
            and is_whole(column)
            and 0 < np.ptp(column) < 5
            and column.max() <= SMALL
        ):
            doubts[place] = "takes only a few small numbers"
        elif not names_channel(sensor.name, sensor.unit) and telling and len(labels) >= SMALL:
            apart = all(below[1] <= above[0] for below, above in pairwise(ranges))
            if apart and any(names_gas_sensor(other.name, other.unit) for other in sensors):
                doubts[place] = "alone divides the classes, as a value that defines them would"
    if len(found) + len(doubts) == len(sensors):
        return {}
    _ask(source, sensors, found, doubts)
    return found


def remarks(found: dict[Sensor, str]) -> list[str]:
    said = ", ".join(f"{sensor.name} ({why})" for sensor, why in list(found.items())[:20])
    return [f"not taken as sensors (see --columns): {said}"] if found else []


def _is_dose(values: Floats) -> bool:
    """A gas's name also stands over the concentration that was let in: zero, and a few lasting values far from it."""
    if np.fmin.reduce(values) != 0 or np.fmax.reduce(values) <= 2:
        return False
    steps = np.abs(np.diff(values))
    return behaviour(values) in ("a switch", "set by hand") and len(np.unique(values)) <= FEW and steps.max() > 2


def _is_numbered(sensor: Sensor) -> bool:
    """In a file without a header."""
    return sensor.name.startswith("column ")


def _ask(source: str, sensors: Sequence[Sensor], found: dict[int, str], doubts: dict[int, str]) -> None:
    left = [place for place in range(len(sensors)) if place not in found]
    odd = [place for place in left if not names_channel(sensors[place].name, sensors[place].unit)]
    if len(left) - len(odd) >= max(2, 2 * len(odd)):
        doubts = dict.fromkeys(odd, "is not named as the sensors are") | doubts
    if doubts:
        names = [sensor.name.removeprefix("column ") for sensor in sensors]
        likely = ",".join(names[place] for place in left if place not in doubts)
        said = "; ".join(f"{sensors[place].name} {why}" for place, why in list(doubts.items())[:5])
        raise FileError(
            f"{source}: {said}. Is that a gas sensor? If not, give {proposed('columns', likely)}. If so, add it there."
        )
