"""What callers can ask for, with the limits of each field."""

import datetime as dt
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from enose_daemon.analysis import DEFAULT_FALSE_ALARM_RATE, FALSE_ALARM_RATES
from enose_daemon.store.tables import DEFAULT_ASSAY, AssayKind, Purpose
from firmware_protocol import MAX_PHASE_S, MAX_SENSORS

MAX_REFERENCES = 100
MAX_FEATURES = 1024
MAX_NAME = 200
MAX_BLANKS = 256
MAX_ROWS = 5000
MAX_REPLICATES = 100

Id = Annotated[int, Field(ge=0, le=2**53)]
_ONE_LINE = r"^[^\x00-\x1f\x7f]*$"
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME, pattern=_ONE_LINE)]
# LabVIEW sends every field of its cluster, and an empty text for one that is not set.
MaybeName = Annotated[Name | None, BeforeValidator(lambda value: None if value == "" else value)]
Operator = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME, pattern=_ONE_LINE)]
AssayName = Annotated[
    Name,
    BeforeValidator(lambda value: DEFAULT_ASSAY if value in ("", None) else value),
    Field(description="Which question this is about"),
]
Amount = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False, strict=True)]
Moment = Annotated[dt.datetime, Field(ge=dt.datetime(1900, 1, 1), le=dt.datetime(9000, 1, 1))]
Note = Annotated[str, StringConstraints(max_length=10_000)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Signed(Request):
    operator: Operator = Field(default="", description="Who did it, for the record")


class AssayCycle(Request):
    """A key that is left out is the configuration's."""

    baseline_s: float | None = Field(default=None, gt=0, le=MAX_PHASE_S, strict=True)
    test_s: float | None = Field(default=None, gt=0, le=MAX_PHASE_S, strict=True)
    clean_s: float | None = Field(default=None, ge=0, le=MAX_PHASE_S, strict=True)
    adaptive: bool | None = None


class NewAssay(Signed):
    name: Name
    kind: AssayKind = Field(default="identity", description="Which class it is, pass or fail, or how much")
    reference: MaybeName = Field(
        default=None, description="The label of its reference runs. Assays with the same one share those runs"
    )
    unit: MaybeName = Field(default=None, description="Of a quantity assay's amounts")
    false_alarm_rate: float | None = Field(
        default=None,
        ge=FALSE_ALARM_RATES[0],
        le=FALSE_ALARM_RATES[1],
        description=f"The share of a conformity assay's good runs that may fail. By default {DEFAULT_FALSE_ALARM_RATE}",
    )
    cycle: AssayCycle = AssayCycle()


class SampleDetails(Request):
    sample_id: MaybeName = Field(default=None, description="Runs with the same id and lot are replicates")
    lot: MaybeName = None
    expected: MaybeName = Field(
        default=None, description="The class that it is declared to be: it then passes or fails"
    )
    amount: Amount | None = Field(default=None, description="Needed to train or calibrate a quantity assay")


class NewRun(Signed, SampleDetails):
    assay: AssayName = DEFAULT_ASSAY
    purpose: Purpose = "sample"
    label: MaybeName = Field(
        default=None, description="Needed to train an identity assay. A reference run defaults to the model's"
    )
    group: MaybeName = Field(default=None, description="The bottle or the day: a group is left out whole when scoring")
    note: Note = ""


class Versioned(Signed):
    version: Id | None = Field(
        default=None, description="The run's `version` as you saw it. If it has been edited since, this is refused"
    )


class Correction(Versioned, SampleDetails):
    """A key that is left out stays as it is."""

    label: MaybeName = None
    excluded: bool = False
    group: MaybeName = None
    note: Note = ""


class Confirmation(Versioned):
    label: Name


class Training(Signed):
    assay: AssayName = DEFAULT_ASSAY
    reference: MaybeName = Field(default=None, description="The class that reference runs will be of")
    blanks: list[Name] | None = Field(
        default=None,
        max_length=MAX_BLANKS,
        description="Classes that give no response, such as clean air. The default is those of the model in force",
    )
    from_scratch: bool = Field(default=False, description="Keep nothing that the model in force has learned")
    method: MaybeName = Field(default=None, description="The default is the configuration's")
    array_id: Id | None = Field(
        default=None, description="Whose training runs: by default the board's, or else the newest"
    )


class Calibrating(Signed):
    assay: AssayName = DEFAULT_ASSAY
    shared: bool = Field(default=False, description="Also calibrate every other assay that has the same reference")
    collect: int | None = Field(
        default=None, ge=1, le=MAX_REFERENCES, description="Measure this many reference runs first"
    )
    until_enough: bool | None = Field(
        default=None, description="Stop collecting once another run would add little. The default is `cycle.adaptive`"
    )
    label: MaybeName = Field(default=None, description="What is collected, if not the model's reference")
    runs: list[Id] | None = Field(
        default=None, min_length=1, max_length=MAX_REFERENCES, description="Use these reference runs"
    )
    make_reference: bool = Field(default=False, description="These runs' class is the reference from now on")
    force: bool = Field(default=False, description="Calibrate even if the guard objects")


class FeatureList(Request):
    assay: AssayName = DEFAULT_ASSAY
    features: list[Annotated[float, Field(allow_inf_nan=False, strict=True)] | None] = Field(
        max_length=MAX_FEATURES, description="In sensor order, with null for one that could not be measured"
    )


class ArrayChange(Signed):
    origin: list[Annotated[int, Field(strict=True)] | None] | None = Field(
        default=None,
        max_length=MAX_SENSORS,
        description="For each sensor, the index of the previous sensor that it continues, or null",
    )
    replaced: list[Name] = Field(
        default=[], max_length=MAX_SENSORS, description="Sensors that are new in their sockets"
    )
    like_for_like: bool = Field(
        default=False, description="The new sensors are of the same models as those that they replace"
    )


class ResultQuery(Request):
    """Texts match exactly. Times are of measuring, and one with no zone is the daemon's local time."""

    assay: MaybeName = None
    sample_id: MaybeName = None
    lot: MaybeName = None
    date: dt.date | None = Field(default=None, ge=dt.date(1900, 1, 1), le=dt.date(9000, 1, 1), description="One day")
    start: Moment | None = Field(default=None, description="From this time on")
    end: Moment | None = Field(default=None, description="Before this time")
    since: Id | None = Field(default=None, description="Those after the result with this id, oldest first")
    before: Id | None = Field(default=None, description="The `next` of the page before")
    limit: int = Field(default=50, ge=1, le=1000)
    rescored: bool = Field(default=False, description="Rescorings too")


class NewCheck(Signed):
    assay: AssayName = DEFAULT_ASSAY
    amount: Amount | None = Field(default=None, description="Of the standard that a quantity assay is checked with")
    note: Note = ""


class NewRow(SampleDetails):
    purpose: Purpose = "sample"
    assay: MaybeName = Field(default=None, description="By default the worklist's")
    label: MaybeName = Field(default=None, description="Of a training or a reference run")
    group: MaybeName = None
    note: Note = ""
    vial: MaybeName = Field(default=None, description="Its place in the rack or the autosampler")
    replicates: int = Field(default=1, ge=1, le=MAX_REPLICATES, description="It becomes this many rows")


class TrainingPlan(Request):
    """Rounds that each hold every class or amount once, in a new order. A standard needs neither."""

    classes: list[Name] = Field(default=[], max_length=MAX_ROWS)
    amounts: list[Amount] = Field(default=[], max_length=MAX_ROWS)
    repeats: int = Field(ge=1, le=MAX_ROWS, description="The number of rounds")
    groups: list[Name] = Field(
        default=[], max_length=MAX_ROWS, description="Bottles or days. Each gets an equal share of the rounds, in order"
    )


class ReferenceSeries(Request):
    """Reference runs that end in a calibration. The keys are those of POST /calibrate."""

    count: int = Field(default=4, ge=1, le=MAX_REFERENCES, description="How many runs, if there are no `amounts`")
    amounts: list[Amount] = Field(
        default=[], max_length=MAX_REFERENCES, description="A quantity assay's standards: one run for each"
    )
    label: MaybeName = None
    shared: bool = False
    until_enough: bool | None = None
    make_reference: bool = False
    force: bool = False
    automatic: bool = Field(default=False, description="Once it is started, each run follows the last unasked")


class WorklistHeading(Signed):
    name: MaybeName = None
    assay: AssayName = DEFAULT_ASSAY
    lot: MaybeName = Field(default=None, description="Of the samples that name none")


class NewWorklist(WorklistHeading):
    """Give one of `rows`, `training` and `references`."""

    rows: list[NewRow] | None = Field(default=None, min_length=1, max_length=MAX_ROWS)
    training: TrainingPlan | None = None
    references: ReferenceSeries | None = None


class Explained(Signed):
    reason: Note = ""
