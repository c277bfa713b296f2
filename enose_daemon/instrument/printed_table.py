"""The table of values that a board's lines hold, among its banners and countdowns."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from math import nan

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.instrument.splitter import is_garbled, parse_list
from enose_daemon.lines import parse_named, read_log, reading_of

MIN_MOMENTS = 3


@dataclass
class PrintedTable:
    """A column has a value for each moment. If the board gives no names, they are s1, s2 and so on."""

    columns: dict[str, Floats]
    is_named: bool
    prefix: str = ""
    units: dict[str, str] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)

    @property
    def weight(self) -> tuple[bool, int]:
        """A number alone on its line is the last thing to be taken for a reading."""
        return self.is_named or len(self.columns) > 1, sum(map(len, self.columns.values()))


def find_tables(lines: list[str]) -> list[PrintedTable]:
    """Those that come often enough, the likeliest first."""
    lines = [line for line in lines if not is_garbled(line)]
    # A list after a tag, as in `DATA: 18 90`, is shown to the reader of logs as a bare number.
    log = read_log("0" if parse_named(line).ends_in_numbers else line for line in lines)
    moments = [moment for moment in log.moments.values() if len(moment) == len(log.names)]
    columns = {}
    for name in log.names:
        values = [reading_of(moment[name].text) for moment in moments]
        if len(values) >= MIN_MOMENTS and 2 * values.count(None) < len(values):
            columns[name] = np.array([nan if value is None else value for value in values])
    named = [PrintedTable(columns, True, units=log.units)] if columns else []
    tables = named + _lists([lines[index] for index in log.other_lines] if named else lines)
    return sorted(tables, key=lambda table: table.weight, reverse=True)


def _lists(lines: list[str]) -> list[PrintedTable]:
    shapes: dict[tuple[str, int], list[list[float | None]]] = defaultdict(list)
    for prefix, cells in map(parse_list, lines):
        if 2 * cells.count(None) <= len(cells) > 0:
            shapes[prefix, len(cells)].append(cells)
    tables = []
    for (prefix, count), rows in shapes.items():
        if len(rows) >= MIN_MOMENTS:
            header = _header(lines, count)
            names = header or [f"s{index + 1}" for index in range(count)]
            cells_of = dict(zip(names, zip(*rows, strict=True), strict=True))
            columns = {name: np.array(column, dtype=float) for name, column in cells_of.items()}
            # One word among many numbers is a damaged line.
            text = [name for name, column in cells_of.items() if 10 * column.count(None) > len(column)]
            tables.append(PrintedTable(columns, bool(header), prefix, text=text))
    return tables


def _header(lines: list[str], count: int) -> list[str]:
    for line in reversed(lines):
        # By its commas, or a banner with the right number of words would pass for one.
        names = [name.strip() for name in re.split(r"[,;\t]", line)]
        are_names = all(name[:1].isalpha() and name.isprintable() for name in names) and not re.search("[=:]", line)
        if are_names and len(set(names)) == len(names) == count > 1:
            return names
    return []
