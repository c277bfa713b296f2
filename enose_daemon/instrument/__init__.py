"""The serial link to a board, and the measurement cycle."""

from enose_daemon.instrument.cycle import frame_limit
from enose_daemon.instrument.dividers import DividerSettings
from enose_daemon.instrument.instrument import Instrument
from enose_daemon.instrument.interface import (
    CANCELLED,
    CONNECTED,
    Action,
    Busy,
    InstrumentError,
    Listener,
    NotConnected,
    Status,
)
from enose_daemon.instrument.settings import LineSettings

__all__ = [
    "CANCELLED",
    "CONNECTED",
    "Action",
    "Busy",
    "DividerSettings",
    "Instrument",
    "InstrumentError",
    "LineSettings",
    "Listener",
    "NotConnected",
    "Status",
    "frame_limit",
]
