"""The database. Ids give the order of events, because the clock may step. A change here needs a migration."""

from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar, Literal

from sqlalchemy import JSON, ForeignKey, Index, String, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from enose_daemon.features import Flag, Floats
from enose_daemon.store.columns import Bytes, Flags, Moment, Sensors, Vector, is_damaged
from firmware_protocol import Sensor, conditions, gas_sensors

Purpose = Literal["sample", "training", "reference", "check", "blank"]
RunState = Literal["running", "done", "failed", "cancelled"]
ModelKind = Literal["training", "calibration", "array", "import", "rebuild"]
UpdateKind = Literal["fit", "calibrate", "observe", "watch", "reference", "confirm", "correct", "forget"]
ResultStatus = Literal["ok", "uncertain", "unknown"]
NextAction = Literal["calibrate", "measure-again", "confirm", "train"]
Verdict = Literal["pass", "fail"]
AssayKind = Literal["identity", "conformity", "quantity"]
EditedField = Literal["label", "excluded", "amount", "group", "note", "sample_id", "lot", "expected", "question"]
ActivationCause = Literal["made", "operator", "board"]
WorklistKind = Literal["samples", "training", "references"]
WorklistState = Literal["open", "finished", "cancelled"]

DEFAULT_ASSAY = "default"


def now() -> datetime:
    return datetime.now(UTC)


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {datetime: Moment}


class Array(Table):
    """A set of physical sensors. `board` is None while only imported files have described it."""

    __tablename__ = "arrays"
    id: Mapped[int] = mapped_column(primary_key=True)
    channels: Mapped[tuple[Sensor, ...]] = mapped_column("sensors", Sensors)
    features_per_sensor: Mapped[int] = mapped_column(default=1)
    board: Mapped[str | None]
    serial: Mapped[str] = mapped_column(default="")
    # What the operator declared: origin[j] is the sensor of the previous array that sensor j continues.
    previous_id: Mapped[int | None] = mapped_column(ForeignKey("arrays.id"))
    origin: Mapped[list[int | None] | None] = mapped_column(JSON(none_as_null=True))
    # True for the one that is, or last was, on the board.
    in_use: Mapped[bool] = mapped_column(default=False)

    @cached_property
    def sensors(self) -> tuple[Sensor, ...]:
        return gas_sensors(self.channels)

    @cached_property
    def conditions(self) -> tuple[Sensor, ...]:
        return conditions(self.channels)

    @cached_property
    def names(self) -> list[str]:
        return [sensor.name for sensor in self.sensors]


class Assay(Table):
    """A named question. Only `retired_at` and `retired_by` ever change."""

    __tablename__ = "assays"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[AssayKind] = mapped_column(String)
    # The label of its reference runs, unless a training names another.
    reference: Mapped[str | None]
    # Of a quantity assay's amounts.
    unit: Mapped[str | None]
    # The share of a conformity assay's good runs that may fail.
    false_alarm_rate: Mapped[float | None]
    # The keys in which its cycle differs from the configuration's.
    cycle: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)
    retired_at: Mapped[datetime | None]
    retired_by: Mapped[str | None]


