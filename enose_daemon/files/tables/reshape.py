"""Tables that lack a column for each sensor, to tables that have one."""

import re
from collections import Counter

import numpy as np

from enose_daemon.files.limits import FileError
from enose_daemon.files.tables.table import Table, find_table, torn_error
from enose_daemon.files.text.grid import check_shape, from_rows
from enose_daemon.files.text.numbers import is_number, words
from firmware_protocol import MAX_SENSORS

_SENSOR = re.compile(r"(sensor|channel)( (name|id|type))?|variable")
_READING = re.compile(r"(sensor )?(value|reading|resistance)")


def is_transposed(table: Table) -> bool:
    """A wide table in which values change far less along a row than from one row to the next."""
    rows, width = table.values.shape
    if not 2 <= rows <= MAX_SENSORS + 1 or width < max(20, rows):
        return False
    names = [table.sampled(column) for column in range(len(table.header.names)) if column not in table.numeric]
    if any(len(set(cells)) < len(cells) for cells in names[:3]):
        return False
    values = np.nan_to_num(table.values, posinf=0.0)
    return bool(3 * np.median(np.abs(np.diff(values, axis=1))) < np.median(np.abs(np.diff(values, axis=0))))


def transposed(table: Table) -> Table:
    grid, header = table.grid, table.header
    if len(table.torn):
        raise torn_error(grid, table.torn[0], len(header.names))
    # A header over a transposed table holds the times, if it is numbers.
    places = [header.place] * (header.place is not None and header.names[-1].isdigit()) + table.rows.tolist()
    turned = zip(*(grid.lines[at].split(grid.separator) for at in places), strict=False)
    rows = [(0, [line]) for line in header.title] + list(enumerate(turned, 1))
    return find_table(from_rows(f"{grid.name} (transposed)", rows), table.decimal)


def widened(table: Table) -> Table:
    """From a database's table, with a row for each reading. Any other table is left as it is."""
    grid, header = table.grid, table.header
    names = [" ".join(words(name)) for name in header.names]
    key, value = (
        next((n for n, name in enumerate(names) if form.fullmatch(name)), None) for form in (_SENSOR, _READING)
    )
    if key is None or value is None or not 1 < len(counts := Counter(table.texts(key))) <= MAX_SENSORS:
        return table
    if max(counts.values()) - min(counts.values()) > 1:
        raise FileError(
            f"{grid.name}: its sensors have unequal numbers of rows. Save it with a column for each sensor."
        )
    kept = [column for column in range(len(names)) if column not in (key, value)]
    check_shape(grid.name, max(counts.values()), len(kept) + len(counts))
    # A sensor's nth reading belongs to the nth round, whether the rows are sorted by time or by sensor.
    rounds: list[tuple[int, list[str], dict[str, str]]] = []
    seen = Counter[str]()
    for at, sensor, reading in zip(table.rows.tolist(), table.texts(key), table.texts(value), strict=True):
        if seen[sensor] == len(rounds):
            cells = grid.lines[at].split(grid.separator) + [""] * len(names)
            rounds.append((grid.numbers[at], [cells[column] for column in kept], {}))
        rounds[seen[sensor]][2][sensor] = reading
        seen[sensor] += 1
    titles = [f"{header.names[column]} ({header.units[column]})".removesuffix(" ()") for column in kept]
    titles += [f"s{sensor}" if is_number(sensor) else sensor for sensor in counts]
    rows = [(line, cells + [readings.get(sensor, "") for sensor in counts]) for line, cells, readings in rounds]
    return find_table(from_rows(grid.name, [(0, titles), *rows]), table.decimal)
