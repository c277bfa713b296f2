"""The files that a recording folder lists: curves, or rows of features."""

import csv
import io
from contextlib import suppress
from dataclasses import replace

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.files.export import frames_header
from enose_daemon.files.formats import read_file
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.sources import File
from enose_daemon.files.text.grid import lines_of
from enose_daemon.files.text.numbers import words
from firmware_protocol import Phase, Sensor

_PHASES = {phase.name.lower(): float(phase) for phase in Phase}


def rows_of_features(file: File, options: ReadOptions) -> dict[float, Floats]:
    text = io.StringIO(file.text(options.encoding), newline="")
    with suppress(ValueError, csv.Error):
        # A sensor's name may hold a line break, so the header is not simply the first line.
        if next(csv.reader(text), None) and any(lines := lines_of(file.name, text.read())):
            table = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
            return dict(zip(table[:, 0].tolist(), table[:, 1:], strict=True))
    raise FileError(f"{file.name} is no longer numbers between commas, as it was exported. Export it again.")


def as_written(file: File, sensors: tuple[Sensor, ...], options: ReadOptions) -> Recording | None:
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


def as_saved(file: File, sensors: tuple[Sensor, ...], options: ReadOptions) -> ImportedRun:
    """A file that a person or a spreadsheet has saved is read like any other, then matched to the sensors."""
    options = replace(options, layout=options.layout or "recording")
    try:
        # By name, since sensors.csv may list a column that would not pass for a sensor's, such as the humidity.
        runs = read_file(file, replace(options, columns=",".join(sensor.name for sensor in sensors)))
    except FileError:
        runs = read_file(file, options)
    if len(runs) != 1 or (recording := runs[0].recording) is None:
        raise FileError(
            f"{file.name} holds {len(runs)} runs, but a row of runs.csv is one. Check its times and phases."
        )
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
