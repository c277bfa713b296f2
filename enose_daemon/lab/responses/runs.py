"""Runs, their curves and edits, questions about them, and imports."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from enose_daemon.features.extraction import FlagKind
from enose_daemon.lab.responses.results import Candidate, ResultView
from enose_daemon.store.tables import (
    EditedField,
    Purpose,
    ResultStatus,
    RunState,
    Verdict,
)

PhaseName = Literal["baseline", "test", "clean"]


Numbers = list[float | None]


class Quality(BaseModel):
    flag: FlagKind
    sensor: str | None


class FingerprintColumn(BaseModel):
    name: str
    values: Numbers = Field(description="In sensor order, with null where the run lacks it")


class Fingerprint(BaseModel):
    version: int
    columns: list[FingerprintColumn]


class Condition(BaseModel):
    name: str
    unit: str
    value: float | None


class RunView(BaseModel):
    id: int
    version: int = Field(description="Counts its edits. Send it with an edit, which is refused if it is stale")
    assay: str
    purpose: Purpose
    state: RunState
    failure: str | None
    label: str | None
    group: str | None
    note: str
    sample_id: str | None
    lot: str | None
    expected: str | None
    amount: float | None = Field(description="As it was given")
    excluded: bool
    operator: str
    measured_at: datetime | None
    source: str | None = Field(description="The file that it was imported from")
    array_id: int
    sensors: list[str]
    features: Numbers | None
    fingerprint: Fingerprint | None = Field(description="Null for a run that has no curves")
    conditions: list[Condition]
    flags: list[Quality]
    exposure_s: float | None = Field(description="The length of its test phase")
    has_curves: bool
    predicted_label: str | None = Field(description="Of its issued result")
    predicted_status: ResultStatus | None
    verdict: Verdict | None
    predicted_amount: float | None
    phase: PhaseName | None = Field(default=None, description="While the instrument is on this run, cleaning included")
    seconds_left: float | None = None
    provisional: ResultView | None = None


class RunPage(BaseModel):
    items: list[RunView]
    next: int | None = Field(description="Pass it as `before` for the next page")


class Frames(BaseModel):
    run_id: int
    first: int = Field(description="The number of the first of these frames in the run, from 0")
    sensors: list[str]
    seconds: list[float]
    phases: list[PhaseName]
    readings: list[Numbers] = Field(description="A list for each sensor, as the board sent them")
    conditions: list[str]
    condition_readings: list[Numbers]


class LabelEntry(BaseModel):
    label: str | None
    excluded: bool
    operator: str
    at: datetime


class EditView(BaseModel):
    id: int
    run_id: int
    field: EditedField = Field(description="`question` if the question about the run was dismissed")
    before: str | None
    after: str | None
    operator: str
    at: datetime


class EditPage(BaseModel):
    items: list[EditView]
    next: int | None


class Question(BaseModel):
    run: RunView
    value: float
    candidates: list[Candidate]


class Questions(BaseModel):
    items: list[Question]
    budget: int
    budget_left: int


class Imported(BaseModel):
    added: int
    already_stored: int
    excluded: int = Field(description="Runs of an earlier import that these replace")
    edits_kept: int = Field(description="Replaced runs whose label, note or exclusion passes to their new form")
    notices: list[str]
    first_id: int | None
    last_id: int | None
