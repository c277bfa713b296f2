"""enose runs, label and questions."""

import argparse
from itertools import islice

from enose_daemon.cli.connection import connect
from enose_daemon.cli.measure import DETAILS, flags_text
from enose_daemon.cli.output import emit, table
from enose_daemon.client import Run


def runs(args: argparse.Namespace) -> None:
    if args.limit < 1:
        raise ValueError("--limit must be 1 or more.")
    with connect(args) as client:
        found = list(
            islice(
                client.runs(min(args.limit, 1000), assay=args.assay, purpose=args.purpose, search=args.search),
                args.limit,
            )
        )
    emit(args, {"items": found}, _runs_text(found))


def label(args: argparse.Namespace) -> None:
    changes = {name: value for name in ("label", "excluded", *DETAILS) if (value := getattr(args, name)) is not None}
    if not changes:
        raise ValueError("Give a label, --exclude, --include, or a detail such as --note or --lot.")
    with connect(args) as client:
        corrected = client.correct(args.run, operator=args.operator, **changes)
    emit(args, corrected, _runs_text([corrected]))


def questions(args: argparse.Namespace) -> None:
    with connect(args) as client:
        asked = client.call("GET", "/questions", assay=args.assay)
    rows = [
        (
            each["run"]["id"],
            _when(each["run"]),
            ", ".join(f"{guess['label']} {guess['probability']:.0%}" for guess in each["candidates"][:3]),
        )
        for each in asked["items"]
    ]
    text = (
        table(("run", "measured (UTC)", "may be"), rows) + "\nAnswer with: enose label RUN LABEL" if rows else "None."
    )
    emit(args, asked, f"{text}\n{asked['budget_left']} of {asked['budget']} questions left until the next calibration.")


def _when(run: Run) -> str | None:
    return run["measured_at"] and run["measured_at"][:16].replace("T", " ")


def _answer(run: Run) -> str | None:
    amount = None if run["predicted_amount"] is None else f"{run['predicted_amount']:.3g}"
    words = filter(None, (run["predicted_label"], amount, run["verdict"]))
    return run["predicted_status"] and " ".join([*words, f"({run['predicted_status']})"])


def _runs_text(found: list[Run]) -> str:
    rows = [
        (
            run["id"],
            _when(run),
            run["purpose"],
            f"{run['state']} (excluded)" if run["excluded"] else run["state"],
            run["sample_id"],
            run["label"],
            _answer(run),
            flags_text(run),
        )
        for run in found
    ]
    return table(("run", "measured (UTC)", "purpose", "state", "sample", "label", "answer", "flags"), rows)
