"""The numbers on a line that a board printed for people to read."""

import re
from typing import NamedTuple

from enose_daemon.instrument.settings import LineSettings
from firmware_protocol import MAX_LINE, read_readings

_NUMBER = r"[-+]?(?:(?:\d++(?:\.\d*+)?|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?|ovf)"
_IS_NUMBER = re.compile(_NUMBER, re.I | re.A).fullmatch
_IS_TIMESTAMP = re.compile(r"\d++[-:/]\d[-:/.\dTZ]*+", re.A).fullmatch
# Only a known unit may stand apart from its value: any other word is the start of the next name.
_SPACED_UNIT = r" (?:%(?:RH)?|pp[mb]|[°*\ufffd]?[CF]|m?V|k?(?:ohms?|Ω)|[hk]?Pa)(?![^\s,;|]|\s*+[=:])"
# A value after its name, perhaps with a unit. More digits after a comma would make it part of a list.
_VALUE = re.compile(rf"""[=:]\s*+"?(?>({_NUMBER})|null)(?![.\d]|,\d)[^\s,;|}}=:]*+(?:{_SPACED_UNIT})?""", re.I | re.A)
_BEFORE_NAME = re.compile(r"[,;|{>\t=:]|^\s*\[[^]]*+]")
_FIELD = re.compile(r"[^\s,;|]+")
# Sketches often print a degree sign that is not UTF-8.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|\ufffd(?![CF]\b)")


class Fields(NamedTuple):
    """`names` is empty if the line gives none. `prefix` is the text before such a line's numbers."""

    prefix: str
    names: tuple[str, ...]
    values: list[float]


class Splitter:
    """Bytes to whole lines. The first is left out, since the port may have opened in the middle of it."""

    def __init__(self) -> None:
        self.dropped = 0
        self._pending = b""
        self._torn = True

    def feed(self, data: bytes) -> list[str]:
        *lines, rest = (self._pending + data).replace(b"\r", b"\n").split(b"\n")
        self._pending = rest[: MAX_LINE + 1]
        whole = []
        for line in lines:
            if self._torn or len(line) > MAX_LINE:
                self.dropped += bool(line)
            elif line.strip():
                whole.append(line.decode(errors="replace").strip())
            self._torn = False
        return whole


def fields(line: str) -> Fields | None:
    """None if the line has no numbers, or has them among other text."""
    return None if _CONTROL.search(line) else _named(line) or _listed(line)


def row(line: str, settings: LineSettings) -> list[float] | None:
    """A value for each of the columns, or None if this is not a whole line of readings."""
    if not line.startswith(settings.prefix) or not (found := fields(line.removeprefix(settings.prefix))):
        return None
    if found.names:
        named = dict(zip(found.names, found.values, strict=True))
        return [named[name] for name in settings.columns] if named.keys() >= set(settings.columns) else None
    return found.values if not found.prefix and len(found.values) == len(settings.columns) else None


def _named(line: str) -> Fields | None:
    named, end = {}, 0
    for value in _VALUE.finditer(line):
        name = _BEFORE_NAME.split(line[end : value.start()])[-1].strip(" \"'")
        end = value.end()
        # The same name twice is two lines that ran together.
        if name in named:
            return None
        if any(map(str.isalpha, name)):
            named[name] = (value[1] or "nan").encode()
    if not named or any(map(_IS_NUMBER, _FIELD.findall(line[end:]))):
        return None
    return Fields("", tuple(named), read_readings(list(named.values())))


def _listed(line: str) -> Fields | None:
    # Between semicolons, a comma is a decimal sign.
    found = list(_FIELD.finditer(line.replace(",", ".") if ";" in line else line))
    texts = [field[0] for field in found]
    first = len(texts)
    while first and (_IS_NUMBER(texts[first - 1]) or _IS_TIMESTAMP(texts[first - 1])):
        first -= 1
    if first == len(texts):
        return None
    values = read_readings([text.encode() if _IS_NUMBER(text) else b"nan" for text in texts[first:]])
    return Fields(line[: found[first].start()].strip(), (), values)
