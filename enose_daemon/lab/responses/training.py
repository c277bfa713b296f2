"""The training runs, and how a model did on those that were left out."""

from pydantic import BaseModel, Field

from enose_daemon.store.tables import (
    ResultStatus,
)


class ClassCount(BaseModel):
    label: str
    runs: int


class Skipped(BaseModel):
    reason: str
    runs: int
    run_ids: list[int] = []


class LeftOutDistance(BaseModel):
    run_id: int
    distance: float | None


class ConformityReport(BaseModel):
    limit: float
    passed: float = Field(description="The share of the good runs that pass when they are left out")
    runs: list[LeftOutDistance]


class LeftOutAmount(BaseModel):
    run_id: int
    amount: float
    predicted: float | None
    low: float | None
    high: float | None


class QuantityReport(BaseModel):
    median_error: float = Field(description="As a share of the true amount")
    within: float = Field(description="The share of runs inside their interval")
    runs: list[LeftOutAmount]


class Mistake(BaseModel):
    run_id: int
    label: str
    answer: str
    status: ResultStatus


class TrainingReport(BaseModel):
    """Of runs that were left out. Shares go from 0 to 1. What does not apply to the assay's kind is null or empty."""

    by_group: bool | None = Field(default=None, description="False if runs were left out singly, which flatters")
    classes: list[ClassCount] = []
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    ok: float | None = Field(default=None, description="The share of the runs whose status was ok")
    wrong_ok: float | None = Field(default=None, description="The share of the runs that were ok and wrong")
    mistakes: list[Mistake] = Field(default=[], description="The first 200")
    notes: list[str] = Field(default=[], description="What to know before you trust these figures")
    confusion: list[list[int]] = Field(default=[], description="A row for each true class and a column for each answer")
    conformity: ConformityReport | None = None
    quantity: QuantityReport | None = None
    skipped: list[Skipped] = []


class TrainingSet(BaseModel):
    array_id: int | None
    runs: int
    classes: list[ClassCount]
