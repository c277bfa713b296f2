"""Recording folders: runs.csv lists the runs, sensors.csv the sensors, and each run has a file of its own."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from enose_daemon.features import Recording
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.sources import File, in_folder
from firmware_protocol import Phase, Sensor


@dataclass(frozen=True)
class Entry:
    """A row of runs.csv."""

    file: str
    label: str | None
    group: str | None


class RecordingFolder:
    def __init__(self, index: File, files: dict[str, File]) -> None:
        self._root, self._files = index.path.parent, files
        self.sensors = tuple(
            Sensor(row["name"], row["kind"], row["unit"], float(row["full_scale"]) if row["full_scale"] else None)  # type: ignore[arg-type]
            for row in self._rows("sensors.csv")
        )
        self.entries = tuple(
            Entry(row["file"], row["label"] or None, row["group"] or None) for row in self._rows("runs.csv")
        )

    def read(self, entry: Entry) -> Recording:
        table = np.loadtxt(
            io.StringIO(self._text(entry.file)),
            delimiter=",",
            skiprows=1,
            converters={1: lambda name: Phase[name.upper()]},
            ndmin=2,
        )
        return Recording(self.sensors, table[:, 0], table[:, 1].astype(np.uint8), table[:, 2:])

    def _text(self, name: str) -> str:
        if (file := self._files.get(str(self._root / name))) is None:
            raise FileError(f"{self._root}: {shown(name)} is not in this folder.")
        return file.text(None)

    def _rows(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self._text(name))))


def read_folder(path: Path) -> RecordingFolder:
    files = {file.name: file for file in in_folder(Path(path))}
    if (index := files.get(f"{Path(path).resolve().name}/runs.csv")) is None:
        raise FileError(f"{path} has no runs.csv, so it is no recording folder.")
    return RecordingFolder(index, files)
