"""What a table's rows are: the moments of a recording, its sensors, or whole runs."""

import numpy as np

from enose_daemon.files.columns import Columns, assign, title
from enose_daemon.files.feature_tables import read_features
from enose_daemon.files.grid import Grid, from_rows
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.recordings import CURVE_ROWS, read_recordings, stretches
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.table import Table, find_table, torn_error
from enose_daemon.files.timeline import dates
from enose_daemon.files.times import Moments
from firmware_protocol import MAX_SENSORS

# Rows further apart than this, in seconds, are runs and not frames.
RUN_INTERVAL = 120


def read_grid(source: str, grid: Grid, options: ReadOptions) -> list[ImportedRun]:
    table = find_table(grid, options.decimal)
    turned = options.layout == "transposed" or (options.layout is None and _is_transposed(table))
    if turned:
        table = _transposed(table)
    columns = assign(table, options)
    columns.remarks += ["each row is taken as one sensor (see --layout)"] * (turned and options.layout is None)
    dated = dates(table, columns, options)
    if options.layout is None and not turned and _holds_runs(table, columns, dated, options):
        columns.remarks.append("each row is taken as one run's features (see --layout)")
    elif options.layout != "features":
        return read_recordings(source, table, columns, dated, options)
    if "label" not in columns.roles and options.label_column is None:
        _find_label(table, columns)
    return read_features(source, table, columns, dated, options)


def _is_transposed(table: Table) -> bool:
    """A wide table in which values change far less along a row than from one row to the next."""
    rows, width = table.values.shape
    if not 2 <= rows <= MAX_SENSORS + 1 or width < max(20, rows):
        return False
    names = [table.sampled(column) for column in range(len(table.header.names)) if column not in table.numeric]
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


def _holds_runs(table: Table, columns: Columns, dated: Moments | None, options: ReadOptions) -> bool:
    roles = columns.roles
    if options.features_per_sensor:
        return True
    if options.phases or options.markers or options.rate or options.run_column or options.phase_column:
        return False
    if "purpose" in roles or (
        dated and roles.get("time") in (None, roles["date"], roles.get("clock")) and _apart(dated)
    ):
        return True
    if "phase" in roles and len(set(table.texts(roles["phase"]))) > 1:
        return False
    timed = "time" in roles and "count" not in roles
    # A label that changes from row to row is a run's. So is one that changes at all, where no clock runs.
    for column in [roles["label"]] if "label" in roles else [] if timed else _word_columns(table, columns):
        found = stretches(table.texts(column))
        if 2 * sum(found) > len(table.rows) and np.median(found) < CURVE_ROWS:
            return True
        if 2 * sum(found) > len(table.rows) and len(found) > 1 and not timed:
            return "run" not in roles or bool(np.median(stretches(table.texts(roles["run"])) or [0]) < CURVE_ROWS)
    named = "run" in roles and roles["run"] not in table.numeric
    return not timed and named and len(stretches(table.texts(roles["run"]))) == len(table.rows)


def _apart(dated: Moments) -> bool:
    steps = np.abs(np.diff(dated.seconds[~np.isnan(dated.seconds)]))
    return bool(len(steps) and np.median(steps) > RUN_INTERVAL)


def _word_columns(table: Table, columns: Columns) -> list[int]:
    """Where a label stands if no name shows it: the last column of words, or the first."""
    taken = {*table.numeric, *columns.roles.values(), *columns.sensors}
    found = [column for column in range(len(table.header.names)) if column not in taken and table.sampled(column)]
    return found[-1:] + found[:1]


def _find_label(table: Table, columns: Columns) -> None:
    for column in _word_columns(table, columns):
        cells = [cell for cell in table.texts(column) if cell]
        if 2 * len(cells) > len(table.rows) and 1 < len(set(cells)) < len(cells):
            columns.roles["label"] = column
            columns.remarks.append(f"labels from {title(table, column)} (see --label-column)")
            return
