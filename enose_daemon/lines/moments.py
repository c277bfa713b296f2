"""Gathers the named values of one moment, which a board may spread over several lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from enose_daemon.lines.fields import CELL, Field, NamedLine, parse_named, reading_of

# Bosch's examples print an accuracy inside a name: `IAQ (0)` later becomes `IAQ (1)`.
_STATUS_IN_NAME = re.compile(r" ?\(\d\)$")

Moment = dict[str, Field]


def _general_name(field: Field) -> str:
    return _STATUS_IN_NAME.sub("", field.name) if field.name.endswith(")") else field.name


def _tagged_name(field: Field, tag: str) -> str:
    return f"{tag} {field.name}" if tag else field.name


class MomentAssembler:
    """A moment ends when it has all the `names`, or when the next begins: with the first name, or a repeated one."""

    def __init__(self, names: Sequence[str]) -> None:
        self._first, self._names = names[0], frozenset(names)
        self._pending: Moment = {}

    def select(self, line: NamedLine) -> Moment | None:
        """The line's wanted values. None if one comes twice, as when two lines have run together."""
        wanted: Moment = {}
        for field in _numbered(line.fields, self._names):
            if name := self._name_of(field, line.tag):
                if name in wanted:
                    return None
                wanted[name] = field
        return wanted

    def _name_of(self, field: Field, tag: str) -> str | None:
        if not tag and field.name in self._names:
            return field.name
        # From the most specific name to the most general.
        names = (_tagged_name(field, tag), field.as_printed, f"[{field.name}]", field.name, _general_name(field))
        return next((name for name in names if name in self._names), None)

    def begins_moment(self, values: Moment) -> bool:
        return not self._pending or self._first in values or not self._pending.keys().isdisjoint(values)

    def add(self, values: Moment) -> tuple[Moment, Moment]:
        """The moment that this line cut short, and the one that it completed. Each is empty if there is none."""
        cut_short: Moment = {}
        if self.begins_moment(values):
            cut_short, self._pending = self._pending, {}
        self._pending |= values
        if len(self._pending) < len(self._names):
            return cut_short, {}
        whole, self._pending = self._pending, {}
        return cut_short, whole


@dataclass
class Log:
    """`moments` are keyed by the index of their first line, and may lack names. `other_lines` belong to none."""

    names: list[str]
    units: dict[str, str]
    moments: dict[int, Moment]
    timestamps: dict[int, str]
    other_lines: list[int]


def is_log(lines: Iterable[str]) -> bool:
    """Whether more of these lines' numbers have names than not. A number alone on its line counts for neither."""
    named = unnamed = 0
    for line in lines:
        fields = parse_named(line).fields
        # `tea 12` may be a row of a table.
        if len(fields) == 1 and not fields[0].unit and not re.search("[=:]", line):
            fields = []
        numbers = sum(_is_number(field, len(fields)) for field in fields)
        cells = CELL.findall(line)
        named += numbers
        if len(cells) > 1:
            unnamed += max(sum(reading_of(cell) is not None for cell in cells) - numbers, 0)
    return named > unnamed


def read_log(lines: Iterable[str]) -> Log:
    """Keeps the names that come at most moments. A banner or a countdown has none of those."""
    parsed = [parse_named(line) for line in lines]
    names = _recurring_names(parsed)
    if not names:
        return Log([], {}, {}, {}, list(range(len(parsed))))
    log, assembler = Log(names, {}, {}, {}, []), MomentAssembler(names)
    moment: Moment = {}
    for index, line in enumerate(parsed):
        if not (values := assembler.select(line)):
            log.other_lines.append(index)
            continue
        if assembler.begins_moment(values):
            log.moments[index] = moment = {}
            if line.timestamp:
                log.timestamps[index] = line.timestamp
        assembler.add(values)
        moment |= values
    for name in names:
        units = Counter(moment[name].unit for moment in log.moments.values() if name in moment)
        log.units[name] = max(units, key=units.__getitem__, default="")
    return log


def _is_number(field: Field, fields_on_line: int) -> bool:
    """`DATA: 18,90` is a list, while beside other fields the comma is a decimal sign."""
    return reading_of(field.text.replace(",", ".") if fields_on_line > 1 else field.text) is not None


def _numbered(fields: list[Field], wanted: frozenset[str] | None = None) -> list[Field]:
    """A name that a line repeats, such as `ppm`, goes on as `ppm 2` and `ppm 3`, if those are wanted."""
    if len({field.name for field in fields}) == len(fields):
        return fields
    seen: Counter[str] = Counter()
    numbered = []
    for field in fields:
        seen[field.name] += 1
        name = f"{field.name} {seen[field.name]}"
        is_renamed = seen[field.name] > 1 and (wanted is None or name in wanted)
        numbered.append(field._replace(name=name, as_printed=name) if is_renamed else field)
    return numbered


def _recurring_names(lines: list[NamedLine]) -> list[str]:
    """In the order of a moment, which starts after a line of dashes or an empty one, if there are such."""
    places, numbers = _places_of_names(lines)
    if not numbers:
        return []
    # Not a countdown at the start, however long.
    last = max(places[name][-1] for name in numbers)
    anchor = max(numbers, key=lambda name: (2 * places[name][-1] >= last, numbers[name]))
    turn_at, turns = [], 0
    anchors = set(places[anchor])
    for index in range(len(lines)):
        turns += index in anchors
        turn_at.append(turns)
    names = [name for name, at in places.items() if 2 * len({turn_at[index] for index in at}) > turns]
    after_break = Counter(
        name for name in names for at in places[name] if at and not re.search(r"\w", _text_of(lines[at - 1]))
    )
    start = names.index(max(names, key=after_break.__getitem__))
    return names[start:] + names[:start]


def _text_of(line: NamedLine) -> str:
    return line.fields[0].name if line.fields else line.rest


def _places_of_names(lines: list[NamedLine]) -> tuple[dict[str, list[int]], Counter[str]]:
    """The lines on which each name stands. And for the name of a number, how many numbers those lines hold."""
    found = [(index, field, line) for index, line in enumerate(lines) for field in _numbered(line.fields)]
    spellings: dict[str, list[str]] = defaultdict(list)
    for _, field, line in found:
        spellings[_general_name(field)].append(_tagged_name(field, line.tag))
    # Spellings that take turns, as in `MQ2 -> raw: 5` and `MQ3 -> raw: 7`, are different sensors. Spellings that
    # follow each other are one. So are spellings that never come again, as with a counter in the tag.
    taking_turns = {
        name
        for name, each in spellings.items()
        if 2 * sum(a != b for a, b in pairwise(each)) > len(each) and 2 * len(set(each)) <= len(each)
    }
    places: dict[str, list[int]] = defaultdict(list)
    numbers: Counter[str] = Counter()
    for index, field, line in found:
        name = _general_name(field)
        name = _tagged_name(field, line.tag) if name in taking_turns else name
        places[name].append(index)
        if _is_number(field, len(line.fields)):
            numbers[name] += len(line.fields)
    return places, numbers
