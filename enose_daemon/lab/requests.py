"""What callers can ask for, with the limits of each field."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from enose_daemon.store.tables import Purpose
from firmware_protocol import MAX_SENSORS

MAX_REFERENCES = 100
MAX_FEATURES = 1024
MAX_NAME = 200
MAX_BLANKS = 256

Id = Annotated[int, Field(ge=0, le=2**53)]
_ONE_LINE = r"^[^\x00-\x1f\x7f]*$"
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME, pattern=_ONE_LINE)]
# LabVIEW sends every field of its cluster, and an empty text for one that is not set.
MaybeName = Annotated[Name | None, BeforeValidator(lambda value: None if value == "" else value)]
Operator = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME, pattern=_ONE_LINE)]
Note = Annotated[str, StringConstraints(max_length=10_000)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Signed(Request):
    operator: Operator = Field(default="", description="Who did it, for the record")


class NewRun(Signed):
    purpose: Purpose = "sample"
    label: MaybeName = Field(default=None, description="Needed for training. A reference run defaults to the model's")
    group: MaybeName = Field(default=None, description="The bottle or the day: a group is left out whole when scoring")
    note: Note = ""


class Versioned(Signed):
    version: Id | None = Field(
        default=None, description="The run's `version` as you saw it. If it has been edited since, this is refused"
    )


class Correction(Versioned):
    """A key that is left out stays as it is."""

    label: MaybeName = None
    excluded: bool = False
    group: MaybeName = None
    note: Note = ""


class Confirmation(Versioned):
    label: Name


class Training(Signed):
    reference: MaybeName = Field(default=None, description="The class that reference runs will be of")
    blanks: list[Name] | None = Field(
        default=None,
        max_length=MAX_BLANKS,
        description="Classes that give no response, such as clean air. The default is those of the model in force",
    )
    method: MaybeName = Field(default=None, description="The default is the configuration's")
    array_id: Id | None = Field(
        default=None, description="Whose training runs: by default the board's, or else the newest"
    )


class Calibrating(Signed):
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
    force: bool = Field(default=False, description="Calibrate even if the guard objects")


class FeatureList(Request):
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
