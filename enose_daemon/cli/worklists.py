"""enose worklist."""

import argparse
import sys
import termios

from enose_daemon.cli.checks import check_text
from enose_daemon.cli.connection import connect, require_daemon
from enose_daemon.cli.measure import finding_text, wait_for_run
from enose_daemon.cli.output import emit, say, table
from enose_daemon.cli.progress import follow
from enose_daemon.client import Client, Json

SHOWN_LISTS = 20


def worklist(args: argparse.Namespace) -> int:
    if args.samples and args.action != "new":
        raise ValueError("Sample ids belong to `enose worklist new`. To choose a list or a row, use --id or --row.")
    if args.action == "run":
        return _run(require_daemon(args), args)
    with connect(args, create=args.action == "new") as client:
        if args.action == "list":
            _list(client, args)
            return 0
        if args.action == "new":
            found = _new(client, args)
        elif args.action == "skip":
            if args.row is None:
                raise ValueError("Say which row to skip, with --row.")
            found = client.skip_row(_chosen(client, args), args.row, args.reason, args.operator)
        elif args.action == "cancel":
            found = client.cancel_worklist(_chosen(client, args), args.reason, args.operator)
        else:
            found = client.worklist(_chosen(client, args))
        rows = list(client.worklist_rows(found["id"])) if args.action == "show" else []
    lines = [(row["number"], _what(row), row["state"], row["run_id"], _outcome(row)) for row in rows]
    listing = f"{table(('row', 'what', 'state', 'run', 'result'), lines)}\n\n" if rows else ""
    emit(args, {**found, "items": rows} if rows else found, listing + _summary(found))
    return 0


def _new(client: Client, args: argparse.Namespace) -> Json:
    is_series = args.references is not None or args.standards is not None
    if [bool(args.samples), bool(args.file), args.repeats is not None, is_series].count(True) != 1:
        raise ValueError(
            "Give one of: sample ids, --file, --repeats for a training plan, and --references or --standards."
        )
    if not args.samples and (args.expected or args.replicates):
        raise ValueError("--expected and --replicates are for typed sample ids. A file has them as columns.")
    if args.repeats is None and (args.classes or args.amounts or args.groups):
        raise ValueError("--classes, --amounts and --groups are for a training plan. Add --repeats.")
    heading = {name: getattr(args, name) for name in ("name", "assay", "lot", "operator")}
    if args.file:
        reading = {name: getattr(args, name) for name in ("sheet", "encoding", "decimal")}
        return client.import_worklist(args.file, **heading, **reading)
    if args.repeats is not None:
        plan = {name: getattr(args, name) or [] for name in ("classes", "amounts", "groups")}
        return client.create_worklist(training={**plan, "repeats": args.repeats}, **heading)
    if is_series:
        series = {"amounts": args.standards} if args.standards else {"count": args.references}
        return client.create_worklist(references={**series, "shared": args.shared}, **heading)
    each = {"expected": args.expected, "replicates": 1 if args.replicates is None else args.replicates}
    rows = [
        {"purpose": name.lower()} if name.lower() in ("blank", "check") else {"sample_id": name, **each}
        for name in args.samples
    ]
    return client.create_worklist(rows, **heading)


def _list(client: Client, args: argparse.Namespace) -> None:
    page = client.call("GET", "/worklists", limit=SHOWN_LISTS)
    rows = [
        (each["id"], each["name"], each["kind"], each["state"], f"{each['done']} of {each['rows']}", each["operator"])
        for each in page["items"]
    ]
    emit(args, page, table(("worklist", "name", "kind", "state", "done", "operator"), rows))


def _chosen(client: Client, args: argparse.Namespace) -> int:
    if args.id is not None:
        return int(args.id)
    if args.action != "show" and len(open_lists := client.call("GET", "/worklists", state="open")["items"]) > 1:
        names = ", ".join(f"{each['id']} ({each['name']})" for each in open_lists)
        raise ValueError(f"Several worklists are open: {names}. Choose one with --id.")
    if (current := client.status()["worklist"]) is None:
        raise ValueError("No worklist is open. Make one with `enose worklist new`, or see `enose worklist list`.")
    return int(current["id"])


def _run(client: Client, args: argparse.Namespace) -> int:
    """One row with --row, and else every row, each once the operator has said that its vial is in."""
    worklist_id = _chosen(client, args)
    if args.row is not None:
        follow(client, lambda status: status["phase"] != "clean")
        row = _measure(client, worklist_id, args.row, args.operator)
        found = client.worklist(worklist_id)
        emit(args, row, f"{_row_text(row)}\n{_summary(found)}")
        return int(row["state"] != "done")
    while client.worklist(worklist_id)["state"] == "open":
        # A vial that went in during the cleaning would spoil it.
        follow(client, lambda status: not status["busy"])
        found = client.worklist(worklist_id)
        if found["next"] is None or not _confirmed(found):
            break
        say(_row_text(_measure(client, worklist_id, found["next"]["number"], args.operator)))
    found = client.worklist(worklist_id)
    emit(args, found, _summary(found))
    return 0


def _confirmed(found: Json) -> bool:
    if sys.stdin.isatty():
        # An Enter that was typed during the last run must not start this one.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    say(f"{_next_text(found)} Then press Enter, or type q to stop.")
    return sys.stdin.readline() in ("\n", "\r\n")


def _measure(client: Client, worklist_id: int, number: int, operator: str) -> Json:
    run_id = client.start_row(worklist_id, number, operator)["id"]
    wait_for_run(client, run_id)
    # The result, and the calibration after a series' last row, are stored a moment after the run.
    follow(client, lambda status: status["run_id"] != run_id or _has_moved_on(client.worklist(worklist_id)))
    row = next(client.worklist_rows(worklist_id, since=number - 1, limit=1))
    if row["purpose"] == "sample" and row["state"] == "done" and client.status(row["assay"])["model"]:
        row["result"] = client.predict(run_id)
    return row


def _has_moved_on(found: Json) -> bool:
    return found["running"] is None and (found["next"] is not None or found["state"] != "open")


def _summary(found: Json) -> str:
    skipped = f", {found['skipped']} skipped" if found["skipped"] else ""
    head = f"Worklist {found['id']} ({found['name']}) is {found['state']}: {found['done']} of {found['rows']} done"
    lines = [f"{head}{skipped}.", found["message"]]
    if found["running"]:
        lines.append(f"Row {found['running']['number']} is being measured.")
    if found["next"]:
        lines.append(_next_text(found))
    elif found["kind"] == "training" and found["state"] == "finished":
        lines.append("Next: enose train")
    return "\n".join(filter(None, lines))


def _next_text(found: Json) -> str:
    row = found["next"]
    warnings = [text for text in (found["notice"], row["remark"]) if text]
    return "\n".join([*warnings, f"Row {row['number']} of {found['rows']}: {row['instruction']}"])


def _row_text(row: Json) -> str:
    return f"Row {row['number']}, {_what(row)}, run {row['run_id']}: {_outcome(row) or row['state']}"


def _what(row: Json) -> str:
    return str(row["instruction"]).removeprefix("Put in ").removesuffix(".")


def _outcome(row: Json) -> str:
    if row["state"] == "skipped":
        return f"by {row['skipped_by'] or 'nobody named'}. {row['skip_reason']}"
    if row["state"] == "done" and row["check"]:
        return check_text(row["check"])
    if row["state"] == "done" and row["result"]:
        return finding_text(row["result"])
    return "no carry-over" if row["carry_over"] is False and not row["remark"] else row["remark"]
