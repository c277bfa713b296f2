"""Curves to features, fingerprints and quality flags, with no I/O."""

from enose_daemon.features.conditions import unusual_conditions
from enose_daemon.features.extraction import Features, Flag, extract
from enose_daemon.features.fingerprints import (
    COLUMNS,
    FINGERPRINT_VERSION,
    TRANSFORMS,
    fingerprint,
    fingerprint_of_ratios,
    usual_test_s,
)
from enose_daemon.features.leakage import giveaway_channels
from enose_daemon.features.recording import Floats, Recording

__all__ = [
    "COLUMNS",
    "FINGERPRINT_VERSION",
    "TRANSFORMS",
    "Features",
    "Flag",
    "Floats",
    "Recording",
    "extract",
    "fingerprint",
    "fingerprint_of_ratios",
    "giveaway_channels",
    "unusual_conditions",
    "usual_test_s",
]
