"""A run's way once its test phase is over: store, features, result, learning."""

from sqlalchemy import select, update

from enose_daemon.analysis import learning
from enose_daemon.features import Recording
from enose_daemon.lab import assessment, fingerprints, results, runs
from enose_daemon.lab.events import Events
from enose_daemon.lab.models import history, inputs
from enose_daemon.lab.models.registry import Registry, retrying
from enose_daemon.store import Store, frames
from enose_daemon.store.tables import Curves, Model, ModelUpdate, Run, UpdateKind


@retrying
def process(
    registry: Registry,
    events: Events,
    run_id: int,
    recording: Recording,
    planned_exposure: float | None = None,
    learn_from_samples: bool = True,
) -> None:
    """It can be called again after a failed write. `planned_exposure` is for a test phase that was ended early."""
    store = registry.store

    # The frames and the features are stored first, so that no fault further down can lose the run.
    measured = fingerprints.measurements(recording, planned_exposure)
    run = store_recording(store, run_id, recording, state="done", **measured)
    snapshot = registry.snapshot(run.assay)
    if run.state != "done" or snapshot is None or snapshot.model.array_id != run.array_id:
        return

    # A sample's result comes from the model as it stood before this run.
    result = assessment.of_run(store, snapshot, run) if run.purpose == "sample" else None

    # The model learns on a copy, which comes into force in the same transaction as the result.
    kind = _update_kind(snapshot.model, run, learn_from_samples)
    learned = history.after(store, snapshot, kind, run) if kind else None
    question = None
    if result and kind:
        question = learning.question_value(snapshot.classifier, inputs.to_learn(store, snapshot.model, [run]))
    with registry.commit() as commit:
        session, this_run = commit.session, update(Run).where(Run.id == run_id)
        if result:
            result = results.issue(commit, snapshot, result)
            session.execute(this_run.values(drift=snapshot.drift.score))
            session.execute(this_run.where(Run.label.is_(None), ~Run.excluded).values(question=question))
        # Somebody who was quick to label the run, or to calibrate with it, has taught it already.
        if kind and learned and not session.scalar(select(ModelUpdate.id).where(ModelUpdate.run_id == run_id)):
            commit.learn(snapshot, learned, kind, run)
    if issued := result:
        events.publish("prediction", lambda: results.view(store, issued, run))


def _update_kind(model: Model, run: Run, learn_from_samples: bool) -> UpdateKind | None:
    """Only a classifier changes between calibrations. A reference run shows whether the sensors have moved."""
    assert run.features is not None
    if run.purpose == "reference" and model.assay_kind == "identity":
        return None if inputs.unfit_reference(run, model) else "reference"
    if inputs.sample_is_usable(run, model) and learning.sample_teaches(run.features, run.flags):
        return "observe" if learn_from_samples else "watch"
    return None


def store_recording(store: Store, run_id: int, recording: Recording | None, **outcome: object) -> Run:
    """Keeps the frames. The outcome is only set once: a run that is done or cancelled stays so."""
    packed = None if recording is None else (frames.pack(recording), runs.digest(recording.readings))
    this_run = update(Run).where(Run.id == run_id)
    with store.write() as session:
        session.execute(this_run.where(Run.state == "running").values(outcome))
        if packed:
            session.merge(Curves(run_id=run_id, frames=packed[0]))
            session.execute(this_run.where(Run.state == "done").values(digest=packed[1]))
        return session.get_one(Run, run_id)
