"""What each column of a table is for: from the options, else its name, else what it holds."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import NoSensors
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.tables.behaviour import SMALL, is_whole, keeps_time
from enose_daemon.files.tables.names import is_apparatus, key_of, role_of
from enose_daemon.files.tables.selection import all_columns, chosen_column, chosen_columns, is_none
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.dates import Moments, as_clocks, from_number, has_clock, has_date, is_moment
from enose_daemon.files.text.grid import spread
from enose_daemon.files.text.numbers import is_missing, is_number
from enose_daemon.lines import condition_of

# Columns that say something about the run, each named as the field of ImportedRun that it fills.
DESCRIBING = ("label", "group", "note", "purpose", "excluded", "operator", "assay", "sample_id", "lot", "expected")
# The files of a folder have the same names.
_condition_of = lru_cache(maxsize=1024)(condition_of)


@dataclass
class Columns:
    """Places from 0. `roles` holds those that were found of time, phase, run, amount and DESCRIBING;
    date and clock (which may be the time's column too); and count, if the time is a mere count of the rows.
    """

    roles: dict[str, int] = field(default_factory=dict)
    sensors: list[int] = field(default_factory=list)
    conditions: list[int] = field(default_factory=list)
    # Named columns of text whose purpose is unknown.
    texts: list[int] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def assign(table: Table, options: ReadOptions) -> Columns:
    found = Columns()
    given = {role: getattr(options, f"{role}_column") for role in ("time", "phase", "label", "group", "run", "amount")}
    for role, text in given.items():
        if (column := chosen_column(table, text, f"{role}_column")) is not None:
            found.roles[role] = column
    chosen = chosen_columns(table, options.columns, "columns")
    conditions = chosen_columns(table, options.conditions, "conditions")
    taken = {*found.roles.values(), *chosen, *conditions}
    guesses = {column: guess(table, column) for column in range(len(table.header.names)) if column not in taken}
    if given["time"] is None:
        _find_time(table, guesses, found.roles)
    _find_roles(table, guesses, found.roles, [role for role, text in given.items() if text is not None])
    found.sensors = chosen or [column for column, role in guesses.items() if role == "sensor"]
    if not found.sensors:
        raise NoSensors(
            f"{table.grid.name}: no column looks like a sensor's. Name them with --columns. {all_columns(table)}"
        )
    free = [column for column in guesses if column not in found.roles.values()]
    # `t` is the temperature where it is not the time.
    ambient = [c for c in free if guesses[c] in ("condition", "time") and _is_condition(table, c)]
    found.conditions = conditions or ([] if is_none(options.conditions) else ambient)
    found.texts = [column for column in free if guesses[column] == "text" and table.header.names[column]]
    used = {*found.sensors, *found.conditions}
    if not chosen and (left := [table.title(c) for c in free if c not in used and guesses[c] != "empty"]):
        found.remarks.append(f"not taken as sensors (see --columns): {', '.join(left[:20])}")
    if not chosen and not conditions and table.header.line is None:
        found.remarks.append("no header, so a temperature or humidity would pass for a sensor (see --conditions)")
    return found


def numbered_dates(table: Table, column: int) -> Moments | None:
    return from_number(table.column(column), "date" in table.header.names[column].casefold())


def guess(table: Table, column: int) -> str:
    name = table.header.names[column]
    role = role_of(name)
    if column not in table.numeric:
        cells = as_clocks(name, table.sampled(column))
        if 2 * sum(map(is_moment, cells[:9])) > len(cells[:9]):
            return "time"
        if role or cells or (name and _has_words(table, column)):
            return role or "text"
        if not name:
            return "empty"
    # `gas` names a sensor as often as a class.
    if role and role != "smell":
        return role
    if is_apparatus(name, table.unit(column)):
        return "other"
    if _is_condition(table, column):
        return "condition"
    if role or not name or name.isdigit() or "time" in name.casefold() or column == next(iter(table.numeric)):
        values = table.column(column)
        known = values[~np.isnan(values)]
        if not name and 2 * len(known) < len(values):
            return "other"
        steps = np.diff(known)
        # Unix time in whole seconds stands still for several rows.
        steady = keeps_time(steps) or (np.all(steps >= 0) and steps.any() and from_number(known, named_date=False))
        if role and not steady and is_whole(known) and np.all(np.abs(known) < 100) and len(np.unique(known)) <= SMALL:
            return role
        if steady and not re.search(r"\D\d", name) and len(table.numeric) > 1:
            return "rising"
    # A named column with nothing in it is a dead sensor: leaving it out would make this another array.
    return "sensor"


def _has_words(table: Table, column: int) -> bool:
    """In a few cells, which the sample has missed."""
    cells = [cell for cell in set(table.texts(column)) if not is_missing(cell)]
    return 2 * sum(map(is_number, cells)) < len(cells)


def _is_condition(table: Table, column: int) -> bool:
    name = table.header.names[column]
    # Only names of one letter matter: `H` is no humidity beside `F` and `G`.
    among = tuple(other for other in table.header.names[:300] if len(other) == 1) if len(name) < 12 else ()
    readable = column in table.numeric or not table.sampled(column)
    return readable and _condition_of(name, table.unit(column), among) is not None


def _find_roles(table: Table, guesses: dict[int, str], roles: dict[str, int], given: list[str]) -> None:
    def preference(column: int, role: str) -> tuple[bool, bool, bool]:
        # One that holds anything; `phase` before `pump`; a label's name before its number.
        return not any(table.texts(column)), key_of(table.title(column)) != role, column in table.numeric

    for role in "phase", "run", "amount", *DESCRIBING, "smell":
        name = "label" if role == "smell" else role
        fitting = [column for column, guessed in guesses.items() if guessed == role]
        if fitting and name not in given and name not in roles:
            roles[name] = min(fitting, key=lambda column: preference(column, name)) if fitting[1:] else fitting[0]
    for name, stand_in in ("group", "lot"), ("run", "sample_id"):
        if stand_in in roles and name not in given:
            roles.setdefault(name, roles[stand_in])


def _find_time(table: Table, guesses: dict[int, str], roles: dict[str, int]) -> None:
    written = [column for column, role in guesses.items() if role == "time" and column not in table.numeric]
    cells = {column: as_clocks(table.header.names[column], table.sampled(column)) for column in written}
    dates = [column for column in written if any(map(has_date, cells[column][:9]))]
    # A time in a few cells only is a note.
    clocks = [c for c in written if 2 * sum(map(has_clock, cells[c])) > len(spread(len(table.rows)))]
    named = [column for column, role in guesses.items() if role == "time" and column in table.numeric]
    rising = [column for column, role in guesses.items() if role == "rising"]
    # Beside a column of clock times, a numbered date is only the day.
    advancing = [c for c in named if _advances(_steps(table, c)) and not (clocks and key_of(table.title(c)) == "date")]
    # Among columns without a telling name, a row count is the last choice.
    counts = [column for column in rising if np.median(_steps(table, column)) == 1]
    rising.sort(key=counts.__contains__)
    if candidates := advancing + clocks + rising:
        roles["time"] = candidates[0]
        if candidates[0] in counts:
            roles["count"] = candidates[0]
    dates += [column for column in named if numbered_dates(table, column)]
    if dates:
        roles["date"] = dates[0]
        if clocks and dates[0] in written and dates[0] not in clocks:
            roles["clock"] = clocks[0]
    if rising and table.header.line is None:
        # Before the time, a logger prints the states of its pump and valves.
        for column in range(roles["time"]):
            if guesses.get(column) == "sensor" and len(np.unique(table.column(column))) <= 2:
                guesses[column] = "other"


def _steps(table: Table, column: int) -> Floats:
    values = table.column(column)
    return np.diff(values[~np.isnan(values)])


def _advances(steps: Floats) -> bool:
    """Nearly always one way: `t` is also a name for the temperature."""
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(down == len(steps) or (up >= 4 * down and 1000 * up >= len(steps)))
