"""Worklists as callers see them, with what to put in next."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import func, select

from enose_daemon.analysis import learning
from enose_daemon.lab import assays, checks, paging, results, runs
from enose_daemon.lab.models.calibration import Refused
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.responses.calibrations import CheckView, Collection
from enose_daemon.lab.responses.worklists import RowPage, RowState, RowView, WorklistPage, WorklistView
from enose_daemon.lab.worklists import progress
from enose_daemon.lab.worklists.progress import ROW_STATE, rows_of
from enose_daemon.lab.worklists.usability import CARRY_OVER
from enose_daemon.store import Store
from enose_daemon.store.tables import DEFAULT_ASSAY, Assay, Calibration, Run, Worklist, WorklistRow

CARRIED_OVER = (
    "Carry-over: the blank in run {} showed a response, so an earlier sample may still be in the tubing or the "
    "chamber. Flush them, and measure a blank again."
)
ROW_COLUMNS = (WorklistRow, ROW_STATE, Run, CARRY_OVER)
STORED_FIELDS = [name for name in RowView.model_fields if name in WorklistRow.__table__.columns]


def view(registry: Registry, worklist_id: int) -> WorklistView:
    store = registry.store
    with store.read() as session:
        worklist = progress.find(session, worklist_id)
        by_state = rows_of(worklist_id, ROW_STATE, func.count(), func.min(WorklistRow.number)).group_by(ROW_STATE)
        counts, firsts = {}, []
        for state, count, first in session.execute(by_state):
            counts[state] = count
            if state == "running" or (state == "waiting" and worklist.state == "open"):
                firsts.append(first)
        due = session.execute(rows_of(worklist_id, *ROW_COLUMNS).where(WorklistRow.number.in_(firsts))).all()
        named = select(WorklistRow.assay, WorklistRow.lot).where(WorklistRow.worklist_id == worklist_id)
        pairs = session.execute(named.distinct()).all()
    rows = {row.state: row for row in _row_views(store, due)}
    return WorklistView(
        id=worklist.id,
        name=worklist.name,
        kind=worklist.kind,
        state=worklist.state,
        rows=sum(counts.values()),
        done=counts.get("done", 0),
        skipped=counts.get("skipped", 0),
        running=rows.get("running"),
        next=rows.get("waiting"),
        notice=_notice(registry, rows["waiting"]) if "waiting" in rows else "",
        assays=sorted({assay for assay, _ in pairs}),
        lots=sorted({lot for _, lot in pairs if lot is not None}),
        automatic=worklist.automatic,
        calibration_id=worklist.calibration_id,
        message=worklist.message,
        operator=worklist.operator,
        created_at=worklist.at,
        closed_at=worklist.closed_at,
        cancelled_by=worklist.cancelled_by,
    )


def current(registry: Registry) -> WorklistView | None:
    with registry.store.read() as session:
        waiting = progress.open_lists(session)
    return view(registry, waiting[0].id) if waiting else None


def page(registry: Registry, before: int | None, limit: int, **wanted: str | None) -> WorklistPage:
    """Newest first. `wanted` are exact values of a worklist's columns."""
    query = select(Worklist).filter_by(**{name: value for name, value in wanted.items() if value is not None})
    with registry.store.read() as session:
        rows, following = paging.newest_first(session, query, Worklist.id, before, limit)
    return WorklistPage(items=[view(registry, worklist.id) for (worklist,) in rows], next=following)


def row_page(store: Store, worklist_id: int, since: int, limit: int) -> RowPage:
    with store.read() as session:
        progress.find(session, worklist_id)
        query = rows_of(worklist_id, *ROW_COLUMNS)
        rows, following = paging.oldest_first(session, query, WorklistRow.number, since, limit)
    return RowPage(items=_row_views(store, rows), next=following)


