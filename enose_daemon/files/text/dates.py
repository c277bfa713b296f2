"""Dates and clock times, in the spellings that loggers and spreadsheets use."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from functools import lru_cache

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.text.numbers import plain

EPOCH = datetime(1970, 1, 1)
DAY = 86400.0
# A spreadsheet counts days from the end of 1899; this is 1 January 1970.
SERIAL_EPOCH = 25569

_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?", re.ASCII)
# A zone given by its name, such as IST, is taken as the lab's own.
_CLOCK = re.compile(
    r"(?<![\d:])T?(\d{1,3}):(\d\d?)(?::(\d\d?))?(?:[.,:](\d+))?(?: ?([AP])\.?M\.?)?"
    r"(?: ?(Z|UTC|GMT)?([-+]\d\d(?::?\d\d)?)?)(?-i: ?(?:[A-Z]{1,3}T|WIB)$)?",
    re.IGNORECASE,
)
_POINTED = re.compile(r"\d\d?\.\d\d\.\d\d(?:[.,]\d+)?")
# From loggers that avoid colons: 20240131_174942, 2024-01-31 17-49-42.
_NO_COLONS = re.compile(r"^(\d{8}|\d{1,4}[-./]\d\d?[-./]\d{1,4})[T_ -](\d\d)[-.]?(\d\d)[-.]?(\d\d)")
_CERTAIN = (
    "%Y %m %d",
    "%Y%m%d",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%d %b %y",
    "%a %b %d %Y",
    "%a %d %b %Y",
)
_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}


@dataclass(frozen=True, eq=False)
class Moments:
    """Seconds since 1970 if `dated`, and NaN for a cell that is no time. `doubt` is a date that reads in two ways."""

    seconds: Floats
    dated: bool = False
    zone: timezone | None = None
    doubt: str | None = None

    def at(self, row: int) -> datetime | None:
        if not self.dated or self.doubt or not 0 <= self.seconds[row] < 1e11:
            return None
        moment = EPOCH + timedelta(seconds=float(self.seconds[row]))
        return moment if self.zone is None else moment.replace(tzinfo=UTC).astimezone(self.zone)


def as_clocks(name: str, cells: list[str]) -> list[str]:
    """Some countries write 18.05.30 for a time. Only the column's name tells it from a date."""
    if re.fullmatch(r"time|waktu|jam|zeit|uhrzeit|aika|ora", name, re.IGNORECASE):
        return [cell.replace(".", ":", 2) if _POINTED.fullmatch(cell) else cell for cell in cells]
    return cells


def has_clock(cell: str) -> bool:
    return _split(cell)[1] is not None


def has_date(cell: str) -> bool:
    return bool(_days(_split(cell)[0]))


def possible_days(text: str) -> set[date]:
    """Each day that the text can mean: none if it is no date, and two for 03/04/2031."""
    return {(EPOCH + timedelta(seconds=start)).date() for start in _days(_split(text)[0]).values()}


def is_moment(cell: str) -> bool:
    date, clock = _split(cell)
    return bool(_days(date)) if date else clock is not None


def date_in(text: str) -> datetime | None:
    """A date within a title, if it has its year first and so reads in one way only."""
    found = re.search(
        r"(?<!\d)(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?(?:[ T,]+\d\d?:\d\d[\d:.]*(?:Z|[-+]\d\d:\d\d| ?[AP]M)?)?", text
    )
    return found and moments([found[0]], None).at(0)


def from_number(values: Floats, named_date: bool) -> Moments | None:
    """Dates from about 2000 to 2096: as Unix time in s, ms, µs or ns, or as a spreadsheet's days."""
    values = np.where(np.isfinite(values), values, np.nan)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for each in 1.0, 1e3, 1e6, 1e9:
        if low / each > 1e9 and high / each < 4e9:
            return Moments(values / each, dated=True, zone=UTC)
    # A board's clock passes through the same numbers as days do, so only a column named a date, or tiny steps, will do.
    if low > 36526 and high < 73050 and (named_date or high - low < 0.001 * len(values)):
        return Moments(np.round((values - SERIAL_EPOCH) * DAY, 3), dated=True)
    return None


