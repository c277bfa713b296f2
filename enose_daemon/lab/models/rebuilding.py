"""Making an invalid model again: after its runs were corrected, or after an upgrade of the algorithm."""

import logging

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from enose_daemon.drift import ALGORITHM_VERSION, DriftError
from enose_daemon.lab.errors import Unreadable
from enose_daemon.lab.models import estimators, history, inputs, validity
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Commit, Registry, Stale, retrying
from enose_daemon.store import CannotWrite
from enose_daemon.store.tables import Edit, Model, ModelUpdate, Run, UpdateKind

log = logging.getLogger(__name__)


@retrying
def rebuild_all(registry: Registry) -> None:
    """Afterwards each model in force is valid, or says why it could not be rebuilt."""
    store = registry.store
    while awaiting := registry.awaiting_rebuild():
        snapshot = awaiting[0]
        with store.read() as session:
            correction = _newest_correction(session)
        try:
            _rebuild(registry, snapshot, correction)
        except (Stale, CannotWrite):
            raise
        except Exception as error:
            expected = isinstance(error, DriftError | OSError | Unreadable)
            log.error("Model %d cannot be rebuilt: %s", snapshot.model.id, error, exc_info=not expected)
            with registry.commit() as commit:
                latest = _unchanged(commit, snapshot, correction)
                cause = str(error) if expected else "The daemon's log has the details."
                commit.set_validity(latest, latest.model.invalid_reason, cause)


def _rebuild(registry: Registry, snapshot: Snapshot, correction: int | None) -> None:
    store = registry.store
    with store.read() as session:
        model = snapshot.child("rebuild", algorithm_version=ALGORITHM_VERSION, rebuild_error=None)
        if snapshot.model.algorithm_version != ALGORITHM_VERSION or model.fingerprint_version is not None:
            model.fingerprint_version = _fingerprint_version(session, snapshot.model)
        # A later correction makes the commit stale, so these can be read while others write.
        corrected = [(_kind(run), run) for run in validity.corrected_runs(session, snapshot.model.id)]
    estimator = history.replay(store, snapshot, model)
    # The model in force goes on learning meanwhile, so catch up with it until no update is left.
    while True:
        with registry.commit() as commit:
            latest = _unchanged(commit, snapshot, correction)
            if latest.revision == model.parent_revision:
                _set_period(commit.session, model, estimators.classes(estimator))
                commit.install(model, estimator, corrected)
                break
        for step in history.steps(store, latest.model.id, model.parent_revision + 1, latest.revision, corrected=True):
            history.apply(store, model, estimator, step)
        model.parent_revision = latest.revision
    log.info("Model %d is model %d rebuilt, with %d runs corrected", model.id, snapshot.model.id, len(corrected))


def _unchanged(commit: Commit, snapshot: Snapshot, correction: int | None) -> Snapshot:
    """The same model's latest revision. Raises Stale if another is in force, or a run was corrected meanwhile."""
    latest = commit.snapshots.get(snapshot.model.assay)
    if latest is None or latest.model is not snapshot.model or _newest_correction(commit.session) != correction:
        raise Stale
    return latest


def _kind(run: Run) -> UpdateKind:
    return "forget" if run.excluded else "correct"


def _fingerprint_version(session: Session, model: Model) -> int | None:
    root = history.root(session, model.id)
    if root.kind == "import":
        return root.fingerprint_version
    training = select(Run).join(ModelUpdate).where(ModelUpdate.model_id == root.id, ModelUpdate.kind == "fit")
    return inputs.fingerprint_version(session.scalars(training.where(~Run.excluded)).all())


def _set_period(session: Session, model: Model, classes: list[str]) -> None:
    """From the step that began the present period. A calibration with no run left, or none of a class, began none."""
    assert model.parent_id is not None
    usable = select(ModelUpdate.id).join(Run).where(ModelUpdate.kind == "calibrate", ~Run.excluded)
    if model.assay_kind == "identity":
        usable = usable.where(Run.label.in_(classes))
        if model.reference not in classes:
            model.reference = None
    start = next(
        step
        for step, _ in reversed(history.ancestry(session, model.parent_id))
        if step.kind != "rebuild"
        and (step.kind != "calibration" or session.scalar(usable.where(ModelUpdate.model_id == step.id)))
    )
    model.calibrated_at, model.newest_run, model.position = start.calibrated_at, start.newest_run, start.position


def _newest_correction(session: Session) -> int | None:
    return session.scalar(select(func.max(Edit.id)).where(Edit.field.in_(validity.TAUGHT_FIELDS)))
