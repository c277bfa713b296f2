"""enose evaluate: how well each method does on a lab's own runs."""

import argparse
import sys
from base64 import b64decode
from collections.abc import Callable, Iterator
from dataclasses import fields
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np

from enose_daemon import files
from enose_daemon.cli.connection import connect
from enose_daemon.cli.output import emit, printable, say, table
from enose_daemon.cli.sources import add_read_options, read_options
from enose_daemon.client import Client, Json
from enose_daemon.drift import METHOD_NAMES
from enose_daemon.evaluation import Plan, Report, evaluate
from enose_daemon.evaluation.inputs import Curves, StoredRun
from enose_daemon.evaluation.model import VARIANTS
from enose_daemon.evaluation.plan import NO_EFFECT
from enose_daemon.evaluation.replay import SCENARIOS
from enose_daemon.evaluation.runs import CALENDAR
from enose_daemon.evaluation.simulated import STRENGTHS
from enose_daemon.features import Flag, Floats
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

    @cache
    def fingerprints(test_s: float) -> dict[int, str]:
        return {run["id"]: run["fingerprint"] for page in _pages(client, test_s) for run in page["items"]}

    def curves(run: Json) -> Curves:
        def fingerprint(test_s: float) -> Floats:
            if run["id"] not in fingerprints(test_s):
                raise ValueError(f"Run {run['id']} was excluded or lost its label just now. Evaluate again.")
            return _unpacked(fingerprints(test_s)[run["id"]])

        return Curves([Flag(*flag) for flag in run["flags"]], run["exposure_s"], fingerprint)

    stored, latest = [], None
    arrays: dict[int, tuple[tuple[Sensor, ...], int]] = {}
    for page in _pages(client):
        arrays = {each["id"]: (_channels(each), each["features_per_sensor"]) for each in page["arrays"]} | arrays
        for run in page["items"]:
            measured_at = datetime.fromisoformat(run["measured_at"]) if run["measured_at"] else None
            # The clock may have stepped back, and ids give the true order of what was measured here.
            if not run["imported"]:
                measured_at = latest = max(filter(None, (latest, measured_at)), default=None)
            sensors, features_per_sensor = arrays[run["array_id"]]
            stored.append(
                StoredRun(
                    source=f"run {run['id']}",
                    sensors=sensors,
                    features=_unpacked(run["features"]),
                    features_per_sensor=features_per_sensor,
                    conditions=_unpacked(run["conditions"]) if run["conditions"] else None,
                    assay=run["assay"],
                    label=run["label"],
                    group=run["group"],
                    purpose=run["purpose"],
                    measured_at=measured_at,
                    curves=None if run["exposure_s"] is None else curves(run),
                )
            )
    return stored


def _pages(client: Client, test_s: float | None = None) -> Iterator[Json]:
    since = 0
    while since is not None:
        yield (page := client.call("GET", "/labelled-runs", since=since, exposure_s=test_s))
        since = page["next"]


def _channels(array: Json) -> tuple[Sensor, ...]:
    conditions = (Sensor(each["name"], "condition", each["unit"]) for each in array["conditions"])
    return (*map(Sensor, array["sensors"]), *conditions)


def _unpacked(packed: str) -> Floats:
    return np.frombuffer(b64decode(packed), "<f8")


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
