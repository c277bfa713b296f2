"""(Rs−R0)/R0 for each sensor, and what is wrong with the curves behind it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from enose_daemon.features import faults
from enose_daemon.features.levels import WINDOW_S, change, finite, levels, median, signals, trend, window
from enose_daemon.features.recording import Bools, Floats, Recording
from enose_daemon.features.response import responding
from firmware_protocol import Phase

# A baseline is unsettled if it moves by this share of R0 (of full scale, for a signal) across its window,
UNSETTLED = 0.05
# and by this many standard errors, so that noise is not taken for a trend.
SIGNIFICANT = 5.0
# A feature is obviously a response if it exceeds this, by this many times the baseline's trend and its error.
OBVIOUS, OBVIOUS_TRENDS = 0.2, 20.0
# A signal that stays under this share of full scale is at its floor.
FLOOR = 0.001
# No sensor gives a larger feature, and arithmetic on one would overflow.
LARGEST = 1e100
# A pause this many times the usual frame interval is a gap.
GAP = 1.75
# Gaps make a run sparse once they take this share of it, or half of a phase's window.
SPARSE = 0.2

FlagKind = Literal["dead", "rail", "silent", "unsettled", "gaps", "sparse", "no-response"]


class Flag(NamedTuple):
    """`sensor` counts the gas sensors from 0, and is None if the flag is about the whole run."""

    kind: FlagKind
    sensor: int | None = None


@dataclass(frozen=True, eq=False)
class Features:
    """`values` and `baseline` (R0) are in gas sensor order. A value that cannot be computed is NaN, and has a flag.

    `conditions` has each condition channel's median reading over the baseline and the test, or NaN.
    """

    values: Floats
    baseline: Floats
    flags: tuple[Flag, ...]
    conditions: Floats


def extract(recording: Recording) -> Features:
    before_cleaning = recording.cut(np.inf)
    measured = before_cleaning.gas()
    sensors = measured.sensors
    baseline, test = window(measured.during(Phase.BASELINE)), window(measured.during(Phase.TEST))
    r0, rs = median(levels(baseline)), median(levels(test))
    values, signal = change(sensors, r0, rs), signals(sensors)
    scaled = np.array([sensor.full_scale is not None for sensor in sensors], dtype=bool)

    rail = faults.railed(measured, r0)
    silent = signal & (np.maximum(np.abs(r0), np.abs(rs)) <= FLOOR * scaled)
    dead = ~rail & (~(np.abs(values) <= LARGEST) | (faults.stuck(measured) & ~silent))
    moved, error = trend(baseline)
    unsettled = ~dead & ~rail & (scaled | ~signal) & (np.abs(moved) > np.maximum(UNSETTLED, SIGNIFICANT * error))

    found: dict[FlagKind, Bools] = {"dead": dead, "rail": rail, "silent": silent, "unsettled": unsettled}
    flags = [Flag(kind, int(sensor)) for kind, which in found.items() for sensor in np.flatnonzero(which)]
    flags += _gaps(measured)
    sound = ~(dead | rail | unsettled)
    # Most runs are settled by this, which takes a tenth of the time of the full test.
    with np.errstate(over="ignore"):
        obvious = sound & (scaled | ~signal) & (np.abs(values) > OBVIOUS + OBVIOUS_TRENDS * (np.abs(moved) + error))
    if sound.any() and not obvious.any() and not responding(measured, r0)[sound].any():
        flags.append(Flag("no-response"))
    conditions = median(before_cleaning.conditions().readings)
    return Features(np.where(dead | rail, np.nan, values), finite(r0), tuple(flags), finite(conditions))


def _gaps(frames: Recording) -> list[Flag]:
    steps, usual = np.diff(frames.seconds), frames.interval
    if usual <= 0 or steps.max() <= GAP * usual:
        return []
    lost = np.where(steps > GAP * usual, steps - usual, 0).sum()
    phases = [frames.during(phase) for phase in (Phase.BASELINE, Phase.TEST)]
    thin = any(len(window(phase)) * usual < min(WINDOW_S, phase.duration / 3) / 2 for phase in phases)
    return [Flag("gaps"), Flag("sparse")] if thin or lost > SPARSE * frames.duration else [Flag("gaps")]
