"""enose import, export, backup, verify and restore."""

import argparse
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

from enose_daemon import config, files
from enose_daemon.cli.connection import connect, data_folder, find_daemon, offline_settings
from enose_daemon.cli.output import emit, say, table
from enose_daemon.cli.sources import read_options
from enose_daemon.client import Client, Json
from enose_daemon.files import sources

SHOWN_FILES = 40
CHUNK = 2**18


def import_runs(args: argparse.Namespace) -> None:
    options = read_options(args)
    report = _through_daemon(client, args, options) if (client := find_daemon(args)) else _directly(args, options)
    emit(args, report, "\n".join([_preview_text(report), *report["notices"], _outcome_text(report, args.dry_run)]))


def export(args: argparse.Namespace) -> None:
    output: Path = args.output
    as_folder = args.what == "recordings" and output.suffix.lower() != ".zip"
    if args.assay and args.what != "model":
        raise ValueError("--assay chooses a model. The other exports hold every assay, and name each run's.")
    _check_target(output, folder=as_folder)
    with connect(args) as client:
        if args.what == "model":
            model_id = args.model or (client.status(args.assay)["model"] or {}).get("model_id")
            if model_id is None:
                raise ValueError("There is no model yet. Train one first.")
            client.download(f"/models/{model_id}/file", output)
        elif as_folder:
            with tempfile.TemporaryDirectory(dir=output.parent, prefix=".export-") as scratch:
                client.download("/exports/recordings.zip", packed := Path(scratch, "recordings.zip"))
                with ZipFile(packed) as archive:
                    archive.extractall(Path(scratch, "folder"))
                Path(scratch, "folder").rename(output)
        else:
            table_format = "xlsx" if output.suffix.lower() == ".xlsx" else "csv"
            client.download(f"/exports/{args.what}.{'zip' if args.what == 'recordings' else table_format}", output)
    emit(args, {"output": str(output)}, f"Wrote {output}")


def backup(args: argparse.Namespace) -> None:
    from enose_daemon.store import files as database
    from enose_daemon.store.errors import describe

    output: Path = args.output
    if output.is_dir():
        output /= time.strftime("enose-backup-%Y%m%d-%H%M%S.db")
    _check_target(output)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".backup-") as scratch:
        copy = Path(scratch, output.name)
        if client := find_daemon(args):
            client.download("/backup", copy)
            found = database.damage_in(copy)
        else:
            found = database.back_up(data_folder(args) / config.DATABASE, copy)
        # The earlier backup may hold the only sound copy of what is damaged now.
        if found and output.exists():
            output = output.with_stem(f"{output.stem}-damaged")
        database.move(copy, output)
    if found:
        raise ValueError(f"Wrote {output}. It is whole but for damage in {describe(found)}. Keep the earlier backups.")
    emit(args, {"output": str(output)}, f"Wrote {output}")


def verify(args: argparse.Namespace) -> None:
    from enose_daemon.store import files as database

    path: Path = args.file or data_folder(args) / config.DATABASE
    database.require(path)
    database.verify(path)
    emit(args, {"file": str(path)}, f"{path} is sound.")


def restore(args: argparse.Namespace) -> None:
    from enose_daemon.store import files as database
    from enose_daemon.store.errors import describe

    aside, found = database.restore(args.backup, folder := data_folder(args))
    if found:
        say(f"The backup has damage in {describe(found)}. The daemon repairs what it can, and lists the rest.")
    kept = f" What was there is now in {aside}." if aside else ""
    emit(args, {"data": str(folder), "previous": aside and str(aside)}, f"Restored into {folder}.{kept}")


def _check_target(output: Path, folder: bool = False) -> None:
    if not output.parent.is_dir():
        raise ValueError(f"There is no folder {output.parent}. Create it first.")
    if output.name.startswith(config.DATABASE) and output.with_name(config.LOCK).exists():
        raise ValueError(f"{output} is a lab's own database. Choose another name.")
    if output.exists() and not (output.is_dir() and not any(output.iterdir()) if folder else output.is_file()):
        raise ValueError(f"{output} is in the way. Name a {'new folder' if folder else 'file'}.")


