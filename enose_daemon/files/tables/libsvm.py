"""LIBSVM text, `label index:value ...`, as the UCI gas drift set comes (also with `gas;concentration` first)."""

import re
from contextlib import suppress
from math import isfinite
from pathlib import PurePosixPath

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import FileError, NoReadings, check_runs, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun, Origin
from enose_daemon.files.tables.details import spellings
from enose_daemon.files.tables.features import feature_sensors
from enose_daemon.files.text.grid import check_shape, lines_of
from enose_daemon.files.text.numbers import cell_value, is_number, number

# The label, and perhaps a concentration and a query number, stand before the first pair.
_HEAD = re.compile(r"([^\s:;,]*)(?:[;,\s]\s*([^\s:;,]+))?\s+(?:qid:\d+\s+)?(?=\d+:)")
# A clock time has the look of a pair, so two pairs in a row are needed, or one that has a decimal point.
_PAIRS = re.compile(r"\d+:[^\s:]+\s+\d+:[^\s:]+(?:\s|$)|1:-?\d+\.\d+$")


def is_libsvm(data: bytes) -> bool:
    lines = data[:20_000].decode(errors="ignore").replace('"', "").splitlines()
    return any((head := _HEAD.match(line := each.strip())) and _PAIRS.match(line, head.end()) for each in lines[:50])


def read_libsvm(origin: Origin, data: bytes, options: ReadOptions) -> list[ImportedRun]:
    name = origin.name
    numbers, heads, rests, remarks = [], [], [], []
    lines, line_numbers = lines_of(name, data.replace(b'"', b""))
    for line_number, line in zip(line_numbers.tolist(), lines, strict=True):
        if not (line := line.strip().rstrip(";,")):
            continue
        if line.startswith("#") or (":" not in line and not is_number(re.split(r"[;\s]", line)[0])):
            remarks.append(f"skipped: line {line_number}, {shown(line)}")
        elif head := _HEAD.match(line):
            numbers.append(line_number)
            heads.append(head.groups(""))
            rests.append(line[head.end() :].partition("#")[0])
        elif numbers or _PAIRS.search(line[:200]):
            raise FileError(f"{name}, line {line_number}: {shown(line)} is no label with index:value pairs. Mend it.")
    if not numbers:
        raise NoReadings(name)
    check_runs(name, len(numbers))
    values = _dense(name, rests)
    if values is None:
        values = _sparse(name, numbers, rests, remarks)
    values[np.isinf(values)] = np.nan
    sensors, each = feature_sensors(name, None, values, options, remarks)
    labels = spellings((label for label, _ in heads), remarks)
    group, said = PurePosixPath(name).stem, tuple(remarks[:20])
    return [
        ImportedRun(
            f"{name}#{line_number}",
            sensors,
            features=row,
            features_per_sensor=each,
            label=labels[label] or None,
            group=group,
            note=concentration and f"concentration {concentration}",
            amount=amount if isfinite(amount := cell_value(concentration)) else None,
            remarks=said,
            source_digest=origin.digest,
        )
        for line_number, (label, concentration), row in zip(numbers, heads, values, strict=True)
    ]


def _dense(name: str, rests: list[str]) -> Floats | None:
    """All lines at once, if each has every feature."""
    width = rests[0].count(":")
    check_shape(name, len(rests), width)
    if width and all(rest.count(":") == width for rest in rests):
        with suppress(ValueError):
            pairs = np.loadtxt((rest.replace(":", " ") for rest in rests), comments=None, ndmin=2)
            if pairs.shape[1] == 2 * width and np.all(pairs[:, ::2] == np.arange(1, width + 1)):
                return pairs[:, 1::2].copy()
    return None


def _sparse(name: str, numbers: list[int], rests: list[str], remarks: list[str]) -> Floats:
    rows = [_pairs(f"{name}, line {line}", rest) for line, rest in zip(numbers, rests, strict=True)]
    # scikit-learn counts features from 0.
    first, last = min(1, *(min(row) for row in rows)), max(max(row) for row in rows)
    check_shape(name, len(rows), last + 1 - first)
    short = [line for line, row in zip(numbers, rows, strict=True) if len(row) <= last - first]
    if len(rows) > 1 and short == numbers[-1:] and list(rows[-1]) == list(range(first, first + len(rows[-1]))):
        raise FileError(f"{name}, line {short[0]} is cut short after feature {max(rows[-1])}. Mend or remove it.")
    if short:
        remarks.append(f"features left out are zero, as LIBSVM has it: line {short[0]} and {len(short) - 1} more")
    values = np.zeros((len(rows), last + 1 - first))
    for row, pairs in zip(values, rows, strict=True):
        row[np.array(list(pairs)) - first] = list(pairs.values())
    return values


def _pairs(where: str, rest: str) -> dict[int, float]:
    pairs: dict[int, float] = {}
    for pair in rest.split():
        index, _, cell = pair.partition(":")
        # A comma can only be a decimal sign here: no program groups thousands in this format.
        value = number(cell.replace(",", ".")) if cell else None
        if value is None or not re.fullmatch(r"[0-9]{1,9}", index) or int(index) in pairs:
            raise FileError(f"{where}: {shown(pair)} is not a new feature's index:value. Mend or remove the line.")
        pairs[int(index)] = value
    return pairs
