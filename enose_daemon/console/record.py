"""The printable record of a calibration."""

from itertools import pairwise

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from enose_daemon.console.printing import render
from enose_daemon.lab import runs
from enose_daemon.lab.models import calibration, history
from enose_daemon.store import Store
from enose_daemon.store.tables import Activation, Model


def record(store: Store, calibration_id: int) -> str:
    attempt = calibration.view(store, calibration_id)
    with store.read() as session:
        previous = history.find_model(session, attempt.previous_model_id)
        later = _later_activations(session, attempt.model_id) if attempt.model_id else []
        references = [runs.find(session, run_id) for run_id in attempt.run_ids]
    return render("calibration.html", attempt=attempt, previous=previous, later=later, references=references)


def _later_activations(session: Session, model_id: int) -> list[tuple[Activation, Model]]:
    """Each time since it was made that this model came back into force, or that another took its place."""
    query = select(Activation, Model).join(Model).where(Model.assay == session.get_one(Model, model_id).assay)
    made = select(func.min(Activation.id)).where(Activation.model_id == model_id).scalar_subquery()
    rows = session.execute(query.where(Activation.id >= made).order_by(Activation.id)).all()
    return [(now, model) for (before, _), (now, model) in pairwise(rows) if model_id in (before.model_id, model.id)]
