"""Calibrating from reference runs, behind the guard, and the record of each attempt."""

from collections.abc import Sequence
from copy import deepcopy

from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.analysis.learning import Matrix
from enose_daemon.drift import DriftClassifier
from enose_daemon.lab import paging, runs
from enose_daemon.lab.errors import Conflict, Invalid, NotFound, listed
from enose_daemon.lab.models import history, inputs
from enose_daemon.lab.models.registry import Registry, retrying
from enose_daemon.lab.requests import MAX_REFERENCES, Calibrating
from enose_daemon.lab.responses import CalibrationPage, CalibrationView, Movement
from enose_daemon.store import Store
from enose_daemon.store.tables import DEFAULT_ASSAY, Calibration, Model, Run, now


class Refused(Conflict):
    """The guard objected. The attempt is on record, and the model in force stays."""

    def __init__(self, attempt: Calibration) -> None:
        super().__init__(
            "calibration-refused",
            f"Calibration refused: {attempt.objection} The model in force is unchanged. "
            'Measure the reference again, or insist with {"force": true} (--force).',
        )
        self.calibration_id = attempt.id


@retrying
def calibrate(registry: Registry, request: Calibrating, assay: str = DEFAULT_ASSAY) -> CalibrationView:
    store, snapshot = registry.store, registry.trained(assay)
    model = snapshot.model
    with store.read() as session:
        offered = named_references(session, request.runs) if request.runs else _waiting(session, model)
    references = _usable(offered, model)
    label, newest = str(references[-1].label), references[-1]
    snapshot.check_label(request.label or label)
    if request.label not in (None, label):
        raise Conflict("mixed-references", f"The reference runs are of {label}. Relabel them, or leave out `label`.")

    x = inputs.to_learn(store, model, references)
    verdict = snapshot.classifier.check_calibration(x, label)
    attempt = Calibration(
        previous_model_id=model.id,
        label=label,
        run_ids=[run.id for run in references],
        objection=None if verdict.passed else verdict.reason,
        moved=verdict.moved,
        recognised_before=_recognised(snapshot.classifier, x, label),
        operator=request.operator,
    )
    if not verdict.passed and not request.force:
        with registry.commit() as commit:
            commit.require(snapshot)
            commit.session.add(attempt)
        raise Refused(attempt)

    classifier = deepcopy(snapshot.classifier).calibrate(x, label)
    attempt.recognised_after = _recognised(classifier, x, label)
    calibrated = snapshot.child(
        "calibration",
        reference=model.reference or label,
        calibrated_at=newest.measured_at or now(),
        operator=request.operator,
    )
    if newest.position > model.position:
        calibrated.newest_run, calibrated.position = newest.id, newest.position
    with registry.commit() as commit:
        commit.require(snapshot)
        attempt.model_id = commit.install(calibrated, classifier, [("calibrate", run) for run in references]).model.id
        commit.session.add(attempt)
    return _view(attempt, model)


def enough(registry: Registry, run_ids: Sequence[int], assay: str = DEFAULT_ASSAY) -> bool:
    """Whether one more reference run would add little to these."""
    store, snapshot = registry.store, registry.trained(assay)
    with store.read() as session:
        usable = [run for run in named_references(session, run_ids) if not inputs.unfit_reference(run, snapshot.model)]
    if not usable:
        return False
    return snapshot.classifier.enough_references(inputs.to_learn(store, snapshot.model, usable), usable[-1].label)


def page(store: Store, before: int | None, limit: int) -> CalibrationPage:
    query = select(Calibration, Model).join(Model, Model.id == Calibration.previous_model_id)
    with store.read() as session:
        rows, following = paging.newest_first(session, query, Calibration.id, before, limit)
    return CalibrationPage(items=[_view(attempt, model) for attempt, model in rows], next=following)


def view(store: Store, calibration_id: int) -> CalibrationView:
    with store.read() as session:
        attempt = find(session, calibration_id)
        return _view(attempt, session.get_one(Model, attempt.previous_model_id))


def find(session: Session, calibration_id: int) -> Calibration:
    if attempt := session.get(Calibration, calibration_id):
        return attempt
    raise NotFound("unknown-calibration", f"There is no calibration {calibration_id}.")


def named_references(session: Session, run_ids: Sequence[int]) -> list[Run]:
    """In the order of measuring."""
    named = [runs.find(session, run_id) for run_id in sorted(set(run_ids))]
    if others := [run.id for run in named if run.purpose != "reference"]:
        raise Invalid("not-a-reference", f"Only reference runs can calibrate, and run {listed(others)} is not one.")
    return sorted(named, key=lambda run: run.position)


def _waiting(session: Session, model: Model) -> list[Run]:
    """The reference runs since the last attempt. With none, its own if it was refused or came before this training."""
    attempts = select(Calibration).join(Model, Model.id == Calibration.previous_model_id)
    last = session.scalar(attempts.where(Model.assay == model.assay).order_by(Calibration.id.desc()).limit(1))

    since = max(last.run_ids) if last else 0
    query = select(Run.id).where(Run.purpose == "reference", Run.id > since, Run.position > model.position)
    query = query.where(Run.state == "done", ~Run.excluded).order_by(Run.position.desc()).limit(MAX_REFERENCES)
    if waiting := session.scalars(query).all():
        return named_references(session, waiting)
    if last and (last.model_id or 0) < history.root(session, model.id).id:
        return [run for run in named_references(session, last.run_ids) if run.position > model.position]
    return []


def _usable(offered: list[Run], model: Model) -> list[Run]:
    reasons = {run.id: inputs.unfit_reference(run, model) for run in offered}
    usable = [run for run in offered if reasons[run.id] is None]
    if not usable:
        unusable = listed((f"run {run_id}: {reason}" for run_id, reason in reasons.items()), 4)
        raise Conflict(
            "no-reference-runs",
            f"There is no usable reference run since the last calibration{f' ({unusable})' if offered else ''}. "
            'Measure some with POST /calibrate {"collect": 4} (enose calibrate --collect 4).',
        )
    if len(labels := {str(run.label) for run in usable}) > 1:
        raise Conflict(
            "mixed-references",
            f"Reference runs {listed(run.id for run in usable)} are of different classes ({listed(sorted(labels))}). "
            "Relabel or exclude some, or name those to use in `runs`.",
        )
    return usable


def _recognised(classifier: DriftClassifier, x: Matrix, label: str) -> int:
    return sum(answer.label == label and answer.status == "ok" for answer in classifier.assess(x))


def _view(attempt: Calibration, previous: Model) -> CalibrationView:
    moved = zip(previous.array.names, attempt.moved.tolist(), strict=True)
    return CalibrationView(
        id=attempt.id,
        outcome="refused" if attempt.model_id is None else "forced" if attempt.objection else "accepted",
        objection=attempt.objection,
        model_id=attempt.model_id,
        previous_model_id=attempt.previous_model_id,
        label=attempt.label,
        run_ids=attempt.run_ids,
        moved=[Movement(sensor=name, moved=amount) for name, amount in moved],
        recognised_before=attempt.recognised_before,
        recognised_after=attempt.recognised_after,
        operator=attempt.operator,
        at=attempt.at,
    )
