"""Tables with a row for each sensor, to tables with a column for each."""

import numpy as np

from enose_daemon.files.tables.table import Table, find_table, torn_error
from enose_daemon.files.text.grid import from_rows
from firmware_protocol import MAX_SENSORS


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
    places = ([header.place] if header.place is not None and header.names[-1].isdigit() else []) + table.rows.tolist()
    turned = zip(*(grid.lines[at].split(grid.separator) for at in places), strict=False)
    rows = [(0, [line]) for line in header.title] + list(enumerate(turned, 1))
    return find_table(from_rows(f"{grid.name} (transposed)", rows), table.decimal)
