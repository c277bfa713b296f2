"""A training's report: how the model does on runs that it did not see."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from enose_daemon.analysis import Conformity, Quantifier
from enose_daemon.analysis.learning import Matrix
from enose_daemon.drift import left_out
from enose_daemon.lab.models import estimators, training_runs
from enose_daemon.lab.models.estimators import Estimator
from enose_daemon.lab.responses import (
    ClassCount,
    ConformityReport,
    LeftOutAmount,
    LeftOutDistance,
    QuantityReport,
    TrainingReport,
)
from enose_daemon.store.tables import Array, Model, Run


def report(model: Model, array: Array, estimator: Estimator, x: Matrix, runs: Sequence[Run]) -> TrainingReport:
    if isinstance(estimator, Conformity):
        return _of_conformity(estimator, runs)
    if isinstance(estimator, Quantifier):
        return _of_quantity(estimator, runs)
    return _of_identity(model, array, x, runs)


def _of_identity(model: Model, array: Array, x: Matrix, runs: Sequence[Run]) -> TrainingReport:
    truth, groups = [str(run.label) for run in runs], [run.group for run in runs]
    classes = sorted(set(truth))
    answers = left_out(x, truth, groups, method=model.method, **estimators.columns(model, array))
    pairs = Counter(zip(truth, answers.tolist(), strict=True))
    confusion = np.array([[pairs[true, answer] for answer in classes] for true in classes])
    counts = confusion.sum(axis=1)
    return TrainingReport(
        classes=[ClassCount(label=label, runs=count) for label, count in zip(classes, counts.tolist(), strict=True)],
        accuracy=confusion.trace() / counts.sum(),
        balanced_accuracy=np.mean(confusion.diagonal() / counts),
        confusion=confusion.tolist(),
    )


def _of_conformity(standard: Conformity, runs: Sequence[Run]) -> TrainingReport:
    found = standard.validation_
    distances = [
        LeftOutDistance(run_id=run.id, distance=distance)
        for run, distance in zip(runs, found.distances.tolist(), strict=True)
    ]
    apart = [runs[index] for index in found.excluded]
    return TrainingReport(
        by_group=found.by_group,
        conformity=ConformityReport(limit=found.limit, passed=found.passed, runs=distances),
        skipped=[training_runs.skipped("it smells unlike the other good runs", apart)] if apart else [],
    )


def _of_quantity(quantifier: Quantifier, runs: Sequence[Run]) -> TrainingReport:
    found = quantifier.validation_
    rows = np.column_stack([found.amounts, found.predicted, found.low, found.high]).tolist()
    amounts = [
        LeftOutAmount(run_id=run.id, amount=amount, predicted=predicted, low=low, high=high)
        for run, (amount, predicted, low, high) in zip(runs, rows, strict=True)
    ]
    quantity = QuantityReport(median_error=found.median_error, within=found.within, runs=amounts)
    return TrainingReport(by_group=found.by_group, quantity=quantity)