def collection(store: Store, going_on: Callable[[], int | None]) -> Collection | None:
    """The newest automatic series that was started. `going_on` gives the one whose runs are following each other."""
    started = select(Worklist).filter_by(automatic=True).where(Worklist.last_run_id.is_not(None))
    # It may start or end during the read, and neither must look like a failure.
    before = going_on()
    with store.read() as session:
        series = session.scalar(started.order_by(Worklist.id.desc()).limit(1))
        if series is None:
            return None
        rows = session.scalars(select(WorklistRow).where(WorklistRow.worklist_id == series.id)).all()
        attempt = session.get(Calibration, series.calibration_id or 0)
        last = session.get(Run, series.last_run_id or 0)
    found = Collection(
        state="failed",
        assay=rows[0].assay,
        wanted=len(rows),
        label=str(rows[0].label),
        run_ids=sorted(run_id for row in rows for run_id in row.run_ids),
        message=series.message,
        calibration_id=series.calibration_id,
    )
    if attempt and attempt.model_id:
        found.state = "calibrated"
    elif attempt:
        found.state, found.message = "refused", str(Refused(attempt))
    elif series.state == "open" and series.id in (before, going_on()):
        found.state = "collecting"
    elif series.state == "open":
        cause = f"Run {last.id} was cut short: {last.failure}." if last and last.failure else "The series has stopped."
        found.message = f"{cause} Go on with worklist {series.id}, or start a new series."
    elif series.state == "cancelled":
        found.message = series.message or "The series was cancelled."
    return found


def _notice(registry: Registry, row: RowView) -> str:
    snapshot = registry.snapshot(row.assay)
    if row.purpose == "sample" and snapshot and snapshot.doubt:
        return f"{snapshot.doubt} Until that is done, this sample's result would be uncertain."
    return ""


def _row_views(store: Store, rows: Sequence[Any]) -> list[RowView]:
    """`rows` have the ROW_COLUMNS."""
    measured = {run.id: run for _, _, run, _ in rows if run}
    with store.read() as session:
        by_name = {assay.name: assay for assay in assays.every(session, retired=True)} if rows else {}
        issued = runs.issued_results(session, list(measured)) if measured else {}
        judged = checks.of_runs(session, list(measured)) if measured else {}
    pairs = [(issued[run.id], run) for run in measured.values() if run.id in issued and run.purpose == "sample"]
    answers = {result.run_id: result for result in results.views(store, pairs)}
    return [
        RowView(
            **{name: getattr(row, name) for name in STORED_FIELDS},
            state=state,
            instruction=_instruction(row, by_name[row.assay]),
            remark=_remark(run, state, judged.get(run.id), carry_over) if run else "",
            result=answers.get(row.run_id),
            check=judged.get(row.run_id),
            carry_over=carry_over if run and run.purpose == "blank" and run.state == "done" else None,
        )
        for row, state, run, carry_over in rows
    ]


def _instruction(row: WorklistRow, assay: Assay) -> str:
    amount = None if row.amount is None else f"{row.amount:g} {assay.unit or ''}".strip()
    details = []
    if row.purpose == "sample":
        what = f"sample {row.sample_id}" + (f" of lot {row.lot}" if row.lot else "")
    elif row.purpose == "blank":
        what = "a blank"
    else:
        what = (row.label or assay.reference or assay.name) + (f" at {amount}" if amount else "")
        details += {"check": ["the check"], "reference": ["the reference"]}.get(row.purpose, [])
    if row.group:
        details.append(row.group)
    if row.replicates > 1:
        details.append(f"run {row.replicate} of {row.replicates}")
    if row.vial:
        details.append(f"vial {row.vial}")
    if row.purpose == "sample" and row.assay != DEFAULT_ASSAY:
        details.append(f"for {row.assay}")
    return f"Put in {what}" + (f" ({', '.join(details)})." if details else ".")


def _remark(run: Run, state: RowState, check: CheckView | None, carry_over: bool) -> str:
    if run.state == "failed":
        return f"Run {run.id} failed: {run.failure}."
    if run.state == "cancelled":
        return f"Run {run.id} was cancelled."
    if run.excluded:
        return f"Run {run.id} was excluded."
    if run.state == "done" and carry_over:
        return CARRIED_OVER.format(run.id)
    if run.purpose == "training" and state != "done" and run.features is not None:
        unfit = learning.unfit(run.features, run.flags)
        return f"Run {run.id} does not count: {unfit}." if unfit else ""
    return check.reason if check else ""
