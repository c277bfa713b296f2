"""Readings as resistances or signals, and robust statistics of them over a window."""

import numpy as np

from enose_daemon.features.recording import Bools, Floats, Recording
from firmware_protocol import Sensor

WINDOW_S = 30.0
FEWEST_FOR_NOISE = 4


def signals(sensors: tuple[Sensor, ...]) -> Bools:
    return np.array([sensor.kind == "signal" for sensor in sensors], dtype=bool)


def through_divider(sensor: Sensor) -> bool:
    in_ohms = sensor.unit.casefold().endswith(("ohm", "ohms", "ω"))
    return sensor.kind == "resistive" and not in_ohms and (sensor.supply or sensor.full_scale) is not None


def levels(recording: Recording) -> Floats:
    """Readings as resistances (over R_load, for a divider), or as shares of full scale for a signal."""
    sensors, readings = recording.sensors, recording.readings
    full_scale = np.array([sensor.full_scale or 1.0 for sensor in sensors])
    supply = np.array([sensor.supply or sensor.full_scale or 1.0 for sensor in sensors])
    grounded = np.array([sensor.side == "ground" for sensor in sensors], dtype=bool)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        across_load = np.where(grounded, supply - readings, readings)
        across_sensor = np.where(grounded, readings, supply - readings)
        divided = np.where(across_load <= 0, np.inf, across_sensor / across_load)
        direct = np.where(signals(sensors), readings / full_scale, readings)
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


def noise(values: Floats) -> Floats:
    """Each column's standard deviation from frame to frame, robust to spikes and slopes. NaN from too few frames."""
    if len(values) < FEWEST_FOR_NOISE:
        return np.full(values.shape[1], np.nan)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values, axis=0)
        # For normal noise, the median deviation of the steps is 0.95 σ.
        return median(np.abs(steps - median(steps))) / 0.95


def finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def change(sensors: tuple[Sensor, ...], before: Floats, after: Floats) -> Floats:
    """(after − before)/before for a resistor, and the plain difference for a signal."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return (after - before) / np.where(signals(sensors), 1.0, before)


def trend(frames: Recording) -> tuple[Floats, Floats]:
    """How far each sensor moves across these frames, as `change` counts it, and the standard error of that."""
    values = levels(frames)
    half = len(values) // 2
    if len(values) < FEWEST_FOR_NOISE:
        return np.zeros(len(frames.sensors)), np.full(len(frames.sensors), np.inf)
    with np.errstate(invalid="ignore", over="ignore"):
        relative = change(frames.sensors, median(values), values)
        # A median's error is 1.25 σ/√n.
        error = 1.25 * noise(relative) * np.sqrt(2 / half)
        return 2 * (median(relative[half:]) - median(relative[:half])), 2 * error
