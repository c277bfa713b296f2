"""How to read a board that only prints its readings."""

from dataclasses import dataclass
from math import inf

from firmware_protocol import MAX_SENSORS, Sensor


@dataclass(frozen=True)
class LineSettings:
    """The TOML table [lines]. `enose doctor` proposes one.

    columns: a name for each number on a line, in order; the board's own names, if it prints any.
    ignore: the columns that are no gas sensor, such as a clock or the temperature.
    signals: the sensors that are no resistors, such as electrochemical cells.
    clock: a column that only counts up. When it starts again, the board has rebooted. It is no sensor.
    prefix: the text with which every line of readings starts.
    unit, full_scale: of the readings. With a full scale, they are taken to come from voltage dividers.
    """

    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    signals: tuple[str, ...] = ()
    clock: str = ""
    prefix: str = ""
    unit: str = ""
    full_scale: float | None = None

    def __post_init__(self) -> None:
        if not self.columns:
            raise ValueError("lines.columns must name the numbers on a line: `enose doctor` proposes them")
        if len(set(self.columns)) < len(self.columns) or not all(self.columns):
            raise ValueError("lines.columns needs a different name for each column")
        for key, names in (("ignore", self.ignore), ("signals", self.signals), ("clock", (self.clock,))):
            if unknown := [name for name in names if name and name not in self.columns]:
                raise ValueError(f"lines.{key} names {unknown[0]!r}, which is not in lines.columns")
        if not 1 <= len(self.sensors) <= MAX_SENSORS:
            raise ValueError(f"lines.columns must leave 1 to {MAX_SENSORS} sensors, not {len(self.sensors)}")
        if self.full_scale is not None and not 0 < self.full_scale < inf:
            raise ValueError("lines.full_scale must be a positive number, such as 1023 for a 10-bit converter")

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        return tuple(
            Sensor(name, "signal" if name in self.signals else "resistive", self.unit, self.full_scale)
            for name in self.columns
            if name not in self.ignore and name != self.clock
        )