class Run(Table):
    """What an operator can edit is as it stands now. Edit rows hold how it came to be."""

    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_purpose", "purpose", "id"),
        Index("runs_measured", "purpose", "source", "id"),
        Index("runs_of_assay", "assay", "purpose", "source", "id"),
        Index("runs_of_sample", "sample_id", sqlite_where=text("sample_id IS NOT NULL")),
        Index("runs_of_lot", "lot", sqlite_where=text("lot IS NOT NULL")),
        Index("runs_of_file", "source_digest", "assay", "replaced", sqlite_where=text("source_digest IS NOT NULL")),
        Index("runs_by_time", "measured_at", sqlite_where=text("measured_at IS NOT NULL")),
        Index("runs_running", "state", sqlite_where=text("state = 'running'")),
        Index("runs_in_question", "id", sqlite_where=text("question IS NOT NULL")),
    )
    id: Mapped[int] = mapped_column(primary_key=True)
    array_id: Mapped[int] = mapped_column(ForeignKey("arrays.id"))
    assay: Mapped[str] = mapped_column(default=DEFAULT_ASSAY)
    # Its place in the order of measuring: its id, unless it was imported later than runs that were measured after it.
    position: Mapped[float] = mapped_column(default=0)
    # Counts edits, so that one made from a stale view can be refused.
    version: Mapped[int] = mapped_column(default=0)
    purpose: Mapped[Purpose] = mapped_column(String)
    state: Mapped[RunState] = mapped_column(String)
    failure: Mapped[str | None]
    measured_at: Mapped[datetime | None]
    label: Mapped[str | None]
    excluded: Mapped[bool] = mapped_column(default=False)
    group: Mapped[str | None]
    note: Mapped[str] = mapped_column(default="")
    sample_id: Mapped[str | None]
    lot: Mapped[str | None]
    # The class that the sample is declared to be, and the amount that is known or declared.
    expected: Mapped[str | None]
    amount: Mapped[float | None]
    operator: Mapped[str] = mapped_column(default="")
    # The file that it was imported from; None if it was measured here.
    source: Mapped[str | None]
    # That file's checksum, and whether the file has been imported anew since.
    source_digest: Mapped[bytes | None]
    replaced: Mapped[bool] = mapped_column(default=False)
    digest: Mapped[bytes | None] = mapped_column(index=True)
    features: Mapped[Floats | None] = mapped_column(Vector)
    baseline: Mapped[Floats | None] = mapped_column(Vector)
    flags: Mapped[tuple[Flag, ...]] = mapped_column(Flags, default=())
    # The level of each of its array's conditions.
    conditions: Mapped[Floats | None] = mapped_column(Vector)
    # Seconds of test phase that it had, and that it would have had if it had not been ended early.
    exposure: Mapped[float | None]
    planned_exposure: Mapped[float | None]
    # For `planned_exposure`. It can be computed again from the curves.
    fingerprint: Mapped[Floats | None] = mapped_column(Vector)
    fingerprint_version: Mapped[int | None]
    # The model's drift score when the run was answered.
    drift: Mapped[float | None]
    # What its label would be worth, while it waits in the queue of questions.
    question: Mapped[float | None]

    @property
    def damaged(self) -> bool:
        """Whether what was measured is lost. Its fingerprint is only a cache, and its curves are apart."""
        return any(map(is_damaged, (self.features, self.baseline, self.conditions)))


class PendingImport(Table):
    """The ids of an import that is being stored, which readers do not see. There is one row at most."""

    __tablename__ = "pending_imports"
    first_id: Mapped[int] = mapped_column(primary_key=True)
    last_id: Mapped[int]


class Curves(Table):
    """A run's raw frames, packed by store.frames. Apart from the runs, so that lists of runs stay quick."""

    __tablename__ = "curves"
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    frames: Mapped[bytes] = mapped_column(Bytes)


class Checksum(Table):
    """One for each value in a column of the type Bytes or Vector. store.checksums writes them."""

    __tablename__ = "checksums"
    __table_args__ = ({"sqlite_with_rowid": False},)
    row_id: Mapped[int] = mapped_column(primary_key=True)
    # The table and the column, as in runs.features.
    blob: Mapped[str] = mapped_column(primary_key=True)
    crc32: Mapped[int]


class Label(Table):
    """Each label that a run has had. The first is the one that it was stored with."""

    __tablename__ = "labels"
    __table_args__ = (Index("corrections", "run_id", sqlite_where=text("correction = 1")),)
    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    label: Mapped[str | None]
    excluded: Mapped[bool] = mapped_column(default=False)
    correction: Mapped[bool] = mapped_column(default=False)
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)


class Edit(Table):
    """One field of a run changed, or its question dismissed. `before` and `after` are text."""

    __tablename__ = "edits"
    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    field: Mapped[EditedField] = mapped_column(String)
    before: Mapped[str | None]
    after: Mapped[str | None]
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)


