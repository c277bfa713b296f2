"""Everything that a host and a board can say to each other. docs/protocol.md is the specification."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from firmware_protocol.board import Durations, Phase, Sensor

MAX_RUN = 65535
MAX_PHASE_S = 86400.0
# A board that hears no command for this long takes its host for lost.
HOST_TIMEOUT_S = 15.0


@dataclass(frozen=True)
class Hello:
    """A new host asks the board to describe itself. It ends any exposure that an earlier host left behind."""


@dataclass(frozen=True)
class Ping:
    """Keeps the cycle alive, and asks for the board's State."""


@dataclass(frozen=True)
class Start:
    """A board ignores the number of its latest run, so the host may repeat this until it is answered."""

    run: int
    durations: Durations


@dataclass(frozen=True)
class End:
    """Ends this phase at the next frame, if it is the one in progress."""

    phase: Phase


@dataclass(frozen=True)
class Abort:
    """Back to clean air at once. Sensors that were exposed are still cleaned."""


@dataclass(frozen=True)
class Boot:
    """The board has restarted, and gives this answer to every command until it is greeted."""


@dataclass(frozen=True)
class Identity:
    """Opens a board's description: `count` Channels follow, then its State."""

    count: int
    rate_hz: float
    model: str
    serial: str


@dataclass(frozen=True)
class Channel:
    index: int
    sensor: Sensor


@dataclass(frozen=True)
class State:
    """The answer to every command. `phase` is None when idle, and `fault` says why the run was cut short."""

    run: int
    phase: Phase | None
    seconds: float
    phase_ends: float
    fault: str = ""


class Frame(NamedTuple):
    """A tuple, because a frozen dataclass takes three times as long to make."""

    run: int
    phase: Phase
    seconds: float
    readings: Sequence[float]


Command = Hello | Ping | Start | End | Abort
Message = Command | Boot | Identity | Channel | State | Frame
