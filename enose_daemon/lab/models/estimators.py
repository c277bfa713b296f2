"""The three kinds of estimator behind one set of calls."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from enose_daemon.analysis import DEFAULT_FALSE_ALARM_RATE, Baselines, Conformity, Quantifier
from enose_daemon.analysis.learning import Matrix
from enose_daemon.drift import DriftClassifier, Verdict
from enose_daemon.features import COLUMNS, TRANSFORMS, Floats
from enose_daemon.lab.models.inputs import Example
from enose_daemon.store.tables import Array, Model

Estimator = DriftClassifier | Conformity | Quantifier


def columns(model: Model, array: Array) -> dict[str, Any]:
    """The settings that tell an estimator what each sensor's columns are."""
    if model.fingerprint_version is None:
        return {"features_per_sensor": array.features_per_sensor}
    return {"features_per_sensor": len(COLUMNS), "transforms": TRANSFORMS}


def untrained(model: Model, array: Array) -> Estimator:
    if model.assay_kind == "conformity":
        return Conformity(false_alarm_rate=model.false_alarm_rate or DEFAULT_FALSE_ALARM_RATE, **columns(model, array))
    if model.assay_kind == "quantity":
        return Quantifier(**columns(model, array))
    return DriftClassifier(method=model.method, **columns(model, array))


def classes(estimator: Estimator) -> list[str]:
    return [str(label) for label in estimator.classes_] if isinstance(estimator, DriftClassifier) else []


def update(estimator: Estimator, kind: str, x: Matrix, examples: Sequence[Example]) -> None:
    """Fit or calibrate. A classifier takes every kind of update."""
    groups = [each.run.group for each in examples]
    if isinstance(estimator, DriftClassifier):
        _update_classifier(estimator, kind, x, [each.label for each in examples])
    elif isinstance(estimator, Conformity):
        if kind == "fit":
            estimator.fit(x, groups)
        else:
            estimator.calibrate(x)
    elif kind == "fit":
        estimator.fit(x, _amounts(examples), groups)
    else:
        estimator.calibrate(x, _amounts(examples))


def check_calibration(
    estimator: Estimator, x: Matrix, examples: Sequence[Example], baselines: Baselines | None
) -> Verdict:
    if isinstance(estimator, Conformity):
        return estimator.check_calibration(x, baselines)
    if isinstance(estimator, Quantifier):
        return estimator.check_calibration(x, _amounts(examples), baselines)
    return estimator.check_calibration(x, examples[-1].label)


def recognised(estimator: Estimator, x: Matrix, examples: Sequence[Example]) -> int:
    """How many of these reference runs it is sure and right about."""
    if isinstance(estimator, Conformity):
        return sum(result.verdict == "pass" for result in estimator.assess(x))
    if isinstance(estimator, Quantifier):
        pairs = zip(estimator.assess(x), _amounts(examples), strict=True)
        return sum(found.status == "ok" and bool(found.low <= amount <= found.high) for found, amount in pairs)
    return sum(answer.status == "ok" and answer.label == examples[-1].label for answer in estimator.assess(x))


def _amounts(examples: Sequence[Example]) -> Floats:
    return np.array([each.amount for each in examples], dtype=float)


def _update_classifier(classifier: DriftClassifier, kind: str, x: Matrix, labels: list[str | None]) -> None:
    if kind == "fit":
        classifier.fit(x, labels)
    elif kind in ("observe", "watch"):
        classifier.set_params(learn_from_samples=kind == "observe").observe(x)
    elif kind == "confirm":
        # A correction may have taken a label away.
        if labelled := [index for index, label in enumerate(labels) if label is not None]:
            classifier.confirm(x[labelled], [labels[index] for index in labelled])
    else:
        _update_from_references(classifier, kind, x, labels)


def _update_from_references(classifier: DriftClassifier, kind: str, x: Matrix, labels: list[str | None]) -> None:
    """A correction may have given some of the runs another label, or taken their class out of the model."""
    known = set(classifier.classes_)
    counts = Counter(label for label in labels if label in known)
    for rank, (label, count) in enumerate(counts.most_common()):
        rows = x[np.array(labels, dtype=object) == label]
        if kind == "reference":
            classifier.observe_reference(rows, label)
        elif rank == 0:
            classifier.calibrate(rows, label)
        else:
            classifier.confirm(rows, [label] * count)
