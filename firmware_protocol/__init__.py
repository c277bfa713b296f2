"""The serial protocol between a sensor board and its host: bytes to messages and back, with no I/O."""

from firmware_protocol.board import MAX_SENSORS, Board, Durations, Kind, Phase, Sensor

__all__ = ["MAX_SENSORS", "Board", "Durations", "Kind", "Phase", "Sensor"]
