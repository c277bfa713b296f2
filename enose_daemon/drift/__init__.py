"""Classifiers and calibration: arrays in, arrays out."""

from enose_daemon.drift.answers import Answer, Drift, Status, Verdict
from enose_daemon.drift.classifier import ALGORITHM_VERSION, DEFAULT_METHOD, METHOD_NAMES, DriftClassifier
from enose_daemon.drift.method import DriftError
from enose_daemon.drift.published import solve_odcm
from enose_daemon.drift.validation import left_out

__all__ = [
    "ALGORITHM_VERSION",
    "DEFAULT_METHOD",
    "METHOD_NAMES",
    "Answer",
    "Drift",
    "DriftClassifier",
    "DriftError",
    "Status",
    "Verdict",
    "left_out",
    "solve_odcm",
]
