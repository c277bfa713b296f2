"""Closing a worklist that has no row left. A reference series then calibrates."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftError
from enose_daemon.lab import runs
from enose_daemon.lab.errors import LabError
from enose_daemon.lab.models import calibration, inputs
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import Calibrating
from enose_daemon.lab.worklists import progress
from enose_daemon.store.tables import Calibration, Model, Run, Worklist

# A message for the operator, and the id of the attempt to calibrate, if there was one.
Outcome = tuple[str, int | None]


def finish_if_complete(registry: Registry, worklist_id: int) -> None:
    """It can be called at any time, and again after a failed write, but not from two threads at once."""
    with registry.store.read() as session:
        worklist = progress.find(session, worklist_id)
        if worklist.state != "open":
            return
        complete = progress.first_row(session, worklist_id, "waiting", "running") is None
    outcome: Outcome | None = ("", None) if complete else None
    if worklist.calibrating:
        outcome = _calibrate_if_enough(registry, worklist, complete)
    if outcome:
        with registry.store.write() as session:
            worklist = progress.find(session, worklist_id)
            if worklist.state == "open":
                progress.close(worklist, "finished", outcome[0])
                worklist.calibration_id = outcome[1]


def _calibrate_if_enough(registry: Registry, series: Worklist, complete: bool) -> Outcome | None:
    """From the series' own runs, and no others."""
    request = Calibrating.model_validate(series.calibrating)
    with registry.store.read() as session:
        query = progress.rows_of(series.id, Run.id).where(progress.ROW_STATE == "done").order_by(Run.id)
        run_ids = list(session.scalars(query))
        if not run_ids:
            return ("All of its rows were skipped, so nothing was calibrated.", None) if complete else None
        if meanwhile := _calibration_since(session, request.assay, run_ids[0]):
            return f"Model {meanwhile.model_id} was calibrated meanwhile.", meanwhile.id
        newest = runs.find(session, run_ids[-1])
    try:
        if inputs.is_short(newest, registry.trained(request.assay).model):
            return inputs.TOO_SHORT, None
        if not (complete or (request.until_enough and calibration.enough(registry, run_ids, request.assay))):
            return None
        done = calibration.calibrate(registry, request.model_copy(update={"runs": run_ids}))
    except calibration.Refused as refusal:
        return refusal.plain, refusal.calibration_id
    except LabError as error:
        return error.plain, None
    except DriftError as error:
        return str(error), None
    others = [f"{other.assay}: {other.message}" for other in done.shared]
    return " ".join([f"Model {done.model_id} is in force.", *others]), done.id


def _calibration_since(session: Session, assay: str, run_id: int) -> Calibration | None:
    """One that took this run or a later one. The series' runs must not be used again after it."""
    query = select(Calibration).join(Model, Model.id == Calibration.model_id).where(Model.assay == assay)
    last = session.scalar(query.order_by(Calibration.id.desc()).limit(1))
    return last if last and max(last.run_ids) >= run_id else None
