"""How the resistive sensors are wired, for a board that does not say so itself."""

from dataclasses import dataclass, field, replace
from math import inf

from enose_daemon.instrument.interface import NotConnected
from firmware_protocol import Board, Sensor, Side


@dataclass(frozen=True)
class Divider:
    """supply: the reading that the divider's supply would give. side: the end of it that the sensor is wired to."""

    supply: float | None = None
    side: Side | None = None

    def __post_init__(self) -> None:
        if self.supply is not None and not 0 < self.supply < inf:
            raise ValueError("supply must be a positive number, in the unit of the readings")

    def apply_to(self, sensor: Sensor) -> Sensor:
        supply = self.supply or sensor.supply
        # A supply that equals the full scale is the default, and stating it must not make this another array.
        return replace(sensor, supply=None if supply == sensor.full_scale else supply, side=self.side or sensor.side)


@dataclass(frozen=True)
class DividerSettings(Divider):
    """The TOML table [dividers]. It stands above what a board states, and `sensors` above the rest of it."""

    sensors: dict[str, Divider] = field(default_factory=dict)

    def describe(self, board: Board) -> Board:
        """Raises NotConnected if the settings cannot be meant for this board."""
        resistive = {sensor.name for sensor in board.sensors if sensor.kind == "resistive"}
        if unknown := sorted(self.sensors.keys() - resistive):
            raise NotConnected(
                f"the settings name a resistive sensor {unknown[0]}, which this board does not have",
                "Correct [dividers.sensors] in the configuration file",
            )
        sensors = tuple(self._wired(sensor) if sensor.kind == "resistive" else sensor for sensor in board.sensors)
        return replace(board, sensors=sensors)

    def _wired(self, sensor: Sensor) -> Sensor:
        wired = self.sensors.get(sensor.name, Divider()).apply_to(self.apply_to(sensor))
        if wired.side != sensor.side and not (wired.supply or wired.full_scale):
            raise NotConnected(
                f"the settings say how {sensor.name} is wired, but not what supplies it",
                "Give dividers.supply in the configuration file",
            )
        return wired
