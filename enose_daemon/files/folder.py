"""Recording folders: runs.csv lists the runs, sensors.csv the sensors, and each run has a file of its own."""

import csv
import io
import posixpath
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import cast, get_args

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.files.details import excluded, purpose, spellings
from enose_daemon.files.export import FORMAT, frames_header, unmarked
from enose_daemon.files.formats import read_file
from enose_daemon.files.grid import SEPARATORS, lines_of
from enose_daemon.files.limits import MAX_FILES, MAX_TOTAL_BYTES, FileError, check_size, shown
from enose_daemon.files.numerals import is_missing, number, words
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.sources import File, listed
from enose_daemon.files.times import moments
from firmware_protocol import MAX_SENSORS, Kind, Phase, Sensor

INDEX = "runs.csv"
_PHASES = {phase.name.lower(): float(phase) for phase in Phase}
Record = tuple[str, dict[str, str]]  # where a row stands, and its cells by column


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
        records = _records(index, "file", options)
        if not records:
            raise FileError(f"{index.name} lists no runs.")
        cells = [row.get("label", "") for _, row in records]
        # Labels that were exported are exact; those that were typed may differ in letter case.
        labels = {} if "format" in records[0][1] else spellings(cells, self._remarks)
        self.entries = tuple(self._entry(where, row, labels) for where, row in records)
        check_size(index.name, sum(self._file(entry.file).size for entry in self.entries), MAX_TOTAL_BYTES)
        names = dict.fromkeys(entry.sensors_file for entry in self.entries)
        self._arrays = {name: self._array(name) for name in names}
        self.sensors = self._arrays[self.entries[0].sensors_file] or self.run(self.entries[0]).sensors

    def read(self, entry: Entry) -> Recording:
        if (recording := self.run(entry).recording) is None:
            raise FileError(f"{self._file(entry.file).name} holds features, not curves.")
        return recording

    def run(self, entry: Entry) -> ImportedRun:
        file, sensors = self._file(entry.file), self._arrays[entry.sensors_file]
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

    def _file(self, name: str, where: str | None = None) -> File:
        if (file := self._find(name)) is None:
            raise FileError(
                f"{where or self._index.name}: {shown(name)} is not in this folder. Mend or remove the row."
            )
        return file

    def _entry(self, where: str, row: dict[str, str], labels: dict[str, str]) -> Entry:
        if (number(row.get("format") or "1") or 0) > FORMAT:
            raise FileError(f"{where}: format {shown(row['format'])} is from a newer enose. Upgrade this one.")
        self._file(unmarked(row["file"]), where)
        label, each = row.get("label", ""), _positive(where, row, "features per sensor")
        return Entry(
            unmarked(row["file"]),
            labels.get(label, unmarked(label)) or None,
            unmarked(row.get("group", "")) or None,
            purpose(where, row.get("purpose", "")),
            _date(where, row.get("measured at", ""), self._options),
            unmarked(row.get("note", "")),
            excluded(where, row.get("excluded", "")),
            row.get("sensors") or "sensors.csv",
            None if each is None else int(each),
        )

    def _array(self, name: str) -> tuple[Sensor, ...]:
        """Empty for a list of files that has no sensors.csv: each file's columns are then its sensors."""
        if name == "sensors.csv" and self._find(name) is None:
            return ()
        file = self._file(name)
        sensors = tuple(_sensor(where, row) for where, row in _records(file, "name", self._options))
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
    """A feature table may be called runs.csv too, but it has no column of files. A lone file is never a folder."""
    return file.path.name.casefold() == INDEX and bool(_header(file.text(options.encoding), "file"))


def _key(name: str) -> str:
    """Windows and macOS find a file in any letter case, and macOS stores accents apart."""
    return unicodedata.normalize("NFC", name).casefold()


def _header(text: str, first: str) -> re.Match[str] | None:
    return re.search(
        rf'(?:^|(?<=\r))(?:[^\r\n]*[{SEPARATORS}])?[ "]*{first}[ "]*(?:[{SEPARATORS}].*?)?(?=\r|$)',
        text[:20_000],
        re.I | re.M,
    )


def _records(file: File, required: str, options: ReadOptions) -> list[Record]:
    text = file.text(options.encoding).replace("\0", "")
    if not (header := _header(text, required)):
        raise FileError(f"{file.name} needs a header with the column {required!r}.")
    above = len(lines_of(file.name, text[: header.start()])) - 1
    reader = csv.reader(
        io.StringIO(text[header.start() :], newline=""),
        delimiter=max(",;\t|", key=header[0].count),
        skipinitialspace=True,
    )
    records = []
    try:
        names = [" ".join(words(name)) for name in next(reader)]
        for cells in reader:
            where, cells = f"{file.name}, line {above + reader.line_num}", [cell.strip() for cell in cells]
            if any(cells[len(names) :]):
                raise FileError(f"{where} has more cells than the header. Put text that holds a separator in quotes.")
            if any(cells) and not cells[0].startswith(("# ", "```")):
                records.append((where, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))))
            if len(records) > MAX_FILES:
                raise FileError(f"{file.name} lists more than {MAX_FILES:,} runs. Import it in parts.")
    except csv.Error as error:
        raise FileError(f"{file.name}, line {above + reader.line_num}: {error}. Look for an unclosed quote.") from None
    return records


def _sensor(where: str, row: dict[str, str]) -> Sensor:
    if (kind := " ".join(words(row.get("kind") or "resistive"))) not in get_args(Kind):
        raise FileError(f"{where}: the kind {shown(row['kind'])} is neither resistive nor signal.")
    return Sensor(
        unmarked(row["name"]), cast(Kind, kind), unmarked(row.get("unit", "")), _positive(where, row, "full scale")
    )


def _positive(where: str, row: dict[str, str], column: str) -> float | None:
    if is_missing(cell := row.get(column, "")):
        return None
    if (value := number(cell)) is None or not 0 < value < np.inf or re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise FileError(f"{where}: {column} is {shown(cell)}. Write a plain number above zero, or leave it empty.")
    return value


def _date(where: str, cell: str, options: ReadOptions) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(cell) if cell else None
    if (found := moments([cell], options.date_order).at(0)) is None:
        raise FileError(f"{where}: {shown(cell)} is no clear date. Write it as 2024-01-31 17:45, or give --date-order.")
    return found


def _features(file: File, count: int, options: ReadOptions) -> Floats:
    text = file.text(options.encoding).rstrip("\r\n")
    values = [number(cell.strip('"')) for cell in text.rpartition("\n")[2].split(",")]
    if len(values) != count or None in values:
        raise FileError(f"{file.name}: its last line should be {count} features, separated by commas.")
    return np.array(values)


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
