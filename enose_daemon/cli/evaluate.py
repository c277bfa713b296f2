"""enose evaluate: how well each method does on a lab's own runs."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import fields
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import cast

import numpy as np

from enose_daemon import files
from enose_daemon.cli.connection import connect
from enose_daemon.cli.output import emit, printable, say, table
from enose_daemon.cli.sources import add_read_options, read_options
from enose_daemon.client import Client, Run
from enose_daemon.drift import METHOD_NAMES
from enose_daemon.evaluation import Plan, Report, evaluate
from enose_daemon.evaluation.inputs import Curves, StoredRun
from enose_daemon.evaluation.model import VARIANTS
from enose_daemon.evaluation.plan import NO_EFFECT
from enose_daemon.evaluation.replay import SCENARIOS
from enose_daemon.evaluation.runs import CALENDAR
from enose_daemon.evaluation.simulated import STRENGTHS
from enose_daemon.features import Flag, Floats
from enose_daemon.features.extraction import FlagKind
from firmware_protocol import MAX_SENSORS, Sensor


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="files, folders or zips (default: stored runs)"
    )
    add = parser.add_argument_group("what to evaluate").add_argument
    add(
        "--study",
        choices=list(NO_EFFECT),
        help="replay: batches in time order (the default, if there are any); left-out: each group or run in turn;"
        " references: which class to calibrate with, and how many runs; stream: test, then train;"
        " paper: the one-class paper's protocol, tuned on the test set",
    )
    add(
        "--methods",
        type=lambda text: text.casefold().replace(",", " ").split(),
        metavar="A,B",
        help=f"from {', '.join([*METHOD_NAMES, *VARIANTS])}; or all. The first is compared with the others",
    )
    add("--assay", metavar="NAME", help="whose runs to use (default: %(default)s)")
    add("--ratio-only", action="store_true", help="use (Rs−R0)/R0 alone, and not the whole fingerprint")
    add("--blank", dest="blanks", action="append", metavar="LABEL", help="a class that gives no response, such as air")
    add(
        "--batches",
        choices=["calibration", "group", *CALENDAR],
        help="what makes a batch (default: the first that can)",
    )
    add("--leave-out", choices=["groups", "runs"], help="what is left out in turn (default: groups, if there are any)")
    add("--simulate", choices=list(STRENGTHS), help="lay simulated drift over the runs")
    add(
        "--scenario",
        choices=list(SCENARIOS),
        help="train once, on each batch for the next, or once for each batch alone",
    )
    add("--change-array", type=_arrays, metavar="OLD:NEW", help="train on some sensors, serve on others: 1-8:5-12,16")
    add("--reference", metavar="LABEL", help="class to calibrate with (default: the best supplied)")
    add("--references", type=_whole(1, 1000), metavar="N", help="reference runs a batch (default %(default)s)")
    add("--all-classes", action="store_true", help="also give that many labelled runs of every other class")
    add("--questions", type=_whole(0, 10**6), metavar="N", help="labels that a model may ask for in a batch")
    add("--shuffle", action="store_true", help="serve a batch's runs in random order")
    add("--one-product", action="store_true", help="serve each class alone, as a lab that makes one product would")
    add("--force", action="store_true", help="calibrate even where the guard refuses")
    add("--most-runs", type=_whole(1, 10**9), metavar="N", help="score about this many runs of a larger batch")
    add("--repeats", type=_whole(1, 1000), metavar="N", help="draws of the reference runs (default %(default)s)")
    add("--tries", type=_whole(1, 10**5), metavar="N", help="sets of weights for --study paper (default %(default)s)")
    add("--seed", type=_whole(0, 2**32), metavar="N", help="for every random draw (default %(default)s)")
    add("--plots", type=Path, metavar="DIR", help="write the plots into this folder")
    add("--plot-format", choices=["svg", "png", "pdf"], help="default %(default)s")
    parser.set_defaults(**vars(Plan()))
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    plan = Plan(**{field.name: getattr(args, field.name) for field in fields(Plan)})
    said = ""

    def progress(done: int, steps: int, doing: str) -> None:
        nonlocal said
        if sys.stderr.isatty():
            print(f"\r\033[K{done / steps:4.0%} {printable(doing)}", end="", file=sys.stderr, flush=True)
        elif doing != said:
            say(f"{done / steps:4.0%} {doing}")
        said = doing

    try:
        if args.paths:
            report = evaluate(files.read(args.paths, read_options(args)), plan, progress)
        else:
            with connect(args) as client:
                report = evaluate(stored_runs(client), plan, progress)
    finally:
        if said and sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)
    emit(args, report.data, _text(report))
    return 0


def stored_runs(client: Client) -> list[StoredRun]:
    """The lab's labelled runs, in the order in which they were stored."""
    labelled = [run for run in client.runs(state="done") if run["label"] is not None and not run["excluded"]]
    labelled.reverse()
    # The clock may have stepped back, and ids give the true order of what was measured here.
    here = [run for run in labelled if run["source"] is None]
    for before, run in pairwise(here):
        run["measured_at"] = max(before["measured_at"] or "", run["measured_at"] or "")
    examples = {run["array_id"]: run for run in labelled}
    sensors = {array_id: _channels(run) for array_id, run in examples.items()}
    return [
        StoredRun(
            source=f"run {run['id']}",
            sensors=sensors[run["array_id"]],
            features=np.array(run["features"], dtype=float),
            features_per_sensor=len(run["features"] or ()) // len(run["sensors"]),
            conditions=np.array([each["value"] for each in run["conditions"]], float) if run["conditions"] else None,
            assay=run["assay"],
            label=run["label"],
            group=run["group"],
            purpose=run["purpose"],
            measured_at=datetime.fromisoformat(run["measured_at"]) if run["measured_at"] else None,
            curves=_curves(client, run) if run["has_curves"] else None,
        )
        for run in labelled
    ]


