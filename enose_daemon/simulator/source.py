"""Where a virtual board gets its curves."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats
from firmware_protocol import Board, Durations, Phase


class Plan(NamedTuple):
    """What a run smells, and the time and phase of each frame if no phase is ended early."""

    smell: str
    seconds: Floats
    phases: NDArray[np.uint8]


class Source(Protocol):
    board: Board

    def begin(self, durations: Durations) -> Plan:
        """Raises ValueError or OSError if there can be no run."""

    def read(self, phase: Phase, rows: slice) -> Floats:
        """The readings for these rows of the plan. Rows come in order, but some may be left out."""

    def rest(self, seconds: float) -> None:
        """The board stands idle in clean air."""
