"""The files that a recording folder lists: curves, or rows of features."""

import csv
import io
from contextlib import suppress
from dataclasses import replace

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.files.export import frames_header
from enose_daemon.files.formats import read_file
from enose_daemon.files.limits import MAX_CELLS, FileError, NoReadings, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.sources import File
from enose_daemon.files.tables.sensors import numbered
from enose_daemon.files.text.decimals import parse_decimals
from enose_daemon.files.text.grid import CHUNK
from enose_daemon.files.text.numbers import words
from firmware_protocol import Phase, Sensor

_PHASES = {f",{phase.name.lower()},".encode(): f",{phase:d},".encode() for phase in Phase}


def rows_of_features(file: File, options: ReadOptions) -> dict[float, Floats]:
    text = io.StringIO(file.text(options.encoding), newline="")
    with suppress(ValueError, csv.Error):
        # A sensor's name may hold a line break, so the header is not simply the first line.
        if next(csv.reader(text), None) and (lines := text.read().split()):
            table = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
            return dict(zip(table[:, 0].tolist(), table[:, 1:], strict=True))
    raise FileError(f"{file.name} is no longer numbers between commas, as it was exported. Export it again.")


def as_written(file: File, sensors: tuple[Sensor, ...], options: ReadOptions) -> Recording | None:
    """The exact values, with nothing guessed, if the file is just as an export writes it.

    It is read in pieces, so it may be larger than other files.
    """
    header, width = frames_header(sensors).removesuffix("\r\n").encode(), len(sensors) + 2
    blocks, cells = [], 0
    with file.opened() as stream:
        if options.phases or stream.read(len(header)) != header or stream.readline(2).strip():
            return None
        while text := stream.read(CHUNK) + stream.readline(CHUNK):
            if (block := _frames(text, width)) is None:
                return None
            blocks.append(block)
            if (cells := cells + block.size) > 2 * MAX_CELLS:
                raise FileError(f"{file.name} is past the limit of {2 * MAX_CELLS:,} cells.")
    if not cells:
        raise NoReadings(file.name, "only a header. Mend it, or remove its row from runs.csv")
    table = np.concatenate(blocks)
    if not np.isfinite(table[:, 0]).all() or np.any(np.diff(table[:, :2], axis=0) < 0):
        return None
    return Recording(sensors, table[:, 0].copy(), table[:, 1].astype(np.uint8), table[:, 2:])


def _frames(text: bytes, width: int) -> Floats | None:
    text, named = text.replace(b"\r\n", b"\n").strip(b"\n"), 0
    for name, number in _PHASES.items():
        size, text = len(text), text.replace(name, number)
        named += (size - len(text)) // (len(name) - len(number))
    if not text:
        return np.empty((0, width))
    if (table := parse_decimals(text, ",", ".", width, list(range(width)))) is None:
        try:
            table = np.loadtxt(text.decode().split("\n"), delimiter=",", comments=None, ndmin=2)
        except ValueError:
            return None
    return table if table.shape == (named, width) and np.isin(table[:, 1], list(Phase)).all() else None


def as_saved(file: File, sensors: tuple[Sensor, ...], options: ReadOptions) -> ImportedRun:
    """A file that a person or a spreadsheet has saved is read like any other, then matched to the sensors."""
    options = replace(options, layout="transposed" if options.layout == "transposed" else "recording")
    try:
        # By name, since sensors.csv may list a column that would not pass for a sensor's, such as the humidity.
        named = replace(options, columns=",".join(sensor.name for sensor in sensors))
        runs = read_file(file, named if sensors else options)
    except FileError:
        runs = read_file(file, options)
    if len(runs) != 1 or runs[0].recording is None:
        raise FileError(
            f"{file.name} holds {len(runs)} runs, but a row of runs.csv is one. Check its times and phases."
        )
    if not sensors:
        return runs[0]
    found = [words(sensor.name) for sensor in numbered(runs[0].sensors)]
    if found == [["s", f"{n + 1:02}"] for n in range(len(sensors))] and words(sensors[0].name) not in found:
        found = [words(sensor.name) for sensor in sensors]
    for sensor in sensors:
        if words(sensor.name) not in found:
            raise FileError(f"{file.name} has no column for the sensor {shown(sensor.name)} of sensors.csv.")
    return runs[0].with_channels(sensors, [found.index(words(sensor.name)) for sensor in sensors])