def _channels(run: Run) -> tuple[Sensor, ...]:
    conditions = (Sensor(each["name"], "condition", each["unit"]) for each in run["conditions"])
    return (*map(Sensor, run["sensors"]), *conditions)


def _curves(client: Client, run: Run) -> Curves:
    def fingerprint(test_s: float) -> Floats:
        columns = client.call("GET", f"/runs/{run['id']}/fingerprint", exposure_s=test_s)["columns"]
        return np.array([column["values"] for column in columns], dtype=float).T.ravel()

    numbers: dict[str | None, int] = {name: number for number, name in enumerate(run["sensors"])}
    flags = [Flag(cast(FlagKind, each["flag"]), numbers.get(each["sensor"])) for each in run["flags"]]
    return Curves(flags, run["exposure_s"] or 0, fingerprint)


def _text(report: Report) -> str:
    tables = [
        f"{title}\n{table(header, [list(map(_cell, row)) for row in rows])}" for title, header, rows in report.tables
    ]
    return "\n\n".join([report.title, *tables, "\n".join(report.notes)])


def _cell(value: object) -> object:
    return f"{value:.1f}" if isinstance(value, float) else value


def _arrays(text: str) -> tuple[list[int], list[int]]:
    def sensors(listed: str) -> list[int]:
        spans = [[_whole(1, MAX_SENSORS)(end) for end in span.split("-", 1)] for span in listed.split(",")]
        found = [sensor - 1 for span in spans for sensor in range(span[0], span[-1] + 1)]
        if any(span[0] > span[-1] for span in spans) or len(set(found)) < len(found):
            raise ValueError
        return found

    try:
        old, new = map(sensors, text.split(":"))
    except ValueError:
        raise argparse.ArgumentTypeError("give two lists of distinct sensors, such as 1-8:5-12,16") from None
    return old, new


def _whole(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}")
        return int(text)

    return number
