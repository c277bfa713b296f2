"""The serial link to a board, and the measurement cycle."""

from enose_daemon.instrument.instrument import Instrument
from enose_daemon.instrument.interface import (
    CANCELLED,
    CONNECTED,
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
    "Busy",
    "Instrument",
    "InstrumentError",
    "LineSettings",
    "Listener",
    "NotConnected",
    "Status",
]
