"""Recording folders: runs.csv lists the runs, sensors.csv the sensors, and each run has a file of its own."""

import posixpath
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import cast, get_args

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.files.details import excluded, purpose, spellings
from enose_daemon.files.export import FORMAT, frames_header
from enose_daemon.files.formats import read_file
from enose_daemon.files.grid import lines_of
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.lists import Row, header_with, read_list
from enose_daemon.files.numerals import words
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.sources import File, listed
from firmware_protocol import MAX_SENSORS, Kind, Phase, Sensor

INDEX = "runs.csv"
_PHASES = {phase.name.lower(): float(phase) for phase in Phase}


@dataclass(frozen=True)
class Entry:
    """A row of runs.csv. `features_per_sensor` is None unless the file holds features in place of curves."""

    file: str
    label: str | None
    group: str | None
    purpose: str | None = None
    measured_at: datetime | None = None
    note: str = ""
    excluded: bool = False
    sensors_file: str = "sensors.csv"
    features_per_sensor: int | None = None


class RecordingFolder:
    """`sensors` are the first run's: an exported folder may hold several arrays."""

    def __init__(self, index: File, files: list[File], options: ReadOptions) -> None:
        self._index, self._options = index, options
        self._files = {_key(file.name): file for file in files} | {file.name: file for file in files}
        self._remarks: list[str] = []
        if not (rows := read_list(index, "file", options)):
            raise FileError(f"{index.name} lists no runs.")
        # Labels that were exported are exact; those that were typed may differ in letter case.
        labels = (
            {} if "format" in rows[0].cells else spellings((row.cells.get("label", "") for row in rows), self._remarks)
        )
        self.entries = tuple(self._entry(row, labels) for row in rows)
        listed_files = {self.file(entry.file).name for entry in self.entries}
        others = [
            file.name for file in files if file.name not in listed_files and file.path.parent != index.path.parent
        ]
        if others:
            self._remarks.append(
                f"not in {INDEX}, so left out: {others[0]}" + f" and {len(others) - 1} more" * (len(others) > 1)
            )
        names = dict.fromkeys(entry.sensors_file for entry in self.entries)
        self._arrays = {name: self._array(name) for name in names}
        self.sensors = self._arrays[self.entries[0].sensors_file] or self.run(self.entries[0]).sensors

    def read(self, entry: Entry) -> Recording:
        if (recording := self.run(entry).recording) is None:
            raise FileError(f"{self.file(entry.file).name} holds features, not curves.")
        return recording

    def run(self, entry: Entry) -> ImportedRun:
        file, sensors = self.file(entry.file), self._arrays[entry.sensors_file]
        if entry.features_per_sensor:
            features = _features(file, len(sensors) * entry.features_per_sensor, self._options)
            run = ImportedRun(file.name, sensors, None, features, entry.features_per_sensor)
        elif sensors and (recording := _as_written(file, sensors, self._options)) is not None:
            run = ImportedRun(file.name, sensors, recording)
        else:
            run = _as_saved(file, sensors, self._options)
        return replace(
            run,
            label=entry.label or run.label,
            group=entry.group,
            purpose=entry.purpose,
            measured_at=entry.measured_at or run.measured_at,
            note=entry.note,
            excluded=entry.excluded,
            remarks=(*run.remarks, *self._remarks[:10]),
        )

    def _find(self, name: str) -> File | None:
        """Only among the folder's own files, so that no name can reach outside it."""
        name = posixpath.normpath(name.replace("\\", "/"))
        if name.startswith(("/", "../")):
            return None
        path = posixpath.join(posixpath.dirname(self._index.name), name)
        return self._files.get(path) or self._files.get(_key(path))

    def file(self, name: str, where: str | None = None) -> File:
        if (file := self._find(name)) is None:
            raise FileError(
                f"{where or self._index.name}: {shown(name)} is not in this folder. Mend or remove the row."
            )
        return file

    def _entry(self, row: Row, labels: dict[str, str]) -> Entry:
        if (row.positive("format") or FORMAT) > FORMAT:
            raise FileError(f"{row.where}: format {shown(row.text('format'))} is from a newer enose. Upgrade this one.")
        self.file(row.text("file"), row.where)
        each = row.positive("features_per_sensor")
        return Entry(
            row.text("file"),
            labels.get(row.cells.get("label", ""), row.text("label")) or None,
            row.text("group") or None,
            purpose(row.where, row.text("purpose")),
            row.date("measured_at"),
            row.text("note"),
            excluded(row.where, row.text("excluded")),
            row.text("sensors") or "sensors.csv",
            None if each is None else int(each),
        )

    def _array(self, name: str) -> tuple[Sensor, ...]:
        """Empty for a list of files that has no sensors.csv: each file's columns are then its sensors."""
        if name == "sensors.csv" and self._find(name) is None:
            return ()
        file = self.file(name)
        sensors = tuple(map(_sensor, read_list(file, "name", self._options)))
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
    return file.path.name.casefold() == INDEX and bool(header_with("file", file.text(options.encoding)))


