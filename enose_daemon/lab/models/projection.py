"""Runs as points among the training runs: the latest samples, or a calibration's reference before and after."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import select

from enose_daemon.features import Floats
from enose_daemon.lab import runs
from enose_daemon.lab.errors import Conflict
from enose_daemon.lab.models import calibration, history, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.responses.calibrations import Point, Projection
from enose_daemon.store import Store
from enose_daemon.store.tables import Model, ModelUpdate, ResultStatus, Run

PLOTTED_RUNS = 600
PLOTTED_SAMPLES = 30


class SamplePoint(Point):
    """`label` and `status` are those of its issued result."""

    status: ResultStatus


class ClassMap(BaseModel):
    """The first two principal components of the class scores. Two classes differ along the first only."""

    model_id: int
    training: list[Point]
    samples: list[SamplePoint] = Field(description="The latest since the last training or calibration, oldest first")


class Plane:
    """The plane in which the class scores of a model's training runs vary most.

    Scores, unlike features, allow for drift: a calibrated model puts a sample where its class lay at training.
    """

    def __init__(self, store: Store, snapshot: Snapshot, fallback: Sequence[Run]) -> None:
        """`fallback` gives the plane if there are no training runs, as for an imported model."""
        if snapshot.model.assay_kind != "identity":
            raise Conflict("no-classes", f"The assay {snapshot.model.assay} has no classes to draw.")
        self._store = store
        with store.read() as session:
            root = history.root(session, snapshot.model.id)
            fitted = select(ModelUpdate.run_id).where(ModelUpdate.model_id == root.id, ModelUpdate.kind == "fit")
            taught = session.scalars(fitted).all()
            shown = taught[:: len(taught) // PLOTTED_RUNS + 1]
            training = session.scalars(select(Run).where(Run.id.in_(shown), ~Run.excluded)).all()
        trained = history.load(store, root.id, 0)
        # A correction or an answer can have added or removed a class since.
        shared = [label for label in trained.classes if label in snapshot.classes]
        training = [run for run in training if not run.damaged] if len(shared) > 1 else []
        self._classes = shared if training else snapshot.classes
        basis = self._scores(trained, training) if training else self._scores(snapshot, fallback)
        self._centre = basis.sum(axis=0) / max(len(basis), 1)
        self._axes = np.linalg.eigh((basis - self._centre).T @ (basis - self._centre))[1][:, :-3:-1]
        self.training = self.place(trained, training)

    def place(self, snapshot: Snapshot, members: Sequence[Run]) -> list[Point]:
        places = ((self._scores(snapshot, members) - self._centre) @ self._axes).tolist()
        return [
            Point(run_id=run.id, label=str(run.label), x=x, y=y) for run, (x, y) in zip(members, places, strict=True)
        ]

    def _scores(self, snapshot: Snapshot, members: Sequence[Run]) -> Floats:
        if not members:
            return np.empty((0, len(self._classes)))
        probabilities = snapshot.classifier.predict_proba(inputs.to_learn(self._store, snapshot.model, members))
        columns = [snapshot.classes.index(label) for label in self._classes]
        logs = np.log(np.maximum(probabilities[:, columns], np.finfo(float).tiny))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def class_map(registry: Registry, assay: str) -> ClassMap:
    store, snapshot = registry.store, registry.trained(assay)
    model = snapshot.model
    query = select(Run).where(Run.purpose == "sample", Run.source.is_(None), Run.assay == assay)
    with store.read() as session:
        latest = session.scalars(query.order_by(Run.id.desc()).limit(PLOTTED_SAMPLES)).all()
        issued = runs.issued_results(session, [run.id for run in latest])
    samples = [
        run
        for run in reversed(latest)
        if run.id in issued and inputs.is_current(run, model) and not (run.excluded or run.damaged)
    ]
    plane = Plane(store, snapshot, samples)
    results = [issued[run.id] for run in samples]
    points = [
        SamplePoint(run_id=point.run_id, label=str(result.label), x=point.x, y=point.y, status=result.status)
        for point, result in zip(plane.place(snapshot, samples), results, strict=True)
    ]
    return ClassMap(model_id=model.id, training=plane.training, samples=points)


def of_calibration(store: Store, calibration_id: int) -> Projection:
    """The training runs as the trained model scores them, and the reference runs before and after calibrating."""
    with store.read() as session:
        attempt = calibration.find(session, calibration_id)
        references = calibration.named_references(session, attempt.run_ids)
        revision = session.get_one(Model, attempt.model_id).parent_revision if attempt.model_id else history.LATEST
    previous = history.load(store, attempt.previous_model_id, revision)
    plane = Plane(store, previous, references)
    return Projection(
        training=plane.training,
        before=plane.place(previous, references),
        after=plane.place(history.load(store, attempt.model_id, 0), references) if attempt.model_id else [],
    )
