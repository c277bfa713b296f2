"""LIBSVM text, `label index:value ...`, as the UCI gas drift set comes (also with `gas;concentration` first)."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.details import spellings
from enose_daemon.files.feature_tables import feature_sensors
from enose_daemon.files.grid import check_shape, lines_of
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.numerals import number
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun

# A clock time has the look of a pair, so two pairs in a row are needed, or one that has a decimal point.
_ROW = re.compile(
    r"^[ \t]*[^\s:#]+[ \t]+(?:qid:\d+[ \t]+)?(?:[1-9]\d*:[^\s:]+[ \t]+\d+:[^\s:]+(?:\s|$)|1:-?\d+\.\d+$)", re.M
)


def is_libsvm(text: str) -> bool:
    return bool(_ROW.search(text[:20_000].replace("\r", "\n")))


def read_libsvm(name: str, text: str, options: ReadOptions) -> list[ImportedRun]:
    numbers, heads, rests, remarks = [], [], [], []
    for line_number, line in enumerate(lines_of(name, text), 1):
        if not (parts := line.partition("#")[0].split(None, 1)):
            continue
        if ":" not in line and (not numbers or number(parts[0]) is None):
            remarks.append(f"skipped: line {line_number}, {shown(line)}")
            continue
        numbers.append(line_number)
        heads.append(parts[0].partition(";"))
        rests.append(re.sub(r"^qid:\d+\s", "", parts[1]) if len(parts) > 1 else "")
    values = _dense(name, rests)
    if values is None:
        values = _sparse(name, numbers, rests, remarks)
    values[np.isinf(values)] = np.nan
    sensors, each = feature_sensors(name, None, values, options, remarks)
    labels = spellings((label for label, _, _ in heads), remarks)
    group, said = PurePosixPath(name).stem, tuple(remarks[:20])
    return [
        ImportedRun(
            f"{name}#{line_number}",
            sensors,
            features=row,
            features_per_sensor=each,
            label=labels[label],
            group=group,
            note=concentration and f"concentration {concentration}",
            remarks=said,
        )
        for line_number, (label, _, concentration), row in zip(numbers, heads, values, strict=True)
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
    for pair in rest.split() or [""]:
        index, _, cell = pair.partition(":")
        # A comma can only be a decimal sign here: no program groups thousands in this format.
        value = number(cell.replace(",", ".")) if cell else None
        if value is None or not re.fullmatch(r"[0-9]{1,9}", index) or int(index) in pairs:
            raise FileError(f"{where}: {shown(pair)} is not a new feature's index:value. Mend or remove the line.")
        pairs[int(index)] = value
    return pairs
