"""How the instrument, its sensors and the model stand."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from enose_daemon.features.extraction import FlagKind
from enose_daemon.instrument import Action
from enose_daemon.lab.responses.calibrations import CheckView, Collection
from enose_daemon.lab.responses.models import ModelView
from enose_daemon.lab.responses.results import NextStep
from enose_daemon.lab.responses.runs import Numbers, PhaseName
from enose_daemon.lab.responses.worklists import WorklistView
from firmware_protocol import Sensor


class ArrayView(BaseModel):
    """`origin` refers to `previous`. They are the array itself, unless a change still awaits its calibration."""

    id: int
    board: str | None
    serial: str
    sensors: list[Sensor]
    conditions: list[Sensor]
    previous: list[str]
    previous_board: str | None
    origin: list[int | None]
    awaiting_calibration: bool


class SensorHealth(BaseModel):
    name: str
    state: Literal["ok"] | FlagKind = Field(description="In the latest run")
    since_run_id: int | None = Field(description="The run since which it has been in that state, unless that is ok")
    since: datetime | None
    replaced: bool = Field(description="Its history starts at its replacement")
    runs: int = Field(description="How many of the runs it was in")
    flagged_runs: int
    baselines: Numbers = Field(description="R0 in each of the runs")


class SensorHistory(BaseModel):
    """Up to 500 runs, spread evenly over the board's life."""

    run_ids: list[int]
    measured_at: list[datetime | None]
    drift: Numbers
    replacements: list[int] = Field(description="The first of the runs after each declared change of sensors")
    items: list[SensorHealth]


class Health(BaseModel):
    instrument: str = Field(description="`connected`, or why not")
    storage: str = Field(description="`ok`, or why nothing can be stored")
    damaged: list[str] = Field(description="What is damaged on the disk for good, such as `the curves of run 5`")
    version: str


class DriftView(BaseModel):
    score: float = Field(description="Calibration is due from 1")
    calibration_due: bool
    sensors: list[str] = Field(description="Those that cause it, worst first")
    cause: Literal["sensors", "product", "undetermined"] | None = Field(description="A reference run decides it")
    products: list[str] = Field(description="Classes whose samples have moved although the reference has not")


class VerificationView(BaseModel):
    """How the calibration in force stands now. It is refused once a confirmed run has contradicted it."""

    outcome: Literal["accepted", "unverified", "refused"]
    reason: str
    next_step: NextStep | None


class Status(Health):
    busy: bool
    run_id: int | None
    phase: PhaseName | None
    seconds_left: float | None
    prompt: str | None = Field(description="What the operator must do now")
    prompt_action: Action | None = Field(description="Which of the prompts that is")
    notices: list[str] = Field(description="What the operator should know")
    warming_up: list[str]
    failed_sensors: list[str]
    model: ModelView | None
    classes: list[str]
    drift: DriftView | None
    verification: VerificationView | None
    questions: int
    last_edit_id: int | None = Field(description="The newest of GET /edits: it changes when anybody edits a run")
    collection: Collection | None
    worklist: WorklistView | None = Field(description="The open one that was last worked on, or else the oldest")
    last_check: CheckView | None = Field(description="The newest on these sensors, of any assay")
    failed_check: int | None = Field(description="The run of the check that keeps this assay's results from being ok")
    dropped_lines: int
    lost_frames: int
    free_bytes: int
