"""What an import would store, for a person to check first."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from enose_daemon.features import Recording
from enose_daemon.files.runs import ImportedRun, feature_names
from firmware_protocol import Phase, conditions


def preview(runs: Iterable[ImportedRun]) -> dict[str, Any]:
    """One entry for each recording and each feature table. `count` is the number of runs that it will become."""
    entries = []
    for table, members in groupby(runs, lambda run: run.file if _kind(run) == "features" else None):
        same = list(members)
        entries += [_entry(run.source, [run]) for run in same] if table is None else [_entry(table, same)]
    return {"runs": entries, "count": sum(entry["count"] for entry in entries)}


def _kind(run: ImportedRun) -> str:
    return "recording" if run.recording is not None else "levels" if run.level_rows else "features"


def _entry(source: str, runs: list[ImportedRun]) -> dict[str, Any]:
    first, recording = runs[0], runs[0].recording
    labels, groups = dict.fromkeys(run.label for run in runs), {run.group for run in runs}
    return {
        "source": source,
        "kind": _kind(first),
        "rows": first.level_rows or len(runs if recording is None else recording),
        "channels": feature_names(first.sensors, first.features_per_sensor),
        "conditions": [channel.name for channel in conditions(first.sensors)],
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
