"""Worklists and their rows."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from enose_daemon.lab.responses.calibrations import CheckView
from enose_daemon.lab.responses.results import ResultView
from enose_daemon.store.tables import (
    Purpose,
    WorklistKind,
    WorklistState,
)

RowState = Literal["waiting", "running", "done", "skipped"]


class RowView(BaseModel):
    number: int = Field(description="From 1")
    state: RowState = Field(description="A row whose run was of no use is `waiting` again")
    instruction: str = Field(description="What to put in")
    remark: str = Field(description="Why it has come up again, or what its check or blank showed")
    purpose: Purpose
    assay: str
    sample_id: str | None
    lot: str | None
    expected: str | None
    label: str | None
    amount: float | None
    group: str | None
    note: str
    vial: str | None
    replicate: int
    replicates: int
    run_id: int | None = Field(description="Its last attempt")
    run_ids: list[int]
    result: ResultView | None = Field(description="Of a sample")
    check: CheckView | None
    carry_over: bool | None = Field(description="Whether a blank showed a response")
    skipped_at: datetime | None
    skipped_by: str | None
    skip_reason: str | None


class RowPage(BaseModel):
    items: list[RowView]
    next: int | None = Field(description="Pass it as `since` for the next page")


class WorklistView(BaseModel):
    id: int
    name: str
    kind: WorklistKind
    state: WorklistState
    rows: int
    done: int
    skipped: int
    running: RowView | None = Field(description="The row that is in its baseline or test phase")
    next: RowView | None = Field(description="The first row that waits. Start it by its `number`")
    notice: str = Field(description="What the operator should know before the next row")
    assays: list[str]
    lots: list[str]
    automatic: bool
    calibration_id: int | None = Field(description="Of a reference series, refused or not")
    message: str = Field(description="What came of a reference series, or why the list was cancelled")
    operator: str
    created_at: datetime
    closed_at: datetime | None
    cancelled_by: str | None


class WorklistPage(BaseModel):
    items: list[WorklistView]
    next: int | None
