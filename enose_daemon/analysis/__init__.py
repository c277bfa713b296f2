"""Conformity to a standard, amounts, the daily check and replicates: arrays in, results out."""

from enose_daemon.analysis.conformity import DEFAULT_FALSE_ALARM_RATE, FALSE_ALARM_RATES, Conformity
from enose_daemon.analysis.guard import Baselines
from enose_daemon.analysis.loading import load
from enose_daemon.analysis.quantity import MIN_AMOUNTS, Quantifier
from enose_daemon.analysis.reference_check import MIN_REFERENCE_RUNS, check_reference
from enose_daemon.analysis.replicates import combine_conformity, combine_identity, combine_quantity
from enose_daemon.analysis.results import (
    ConformityResult,
    ConformityValidation,
    IdentityResult,
    QuantityResult,
    QuantityValidation,
    ReferenceCheck,
)
from enose_daemon.analysis.runs import MAX_RUNS, MIN_RUNS

__all__ = [
    "DEFAULT_FALSE_ALARM_RATE",
    "FALSE_ALARM_RATES",
    "MAX_RUNS",
    "MIN_AMOUNTS",
    "MIN_REFERENCE_RUNS",
    "MIN_RUNS",
    "Baselines",
    "Conformity",
    "ConformityResult",
    "ConformityValidation",
    "IdentityResult",
    "Quantifier",
    "QuantityResult",
    "QuantityValidation",
    "ReferenceCheck",
    "check_reference",
    "combine_conformity",
    "combine_identity",
    "combine_quantity",
    "load",
]
