"""Results, of a run and of a sample's replicates."""

from datetime import datetime

from pydantic import BaseModel, Field

from enose_daemon.store.tables import (
    NextAction,
    ResultStatus,
    Verdict,
)


class Candidate(BaseModel):
    label: str
    probability: float


class NextStep(BaseModel):
    action: NextAction
    label: str | None = Field(description="For `confirm`: measure a known sample of this class, and give it its label")


class Finding(BaseModel):
    """What was found of a run, or of a sample's replicates. What does not apply to the assay's kind is null."""

    assay: str
    sample_id: str | None
    lot: str | None
    expected: str | None
    status: ResultStatus
    reason: str = Field(description="Why the status is not ok")
    verdict: Verdict | None = Field(description="Against the standard or `expected`. Null unless the status is ok")
    label: str | None = Field(description="The likeliest class, whatever the status")
    confidence: float | None
    distance: float | None = Field(description="From the standard. A typical good run has 1")
    limit: float | None
    deviating_sensors: list[str] = Field(description="Worst first")
    amount: float | None = Field(description="The estimate")
    low: float | None
    high: float | None
    unit: str | None


class ResultView(Finding):
    """As it was when it was issued. Only `confirmed_label` can change."""

    id: int | None = Field(description="Null for a provisional one, which is not stored")
    run_id: int | None
    next_step: NextStep | None = Field(description="What settles it, if the status is not ok")
    stated_amount: float | None = Field(description="The `amount` that was given with the run")
    candidates: list[Candidate]
    provisional: bool = Field(description="The test phase is still going on")
    confirmed_label: str | None = Field(description="What the operator says it was")
    missing_sensors: list[str] = Field(description="The answer was reached without these")
    model_id: int
    model_revision: int = Field(description="How many runs that model had learned from since it was made")
    measured_at: datetime | None
    calibrated_at: datetime | None
    calibration_age_s: float | None = Field(description="When it was issued")
    calibration_due: bool = Field(description="When it was issued. GET /status tells how it stands now")
    issued_at: datetime
    rescored: bool = Field(description="A later model's answer, added beside the run's issued result")
    operator: str = Field(description="Who asked for the rescoring")


class ResultPage(BaseModel):
    items: list[ResultView]
    next: int | None = Field(description="Pass it as `since` if you gave that, and else as `before`")


class SampleResult(Finding):
    """One result for a sample's replicates. It is ok only if each of them is, and they agree."""

    replicates: list[ResultView]
    excluded_run_ids: list[int] = Field(description="Its runs that were excluded, and do not count")


class SampleResults(BaseModel):
    items: list[SampleResult]
