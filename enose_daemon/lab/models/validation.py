"""A training's report: how the model does on runs that it did not see."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from enose_daemon.analysis import Conformity, Quantifier
from enose_daemon.analysis.learning import Matrix
from enose_daemon.drift import Answer, left_out_answers
from enose_daemon.features import giveaway_channels
from enose_daemon.lab.models import estimators, training_runs
from enose_daemon.lab.models.estimators import Estimator
from enose_daemon.lab.responses.training import (
    ClassCount,
    ConformityReport,
    LeftOutAmount,
    LeftOutDistance,
    Mistake,
    QuantityReport,
    TrainingReport,
)
from enose_daemon.store.tables import Array, Model, ResultStatus, Run
from enose_daemon.wording import listed

FOLDS = 10
MAX_MISTAKES = 200
SINGLY = "The runs are not in several groups, so they were left out singly, which flatters."


def of_fit(model: Model, array: Array, estimator: Estimator, x: Matrix, runs: Sequence[Run]) -> TrainingReport:
    if isinstance(estimator, Conformity):
        return _of_conformity(estimator, runs)
    if isinstance(estimator, Quantifier):
        return _of_quantity(estimator, runs)
    labels, columns = [str(run.label) for run in runs], estimators.columns(model, array)
    found = left_out_answers(x, labels, [run.group for run in runs], method=model.method, **columns)
    report = _of_answers(sorted(set(labels)), runs, found.labels.tolist(), found.statuses.tolist(), found.ungrouped)
    for sensor in giveaway_channels(x.filled(np.nan), labels, columns["features_per_sensor"]):
        report.notes.append(
            f"{array.names[sensor]} alone gives the label away. If it is no gas sensor, but a copy of the label or a "
            "lab value, the accuracy is inflated: import the runs again without it."
        )
    return report


def of_added(classes: list[str], runs: Sequence[Run], answer: Callable[[list[bool]], list[Answer]]) -> TrainingReport:
    """For runs that were added to a model. `answer` adds all but those that are held, and answers for those."""
    groups = {label: {run.group for run in runs if run.label == label} for label in {run.label for run in runs}}
    ungrouped = sorted(str(label) for label, own in groups.items() if len(own) == 1)
    units: dict[object, int] = {}
    folds = [
        units.setdefault(run.id if run.group is None or run.label in ungrouped else run.group, len(units)) % FOLDS
        for run in runs
    ]
    answers: dict[int, Answer] = {}
    for fold in set(folds):
        held = [each == fold for each in folds]
        answers |= zip(np.flatnonzero(held).tolist(), answer(held), strict=True)
    given = [answers[index] for index in range(len(runs))]
    report = _of_answers(classes, runs, [each.label for each in given], [each.status for each in given], ungrouped)
    report.notes.insert(
        0,
        f"These figures are of the {len(runs)} newest training runs alone. The sensors may have moved since the "
        "earlier ones, so they were added to what the model knew, and not pooled with those.",
    )
    return report


def _of_answers(
    classes: list[str], runs: Sequence[Run], answers: list[str], statuses: list[ResultStatus], ungrouped: list[str]
) -> TrainingReport:
    truth = [str(run.label) for run in runs]
    pairs = Counter(zip(truth, answers, strict=True))
    confusion = np.array([[pairs[true, answer] for answer in classes] for true in classes])
    counts = confusion.sum(axis=1)
    mistakes = [
        Mistake(run_id=run.id, label=label, answer=answer, status=status)
        for run, label, answer, status in zip(runs, truth, answers, statuses, strict=True)
        if answer != label
    ]
    singly = f"The runs of {listed(ungrouped)} are not in several groups, so they were left out singly, which flatters."
    return TrainingReport(
        by_group=not ungrouped,
        classes=[ClassCount(label=label, runs=count) for label, count in zip(classes, counts.tolist(), strict=True)],
        accuracy=confusion.trace() / len(runs),
        balanced_accuracy=np.mean(confusion.diagonal()[counts > 0] / counts[counts > 0]),
        ok=statuses.count("ok") / len(runs),
        wrong_ok=sum(mistake.status == "ok" for mistake in mistakes) / len(runs),
        mistakes=mistakes[:MAX_MISTAKES],
        notes=[singly] if ungrouped else [],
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
        notes=[] if found.by_group else [SINGLY],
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
    return TrainingReport(by_group=found.by_group, notes=[] if found.by_group else [SINGLY], quantity=quantity)
