"""What callers are told. Every key is always there, and no key is a user's text. NaN is written as null."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from enose_daemon.features.extraction import FlagKind
from enose_daemon.instrument import Action
from enose_daemon.store.tables import (
    ActivationCause,
    AssayKind,
    EditedField,
    ModelKind,
    NextAction,
    Purpose,
    ResultStatus,
    RunState,
    Verdict,
    WorklistKind,
    WorklistState,
)
from firmware_protocol import Sensor

PhaseName = Literal["baseline", "test", "clean"]
RowState = Literal["waiting", "running", "done", "skipped"]
Numbers = list[float | None]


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


class Imported(BaseModel):
    added: int
    already_stored: int
    excluded: int = Field(description="Runs of an earlier import that these replace")
    edits_kept: int = Field(description="Replaced runs whose label, note or exclusion passes to their new form")
    notices: list[str]
    first_id: int | None
    last_id: int | None
