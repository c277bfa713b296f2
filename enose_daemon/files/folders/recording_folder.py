"""Recording folders: runs.csv lists the runs, sensors.csv the sensors, and each run has a file of its own."""

import posixpath
import unicodedata
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import cast, get_args

from enose_daemon.features import Floats, Recording
from enose_daemon.files.arrays import settled
from enose_daemon.files.export import FORMAT
from enose_daemon.files.folders.run_files import as_saved, as_written, rows_of_features
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import DETAILS, ImportedRun
from enose_daemon.files.sources import INDEX, File, listed
from enose_daemon.files.tables.details import excluded, purpose, spellings
from enose_daemon.files.text.numbers import words
from enose_daemon.files.text.rows import Row, find_list, read_list
from firmware_protocol import MAX_SENSORS, Kind, Sensor, Side, conditions


@dataclass(frozen=True)
class Entry:
    """A row of runs.csv. If the run has features in place of curves, they are in `row` of its file."""

    file: str
    label: str | None
    group: str | None
    purpose: str | None = None
    measured_at: datetime | None = None
    note: str = ""
    excluded: bool = False
    sensors_file: str = "sensors.csv"
    features_per_sensor: int = 1
    row: int | None = None
    source: str | None = None
    operator: str = ""
    assay: str | None = None
    sample_id: str | None = None
    lot: str | None = None
    expected: str | None = None
    amount: float | None = None


class RecordingFolder:
    """`sensors` are the first run's, as an export may hold several arrays. `size` is that of the runs' files."""

    def __init__(self, index: File, files: list[File], options: ReadOptions) -> None:
        self._index, self._options = index, options
        self._files = {_key(file.name): file for file in files} | {file.name: file for file in files}
        self._remarks: list[str] = []
        self._tables: dict[str, dict[float, Floats]] = {}
        self._found: dict[str, File] = {}
        if not (rows := read_list(index, ["file"], options)):
            raise FileError(f"{index.name} lists no runs.")
        # Labels that were exported are exact; those that were typed may differ in letter case.
        labels = (
            {} if "format" in rows[0].cells else spellings((row.cells.get("label", "") for row in rows), self._remarks)
        )
        self.entries = tuple(self._entry(row, labels) for row in rows)
        tables = {entry.file for entry in self.entries if entry.row}
        names = [*tables, *(entry.file for entry in self.entries if not entry.row)]
        needed = [file for name in names if (file := self._find(name))]
        self.size = sum(file.size for file in needed)
        used, root = {file.name for file in needed}, posixpath.dirname(index.name)
        if others := [file.name for file in files if file.name not in used and posixpath.dirname(file.name) != root]:
            more = " and more" if others[3:] else ""
            self._remarks.append(f"not in {INDEX}, so left out: {', '.join(others[:3])}{more}")
        self._arrays = {name: self._array(name) for name in {entry.sensors_file for entry in self.entries}}

    @cached_property
    def sensors(self) -> tuple[Sensor, ...]:
        return self._arrays[self.entries[0].sensors_file] or self.read(self.entries[0]).sensors

    def settled(self, runs: list[ImportedRun]) -> list[ImportedRun]:
        return settled(runs, self._options, sensors_known=all(self._arrays.values()))

    def read(self, entry: Entry) -> Recording:
        if (recording := self.settled([self.run(entry)])[0].recording) is None:
            raise FileError(f"{self._file(entry.file).name} holds features or steady levels, not curves.")
        return recording

    def run(self, entry: Entry) -> ImportedRun:
        file, sensors = self._file(entry.file), self._arrays[entry.sensors_file]
        if entry.row:
            run = self._row_of_features(entry)
        elif sensors and (recording := as_written(file, sensors, self._options)) is not None:
            run = ImportedRun(file.name, sensors, recording)
        else:
            run = as_saved(file, sensors, self._options)
        stated = {detail: value for detail in DETAILS if (value := getattr(entry, detail)) is not None}
        return replace(run, source=entry.source or run.source, remarks=(*run.remarks, *self._remarks[:10]), **stated)

    def _find(self, name: str) -> File | None:
        """Only among the folder's own files, so that no name can reach outside it."""
        name = posixpath.normpath(name.replace("\\", "/"))
        if name.startswith(("/", "../")):
            return None
        path = posixpath.join(posixpath.dirname(self._index.name), name)
        return self._files.get(path) or self._files.get(_key(path))

    def _file(self, name: str, where: str | None = None) -> File:
        if (file := self._found.get(name) or self._find(name)) is None:
            raise FileError(
                f"{where or self._index.name}: {shown(name)} is not in this folder. Mend or remove the row."
            )
        return self._found.setdefault(name, file)

    def _row_of_features(self, entry: Entry) -> ImportedRun:
        file, sensors = self._file(entry.file), self._arrays[entry.sensors_file]
        if file.name not in self._tables:
            self._tables[file.name] = rows_of_features(file, self._options)
        values = self._tables[file.name].get(entry.row or 0)
        ambient = len(conditions(sensors))
        width = (len(sensors) - ambient) * entry.features_per_sensor
        if values is None or len(values) != width + ambient:
            raise FileError(f"{file.name} has no row {entry.row} that fits {entry.sensors_file}. Export it again.")
        return ImportedRun(
            f"{file.name}#{entry.row}",
            sensors,
            features=values[:width],
            features_per_sensor=entry.features_per_sensor,
            conditions=values[width:] if ambient else None,
        )

    def _entry(self, row: Row, labels: dict[str, str]) -> Entry:
        if (row.positive("format") or FORMAT) > FORMAT:
            raise FileError(f"{row.where}: format {shown(row.text('format'))} is from a newer enose. Upgrade this one.")
        if self._options.bad_files != "skip":
            self._file(row.text("file"), row.where)
        # In a lab's own list, columns called row and source mean something else.
        exported = "format" in row.cells

        return Entry(
            row.text("file"),
            labels.get(row.cells.get("label", ""), row.text("label")) or None,
            row.text("group") or None,
            purpose(row.where, row.text("purpose")),
            row.date("measured_at"),
            row.text("note"),
            excluded(row.where, row.text("excluded")),
            row.text("sensors") or "sensors.csv",
            int(row.positive("features_per_sensor") or 1),
            int(number) if exported and (number := row.positive("row")) else None,
            row.text("source") or None if exported else None,
            operator=row.text("operator"),
            assay=row.text("assay") or None,
            sample_id=row.text("sample_id") or None,
            lot=row.text("lot") or None,
            expected=row.text("expected") or None,
            amount=row.number("amount"),
        )

    def _array(self, name: str) -> tuple[Sensor, ...]:
        """Empty for a list of files that has no sensors.csv: each file's columns are then its sensors."""
        if name == "sensors.csv" and self._find(name) is None:
            return ()
        file = self._file(name)
        sensors = tuple(map(_sensor, read_list(file, ["name"], self._options)))
        if not 0 < len(sensors) <= MAX_SENSORS:
            raise FileError(f"{file.name} lists {len(sensors)} sensors; an array has 1 to {MAX_SENSORS}.")
        return sensors


