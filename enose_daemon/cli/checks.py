"""enose check and report."""

import argparse

from enose_daemon.cli.connection import connect, require_daemon
from enose_daemon.cli.measure import SHOWN_SENSORS, wait_for_run
from enose_daemon.cli.output import emit, table
from enose_daemon.cli.progress import follow
from enose_daemon.client import Json

SHOWN_CHECKS = 30


def check(args: argparse.Namespace) -> int:
    """The exit status is 0 only for a pass, so that a script can stop at anything else."""
    if args.list:
        with connect(args) as client:
            page = client.call("GET", "/checks", assay=args.assay, limit=SHOWN_CHECKS)
        rows = [
            (each["run_id"], each["measured_at"][:16].replace("T", " "), each["label"], check_text(each))
            for each in page["items"]
        ]
        emit(args, page, table(("run", "measured (UTC)", "reference", "verdict"), rows))
        return 0
    client = require_daemon(args)
    follow(client, lambda status: status["phase"] != "clean")
    started = client.start("check", assay=args.assay, amount=args.amount, operator=args.operator)
    wait_for_run(client, started["id"])
    found = client.call("GET", f"/checks/{started['id']}")
    emit(args, found, f"Check of {found['label']}, run {found['run_id']}\n{check_text(found)}")
    return int(found["verdict"] != "pass")


def check_text(found: Json) -> str:
    if found["verdict"] is None:
        return f"NO VERDICT. {found['reason']}"
    text = f"{found['verdict'].upper()}: distance {found['distance']:.2f}, limit {found['limit']:.2f}"
    if found["deviating_sensors"]:
        text += f", deviating: {', '.join(found['deviating_sensors'][:SHOWN_SENSORS])}"
    return f"{text}. {found['reason']}".strip()


def report(args: argparse.Namespace) -> None:
    of_samples = args.sample_id is not None or args.lot is not None
    if of_samples == (args.model is not None):
        raise ValueError("Say what to report on: --sample-id or --lot, or else --model.")
    with connect(args) as client:
        if of_samples:
            client.report(args.output, sample_id=args.sample_id, lot=args.lot, assay=args.assay)
        elif args.model:
            client.report(args.output, model_id=args.model)
        elif in_force := client.status(args.assay)["model"]:
            client.report(args.output, model_id=in_force["model_id"])
        else:
            raise ValueError("There is no model yet. Train one first.")
    emit(args, {"path": str(args.output)}, f"Wrote {args.output}. Open it in a browser to print it.")
