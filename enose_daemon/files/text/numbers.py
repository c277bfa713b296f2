"""Numbers as people and instruments write them: either decimal sign, grouped thousands, a unit alongside."""

import math
import re
import unicodedata
from collections.abc import Iterable

from enose_daemon.files.limits import FileError, shown

UNIT = (
    r"(?i:[kmg]?(?:ohms?|ω)|[mμu]?v|volts?|[mμun]a|pp[mbt]|[kmμ]?hz|[mμu]g/m3|counts?|raw|adc|lsb|bits?|a\.?u\.?"
    r"|[mμun]?s|m?secs?|(?:milli)?seconds?|min|minutes?|h|hours?|(?:°|deg ?)?[cfk]|%(?: ?rh)?"
    r"|[hk]?pa|m?bar|m?l/min|sccm)"
)
# What instruments, R, pandas and spreadsheets print for a reading that they lack.
_MISSING = re.compile(
    r"|[-+]?(?:nan|inf|infinity|∞)|n\.?/?[ad]\.?|null|none|ovf|err|error|[-–—?]+|#[a-z/0]+[!?]?", re.I
)


def _pattern(point: str, group: str) -> re.Pattern[str]:
    digits = rf"(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+)(?:[{point}]\d*)?|[{point}]\d+"
    return re.compile(rf"(\()?([-+]?)({digits})([eE][-+]?\d+)?(?(1)\)|(-?)) ?({UNIT})?")


_WRITTEN = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# This many cells that agree, with none against, settle the decimal sign.
PROOF = 100
_OTHER = {".": ",", ",": "."}


def plain(text: str) -> str:
    """Without full-width forms, odd spaces or the typographic minus."""
    return (text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")).strip()


def words(text: str) -> list[str]:
    """`SampleID_2` gives sample, id, 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", plain(text)).casefold())


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(plain(cell)))


def unit_of(cell: str) -> str | None:
    """The unit beside a number, empty if it has none, and None if the cell is no number."""
    if cell.isdecimal() or cell.replace(",", ".").replace(".", "", 1).isdecimal():
        return ""
    cell = plain(cell)
    match = _WRITTEN["."].fullmatch(cell) or _WRITTEN[","].fullmatch(cell)
    return match and (match[6] or "")


def is_number(cell: str) -> bool:
    return unit_of(cell) is not None


def number(cell: str, decimal: str = ".", unit: str = "") -> float | None:
    """NaN if the cell says that there is no value; None if it is no number, or is in another unit than its column."""
    cell = plain(cell)
    for sign in decimal, _OTHER[decimal]:
        if match := _WRITTEN[sign].fullmatch(cell):
            bracket, minus, digits, exponent, trailing, written_unit = match.groups("")
            value = float(minus + re.sub(rf"[^\d{sign}]", "", digits).replace(",", ".") + exponent)
            return None if written_unit not in ("", unit) else -value if bracket or trailing else value
    return math.nan if _MISSING.fullmatch(cell) else None


def cell_value(cell: str, decimal: str = ".", unit: str = "") -> float:
    """As `number`, but quick for plain cells, and fit for an array: infinity stands for None."""
    if decimal == "." and "_" not in cell:
        try:
            return value if math.isfinite(value := float(cell)) else math.nan
        except ValueError:
            pass
    found = number(cell, decimal, unit)
    return math.inf if found is None else found


def decimal_sign(name: str, cells: Iterable[tuple[int, str]], separator: str | None) -> str:
    """From the cells, with their lines, that only one sign can explain. 1,234 and 1.234 are explained by both."""
    proven: dict[str, int] = {}
    doubtful: dict[str, tuple[int, str]] = {}
    for line, cell in cells:
        if "." in cell or "," in cell:
            fits = [sign for sign, pattern in _WRITTEN.items() if pattern.fullmatch(plain(cell))]
            if len(fits) == 1:
                proven[fits[0]] = proven.get(fits[0], 0) + 1
            elif fits:
                doubtful.setdefault("," if "," in cell else ".", (line, cell))
            if len(proven) == 1 and sum(proven.values()) >= PROOF:
                break
    usual = max(proven, key=proven.__getitem__, default=None)
    if usual and (len(proven) == 1 or _OTHER[usual] not in doubtful):
        return usual
    # Only a file with semicolons is likely to come from where a point groups thousands.
    if not proven and "," not in doubtful and (separator != ";" or not doubtful):
        return "."
    line, cell = min(doubtful.values())
    raise FileError(
        f"{name}, line {line}: {shown(cell)} could hold a decimal sign or a thousands separator. "
        "Give the file's decimal sign: --decimal . or --decimal ,"
    )
