"""What stands behind a model: its training, its last calibration, and which runs it has learned from."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.analysis import learning
from enose_daemon.lab import runs
from enose_daemon.lab.models import calibration, history, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.inputs import Example
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.responses.calibrations import CalibrationView
from enose_daemon.store import Store
from enose_daemon.store.tables import Calibration, Model, ModelUpdate, Run

Role = Literal["training", "calibration", "confirmed", "observed"]
ROLES: dict[str, Role] = {"fit": "training", "calibrate": "calibration", "confirm": "confirmed", "observe": "observed"}


class Provenance(BaseModel):
    model_id: int
    trained_model_id: int = Field(description="What the last training or import behind it made")
    trained_at: datetime
    corrected: bool = Field(description="Runs behind it were relabelled, excluded or restored after that training")
    calibration: CalibrationView | None = Field(description="The last one behind it. Null if it was never calibrated")


class RunUse(BaseModel):
    model_id: int | None = Field(description="The model in force")
    role: Role | None = Field(description="How that model has learned from the run. Null if it has not")
    reason: str = Field(description="Why it has not")


def of_model(store: Store, model_id: int) -> Provenance:
    with store.read() as session:
        history.find_model(session, model_id)
        line = select(history.lineage(model_id).c.id)
        trained = _trainings(session, model_id)[-1]
        attempts = select(Calibration.id).where(Calibration.model_id.in_(line)).order_by(Calibration.id.desc())
        last_calibration = session.scalar(attempts.limit(1))
        corrections = select(ModelUpdate.id).where(ModelUpdate.kind.in_(("correct", "forget")))
        corrected = session.scalar(
            corrections.where(ModelUpdate.model_id.in_(line), ModelUpdate.model_id > trained.id).limit(1)
        )
    return Provenance(
        model_id=model_id,
        trained_model_id=trained.id,
        trained_at=trained.at,
        corrected=corrected is not None,
        calibration=calibration.view(store, last_calibration) if last_calibration else None,
    )


def use_of_run(registry: Registry, run_id: int) -> RunUse:
    with registry.store.read() as session:
        run = runs.find(session, run_id)
        snapshot = registry.snapshot(run.assay)
        role = _role(session, snapshot, run) if snapshot else None
        reason = "" if role else _why_not(session, snapshot.model if snapshot else None, run)
    return RunUse(model_id=snapshot.model.id if snapshot else None, role=role, reason=reason)


def _trainings(session: Session, model_id: int) -> list[Model]:
    """Oldest first. A training can add to the model before it."""
    return [model for model, _ in history.ancestry(session, model_id) if model.kind in ("training", "import")]


def _role(session: Session, snapshot: Snapshot, run: Run) -> Role | None:
    model = snapshot.model
    if run.excluded or run.damaged or learning.lacks_response(run.flags, inputs.is_blank(model, Example.of(run))):
        return None
    if run.purpose == "training" and model.assay_kind == "conformity" and _left_out(session, model, run):
        return None
    line = history.lineage(model.id, snapshot.revision)
    query = select(ModelUpdate.kind).join(line, ModelUpdate.model_id == line.c.id)
    kinds = set(session.scalars(query.where(ModelUpdate.run_id == run.id, ModelUpdate.revision <= line.c.revision)))
    if kinds and run.purpose == "training":
        return "training"
    if run.label is None:
        kinds.discard("confirm")
    return next((role for kind, role in ROLES.items() if kind in kinds), None)


def _why_not(session: Session, model: Model | None, run: Run) -> str:
    if run.state != "done" or run.features is None:
        return "it is still going on" if run.state == "running" else "it did not finish"
    if run.excluded or run.damaged:
        return "it is excluded" if run.excluded else "what was measured is damaged on the disk"
    if run.purpose in ("check", "blank"):
        return f"a {run.purpose} only tests the instrument"
    blank = model is not None and inputs.is_blank(model, Example.of(run))
    if unfit := learning.unfit(run.features, run.flags, blank):
        return unfit
    if model is None:
        return "no model has been trained yet"
    if run.purpose == "reference":
        return inputs.unfit_reference(run, model) or "no calibration behind the model in force has used it"
    if run.purpose == "sample" and model.assay_kind != "identity":
        return f"a {model.assay_kind} model does not learn from samples"
    if run.purpose == "sample":
        return "the model learns only from samples that were measured whole and settled, here, while it was in force"
    return _left_out(session, model, run) or "the model in force was trained without it. Train again to take it in"


def _left_out(session: Session, model: Model, run: Run) -> str | None:
    """Why the training behind the model left this run out, if it did."""
    report = _trainings(session, model.id)[-1].report or {}
    return next((each["reason"] for each in report.get("skipped", []) if run.id in each.get("run_ids", [])), None)
