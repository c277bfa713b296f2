"""What boards print and files hold, read and judged in one way for both. No I/O."""

from enose_daemon.lines.conditions import Quantity, condition_of
from enose_daemon.lines.error_codes import find_error_codes, may_be_error_code
from enose_daemon.lines.fields import CELL, TIMESTAMP, Field, NamedLine, parse_named, reading_of
from enose_daemon.lines.moments import Log, Moment, MomentAssembler, is_log, read_log

__all__ = [
    "CELL",
    "TIMESTAMP",
    "Field",
    "Log",
    "Moment",
    "MomentAssembler",
    "NamedLine",
    "Quantity",
    "condition_of",
    "find_error_codes",
    "is_log",
    "may_be_error_code",
    "parse_named",
    "read_log",
    "reading_of",
]