def _key(name: str) -> str:
    """Windows and macOS find a file in any letter case, and macOS stores accents apart."""
    return unicodedata.normalize("NFC", name).casefold()


def _sensor(row: Row) -> Sensor:
    if (kind := " ".join(words(row.text("kind") or "resistive"))) not in get_args(Kind):
        raise FileError(f"{row.where}: the kind {shown(row.text('kind'))} is neither resistive nor signal.")
    if not row.text("name"):
        raise FileError(f"{row.where}: the sensor has no name. Give it one, or remove the row.")
    return Sensor(row.text("name"), cast(Kind, kind), row.text("unit"), row.positive("full_scale"))


def _features(file: File, count: int, options: ReadOptions) -> Floats:
    cells = file.text(options.encoding).rstrip("\r\n").rpartition("\n")[2].split(",")
    with suppress(ValueError):
        if len(cells) == count:
            return np.array([cell or "nan" for cell in cells], dtype=float)
    raise FileError(f"{file.name}: its last line should be {count} features, separated by commas.")


def _as_written(file: File, sensors: tuple[Sensor, ...], options: ReadOptions) -> Recording | None:
    """The exact values, with nothing guessed, if the file is just as an export writes it."""
    text, header = file.text(options.encoding), frames_header(sensors).rstrip("\r\n")
    if not text.startswith((f"{header}\n", f"{header}\r")) or options.phases:
        return None
    lines, table = lines_of(file.name, text[len(header) :]), np.empty((0, len(sensors) + 2))
    try:
        if any(lines):
            table = np.loadtxt(lines, delimiter=",", converters={1: _PHASES.__getitem__}, comments=None, ndmin=2)
    except ValueError:
        return None
    steps = np.diff(np.nan_to_num(table[:, :2]), axis=0)
    if table.shape[1] != len(sensors) + 2 or not np.isfinite(table[:, 0]).all() or np.any(steps < 0):
        return None
    return Recording(sensors, table[:, 0].copy(), table[:, 1].astype(np.uint8), table[:, 2:].copy())


def _as_saved(file: File, sensors: tuple[Sensor, ...], options: ReadOptions) -> ImportedRun:
    """A file that a person or a spreadsheet has saved is read like any other, then matched to the sensors."""
    runs = read_file(file, replace(options, layout=options.layout or "recording"))
    if len(runs) != 1 or (recording := runs[0].recording) is None:
        raise FileError(f"{file.name} holds {len(runs)} runs, but a row of {INDEX} is one. Check its times and phases.")
    if not sensors:
        return runs[0]
    found = [words(sensor.name) for sensor in recording.sensors]
    if found == [["s", f"{n + 1:02}"] for n in range(len(sensors))] and words(sensors[0].name) not in found:
        found = [words(sensor.name) for sensor in sensors]
    for sensor in sensors:
        if words(sensor.name) not in found:
            raise FileError(f"{file.name} has no column for the sensor {shown(sensor.name)} of sensors.csv.")
    readings = recording.readings.take([found.index(words(sensor.name)) for sensor in sensors], axis=1)
    return replace(runs[0], sensors=sensors, recording=replace(recording, sensors=sensors, readings=readings))
