"""A model as the steps that made it. The same steps give the same model, so a run can be taken out again."""

import logging
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import CTE, Select, func, literal, select
from sqlalchemy.orm import Session

from enose_daemon.analysis import learning
from enose_daemon.analysis import load as load_estimator
from enose_daemon.drift import Drift, DriftClassifier, DriftError
from enose_daemon.lab.errors import Conflict, Invalid, NotFound, Unreadable
from enose_daemon.lab.models import estimators, inputs
from enose_daemon.lab.models.estimators import Estimator
from enose_daemon.lab.models.inputs import Example
from enose_daemon.store import Damage, Store
from enose_daemon.store.tables import Checkpoint, Model, ModelKind, ModelUpdate, Run
from enose_daemon.wording import listed

log = logging.getLogger(__name__)

LATEST = 2**62
# Updates are read this many revisions at a time, so that neither memory nor a read grows with a model's age.
PAGE = 250
INHERITED = (
    *("assay", "array_id", "method", "algorithm_version", "fingerprint_version", "reference", "blanks", "exposure"),
    *("assay_kind", "unit", "false_alarm_rate", "calibrated_at", "newest_run", "position", "rebuild_error"),
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A stored model after `revision` updates of its own. Nothing in it is changed, so any thread may read it."""

    model: Model
    revision: int
    estimator: Estimator
    # Its stored state is damaged. The estimator was made again from the runs, and need not be the one on record.
    replayed: bool = False

    @property
    def classifier(self) -> DriftClassifier:
        if isinstance(self.estimator, DriftClassifier):
            return self.estimator
        raise Conflict("other-kind", f"This needs classes, and {self.model.assay} is a {self.model.assay_kind} assay.")

    @cached_property
    def classes(self) -> list[str]:
        return estimators.classes(self.estimator)

    @cached_property
    def drift(self) -> Drift:
        """Only a classifier can tell drift from its samples. For the others, a sample that differs is the finding."""
        return self.classifier.drift() if self.model.assay_kind == "identity" else Drift(0.0, False, [])

    @property
    def calibration_due(self) -> bool:
        return self.model.calibrated_at is None or self.model.failed_check is not None or self.drift.due

    @property
    def doubt(self) -> str | None:
        """Why no answer of this model can be `ok`, if so."""
        model = self.model
        if model.invalid_reason and model.rebuild_error:
            return f"{model.invalid_reason} It cannot be rebuilt, and must be trained again. {model.rebuild_error}"
        if model.invalid_reason:
            return f"{model.invalid_reason} It is being rebuilt."
        if model.failed_check:
            return f"The check in run {model.failed_check} failed, so the model must be calibrated."
        return None if model.calibrated_at else "The model is not calibrated on the sensors as they are now."

    def check_label(self, label: str) -> None:
        if self.model.assay_kind == "identity" and label not in self.classes:
            raise Invalid(
                "unknown-label",
                f"The model has no class {label!r}. It knows {listed(self.classes)}. "
                "To add one, label a sample of it, or measure training runs.",
            )

    def child(self, kind: ModelKind, **columns: Any) -> Model:
        """A model, not yet stored, that differs from this one in these columns."""
        inherited = {name: getattr(self.model, name) for name in INHERITED}
        return Model(kind=kind, parent_id=self.model.id, parent_revision=self.revision, **inherited | columns)


class Step(NamedTuple):
    """One call to the estimator."""

    kind: str
    examples: list[Example]
    origin: list[int | None] | None = None


def find_model(session: Session, model_id: int) -> Model:
    if model := session.get(Model, model_id):
        return model
    raise NotFound("unknown-model", f"There is no model {model_id}.")


def lineage(model_id: int, revision: int = LATEST) -> CTE:
    """The `id` of this model and of each that it descends from, with the `revision` at which the next took over."""
    last = select(literal(model_id).label("id"), literal(revision).label("revision")).cte(recursive=True)
    parents = select(Model.parent_id, Model.parent_revision).join(last, Model.id == last.c.id)
    return last.union_all(parents.where(Model.parent_id.is_not(None)))


def ancestry(session: Session, model_id: int, revision: int = LATEST) -> list[tuple[Model, int]]:
    """`lineage` as rows, from the trained or imported model to this one."""
    line = lineage(model_id, revision)
    query = select(Model, line.c.revision).join(line, Model.id == line.c.id).order_by(Model.id)
    return [(model, last) for model, last in session.execute(query)]


def held(model_id: int, *kinds: str) -> Select[int]:
    """The ids of the runs that this model has learned from by updates of these kinds."""
    line = lineage(model_id)
    query = select(ModelUpdate.run_id).join(line, ModelUpdate.model_id == line.c.id)
    return query.where(ModelUpdate.revision <= line.c.revision, ModelUpdate.kind.in_(kinds))


def root(session: Session, model_id: int) -> Model:
    """The trained or imported model that this one descends from."""
    return session.get_one(Model, session.scalar(select(func.min(lineage(model_id).c.id))))


def load(store: Store, model_id: int, revision: int = LATEST) -> Snapshot:
    """From its checkpoint or its state. If neither can be read, from its runs as they stand now."""
    with store.read() as session:
        model, checkpoint = find_model(session, model_id), session.get(Checkpoint, model_id)
        last = min(revision, _last_revision(session, model_id))
        reached, estimator = 0, None
        if checkpoint and checkpoint.revision <= revision:
            estimator = _decoded(store, checkpoint.state, Damage("checkpoints.state", model_id))
            reached = 0 if estimator is None else checkpoint.revision
        if estimator is None:
            estimator = _decoded(store, model.state, Damage("models.state", model_id))
    if estimator is None:
        return Snapshot(model, last, _replay_damaged(store, model, last), replayed=True)
    for step in steps(store, model_id, reached + 1, last, corrected=False):
        apply(store, model, estimator, step)
    return Snapshot(model, last, estimator)


def _decoded(store: Store, state: bytes, damage: Damage) -> Estimator | None:
    try:
        return load_estimator(state)
    except DriftError:
        # Damage from before there were checksums shows only here.
        store.note_damage([damage])
        return None


def _replay_damaged(store: Store, model: Model, revision: int) -> Estimator:
    try:
        return _replay(store, model.id, revision, model)
    except (DriftError, Unreadable) as error:
        raise Unreadable(f"Model {model.id} is damaged on the disk, and cannot be made again. {error}") from error


def _last_revision(session: Session, model_id: int) -> int:
    return session.scalar(select(func.max(ModelUpdate.revision)).where(ModelUpdate.model_id == model_id)) or 0


def steps(store: Store, model_id: int, first: int, last: int, *, corrected: bool) -> Iterator[Step]:
    """A step for each revision: with labels and exclusions as they were then, or if `corrected` as they stand now."""
    own = ModelUpdate.model_id == model_id
    with store.read() as session:
        last = min(last, _last_revision(session, model_id))
    source = Run if corrected else ModelUpdate
    for start in range(first, last + 1, PAGE):
        query = (
            select(ModelUpdate.revision, ModelUpdate.kind, source.label, source.amount, source.excluded, Run)
            .join(Run, Run.id == ModelUpdate.run_id)
            .where(own, ModelUpdate.revision.between(start, min(start + PAGE - 1, last)))
            .order_by(ModelUpdate.revision, ModelUpdate.id)
        )
        with store.read() as session:
            rows = session.execute(query).all()
        for (_, kind), members in groupby(rows, lambda row: (row.revision, row.kind)):
            yield Step(kind, [Example(row.Run, row.label, row.amount) for row in members if not row.excluded])


def apply(store: Store, model: Model, estimator: Estimator, step: Step) -> None:
    """Changes the estimator, which takes its runs as `model` does."""
    if step.kind == "array":
        estimator.change_array(step.origin or [])
        return
    # A correction may have given a blank's run to a class that does respond.
    kept = [each for each in step.examples if not learning.lacks_response(each.run.flags, inputs.is_blank(model, each))]
    if step.kind == "fit" and not kept:
        raise DriftError("All of its training runs are excluded.")
    if not kept or step.kind in ("correct", "forget"):
        return
    try:
        x = inputs.to_learn(store, model, [each.run for each in kept])
    except Unreadable as error:
        kept = [each for each in kept if inputs.is_readable(store, model, each.run)]
        # With no run left of a calibration, the model would pass for calibrated.
        if not kept and step.kind in ("fit", "calibrate"):
            raise
        log.warning("A model goes without a damaged run. %s", error)
        if not kept:
            return
        x = inputs.to_learn(store, model, [each.run for each in kept])
    estimators.update(estimator, step.kind, x, kept)


def after(store: Store, snapshot: Snapshot, kind: str, run: Run) -> Estimator:
    """A copy of the snapshot's estimator after that update with this run, unless the run is excluded."""
    estimator = deepcopy(snapshot.estimator)
    if not run.excluded:
        apply(store, snapshot.model, estimator, Step(kind, [Example.of(run)]))
    return estimator


def replay(store: Store, snapshot: Snapshot, model: Model) -> Estimator:
    """The snapshot made again, as `model` takes runs, and with their labels and exclusions as they stand now."""
    return _replay(store, snapshot.model.id, snapshot.revision, model)


def _replay(store: Store, model_id: int, revision: int, model: Model) -> Estimator:
    with store.read() as session:
        line = ancestry(session, model_id, revision)
        first = line[0][0]
        imported = first.state if first.kind == "import" else None
    estimator = estimators.untrained(model, first.array) if imported is None else _imported(store, first, imported)
    for ancestor, last in line:
        if ancestor.kind == "array":
            apply(store, model, estimator, Step("array", [], ancestor.origin))
        for step in steps(store, ancestor.id, 0, last, corrected=True):
            apply(store, model, estimator, step)
    return estimator


def _imported(store: Store, model: Model, state: bytes) -> Estimator:
    if (estimator := _decoded(store, state, Damage("models.state", model.id))) is None:
        raise Unreadable(f"What is stored of the file of model {model.id} is damaged. Import the file again.")
    return estimator
