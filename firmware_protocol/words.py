"""A message as the words of a line, and back."""

from math import isfinite, nan
from typing import get_args
from urllib.parse import quote, unquote

from firmware_protocol.board import MAX_SENSORS, Durations, Kind, Phase, Sensor, Side
from firmware_protocol.messages import (
    MAX_PHASE_S,
    MAX_RUN,
    Abort,
    Boot,
    Channel,
    End,
    Frame,
    Hello,
    Identity,
    Message,
    Ping,
    Start,
    State,
)

NOTHING = "-"
_LETTERS = {Phase.BASELINE: "B", Phase.TEST: "T", Phase.CLEAN: "C", None: "I"}
_PHASES = {_LETTERS[phase].encode(): phase for phase in Phase}
_KINDS: dict[bytes, Kind] = {kind.encode(): kind for kind in get_args(Kind)}
_SIDES: dict[bytes, Side] = {side.encode(): side for side in get_args(Side)}


def format_message(message: Message) -> str:
    match message:
        case Frame():
            run, phase, seconds, readings = message
            return f"FRAME {run} {_LETTERS[phase]} {seconds} {' '.join(map(str, readings))}"
        case State(run, doing, seconds, phase_ends, fault):
            return f"STATE {run} {_LETTERS[doing]} {seconds} {phase_ends} {_quote(fault)}"
        case Identity(count, rate_hz, model, serial):
            return f"BOARD {count} {rate_hz} {_quote(model)} {_quote(serial)}"
        case Channel(index, sensor):
            words = [index, _quote(sensor.name), sensor.kind, _quote(sensor.unit), sensor.full_scale or NOTHING]
            if sensor.supply or sensor.side != "supply":
                words += [sensor.supply or NOTHING, sensor.side]
            return f"SENSOR {' '.join(map(str, words))}"
        case Start(run, durations):
            return f"START {run} {' '.join(str(round(1000 * seconds)) for seconds in durations)}"
        case End(phase):
            return f"END {_LETTERS[phase]}"
        case Hello() | Ping() | Abort() | Boot():
            return type(message).__name__.upper()


def parse_message(words: list[bytes]) -> Message:
    """Raises ValueError or LookupError for words that are no message."""
    if words[0] == b"FRAME" and 4 < len(words) <= 4 + MAX_SENSORS:
        return Frame(int(words[1]), _PHASES[words[2]], _finite(words[3]), read_readings(words[4:]))
    match words:
        case [b"STATE", run, phase, seconds, phase_ends, fault]:
            doing = None if phase == b"I" else _PHASES[phase]
            return State(_whole(run, 0, MAX_RUN), doing, _finite(seconds), _finite(phase_ends), _unquote(fault))
        case [b"BOARD", count, rate_hz, model, serial]:
            return Identity(_whole(count, 1, MAX_SENSORS), _positive(rate_hz), _unquote(model), _unquote(serial))
        case [b"SENSOR", index, name, kind, unit, full_scale_word, *divider]:
            supply_word, side = divider or (NOTHING.encode(), b"supply")
            full_scale, supply = _positive_or_none(full_scale_word), _positive_or_none(supply_word)
            # One wiring has one description, or a board that states the default would count as another array.
            supply = None if supply == full_scale else supply
            sensor = Sensor(_unquote(name), _KINDS[kind], _unquote(unit), full_scale, supply, _SIDES[side])
            return Channel(_whole(index, 0, MAX_SENSORS - 1), sensor)
        case [b"START", run, baseline, test, clean]:
            seconds_each = (_whole(ms, 0, 1000 * MAX_PHASE_S) / 1000 for ms in (baseline, test, clean))
            return Start(_whole(run, 1, MAX_RUN), Durations(*seconds_each))
        case [b"END", phase]:
            return End(_PHASES[phase])
        case [b"HELLO"]:
            return Hello()
        case [b"PING"]:
            return Ping()
        case [b"ABORT"]:
            return Abort()
        case [b"BOOT"]:
            return Boot()
    raise ValueError("not a message")


def read_readings(words: list[bytes]) -> list[float]:
    """Numbers, with NaN for the nan, inf and ovf that Arduino prints. Any other word is a ValueError."""
    try:
        readings = list(map(float, words))
        if isfinite(sum(readings)):
            return readings
    except ValueError:
        readings = [nan if word.lstrip(b"+-").lower() == b"ovf" else float(word) for word in words]
    return [reading if isfinite(reading) else nan for reading in readings]


def _quote(text: str) -> str:
    return "%2D" if text == NOTHING else quote(text, errors="replace") or NOTHING


def _unquote(word: bytes) -> str:
    return "" if word == NOTHING.encode() else unquote(word)


def _whole(word: bytes, least: int, most: float) -> int:
    if not least <= (number := int(word)) <= most:
        raise ValueError("out of range")
    return number


def _finite(word: bytes) -> float:
    if not isfinite(number := float(word)):
        raise ValueError("not finite")
    return number


def _positive_or_none(word: bytes) -> float | None:
    return None if word == NOTHING.encode() else _positive(word)


def _positive(word: bytes) -> float:
    if (number := _finite(word)) <= 0:
        raise ValueError("not positive")
    return number
