"""The one owner of the models in force. docs/architecture.md describes how it is read and written."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import ParamSpec, TypeVar

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from enose_daemon.lab import assays
from enose_daemon.lab.errors import Conflict, Unreadable
from enose_daemon.lab.models import history, validity
from enose_daemon.lab.models.estimators import Estimator
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.store import Store
from enose_daemon.store.tables import (
    DEFAULT_ASSAY,
    Activation,
    ActivationCause,
    Array,
    Assay,
    Checkpoint,
    Model,
    ModelUpdate,
    Run,
    UpdateKind,
)

CHECKPOINT_EVERY = 50
# A rebuild replays the model's whole history, so a caller waits this long at most and it goes on behind.
REBUILD_WAIT_S = 3.0
# Other writers wait while a training's runs are recorded, and SQLAlchemy's own insert takes three times as long.
INSERT_UPDATE = f"""
    INSERT INTO {ModelUpdate.__tablename__} (model_id, revision, kind, run_id, label, amount, excluded)
    VALUES (?, ?, ?, ?, ?, ?, ?)"""

P = ParamSpec("P")
T = TypeVar("T")


class Stale(Exception):
    """What a writer computed from has changed. Nothing was written."""


def retrying(writer: Callable[P, T]) -> Callable[P, T]:
    """The writer starts again from the new snapshot whenever another got there first."""

    @wraps(writer)
    def until_committed(*args: P.args, **kwargs: P.kwargs) -> T:
        while True:
            try:
                return writer(*args, **kwargs)
            except Stale:
                continue

    return until_committed


class Commit:
    """One transaction, and the snapshots that come into force if it succeeds."""

    def __init__(self, session: Session, array: Array | None, snapshots: Mapping[str, Snapshot]) -> None:
        self.session, self.array, self.snapshots = session, array, dict(snapshots)

    def require(self, snapshot: Snapshot) -> None:
        """Raises Stale unless it is still in force."""
        if self.snapshots.get(snapshot.model.assay) is not snapshot:
            raise Stale

    def install(self, model: Model, estimator: Estimator, runs: Iterable[tuple[UpdateKind, Run]] = ()) -> Snapshot:
        """Store a new model and put it in force. `runs` made it, and are as they were when it was computed."""
        session = self.session
        model.state, model.array = estimator.to_bytes(), session.get_one(Array, model.array_id)
        session.add(model)
        session.flush()
        if rows := [_update_row(model.id, 0, kind, run) for kind, run in runs]:
            session.connection().exec_driver_sql(INSERT_UPDATE, rows)
        model.conditions = validity.condition_ranges(session, model)
        return self.activate(Snapshot(model, 0, estimator), "made", model.operator)

    def activate(self, snapshot: Snapshot, cause: ActivationCause, operator: str = "") -> Snapshot:
        assays.find_active(self.session, snapshot.model.assay)
        model = self.session.get_one(Model, snapshot.model.id)
        model.invalid_reason = validity.invalid_reason(self.session, snapshot)
        model.failed_check = validity.failed_check(self.session, model)
        if model.invalid_reason is None or cause != "made":
            model.rebuild_error = None
        self.session.add(Activation(model_id=model.id, cause=cause, operator=operator))
        return self._put(replace(snapshot, model=model))

    def learn(self, snapshot: Snapshot, estimator: Estimator, kind: UpdateKind, run: Run) -> None:
        """Record the next revision: `estimator` is the snapshot's after that update with this run."""
        self.require(snapshot)
        if self.session.scalar(select(Run.version).where(Run.id == run.id)) != run.version:
            raise Stale
        model_id, revision = snapshot.model.id, snapshot.revision + 1
        self.session.connection().exec_driver_sql(INSERT_UPDATE, _update_row(model_id, revision, kind, run))
        if revision % CHECKPOINT_EVERY == 0 and not snapshot.replayed:
            self.session.merge(Checkpoint(model_id=model_id, revision=revision, state=estimator.to_bytes()))
        self._put(replace(snapshot, revision=revision, estimator=estimator))

    def revalidate(self) -> None:
        """Every commit that relabels, excludes or restores a run must call this. A failed rebuild is tried again."""
        for snapshot in list(self.snapshots.values()):
            self.set_validity(snapshot, validity.invalid_reason(self.session, snapshot), None)

    def set_validity(self, snapshot: Snapshot, invalid_reason: str | None, rebuild_error: str | None) -> None:
        if (snapshot.model.invalid_reason, snapshot.model.rebuild_error) != (invalid_reason, rebuild_error):
            model = self.session.get_one(Model, snapshot.model.id)
            model.invalid_reason, model.rebuild_error = invalid_reason, rebuild_error
            self._put(replace(snapshot, model=model))

    def apply_checks(self) -> None:
        """Every commit that stores a check must call this."""
        for snapshot in list(self.snapshots.values()):
            if (failed := validity.failed_check(self.session, snapshot.model)) != snapshot.model.failed_check:
                model = self.session.get_one(Model, snapshot.model.id)
                model.failed_check, model.invalid_reason = failed, snapshot.model.invalid_reason
                self._put(replace(snapshot, model=model))

    def retire(self, name: str, operator: str) -> None:
        """The assay's runs, results and models stay, and none of its models is in force."""
        assays.retire(self.session, name, operator)
        self.snapshots.pop(name, None)

    def use_array(self, array: Array) -> Array:
        """Record that these sensors are on the board. The array is stored if it is new."""
        self.session.execute(update(Array).where(Array.in_use).values(in_use=False))
        self.array = self.session.merge(array)
        self.array.in_use = True
        self.session.flush()
        return self.array

    def _put(self, snapshot: Snapshot) -> Snapshot:
        self.snapshots[snapshot.model.assay] = snapshot
        return snapshot


