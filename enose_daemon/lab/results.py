"""What a run smelled of. A result is written once, and reading it changes nothing."""

from datetime import datetime

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.analysis import learning
from enose_daemon.features import Flag, Floats, Recording, extract, fingerprint
from enose_daemon.lab import runs
from enose_daemon.lab.errors import Conflict, Invalid, NotFound
from enose_daemon.lab.models import history, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Commit, Registry, retrying
from enose_daemon.lab.responses import Candidate, ResultView
from enose_daemon.store import Store
from enose_daemon.store.tables import DEFAULT_ASSAY, Array, Model, Result, Run, now

CANDIDATES = 10
CACHED = 256


class ResultCache:
    """Results as JSON, for as long as nothing has been written. Lab software asks for the same one again and again."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._entries: dict[tuple[int | None, str], tuple[int, str]] = {}

    def cached(self, run_id: int | None, assay: str = DEFAULT_ASSAY) -> str | None:
        """What `fetch` would give, if that is known with no reading or waiting."""
        commits, text = self._entries.get((run_id, assay), (None, None))
        return text if commits == self._registry.store.commits else None

    def fetch(self, run_id: int | None, assay: str = DEFAULT_ASSAY) -> str:
        commits = self._registry.store.commits
        text = for_run(self._registry, run_id, assay).model_dump_json()
        if len(self._entries) >= CACHED:
            self._entries.clear()
        self._entries[run_id, assay] = (commits, text)
        return text


@retrying
def for_run(registry: Registry, run_id: int | None, assay: str = DEFAULT_ASSAY) -> ResultView:
    """The issued result of that run, or of the latest sample measured here: never of the one before it.

    A run that has none yet gets it now.
    """
    store = registry.store
    if run_id is None:
        registry.trained(assay)
    with store.read() as session:
        run = _finished(runs.find(session, run_id) if run_id is not None else _latest_sample(session, assay))
        result = runs.issued_results(session, [run.id]).get(run.id)
    if result is None:
        snapshot = registry.trained(run.assay)
        result = assess_run(store, snapshot, run)
        with registry.commit() as commit:
            result = issue(commit, snapshot, result)
    return view(store, result, run)


@retrying
def rescore(registry: Registry, run_id: int, operator: str) -> ResultView:
    """Add the answer of the model in force to the run's record. It is the issued result only if there was none."""
    store = registry.store
    with store.read() as session:
        run = _finished(runs.find(session, run_id))
    snapshot = registry.trained(run.assay)
    result = assess_run(store, snapshot, run)
    result.operator = operator
    with registry.commit() as commit:
        if issue(commit, snapshot, result) is not result:
            result.rescored = True
            commit.session.add(result)
    return view(store, result, run)


def of_run(store: Store, run_id: int) -> list[ResultView]:
    """The issued result, and then each rescoring."""
    with store.read() as session:
        run = runs.find(session, run_id)
        stored = session.scalars(select(Result).where(Result.run_id == run_id).order_by(Result.id)).all()
    return [view(store, result, run) for result in stored]


@retrying
def for_features(registry: Registry, features: list[float | None], assay: str = DEFAULT_ASSAY) -> ResultView:
    snapshot, values = registry.trained(assay), np.array(features, dtype=float)
    model = snapshot.model
    if len(values) != (wanted := len(model.array.sensors) * model.array.features_per_sensor):
        raise Invalid("wrong-features", f"The model takes {wanted} features, in sensor order, and got {len(values)}.")
    result = _assess(snapshot, inputs.of_features(model, values))
    result.features = values
    with registry.commit() as commit:
        commit.require(snapshot)
        commit.session.add(result)
    return _view(result, model, None, values)


def provisional(snapshot: Snapshot | None, run: Run, recording: Recording) -> ResultView | None:
    """For a run in its test phase, once the first column of its fingerprint is known. It is not stored."""
    if snapshot is None:
        return None
    model = snapshot.model
    if model.array_id != run.array_id or model.fingerprint_version is None or model.exposure is None:
        return None
    row = fingerprint(recording, model.exposure)
    if np.isnan(row).all():
        return None
    features = extract(recording)
    result = _assess(snapshot, row, features.flags)
    result.run_id = run.id
    return _view(result, model, run, features.values).model_copy(update={"provisional": True})


