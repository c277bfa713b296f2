"""How to read a board that only prints its readings."""

from dataclasses import dataclass, field
from itertools import product
from math import inf, prod

from firmware_protocol import MAX_SENSORS, Kind, Sensor


@dataclass(frozen=True)
class LineSettings:
    """The TOML table [lines]. `enose doctor` proposes one.

    columns: a name for each value of one moment, in order; the board's own names, if it prints any.
    ignore: the columns that are not kept.
    signals: the sensors that are no resistors, such as electrochemical cells.
    clock: a column that only counts up. When it starts again, the board has rebooted. It is no sensor.
    prefix: the text with which every line of readings starts.
    unit, full_scale: of the readings. With a full scale, they are taken to come from voltage dividers.
    raw: the readings are not known to be resistances. Until there is a full scale, they are taken as signals.
    conditions: the columns that are a temperature, a humidity or a pressure.
    text: the columns that may hold a word, such as a status. They are not kept.
    units: for the columns that have a unit of their own. `unit`, `full_scale` and `raw` do not apply to those.
    steps: the columns that say which heater step or which sensor a line is from, each with the values that it takes.
    """

    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    signals: tuple[str, ...] = ()
    clock: str = ""
    prefix: str = ""
    unit: str = ""
    full_scale: float | None = None
    raw: bool = False
    conditions: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)
    steps: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.columns:
            raise ValueError("lines.columns must name the numbers on a line: `enose doctor` proposes them")
        if len(set(self.columns)) < len(self.columns) or not all(self.columns):
            raise ValueError("lines.columns needs a different name for each column")
        for key in ("ignore", "signals", "clock", "conditions", "text", "units", "steps"):
            names = (self.clock,) if key == "clock" else getattr(self, key)
            if unknown := [name for name in names if name and name not in self.columns]:
                raise ValueError(f"lines.{key} names {unknown[0]!r}, which is not in lines.columns")
        if both := set(self.conditions) & {*self.ignore, *self.signals, *self.text, *self.steps, self.clock}:
            raise ValueError(f"lines.conditions names {min(both)!r}, which another key of [lines] names too")
        if any(not values or len(set(values)) < len(values) for values in self.steps.values()):
            raise ValueError("lines.steps needs a list of different values for each of its columns")
        count = len(self.gas_columns) * prod(map(len, self.steps.values()))
        if not 1 <= count <= MAX_SENSORS - len(self.conditions):
            raise ValueError(f"lines.columns must leave 1 to {MAX_SENSORS - len(self.conditions)} sensors, not {count}")
        if self.full_scale is not None and not 0 < self.full_scale < inf:
            raise ValueError("lines.full_scale must be a positive number, such as 1023 for a 10-bit converter")

    @property
    def gas_columns(self) -> tuple[str, ...]:
        others = {*self.ignore, *self.conditions, *self.text, *self.steps, self.clock}
        return tuple(name for name in self.columns if name not in others)

    @property
    def scan(self) -> list[tuple[int, ...]]:
        """The steps' values on each line of a whole scan. With no steps, a scan is one moment."""
        return list(product(*self.steps.values()))

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        """Every channel: each gas column at each step, as in `gas[3]`, and then the conditions."""
        suffixes = ["".join(f"[{value}]" for value in step) for step in self.scan]
        gas = (self._gas_sensor(name, suffix) for name in self.gas_columns for suffix in suffixes)
        return (*gas, *(Sensor(name, "condition", self.units.get(name, "")) for name in self.conditions))

    def _gas_sensor(self, column: str, suffix: str) -> Sensor:
        kind: Kind = "signal" if column in self.signals else "resistive"
        if column in self.units:
            return Sensor(column + suffix, kind, self.units[column])
        if self.raw and self.full_scale is None:
            kind = "signal"
        return Sensor(column + suffix, kind, self.unit, self.full_scale)
