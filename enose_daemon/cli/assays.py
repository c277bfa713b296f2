"""enose assay and results."""

import argparse

from enose_daemon.cli.connection import connect
from enose_daemon.cli.measure import finding_text
from enose_daemon.cli.output import emit, table
from enose_daemon.client import Json

SETTINGS = ("reference", "unit", "false_alarm_rate")
CYCLE = ("baseline_s", "test_s", "clean_s", "adaptive")


def assay(args: argparse.Namespace) -> None:
    settings, cycle = ({name: getattr(args, name) for name in names} for names in (SETTINGS, CYCLE))
    if args.kind is None and any(value is not None for value in (settings | cycle).values()):
        raise ValueError("An assay's settings are given when it is created: add --kind.")
    if (args.kind or args.retire) and (args.name is None or (args.kind and args.retire)):
        raise ValueError("Give the assay's NAME, with --kind to create it or with --retire.")
    with connect(args, create=bool(args.kind)) as client:
        if args.kind:
            shown = [client.create_assay(args.name, args.kind, cycle=cycle, operator=args.operator, **settings)]
        elif args.retire:
            shown = [client.retire_assay(args.name, args.operator)]
        elif args.name:
            shown = [client.assay(args.name)]
        else:
            shown = client.assays(args.retired)
    rows = [(each["name"], each["kind"], each["reference"], _cycle(each["cycle"]), _standing(each)) for each in shown]
    emit(args, shown[0] if args.name else {"items": shown}, table(("assay", "kind", "reference", "cycle", ""), rows))


def results(args: argparse.Namespace) -> None:
    filters = {name: getattr(args, name) for name in ("assay", "sample_id", "lot")}
    if args.combined and (args.date or args.since):
        raise ValueError("--combined takes all of a sample's replicates. Leave out --date and --since.")
    with connect(args) as client:
        if args.combined:
            found = client.samples(**filters)
            run_ids = [", ".join(str(run["run_id"]) for run in each["replicates"]) for each in found]
        else:
            found = [dict(each) for each in client.results(args.since, date=args.date, **filters)]
            run_ids = [each["run_id"] for each in found]
    rows = [
        (runs, each["sample_id"], each["lot"], each["assay"], finding_text(each))
        for runs, each in zip(run_ids, found, strict=True)
    ]
    emit(args, {"items": found}, table(("run", "sample", "lot", "assay", "result"), rows))


def _cycle(cycle: Json) -> str:
    seconds = f"{cycle['baseline_s']:g} + {cycle['test_s']:g} + {cycle['clean_s']:g} s"
    return f"up to {seconds}" if cycle["adaptive"] else seconds


def _standing(each: Json) -> str:
    if each["retired_at"]:
        return "retired"
    if each["model"] is None:
        return "not trained"
    return f"model {each['model']['model_id']}. {each['notice'] or ''}".strip()
