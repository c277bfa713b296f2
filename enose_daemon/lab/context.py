"""What the workflows share: the store, the model in force and the news."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftClassifier
from enose_daemon.lab import history
from enose_daemon.lab.errors import Conflict, Invalid, listed
from enose_daemon.lab.events import Events
from enose_daemon.lab.history import Step, Version
from enose_daemon.lab.settings import Settings
from enose_daemon.lab.worker import Worker
from enose_daemon.store import Store
from enose_daemon.store.tables import Activation, Array, Checkpoint, Lesson, Model, Run

CHECKPOINT_EVERY = 50
INHERITED = ("array", "method", "reference", "exposure", "calibrated_at", "newest_run")


class Lab:
    """Hold `lock` to use the model in force. Memory changes only after the write that records the change."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.data)
        self.events = Events()
        self.lock = threading.RLock()
        # The sensors of the board that is, or last was, connected.
        self.array: Array | None = None
        self.rebuilding = False
        # The model that holds runs corrected since and could not be rebuilt, and why.
        self.unmended: tuple[int, str] = (0, "")
        self.on_change: Callable[[], object] = lambda: None
        with self.store.read() as session:
            model_id = session.scalar(select(Activation.model_id).order_by(Activation.id.desc()).limit(1))
        self.version = history.load(self.store, model_id) if model_id else None
        self.learner = Worker("learner")

    def close(self) -> None:
        self.learner.close(0.5)
        self.store.close()

    def trained(self) -> Version:
        if self.version is None:
            raise Conflict("not-trained", "There is no model yet. Measure or import training runs, then POST /train.")
        return self.version

    def flaw(self) -> str:
        """Why no answer of the model in force can be trusted, if so."""
        model = self.trained().model
        if self.unmended[0] == model.id:
            return f"The model holds runs that were corrected since, and must be trained again. {self.unmended[1]}"
        return "" if model.calibrated_at else "The model is not calibrated on the sensors as they are now."

    def check_label(self, label: str) -> None:
        if self.version and label not in (classes := self.version.classes):
            raise Invalid(
                "unknown-label",
                f"The model has no class {label!r}. It knows {listed(classes)}. To add one, measure training runs.",
            )

    def install(
        self,
        classifier: DriftClassifier,
        parent: Version | None,
        lessons: Iterable[tuple[str, Run]] = (),
        also: Callable[[Session, Model], object] | None = None,
        **columns: Any,
    ) -> Version:
        """Store a new model and put it in force. `also` writes in the same transaction."""
        if parent:
            inherited = {name: getattr(parent.model, name) for name in INHERITED}
            columns = {**inherited, "parent_id": parent.model.id, "parent_revision": parent.revision, **columns}
        state = classifier.to_bytes()
        with self.lock:
            with self.store.write() as session:
                model = Model(state=state, **columns | {"array": session.merge(columns["array"])})
                session.add(model)
                session.flush()
                rows = [
                    {"model_id": model.id, "kind": kind, "run_id": run.id, "label": run.label} for kind, run in lessons
                ]
                if rows:
                    session.connection().execute(insert(Lesson), rows)
                if also:
                    also(session, model)
                session.add(Activation(model_id=model.id, operator=model.operator))
            return self._put_in_force(Version(model, 0, classifier))

    def reinstate(self, model_id: int, operator: str = "") -> Version:
        """Go back to a stored model, with all that it had learned."""
        with self.lock:
            version = history.load(self.store, model_id)
            with self.store.write() as session:
                session.add(Activation(model_id=model_id, operator=operator))
            return self._put_in_force(version)

    def learn(self, run: Run, label: str | None, also: Callable[[Session], object]) -> None:
        """Teach the model in force one run, with the operator's label or none. `also` writes with the lesson."""
        kind = "observe" if label is None else "confirm"
        with self.lock:
            version = self.trained()
            model_id, revision = version.model.id, version.revision
            with self.store.write() as session:
                also(session)
                session.add(Lesson(model_id=model_id, revision=revision + 1, kind=kind, run_id=run.id, label=label))
                if revision and revision % CHECKPOINT_EVERY == 0:
                    session.merge(Checkpoint(model_id=model_id, revision=revision, state=version.classifier.to_bytes()))
            version.revision += 1
            history.teach(version.classifier, Step(kind, [run], [label]))

    def newest_run(self) -> int:
        with self.store.read() as session:
            return session.scalar(select(func.max(Run.id))) or 0

    def _put_in_force(self, version: Version) -> Version:
        self.version = version
        self.on_change()
        return version
