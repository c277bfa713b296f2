"""How far a worklist has got. A row's state is read from its last run, so that a power cut cannot set them at odds."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, and_, case, select
from sqlalchemy.orm import Session

from enose_daemon.lab.errors import Conflict, NotFound
from enose_daemon.lab.requests import Explained, NewRun
from enose_daemon.lab.responses.worklists import RowState
from enose_daemon.lab.worklists.usability import CARRY_OVER, UNFIT_TO_TRAIN
from enose_daemon.store.tables import Check, Run, Worklist, WorklistKind, WorklistRow, WorklistState, now

RUN_FIELDS = ("purpose", "assay", "sample_id", "lot", "expected", "label", "amount", "group", "note")

ROW_STATE = case(
    (WorklistRow.skipped_at.is_not(None), "skipped"),
    (Run.state == "running", "running"),
    (Run.id.is_(None) | (Run.state != "done"), "waiting"),
    (and_(Run.purpose == "check", Check.run_id.is_(None)), "running"),
    (Worklist.state == "finished", "done"),
    (Run.excluded | CARRY_OVER | UNFIT_TO_TRAIN | and_(Run.purpose == "check", Check.verdict.is_(None)), "waiting"),
    else_="done",
)


def rows_of(worklist_id: int, *columns: Any) -> "Select[*tuple[Any, ...]]":
    """A query over the list's rows, in which `ROW_STATE` and the columns of each row's last run can be used."""
    return _all_rows(*columns).where(WorklistRow.worklist_id == worklist_id)


def unmeasured() -> "Select[*tuple[Any, ...]]":
    """Each sample's row that was skipped or still waits, with its list."""
    rows = _all_rows(WorklistRow, Worklist).where(WorklistRow.purpose == "sample", ROW_STATE != "done")
    return rows.order_by(WorklistRow.worklist_id, WorklistRow.number)


def _all_rows(*columns: Any) -> "Select[*tuple[Any, ...]]":
    rows = select(*columns).select_from(WorklistRow).join(Worklist).outerjoin(Run, Run.id == WorklistRow.run_id)
    return rows.outerjoin(Check, Check.run_id == Run.id)


def find(session: Session, worklist_id: int) -> Worklist:
    if worklist := session.get(Worklist, worklist_id):
        return worklist
    raise NotFound("unknown-worklist", f"There is no worklist {worklist_id}.")


def find_open(session: Session, worklist_id: int) -> Worklist:
    worklist = find(session, worklist_id)
    if worklist.state != "open":
        raise Conflict("worklist-closed", f"Worklist {worklist_id} is {worklist.state}.")
    return worklist


def find_row(session: Session, worklist_id: int, number: int) -> tuple[WorklistRow, RowState]:
    find(session, worklist_id)
    query = rows_of(worklist_id, WorklistRow, ROW_STATE).where(WorklistRow.number == number)
    if found := session.execute(query).first():
        return found[0], found[1]
    raise NotFound("unknown-row", f"Worklist {worklist_id} has no row {number}.")


def open_lists(session: Session, kind: WorklistKind | None = None) -> Sequence[Worklist]:
    """The one that was last worked on comes first, and those that were never started last, oldest first."""
    query = select(Worklist).filter_by(state="open", **({"kind": kind} if kind else {}))
    return session.scalars(query.order_by(Worklist.last_run_id.desc().nulls_last(), Worklist.id)).all()


def first_row(session: Session, worklist_id: int, *states: RowState) -> WorklistRow | None:
    query = rows_of(worklist_id, WorklistRow).where(ROW_STATE.in_(states)).order_by(WorklistRow.number).limit(1)
    return session.scalars(query).first()


def run_for(session: Session, worklist_id: int, number: int, operator: str) -> NewRun:
    """Refuses any row but the next: the vial on the instrument may be another than the caller thinks."""
    worklist = find_open(session, worklist_id)
    (row, state), due = find_row(session, worklist_id, number), first_row(session, worklist_id, "waiting")
    if row is not due:
        why = "does not come next" if state == "waiting" else f"is {state}"
        instead = f" The next is row {due.number}." if due else ""
        raise Conflict("not-next", f"Row {number} {why}.{instead}")
    return NewRun(**{name: getattr(row, name) for name in RUN_FIELDS}, operator=operator or worklist.operator)


def attach(session: Session, worklist_id: int, number: int, run_id: int) -> None:
    """In the transaction that stores the run."""
    find_open(session, worklist_id).last_run_id = run_id
    row = session.get_one(WorklistRow, (worklist_id, number))
    row.run_id, row.run_ids = run_id, [*row.run_ids, run_id]


def skip(session: Session, worklist_id: int, number: int, request: Explained) -> None:
    """Skipping it again changes nothing."""
    row, state = find_row(session, worklist_id, number)
    if state == "skipped":
        return
    find_open(session, worklist_id)
    if state != "waiting":
        advice = "Cancel its run first" if state == "running" else "To drop its result, exclude the run"
        raise Conflict("row-measured", f"Row {number} is {state}, as run {row.run_id}. {advice}.")
    row.skipped_at, row.skipped_by, row.skip_reason = now(), request.operator, request.reason


def cancel(session: Session, worklist_id: int, request: Explained) -> None:
    """Cancelling it again changes nothing."""
    if find(session, worklist_id).state != "cancelled":
        close(find_open(session, worklist_id), "cancelled", request.reason, request.operator)


def close(worklist: Worklist, state: WorklistState, message: str = "", cancelled_by: str | None = None) -> None:
    worklist.state, worklist.message, worklist.cancelled_by, worklist.closed_at = state, message, cancelled_by, now()
