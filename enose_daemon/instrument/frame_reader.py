"""A print-only board's lines as frames: lines make a moment, and the moments of all heater steps a scan."""

from math import inf, nan

from enose_daemon.instrument.settings import LineSettings
from enose_daemon.instrument.splitter import is_garbled, parse_list
from enose_daemon.lines import MomentAssembler, parse_named, reading_of

Values = dict[str, float]
SHOWN_CHARACTERS = 60


class FrameReader:
    """`dropped` counts the lines that gave nothing. `has_restarted` is set once the board's clock has started again."""

    def __init__(self, settings: LineSettings) -> None:
        self.dropped = self.moments = 0
        self.has_restarted = False
        self._settings, self._assembler = settings, MomentAssembler(settings.columns)
        self._gas, self._steps = settings.gas_columns, settings.scan
        self._needed = {*self._gas, *settings.conditions, *settings.steps}
        self._names_its_values = False
        self._clock, self._stepped_back = -inf, False
        self._scan: dict[tuple[float, ...], Values] = {}
        # Since the last whole moment: the names that have come, and the latest line that gave nothing.
        self._seen: set[str] = set()
        self._misfit = ""

    def read(self, line: str) -> list[float] | None:
        """A reading for each channel, if this line completes a frame."""
        values = None
        if line.startswith(self._settings.prefix) and not is_garbled(line):
            values = self._values(line.removeprefix(self._settings.prefix))
        if values is None or (values and not (self._is_in_time(values) and self._step_of(values) in self._steps)):
            self.dropped += 1
            self._misfit = line
            return None
        if not values:
            return None
        self.moments += 1
        self._seen, self._misfit = set(), ""
        return self._add_to_scan(values)

    def misfit(self) -> str:
        """Why the lines since the last whole moment have made none. Empty if there were no lines."""
        columns, line = self._settings.columns, self._misfit
        if self._seen and (lacking := [name for name in columns if name not in self._seen]):
            return f"they lack {', '.join(lacking[:5])}"
        if not line:
            return "they are not whole" if self._seen else ""
        if is_garbled(line):
            return "they are garbled"
        prefix, cells = parse_list(line.removeprefix(self._settings.prefix))
        if cells and not prefix and None not in cells and len(cells) != len(columns):
            return f"they have {len(cells)} values, not {len(columns)}"
        return f'the last was "{line[:SHOWN_CHARACTERS]}"'

    def _values(self, line: str) -> Values | None:
        """The moment that this line completes: empty if it is only a part of one, and None if it is no use."""
        columns = self._settings.columns
        # A number alone between the lines of a board that names its values is none of those values.
        if not self._names_its_values:
            prefix, cells = parse_list(line)
            if not prefix and len(cells) == len(columns):
                listed = dict(zip(columns, cells, strict=True))
                if all(value is not None or name in self._settings.text for name, value in listed.items()):
                    return {name: nan if value is None else value for name, value in listed.items()}
        named = parse_named(line)
        fields = self._assembler.select(named)
        if not fields or named.ends_in_numbers:
            return None
        # Digits that make no number are damage, while a word in a number's place is a reading that failed.
        unread = [name for name, field in fields.items() if reading_of(field.text) is None]
        if any(name in self._needed and not any(map(str.isalpha, fields[name].text)) for name in unread):
            return None
        self._seen |= fields.keys()
        cut_short, whole = self._assembler.add(fields)
        self.dropped += bool(cut_short)
        values = {name: reading_of(field.text) for name, field in whole.items()}
        if whole and all(value is None for value in values.values()):
            return None
        self._names_its_values = self._names_its_values or bool(whole)
        return {name: nan if value is None else value for name, value in values.items()}

    def _is_in_time(self, values: Values) -> bool:
        if not self._settings.clock:
            return True
        steps_back = values[self._settings.clock] < self._clock
        # Once may be a line that lost its first digits.
        self.has_restarted = self.has_restarted or (steps_back and self._stepped_back)
        self._stepped_back = steps_back
        self._clock = self._clock if steps_back else values[self._settings.clock]
        return not steps_back

    def _step_of(self, values: Values) -> tuple[float, ...]:
        return tuple(values[name] for name in self._settings.steps)

    def _add_to_scan(self, values: Values) -> list[float] | None:
        """A scan ends when it is whole, or when the next begins. A step that the sensor skipped is a missing value."""
        step, ended = self._step_of(values), {}
        if step == self._steps[0] or step in self._scan:
            ended, self._scan = self._scan, {}
        self._scan[step] = values
        if len(self._scan) == len(self._steps):
            ended, self._scan = self._scan, {}
        if 2 * len(ended) <= len(self._steps):
            self.dropped += len(ended)
            return None
        latest = next(reversed(ended.values()))
        gas = [ended[each][name] if each in ended else nan for name in self._gas for each in self._steps]
        return gas + [latest[name] for name in self._settings.conditions]