def _through_daemon(client: Client, args: argparse.Namespace, options: files.ReadOptions) -> Json:
    """The daemon reads the files, so that they are read once."""

    def pieces(file: sources.File) -> Iterator[bytes]:
        with file.opened() as stream:
            yield from iter(lambda: stream.read(CHUNK), b"")

    how = {name: getattr(args, name) for name in ("purpose", "operator", "replace", "assay", "dry_run")}
    with sources.listed(args.paths) as found:
        groups = sources.to_upload(args.paths, found)
        if not any(groups):
            raise ValueError(f"There are no files in {args.paths[0]}.")
        say(f"Sending to the daemon at {client.url}")
        parts = ((f"path{n}", file.name, pieces(file)) for n, group in enumerate(groups) for file in group)
        return client.upload_form("/imports", parts, preview=True, **how, **asdict(options))


def _directly(args: argparse.Namespace, options: files.ReadOptions) -> Json:
    found = files.read_import(args.paths, options)
    if args.dry_run and not (data_folder(args) / config.DATABASE).exists():
        # A dry run starts no lab.
        outcome = {"added": len(found.runs), "already_stored": 0, "excluded": 0, "edits_kept": 0, "notices": []}
        return files.preview(found.runs) | {"skipped": found.skipped} | outcome
    from enose_daemon.lab import imports
    from enose_daemon.lab.station import Station

    with Station(offline_settings(args)) as station:
        how = args.purpose, args.operator, args.replace, args.assay, args.dry_run
        return imports.report(found, imports.import_runs(station.registry, found.runs, *how))


def _preview_text(report: Json) -> str:
    """What holds for every file is said once, and the files with remarks of their own come first."""
    entries = report["runs"]
    common = [
        remark for remark in entries[0]["remarks"] if entries[1:] and all(remark in e["remarks"] for e in entries)
    ]
    own = [[remark for remark in entry["remarks"] if remark not in common] for entry in entries]
    counts = Counter(_without_numbers(remark) for remarks in own for remark in remarks)
    rarity = [min((counts[_without_numbers(remark)] for remark in remarks), default=len(own)) for remarks in own]
    shown = sorted(sorted(range(len(entries)), key=rarity.__getitem__)[:SHOWN_FILES])
    rows = [
        (each["source"], each["rows"], len(each["channels"]), ", ".join(each["labels"][:6]) or None, "; ".join(said))
        for each, said in ((entries[place], own[place]) for place in shown)
    ]
    lines = [table(("source", "rows", "channels", "label", "remarks"), rows)]
    if entries[SHOWN_FILES:]:
        lines.append(f"... and {len(entries) - SHOWN_FILES} more, with commoner remarks or none (--json lists all)")
    lines += [f"Every file: {remark}" for remark in common]
    for what in "channels", "conditions":
        if names := entries[0][what]:
            lines.append(f"{what.title()} of the first: {', '.join(names[:32])}{' ...' if names[32:] else ''}")
    lines += [f"Skipped: {why}" for why in report["skipped"][:SHOWN_FILES]]
    if report["skipped"][SHOWN_FILES:]:
        lines.append(f"... and {len(report['skipped']) - SHOWN_FILES} more were skipped (--json lists all)")
    return "\n".join(lines)


def _without_numbers(remark: str) -> str:
    return re.sub(r"[\d.]+", "", remark)


def _outcome_text(report: Json, dry_run: bool) -> str:
    parts = [f"{report['added']} runs {'would be added' if dry_run else 'imported'}"]
    if report["already_stored"]:
        parts.append(
            f"{report['already_stored']} {'are' if dry_run else 'were'} stored already (--replace redoes an import)"
        )
    if report["excluded"]:
        parts.append(f"{report['excluded']} earlier runs {'would be ' if dry_run else ''}excluded")
    if report["edits_kept"]:
        parts.append(f"{report['edits_kept']} keep their edits")
    return "; ".join(parts) + (". Nothing was stored." if dry_run else ".")