def assess_run(store: Store, snapshot: Snapshot, run: Run) -> Result:
    """The snapshot's answer for a finished run, not yet stored."""
    model = snapshot.model
    if run.array_id != model.array_id:
        raise Conflict(
            "other-array",
            f"Run {run.id} is of array {run.array_id}, and the model in force is for array "
            f"{model.array_id}. Train on that array's runs, or go back to one of its models.",
        )
    doubts = []
    if model.fingerprint_version is None and inputs.is_short(run, model):
        doubts.append("Its test phase was shorter than the training runs'.")
    if not inputs.is_current(run, model) and _is_of_an_earlier_period(store, model, run):
        doubts.append("It was measured before the sensors drifted to where the model is calibrated now.")
    result = _assess(snapshot, inputs.of_run(store, model, run), run.flags, doubts)
    result.run_id = run.id
    return result


def issue(commit: Commit, snapshot: Snapshot, result: Result) -> Result:
    """Store the snapshot's result for a run, unless the run has one already. Returns the one that stands."""
    commit.require(snapshot)
    assert result.run_id is not None
    if earlier := runs.issued_results(commit.session, [result.run_id]).get(result.run_id):
        return earlier
    commit.session.add(result)
    return result


def view(store: Store, result: Result, run: Run) -> ResultView:
    with store.read() as session:
        return _view(result, session.get_one(Model, result.model_id), run, run.features)


def candidates(result: Result) -> list[Candidate]:
    return [Candidate(label=label, probability=probability) for label, probability in result.candidates]


def age(moment: datetime | None, at: datetime) -> float | None:
    """In whole seconds, and never negative: the clock may have stepped back since."""
    return None if moment is None else max((at - moment).total_seconds() // 1, 0.0)


def _assess(snapshot: Snapshot, row: Floats, flags: tuple[Flag, ...] = (), doubts: list[str] | None = None) -> Result:
    model, answer = snapshot.model, snapshot.classifier.assess(learning.masked([row]))[0]
    run_doubt = learning.doubt(flags, model.array.names, blank=answer.label in model.blanks)
    reasons = [reason for reason in (run_doubt, snapshot.doubt, *(doubts or [])) if reason]
    ranked = sorted(zip(snapshot.classes, answer.probabilities.tolist(), strict=True), key=lambda pair: -pair[1])
    return Result(
        model_id=model.id,
        revision=snapshot.revision,
        label=answer.label,
        confidence=answer.confidence,
        # A run or a model in doubt cannot vouch for a smell being unknown either.
        status="uncertain" if reasons else answer.status,
        reason=" ".join([*reasons, answer.reason]).strip(),
        candidates=ranked[:CANDIDATES],
        calibration_due=snapshot.calibration_due,
        rescored=False,
        operator="",
        at=now(),
    )


def _is_of_an_earlier_period(store: Store, model: Model, run: Run) -> bool:
    """The last calibration still serves the runs that led up to it, but none from before the step before it."""
    with store.read() as session:
        line = [step for step, _ in history.ancestry(session, model.id) if step.kind != "rebuild"]
    periods = sorted({step.position for step in line if step.position <= model.position})
    return len(periods) > 1 and run.position <= periods[-2]


def _view(result: Result, model: Model, run: Run | None, features: Floats | None) -> ResultView:
    return ResultView(
        id=result.id,
        run_id=result.run_id,
        label=result.label,
        confidence=result.confidence,
        status=result.status,
        reason=result.reason,
        candidates=candidates(result),
        provisional=False,
        confirmed_label=run.label if run else None,
        missing_sensors=[] if features is None else _missing(features, model.array),
        model_id=model.id,
        model_revision=result.revision,
        measured_at=run.measured_at if run else None,
        calibrated_at=model.calibrated_at,
        calibration_age_s=age(model.calibrated_at, result.at),
        calibration_due=result.calibration_due,
        issued_at=result.at,
        rescored=result.rescored,
        operator=result.operator,
    )


def _missing(features: Floats, array: Array) -> list[str]:
    absent = np.isnan(features).reshape(len(array.sensors), -1).any(axis=1)
    return [array.names[index] for index in np.flatnonzero(absent)]


def _latest_sample(session: Session, assay: str) -> Run:
    query = select(Run).where(Run.purpose == "sample", Run.source.is_(None), Run.assay == assay)
    if run := session.scalar(query.order_by(Run.id.desc()).limit(1)):
        return run
    raise NotFound("no-sample", "No sample has been measured. Start one with POST /runs, or name a run with ?run=ID.")


def _finished(run: Run) -> Run:
    if run.state == "running":
        raise Conflict("run-in-progress", f"Run {run.id} is still going on. Wait with GET /runs/{run.id}?wait=60.")
    if run.state != "done":
        how = "was cancelled" if run.state == "cancelled" else f"failed ({run.failure})"
        raise Conflict(f"run-{run.state}", f"Run {run.id} {how}, so it has no answer. Measure the sample again.")
    return run
