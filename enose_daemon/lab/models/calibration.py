"""Calibrating from reference runs, behind the guard, and the record of each attempt."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftError
from enose_daemon.lab import assays, paging, runs
from enose_daemon.lab.errors import Conflict, Invalid, LabError, NotFound, naming
from enose_daemon.lab.models import estimators, history, inputs, objections
from enose_daemon.lab.models.inputs import Example
from enose_daemon.lab.models.registry import Registry, retrying
from enose_daemon.lab.requests import MAX_REFERENCES, Calibrating
from enose_daemon.lab.responses.calibrations import CalibrationPage, CalibrationView, Movement, SharedCalibration
from enose_daemon.lab.responses.results import NextStep
from enose_daemon.store import Store
from enose_daemon.store.tables import Calibration, Model, Run, Worklist, WorklistRow, now
from enose_daemon.wording import listed

MEASURE_REFERENCES = 'Measure some with POST /calibrate {"collect": 4} (enose calibrate --collect 4).'
MEASURE_STANDARDS = "Measure a few standards as reference runs, each with its amount, and then calibrate."


class Refused(Conflict):
    """The guard objected. The attempt is on record, and the model in force stays."""

    def __init__(self, attempt: Calibration) -> None:
        plain = f"Calibration refused: {attempt.objection} The model in force is unchanged."
        advice = 'Measure the reference again, or insist with {"force": true} (--force).'
        super().__init__("calibration-refused", f"{plain} {advice}", plain)
        self.calibration_id = attempt.id


def calibrate(registry: Registry, request: Calibrating) -> CalibrationView:
    """With `shared`, the other assays are calibrated from the same runs, each behind its own guard."""
    done = _calibrate_one(registry, request)
    if request.shared:
        for assay in sharing(registry, request.assay, done.label):
            asked = request.model_copy(
                update={"assay": assay, "runs": done.run_ids, "force": False, "make_reference": False}
            )
            done.shared.append(_calibrate_sharer(registry, asked))
    return done


def sharing(registry: Registry, assay: str, label: str) -> list[str]:
    """The other assays whose reference has this label. A quantity assay needs standards of its own."""
    models = [snapshot.model for snapshot in registry.snapshots.values()]
    return [each.assay for each in models if each.assay != assay and each.reference == label and _shares(each)]


def _shares(model: Model) -> bool:
    return model.assay_kind != "quantity"


def _calibrate_sharer(registry: Registry, request: Calibrating) -> SharedCalibration:
    try:
        done = _calibrate_one(registry, request)
    except (LabError, DriftError) as error:
        record = error.calibration_id if isinstance(error, Refused) else None
        message = error.plain if isinstance(error, LabError) else str(error)
        return SharedCalibration(assay=request.assay, calibration_id=record, model_id=None, message=message)
    message = f"Model {done.model_id} is in force."
    return SharedCalibration(assay=request.assay, calibration_id=done.id, model_id=done.model_id, message=message)


@retrying
def _calibrate_one(registry: Registry, request: Calibrating) -> CalibrationView:
    store, snapshot = registry.store, registry.trained(request.assay)
    model = snapshot.model
    with store.read() as session:
        offered = named_references(session, request.runs) if request.runs else waiting(session, model)
    references = _usable(offered, model)
    label, newest = str(references[-1].label), references[-1]
    snapshot.check_label(request.label or label)
    if request.label not in (None, label):
        plain = f"The reference runs are of {label}, not {request.label}."
        raise Conflict("mixed-references", f"{plain} Relabel them, or leave out `label`.", plain)

    x, examples = inputs.to_learn(store, model, references), [Example.of(run) for run in references]
    verdict = estimators.check_calibration(snapshot.estimator, x, examples, inputs.baselines(store, model, references))
    run_ids = [run.id for run in references]
    reason = objections.by_name(naming(verdict.reason, verdict.sensors, model.array.names), run_ids, model.array.names)
    attempt = Calibration(
        previous_model_id=model.id,
        label=label,
        run_ids=run_ids,
        objection=None if verdict.passed else reason,
        doubt=reason if verdict.outcome == "unverified" else None,
        settled_by=verdict.next_step.label if verdict.passed and verdict.next_step else None,
        moved=verdict.moved,
        recognised_before=estimators.recognised(snapshot.estimator, x, examples),
        operator=request.operator,
    )
    if not verdict.passed and not request.force:
        with registry.commit() as commit:
            commit.require(snapshot)
            commit.session.add(attempt)
        raise Refused(attempt)

    estimator = deepcopy(snapshot.estimator)
    estimators.update(estimator, "calibrate", x, examples)
    attempt.recognised_after = estimators.recognised(estimator, x, examples)
    calibrated = snapshot.child(
        "calibration",
        reference=label if request.make_reference else model.reference or label,
        calibrated_at=newest.measured_at or now(),
        operator=request.operator,
    )
    if newest.position > model.position:
        calibrated.newest_run, calibrated.position = newest.id, newest.position
    with registry.commit() as commit:
        commit.require(snapshot)
        attempt.model_id = commit.install(calibrated, estimator, [("calibrate", run) for run in references]).model.id
        commit.session.add(attempt)
    return _view(attempt, model)


def enough(registry: Registry, run_ids: Sequence[int], assay: str) -> bool:
    """Whether one more reference run would add little to these. Only a classifier can tell."""
    store, snapshot = registry.store, registry.trained(assay)
    with store.read() as session:
        usable = [run for run in named_references(session, run_ids) if not inputs.unfit_reference(run, snapshot.model)]
    if not usable or snapshot.model.assay_kind != "identity":
        return False
    return snapshot.classifier.enough_references(inputs.to_learn(store, snapshot.model, usable), usable[-1].label)


def page(store: Store, before: int | None, limit: int, assay: str | None = None) -> CalibrationPage:
    query = select(Calibration, Model).join(Model, Model.id == Calibration.previous_model_id)
    with store.read() as session:
        query = query.where(assays.is_one(session, Model.assay, assay))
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


def waiting(session: Session, model: Model) -> list[Run]:
    """The reference runs since the last attempt. With none, its own if it was refused or came before this training."""
    attempts = select(Calibration).join(Model, Model.id == Calibration.previous_model_id)
    last = session.scalar(attempts.where(Model.assay == model.assay).order_by(Calibration.id.desc()).limit(1))

    since = max(last.run_ids) if last else 0
    query = select(Run.id).where(Run.purpose == "reference", Run.id > since, Run.position > model.position)
    # Runs from before a failed check are out of date, and those of a cancelled series were disowned.
    cancelled = select(WorklistRow.run_id).join(Worklist).where(Worklist.state == "cancelled")
    query = query.where(Run.id > (model.failed_check or 0), ~cancelled.where(WorklistRow.run_id == Run.id).exists())
    own = Run.assay == model.assay
    query = query.where(own | (Run.label == model.reference) if model.reference and _shares(model) else own)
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
        plain = f"There is no usable reference run since the last calibration{f' ({unusable})' if offered else ''}."
        if model.assay_kind == "quantity":
            raise Conflict("no-reference-runs", f"{plain} {MEASURE_STANDARDS}")
        raise Conflict("no-reference-runs", f"{plain} {MEASURE_REFERENCES}", f"{plain} Measure some.")
    if model.assay_kind == "identity" and len(labels := {str(run.label) for run in usable}) > 1:
        plain = (
            f"Reference runs {listed(run.id for run in usable)} are of different classes ({listed(sorted(labels))})."
        )
        raise Conflict(
            "mixed-references",
            f"{plain} Relabel or exclude some, or name those to use in `runs`.",
            f"{plain} Relabel or exclude some.",
        )
    return usable


def _outcome(attempt: Calibration) -> Literal["accepted", "unverified", "forced", "refused"]:
    if attempt.model_id is None:
        return "refused"
    if attempt.objection:
        return "forced"
    return "unverified" if attempt.doubt else "accepted"


def _view(attempt: Calibration, previous: Model) -> CalibrationView:
    moved = zip(previous.array.names, attempt.moved.tolist(), strict=True)
    return CalibrationView(
        id=attempt.id,
        assay=previous.assay,
        outcome=_outcome(attempt),
        objection=attempt.objection and objections.by_name(attempt.objection, attempt.run_ids, previous.array.names),
        doubt=attempt.doubt,
        next_step=NextStep(action="confirm", label=attempt.settled_by) if attempt.settled_by else None,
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
