"""What a user can say about files that do not say it themselves. Each field is a flag and an upload parameter."""

import shlex
from dataclasses import dataclass, field, fields
from typing import Any

from enose_daemon.files.limits import FileError, shown


def _option(text: str, *choices: str) -> Any:
    return field(default=None, metadata={"help": text, "choices": choices} if choices else {"help": text})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def proposed(name: str, value: object) -> str:
    """An option as it would be typed."""
    return f"{flag(name)} {shlex.quote(str(value))}"


@dataclass(frozen=True)
class ReadOptions:
    """A column is given by its name, its number from 1 or its spreadsheet letter."""

    label: str | None = _option("label for every run, in place of a column or the folder's name")
    label_column: str | None = _option("column that holds the label")
    label_from: str | None = _option(
        "what gives the labels: the files' names, or the folders at this depth", "file", "1", "2", "3", "4", "none"
    )
    group: str | None = _option("group for every run, such as the bottle or the day")
    group_column: str | None = _option("column that holds the group")
    run_column: str | None = _option("column whose value changes where the next run of the same file starts")
    columns: str | None = _option("the sensors' columns, by name, number or letter: MQ3,MQ135 or 4-10 or G-N")
    conditions: str | None = _option("the columns of temperature, humidity and pressure, or 'none'")
    amount_column: str | None = _option("column that holds the amount, such as a concentration")
    sensor_column: str | None = _option("column that says which sensor a row is from, or 'none'")
    step_column: str | None = _option("column that holds the heater step, or 'none'")
    time_column: str | None = _option("column that holds the time, or 'none'")
    time_unit: str | None = _option("unit of a time column of plain numbers", "s", "ms", "us", "min", "h")
    rate: float | None = _option("rows a second, for files without a time column (default 1)")
    phase_column: str | None = _option("column that holds the phase, or 'none'")
    phases: str | None = _option("seconds from the first row at which the test starts and ends: 30,95")
    markers: str | None = _option("text of the marker lines, or phase values, that start and end the test: ON,OFF")
    layout: str | None = _option(
        "what a row is: a moment of a recording, a sensor of one, a run's features, or a moment at a steady level",
        "recording",
        "transposed",
        "features",
        "levels",
    )
    features_per_sensor: int | None = _option("adjacent columns for each sensor in a feature table (UCI gas drift: 8)")
    kind: str | None = _option("kind of every sensor (default: from its unit)", "resistive", "signal")
    unit: str | None = _option("unit of every sensor, such as ohm, V or count")
    full_scale: float | None = _option("top reading of the converter, such as 1023 or 5, for readings from a divider")
    supply: float | None = _option("the divider's supply, in the readings' unit (default: the full scale)")
    side: str | None = _option("the side of the divider that the sensor is on (default supply)", "supply", "ground")
    decimal: str | None = _option("decimal sign (default: from the numbers)", ".", ",")
    date_order: str | None = _option("order of dates such as 01/02/2024", "dmy", "mdy", "ymd")
    encoding: str | None = _option("text encoding, such as cp1252, gbk or utf-16 (default utf-8)")
    sheet: str | None = _option("worksheet of an xlsx file, by name or number (default: all that hold readings)")
    bad_files: str | None = _option("what to do about files that cannot be read (default refuse)", "refuse", "skip")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata.get("choices")
            if isinstance(value, str) and not value.strip():
                # A form sends its empty fields too.
                object.__setattr__(self, option.name, None)
            elif value is not None and choices and value not in choices:
                raise FileError(f"{flag(option.name)} {shown(value)}: give one of {', '.join(map(repr, choices))}.")
            elif isinstance(value, int | float) and not 1e-9 < value < 1e12:
                raise FileError(f"{flag(option.name)} {shown(value)}: give a number between 1e-9 and 1e12.")
        if self.side and not (self.full_scale or self.supply):
            raise FileError("--side describes a divider. Give its --supply, or the converter's --full-scale, too.")


NO_OPTIONS = ReadOptions()
