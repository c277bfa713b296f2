"""All that a signed report must say of samples or of a model, gathered from the record."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, select, union
from sqlalchemy.orm import Session

from enose_daemon.lab import assays, checks, results, samples
from enose_daemon.lab.errors import NotFound
from enose_daemon.lab.models import calibration, catalogue, history
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.responses.calibrations import CalibrationView, CheckView
from enose_daemon.lab.responses.models import ModelDetail
from enose_daemon.lab.responses.results import ResultView, SampleResult
from enose_daemon.lab.worklists import progress
from enose_daemon.store import Store
from enose_daemon.store.tables import Array, Calibration, Check, Edit, Model, Result, Run, Worklist, WorklistRow

CHARTED_CHECKS = 100


class RunRecord(NamedTuple):
    """`next_check` is only there if it failed: the sensors may have moved before this run."""

    run: Run
    array: Array
    issued: ResultView | None
    last_check: CheckView | None
    next_check: CheckView | None


class ModelRecord(NamedTuple):
    model: Model
    training: Model
    calibration: CalibrationView | None


class SamplesReport(NamedTuple):
    """`samples` are those of GET /samples. `runs` also has those that failed, were excluded or were renamed."""

    samples: list[SampleResult]
    runs: list[RunRecord]
    unmeasured: list[tuple[WorklistRow, Worklist]]
    edits: Sequence[Edit]
    rescorings: list[ResultView]
    models: list[ModelRecord]
    checks: list[CheckView]


class ModelReport(NamedTuple):
    """`edits` are those of the runs that made the model, and `checks` the assay's latest, oldest first."""

    detail: ModelDetail
    record: ModelRecord
    edits: Sequence[Edit]
    checks: list[CheckView]


def of_samples(registry: Registry, sample_id: str | None, lot: str | None, assay: str | None) -> SamplesReport:
    store, combined = registry.store, samples.combined(registry, sample_id, lot, assay)
    wanted = {name: value for name, value in (("sample_id", sample_id), ("lot", lot)) if value is not None}

    def named(table: type[Run | Result | WorklistRow]) -> ColumnElement[bool]:
        return and_(*(getattr(table, name) == value for name, value in wanted.items()))

    with store.read() as session:
        # A result that was issued for this lot must not vanish from its report because its run was renamed.
        ever = Run.id.in_(union(select(Run.id).where(named(Run)), select(Result.run_id).where(named(Result))))
        chosen = and_(ever, Run.purpose == "sample", assays.is_one(session, Run.assay, assay))
        found = session.scalars(select(Run).where(chosen).order_by(Run.id)).all()
        of_runs = select(Result, Run).join(Run).where(chosen).order_by(Result.id)
        stored = [(result, run) for result, run in session.execute(of_runs)]
        edits = session.scalars(select(Edit).join(Run).where(chosen, Edit.field != "question").order_by(Edit.id)).all()
        planned = progress.unmeasured().where(named(WorklistRow), assays.is_one(session, WorklistRow.assay, assay))
        unmeasured = [(row, worklist) for row, worklist in session.execute(planned)]
        arrays = {array_id: session.get_one(Array, array_id) for array_id in {run.array_id for run in found}}
        around = _checks_around(session, found)
    if not found and not unmeasured:
        what = " in ".join(f"{name.removesuffix('_id')} {value!r}" for name, value in wanted.items())
        raise NotFound("no-sample", f"There is no run of {what}. Ids and lots must match exactly.")
    views = results.views(store, stored)
    issued = {view.run_id: view for view in views if not view.rescored}
    shown = {check.run_id: check for pair in around.values() for check in pair if check}
    return SamplesReport(
        samples=combined,
        runs=[RunRecord(run, arrays[run.array_id], issued.get(run.id), *around[run.id]) for run in found],
        unmeasured=unmeasured,
        edits=edits,
        rescorings=[view for view in views if view.rescored],
        models=[_model_record(store, model_id) for model_id in sorted({view.model_id for view in views})],
        checks=[shown[run_id] for run_id in sorted(shown)],
    )


def of_model(registry: Registry, model_id: int) -> ModelReport:
    store, detail = registry.store, catalogue.detail(registry, model_id, with_runs=False)
    taught = Edit.run_id.in_(history.held(model_id, "fit", "calibrate", "confirm"))
    with store.read() as session:
        edits = session.scalars(select(Edit).where(taught, Edit.field != "question").order_by(Edit.id)).all()
    latest = checks.page(store, None, CHARTED_CHECKS, detail.assay).items
    return ModelReport(detail, _model_record(store, model_id), edits, latest[::-1])


def _model_record(store: Store, model_id: int) -> ModelRecord:
    line = select(history.lineage(model_id).c.id)
    trainings = select(Model).where(Model.id.in_(line), Model.kind.in_(("training", "import")))
    attempts = select(Calibration.id).where(Calibration.model_id.in_(line))
    with store.read() as session:
        model = session.get_one(Model, model_id)
        training = session.scalars(trainings.order_by(Model.id.desc()).limit(1)).one()
        last = session.scalar(attempts.order_by(Calibration.id.desc()).limit(1))
    return ModelRecord(model, training, calibration.view(store, last) if last else None)


def _checks_around(session: Session, runs: Sequence[Run]) -> dict[int, tuple[CheckView | None, CheckView | None]]:
    """For each run, the last check on its sensors before it, and the first after it if that failed."""
    by_array: dict[int, list[int]] = defaultdict(list)
    judged = select(Run.array_id, Run.id).join(Check).where(Check.verdict.is_not(None)).order_by(Check.run_id)
    for array_id, run_id in session.execute(judged):
        by_array[array_id].append(run_id)
    neighbours = {}
    for run in runs:
        # An imported run was not measured between this instrument's checks.
        check_ids = [] if run.source else by_array[run.array_id]
        place = bisect_left(check_ids, run.id)
        neighbours[run.id] = (check_ids[place - 1] if place else 0, check_ids[place] if place < len(check_ids) else 0)
    views = checks.of_runs(session, list({run_id for pair in neighbours.values() for run_id in pair}))
    failed = {run_id: view for run_id, view in views.items() if view.verdict == "fail"}
    return {run_id: (views.get(before), failed.get(after)) for run_id, (before, after) in neighbours.items()}
