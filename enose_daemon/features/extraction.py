"""(Rs−R0)/R0 for each sensor, and what is wrong with the curves behind it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features.recording import Floats, Recording
from firmware_protocol import Phase, Sensor

WINDOW_S = 30.0
# A baseline is unsettled if it moves by this share of R0 (of full scale, for a signal) across its window,
UNSETTLED = 0.05
# and by this many standard errors, so that noise is not taken for a trend.
SIGNIFICANT = 5.0
# A signal that stays under this share of full scale is at its floor.
FLOOR = 0.001
# Fewer equal readings than this may be chance.
STUCK_FRAMES = 20
# A sensor is noisy if this share of its baseline readings differ from the one before.
NOISY = 0.8
# No sensor gives a larger feature, and arithmetic on one would overflow.
LARGEST = 1e100
# A pause this many times the usual frame interval is a gap.
GAP = 1.75
# Gaps make a run sparse once they take this share of it, or half of a phase's window.
SPARSE = 0.2

FlagKind = Literal["dead", "rail", "silent", "unsettled", "gaps", "sparse"]
Bools = NDArray[np.bool_]


class Flag(NamedTuple):
    """`sensor` is an index, or None if the flag is about the whole run."""

    kind: FlagKind
    sensor: int | None = None


@dataclass(frozen=True, eq=False)
class Features:
    """`values` and `baseline` (R0) are in sensor order. A value that cannot be computed is NaN, and has a flag."""

    values: Floats
    baseline: Floats
    flags: tuple[Flag, ...]


def through_divider(sensor: Sensor) -> bool:
    in_ohms = sensor.unit.casefold().endswith(("ohm", "ohms", "ω"))
    return sensor.kind == "resistive" and sensor.full_scale is not None and not in_ohms


def levels(recording: Recording) -> Floats:
    """Readings as resistances (over R_load, for a divider), or as shares of full scale for a signal."""
    sensors, readings = recording.sensors, recording.readings
    full_scale = np.array([sensor.full_scale or 1.0 for sensor in sensors])
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        divided = np.where(readings <= 0, np.inf, (full_scale - readings) / readings)
        direct = np.where(_signals(sensors), readings / full_scale, readings)
    return np.where([through_divider(sensor) for sensor in sensors], divided, direct)


def window(phase: Recording) -> Recording:
    """The last third of a phase, 30 s at most: the frames later than that long before its last one."""
    if not len(phase):
        return phase
    # The nanosecond keeps a frame on the limit outside, however its time was rounded.
    start = phase.seconds[-1] - min(WINDOW_S, phase.duration / 3) + 1e-9
    return phase.rows(slice(min(int(np.searchsorted(phase.seconds, start)), len(phase) - 1), None))


def median(values: Floats) -> Floats:
    """Each column's median over its numbers; NaN if fewer than half are. Ten times as quick as np.nanmedian."""
    if not len(values):
        return np.full(values.shape[1], np.nan)
    ordered, columns = np.sort(values, axis=0), np.arange(values.shape[1])
    count = np.count_nonzero(~np.isnan(values), axis=0)
    with np.errstate(invalid="ignore"):
        middle = ordered[(count - 1) // 2, columns] / 2 + ordered[count // 2, columns] / 2
    return np.where(2 * count >= len(values), middle, np.nan)


def change(sensors: tuple[Sensor, ...], before: Floats, after: Floats) -> Floats:
    """(after − before)/before for a resistor, and the plain difference for a signal."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return (after - before) / np.where(_signals(sensors), 1.0, before)


def trend(frames: Recording) -> tuple[Floats, Floats]:
    """How far each sensor moves across these frames, as `change` counts it, and the standard error of that."""
    values = levels(frames)
    half = len(values) // 2
    if half < 2:
        return np.zeros(len(frames.sensors)), np.full(len(frames.sensors), np.inf)
    with np.errstate(invalid="ignore", over="ignore"):
        relative = change(frames.sensors, median(values), values)
        steps = np.diff(relative, axis=0)
        # For normal noise, the median deviation of the steps is 0.95 σ, and a median's error is 1.25 σ/√n.
        error = 1.25 * median(np.abs(steps - median(steps))) / 0.95 * np.sqrt(2 / half)
        return 2 * (median(relative[half:]) - median(relative[:half])), 2 * error


def extract(recording: Recording) -> Features:
    sensors = recording.sensors
    baseline, test = window(recording.during(Phase.BASELINE)), window(recording.during(Phase.TEST))
    measured = recording.cut(np.inf)
    r0, rs = median(levels(baseline)), median(levels(test))
    values, signal = change(sensors, r0, rs), _signals(sensors)
    scaled = np.array([sensor.full_scale is not None for sensor in sensors])

    low, high = np.minimum(r0, rs), np.maximum(r0, rs)
    rail = np.where(signal, scaled & (high >= 1), (low <= 0) | np.isinf(high))
    silent = signal & (np.maximum(np.abs(r0), np.abs(rs)) <= FLOOR * scaled)
    dead = ~rail & (~(np.abs(values) <= LARGEST) | (_stuck(measured) & ~silent))
    moved, error = trend(baseline)
    unsettled = ~dead & ~rail & (scaled | ~signal) & (np.abs(moved) > np.maximum(UNSETTLED, SIGNIFICANT * error))

    found: dict[FlagKind, Bools] = {"dead": dead, "rail": rail, "silent": silent, "unsettled": unsettled}
    flags = [Flag(kind, int(sensor)) for kind, which in found.items() for sensor in np.flatnonzero(which)]
    flags += _gaps(measured)
    return Features(np.where(dead | rail, np.nan, values), np.where(np.isfinite(r0), r0, np.nan), tuple(flags))


def _signals(sensors: tuple[Sensor, ...]) -> Bools:
    return np.array([sensor.kind == "signal" for sensor in sensors])


def _stuck(frames: Recording) -> Bools:
    """One reading ever since the baseline ended; or all through the test's window, on a sensor that was noisy."""

    def constant(part: Recording) -> Bools:
        if len(part) < STUCK_FRAMES:
            return np.zeros(len(part.sensors), dtype=bool)
        return np.asarray(np.fmax.reduce(part.readings) == np.fmin.reduce(part.readings))

    baseline = frames.during(Phase.BASELINE)
    since = frames.rows(slice(max(min(len(baseline) - 1, len(frames) - STUCK_FRAMES), 0), None))
    noisy: Bools = np.count_nonzero(baseline.readings[1:] != baseline.readings[:-1], axis=0) > NOISY * len(baseline)
    return constant(since) | (constant(window(frames.during(Phase.TEST))) & noisy)


def _gaps(frames: Recording) -> list[Flag]:
    steps = np.diff(frames.seconds)
    usual = np.median(steps) if len(steps) else 0.0
    if usual <= 0 or steps.max() <= GAP * usual:
        return []
    lost = np.where(steps > GAP * usual, steps - usual, 0).sum()
    phases = [frames.during(phase) for phase in (Phase.BASELINE, Phase.TEST)]
    thin = any(len(window(phase)) * usual < min(WINDOW_S, phase.duration / 3) / 2 for phase in phases)
    return [Flag("gaps"), Flag("sparse")] if thin or lost > SPARSE * frames.duration else [Flag("gaps")]