def read_folder(path: Path) -> RecordingFolder:
    if not Path(path).is_dir():
        raise FileError(f"{path}: there is no such folder.")
    with listed([path]) as (files,):
        index = next((file for file in files if file.name.partition("/")[2].casefold() == INDEX), None)
    if index is None:
        raise FileError(f"{path} has no {INDEX}, so it is no recording folder.")
    return RecordingFolder(index, files, ReadOptions())


def is_index(file: File, options: ReadOptions) -> bool:
    """A feature table may be called runs.csv too, but it has no column of files."""
    return file.path.name.casefold() == INDEX and find_list(file, ["file"], options) is not None


def _key(name: str) -> str:
    """Windows and macOS find a file in any letter case, and macOS stores accents apart."""
    return unicodedata.normalize("NFC", name).casefold()


def _sensor(row: Row) -> Sensor:
    if (kind := " ".join(words(row.text("kind") or "resistive"))) not in get_args(Kind):
        raise FileError(f"{row.where}: the kind {shown(row.text('kind'))} is not resistive, signal or condition.")
    if not row.text("name"):
        raise FileError(f"{row.where}: the sensor has no name. Give it one, or remove the row.")
    if (side := row.text("side").casefold() or "supply") not in get_args(Side):
        raise FileError(f"{row.where}: the side {shown(row.text('side'))} is neither supply nor ground.")
    scale, supply = row.positive("full_scale"), row.positive("supply")
    return Sensor(row.text("name"), cast(Kind, kind), row.text("unit"), scale, supply, cast(Side, side))
