"""Answers for training runs that the model did not see."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from enose_daemon.drift import checks
from enose_daemon.drift.classifier import DriftClassifier

MAX_FOLDS = 40
# Large sets get fewer folds, so that all the folds together fit about this many runs.
FITTED_RUNS = 100_000
MIN_FOLDS = 5


class LeftOut(NamedTuple):
    """A label and a status for each run. `ungrouped` are the classes whose groups could not be left out.

    Their runs were left out singly, so replicates of one bottle or day vouched for each other, which flatters them.
    """

    labels: NDArray[Any]
    statuses: NDArray[np.str_]
    ungrouped: list[Any]


def left_out(x: ArrayLike, y: Iterable[Any], groups: Iterable[Any] | None = None, **settings: Any) -> NDArray[Any]:
    """The labels of `left_out_answers`."""
    return left_out_answers(x, y, groups, **settings).labels


def left_out_answers(x: ArrayLike, y: Iterable[Any], groups: Iterable[Any] | None = None, **settings: Any) -> LeftOut:
    """Each run's answer from a model trained without its group.

    A run whose group is None is a group of its own. A class with a single group cannot be left out whole, so its
    runs are left out singly. A class with a single run is always missed, since nothing is left to learn it from.
    """
    runs = np.ma.masked_invalid(checks.runs(x))
    labels = checks.labels(y, len(runs))
    named = [None] * len(runs) if groups is None else checks.labels(groups, len(runs), "group")
    classes = checks.distinct(labels)
    checks.size(runs.shape[1], 1, len(classes))
    numbered = checks.numbered(labels, classes)

    fold, ungrouped = folds(labels, named)
    predicted, measured = np.empty(len(runs), dtype=int), runs.count(axis=1) > 0
    statuses = np.full(len(runs), "uncertain")
    for held in (fold == number for number in np.unique(fold)):
        taught = ~held & measured
        if len(np.unique(numbered[taught])) < 2:
            predicted[held] = np.bincount(numbered[~held], minlength=1).argmax()
        else:
            answers = DriftClassifier(**settings).fit(runs[taught], numbered[taught]).assess(runs[held])
            predicted[held] = [answer.label for answer in answers]
            statuses[held] = [answer.status for answer in answers]
    return LeftOut(checks.label_array(classes)[predicted], statuses, ungrouped)


def folds(labels: list[Any], groups: list[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    """The number of each run's fold, and the classes whose groups could not be left out whole."""
    classes = checks.distinct(labels)
    numbered = checks.numbered(labels, classes)
    spread = [len({groups[run] for run in np.flatnonzero(numbered == number)}) for number in range(len(classes))]
    units: dict[tuple[bool, Any], int] = {}
    fold = np.empty(len(labels), dtype=np.intp)
    # Dealt in class order, so that the folds share each class evenly.
    for run in np.argsort(numbered, kind="stable"):
        alone = groups[run] is None or spread[numbered[run]] == 1
        fold[run] = units.setdefault((alone, run if alone else groups[run]), len(units))
    fold %= min(max(FITTED_RUNS // len(labels), MIN_FOLDS), MAX_FOLDS)
    return fold, [label for label, count in zip(classes, spread, strict=True) if count == 1]
