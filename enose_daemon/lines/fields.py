"""The values on a line that was printed for people to read."""

import re
from functools import lru_cache
from math import isfinite, nan
from typing import NamedTuple

_NUMBER = r"[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:e[-+]?\d++)?"
_FAILED = r"[-+]?(?:nan|inf(?:inity)?|ovf)|null|none|n/a|err(?:or)?|fail(?:ed)?|--++"
_READING = re.compile(rf"({_NUMBER})|{_FAILED}", re.I | re.A)
# Only a known unit may stand apart from its value: any other word is the start of the next name.
_UNIT = r"%(?: ?RH)?|pp[mb]|(?:[°*\ufffd]|deg ?)?[CF]|m?V|[kM]?(?:ohms?|Ω)|[hk]?Pa|mbar|[uµm]g/m3|m?s"
_END = r"(?![^\s,;|}])"
# What follows a name: its sign, then a quoted text, a number with its unit, or a word.
_VALUE = re.compile(
    rf"""(?P<sign>[=:])\s*+(?:
        "(?P<quoted>[^"]*+)" | '(?P<single>[^']*+)'
        | (?P<number>(?>{_NUMBER}))(?![.\d]|[-,:/]\d|x[\da-f])
          (?:[ ](?P<spaced>(?-x:{_UNIT})){_END}(?!\s*+(?::|=(?![^=:]*+$)))|(?P<joined>[^\s,;|}}=:]*+))
        | (?P<word>\d++(?:[-:/.,T]\d++){{1,200}}+[^\s,;|}}=:]*+|[^\s,;|{{}}"'=:]++){_END}(?!\s*+[=:])
    )""",
    re.I | re.X | re.A,
)
_BEFORE_NAME = re.compile(r"[,;|{>\t=:]|^\s*\[[^]]*+](?!\s*$)")
_ENDS_FIELD = re.compile(r" *+(?:[,;|}\t]|$)")
# `TVOC 20 ppb  eCO2 420 ppm`: a name is words that start with a letter.
_SPACED_PAIR = re.compile(
    rf"[\s,;|]*+([^\W\d][\w./()-]*+(?: [^\W\d][\w./()-]*+){{0,3}}) ++({_NUMBER})(?: ?({_UNIT}))?{_END}", re.I
)
# The time that a serial monitor or a logging script puts first.
TIMESTAMP = r"\[?((?:\d[\d/.-]{7,9}[ T])?\d\d?:\d\d:\d\d(?:[.,:]\d{3,6}|\.\d+)?)"
_TIMESTAMP = re.compile(TIMESTAMP + r"\]?(?: ?->| -)?[\s,:]*")
_LONGEST_NAME = 200
CELL = re.compile(r"[^\s,;|]+")


class Field(NamedTuple):
    """A value with its name. `as_printed` starts right after the number before: `ms gas` in `t: 5 ms gas: 7`."""

    name: str
    text: str
    unit: str
    as_printed: str


class NamedLine(NamedTuple):
    """`tag` is the text before the first number's name, and `rest` what follows the last value."""

    timestamp: str
    tag: str
    fields: list[Field]
    rest: str

    @property
    def ends_in_numbers(self) -> bool:
        """Then it is a list after a tag, as `DATA: 18 90` is, or two lines that ran together."""
        return any(reading_of(cell) is not None for cell in CELL.findall(self.rest))


def reading_of(text: str) -> float | None:
    """NaN for a word that stands for a failed reading, and None for any other word."""
    if not (match := _READING.fullmatch(text)):
        return None
    return number if match[1] and isfinite(number := float(text)) else nan


def parse_named(line: str) -> NamedLine:
    """It has no fields if the line names no values."""
    timestamp = ""
    if stamp := _TIMESTAMP.match(line):
        timestamp, line = stamp[1], line[stamp.end() :]
    if ":" not in line and "=" not in line:
        pairs = _spaced_pairs(line)
        return NamedLine(timestamp, "", pairs, "" if pairs else line)
    fields, tag = [], None
    end = number_end = 0
    for value in _VALUE.finditer(line):
        text = value["number"] or value["word"] or value["quoted"] or value["single"] or ""
        is_reading = bool(value["number"]) or reading_of(text) is not None
        # In `Sensor: MQ3 value: 7`, the word is the start of the next name.
        is_loose_word = value["word"] and not is_reading and value["sign"] == ":" and text[0].isalpha()
        if is_loose_word and not _ENDS_FIELD.match(line, value.end()):
            continue
        if printed := _name_in(line[max(end, value.start() - _LONGEST_NAME) : value.start()]):
            name = printed[1:-1] if printed[0] + printed[-1] == "[]" else printed
            printed = _name_in(line[max(number_end, value.start() - _LONGEST_NAME) : value.start()])
            fields.append(Field(name, text, value["spaced"] or value["joined"] or "", printed))
            if tag is None and is_reading:
                tag = line[: line.rfind(name, 0, value.start())].strip(" \t\"'[]{}->:,;|")
        end = value.end()
        if is_reading:
            number_end = value.end("number") if value["spaced"] else end
    return NamedLine(timestamp, tag or "", fields, line[end:])


@lru_cache(maxsize=1024)
def _name_in(before_sign: str) -> str:
    name = _BEFORE_NAME.split(before_sign)[-1].strip(" \"'")
    return name if any(map(str.isalpha, name)) else ""


def _spaced_pairs(line: str) -> list[Field]:
    fields, end = [], 0
    while pair := _SPACED_PAIR.match(line, end):
        fields.append(Field(pair[1], pair[2], pair[3] or "", pair[1]))
        end = pair.end()
    return [] if line[end:].strip(" \t,;|") else fields
