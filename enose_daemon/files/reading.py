"""Files, folders and archives to runs: all of them, or an error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from enose_daemon.features.onset import FEWEST
from enose_daemon.files.arrays import settled
from enose_daemon.files.folders.copies import without_copies
from enose_daemon.files.folders.labels import labelled
from enose_daemon.files.folders.recording_folder import RecordingFolder, is_index
from enose_daemon.files.formats import read_file
from enose_daemon.files.limits import MAX_FILE_BYTES, MAX_TOTAL_BYTES, FileError, NoReadings, NoSensors, check_size
from enose_daemon.files.options import NO_OPTIONS, ReadOptions
from enose_daemon.files.runs import Import, ImportedRun
from enose_daemon.files.sources import LABEL_INFO, TABLES, File, Upload, listed

# What a run takes beside its values.
RUN_BYTES = 1000


def read(paths: Sequence[Path], options: ReadOptions = NO_OPTIONS) -> list[ImportedRun]:
    """The runs of recording folders first, then those of the other files; each path's files in natural order.

    The first run's remarks also name the files that were skipped.
    """
    runs, skipped = read_import(paths, options)
    more = [f"and {len(skipped) - 10} more"] if skipped[10:] else []
    return [runs[0].remarked(*(f"skipped: {what}" for what in skipped[:10] + more)), *runs[1:]]


def read_import(sources: Sequence[Path | list[Upload]], options: ReadOptions) -> Import:
    with listed(sources) as found:
        return _read_files(found, options)


def _read_files(found: list[list[File]], options: ReadOptions) -> Import:
    """`found` has the files of each folder, archive or single file."""
    indexes, loose, passed_over = _sort_out(found, options)
    folders = [RecordingFolder(index, files, options) for index, files in indexes]
    if options.bad_files != "skip":
        for file in loose:
            check_size(file.name, file.size, MAX_FILE_BYTES)
    check_size("The import", sum(file.size for file in loose) + sum(f.size for f in folders), MAX_TOTAL_BYTES)

    gathered = _Gathered()
    runs = [run for folder in folders for run in folder.settled(gathered.entries(folder))]
    files = {}
    for place, file in enumerate(loose):
        if held := gathered.file(file, options):
            files[place] = held
        elif held is not None:
            passed_over.append(file.name)
    if gathered.faults and not (files or runs):
        raise gathered.faults[0]
    named = labelled([(loose[place].path, held) for place, held in files.items()], options)
    unique, copies, clashes = without_copies(named)
    if (faults := gathered.faults + clashes) and options.bad_files != "skip":
        raise _refusal(faults)
    runs += settled(unique, options)
    if not runs:
        raise next(iter(faults + gathered.no_sensors), NoReadings(", ".join(passed_over[:5]) or "The import"))
    if options.label or options.group:
        runs = [replace(run, label=options.label or run.label, group=options.group or run.group) for run in runs]
    return Import(runs, [*map(str, faults), *copies, *(f"{name}: no readings" for name in passed_over)])


class _Gathered:
    """Reads on past a bad file, so that one message can name them all, and keeps count of the memory."""

    def __init__(self) -> None:
        self.faults: list[FileError] = []
        self.no_sensors: list[FileError] = []
        self._bytes = 0

    def entries(self, folder: RecordingFolder) -> list[ImportedRun]:
        runs = []
        for entry in folder.entries:
            with self._noting_fault() as found:
                found.append(folder.run(entry))
            runs += found
        return runs

    def file(self, file: File, options: ReadOptions) -> list[ImportedRun] | None:
        """None for a bad file, and no runs for a note."""
        faults = len(self.faults)
        with self._noting_fault() as found:
            found += self._unless_note(file, options)
        return None if len(self.faults) > faults else found

    def _unless_note(self, file: File, options: ReadOptions) -> list[ImportedRun]:
        """Notes lie about in folders as text files with a few numbers, or as tables about the runs."""
        # An empty file is an export that failed.
        must_hold_readings = file.named or not file.size or file.path.suffix.lower() in TABLES
        try:
            runs = read_file(file, options)
        except NoSensors as error:
            if file.named:
                raise
            self.no_sensors.append(FileError(str(error)))
            return []
        except NoReadings:
            if must_hold_readings:
                raise
            return []
        rows = sum(run.level_rows or 1 if run.recording is None else len(run.recording) for run in runs)
        return runs if must_hold_readings or rows >= FEWEST or any(run.label for run in runs) else []

    @contextmanager
    def _noting_fault(self) -> Iterator[list[ImportedRun]]:
        found: list[ImportedRun] = []
        try:
            yield found
        except FileError as error:
            # Not the error itself, whose traceback would keep the file in memory.
            self.faults.append(FileError(str(error)))
        # Short numbers and sparse files take far more memory than their bytes suggest.
        for run in found:
            values = run.features if run.recording is None else run.recording.readings
            self._bytes += RUN_BYTES + (0 if values is None else values.nbytes)
        check_size("The import, in memory", self._bytes, MAX_TOTAL_BYTES)


def _refusal(faults: list[FileError]) -> FileError:
    more = f"\nAnd {len(faults) - 5:,} more." if faults[5:] else ""
    without = "these files" if faults[1:] else "this file"
    return FileError("\n".join(map(str, faults[:5])) + f"{more}\nTo go on without {without}, give --bad-files skip.")


def _sort_out(
    found: list[list[File]], options: ReadOptions
) -> tuple[list[tuple[File, list[File]]], list[File], list[str]]:
    """Each recording folder's index and files; the other files to read; and the names of those to pass over."""
    indexes: list[tuple[File, list[File]]] = []
    loose, passed_over = [], []
    for files in found:
        folders: dict[PurePosixPath, tuple[File, list[File]]] = {
            file.path.parent: (file, []) for file in files if len(files) > 1 and is_index(file, options)
        }
        labels = {file.path.with_suffix(""): file for file in files if file.path.suffix.lower() == LABEL_INFO}
        for file in files:
            if folders and (home := next((parent for parent in file.path.parents if parent in folders), None)):
                folders[home][1].append(file)
            elif file.may_hold_readings:
                loose.append(replace(file, labels=labels.get(file.path.with_suffix(""))) if labels else file)
            elif file.path.suffix.lower() != LABEL_INFO:
                passed_over.append(file.name)
        indexes += folders.values()
    return indexes, loose, passed_over
