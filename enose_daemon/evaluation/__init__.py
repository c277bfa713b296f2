"""Scoring methods on labelled runs: replay in time order, leaving out, and the paper's protocol."""

from enose_daemon.evaluation.inputs import labelled
from enose_daemon.evaluation.model import UNCALIBRATED
from enose_daemon.evaluation.plan import Plan, evaluate
from enose_daemon.evaluation.replay import Rules, replay, serve
from enose_daemon.evaluation.report import Report
from enose_daemon.evaluation.runs import Runs, in_batches
from enose_daemon.evaluation.scores import Answers, balanced_accuracy, confusion, wilcoxon

__all__ = [
    "UNCALIBRATED",
    "Answers",
    "Plan",
    "Report",
    "Rules",
    "Runs",
    "balanced_accuracy",
    "confusion",
    "evaluate",
    "in_batches",
    "labelled",
    "replay",
    "serve",
    "wilcoxon",
]