class Registry:
    """Readers take a snapshot, with no lock. A writer computes from one, and then commits if it is still in force.

    `on_change` is called, with no lock held, after a commit that changed a model in force or its validity.
    """

    def __init__(self, store: Store, on_change: Callable[[], object] = lambda: None) -> None:
        self.store, self._on_change = store, on_change
        self._committing = threading.Condition()
        newest = select(func.max(Activation.id)).join(Model).group_by(Model.assay)
        newest = newest.where(Model.assay.in_(select(Assay.name).where(Assay.retired_at.is_(None))))
        with store.read() as session:
            # The sensors of the board that is, or last was, connected.
            self.array = session.scalar(select(Array).where(Array.in_use))
            in_force = session.execute(
                select(Model.id, Model.assay).join(Activation).where(Activation.id.in_(newest))
            ).all()
        # For each assay whose model in force cannot be read, why. It has no model until it is given another.
        self.unreadable: Mapping[str, str] = {}
        loaded = []
        for model_id, assay in in_force:
            try:
                loaded.append(history.load(store, model_id))
            except Unreadable as error:
                self.unreadable = {**self.unreadable, assay: str(error)}
        with store.read() as session:
            # After an upgrade. A start needs no write, so that a full disk does not prevent it.
            for snapshot in loaded:
                snapshot.model.invalid_reason = validity.invalid_reason(session, snapshot)
        self.snapshots: Mapping[str, Snapshot] = {snapshot.model.assay: snapshot for snapshot in loaded}

    def snapshot(self, assay: str = DEFAULT_ASSAY) -> Snapshot | None:
        return self.snapshots.get(assay)

    def trained(self, assay: str = DEFAULT_ASSAY) -> Snapshot:
        if snapshot := self.snapshots.get(assay):
            return snapshot
        with self.store.read() as session:
            assays.find_active(session, assay)
        if assay in self.unreadable:
            raise Unreadable(self.unreadable[assay])
        whose = "There is" if assay == DEFAULT_ASSAY else f"The assay {assay} has"
        advice = f"{whose} no model yet. Measure or import training runs, then"
        raise Conflict("not-trained", f"{advice} POST /train.", f"{advice} train.")

    def load(self, model_id: int) -> Snapshot:
        """Any stored model, with all that it has learned."""
        for snapshot in self.snapshots.values():
            if snapshot.model.id == model_id:
                return snapshot
        return history.load(self.store, model_id)

    def awaiting_rebuild(self) -> list[Snapshot]:
        return [each for each in self.snapshots.values() if each.model.invalid_reason and not each.model.rebuild_error]

    def wait_for_rebuilds(self) -> None:
        if self.awaiting_rebuild():
            with self._committing:
                self._committing.wait_for(lambda: not self.awaiting_rebuild(), REBUILD_WAIT_S)

    @contextmanager
    def commit(self) -> Iterator[Commit]:
        """Keep it short: compute before it. Memory changes only after the write that records the change."""
        with self._committing:
            before = self._models()
            with self.store.write() as session:
                commit = Commit(session, self.array, self.snapshots)
                yield commit
            self.array, self.snapshots = commit.array, commit.snapshots
            self.unreadable = {name: why for name, why in self.unreadable.items() if name not in self.snapshots}
            changed = self._models() != before
            self._committing.notify_all()
        if changed:
            self._on_change()

    def _models(self) -> list[Model]:
        return [snapshot.model for snapshot in self.snapshots.values()]


def _update_row(model_id: int, revision: int, kind: UpdateKind, run: Run) -> tuple[object, ...]:
    label = None if kind in validity.UNLABELLED else run.label
    return model_id, revision, kind, run.id, label, run.amount, run.excluded
