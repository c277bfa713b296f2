"""What a table's rows are: the moments of a recording, its sensors, or whole runs."""

import numpy as np

from enose_daemon.files.limits import FileError
from enose_daemon.files.options import ReadOptions, proposed
from enose_daemon.files.runs import ImportedRun, Origin
from enose_daemon.files.tables.behaviour import SMALL, explained, is_whole
from enose_daemon.files.tables.columns import Columns, assign
from enose_daemon.files.tables.features import read_features
from enose_daemon.files.tables.long_tables import JUDGED_ROWS, widened
from enose_daemon.files.tables.names import names_channel, names_gas_sensor, role_of
from enose_daemon.files.tables.one_hot import with_one_label_column
from enose_daemon.files.tables.recordings import CURVE_ROWS, read_recordings, stretches
from enose_daemon.files.tables.table import Table, find_table
from enose_daemon.files.tables.time_column import dates, times
from enose_daemon.files.tables.transposed import is_transposed, transposed
from enose_daemon.files.text.dates import Moments
from enose_daemon.files.text.grid import Grid

# Labelled rows that are this many seconds apart are runs and not frames.
RUN_INTERVAL = 60


def read_grid(origin: Origin, grid: Grid, options: ReadOptions) -> list[ImportedRun]:
    table, remarks, scans = find_table(grid, options.decimal), [], False
    if turned := options.layout == "transposed" or (options.layout is None and is_transposed(table)):
        table = transposed(table)
        remarks += [] if options.layout else ["each row is taken as one sensor (see --layout)"]
    else:
        table, scans, said = widened(table, options)
        remarks += said
        table = with_one_label_column(table) if options.layout in (None, "features") else table
    columns = assign(table, options)
    columns.remarks += remarks
    dated = dates(table, columns, options)
    if options.layout is None and not turned and _holds_runs(table, columns, dated, scans, options):
        what = "scan is taken as one run's levels" if scans else "row is taken as one run's features"
        columns.remarks.append(f"each {what} (see --layout)")
    elif options.layout != "features":
        if options.layout is None and not turned:
            _ask_about_class_numbers(table, columns, options)
        return read_recordings(origin, table, columns, dated, options)
    if options.time_column is None and options.columns is None:
        _reconsider_time(table, columns)
    if "label" not in columns.roles and options.label_column is None:
        _find_label(table, columns)
    return read_features(origin, table, columns, dated, options, scans)


def _holds_runs(table: Table, columns: Columns, dated: Moments | None, scans: bool, options: ReadOptions) -> bool:
    roles = columns.roles
    if options.features_per_sensor:
        return True
    if options.phases or options.markers or options.rate or options.run_column or options.phase_column:
        return False
    timed = "time" in roles and "count" not in roles
    if "purpose" in roles or ("label" in roles and dated and _apart(dated)):
        return True
    if "phase" in roles and len(set(table.texts(roles["phase"]))) > 1:
        return False
    if "label" in roles and any(table.texts(roles["label"])):
        several = len(set(table.texts(roles["label"])) - {""}) > 1
        if scans or (several and timed and _apart(times(table, Columns(roles), options, dated))):
            return True
    # A label that changes from row to row is a run's. So is one that changes at all, where no clock runs.
    for column in [roles["label"]] if "label" in roles else [] if timed else _word_columns(table, columns):
        found = stretches(table.texts(column))
        if 2 * sum(found) > len(table.rows) and np.median(found) < CURVE_ROWS:
            return True
        if 2 * sum(found) > len(table.rows) and len(found) > 1 and not timed:
            return "run" not in roles or bool(np.median(stretches(table.texts(roles["run"])) or [0]) < CURVE_ROWS)
    named = "run" in roles and roles["run"] not in table.numeric
    return not timed and named and len(stretches(table.texts(roles["run"]))) == len(table.rows)


def _apart(moments: Moments) -> bool:
    steps = np.abs(np.diff(moments.seconds[~np.isnan(moments.seconds)]))
    return bool(len(steps) and np.median(steps) >= RUN_INTERVAL)


def _ask_about_class_numbers(table: Table, columns: Columns, options: ReadOptions) -> None:
    """Where no clock runs, and the other columns leap whenever a few small numbers change, those may be classes."""
    timed = "time" in columns.roles and "count" not in columns.roles
    if timed or "label" in columns.roles or options.label_column or options.phases or len(columns.sensors) < 3:
        return
    values = table.numbers(columns.sensors)[:: 1 + len(table.rows) // JUDGED_ROWS]
    for place in 0, -1:
        column, classes, others = columns.sensors[place], values[:, place], np.delete(values, place, axis=1)
        if names_gas_sensor(table.title(column), table.unit(column)) or not is_whole(classes):
            continue
        few = 1 < len(np.unique(classes)) <= len(classes) / 3 and np.all(np.abs(classes) <= SMALL)
        changes = np.flatnonzero(np.diff(classes))
        if few and sum(explained(other, classes) > 0.5 for other in others.T) >= min(2, others.shape[1]):
            leaps = np.abs(others[changes + 1] - others[changes])
            if np.median(leaps / np.maximum(np.std(others, axis=0), 1e-100)) > 0.7:
                raise FileError(
                    f"{table.grid.name}: {table.title(column)} may number the classes of a table of runs. If so, give "
                    f"{proposed('label_column', column + 1)} --layout features. If not, give --layout recording."
                )


def _reconsider_time(table: Table, columns: Columns) -> None:
    """In a table of runs, a column that rises may be a feature of runs that are sorted by strength."""
    column = columns.roles.get("time")
    if column is None or column not in table.numeric or column == columns.roles.get("date"):
        return
    if role_of(name := table.header.names[column]) == "time":
        return
    if name and "count" not in columns.roles and names_channel(name, table.unit(column)):
        columns.sensors = sorted([column, *columns.sensors])
    else:
        columns.remarks.append(f"not taken as a sensor (see --columns): {table.title(column)} (evenly rising)")


def _word_columns(table: Table, columns: Columns) -> list[int]:
    """Where a label stands if no name shows it: the last column of words, or the first."""
    taken = {*table.numeric, *columns.roles.values(), *columns.sensors}
    unnamed = [column for column, name in enumerate(table.header.names) if not name and column not in taken]
    found = [column for column in sorted(unnamed + columns.texts) if table.sampled(column)]
    return found[-1:] + found[:1]


def _find_label(table: Table, columns: Columns) -> None:
    for column in _word_columns(table, columns):
        cells = [cell for cell in table.texts(column) if cell]
        if 2 * len(cells) > len(table.rows) and 1 < len(set(cells)) < len(cells):
            columns.roles["label"] = column
            columns.remarks.append(f"labels from {table.title(column)} (see --label-column)")
            return
