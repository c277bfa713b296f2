"""Runs to CSV that is safe to open in a spreadsheet, and to a recording folder that reads again without loss."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain
from zipfile import ZipFile

import numpy as np

from enose_daemon.features import Recording
from enose_daemon.files.runs import ImportedRun, feature_names
from firmware_protocol import Phase, Sensor

FORMAT = 1
INDEX = "file,label,group,purpose,measured_at,note,excluded,sensors,features_per_sensor,format"
# A spreadsheet runs a cell that starts with = + - or @, and many also start a cell after a semicolon or a tab.
# Text that already has an apostrophe there is marked too, so that taking the marks off always gives it back;
# and so is text that reading would otherwise tidy: with spaces at an end, or with control codes.
_NEEDS_MARK = re.compile(r"[-=+@'\s＝＋－＠]|.*(?:\s\Z|[\x00\x1a\x1b\x1f\ufeff])", re.DOTALL)
_INNER_START = r"""(?=[ "]*[-=+@'＝＋－＠])"""
_UNMARKED_INSIDE, _MARKED_INSIDE = (re.compile(rf"(?<=[;\t]){mark}{_INNER_START}") for mark in ("", "'"))
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")
# Reads back as infinity, where a spreadsheet would run -inf as a formula.
_INFINITY = "1e999"


class _Echo:
    def write(self, line: str) -> str:
        return line


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Each row as a line, with its ending. None and NaN are empty; text that could run gets an apostrophe first."""
    writer = csv.writer(_Echo())
    for row in chain([header], rows):
        yield writer.writerow(map(_cell, row))


def write_folder(runs: Iterable[ImportedRun], into: ZipFile) -> None:
    """Writes one run at a time. `into` may be over a stream that cannot seek; the caller closes it."""
    arrays: dict[tuple[Sensor, ...], str] = {}
    index = []
    for number, run in enumerate(runs, 1):
        if run.sensors not in arrays:
            arrays[run.sensors] = f"sensors-{len(arrays) + 1}.csv" if arrays else "sensors.csv"
            described = [(sensor.name, sensor.kind, sensor.unit, sensor.full_scale) for sensor in run.sensors]
            _write(into, arrays[run.sensors], csv_lines(("name", "kind", "unit", "full_scale"), described))
        name = f"runs/{number:06}.csv"
        if run.recording is not None:
            _write(into, name, _frames(run.recording))
        elif run.features is not None:
            row = ",".join(map(repr, run.features.tolist())).replace("inf", _INFINITY)
            _write(into, name, [_features_header(run.sensors, run.features_per_sensor), row, "\r\n"])
        else:
            raise ValueError(f"{run.source} has neither a recording nor features")
        each = run.features_per_sensor if run.recording is None else None
        about = (run.label, run.group, run.purpose, run.measured_at, run.note, run.excluded)
        index.append((name, *about, arrays[run.sensors], each, FORMAT))
    _write(into, "runs.csv", csv_lines(INDEX.split(","), index))


def unmarked(cell: str) -> str:
    """The text that `csv_lines` was given."""
    if "'" not in cell:
        return cell
    return _MARKED_INSIDE.sub("", cell[1:] if cell.startswith("'") and _NEEDS_MARK.match(cell[1:]) else cell)


def frames_header(sensors: tuple[Sensor, ...]) -> str:
    return next(csv_lines(["t_s", "phase", *(sensor.name for sensor in sensors)], []))


@lru_cache(maxsize=4)
def _features_header(sensors: tuple[Sensor, ...], features_per_sensor: int) -> str:
    return next(csv_lines(feature_names(sensors, features_per_sensor), []))


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating):
        return "" if value != value else repr(float(value)).replace("inf", _INFINITY)
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, int):
        return value
    text = value.isoformat() if isinstance(value, datetime) else _UNMARKED_INSIDE.sub("'", str(value))
    return f"'{text}" if _NEEDS_MARK.match(text) and not _NEGATIVE.fullmatch(text) else text


def _frames(recording: Recording) -> Iterator[str]:
    yield frames_header(recording.sensors)
    names, readings = [phase.name.lower() for phase in Phase], recording.readings
    # Counts print four times as quickly as integers, and look as the board sent them.
    whole = bool(np.all(np.abs(readings) < 2**53) and np.all(readings == np.rint(readings)))
    rows = (readings.astype(np.int64) if whole else readings).tolist()
    for second, phase, row in zip(recording.seconds.tolist(), recording.phases.tolist(), rows, strict=True):
        yield f"{second!r},{names[phase]},{','.join(map(repr, row))}\r\n".replace("inf", _INFINITY)


def _write(archive: ZipFile, name: str, lines: Iterable[str]) -> None:
    archive.writestr(name, "".join(lines))
