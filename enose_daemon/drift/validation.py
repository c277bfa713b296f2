"""Answers for training runs that the model did not see."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from enose_daemon.drift import checks
from enose_daemon.drift.classifier import DriftClassifier

MAX_FOLDS = 40
# Large sets get fewer folds, so that all the folds together fit about this many runs.
FITTED_RUNS = 100_000
MIN_FOLDS = 5


def left_out(x: ArrayLike, y: Iterable[Any], groups: Iterable[Any] | None = None, **settings: Any) -> NDArray[Any]:
    """Each run's label according to a model trained without its group.

    A run whose group is None is a group of its own. A class with a single group cannot be left out whole, so its
    runs are left out singly. A class with a single run is always missed, since nothing is left to learn it from.
    """
    runs = np.ma.masked_invalid(checks.runs(x))
    labels = checks.labels(y, len(runs))
    named = [None] * len(runs) if groups is None else checks.labels(groups, len(runs), "group")
    classes = checks.distinct(labels)
    checks.size(runs.shape[1], 1, len(classes))
    numbers = {label: number for number, label in enumerate(classes)}
    numbered = np.array([numbers[label] for label in labels])

    spread = [len({named[run] for run in np.flatnonzero(numbered == number)}) for number in range(len(classes))]
    units: dict[tuple[bool, Any], int] = {}
    fold = np.empty(len(runs), dtype=int)
    # Dealt in class order, so that the folds share each class evenly.
    for run in np.argsort(numbered, kind="stable"):
        alone = named[run] is None or spread[numbered[run]] == 1
        fold[run] = units.setdefault((alone, run if alone else named[run]), len(units))
    fold %= min(max(FITTED_RUNS // len(runs), MIN_FOLDS), MAX_FOLDS)

    predicted, measured = np.empty(len(runs), dtype=int), runs.count(axis=1) > 0
    for held in (fold == number for number in np.unique(fold)):
        taught = ~held & measured
        if len(np.unique(numbered[taught])) < 2:
            predicted[held] = np.bincount(numbered[~held], minlength=1).argmax()
        else:
            predicted[held] = DriftClassifier(**settings).fit(runs[taught], numbered[taught]).predict(runs[held])
    return checks.label_array(classes)[predicted]
