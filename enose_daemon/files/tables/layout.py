"""What a table's rows are: the moments of a recording, its sensors, or whole runs."""

import numpy as np

from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.tables.columns import Columns, assign, title
from enose_daemon.files.tables.features import read_features
from enose_daemon.files.tables.recordings import CURVE_ROWS, read_recordings, stretches
from enose_daemon.files.tables.reshape import is_transposed, transposed, widened
from enose_daemon.files.tables.table import Table, find_table
from enose_daemon.files.tables.time_column import dates
from enose_daemon.files.text.dates import Moments
from enose_daemon.files.text.grid import Grid

# Rows further apart than this, in seconds, are runs and not frames.
RUN_INTERVAL = 120


def read_grid(source: str, grid: Grid, options: ReadOptions) -> list[ImportedRun]:
    table = find_table(grid, options.decimal)
    turned = options.layout == "transposed" or (options.layout is None and is_transposed(table))
    table = transposed(table) if turned else widened(table)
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


def _holds_runs(table: Table, columns: Columns, dated: Moments | None, options: ReadOptions) -> bool:
    roles = columns.roles
    if options.features_per_sensor:
        return True
    if options.phases or options.markers or options.rate or options.run_column or options.phase_column:
        return False
    if "purpose" in roles or ("label" in roles and dated and _apart(dated)):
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
