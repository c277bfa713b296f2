"""What a board is and what it does: the words that both ends of the cable share."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

MAX_SENSORS = 128

# A condition is a temperature, a humidity or a pressure: it is recorded, and never learned as a smell.
Kind = Literal["resistive", "signal", "condition"]
# The end of its divider that a sensor is wired to. The load resistor is at the other end.
Side = Literal["supply", "ground"]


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
    """One channel. A resistive one with a full scale is read through a divider, unless its unit is of ohms.

    `supply` is the divider's supply, in the unit of the readings. None means that it equals the full scale.
    """

    name: str
    kind: Kind = "resistive"
    unit: str = ""
    full_scale: float | None = None
    supply: float | None = None
    side: Side = "supply"


def gas_sensors(channels: tuple[Sensor, ...]) -> tuple[Sensor, ...]:
    """The channels that smell, in their order. Features, flags and models count only these."""
    return tuple(channel for channel in channels if channel.kind != "condition")


def conditions(channels: tuple[Sensor, ...]) -> tuple[Sensor, ...]:
    return tuple(channel for channel in channels if channel.kind == "condition")


@dataclass(frozen=True)
class Board:
    """A board as it describes itself. `serial` tells two boards of one model apart, and may be empty."""

    model: str
    sensors: tuple[Sensor, ...]
    rate_hz: float = 1.0
    serial: str = ""
