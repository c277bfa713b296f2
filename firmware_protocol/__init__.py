"""The serial protocol between a sensor board and its host: bytes to messages and back, with no I/O."""

from firmware_protocol.board import MAX_SENSORS, Board, Durations, Kind, Phase, Sensor
from firmware_protocol.framing import MAX_LINE, SEQUENCES, VERSION, Decoder, Encoder, seal
from firmware_protocol.messages import (
    HOST_TIMEOUT_S,
    MAX_PHASE_S,
    MAX_RUN,
    Abort,
    Boot,
    Channel,
    Command,
    End,
    Frame,
    Hello,
    Identity,
    Message,
    Ping,
    Start,
    State,
)
from firmware_protocol.words import read_readings

__all__ = [
    "HOST_TIMEOUT_S",
    "MAX_LINE",
    "MAX_PHASE_S",
    "MAX_RUN",
    "MAX_SENSORS",
    "SEQUENCES",
    "VERSION",
    "Abort",
    "Board",
    "Boot",
    "Channel",
    "Command",
    "Decoder",
    "Durations",
    "Encoder",
    "End",
    "Frame",
    "Hello",
    "Identity",
    "Kind",
    "Message",
    "Phase",
    "Ping",
    "Sensor",
    "Start",
    "State",
    "read_readings",
    "seal",
]