class Model(Table):
    """One step from its parent, as that stood at `parent_revision`. `state` is before its own updates.

    Only `invalid_reason`, `rebuild_error` and `failed_check` ever change.
    """

    __tablename__ = "models"
    id: Mapped[int] = mapped_column(primary_key=True)
    assay: Mapped[str] = mapped_column(default=DEFAULT_ASSAY)
    # Its assay's, so that a model is whole by itself.
    assay_kind: Mapped[AssayKind] = mapped_column(String, default="identity")
    unit: Mapped[str | None]
    false_alarm_rate: Mapped[float | None]
    kind: Mapped[ModelKind] = mapped_column(String)
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    parent_revision: Mapped[int] = mapped_column(default=0)
    array_id: Mapped[int] = mapped_column(ForeignKey("arrays.id"))
    array: Mapped[Array] = relationship(lazy="joined")
    method: Mapped[str]
    algorithm_version: Mapped[int]
    # None if it takes runs' `features`, because its training runs came without curves.
    fingerprint_version: Mapped[int | None]
    reference: Mapped[str | None]
    # The classes that give no response, by the operator's word.
    blanks: Mapped[list[str]] = mapped_column(JSON, default=list)
    # The test phase of its training runs, in seconds; None if they came without curves.
    exposure: Mapped[float | None]
    # The lowest and the highest level of each condition, by name, in its training and reference runs.
    conditions: Mapped[dict[str, list[float]]] = mapped_column(JSON, default=dict)
    # When it was last trained or calibrated. No time: not yet on these sensors.
    calibrated_at: Mapped[datetime | None]
    # The newest run behind that, and its position. Runs with a later position are of the model's present period.
    newest_run: Mapped[int]
    position: Mapped[float]
    origin: Mapped[list[int | None] | None] = mapped_column(JSON(none_as_null=True))
    # Why it must be rebuilt before any answer is `ok`, and why that failed. Kept up to date while it is in force.
    invalid_reason: Mapped[str | None]
    rebuild_error: Mapped[str | None]
    # The run of the failed check that keeps its answers from being `ok`. Kept up to date while it is in force.
    failed_check: Mapped[int | None]
    report: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)
    state: Mapped[bytes] = mapped_column(Bytes, deferred=True)


class ModelUpdate(Table):
    """A run that a model learned from, with the label, amount and exclusion that the run had then.

    Revision 0 made the model. Each later one is a sample to `observe` or `confirm`, or a run that is only evidence of
    drift: a `reference` run, or a sample to `watch`. An excluded run changes nothing, but keeps its place in case it
    is restored. A rebuild has `correct` for each run that it relabelled or restored, and `forget` for each that it
    took out.
    """

    __tablename__ = "lessons"
    __table_args__ = (Index("lessons_in_order", "model_id", "revision"), Index("lessons_by_kind", "kind", "run_id"))
    id: Mapped[int] = mapped_column(primary_key=True)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    revision: Mapped[int] = mapped_column(default=0)
    kind: Mapped[UpdateKind] = mapped_column(String)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    label: Mapped[str | None]
    amount: Mapped[float | None]
    excluded: Mapped[bool] = mapped_column(default=False)


class Checkpoint(Table):
    """A model's state after some of its updates, so that start-up need not replay them all."""

    __tablename__ = "checkpoints"
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), primary_key=True)
    revision: Mapped[int]
    state: Mapped[bytes] = mapped_column(Bytes)


class Activation(Table):
    """An assay's newest row names its model in force: one just made, one chosen, or one whose board came back."""

    __tablename__ = "activations"
    id: Mapped[int] = mapped_column(primary_key=True)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    cause: Mapped[ActivationCause] = mapped_column(String)
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)


class Calibration(Table):
    """An attempt to calibrate. `model_id` is None if it was refused; `objection` is the guard's, even if overruled."""

    __tablename__ = "calibrations"
    id: Mapped[int] = mapped_column(primary_key=True)
    previous_model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    model_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    label: Mapped[str]
    run_ids: Mapped[list[int]] = mapped_column(JSON)
    objection: Mapped[str | None]
    # If it was not yet verified: why, and the class of which one confirmed run would settle it.
    doubt: Mapped[str | None]
    settled_by: Mapped[str | None]
    moved: Mapped[Floats] = mapped_column(Vector)
    recognised_before: Mapped[int]
    recognised_after: Mapped[int | None]
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)


