"""Sensors that do not measure: open, shorted, saturated or stuck."""

import numpy as np

from enose_daemon.features.levels import median, noise, through_divider, window
from enose_daemon.features.recording import Bools, Floats, Recording
from enose_daemon.features.response import responding
from firmware_protocol import Phase, Sensor

# A reading is at a rail within this share of its range (one step of a 10-bit converter), or within its noise.
AT_RAIL = 0.001
RAIL_SIGMAS = 3.0
# In fewer frames than this, one spike would pass for noise.
NOISE_FRAMES = 10
# A converter's offset error can keep an open or shorted sensor this far from the rail.
NEAR_RAIL = 0.005
# Fewer equal readings than this may be chance.
STUCK_FRAMES = 20
# A sensor is noisy if this share of its baseline readings differ from the one before.
NOISY = 0.8


def from_rail(frames: Recording) -> Floats:
    """How far each sensor's median reading is from an end of its range, as a share of that; 0 within its noise."""
    low, high, span = np.array([_range(sensor) for sensor in frames.sensors]).reshape(-1, 3).T
    reading = median(frames.readings)
    scatter = noise(frames.readings) if len(frames) >= NOISE_FRAMES else 0
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        gap = np.minimum(reading - low, high - reading)
        return np.where(np.isinf(reading) | (gap <= np.fmax(RAIL_SIGMAS * scatter, 0)), 0, gap / span)


def railed(recording: Recording, r0: Floats) -> Bools:
    """At a rail in either window, or near one in the test's. A sensor that rests near one and responds is sound."""
    before, after = (from_rail(window(recording.during(phase))) for phase in (Phase.BASELINE, Phase.TEST))
    near = (after > AT_RAIL) & (after <= NEAR_RAIL)
    if near.any():
        near &= ~((before <= NEAR_RAIL) & responding(recording, r0))
    return (before <= AT_RAIL) | (after <= AT_RAIL) | near


def stuck(frames: Recording) -> Bools:
    """One reading ever since the baseline ended; or all through the test's window, on a sensor that was noisy."""

    def constant(part: Recording) -> Bools:
        if len(part) < STUCK_FRAMES:
            return np.zeros(len(part.sensors), dtype=bool)
        return np.asarray(np.fmax.reduce(part.readings) == np.fmin.reduce(part.readings))

    baseline = frames.during(Phase.BASELINE)
    since = frames.rows(slice(max(min(len(baseline) - 1, len(frames) - STUCK_FRAMES), 0), None))
    noisy: Bools = np.count_nonzero(baseline.readings[1:] != baseline.readings[:-1], axis=0) > NOISY * len(baseline)
    return constant(since) | (constant(window(frames.during(Phase.TEST))) & noisy)


def _range(sensor: Sensor) -> tuple[float, float, float]:
    """The lowest and the highest reading, and the span of the converter between them (0 if it is not known)."""
    if through_divider(sensor):
        # The converter clips at its full scale, and the divider at its supply.
        top = min(limit for limit in (sensor.full_scale, sensor.supply) if limit)
        return 0, top, top
    top = sensor.full_scale or np.inf
    return (-top, top, sensor.full_scale or 0) if sensor.kind == "signal" else (0, top, 0)
