"""What a board is and what it does: the words that both ends of the cable share."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

MAX_SENSORS = 128

Kind = Literal["resistive", "signal"]


class Phase(IntEnum):
    BASELINE = 0
    TEST = 1
    CLEAN = 2


class Durations(NamedTuple):
    """How long each phase lasts, in seconds. Index it with a Phase."""

    baseline: float = 180.0
    test: float = 180.0
    clean: float = 600.0


@dataclass(frozen=True)
class Sensor:
    """One channel. A resistive one with a full scale is read through a divider, unless its unit is of ohms."""

    name: str
    kind: Kind = "resistive"
    unit: str = ""
    full_scale: float | None = None


@dataclass(frozen=True)
class Board:
    """A board as it describes itself. `serial` tells two boards of one model apart, and may be empty."""

    model: str
    sensors: tuple[Sensor, ...]
    rate_hz: float = 1.0
    serial: str = ""
