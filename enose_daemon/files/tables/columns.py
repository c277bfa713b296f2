"""What each column of a table is for: from the options, else its name, else what it holds."""

import re
from dataclasses import dataclass, field

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.options import ReadOptions, flag
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.dates import Moments, as_clocks, from_number, has_clock, has_date, is_moment
from enose_daemon.files.text.grid import spread
from enose_daemon.files.text.numbers import plain, words

_TIME = (
    "t|time|times|timestamp|stamp|datetime|date|clock|elapsed|relative|rel|epoch|unix|utc|local|uptime|pc|host|system"
    "|s|sec|secs|seconds?|ms|msec|millis|milliseconds?|us|micros|min|minutes?|hours?|in|at|measured|created|started"
    "|zeit|datum|temps|tiempo|tempo|fecha|hora|waktu|detik|czas|время|时间|時間|시간"
)
# A name is matched whole, as its words joined by spaces. The first role that fits is taken.
NAMES = {
    "time": rf"(?!(?:s|in|at|min|pc)$)(?:{_TIME})(?: (?:{_TIME}))*|x value",
    "phase": r"(?:\w+ )?(?:phase|fase|stage|state|step|mode|status|event|marker|valve|pump|阶段)(?: name| id)?",
    "label": r"(?:\w+ )?(?:labels?|class|classes|category|target|kelas|classe|clase|klasse|标签|类别)(?: name| id)?",
    "smell": r"(?:sample |gas )?(?:gas|odou?r|smell|aroma|analyte|substance|type|name|quality|sample|y)",
    "group": r"(?:group|batch|bottle|lot|session|day)(?: id| no| number| name)?",
    "run": r"(?:run|trial|cycle|measurement|experiment|repetition)(?: id| no| number)?|(?:sample )?id|file ?(?:name)?",
    "index": r"index|idx|row|seq|sequence|frame|unnamed \d+|(?:serial|sample|row|s) (?:no|number|index)|.+ id|序号",
    "note": r"notes?|comments?|remarks?|description",
    "purpose": r"purpose",
    "excluded": r"excluded",
    "condition": (
        r"(?:.* )?(?:temp|temperatur[ea]?|hum|humi|humid|humidity|humedad|umidade|rh|r h|pres|press|pressure|flow"
        r"|flowrate|altitude|dew ?point|battery|heater|fan"
        r"|latitude|longitude|elevation|suhu|kelemba[bp]an|温度|湿度|температура|влажность)"
        r"(?: .*)?|conc|concentration|flags|crc|checksum"
    ),
}
_NAMES = {role: re.compile(pattern) for role, pattern in NAMES.items()}
_CONDITION_UNIT = re.compile(r"(°|deg ?)[cf]|% ?rh|[hk]?pa|m?bar|m?l/min|sccm", re.IGNORECASE)
# Fewer rows than this may rise evenly by chance.
EVIDENT_ROWS = 6


@dataclass
class Columns:
    """Places from 0. `roles` holds those that were found of time, phase, label, group, run, note, purpose, excluded;
    date and clock (which may be the time's column too); and count, if the time is a mere count of the rows.
    """

    roles: dict[str, int] = field(default_factory=dict)
    sensors: list[int] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def title(table: Table, column: int) -> str:
    return table.header.names[column] or f"column {column + 1}"


def assign(table: Table, options: ReadOptions) -> Columns:
    found = Columns()
    given = {role: getattr(options, f"{role}_column") for role in ("time", "phase", "label", "group", "run")}
    for role, text in given.items():
        if text is not None and text.casefold() != "none":
            found.roles[role] = _column(table, text, f"{role}_column")
    chosen = _listed(table, options.columns) if options.columns else []
    taken = {*found.roles.values(), *chosen}
    guesses = {column: _role(table, column) for column in range(len(table.header.names)) if column not in taken}
    if given["time"] is None:
        _find_time(table, guesses, found.roles)
    for role in "phase", "label", "smell", "group", "run", "note", "purpose", "excluded":
        name = "label" if role == "smell" else role
        fitting = [column for column, guess in guesses.items() if guess == role]
        if fitting and given.get(name) is None:
            # `phase` goes before `pump`, and `label` before `predicted label`.
            found.roles.setdefault(name, min(fitting, key=lambda column: words(title(table, column)) != [name]))
    found.sensors = chosen or [column for column, guess in guesses.items() if guess == "sensor"]
    if not found.sensors:
        raise FileError(f"{table.grid.name}: no column looks like a sensor's. Name them with --columns. {_all(table)}")
    used = {*found.roles.values(), *found.sensors}
    if not chosen and (left := [title(table, c) for c, guess in guesses.items() if c not in used and guess != "empty"]):
        found.remarks.append(f"not taken as sensors (see --columns): {', '.join(left[:20])}")
    return found


def numbered_dates(table: Table, column: int) -> Moments | None:
    return from_number(table.numbers([column])[:, 0], "date" in table.header.names[column].casefold())


