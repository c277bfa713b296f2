"""The database. Ids give the order of events, because the clock may step. A change here needs a migration."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import JSON, ForeignKey, Index, String, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from enose_daemon.features import Flag, Floats
from enose_daemon.store.columns import Flags, Moment, Sensors, Vector
from firmware_protocol import Sensor

Purpose = Literal["sample", "training", "reference"]
RunState = Literal["running", "done", "failed", "cancelled"]
ModelKind = Literal["training", "calibration", "array", "import", "rebuild"]
AnswerStatus = Literal["ok", "uncertain", "unknown"]


def now() -> datetime:
    return datetime.now(UTC)


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {datetime: Moment}


class Array(Table):
    """A set of physical sensors. `board` is None while only imported files have described it."""

    __tablename__ = "arrays"
    id: Mapped[int] = mapped_column(primary_key=True)
    sensors: Mapped[tuple[Sensor, ...]] = mapped_column(Sensors)
    features_per_sensor: Mapped[int] = mapped_column(default=1)
    board: Mapped[str | None]
    serial: Mapped[str] = mapped_column(default="")
    # What the operator declared: origin[j] is the sensor of the previous array that sensor j continues.
    previous_id: Mapped[int | None] = mapped_column(ForeignKey("arrays.id"))
    origin: Mapped[list[int | None] | None] = mapped_column(JSON(none_as_null=True))

    @property
    def names(self) -> list[str]:
        return [sensor.name for sensor in self.sensors]


class Run(Table):
    """`label` and `excluded` are as they stand now; Label rows hold how they came to be."""

    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_purpose", "purpose", "id"),
        Index("runs_measured", "purpose", "source", "id"),
        Index("runs_running", "state", sqlite_where=text("state = 'running'")),
        Index("runs_in_question", "id", sqlite_where=text("question IS NOT NULL")),
    )
    id: Mapped[int] = mapped_column(primary_key=True)
    array_id: Mapped[int] = mapped_column(ForeignKey("arrays.id"))
    purpose: Mapped[Purpose] = mapped_column(String)
    state: Mapped[RunState] = mapped_column(String)
    failure: Mapped[str | None]
    measured_at: Mapped[datetime | None]
    label: Mapped[str | None]
    excluded: Mapped[bool] = mapped_column(default=False)
    group: Mapped[str | None]
    note: Mapped[str] = mapped_column(default="")
    operator: Mapped[str] = mapped_column(default="")
    # The file that it was imported from; None if it was measured here.
    source: Mapped[str | None]
    digest: Mapped[bytes | None] = mapped_column(index=True)
    features: Mapped[Floats | None] = mapped_column(Vector)
    baseline: Mapped[Floats | None] = mapped_column(Vector)
    flags: Mapped[tuple[Flag, ...]] = mapped_column(Flags, default=())
    # Seconds of test phase.
    exposure: Mapped[float | None]
    # The model's drift score when the run was answered.
    drift: Mapped[float | None]
    # What its label would be worth, while it waits in the queue of questions.
    question: Mapped[float | None]


class Curves(Table):
    """A run's raw frames, packed by store.frames. Apart from the runs, so that lists of runs stay quick."""

    __tablename__ = "curves"
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    frames: Mapped[bytes]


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


class Model(Table):
    """One step from its parent, as that stood after `parent_revision` lessons. `state` is before its own lessons."""

    __tablename__ = "models"
    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[ModelKind] = mapped_column(String)
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))
    parent_revision: Mapped[int] = mapped_column(default=0)
    array_id: Mapped[int] = mapped_column(ForeignKey("arrays.id"))
    array: Mapped[Array] = relationship(lazy="joined")
    method: Mapped[str]
    reference: Mapped[str | None]
    # The test phase of its training runs, in seconds; None if they came without curves.
    exposure: Mapped[float | None]
    # When it was last trained or calibrated, and the newest run behind that. No time: not yet on these sensors.
    calibrated_at: Mapped[datetime | None]
    newest_run: Mapped[int]
    origin: Mapped[list[int | None] | None] = mapped_column(JSON(none_as_null=True))
    report: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True), deferred=True)
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)
    state: Mapped[bytes] = mapped_column(deferred=True)


class Lesson(Table):
    """A run that a model learned from. Revision 0 made the model; each later one is a run observed or confirmed.

    A rebuild has a lesson of kind `correct` for each run that it relabelled or restored, and `forget` for each
    that it took out.
    """

    __tablename__ = "lessons"
    __table_args__ = (Index("lessons_in_order", "model_id", "revision"), Index("lessons_by_kind", "kind", "run_id"))
    id: Mapped[int] = mapped_column(primary_key=True)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    revision: Mapped[int] = mapped_column(default=0)
    kind: Mapped[Literal["fit", "calibrate", "observe", "confirm", "correct", "forget"]] = mapped_column(String)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    label: Mapped[str | None]


class Checkpoint(Table):
    """A model's state after some of its lessons, so that start-up need not replay them all."""

    __tablename__ = "checkpoints"
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), primary_key=True)
    revision: Mapped[int]
    state: Mapped[bytes]


class Activation(Table):
    """The newest row names the model in force."""

    __tablename__ = "activations"
    id: Mapped[int] = mapped_column(primary_key=True)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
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
    moved: Mapped[Floats] = mapped_column(Vector)
    recognised_before: Mapped[int]
    recognised_after: Mapped[int | None]
    operator: Mapped[str] = mapped_column(default="")
    at: Mapped[datetime] = mapped_column(default=now)


class Prediction(Table):
    """An answer that was given: for a run, or for `features` that were measured elsewhere."""

    __tablename__ = "predictions"
    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"), index=True)
    features: Mapped[Floats | None] = mapped_column(Vector)
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    revision: Mapped[int]
    label: Mapped[str]
    confidence: Mapped[float]
    status: Mapped[AnswerStatus] = mapped_column(String)
    reason: Mapped[str]
    candidates: Mapped[list[tuple[str, float]]] = mapped_column(JSON)
    at: Mapped[datetime] = mapped_column(default=now)
