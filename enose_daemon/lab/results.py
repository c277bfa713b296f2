"""What a run smelled of. A result is written once, and reading it changes nothing."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftError
from enose_daemon.features import Floats, Recording
from enose_daemon.lab import assays, assessment, runs
from enose_daemon.lab.errors import Conflict, LabError, NotFound
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Commit, Registry, retrying
from enose_daemon.lab.requests import FeatureList
from enose_daemon.lab.responses.results import Candidate, NextStep, ResultView
from enose_daemon.store import Store, StoreError
from enose_daemon.store.columns import is_damaged
from enose_daemon.store.tables import DEFAULT_ASSAY, Array, Model, Result, Run

CACHED = 256
INSERT, COLUMNS = insert(Result), Result.__table__.columns.keys()


class ResultCache:
    """Results as JSON, for as long as nothing has been written. Lab software asks for the same one again and again."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._entries: dict[tuple[int | None, str | None], tuple[int, str]] = {}

    def cached(self, run_id: int | None, assay: str | None = None) -> str | None:
        """What `fetch` would give, if that is known with no reading or waiting."""
        commits, text = self._entries.get((run_id, assay), (None, None))
        return text if commits == self._registry.store.commits else None

    def fetch(self, run_id: int | None, assay: str | None = None) -> str:
        commits = self._registry.store.commits
        text = for_run(self._registry, run_id, assay).model_dump_json()
        if len(self._entries) >= CACHED:
            self._entries.clear()
        self._entries[run_id, assay] = (commits, text)
        return text


@retrying
def for_run(registry: Registry, run_id: int | None, assay: str | None = None) -> ResultView:
    """The issued result of that run, or of the latest sample measured here: never of the one before it.

    A run that has none yet gets it now.
    """
    store = registry.store
    if run_id is None:
        registry.trained(assay or DEFAULT_ASSAY)
    with store.read() as session:
        run = _finished(
            _latest_sample(session, assay or DEFAULT_ASSAY) if run_id is None else runs.find(session, run_id)
        )
        if assay is not None and run.assay != assays.find(session, assay).name:
            raise Conflict("other-assay", f"Run {run.id} is of the assay {run.assay}, not {assay}.")
        result = runs.issued_results(session, [run.id]).get(run.id)
    if result is None:
        snapshot = registry.trained(run.assay)
        result = assessment.of_run(store, snapshot, run)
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
    result = assessment.of_run(store, snapshot, run)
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
    return views(store, [(result, run) for result in stored])


def for_features(registry: Registry, requests: Sequence[FeatureList]) -> list[ResultView | Exception]:
    """The stored result of each request, or why it was refused. One assay's are stored in one transaction."""
    outcomes: dict[int, ResultView | Exception] = {}
    for assay in dict.fromkeys(request.assay for request in requests):
        rows = {i: np.array(each.features, dtype=float) for i, each in enumerate(requests) if each.assay == assay}
        outcomes.update(zip(rows, _outcomes(registry, assay, list(rows.values())), strict=True))
    return [outcomes[index] for index in range(len(requests))]


def _outcomes(registry: Registry, assay: str, rows: Sequence[Floats]) -> Sequence[ResultView | Exception]:
    try:
        return _issue_together(registry, assay, rows)
    except StoreError as error:
        return [error] * len(rows)
    except (LabError, DriftError) as error:
        # Nothing was stored. One bad row must not cost the others their results.
        return [error] if len(rows) == 1 else [_outcomes(registry, assay, [row])[0] for row in rows]


@retrying
def _issue_together(registry: Registry, assay: str, rows: Sequence[Floats]) -> list[ResultView]:
    snapshot = registry.trained(assay)
    found = assessment.of_features(snapshot, rows)
    with registry.commit() as commit:
        commit.require(snapshot)
        _insert(commit.session, found)
    return [_view(result, snapshot.model, None) for result in found]


def _insert(session: Session, found: Sequence[Result]) -> None:
    """Stores them and gives them their ids. The session's own bookkeeping would cost more than assessing them."""
    connection, rows = session.connection(), [{name: vars(each).get(name) for name in COLUMNS} for each in found]
    connection.execute(INSERT, rows)
    (last,) = connection.connection.execute("SELECT last_insert_rowid()").fetchone()
    for result_id, (result, row) in enumerate(zip(found, rows, strict=True), last + 1 - len(found)):
        vars(result).update(row, id=result_id)


def provisional(snapshot: Snapshot | None, run: Run, recording: Recording) -> ResultView | None:
    """For a run in its test phase, once the first column of its fingerprint is known. It is not stored."""
    if snapshot is None or (result := assessment.of_running(snapshot, run, recording)) is None:
        return None
    return _view(result, snapshot.model, run).model_copy(update={"provisional": True})


def issue(commit: Commit, snapshot: Snapshot, result: Result) -> Result:
    """Store the snapshot's result for a run, unless the run has one already. Returns the one that stands."""
    commit.require(snapshot)
    assert result.run_id is not None
    if earlier := runs.issued_results(commit.session, [result.run_id]).get(result.run_id):
        return earlier
    commit.session.add(result)
    return result


def view(store: Store, result: Result, run: Run) -> ResultView:
    return views(store, [(result, run)])[0]


def views(store: Store, pairs: Sequence[tuple[Result, Run]]) -> list[ResultView]:
    with store.read() as session:
        models = {model_id: session.get_one(Model, model_id) for model_id in {result.model_id for result, _ in pairs}}
    return [_view(result, models[result.model_id], run) for result, run in pairs]


def candidates(result: Result) -> list[Candidate]:
    return [Candidate(label=label, probability=probability) for label, probability in result.candidates]


def age(moment: datetime | None, at: datetime) -> float | None:
    """In whole seconds, and never negative: the clock may have stepped back since."""
    return None if moment is None else max((at - moment).total_seconds() // 1, 0.0)


def _view(result: Result, model: Model, run: Run | None) -> ResultView:
    features = run.features if run and result.features is None else result.features
    return ResultView(
        id=result.id,
        run_id=result.run_id,
        assay=model.assay,
        sample_id=result.sample_id,
        lot=result.lot,
        expected=result.expected,
        next_step=NextStep(action=result.next_action, label=result.next_label) if result.next_action else None,
        stated_amount=result.stated_amount,
        verdict=result.verdict,
        distance=result.distance,
        limit=result.limit,
        deviating_sensors=[model.array.names[index] for index in result.deviating],
        amount=result.amount,
        low=result.low,
        high=result.high,
        unit=model.unit,
        label=result.label,
        confidence=result.confidence,
        status=result.status,
        reason=result.reason,
        candidates=candidates(result),
        provisional=False,
        confirmed_label=run.label if run else None,
        missing_sensors=[] if features is None or is_damaged(features) else _missing(features, model.array),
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