def _steady(steps: Floats) -> bool:
    """Whether a column counts or keeps time: it rises in nearly equal steps, but for some pauses and restarts."""
    if len(steps) < EVIDENT_ROWS - 1 or (usual := np.median(steps)) <= 0:
        return False
    if np.mean(np.abs(steps - usual) <= 0.3 * usual) >= 0.85:
        return True
    # A host's clock jitters. Unlike a sensor, it never falls back and never levels off.
    early, late = (np.median(half) for half in np.array_split(steps, 2))
    return bool(len(steps) >= 20 and np.mean(steps > 0) >= 0.98 and 0.6 * early < late < early / 0.6)


def _role(table: Table, column: int) -> str:
    name, numeric = table.header.names[column], column in table.numeric
    key = " ".join(words(name))
    role = next((role for role, pattern in _NAMES.items() if len(key) < 80 and pattern.fullmatch(key)), None)
    if not numeric:
        cells = as_clocks(name, table.sampled(column))
        if 2 * sum(map(is_moment, cells[:9])) > len(cells[:9]):
            return "time"
        # A named column with nothing in it is a dead sensor: leaving it out would make this another array.
        return role or ("text" if cells else "sensor" if name else "empty")
    if role and role not in ("smell", "phase"):
        return role
    if _CONDITION_UNIT.fullmatch(table.header.units[column] or table.numeric[column]):
        return "condition"
    if role or not name or name.isdigit() or "time" in key or column == next(iter(table.numeric)):
        values = table.numbers([column])[:, 0]
        known = values[np.isfinite(values)]
        if not name and 2 * len(known) < len(values):
            return "notes"
        steps = np.diff(known)
        # Unix time in whole seconds stands still for several rows.
        steady = _steady(steps) or (np.all(steps >= 0) and steps.any() and from_number(known, named_date=False))
        # `gas` and `state` name a sensor as often as a class or a phase, but these are small whole numbers.
        if role and np.all((known == np.rint(known)) & (np.abs(known) < 100)) and not steady:
            return role
        if steady and not re.search(r"\D\d", name) and len(table.numeric) > 1 and role != "phase":
            return "rising"
    return "sensor"


def _find_time(table: Table, guesses: dict[int, str], roles: dict[str, int]) -> None:
    written = [column for column, guess in guesses.items() if guess == "time" and column not in table.numeric]
    cells = {column: as_clocks(table.header.names[column], table.sampled(column)) for column in written}
    dates = [column for column in written if any(map(has_date, cells[column][:9]))]
    # A time in a few cells only is a note.
    clocks = [c for c in written if 2 * sum(map(has_clock, cells[c])) > len(spread(len(table.rows)))]
    named = [column for column, guess in guesses.items() if guess == "time" and column in table.numeric]
    rising = [column for column, guess in guesses.items() if guess == "rising"]
    # Beside a column of clock times, a numbered date is only the day.
    advancing = [
        c for c in named if _advances(_steps(table, c)) and not (clocks and words(title(table, c)) == ["date"])
    ]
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
            if guesses.get(column) == "sensor" and len(np.unique(table.numbers([column]))) <= 2:
                guesses[column] = "switch"


def _steps(table: Table, column: int) -> Floats:
    values = table.numbers([column])[:, 0]
    return np.diff(values[np.isfinite(values)])


def _advances(steps: Floats) -> bool:
    """Nearly always one way: `t` is also a name for the temperature."""
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(down == len(steps) or (up >= 4 * down and 1000 * up >= len(steps)))


def _column(table: Table, text: str, option: str) -> int:
    if (column := _lookup(table, text)) is None:
        raise FileError(f"{table.grid.name}: {flag(option)} {shown(text)} names no column. {_all(table)}")
    return column


def _lookup(table: Table, text: str) -> int | None:
    header, key = table.header, words(text)
    for column, (name, unit) in enumerate(zip(header.names, header.units, strict=True)):
        if name and (name == plain(text) or (key and key in (words(name), words(f"{name} {unit}")))):
            return column
    place = 0
    if re.fullmatch(r"[0-9]{1,5}", text := text.strip()):
        place = int(text)
    elif re.fullmatch(r"[A-Z]{1,3}", text):
        place = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(text)))
    return place - 1 if 0 < place <= len(header.names) else None


def _listed(table: Table, text: str) -> list[int]:
    columns: list[int] = []
    for item in filter(str.strip, text.split(",")):
        ends = [(item[: dash.start()], item[dash.end() :]) for dash in re.finditer("[-:]", item)]
        spans = [(_lookup(table, first), _lookup(table, last)) for first, last in [(item, item), *ends]]
        span = next((range(a, b + 1) for a, b in spans if a is not None and b is not None and a <= b), None)
        columns += span or [_column(table, item, "columns")]
    return list(dict.fromkeys(columns))


def _all(table: Table) -> str:
    names = table.header.names
    if not any(names):
        return f"The file has columns 1 to {len(names)}, without names."
    return f"The columns are {', '.join(map(shown, names[:20]))}{' and more' * (len(names) > 20)}."
