"""enose import, export, backup, verify and restore."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

from enose_daemon import config, files
from enose_daemon.cli.connection import connect, data_folder, find_daemon, offline_settings
from enose_daemon.cli.output import emit, say, table
from enose_daemon.cli.sources import read_options
from enose_daemon.client import Json

SHOWN_FILES = 40


def import_runs(args: argparse.Namespace) -> None:
    found = files.read(args.paths, read_options(args))
    shown = files.preview(found)
    if args.dry_run:
        emit(args, shown, f"{_preview_text(shown)}\n{shown['count']} runs. Nothing was stored.")
        return
    stored = _store(args, found)
    known = f"; {stored['already_stored']} were stored already (--replace redoes an import)" * bool(
        stored["already_stored"]
    )
    emit(args, shown | stored, f"{_preview_text(shown)}\n{stored['added']} runs imported{known}.")


def export(args: argparse.Namespace) -> None:
    output: Path = args.output
    as_folder = args.what == "recordings" and output.suffix.lower() != ".zip"
    _check_target(output, folder=as_folder)
    with connect(args) as client:
        if args.what == "model":
            model_id = args.model or (client.status()["model"] or {}).get("model_id")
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
            client.download(f"/exports/{args.what}.{'zip' if args.what == 'recordings' else 'csv'}", output)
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


def _store(args: argparse.Namespace, found: Sequence["files.ImportedRun"]) -> Json:
    if client := find_daemon(args):
        # Sent as they were read here, so that the daemon stores exactly what --dry-run shows.
        with tempfile.TemporaryDirectory() as scratch:
            with ZipFile(packed := Path(scratch, "import.zip"), "w") as archive:
                files.write_folder(found, archive)
            say(f"Sending to the daemon at {client.url}")
            how = {name: getattr(args, name) for name in ("purpose", "operator", "replace")}
            return client.upload("/imports", packed, name=packed.name, **how)
    from enose_daemon.lab import exchange
    from enose_daemon.lab.station import Station

    with Station(offline_settings(args)) as station:
        return exchange.import_runs(station.registry, found, args.purpose, args.operator, args.replace).model_dump()


def _preview_text(shown: Json) -> str:
    entries = shown["runs"]
    rows = [
        (
            each["source"],
            each["rows"],
            len(each["channels"]),
            ", ".join(each["labels"][:6]) or None,
            "; ".join(each["remarks"]),
        )
        for each in entries[:SHOWN_FILES]
    ]
    more = f"\n... and {len(entries) - SHOWN_FILES} more (--json lists all)" * (len(entries) > SHOWN_FILES)
    channels = entries[0]["channels"]
    names = ", ".join(channels[:32]) + " ..." * (len(channels) > 32)
    return f"{table(('source', 'rows', 'channels', 'label', 'remarks'), rows)}{more}\nChannels of the first: {names}"
