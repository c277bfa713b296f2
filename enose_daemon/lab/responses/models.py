"""Models, their activations, and the assays that they belong to."""

from datetime import datetime

from pydantic import BaseModel, Field

from enose_daemon.lab.responses.training import TrainingReport
from enose_daemon.store.tables import (
    ActivationCause,
    AssayKind,
    ModelKind,
)


class ModelView(BaseModel):
    model_id: int
    assay: str
    assay_kind: AssayKind
    kind: ModelKind
    parent_id: int | None
    in_force: bool
    method: str
    algorithm_version: int
    fingerprint_version: int | None = Field(description="Null if it takes the runs' `features` alone")
    invalid_reason: str | None = Field(description="Why it gives no `ok` answer until it is rebuilt or trained again")
    reference: str | None
    blanks: list[str]
    array_id: int
    newest_run: int = Field(description="The newest run behind its training or its last calibration")
    operator: str
    created_at: datetime
    calibrated_at: datetime | None = Field(description="Null until it is calibrated on these sensors")


class ModelDetail(ModelView):
    classes: list[str]
    sensors: list[str]
    revision: int
    run_ids: list[int] = Field(description="The runs that made it from its parent")
    learned_from: list[int] = Field(description="The run behind each revision since")
    report: TrainingReport | None = Field(description="Of the last training behind it")


class ModelPage(BaseModel):
    items: list[ModelView]
    next: int | None


class CycleView(BaseModel):
    baseline_s: float
    test_s: float
    clean_s: float
    adaptive: bool


class AssayView(BaseModel):
    name: str
    kind: AssayKind
    reference: str | None
    unit: str | None
    false_alarm_rate: float | None
    cycle: CycleView
    model: ModelView | None = Field(description="The one in force")
    classes: list[str]
    calibration_due: bool
    notice: str | None = Field(description="What the operator should know of its model")
    operator: str
    created_at: datetime
    retired_at: datetime | None
    retired_by: str | None


class AssayList(BaseModel):
    items: list[AssayView]


class ActivationView(BaseModel):
    id: int
    model_id: int
    assay: str
    cause: ActivationCause = Field(
        description="It was just `made`, an `operator` went back to it, or its `board` came back"
    )
    operator: str
    at: datetime


class ActivationPage(BaseModel):
    items: list[ActivationView]
    next: int | None
