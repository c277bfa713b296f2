"""Tables that are safe to open in a spreadsheet, and recording folders that read again without loss."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, fields
from datetime import datetime
from functools import lru_cache
from itertools import chain
from math import isfinite
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from pydantic_core import to_json

from enose_daemon.features import Recording
from enose_daemon.files.runs import DETAILS, ImportedRun, feature_names
from enose_daemon.files.text.escaping import escaped
from firmware_protocol import Phase, Sensor, conditions

FORMAT = 1
INDEX = ("file", *DETAILS, "source", "sensors", "features_per_sensor", "row", "format")
# Runs that have only features share a file, until it holds this many values.
TABLE_VALUES = 250_000
# A worksheet holds a few more.
SHEET_ROWS = 1_000_000
FRAMES_AT_ONCE = 1000
# Reads back as infinity, where a spreadsheet would run -inf as a formula.
_INFINITY = "1e999"
# Most of a table's texts come again and again.
_escaped = lru_cache(256)(escaped)


class _Echo:
    def write(self, line: str) -> str:
        return line


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Each row as a line, with its ending. None and NaN are empty; text that could run gets an apostrophe first.

    A row may end in an array, which stands for that many cells.
    """
    # A spreadsheet may also split a line at semicolons and tabs. The writer quotes cells that hold any of the ending.
    ending = ";\t\r\n"
    writer = csv.writer(_Echo(), lineterminator=ending)

    def joined(cells: Sequence[object]) -> str:
        return str(writer.writerow(map(_cell, cells))).removesuffix(ending)

    for *cells, last in chain([header], rows):
        if isinstance(last, np.ndarray):
            yield f"{joined(cells)},{_numbers(last.tolist(), nan='')}\r\n"
        else:
            yield f"{joined([*cells, last])}\r\n"


def write_workbook(header: Sequence[str], rows: Iterable[Sequence[object]], path: Path) -> None:
    """As `csv_lines`, but text is stored as text: a spreadsheet neither runs it, nor turns 007 into 7."""
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
        text, sheet = book.add_format({"num_format": "@"}), book.add_worksheet()

        def write(number: int, row: Sequence[object]) -> None:
            cells = [*row[:-1], *row[-1].tolist()] if isinstance(row[-1], np.ndarray) else row
            for column, value in enumerate(cells):
                if isinstance(value, bool):
                    sheet.write_boolean(number, column, value)
                elif isinstance(value, int | float):
                    if isfinite(value):
                        sheet.write_number(number, column, value)
                elif value is not None and value != "":
                    sheet.write_string(
                        number, column, value.isoformat() if isinstance(value, datetime) else value, text
                    )

        write(0, header)
        for number, row in enumerate(rows):
            if number and not number % SHEET_ROWS:
                sheet = book.add_worksheet()
                write(0, header)
            write(1 + number % SHEET_ROWS, row)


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
                ambient = [channel.name for channel in conditions(run.sensors)]
                header = csv_lines(["row", *feature_names(run.sensors, each), *ambient], [])
                tables[array, each] = f"features/{number:06}.csv", list(header)
            name, lines = tables[array, each]
            row = len(lines)
            values = run.features.tolist() + ([] if run.conditions is None else run.conditions.tolist())
            lines.append(f"{row},{_numbers(values)}\r\n")
            if row * len(run.features) >= TABLE_VALUES:
                _write(into, *tables.pop((array, each)))
        else:
            raise ValueError(f"{run.source} has neither a recording nor features")
        index.append((name, *(getattr(run, detail) for detail in DETAILS), run.source, array, each, row, FORMAT))
    for table in tables.values():
        _write(into, *table)
    _write(into, "runs.csv", csv_lines(INDEX, index))


@lru_cache(maxsize=4)
def frames_header(sensors: tuple[Sensor, ...]) -> str:
    return next(csv_lines(["t_s", "phase", *(sensor.name for sensor in sensors)], []))


def _array_file(archive: ZipFile, written: dict[tuple[Sensor, ...], str], sensors: tuple[Sensor, ...]) -> str:
    if sensors not in written:
        written[sensors] = f"sensors-{len(written) + 1}.csv" if written else "sensors.csv"
        _write(archive, written[sensors], csv_lines([field.name for field in fields(Sensor)], map(astuple, sensors)))
    return written[sensors]


def _numbers(values: Sequence[object], nan: str = "nan") -> str:
    """A JSON list without its brackets: the shortest digits that read back exactly, far quicker than repr."""
    return to_json(values).decode()[1:-1].replace("NaN", nan).replace("Infinity", _INFINITY)


def _cell(value: object) -> object:
    if value is None:
        return None
    if isinstance(value, str):
        return _escaped(value)
    if isinstance(value, float | np.floating):
        return "" if value != value else repr(float(value)).replace("inf", _INFINITY)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return value
    return value.isoformat() if isinstance(value, datetime) else escaped(str(value))


def _frames(recording: Recording) -> Iterator[str]:
    yield frames_header(recording.sensors)
    names = [phase.name.lower() for phase in Phase]
    for first in range(0, len(recording), FRAMES_AT_ONCE):
        part = recording.rows(slice(first, first + FRAMES_AT_ONCE))
        # Counts look as the board sent them.
        whole = bool(np.all(np.abs(part.readings) < 2**53) and np.all(part.readings == np.rint(part.readings)))
        rows = _numbers((part.readings.astype(np.int64) if whole else part.readings).tolist())[1:-1].split("],[")
        frames = zip(part.seconds.tolist(), part.phases.tolist(), rows, strict=True)
        yield "".join(f"{second!r},{names[phase]},{row}\r\n" for second, phase, row in frames)


def _write(archive: ZipFile, name: str, lines: Iterable[str]) -> None:
    with archive.open(name, "w") as file:
        file.writelines(line.encode() for line in lines)
