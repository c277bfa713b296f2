"""Calibrations and daily checks."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from enose_daemon.lab.responses.results import NextStep
from enose_daemon.store.tables import (
    Verdict,
)


class Movement(BaseModel):
    sensor: str
    # The guard gives exactly 0 for a sensor that it had nothing to compare with, and stored attempts hold that.
    moved: Annotated[float | None, AfterValidator(lambda moved: moved or None)] = Field(
        description="The natural logarithm of its response now over its response before. Null if it was dead or new"
    )


class SharedCalibration(BaseModel):
    assay: str
    calibration_id: int | None
    model_id: int | None = Field(description="Null if this assay was not calibrated")
    message: str


class CalibrationView(BaseModel):
    id: int
    assay: str
    outcome: Literal["accepted", "unverified", "forced", "refused"] = Field(description="As it was then")
    objection: str | None
    doubt: str | None = Field(description="Why it was not yet verified")
    next_step: NextStep | None = Field(description="The single run that would settle that")
    model_id: int | None
    previous_model_id: int
    label: str
    run_ids: list[int]
    moved: list[Movement]
    recognised_before: int = Field(description="How many of its runs the previous model was sure and right about")
    recognised_after: int | None
    operator: str
    at: datetime
    shared: list[SharedCalibration] = Field(default=[], description="Only in the reply to a call with `shared`")


class CalibrationPage(BaseModel):
    items: list[CalibrationView]
    next: int | None


class Point(BaseModel):
    run_id: int
    label: str
    x: float
    y: float


class Projection(BaseModel):
    """The first two principal components of the class scores."""

    training: list[Point]
    before: list[Point]
    after: list[Point]


class Collection(BaseModel):
    state: Literal["collecting", "calibrated", "refused", "failed"]
    assay: str
    wanted: int
    label: str
    run_ids: list[int]
    message: str
    calibration_id: int | None


class CheckView(BaseModel):
    """A point of the control chart: `distance` against `limit`, over `measured_at`."""

    run_id: int
    assay: str
    label: str
    verdict: Verdict | None = Field(description="Null if the run could not be judged. Measure it again")
    reason: str
    distance: float | None
    limit: float | None
    amount: float | None = Field(description="Of a quantity assay's standard")
    found: float | None = Field(description="The amount that it was found to have")
    moved: list[Movement]
    deviating_sensors: list[str] = Field(description="Worst first")
    model_id: int
    calibrated_at: datetime | None = Field(description="Of that model. The limits start anew when this changes")
    excluded: bool
    operator: str
    measured_at: datetime | None


class CheckPage(BaseModel):
    items: list[CheckView]
    next: int | None
