"""Training a model on the training runs, and scoring it on runs that it did not see."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftClassifier, left_out
from enose_daemon.lab import models, quality, rebuilding
from enose_daemon.lab.asks import Training
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import Conflict, Invalid, listed
from enose_daemon.lab.views import ClassCount, ModelDetail, Skipped, TrainingReport, TrainingSet
from enose_daemon.store.tables import Array, Model, Run, now

# A run measured with under this share of the usual test phase would blur its class.
SHORTEST = 0.5


def training_set(lab: Lab) -> TrainingSet:
    with lab.store.read() as session:
        array_id = _default_array(lab, session)
        query = select(Run.label, func.count()).where(_candidate(), Run.array_id == array_id).group_by(Run.label)
        counts = session.execute(query).all()
    return TrainingSet(array_id=array_id, classes=[ClassCount(label=str(label), runs=runs) for label, runs in counts])


def train(lab: Lab, ask: Training) -> ModelDetail:
    with lab.store.read() as session:
        array = session.get(Array, ask.array_id or _default_array(lab, session) or 0)
        candidates = session.scalars(select(Run).where(_candidate()).order_by(Run.id)).all()
    if array is None:
        raise Conflict("too-few-classes", "There are no training runs. Measure or import runs of two or more classes.")
    runs, skipped = _choose(candidates, array)
    labels = [str(run.label) for run in runs]
    classes = sorted(set(labels))
    elsewhere = {run.label for run in candidates if run.array_id != array.id}.difference(classes)
    if ask.array_id is None and lab.version and (lost := sorted(elsewhere.intersection(lab.version.classes), key=str)):
        raise Conflict(
            "classes-lost",
            f"This would forget {listed(lost)}: their training runs are from other sensors than array {array.id}. "
            f"Measure them again, or keep the model and calibrate it. To insist, give array_id {array.id} (--array).",
        )
    if len(classes) < 2:
        raise Conflict(
            "too-few-classes",
            f"Training needs runs of two or more classes, and has {listed(classes) or 'none'}. Measure another class."
            + "".join(f" {each.runs} left out: {each.reason}." for each in skipped),
        )
    if ask.reference is not None and ask.reference not in classes:
        raise Invalid("unknown-label", f"No training run is labelled {ask.reference!r}. Choose from {listed(classes)}.")

    x, method = quality.sound_features(runs), ask.method or lab.settings.method
    classifier = DriftClassifier(array.features_per_sensor, method).fit(x, labels)
    groups = [run.group for run in runs]
    answers = left_out(x, labels, groups, features_per_sensor=array.features_per_sensor, method=method)
    exposures = [run.exposure for run in runs if run.exposure is not None]
    kept = lab.version.model.reference if lab.version else None
    version = lab.install(
        classifier,
        None,
        [("fit", run) for run in runs],
        kind="training",
        array=array,
        method=method,
        reference=ask.reference or (kept if kept in classes else None),
        exposure=float(np.quantile(exposures, 0.1)) if exposures else None,
        calibrated_at=None if _outdated(lab, array, runs) else runs[-1].measured_at or now(),
        newest_run=runs[-1].id,
        report=_report(classes, labels, answers.tolist(), skipped).model_dump(),
        operator=ask.operator,
    )
    # A run may have been corrected while this was computed.
    rebuilding.schedule(lab)
    return models.detail(lab, version.model.id)


def _candidate() -> ColumnElement[bool]:
    return and_(Run.purpose == "training", Run.state == "done", ~Run.excluded)


def _default_array(lab: Lab, session: Session) -> int | None:
    newest = select(Run.array_id).where(_candidate()).order_by(Run.id.desc()).limit(1)
    return (lab.array and session.scalar(newest.where(Run.array_id == lab.array.id))) or session.scalar(newest)


def _outdated(lab: Lab, array: Array, runs: Sequence[Run]) -> bool:
    """Whether a class was last measured before a calibration: the sensors had moved since, and still have."""
    calibrated = select(func.max(Model.newest_run)).where(Model.kind == "calibration", Model.array_id == array.id)
    with lab.store.read() as session:
        return min({run.label: run.id for run in runs}.values()) < (session.scalar(calibrated) or 0)


def _choose(candidates: Sequence[Run], array: Array) -> tuple[list[Run], list[Skipped]]:
    usual = np.median([run.exposure for run in candidates if run.array_id == array.id and run.exposure] or [0])

    def objection(run: Run) -> str | None:
        if run.array_id != array.id:
            return f"it was measured on array {run.array_id}, not {array.id}"
        if run.source is None and (run.exposure or 0) < SHORTEST * usual:
            return "its test phase was under half as long as the others'"
        return quality.unfit(run)

    reasons = [objection(run) for run in candidates]
    skipped = [Skipped(reason=reason, runs=count) for reason, count in Counter(reasons).items() if reason]
    return [run for run, reason in zip(candidates, reasons, strict=True) if reason is None], skipped


def _report(classes: list[str], truth: list[str], answers: list[str], skipped: list[Skipped]) -> TrainingReport:
    pairs = Counter(zip(truth, answers, strict=True))
    confusion = np.array([[pairs[true, answer] for answer in classes] for true in classes])
    runs = confusion.sum(axis=1)
    return TrainingReport(
        classes=[ClassCount(label=label, runs=count) for label, count in zip(classes, runs.tolist(), strict=True)],
        accuracy=confusion.trace() / runs.sum(),
        balanced_accuracy=np.mean(confusion.diagonal() / runs),
        confusion=confusion.tolist(),
        skipped=skipped,
    )
