"""The time of each row of a table, and where that time starts again."""

from dataclasses import replace

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.tables.columns import Columns, numbered_dates
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.dates import DAY, Moments, as_clocks, moments
from enose_daemon.files.text.numbers import words

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0, "h": 3600.0}
_SPELLINGS = {
    **dict.fromkeys(("sec", "secs", "second", "seconds", "detik"), "s"),
    **dict.fromkeys(("msec", "millis", "millisecond", "milliseconds"), "ms"),
    **dict.fromkeys(("μs", "micros"), "us"),
    **dict.fromkeys(("minute", "minutes"), "min"),
    **dict.fromkeys(("hour", "hours"), "h"),
} | {unit: unit for unit in SECONDS}


def dates(table: Table, columns: Columns, options: ReadOptions) -> Moments | None:
    """The date and time of each row, from one column or from two."""
    if "date" not in columns.roles:
        return None
    if columns.roles["date"] in table.numeric:
        return numbered_dates(table, columns.roles["date"])
    cells = table.texts(columns.roles["date"])
    if "clock" in columns.roles:
        clocks = _cells(table, columns.roles["clock"])
        cells = [f"{date} {clock}" for date, clock in zip(cells, clocks, strict=True)]
    return _checked(table, moments(cells, options.date_order), cells, columns.remarks)


def times(table: Table, columns: Columns, options: ReadOptions, dated: Moments | None) -> Moments:
    column, remarks = columns.roles.get("time"), columns.remarks
    if column is not None and column not in table.numeric:
        if dated and column in (columns.roles["date"], columns.roles.get("clock")):
            return dated
        cells = _cells(table, column)
        return _checked(table, moments(cells, options.date_order), cells, remarks)
    if column is not None:
        values = table.column(column)
        # Unix time in nanoseconds is the largest that a clock gives.
        values[np.abs(values) > 1e20] = np.nan
        steps = np.abs(np.diff(values[~np.isnan(values)]))
        step = float(np.median(steps[steps > 0])) if steps.any() else 0.0
        # A column that counts the rows gives way to a rate.
        if not (options.rate and step == 1 and not _unit(table, column, options)):
            return _scaled(table, column, values, step, options, remarks)
    if options.rate is None:
        remarks.append("no time column: taken as one recording at 1 row a second (see --rate and --layout)")
    return Moments(np.arange(len(table.rows)) / (options.rate or 1.0))


def restarts(table: Table, column: int | None, seconds: Floats, known: set[int]) -> set[int]:
    """The rows at which time starts again, apart from those where a new run is `known` to start."""
    steps = np.diff(seconds)
    jitter = 3 * np.median(steps[steps > 0]) if np.any(steps > 0) else 0.0
    found, start = set(), 0
    for row in sorted(known.union((np.flatnonzero(steps < -jitter) + 1).tolist())):
        if row not in known and seconds[row] > seconds[start] + max(jitter, (seconds[row - 1] - seconds[start]) / 10):
            raise FileError(
                f"{table.where(row)}: the time goes back to {shown(table.cell(row, column or 0))}. "
                "Mend or sort the rows, or give --time-column none with --rate."
            )
        found.add(start := row)
    return found


def even_out(seconds: Floats) -> Floats:
    """From 0, to the microsecond. Rows that share a stamp, as from a coarse clock, are spread to the next one."""
    seconds = np.maximum.accumulate(seconds - seconds[0])
    first = np.flatnonzero(np.diff(seconds, prepend=-1.0) > 0)
    if 1 < len(first) < len(seconds):
        pace = np.median(np.diff(seconds[first]) / np.diff(first))
        rows, stamps = (
            np.append(first, len(seconds)),
            np.append(seconds[first], seconds[-1] + pace * (len(seconds) - first[-1])),
        )
        seconds = np.interp(np.arange(len(seconds)), rows, stamps)
    return np.round(seconds, 6)


def _cells(table: Table, column: int) -> list[str]:
    return as_clocks(table.header.names[column], table.texts(column))


def _unit(table: Table, column: int, options: ReadOptions) -> str | None:
    said = [table.header.units[column].casefold(), table.numeric[column], *words(table.header.names[column])]
    return options.time_unit or next((_SPELLINGS[word] for word in said if word in _SPELLINGS), None)


def _scaled(
    table: Table, column: int, values: Floats, step: float, options: ReadOptions, remarks: list[str]
) -> Moments:
    unit = _unit(table, column, options)
    if options.time_unit is None and (dated := numbered_dates(table, column)):
        return dated
    if unit is None:
        # No nose is read less often than once a minute, and boards count in whole milliseconds.
        unit = "us" if step > 20_000 else "ms" if step >= 20 and step not in (30, 60) else "s"
        remarks.append(f"{table.title(column)} is taken as the time in {unit} (see --time-unit)")
    return Moments(values * SECONDS[unit])


def _checked(table: Table, found: Moments, cells: list[str], remarks: list[str]) -> Moments:
    if found.doubt is None:
        return found
    known = found.seconds[~np.isnan(found.seconds)]
    if len(known) and np.ptp(known // DAY) == 0:
        remarks.append(f"no date is kept: {shown(found.doubt)} reads in two ways (see --date-order)")
        return replace(found, dated=False)
    row = next((row for row, cell in enumerate(cells) if found.doubt in cell), 0)
    raise FileError(
        f"{table.where(row)}: the order of day and month in {shown(found.doubt)} is unclear. "
        "Give it: --date-order dmy, mdy or ymd."
    )
