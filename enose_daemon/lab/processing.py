"""A run's way once its test phase is over: store, features, result, learning."""

from sqlalchemy import select, update

from enose_daemon.analysis import learning
from enose_daemon.features import Recording
from enose_daemon.lab import assessment, fingerprints, results, runs
from enose_daemon.lab.events import Events
from enose_daemon.lab.models import history, inputs
from enose_daemon.lab.models.registry import Registry, retrying
from enose_daemon.store import Store, frames
from enose_daemon.store.tables import Curves, ModelUpdate, Run


@retrying
def process(
    registry: Registry, events: Events, run_id: int, recording: Recording, planned_exposure: float | None = None
) -> None:
    """It can be called again after a failed write. `planned_exposure` is for a test phase that was ended early."""
    store = registry.store

    # The frames and the features are stored first, so that no fault further down can lose the run.
    run = store_recording(
        store, run_id, recording, state="done", **fingerprints.measurements(recording, planned_exposure)
    )
    snapshot = registry.snapshot(run.assay)
    if run.state != "done" or run.purpose != "sample" or snapshot is None or snapshot.model.array_id != run.array_id:
        return

    # The result comes from the model as it stood before this run.
    result = assessment.of_run(store, snapshot, run)

    # The model learns on a copy, which comes into force in the same transaction as the result.
    assert run.features is not None
    teaches = inputs.sample_is_usable(run, snapshot.model) and learning.sample_teaches(run.features, run.flags)
    question, learned = None, None
    if teaches:
        question = learning.question_value(snapshot.classifier, inputs.to_learn(store, snapshot.model, [run]))
        learned = history.after(store, snapshot, "observe", run)
    with registry.commit() as commit:
        session, this_run = commit.session, update(Run).where(Run.id == run_id)
        result = results.issue(commit, snapshot, result)
        session.execute(this_run.values(drift=snapshot.drift.score))
        session.execute(this_run.where(Run.label.is_(None), ~Run.excluded).values(question=question))
        # An operator who was quick to label the run has taught it already.
        if learned and not session.scalar(select(ModelUpdate.id).where(ModelUpdate.run_id == run_id)):
            commit.learn(snapshot, learned, "observe", run)
    events.publish("prediction", lambda: results.view(store, result, run))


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
