"""enose evaluate: how well each method does on a lab's own runs."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from enose_daemon import files
from enose_daemon.cli.output import emit, printable, say, table
from enose_daemon.cli.sources import add_read_options, read_options, stored_runs
from enose_daemon.drift import METHOD_NAMES
from enose_daemon.evaluation import UNCALIBRATED, Plan, Report, evaluate
from enose_daemon.evaluation.plan import NO_EFFECT
from enose_daemon.evaluation.replay import SCENARIOS
from enose_daemon.evaluation.runs import CALENDAR
from enose_daemon.evaluation.simulated import STRENGTHS
from firmware_protocol import MAX_SENSORS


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
        help=f"from {', '.join([*METHOD_NAMES, UNCALIBRATED])}; or all. The first is compared with the others",
    )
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
    runs = files.read(args.paths, read_options(args)) if args.paths else stored_runs(args)
    said = ""

    def progress(done: int, steps: int, doing: str) -> None:
        nonlocal said
        if sys.stderr.isatty():
            print(f"\r\033[K{done / steps:4.0%} {printable(doing)}", end="", file=sys.stderr, flush=True)
        elif doing != said:
            say(f"{done / steps:4.0%} {doing}")
        said = doing

    try:
        report = evaluate(runs, plan, progress)
    finally:
        if said and sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)
    emit(args, report.data, _text(report))
    return 0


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
