"""What a column's name says that it is for."""

import re
from functools import lru_cache

from enose_daemon.files.text.numbers import words

_TIME = (
    "t|time|times|timestamp|stamp|datetime|date|clock|elapsed|relative|rel|epoch|unix|utc|local|uptime|pc|host|system"
    "|s|sec|secs|seconds?|ms|msec|millis|milliseconds?|us|micros|min|minutes?|hours?|in|at|measured|created|started"
    "|zeit|datum|temps|tiempo|tempo|fecha|hora|waktu|detik|czas|время|时间|時間|시간"
)
# A name is matched whole, as its words joined by spaces. The first role that fits is taken.
_ROLES = {
    "time": rf"(?!(?:s|in|at|min|pc)$)(?:{_TIME})(?: (?:{_TIME}))*|x value|real time clock|time(?:stamp)? since .*",
    # What another program made of the readings.
    "other": r"(?:.* )?(?:pred|predicted|prediction|detected|estimated|confidence|probability)(?: .*)?",
    "heater_step": r"(?:.* )?(?:gas ?(?:index|idx)|(?:heater|profile) ?(?:\w+ )?(?:step|index|idx)(?: index| no)?)",
    "phase": r"(?:\w+ )?(?:phase|fase|stage|state|step|mode|status|event|marker|valve|pump|阶段)(?: name| id)?",
    "label": r"(?:\w+ ){0,2}(?:labels?|class|classes|category|annotation|kelas|classe|clase|klasse|标签|类别)"
    r"(?: [a-z]+|tag|name|id)?|(?:\w+ )?target(?: name| id)?",
    "smell": r"(?:sample |gas )?(?:gas|odou?r|smell|aroma|analyte|substance|type|name|quality|sample|y)",
    "lot": r"lot(?: id| no| number| name)?",
    "group": r"(?:group|batch|bottle|session|day)(?: id| no| number| name)?",
    "sample_id": r"sample ?id",
    "run": r"(?:run|trial|cycle|measurement|experiment|repetition)(?: id| no| number)?|id|file ?(?:name)?",
    "index": r"index|idx|row|line|seq|sequence|frame|unnamed \d+"
    r"|(?:serial|sample|row|s) (?:no|number|index)|.+ id|序号",
    "note": r"notes?|comments?|remarks?|description",
    "amount": r"amount|dose|ppmv|conc(?:entration)?(?: pp[mb]v?)?",
    **{role: role for role in ("purpose", "excluded", "operator", "assay", "expected")},
    # The last word says what a column is, whichever sensor the words before it name.
    "status": r"(?:.* )?(?:status|state|flags?|error|err|code|valid|stable|enabled|accuracy|idx|crc|checksum)"
    r"|(?!(?:.* )?(?:t?voc|nox|iaq|quality|odou?r) index).* index",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}
_APPARATUS = re.compile(r"\b(?:flow|flowrate|altitude|battery|heater|fan|latitude|longitude|elevation|setpoint|rssi)\b")
_FLOW_UNIT = re.compile(r"m?l/min|sccm", re.IGNORECASE)

_GAS_SENSOR = re.compile(
    r"\b(?:(?:mq|tgs|mics|gm|mp|sgp|bme|ccs|ens|wsp|ms|sp|ze|me|mg|smd|zmod) \d+|(?:no|so|co|o|h|nh|ch) [2-4]|c \d h"
    r"|e?co|no|nox|[bt]?vocs?|hcho|lpg|eth|gas\w*|smoke|ammonia|hydrogen|oxygen|odou?r|iaq|qcm|pid|mox|resistance"
    r"|[km]?ohms?|pp[mb]|\w{2,}(?:ane|ene|ol|one|ide|hyde))\b"
)
_GAS_UNIT = re.compile(r"[kmg]?(?:ohms?|ω)|pp[mbt]", re.IGNORECASE)
_CHANNEL = re.compile(r"\b(?:sensor|channel|ch|adc|analog|raw|volts?|voltage|value|reading|signal|rs|ratio|air)\b")
_NUMBERED = re.compile(r"[a-z]{1,8} \d+")


# The files of a folder have the same names.
@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    return " ".join(words(name[:120]))


@lru_cache(maxsize=1024)
def role_of(name: str) -> str | None:
    key = key_of(name)
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(key)), None)


def is_apparatus(name: str, unit: str) -> bool:
    return bool(_APPARATUS.search(key_of(name)) or _FLOW_UNIT.fullmatch(unit))


def names_gas_sensor(name: str, unit: str) -> bool:
    """By a part number, a gas or a unit. Such a column is a sensor's however it behaves: it may be dead, or coarse."""
    key = key_of(name)
    # Alone, `No` numbers the rows and `NO` is a gas. `CH2` is a channel.
    if (key == "no" and name != "NO") or re.fullmatch(r"ch \d+|control|protocol|zone|done|side|scene", key):
        return False
    return bool(_GAS_UNIT.fullmatch(unit) or _GAS_SENSOR.search(key))


def names_channel(name: str, unit: str) -> bool:
    """As sensors are named, if only by a number or a letter."""
    key = key_of(name)
    return names_gas_sensor(name, unit) or len(key) == 1 or bool(_CHANNEL.search(key) or _NUMBERED.search(key))
