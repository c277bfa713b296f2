"""A run as a file gives it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from enose_daemon.features import Floats, Recording
from firmware_protocol import Sensor, gas_sensors


@dataclass(frozen=True, eq=False, slots=True)
class ImportedRun:
    """Has a recording, or else features: NaN where missing, with `features_per_sensor` adjacent columns a sensor.

    `sensors` are all the channels. Those of kind "condition" have no features: a recording holds their readings,
    and a run without one has a value for each in `conditions` (None if there are no such channels).

    `source` is the file's name within the import, then `#` and the row or cycle if the file holds several runs.
    `source_digest` is that file's checksum. `level_rows` is the length of a recording that was reduced to its levels.
    `measured_at` has no time zone unless the file gave one. `remarks` say what was assumed or skipped.
    """

    source: str
    sensors: tuple[Sensor, ...]
    recording: Recording | None = None
    features: Floats | None = None
    features_per_sensor: int = 1
    label: str | None = None
    group: str | None = None
    purpose: str | None = None
    measured_at: datetime | None = None
    note: str = ""
    excluded: bool = False
    remarks: tuple[str, ...] = ()
    conditions: Floats | None = None
    amount: float | None = None
    sample_id: str | None = None
    lot: str | None = None
    expected: str | None = None
    assay: str | None = None
    operator: str = ""
    source_digest: bytes | None = None
    level_rows: int = 0

    @property
    def file(self) -> str:
        return file_of(self.source)

    def remarked(self, *remarks: str) -> "ImportedRun":
        return replace(self, remarks=(*self.remarks, *remarks)) if remarks else self

    def with_channels(self, sensors: tuple[Sensor, ...], places: list[int]) -> "ImportedRun":
        """A recording with only the channels at `places`, now described as `sensors`."""
        assert self.recording is not None
        readings = self.recording.readings
        if places != list(range(len(self.sensors))):
            readings = readings.take(places, axis=1)
        return replace(self, sensors=sensors, recording=replace(self.recording, sensors=sensors, readings=readings))


class Origin(NamedTuple):
    """The file or worksheet that runs come from."""

    name: str
    digest: bytes


class Import(NamedTuple):
    """`skipped` names each file that gave no runs, and says why."""

    runs: list[ImportedRun]
    skipped: list[str]


# What people say about a run, as against what was measured. Each is a column of a recording folder's runs.csv.
DETAILS = (
    *("label", "group", "purpose", "measured_at", "note", "excluded"),
    *("operator", "assay", "sample_id", "lot", "expected", "amount"),
)


def file_of(source: str) -> str:
    name, _, number = source.rpartition("#")
    return name if name and number.isdecimal() else source


def feature_names(sensors: tuple[Sensor, ...], features_per_sensor: int) -> list[str]:
    sensors = gas_sensors(sensors)
    if features_per_sensor == 1:
        return [sensor.name for sensor in sensors]
    return [f"{sensor.name}.{n}" for sensor in sensors for n in range(1, features_per_sensor + 1)]
