"""enose run, cancel, predict, rescore and status."""

import argparse
import shlex
from collections.abc import Mapping
from typing import Any

from enose_daemon.cli.connection import connect, require_daemon
from enose_daemon.cli.output import emit, say, table
from enose_daemon.cli.progress import follow
from enose_daemon.client import Answer, Client, Json, Purpose, Run

SHOWN_SENSORS = 5
NEXT_STEPS = {
    "calibrate": "enose calibrate --collect 4",
    "measure-again": "measure it again",
    "confirm": "measure a sample that you know to be {label}, and then: enose label RUN {label}",
    "train": "enose train",
}
DETAILS = ("sample_id", "lot", "expected", "amount", "group", "note")


def run(args: argparse.Namespace) -> int:
    client = require_daemon(args)
    purpose: Purpose = args.purpose or ("training" if args.label else "sample")
    if args.label and args.purpose is None:
        _warn_of_a_new_class(client, args.label, args.assay)
    if not args.no_wait:
        # Only the cleaning is waited for: during another run, this sample cannot be the one at the inlet.
        follow(client, lambda status: status["phase"] != "clean")
    started = client.start(
        purpose, args.label, **{name: getattr(args, name) for name in (*DETAILS, "assay", "operator")}
    )
    if args.no_wait:
        emit(args, started, f"Run {started['id']} has started.")
        return 0
    wait_for_run(client, started["id"])
    measured = client.run(started["id"])
    answered = measured["state"] == "done" and purpose == "sample" and client.status(args.assay)["model"]
    answer = client.predict(measured["id"]) if answered else None
    emit(args, {**measured, "answer": answer}, _run_text(measured) + (f"\n{_answer_text(answer)}" if answer else ""))
    return int(measured["state"] != "done")


def wait_for_run(client: Client, run_id: int) -> None:
    try:
        follow(client, lambda _: client.run(run_id)["state"] != "running")
    except KeyboardInterrupt:
        say(f"Run {run_id} goes on. To end it: enose cancel")
        raise


def cancel(args: argparse.Namespace) -> None:
    client = require_daemon(args)
    if (run_id := client.status()["run_id"]) is None:
        raise ValueError("No run is in progress.")
    cancelled = client.cancel(run_id)
    emit(args, cancelled, _run_text(cancelled))


def predict(args: argparse.Namespace) -> None:
    if args.features and args.run is not None:
        raise ValueError("Give --run or --features, not both.")
    with connect(args) as client:
        answer = (
            client.predict_features(args.features, args.assay)
            if args.features
            else client.predict(args.run, args.assay)
        )
    emit(args, answer, _answer_text(answer))


def rescore(args: argparse.Namespace) -> None:
    with connect(args) as client:
        answer = client.rescore(args.run, args.operator)
    emit(args, answer, _answer_text(answer))


def status(args: argparse.Namespace) -> None:
    with connect(args) as client:
        now = client.status(args.assay)
    emit(args, now, _status_text(now))


def flags_text(measured: Run) -> str:
    return ", ".join(" ".join(filter(None, (flag["sensor"], flag["flag"]))) for flag in measured["flags"])


def _run_text(measured: Run) -> str:
    detail = measured["failure"] if measured["state"] == "failed" else flags_text(measured)
    return f"Run {measured['id']} ({measured['purpose']}): {measured['state']}" + (f" ({detail})" if detail else "")


def finding_text(found: Mapping[str, Any]) -> str:
    """A result, or a sample's combined result, in a few words."""
    if found["label"] is not None:
        value = f"{found['label']}, confidence {found['confidence']:.0%}"
        if found["expected"] not in (None, found["label"]):
            value += f", expected {found['expected']}"
    elif found["distance"] is not None:
        value = f"distance {found['distance']:.2f}, limit {found['limit']:.2f}"
        if found["deviating_sensors"]:
            value += f", deviating: {', '.join(found['deviating_sensors'][:SHOWN_SENSORS])}"
    elif found["amount"] is not None:
        unit = f" {found['unit']}" if found["unit"] else ""
        value = f"{found['amount']:.3g}{unit}, from {found['low']:.3g} to {found['high']:.3g}"
    else:
        return f"{found['status'].upper()}. {found['reason']}"
    if found["status"] != "ok":
        return f"{found['status'].upper()} ({'nearest: ' if found['label'] else ''}{value}). {found['reason']}"
    return f"{found['verdict'].upper()}: {value}" if found["verdict"] else value


def _warn_of_a_new_class(client: Client, label: str, assay: str | None) -> None:
    known = [each["label"] for each in client.call("GET", "/training", assay=assay)["classes"]]
    if label not in known:
        say(
            f"This is a training run of a new class, {label!r}. If that is a sample's name, "
            f"end the run with `enose cancel` and use: enose run --sample-id {shlex.quote(label)}"
        )


def _answer_text(answer: Answer) -> str:
    run_id = f"Run {answer['run_id']}, model" if answer["run_id"] else "Model"
    lines = [finding_text(answer), f"{run_id} {answer['model_id']} revision {answer['model_revision']}"]
    if answer["missing_sensors"]:
        lines.append(f"Without {', '.join(answer['missing_sensors'])}")
    if step := answer["next_step"]:
        lines.append(f"Next: {NEXT_STEPS[step['action']].format(label=shlex.quote(step['label'] or ''))}")
    return "\n".join(lines)


def _status_text(now: Json) -> str:
    model, drift = now["model"], now["drift"]
    doing = f"{now['phase']}, {now['seconds_left'] or 0:.0f} s left" if now["phase"] else "idle"
    rows = [
        ("Cycle", f"run {now['run_id']}: {doing}" if now["run_id"] else doing),
        ("Storage", f"{now['storage']}, {now['free_bytes'] / 2**30:.1f} GiB free"),
        (
            "Model",
            f"{model['model_id']} ({model['method']}): {', '.join(now['classes']) or model['assay']}"
            if model
            else "none yet",
        ),
    ]
    if model:
        rows += [
            ("Reference", model["reference"]),
            ("Calibrated", model["calibrated_at"] and f"{model['calibrated_at'][:16].replace('T', ' ')} UTC"),
            ("Drift", f"{drift['score']:.2f} (calibration is due from 1)"),
            ("Questions", now["questions"]),
        ]
    if check := now["last_check"]:
        rows.append(
            ("Last check", f"{check['verdict'] or 'no verdict'}, {check['measured_at'][:16].replace('T', ' ')} UTC")
        )
    if worklist := now["worklist"]:
        instruction = worklist["next"]["instruction"] if worklist["next"] else ""
        rows.append(("Worklist", f"{worklist['id']}: {worklist['done']} of {worklist['rows']} done. {instruction}"))
    return "\n".join([table(("Instrument", now["instrument"]), rows), *filter(None, [now["prompt"]]), *now["notices"]])
