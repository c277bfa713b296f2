"""What a table's rows are: the moments of a recording, its sensors, or whole runs."""

from itertools import groupby

import numpy as np

from enose_daemon.files.columns import Columns, assign, sampled, title
from enose_daemon.files.feature_tables import read_features
from enose_daemon.files.grid import Grid, from_rows
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.recordings import read_recordings
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.table import Table, find_table, torn_error
from enose_daemon.files.timeline import dates
from firmware_protocol import MAX_SENSORS

# A label that lasts fewer rows than this belongs to no curve.
CURVE_ROWS = 5
# Rows further apart than this, in seconds, are runs and not frames.
RUN_INTERVAL = 120


def read_grid(source: str, grid: Grid, options: ReadOptions) -> list[ImportedRun]:
    table = find_table(grid, options.decimal)
    turned = options.layout == "transposed" or (options.layout is None and _is_transposed(table))
    if turned:
        table = _transposed(table)
    columns = assign(table, options)
    columns.remarks += ["each row is taken as one sensor (see --layout)"] * (turned and options.layout is None)
    if options.layout == "features" or (options.layout is None and not turned and _holds_runs(table, columns, options)):
        if "label" not in columns.roles and options.label_column is None:
            _find_label(table, columns)
        if options.layout is None:
            columns.remarks.append("each row is taken as one run's features (see --layout)")
        return read_features(source, table, columns, options)
    return read_recordings(source, table, columns, options)


def _is_transposed(table: Table) -> bool:
    """A wide table in which values change far less along a row than from one row to the next."""
    rows, width = table.values.shape
    if not 2 <= rows <= MAX_SENSORS + 1 or width < max(20, rows):
        return False
    names = [sampled(table, column) for column in range(len(table.header.names)) if column not in table.numeric]
    if any(len(set(cells)) < len(cells) for cells in names[:3]):
        return False
    values = np.nan_to_num(table.values, posinf=0.0)
    return bool(3 * np.median(np.abs(np.diff(values, axis=1))) < np.median(np.abs(np.diff(values, axis=0))))


def _transposed(table: Table) -> Table:
    grid, header = table.grid, table.header
    if len(table.torn):
        raise torn_error(grid, table.torn[0], len(header.names))
    # A header over a transposed table holds the times, if it is numbers.
    places = [header.place] * (header.place is not None and header.names[-1].isdigit()) + table.rows.tolist()
    turned = zip(*(grid.lines[at].split(grid.separator) for at in places), strict=False)
    rows = [(0, [line]) for line in header.title] + list(enumerate(turned, 1))
    return find_table(from_rows(f"{grid.name} (transposed)", rows), table.decimal)


def _holds_runs(table: Table, columns: Columns, options: ReadOptions) -> bool:
    roles = columns.roles
    if options.features_per_sensor:
        return True
    if options.phases or options.markers or options.rate or options.run_column or options.phase_column:
        return False
    timed = "time" in roles and not _counts_rows(table, roles["time"])
    if "purpose" in roles or _far_apart(table, columns, options):
        return True
    if "phase" in roles and len(set(table.texts(roles["phase"]))) > 1:
        return False
    # A label that changes from row to row is a run's. So is one that changes at all, where no clock runs.
    texts = (
        []
        if timed
        else [c for c in range(len(table.header.names)) if c not in table.numeric and c not in roles.values()]
    )
    for column in [roles["label"]] if "label" in roles else texts[:1] + texts[-1:]:
        stretches = [len(list(same)) for cell, same in groupby(table.texts(column)) if cell]
        if 2 * sum(stretches) > len(table.rows) and np.median(stretches) < CURVE_ROWS:
            return True
        if 2 * sum(stretches) > len(table.rows) and len(stretches) > 1 and not timed:
            return "run" not in roles or len(set(table.texts(roles["run"]))) * CURVE_ROWS > len(table.rows)
    return not timed and "run" in roles and len(set(table.texts(roles["run"]))) == len(table.rows)


def _counts_rows(table: Table, column: int) -> bool:
    name = table.header.names[column].casefold()
    if column not in table.numeric or "t" in name.replace("count", ""):
        return False
    values = table.numbers([column])[:, 0]
    return bool(np.isfinite(values).all() and np.all(np.diff(values) == 1))


def _far_apart(table: Table, columns: Columns, options: ReadOptions) -> bool:
    if "date" not in columns.roles or columns.roles.get("time", -1) in table.numeric:
        return False
    first = dates(table.only(np.arange(min(len(table.rows), 20))), Columns(columns.roles), options)
    steps = np.abs(np.diff(first.seconds[~np.isnan(first.seconds)])) if first else np.zeros(0)
    return bool(len(steps) and np.median(steps) > RUN_INTERVAL)


def _find_label(table: Table, columns: Columns) -> None:
    """The last column of words in which values repeat."""
    for column in reversed(range(len(table.header.names))):
        if column not in table.numeric and column not in columns.roles.values():
            cells = [cell for cell in table.texts(column) if cell]
            if 2 * len(cells) > len(table.rows) and 1 < len(set(cells)) < len(cells):
                columns.roles["label"] = column
                columns.remarks.append(f"labels from {title(table, column)} (see --label-column)")
                return
