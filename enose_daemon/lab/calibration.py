"""Calibrating from reference runs, behind the guard, and the record of each attempt."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftClassifier
from enose_daemon.features import Floats
from enose_daemon.lab import history, quality, runs
from enose_daemon.lab.asks import MAX_REFERENCES, Calibrating
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import Conflict, Invalid, NotFound, listed
from enose_daemon.lab.views import CalibrationPage, CalibrationView, Movement, Point, Projection
from enose_daemon.store.tables import Calibration, Lesson, Model, Run, now

PLOTTED_RUNS = 600


class Refused(Conflict):
    """The guard objected. The attempt is on record, and the model in force stays."""

    def __init__(self, attempt: Calibration) -> None:
        super().__init__(
            "calibration-refused",
            f"Calibration refused: {attempt.objection} The model in force is unchanged. "
            'Measure the reference again, or insist with {"force": true} (--force).',
        )
        self.calibration_id = attempt.id


def calibrate(lab: Lab, ask: Calibrating) -> CalibrationView:
    with lab.lock:
        version = lab.trained()
        with lab.store.read() as session:
            offered = _named(session, ask.runs) if ask.runs else _waiting(session, version.model)
        references = _usable(offered, version.model)
        label, x = str(references[-1].label), quality.sound_features(references)
        lab.check_label(ask.label or label)
        if ask.label not in (None, label):
            raise Conflict(
                "mixed-references", f"The reference runs are of {label}. Relabel them, or leave out `label`."
            )
        verdict = version.classifier.check_calibration(x, label)
        attempt = Calibration(
            previous_model_id=version.model.id,
            label=label,
            run_ids=[run.id for run in references],
            objection=None if verdict.passed else verdict.reason,
            moved=verdict.moved,
            recognised_before=_recognised(version.classifier, x, label),
            operator=ask.operator,
        )
        if not verdict.passed and not ask.force:
            with lab.store.write() as session:
                session.add(attempt)
            raise Refused(attempt)

        def record(session: Session, model: Model) -> None:
            attempt.model_id = model.id
            session.add(attempt)

        classifier = deepcopy(version.classifier).calibrate(x, label)
        attempt.recognised_after = _recognised(classifier, x, label)
        lab.install(
            classifier,
            version,
            [("calibrate", run) for run in references],
            record,
            kind="calibration",
            reference=version.model.reference or label,
            calibrated_at=references[-1].measured_at or now(),
            newest_run=max(references[-1].id, version.model.newest_run),
            operator=ask.operator,
        )
        return _view(attempt, version.model)


def enough(lab: Lab, run_ids: Sequence[int]) -> bool:
    """Whether one more reference run would add little to these."""
    with lab.lock, lab.store.read() as session:
        version = lab.trained()
        fit = [run for run in _named(session, run_ids) if not quality.unfit(run, version.model)]
        return bool(fit) and version.classifier.enough_references(quality.sound_features(fit), fit[-1].label)


def page(lab: Lab, before: int | None, limit: int) -> CalibrationPage:
    query = select(Calibration, Model).join(Model, Model.id == Calibration.previous_model_id)
    query = query.where(Calibration.id < (before or history.LATEST)).order_by(Calibration.id.desc()).limit(limit + 1)
    with lab.store.read() as session:
        items = [_view(attempt, model) for attempt, model in session.execute(query)]
    return CalibrationPage(items=items[:limit], next=items[limit - 1].id if len(items) > limit else None)


def view(lab: Lab, calibration_id: int) -> CalibrationView:
    with lab.store.read() as session:
        attempt = _find(session, calibration_id)
        return _view(attempt, session.get_one(Model, attempt.previous_model_id))


def projection(lab: Lab, calibration_id: int) -> Projection:
    """The training runs as the trained model scores them, and the reference runs before and after calibrating."""
    with lab.store.read() as session:
        attempt = _find(session, calibration_id)
        references = _named(session, attempt.run_ids)
        root = history.ancestry(session, session.get_one(Model, attempt.previous_model_id))[0][0]
        taught = session.scalars(select(Lesson.run_id).where(Lesson.model_id == root.id, Lesson.kind == "fit")).all()
        shown = taught[:: len(taught) // PLOTTED_RUNS + 1]
        training = session.scalars(select(Run).where(Run.id.in_(shown), ~Run.excluded)).all()
        revision = session.get_one(Model, attempt.model_id).parent_revision if attempt.model_id else history.LATEST
    previous = history.load(lab.store, attempt.previous_model_id, revision)
    before = _scores(previous.classifier, references)
    after = _scores(history.load(lab.store, attempt.model_id, 0).classifier, references) if attempt.model_id else None
    trained = history.load(lab.store, root.id, 0)
    # A correction can have added or removed a class since, and then the scores are of different things.
    training = training if trained.classes == previous.classes else []
    basis = _scores(trained.classifier, training) if training else before
    centre = basis.mean(axis=0)
    axes = np.linalg.eigh((basis - centre).T @ (basis - centre))[1][:, :-3:-1]

    def points(members: Sequence[Run], scores: Floats | None) -> list[Point]:
        places = [] if scores is None else ((scores - centre) @ axes).tolist()
        return [
            Point(run_id=run.id, label=str(run.label), x=x, y=y) for run, (x, y) in zip(members, places, strict=False)
        ]

    return Projection(
        training=points(training, basis), before=points(references, before), after=points(references, after)
    )


def _scores(classifier: DriftClassifier, members: Sequence[Run]) -> Floats:
    logs = np.log(np.maximum(classifier.predict_proba(quality.sound_features(members)), np.finfo(float).tiny))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def _named(session: Session, run_ids: Sequence[int]) -> list[Run]:
    named = [runs.find(session, run_id) for run_id in sorted(set(run_ids))]
    if others := [run.id for run in named if run.purpose != "reference"]:
        raise Invalid("not-a-reference", f"Only reference runs can calibrate, and run {listed(others)} is not one.")
    return named


def _waiting(session: Session, model: Model) -> list[Run]:
    """The reference runs since the last attempt. With none, its own if it was refused or came before this training."""
    last = session.scalar(select(Calibration).order_by(Calibration.id.desc()).limit(1))
    since = max([model.newest_run, *(last.run_ids if last else [])])
    query = select(Run).where(Run.purpose == "reference", Run.id > since, Run.state == "done", ~Run.excluded)
    newest = session.scalars(query.order_by(Run.id.desc()).limit(MAX_REFERENCES)).all()
    if not newest and last and (last.model_id or 0) < history.ancestry(session, model)[0][0].id:
        return _named(session, [run_id for run_id in last.run_ids if run_id > model.newest_run])
    return list(newest[::-1])


def _usable(offered: list[Run], model: Model) -> list[Run]:
    reasons = {run.id: quality.unfit(run, model) for run in offered}
    usable = [run for run in offered if reasons[run.id] is None]
    if not usable:
        unusable = listed((f"run {run_id}: {reason}" for run_id, reason in reasons.items()), 4)
        raise Conflict(
            "no-reference-runs",
            f"There is no usable reference run since the last calibration{f' ({unusable})' * bool(offered)}. "
            'Measure some with POST /calibrate {"collect": 4} (enose calibrate --collect 4).',
        )
    if len(labels := {str(run.label) for run in usable}) > 1:
        raise Conflict(
            "mixed-references",
            f"Reference runs {listed(run.id for run in usable)} are of different classes ({listed(sorted(labels))}). "
            "Relabel or exclude some, or name those to use in `runs`.",
        )
    return usable


def _recognised(classifier: DriftClassifier, x: quality.Matrix, label: str) -> int:
    return sum(answer.label == label and answer.status == "ok" for answer in classifier.assess(x))


def _find(session: Session, calibration_id: int) -> Calibration:
    if attempt := session.get(Calibration, calibration_id):
        return attempt
    raise NotFound("unknown-calibration", f"There is no calibration {calibration_id}. GET /calibrations lists them.")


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
