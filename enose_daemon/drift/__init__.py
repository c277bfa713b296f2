"""Classifiers and calibration: arrays in, arrays out."""

from enose_daemon.drift.answers import Action, Answer, Cause, Drift, NextStep, Outcome, Status, Verdict, Verification
from enose_daemon.drift.classifier import ALGORITHM_VERSION, DEFAULT_METHOD, METHOD_NAMES, DriftClassifier
from enose_daemon.drift.method import DriftError
from enose_daemon.drift.published import solve_odcm
from enose_daemon.drift.validation import LeftOut, left_out, left_out_answers

__all__ = [
    "ALGORITHM_VERSION",
    "DEFAULT_METHOD",
    "METHOD_NAMES",
    "Action",
    "Answer",
    "Cause",
    "Drift",
    "DriftClassifier",
    "DriftError",
    "LeftOut",
    "NextStep",
    "Outcome",
    "Status",
    "Verdict",
    "Verification",
    "left_out",
    "left_out_answers",
    "solve_odcm",
]
