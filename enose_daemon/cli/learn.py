"""enose train, calibrate, models and array."""

import argparse
import math

from enose_daemon.cli.connection import connect, require_daemon
from enose_daemon.cli.output import emit, say, table
from enose_daemon.cli.progress import follow
from enose_daemon.client import Json

SHOWN_SENSORS = 8


def train(args: argparse.Namespace) -> None:
    asked = {name: getattr(args, name) for name in ("assay", "blanks", "from_scratch", "method", "operator")}
    with connect(args) as client:
        model = client.train(args.reference, array_id=args.array, **asked)
    report = model["report"]
    lines = [
        f"Model {model['model_id']} is in force, trained on {len(model['run_ids'])} runs.",
        *_left_out_lines(report),
        *(f"{each['runs']} not used: {each['reason']}." for each in report["skipped"]),
        *report["notes"],
    ]
    emit(args, model, "\n".join(lines))


def _left_out_lines(report: Json) -> list[str]:
    if conformity := report["conformity"]:
        return [f"On left-out runs: {conformity['passed']:.1%} pass, with a limit of {conformity['limit']:.2f}."]
    if quantity := report["quantity"]:
        columns = ("amount", "predicted", "low", "high")
        rows = [
            [run["run_id"], *(None if run[name] is None else f"{run[name]:.3g}" for name in columns)]
            for run in quantity["runs"]
        ]
        return [
            f"On left-out runs: median error {quantity['median_error']:.1%}, "
            f"and {quantity['within']:.1%} inside their interval.\n",
            table(["run", "true", *columns[1:]], rows),
        ]
    classes = [each["label"] for each in report["classes"]]
    confusion = [[label, *row] for label, row in zip(classes, report["confusion"], strict=True)]
    return [
        f"On left-out runs: {report['accuracy']:.1%} right, balanced accuracy {report['balanced_accuracy']:.1%}.",
        f"Of those runs, {report['ok']:.1%} were ok, and {report['wrong_ok']:.1%} were ok and wrong.\n",
        table(["true \\ answer", *classes], confusion),
    ]


def calibrate(args: argparse.Namespace) -> None:
    asked = {
        name: getattr(args, name)
        for name in ("assay", "shared", "make_reference", "force", "until_enough", "label", "runs", "operator")
    }
    if args.collect is None:
        with connect(args) as client:
            done = client.calibrate(**asked)
    else:
        client = require_daemon(args)
        follow(client, lambda status: status["phase"] != "clean")
        client.calibrate(args.collect, **asked)
        ended = follow(client, lambda status: (status["collection"] or {}).get("state") != "collecting")["collection"]
        if not ended or ended["state"] != "calibrated":
            raise ValueError(ended["message"] if ended else "The daemon was restarted while it collected.")
        done = client.call("GET", f"/calibrations/{ended['calibration_id']}")
        if args.shared:
            say(ended["message"])
    compared = [each for each in done["moved"] if each["moved"] is not None]
    moved = sorted(compared, key=lambda each: -abs(each["moved"]))[:SHOWN_SENSORS]
    lines = [
        f"Model {done['model_id']} is in force, calibrated on {len(done['run_ids'])} runs of {done['label']}.",
        *([f"Overruled: {done['objection']}"] if done["objection"] else []),
        *([f"Not yet verified. {done['doubt']}"] if done["doubt"] else []),
        f"Recognised among them: {done['recognised_before']} before, {done['recognised_after']} after.\n",
        table(
            ("sensor", "response"), [(each["sensor"], f"{math.expm1(min(each['moved'], 20)):+.0%}") for each in moved]
        ),
        *(f"{other['assay']}: {other['message']}" for other in done["shared"]),
    ]
    emit(args, done, "\n".join(lines))


def models(args: argparse.Namespace) -> None:
    if args.file and args.activate is not None:
        raise ValueError("Give --activate or --import, not both.")
    with connect(args, create=bool(args.file)) as client:
        if args.file:
            client.upload("/models/import", args.file, operator=args.operator, assay=args.assay)
        elif args.activate is not None:
            client.call("POST", f"/models/{args.activate}/activate", {"operator": args.operator})
        page = client.call("GET", "/models", assay=args.assay)
    columns = ("model_id", "assay", "kind", "parent_id", "method", "reference", "array_id", "operator")
    rows = [
        ["*" if each["in_force"] else "", *(each[name] for name in columns), each["created_at"][:16]]
        for each in page["items"]
    ]
    emit(args, page, table(["", *(name.removesuffix("_id") for name in columns), "made (UTC)"], rows))


def array(args: argparse.Namespace) -> None:
    with connect(args) as client:
        now = client.call("GET", "/array")
        if args.replaced or args.like_for_like or args.origin:
            change = {"replaced": args.replaced or [], "like_for_like": args.like_for_like, "operator": args.operator}
            now = client.call("POST", "/array", change | {"origin": args.origin and _origin(args.origin, now)})
    rows = [
        (sensor["name"], sensor["kind"], sensor["unit"], "(new)" if origin is None else now["previous"][origin])
        for sensor, origin in zip(now["sensors"], now["origin"], strict=True)
    ]
    waiting = "\nAnswers are uncertain until you calibrate." if now["awaiting_calibration"] else ""
    heading = f"Array {now['id']}: {now['board'] or 'imported'} {now['serial']}"
    emit(args, now, f"{heading}\n{table(('sensor', 'kind', 'unit', 'continues'), rows)}{waiting}")


def _origin(names: list[str], now: Json) -> list[int | None]:
    previous = now["previous"]
    for name in names:
        if name not in (*previous, "none"):
            raise ValueError(f"--origin: the old array has no sensor {name!r}. It has {', '.join(previous)}.")
    return [previous.index(name) if name in previous else None for name in names]
