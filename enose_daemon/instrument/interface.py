"""What the instrument tells those who use it."""

from dataclasses import dataclass
from typing import Literal, Protocol

from enose_daemon.features import Recording
from firmware_protocol import Board, Phase

CONNECTED = "connected"
CANCELLED = "cancelled"

# What the operator of a print-only board is asked to do.
Action = Literal["clean_air", "present", "remove"]
PROMPTS: dict[Action, str] = {
    "clean_air": "Keep the sensors in clean air, and have the sample ready",
    "present": "Present the sample now, and keep it there",
    "remove": "Remove the sample now, and let the sensors air",
}


class InstrumentError(Exception):
    pass


class Busy(InstrumentError):
    """A cycle is in progress, or the board is still cleaning."""


class NotConnected(InstrumentError):
    """The message says why, in a technician's words. `hint` is for whoever set the computer up."""

    def __init__(self, reason: str, hint: str = "") -> None:
        super().__init__(reason)
        self.hint = hint


def with_hint(reason: str, hint: str) -> str:
    return f"{reason}. {hint}" if hint else reason


@dataclass(frozen=True)
class Status:
    """`connection` is "connected" or why not, with a `hint` for an administrator.

    `action` is what the operator of a print-only board must do now, and `prompt` says it in words.
    """

    connection: str
    board: Board | None = None
    busy: bool = False
    phase: Phase | None = None
    seconds_left: float | None = None
    prompt: str | None = None
    dropped_lines: int = 0
    lost_frames: int = 0
    action: Action | None = None
    hint: str = ""

    @property
    def connection_with_hint(self) -> str:
        return with_hint(self.connection, self.hint)


class Listener(Protocol):
    """Called on the instrument's thread, with no lock held. A call may take a second or two."""

    def connected(self, board: Board) -> None:
        """After every greeting, before begin() can succeed."""

    def disconnected(self, reason: str) -> None:
        """Once for each `connected`, after the `ended` of any cycle that was cut short."""

    def status_changed(self) -> None:
        """A board that `connected` can now be used, or a cleaning that belongs to no run is over."""

    def progressed(self, recording: Recording) -> None:
        """The cycle so far, after each batch of frames. Its arrays never change, so it may be kept."""

    def tested(self, recording: Recording) -> None:
        """The test phase ended whole: the baseline and test frames."""

    def ended(self, recording: Recording, failure: str | None) -> None:
        """Exactly once for each begin(): the cleaning is over (None), or why the cycle was cut short."""
