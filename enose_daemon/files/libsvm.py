"""LIBSVM text, `label index:value ...`, as the UCI gas drift set comes (also with `gas;concentration` first)."""

import re

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import MAX_CELLS, MAX_COLUMNS, FileError, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from firmware_protocol import MAX_SENSORS, Sensor


def is_libsvm(text: str) -> bool:
    return bool(re.search(r"^\S+[ \t]+\d+:[-+.\deE]+[ \t]+\d+:[-+.\deE]+\s", text[:100_000], re.MULTILINE))


def read_libsvm(name: str, text: str, options: ReadOptions) -> list[ImportedRun]:
    rows = [(number, *line.split(None, 1)) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    pairs: list[Floats] = []
    for number, _, rest in rows:
        try:
            pairs.append(np.array(rest.replace(":", " ").split(), dtype=float).reshape(-1, 2))
        except ValueError:
            raise FileError(f"{name}, line {number}: {shown(rest)} is not index:value pairs.") from None
    width = int(max(pair[:, 0].max() for pair in pairs))
    if width > MAX_COLUMNS or width * len(rows) > MAX_CELLS:
        raise FileError(f"{name}: too many features.")
    values = np.zeros((len(rows), width))
    for row, pair in zip(values, pairs, strict=True):
        row[pair[:, 0].astype(int) - 1] = pair[:, 1]
    each = options.features_per_sensor or 1
    if width % each or width // each > MAX_SENSORS:
        raise FileError(f"{name}: {width} features do not make up to {MAX_SENSORS} sensors; set --features-per-sensor.")
    sensors = tuple(Sensor(f"s{n + 1:02}") for n in range(width // each))
    group = options.group or name.rpartition("/")[2].rpartition(".")[0]
    return [
        ImportedRun(f"{name}#{number}", sensors, None, row, each, options.label or label.partition(";")[0], group)
        for (number, label, _), row in zip(rows, values, strict=True)
    ]
