"""Runs to CSV that is safe to open in a spreadsheet, and to a recording folder that reads again without loss."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import chain
from zipfile import ZipFile

import numpy as np
from pydantic_core import to_json

from enose_daemon.features import Recording
from enose_daemon.files.runs import ImportedRun, feature_names
from firmware_protocol import Phase, Sensor

FORMAT = 1
INDEX = "file,label,group,purpose,measured_at,note,excluded,source,sensors,features_per_sensor,row,format"
# Runs that have only features share a file, until it holds this many values.
TABLE_VALUES = 250_000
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
    """Each row as a line, with its ending. None and NaN are empty; text that could run gets an apostrophe first.

    A row may end in an array, which stands for that many cells.
    """
    writer = csv.writer(_Echo())
    for *cells, last in chain([header], rows):
        if isinstance(last, np.ndarray):
            yield f"{writer.writerow(map(_cell, cells))[:-2]},{_numbers(last.tolist(), nan='')}\r\n"
        else:
            yield writer.writerow(map(_cell, [*cells, last]))


def write_folder(runs: Iterable[ImportedRun], into: ZipFile) -> None:
    """Holds one run, or one table of features, at a time. `into` may be over a stream; the caller closes it."""
    arrays: dict[tuple[Sensor, ...], str] = {}
    tables: dict[tuple[str, int], tuple[str, list[str]]] = {}
    index = []
    last, array = None, ""
    for number, run in enumerate(runs, 1):
        # Runs in a row mostly share their sensors, which are slow to compare.
        if run.sensors is not last:
            last, array = run.sensors, _array_file(into, arrays, run.sensors)
        name, each, row = f"runs/{number:06}.csv", None, None
        if run.recording is not None:
            _write(into, name, _frames(run.recording))
        elif run.features is not None:
            each = run.features_per_sensor
            if (array, each) not in tables:
                header = csv_lines(["row", *feature_names(run.sensors, each)], [])
                tables[array, each] = f"features/{number:06}.csv", list(header)
            name, lines = tables[array, each]
            row = len(lines)
            lines.append(f"{row},{_numbers(run.features.tolist())}\r\n")
            if row * len(run.features) >= TABLE_VALUES:
                _write(into, *tables.pop((array, each)))
        else:
            raise ValueError(f"{run.source} has neither a recording nor features")
        about = (run.label, run.group, run.purpose, run.measured_at, run.note, run.excluded, run.source)
        index.append((name, *about, array, each, row, FORMAT))
    for table in tables.values():
        _write(into, *table)
    _write(into, "runs.csv", csv_lines(INDEX.split(","), index))


def unmarked(cell: str) -> str:
    """The text that `csv_lines` was given."""
    if "'" not in cell:
        return cell
    return _MARKED_INSIDE.sub("", cell[1:] if cell.startswith("'") and _NEEDS_MARK.match(cell[1:]) else cell)


@lru_cache(maxsize=4)
def frames_header(sensors: tuple[Sensor, ...]) -> str:
    return next(csv_lines(["t_s", "phase", *(sensor.name for sensor in sensors)], []))


def _array_file(archive: ZipFile, written: dict[tuple[Sensor, ...], str], sensors: tuple[Sensor, ...]) -> str:
    if sensors not in written:
        written[sensors] = f"sensors-{len(written) + 1}.csv" if written else "sensors.csv"
        rows = [(sensor.name, sensor.kind, sensor.unit, sensor.full_scale) for sensor in sensors]
        _write(archive, written[sensors], csv_lines(("name", "kind", "unit", "full_scale"), rows))
    return written[sensors]


def _numbers(values: Sequence[object], nan: str = "nan") -> str:
    """A JSON list without its brackets: the shortest digits that read back exactly, far quicker than repr."""
    return to_json(values).decode()[1:-1].replace("NaN", nan).replace("Infinity", _INFINITY)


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
    # Counts look as the board sent them.
    whole = bool(np.all(np.abs(readings) < 2**53) and np.all(readings == np.rint(readings)))
    table = (readings.astype(np.int64) if whole else readings).tolist()
    rows = _numbers(table)[1:-1].split("],[") if table else []
    for second, phase, row in zip(recording.seconds.tolist(), recording.phases.tolist(), rows, strict=True):
        yield f"{second!r},{names[phase]},{row}\r\n"


def _write(archive: ZipFile, name: str, lines: Iterable[str]) -> None:
    archive.writestr(name, "".join(lines))