def moments(cells: list[str], order: str | None) -> Moments:
    if all(map(_ISO.fullmatch, cells)):
        with suppress(ValueError):
            return Moments(np.array(cells, dtype="datetime64[us]").astype(np.int64) / 1e6, dated=True)
    parts = [_split(cell) for cell in cells]
    dates = {date: days for date in dict.fromkeys(date for date, _ in parts) if (days := _days(date))}
    orders = [order] if order else [each for each in _ORDERS if all(each in days for days in dates.values())]
    doubt = next(
        (date for date, days in dates.items() if len({days[each] for each in orders if each in days}) != 1), None
    )
    start = {date: days.get((orders or ["dmy"])[0], np.nan) for date, days in dates.items()} or {"": 0.0}
    clocks = [clock for _, clock in parts if clock]
    # Without a date, 05:30 is minutes and seconds, unless it stands for several rows.
    brief = not dates and len({clock[0] for clock in clocks}) == len(clocks)
    seconds = np.array([start.get(date, np.nan) + _seconds(clock, brief, bool(dates)) for date, clock in parts])
    zone = None
    if clocks and (clocks[0][6] or clocks[0][7]):
        zone = timezone(timedelta(seconds=_offset(clocks[0])))
    if not dates:
        seconds = _past_midnight(seconds)
    return Moments(seconds, bool(dates), zone, doubt)


def _past_midnight(seconds: Floats) -> Floats:
    return seconds + DAY * np.cumsum(np.diff(seconds, prepend=seconds[:1]) < -DAY / 2)


def _split(cell: str) -> tuple[str, re.Match[str] | None]:
    cell = _NO_COLONS.sub(r"\1 \2:\3:\4", plain(cell)[:64].removeprefix("0 days "))
    clock = _CLOCK.search(cell) or _CLOCK.search(cell.replace("T", " "))
    return (cell[: clock.start()] + " " + cell[clock.end() :] if clock else cell).strip(" ,[]T"), clock


@lru_cache(maxsize=1024)
def _days(date: str) -> dict[str, float]:
    """The start of the day, in seconds since 1970, for each order in which the date can be read."""
    spaced = " ".join(re.findall(r"\d+|[A-Za-z]{3,}", date))
    if not re.fullmatch(r"\d{8}|(\w+ ){2,3}\d+", spaced) or re.search(
        r"\b[A-Za-z]{1,2}\b|\d[A-Za-z]\d|^[A-Za-z]\d", date
    ):
        return {}
    if (day := _parsed(spaced, _CERTAIN)) is not None:
        return dict.fromkeys(_ORDERS, day)
    # Nobody puts the month first between points, or a short year first between slashes.
    orders = ["dmy"] if "." in date else ["dmy", "mdy"] if "/" in date else list(_ORDERS)
    return {order: day for order in orders if (day := _parsed(spaced, _ORDERS[order])) is not None}


def _parsed(text: str, formats: tuple[str, ...]) -> float | None:
    for form in formats:
        with suppress(ValueError):
            return (datetime.strptime(text, form) - EPOCH).total_seconds()
    return None


def _seconds(clock: re.Match[str] | None, brief: bool, dated: bool) -> float:
    if clock is None:
        return 0.0 if dated else np.nan
    first, second, fraction = int(clock[1]), int(clock[2]), float(f"0.{clock[4] or 0}")
    if clock[3] is None and not clock[5] and (brief or clock[4]):
        return 60 * first + second + fraction
    hours = first % 12 + 12 * (clock[5].upper() == "P") if clock[5] else first
    return 3600 * hours + 60 * second + int(clock[3] or 0) + fraction - _offset(clock)


def _offset(clock: re.Match[str]) -> int:
    zone = (clock[7] or "+00").replace(":", "")
    return int(f"{zone[0]}1") * (3600 * (int(zone[1:3]) % 24) + 60 * (int(zone[3:] or 0) % 60))
