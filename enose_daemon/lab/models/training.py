"""Training a model on the training runs, and scoring it on runs that it did not see."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.orm import Session

from enose_daemon.analysis import learning
from enose_daemon.drift import ALGORITHM_VERSION, left_out
from enose_daemon.features import usual_test_s
from enose_daemon.lab.errors import Conflict, Invalid, listed
from enose_daemon.lab.models import catalogue, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import Training
from enose_daemon.lab.responses import ClassCount, ModelDetail, Skipped, TrainingReport, TrainingSet
from enose_daemon.store import Store
from enose_daemon.store.tables import DEFAULT_ASSAY, Activation, Array, Model, Run, now

# A run measured with under this share of the usual test phase would blur its class.
SHORTEST = 0.5


def training_set(store: Store, connected: Array | None, assay: str = DEFAULT_ASSAY) -> TrainingSet:
    with store.read() as session:
        array_id = _default_array(session, assay, connected)
        query = select(Run.label, func.count()).where(_candidate(assay), Run.array_id == array_id).group_by(Run.label)
        counts = session.execute(query).all()
    return TrainingSet(array_id=array_id, classes=[ClassCount(label=str(label), runs=runs) for label, runs in counts])


def train(
    registry: Registry, request: Training, method: str, connected: Array | None = None, assay: str = DEFAULT_ASSAY
) -> ModelDetail:
    """`method` is the configuration's. `connected` is the array of the board, if one is connected."""
    store = registry.store
    with store.read() as session:
        last_activation = session.scalar(select(func.max(Activation.id))) or 0
        array = session.get(Array, request.array_id or _default_array(session, assay, connected) or 0)
        candidates = session.scalars(select(Run).where(_candidate(assay)).order_by(Run.position, Run.id)).all()
    if array is None:
        raise Conflict("too-few-classes", "There are no training runs. Measure or import runs of two or more classes.")
    in_force = registry.snapshot(assay)
    blanks = _blanks(request, in_force, candidates)
    runs, skipped = _choose(candidates, array, blanks)
    labels = [str(run.label) for run in runs]
    classes = sorted(set(labels))
    if request.array_id is None and in_force:
        _check_none_lost(in_force, candidates, array, classes)
    _check_classes(classes, request.reference, skipped)

    exposures = [run.exposure for run in runs if run.exposure is not None]
    kept_reference = in_force.model.reference if in_force and in_force.model.reference in classes else None
    model = Model(
        assay=assay,
        kind="training",
        array_id=array.id,
        method=request.method or method,
        algorithm_version=ALGORITHM_VERSION,
        fingerprint_version=inputs.fingerprint_version(runs),
        reference=request.reference or kept_reference,
        blanks=blanks,
        exposure=usual_test_s(exposures) if exposures else None,
        calibrated_at=None if _calibrated_since(store, array, runs) else runs[-1].measured_at or now(),
        newest_run=runs[-1].id,
        position=runs[-1].position,
        operator=request.operator,
    )
    x = inputs.to_learn(store, model, runs)
    classifier = inputs.untrained(model, array).fit(x, labels)
    answers = left_out(x, labels, [run.group for run in runs], **inputs.classifier_settings(model, array))
    model.report = _report(classes, labels, answers.tolist(), skipped).model_dump()
    with registry.commit() as commit:
        _check_no_other_model(commit.session, assay, last_activation)
        commit.install(model, classifier, [("fit", run) for run in runs])
    return catalogue.detail(registry, model.id)


def _candidate(assay: str) -> ColumnElement[bool]:
    return and_(Run.purpose == "training", Run.assay == assay, Run.state == "done", ~Run.excluded)


def _default_array(session: Session, assay: str, connected: Array | None) -> int | None:
    newest = select(Run.array_id).where(_candidate(assay)).order_by(Run.id.desc()).limit(1)
    return (connected and session.scalar(newest.where(Run.array_id == connected.id))) or session.scalar(newest)


def _blanks(request: Training, in_force: Snapshot | None, candidates: Sequence[Run]) -> list[str]:
    if request.blanks is None:
        return in_force.model.blanks if in_force else []
    if unknown := set(request.blanks).difference(run.label for run in candidates):
        raise Invalid("unknown-label", f"No training run is labelled {listed(map(repr, sorted(unknown)))}.")
    return sorted(set(request.blanks))


def _choose(candidates: Sequence[Run], array: Array, blanks: Collection[str]) -> tuple[list[Run], list[Skipped]]:
    usual = np.median([run.exposure for run in candidates if run.array_id == array.id and run.exposure] or [0])

    def objection(run: Run) -> str | None:
        assert run.features is not None
        if run.array_id != array.id:
            return f"it was measured on array {run.array_id}, not {array.id}"
        if run.source is None and (run.exposure or 0) < SHORTEST * usual:
            return "its test phase was under half as long as the others'"
        return learning.unfit(run.features, run.flags, run.label in blanks)

    by_objection: dict[str | None, list[Run]] = defaultdict(list)
    for run in candidates:
        by_objection[objection(run)].append(run)
    skipped = [
        Skipped(reason=reason, runs=len(runs), run_ids=[run.id for run in runs])
        for reason, runs in by_objection.items()
        if reason
    ]
    return by_objection[None], skipped


def _check_none_lost(in_force: Snapshot, candidates: Sequence[Run], array: Array, classes: list[str]) -> None:
    elsewhere = {str(run.label) for run in candidates if run.array_id != array.id}
    if lost := sorted(elsewhere.difference(classes).intersection(in_force.classes)):
        raise Conflict(
            "classes-lost",
            f"This would forget {listed(lost)}: their training runs are from other sensors than array {array.id}. "
            f"Measure them again, or keep the model and calibrate it. To insist, give array_id {array.id} (--array).",
        )


def _check_classes(classes: list[str], reference: str | None, skipped: list[Skipped]) -> None:
    if len(classes) < 2:
        raise Conflict(
            "too-few-classes",
            f"Training needs runs of two or more classes, and has {listed(classes) or 'none'}. Measure another class."
            + "".join(f" {each.runs} left out: {each.reason}." for each in skipped),
        )
    if reference is not None and reference not in classes:
        raise Invalid("unknown-label", f"No training run is labelled {reference!r}. Choose from {listed(classes)}.")


def _check_no_other_model(session: Session, assay: str, last_activation: int) -> None:
    """A rebuild that was made meanwhile is nobody's decision, and the training takes in the same corrections."""
    query = select(Model.id).join(Activation).where(Activation.id > last_activation, Model.assay == assay)
    if other := session.scalar(query.where((Model.kind != "rebuild") | (Activation.cause != "made")).limit(1)):
        raise Conflict(
            "model-changed",
            f"Model {other} came into force while this one was trained, and stays. Train again to replace it.",
        )


def _calibrated_since(store: Store, array: Array, runs: Sequence[Run]) -> bool:
    """Whether a class was last measured before a calibration: the sensors had moved since, and still have."""
    calibrated = select(func.max(Model.position)).where(Model.kind == "calibration", Model.array_id == array.id)
    with store.read() as session:
        return min({run.label: run.position for run in runs}.values()) < (session.scalar(calibrated) or 0)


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
