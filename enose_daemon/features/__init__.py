"""Curves to features and quality flags, with no I/O."""

from enose_daemon.features.extraction import Features, Flag, extract
from enose_daemon.features.recording import Floats, Recording

__all__ = ["Features", "Flag", "Floats", "Recording", "extract"]
