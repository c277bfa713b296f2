"""Where a command's runs come from: files, with the flags for reading them, or the lab's own."""

import argparse
from dataclasses import fields
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING, get_args

from enose_daemon.cli.connection import connect
from enose_daemon.files import ReadOptions
from enose_daemon.files.options import flag

if TYPE_CHECKING:
    from enose_daemon.files import ImportedRun


def add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files")
    for option in fields(ReadOptions):
        kind, choices = get_args(option.type)[0], option.metadata.get("choices")
        metavar = None if choices else "TEXT" if kind is str else "N"
        group.add_argument(flag(option.name), type=kind, choices=choices, metavar=metavar, help=option.metadata["help"])


def read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{option.name: getattr(args, option.name) for option in fields(ReadOptions)})


def stored_runs(args: argparse.Namespace) -> list["ImportedRun"]:
    """The lab's labelled runs in the order in which they were stored, as features."""
    import numpy as np

    from enose_daemon.files import ImportedRun
    from firmware_protocol import Sensor

    with connect(args) as client:
        labelled = [run for run in client.runs(state="done") if run["label"] is not None and not run["excluded"]]
    labelled.reverse()
    # The clock may have stepped back, and ids give the true order of what was measured here.
    here = [run for run in labelled if run["source"] is None]
    for before, run in pairwise(here):
        run["measured_at"] = max(before["measured_at"] or "", run["measured_at"] or "")
    arrays = {run["array_id"]: run["sensors"] for run in labelled}
    sensors = {array_id: tuple(map(Sensor, names)) for array_id, names in arrays.items()}
    return [
        ImportedRun(
            source=f"run {run['id']}",
            sensors=sensors[run["array_id"]],
            features=np.array(run["features"], dtype=float),
            features_per_sensor=len(run["features"] or ()) // len(run["sensors"]),
            label=run["label"],
            group=run["group"],
            purpose=run["purpose"],
            measured_at=datetime.fromisoformat(run["measured_at"]) if run["measured_at"] else None,
        )
        for run in labelled
    ]
