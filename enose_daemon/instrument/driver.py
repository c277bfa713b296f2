"""What the instrument needs of each kind of board. A driver does no I/O, and is told the time."""

from abc import ABC, abstractmethod

from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.interface import NotConnected
from firmware_protocol import Board, Phase

SILENCE_S = 5.0
REBOOTED = "the board rebooted: if that happens often, check its power supply"


class Interrupted(NotConnected):
    """The board must be greeted again, but on the same port: opening that anew would reboot it."""


class Driver(ABC):
    """One connection, from its greeting on. `board` is None until that is over."""

    board: Board | None = None
    # Why there is still no board, once that has taken too long.
    trouble: NotConnected | None = None
    phase: Phase | None = None
    seconds_left: float | None = None
    lost_frames = 0
    # When `step` is next needed if nothing arrives, on the clock that it is given.
    due = 0.0
    # Sent when the host leaves.
    closing_command = b""

    @property
    @abstractmethod
    def dropped_lines(self) -> int: ...

    @abstractmethod
    def step(self, data: bytes, now: float, cycle: ActiveCycle | None) -> bytes:
        """Takes what has arrived, advances the cycle and returns what to send. Raises NotConnected."""
