"""Files, folders and archives to runs: all of them, or an error."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from enose_daemon.features.onset import FEWEST
from enose_daemon.files.folders.labels import labelled
from enose_daemon.files.folders.recording_folder import RecordingFolder, is_index
from enose_daemon.files.formats import TABLES, TEXTS, read_file
from enose_daemon.files.limits import MAX_FILE_BYTES, MAX_TOTAL_BYTES, NoReadings, check_size
from enose_daemon.files.options import NO_OPTIONS, ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.sources import File, listed
from enose_daemon.files.tables.sensors import harmonised

_PAPERWORK = re.compile(
    r"(read[ _-]?me|licen[cs]e|copying|citation|changelog|authors|makefile|requirements)(\b|_).*", re.I
)
# What a run takes beside its values.
RUN_BYTES = 1000


class Room:
    """Short numbers and sparse files take far more memory than their bytes suggest."""

    def __init__(self) -> None:
        self._bytes = 0

    def take(self, runs: list[ImportedRun]) -> list[ImportedRun]:
        for run in runs:
            values = run.features if run.recording is None else run.recording.readings
            self._bytes += RUN_BYTES + (0 if values is None else values.nbytes)
        check_size("The import, in memory", self._bytes, MAX_TOTAL_BYTES)
        return runs


def read(paths: Sequence[Path], options: ReadOptions = NO_OPTIONS) -> list[ImportedRun]:
    """The runs of recording folders first, then those of the other files; each path's files in natural order."""
    with listed(paths) as found:
        indexes, loose, skipped = _sort_out(found, options)
        folders = [RecordingFolder(index, files, options) for index, files in indexes]
        wanted = loose + [file for folder in folders for file in folder.files]
        for file in wanted:
            check_size(file.name, file.size, MAX_FILE_BYTES)
        check_size("The import", sum(file.size for file in wanted), MAX_TOTAL_BYTES)

        room = Room()
        runs = [run for folder in folders for entry in folder.entries for run in room.take([folder.run(entry)])]
        files: list[tuple[PurePosixPath, list[ImportedRun]]] = []
        for file in loose:
            if held := _unless_note(file, options):
                files.append((file.path, room.take(held)))
            else:
                skipped.append(file.name)
    runs += harmonised(labelled(files), options)
    if not runs:
        raise NoReadings(", ".join(skipped[:5] or [Path(path).name for path in paths]) or "The import")
    if skipped:
        more = f" and {len(skipped) - 10} more" * (len(skipped) > 10)
        runs[0] = replace(
            runs[0], remarks=(*runs[0].remarks, f"files without readings: {', '.join(skipped[:10])}{more}")
        )
    if options.label or options.group:
        runs = [replace(run, label=options.label or run.label, group=options.group or run.group) for run in runs]
    return runs


def _unless_note(file: File, options: ReadOptions) -> list[ImportedRun]:
    """Notes lie about in folders as text files, with a few numbers at most. An empty file is an export that failed."""
    if file.named or not file.size or file.path.suffix.lower() in TABLES:
        return read_file(file, options)
    with suppress(NoReadings):
        runs = read_file(file, options)
        rows = sum(1 if run.recording is None else len(run.recording) for run in runs)
        if rows >= FEWEST or any(run.label for run in runs):
            return runs
    return []


def _sort_out(
    found: list[list[File]], options: ReadOptions
) -> tuple[list[tuple[File, list[File]]], list[File], list[str]]:
    """Each recording folder's index and files; the other files to read; and the names of those to pass over."""
    indexes: list[tuple[File, list[File]]] = []
    loose, skipped = [], []
    for files in found:
        folders: dict[PurePosixPath, tuple[File, list[File]]] = {
            file.path.parent: (file, []) for file in files if len(files) > 1 and is_index(file, options)
        }
        for file in files:
            if folders and (home := next((parent for parent in file.path.parents if parent in folders), None)):
                folders[home][1].append(file)
            elif _may_hold_readings(file):
                loose.append(file)
            else:
                skipped.append(file.name)
        indexes += folders.values()
    return indexes, loose, skipped


def _may_hold_readings(file: File) -> bool:
    return file.named or (file.path.suffix.lower() in TABLES | TEXTS and not _PAPERWORK.fullmatch(file.path.name))
