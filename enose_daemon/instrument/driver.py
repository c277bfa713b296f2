"""What the instrument needs of each kind of board. A driver does no I/O, and is told the time."""

from abc import ABC, abstractmethod

from enose_daemon.instrument.cycle import Cycle
from enose_daemon.instrument.interface import NotConnected
from firmware_protocol import Board, Phase


class Rebooted(NotConnected):
    """The port is still good, and opening it again would reboot the board once more."""


class Driver(ABC):
    """One connection, from its greeting on. `board` is None until that is over."""

    board: Board | None = None
    phase: Phase | None = None
    seconds_left: float | None = None
    prompt: str | None = None
    lost_frames = 0
    # When `step` is next needed if nothing arrives, on the clock that it is given.
    due = 0.0
    # Sent when the host leaves.
    farewell = b""

    @property
    @abstractmethod
    def dropped_lines(self) -> int: ...

    @abstractmethod
    def step(self, data: bytes, now: float, cycle: Cycle | None) -> bytes:
        """Takes what has arrived, advances the cycle and returns what to send. Raises NotConnected."""
