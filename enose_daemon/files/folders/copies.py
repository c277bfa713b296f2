"""The same readings in two files are one run."""

import zlib
from collections import defaultdict
from pathlib import PurePosixPath

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.runs import ImportedRun

# Recordings are compared in full only if this many of their rows, from all over, are the same.
COMPARED_ROWS = 64


def without_copies(
    files: list[tuple[PurePosixPath, list[ImportedRun]]],
) -> tuple[list[ImportedRun], list[str], list[FileError]]:
    """The runs that stay, what was skipped, and the faults of copies whose labels differ: neither of those stays."""
    if len(files) < 2:
        return [run for _, runs in files for run in runs], [], []
    seen: dict[int, list[ImportedRun]] = defaultdict(list)
    kept: dict[ImportedRun, None] = {}
    said, faults = [], []
    # A copy with a label goes before one without.
    for path, runs in sorted(files, key=lambda file: file[1][0].label is None):
        keys = [zlib.crc32(_values(run)[:: 1 + len(_values(run)) // COMPARED_ROWS].tobytes()) for run in runs]
        copies = {
            run: first
            for run, key in zip(runs, keys, strict=True)
            for first in seen.get(key, [])[:1]
            if _same(run, first)
        }
        # In a table of coarse features, a few rows may be equal by chance.
        if runs[0].recording is None and 2 * len(copies) < len(runs):
            copies = {}
        for run, key in zip(runs, keys, strict=True):
            if run not in copies:
                seen[key].append(run)
                kept[run] = None
            elif run.label not in (None, (first := copies[run]).label):
                kept.pop(first, None)
                faults.append(
                    FileError(
                        f"{run.source} has the same readings as {first.source}, but the label {shown(run.label)} "
                        f"in place of {shown(first.label)}. Remove the wrong one."
                    )
                )
        if copies:
            which = str(path) if len(copies) == len(runs) else f"{len(copies)} runs of {path}"
            said.append(f"{which}: the same readings as {next(iter(copies.values())).source}")
    return [run for _, runs in files for run in runs if run in kept], said, faults


def _values(run: ImportedRun) -> Floats:
    return np.array([run.features], dtype=float) if run.recording is None else run.recording.gas().readings


def _same(run: ImportedRun, other: ImportedRun) -> bool:
    return np.array_equal(_values(run), _values(other), equal_nan=True)
