"""Where a virtual board gets its curves."""

from math import ceil
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats
from firmware_protocol import Board, Durations, Phase

MAX_FRAMES = 10_000_000


class Plan(NamedTuple):
    """What a run smells (nothing, for a cleaning), and the time and phase of each frame if no phase is ended early."""

    smell: str
    seconds: Floats
    phases: NDArray[np.uint8]


def steady_plan(smell: str, durations: Durations, rate_hz: float) -> Plan:
    counts = [max(ceil(round(durations[phase] * rate_hz, 6)), phase != Phase.CLEAN) for phase in Phase]
    if sum(counts) > MAX_FRAMES:
        raise ValueError(f"the simulator plays at most {MAX_FRAMES} frames in a run")
    phases = np.repeat(np.arange(len(Phase), dtype=np.uint8), counts)
    return Plan(smell, np.round(np.arange(len(phases)) / rate_hz, 6), phases)


class Source(Protocol):
    board: Board

    def begin(self, durations: Durations) -> Plan:
        """Raises ValueError or OSError if there can be no run."""

    def begin_cleaning(self, seconds: float) -> Plan:
        """A cycle in clean air throughout, which uses up no sample."""

    def read(self, phase: Phase, rows: slice) -> Floats:
        """The readings for these rows of the plan. Rows come in order, but some may be left out."""

    def rest(self, seconds: float) -> None:
        """The board stands idle in clean air."""
