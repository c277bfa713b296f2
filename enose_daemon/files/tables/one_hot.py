"""Tables with a column of 0 and 1 for each class, to tables with one column of labels."""

import numpy as np

from enose_daemon.files.tables.names import role_of
from enose_daemon.files.tables.table import Table, find_table
from enose_daemon.files.text.grid import from_rows


def with_one_label_column(table: Table) -> Table:
    """Any other table is left as it is. So is one with a time, in which such columns are valves."""
    names, first = table.header.names, table.values[0]
    places = [n for n in np.flatnonzero((first == 0) | (first == 1)) if np.isin(table.values[:, n], (0, 1)).all()]
    classes, marks = np.array([*table.numeric])[places].tolist(), table.values[:, places]
    if len(classes) < 2 or np.any(marks.sum(axis=1) != 1) or not marks.any(axis=0).all() or len(table.torn):
        return table
    if not all(names[column] for column in classes) or {"time", "label"} & set(map(role_of, names)):
        return table
    kept = [column for column in range(len(names)) if column not in classes]
    labels = [names[classes[place]] for place in marks.argmax(axis=1)]
    rows = zip(table.grid.numbers[table.rows].tolist(), zip(labels, *map(table.texts, kept), strict=True), strict=True)
    return find_table(from_rows(table.grid.name, [(0, ["label", *map(table.heading, kept)]), *rows]), table.decimal)
