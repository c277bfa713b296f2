"""Works out the [lines] settings from what a board prints, and says what it cannot know."""

import json
import re
from dataclasses import asdict, dataclass, replace

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.instrument.dividers import Divider
from enose_daemon.instrument.heater_steps import find_steps, follows, goes_round, may_yet_go_round
from enose_daemon.instrument.printed_table import PrintedTable, find_tables
from enose_daemon.instrument.settings import LineSettings
from enose_daemon.lines import condition_of, find_error_codes

_is_clock_name = re.compile(
    r"(?:ms|millis|micros|time(?:stamp)?|uptime|elapsed|secs?|seconds|count(?:er)?|index)(?:[_ (].*)?|t_m?s", re.I
).fullmatch
# What a board prints about itself, and not about the air.
_is_housekeeping = re.compile(
    r"(?<![a-z])(?:stat(?:us|e)|flags?|valid|accuracy|crc|checksum|err(?:or)?|id|mode|phase|label|step|heater|seq"
    r"|(?:gas|meas|sensor).?index|batt(?:ery)?|vbat|vcc|rssi|heap|flow|pump|valve|fan|alt(?:itude)?)(?![a-z])|^S$",
    re.I,
).search
_OHMS = re.compile(r"(?<![a-z])[kM]?(?:ohms?|Ω)|resist", re.I)
_CONCENTRATION = re.compile(r"(?<![a-z])(?:pp[mb]|[uµm]g/m3|iaq|index|eco2|tvoc)(?![a-z])|%", re.I)
# The order in which Bosch's examples print, with each quantity's unit and the sensor's range.
_BOSCH = {
    "temperature": ("°C", -40, 85),
    "pressure": ("Pa", 30_000, 110_000),
    "humidity": ("%RH", 0, 100),
    "gas": ("ohm", 100, 1e9),
}


@dataclass(frozen=True)
class Proposal:
    """`is_settled` is false while listening for longer may change it. `questions` are for whoever built the board."""

    settings: LineSettings
    questions: list[str]
    is_settled: bool


def propose(lines: list[str]) -> Proposal | None:
    """None if no table with a sensor in it comes often enough. Raises ValueError if it has too many."""
    return next(filter(None, map(_propose, find_tables(lines))), None)


def raw_columns(settings: LineSettings) -> list[str]:
    """The sensors of which it is not known what their readings are."""
    known = {*settings.units, *settings.signals}
    return [name for name in settings.gas_columns if name not in known] if settings.raw else []


def as_toml(table: str, settings: LineSettings | Divider) -> str:
    keys = [f"{key} = {_toml_value(value)}" for key, value in asdict(settings).items() if value]
    return "\n".join([f"[{table}]", *keys])


def _toml_value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml_value(key)} = {_toml_value(each)}" for key, each in value.items()) + " }"
    # JSON's strings, numbers and arrays of them are also TOML's.
    return json.dumps(value, ensure_ascii=False)


def _propose(printed: PrintedTable) -> Proposal | None:
    table = printed if printed.is_named else _with_bosch_names(printed)
    numeric = {name: values for name, values in table.columns.items() if name not in table.text}
    unitless = {name: values for name, values in numeric.items() if not table.units.get(name)}
    steps = find_steps(numeric, is_bosch=table is not printed)
    counters = [name for name in numeric if name not in steps and _counts(table, name, bool(steps))]
    clock = next((name for name in counters if _rises(numeric[name])), "")
    ignore, conditions, gas = [], [], []
    for name in (name for name in numeric if name != clock and name not in steps):
        is_cyclic = name in unitless and len(np.unique(numeric[name])) > 2 and goes_round(name, numeric[name])
        if name in counters or is_cyclic or _is_housekeeping(name):
            ignore.append(name)
        elif condition_of(name, table.units.get(name, ""), table.columns):
            conditions.append(name)
        elif steps and table is printed and not table.is_named and not follows(numeric, name, steps):
            ignore.append(name)
        else:
            gas.append(name)
    if not gas:
        return None
    units, signals = _units_and_signals(table, gas)
    raw = [name for name in gas if name not in units and name not in signals]
    settings = LineSettings(
        tuple(table.columns),
        tuple(ignore),
        tuple(signals),
        clock,
        table.prefix,
        unit=table.units.get(raw[0], "") if raw else "",
        raw=bool(raw),
        conditions=tuple(conditions),
        # A status in hexadecimal may have had no letter so far.
        text=(*table.text, *(name for name in ignore if "status" in name.casefold())),
        units=units | {name: table.units[name].replace("\ufffd", "°") for name in conditions if table.units.get(name)},
        steps={name: tuple(int(value) for value in np.unique(numeric[name])) for name in steps},
    )
    unfinished = [name for name in unitless if name not in steps and may_yet_go_round(name, numeric[name])]
    return Proposal(settings, _questions(settings, printed.is_named, unfinished), not unfinished)


def _with_bosch_names(table: PrintedTable) -> PrintedTable:
    names = list(table.columns)
    for start in range(len(names) - len(_BOSCH) + 1):
        renamed = dict(zip(names[start:], _BOSCH, strict=False))
        if all(_BOSCH[new][1] <= np.median(table.columns[old]) <= _BOSCH[new][2] for old, new in renamed.items()):
            columns = {renamed.get(name, name): values for name, values in table.columns.items()}
            return replace(table, columns=columns, units={name: unit for name, (unit, _, _) in _BOSCH.items()})
    return table


def _rises(values: Floats) -> bool:
    return bool(values[0] < values[-1] and np.mean(np.diff(values) >= 0) >= 0.9)


def _counts(table: PrintedTable, name: str, has_steps: bool) -> bool:
    """Whether a column keeps time or counts lines, by its name, its unit or how it behaves."""
    values, unit = table.columns[name], table.units.get(name, "")
    if _is_clock_name(name) or unit in ("s", "ms"):
        return True
    changes = np.diff(values)
    ticks = 0 < changes.max() <= 1.1 * changes.min()
    if name == "t" and ticks:
        return True
    if not table.is_named and len(table.columns) > 1 and name == next(iter(table.columns)):
        # Heater steps last for different times.
        return bool(ticks or np.isnan(values).all() or (has_steps and changes.min() > 0))
    is_countdown = np.all(changes == -1) and len(table.columns) == 1
    return not unit and bool(is_countdown or (np.all(changes == 1) and values[0] <= 3))


def _units_and_signals(table: PrintedTable, gas: list[str]) -> tuple[dict[str, str], list[str]]:
    """The units of the sensors that are known to be read in ohms or as a concentration, and which are signals."""
    units, signals = {}, []
    for name in gas:
        unit, values = table.units.get(name, ""), table.columns[name]
        if ohms := _OHMS.search(unit or name):
            units[name] = unit or ("ohm" if ohms[0].lower() == "resist" else ohms[0])
        elif _CONCENTRATION.search(unit or name):
            units[name] = unit
            signals.append(name)
        elif np.any(values[~find_error_codes(values)] < 0):
            signals.append(name)
    return units, signals


def _questions(settings: LineSettings, is_named: bool, unfinished: list[str]) -> list[str]:
    questions = [f"Is {name} a heater step? Too little was heard to tell: use --seconds." for name in unfinished]
    if len(settings.columns) == 1 and not is_named:
        questions.append("Is every line from the same sensor? If several take turns, have the sketch name them.")
    elif not is_named:
        questions.append(
            "The board names no columns. Is each what these settings take it for? "
            "A temperature, humidity or pressure belongs in `conditions`, and what is no sensor in `ignore`."
        )
    return questions