class Result(Table):
    """What a run, or `features` that were measured elsewhere, smelled of. It is never changed.

    A run has one issued result. Any later ones are `rescored`.
    """

    __tablename__ = "predictions"
    __table_args__ = (
        Index("issued_once", "run_id", unique=True, sqlite_where=text("rescored = 0 AND run_id IS NOT NULL")),
        Index("results_of_run", "run_id", sqlite_where=text("run_id IS NOT NULL")),
        Index("results_of_sample", "sample_id", sqlite_where=text("sample_id IS NOT NULL")),
        Index("results_of_lot", "lot", sqlite_where=text("lot IS NOT NULL")),
    )
    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    features: Mapped[Floats | None] = mapped_column(Vector)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    revision: Mapped[int]
    # The run's, as they stood.
    sample_id: Mapped[str | None]
    lot: Mapped[str | None]
    expected: Mapped[str | None]
    stated_amount: Mapped[float | None]
    verdict: Mapped[Verdict | None] = mapped_column(String)
    # Of a conformity assay, with the indices of the sensors that deviate.
    distance: Mapped[float | None]
    limit: Mapped[float | None]
    deviating: Mapped[list[int]] = mapped_column(JSON, default=list)
    # Of a quantity assay.
    amount: Mapped[float | None]
    low: Mapped[float | None]
    high: Mapped[float | None]
    # Of an identity assay.
    label: Mapped[str | None]
    confidence: Mapped[float | None]
    status: Mapped[ResultStatus] = mapped_column(String)
    reason: Mapped[str]
    next_action: Mapped[NextAction | None] = mapped_column(String)
    next_label: Mapped[str | None]
    candidates: Mapped[list[tuple[str, float]]] = mapped_column(JSON)
    calibration_due: Mapped[bool]
    rescored: Mapped[bool] = mapped_column(default=False)
    # Who asked for a rescoring.
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)


class Check(Table):
    """A run of purpose `check`, judged against the limits of a model. It is never changed."""

    __tablename__ = "checks"
    __table_args__ = (Index("checks_by_verdict", "verdict", "run_id"),)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    # The run's, as they stood.
    label: Mapped[str]
    amount: Mapped[float | None]
    # None if the run could not be judged.
    verdict: Mapped[Verdict | None] = mapped_column(String)
    reason: Mapped[str]
    distance: Mapped[float | None]
    limit: Mapped[float | None]
    # The amount that a quantity assay found.
    found: Mapped[float | None]
    # For each sensor, the logarithm of its response over the expected one, and the indices of those that deviate.
    moved: Mapped[Floats | None] = mapped_column(Vector)
    deviating: Mapped[list[int]] = mapped_column(JSON, default=list)


class Worklist(Table):
    """Runs to be measured in order. How far it has got is read from its rows' runs."""

    __tablename__ = "worklists"
    __table_args__ = (Index("worklists_by_state", "state", "id"), Index("worklists_automatic", "automatic", "id"))
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    kind: Mapped[WorklistKind] = mapped_column(String)
    state: Mapped[WorklistState] = mapped_column(String, default="open")
    last_run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    # Of a reference series: whether each run follows the last unasked, how it is to calibrate, and what came of that.
    automatic: Mapped[bool] = mapped_column(default=False)
    calibrating: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    calibration_id: Mapped[int | None] = mapped_column(ForeignKey("calibrations.id"))
    message: Mapped[str] = mapped_column(default="")
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)
    closed_at: Mapped[datetime | None]
    cancelled_by: Mapped[str | None]


class WorklistRow(Table):
    """One run of a worklist. `run_ids` are all of its attempts, and `run_id` is the last."""

    __tablename__ = "worklist_rows"
    worklist_id: Mapped[int] = mapped_column(ForeignKey("worklists.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    purpose: Mapped[Purpose] = mapped_column(String)
    assay: Mapped[str]
    sample_id: Mapped[str | None]
    lot: Mapped[str | None]
    expected: Mapped[str | None]
    label: Mapped[str | None]
    amount: Mapped[float | None]
    group: Mapped[str | None]
    note: Mapped[str]
    vial: Mapped[str | None]
    replicate: Mapped[int]
    replicates: Mapped[int]
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"), index=True)
    run_ids: Mapped[list[int]] = mapped_column(JSON, default=list)
    skipped_at: Mapped[datetime | None]
    skipped_by: Mapped[str | None]
    skip_reason: Mapped[str | None]
