"""A calibration as a picture: where its reference runs lay among the training runs, before and after."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import select

from enose_daemon.features import Floats
from enose_daemon.lab.models import calibration, history, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.responses import Point, Projection
from enose_daemon.store import Store
from enose_daemon.store.tables import Model, ModelUpdate, Run

PLOTTED_RUNS = 600


def of_calibration(store: Store, calibration_id: int) -> Projection:
    """The training runs as the trained model scores them, and the reference runs before and after calibrating."""
    with store.read() as session:
        attempt = calibration.find(session, calibration_id)
        references = calibration.named_references(session, attempt.run_ids)
        root = history.root(session, attempt.previous_model_id)
        fitted = select(ModelUpdate.run_id).where(ModelUpdate.model_id == root.id, ModelUpdate.kind == "fit")
        taught = session.scalars(fitted).all()
        shown = taught[:: len(taught) // PLOTTED_RUNS + 1]
        training = session.scalars(select(Run).where(Run.id.in_(shown), ~Run.excluded)).all()
        revision = session.get_one(Model, attempt.model_id).parent_revision if attempt.model_id else history.LATEST
    previous = history.load(store, attempt.previous_model_id, revision)
    before = _scores(store, previous, references)
    after = _scores(store, history.load(store, attempt.model_id, 0), references) if attempt.model_id else None
    trained = history.load(store, root.id, 0)
    # A correction can have added or removed a class since, and then the scores are of different things.
    training = [run for run in training if not run.damaged] if trained.classes == previous.classes else []
    basis = _scores(store, trained, training) if training else before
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


def _scores(store: Store, snapshot: Snapshot, members: Sequence[Run]) -> Floats:
    probabilities = snapshot.classifier.predict_proba(inputs.to_learn(store, snapshot.model, members))
    logs = np.log(np.maximum(probabilities, np.finfo(float).tiny))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))
