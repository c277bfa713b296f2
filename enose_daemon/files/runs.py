"""A run as a file gives it, and the preview of an import."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from enose_daemon.features import Floats, Recording
from firmware_protocol import Phase, Sensor, gas_sensors


@dataclass(frozen=True, eq=False)
class ImportedRun:
    """Has a recording, or else features: NaN where missing, with `features_per_sensor` adjacent columns a sensor.

    `sensors` are all the channels. Those of kind "condition" have no features: a recording holds their readings,
    and a run without one has a value for each in `conditions` (None if there are no such channels).

    `source` is the file's name within the import, then `#` and the row or cycle if the file holds several runs.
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


# What people say about a run, as against what was measured. Each is a column of a recording folder's runs.csv.
DETAILS = (
    *("label", "group", "purpose", "measured_at", "note", "excluded"),
    *("operator", "assay", "sample_id", "lot", "expected", "amount"),
)


def feature_names(sensors: tuple[Sensor, ...], features_per_sensor: int) -> list[str]:
    sensors = gas_sensors(sensors)
    if features_per_sensor == 1:
        return [sensor.name for sensor in sensors]
    return [f"{sensor.name}.{n}" for sensor in sensors for n in range(1, features_per_sensor + 1)]


def preview(runs: Iterable[ImportedRun]) -> dict[str, Any]:
    """One entry for each recording and each feature table. `count` is the number of runs that it will become."""
    entries = []
    for table, members in groupby(runs, lambda run: None if run.recording is not None else _file(run)):
        same = list(members)
        entries += [_entry(run.source, [run]) for run in same] if table is None else [_entry(table, same)]
    return {"runs": entries, "count": sum(entry["count"] for entry in entries)}


def _file(run: ImportedRun) -> str:
    return run.source.rpartition("#")[0] or run.source


def _entry(source: str, runs: list[ImportedRun]) -> dict[str, Any]:
    first, recording = runs[0], runs[0].recording
    labels, groups = dict.fromkeys(run.label for run in runs), {run.group for run in runs}
    return {
        "source": source,
        "kind": "features" if recording is None else "recording",
        "rows": len(runs if recording is None else recording),
        "channels": feature_names(first.sensors, first.features_per_sensor),
        "count": len(runs),
        "label": first.label if len(labels) == 1 else None,
        "labels": [label for label in labels if label is not None],
        "group": first.group if len(groups) == 1 else None,
        "phases": [] if recording is None else _phases(recording),
        "remarks": list(
            dict.fromkeys(remark for said in dict.fromkeys(run.remarks for run in runs) for remark in said)
        ),
    }


def _phases(recording: Recording) -> list[dict[str, Any]]:
    return [
        {
            "phase": phase.name.lower(),
            "rows": len(part),
            "from_s": part.seconds[0].item(),
            "to_s": part.seconds[-1].item(),
        }
        for phase in Phase
        if len(part := recording.during(phase))
    ]
