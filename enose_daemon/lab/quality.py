"""Which runs, and which of their sensors, may teach a model."""

from collections.abc import Sequence

import numpy as np

from enose_daemon.features import Flag, Floats
from enose_daemon.store.tables import Model, Run

# A run with more than this share of its sensors dead, at a rail or unsettled is of no use.
MOST_FAULTY = 0.5
# A test phase under this share of the training runs' gives other features than theirs.
FULL_EXPOSURE = 0.9
TOO_SHORT = "The test phase is shorter than the training runs'. Lengthen it, or train again."
FAILED = ("dead", "rail")

Matrix = np.ma.MaskedArray[tuple[int, ...], np.dtype[np.float64]]


def flagged(flags: Sequence[Flag], *kinds: str) -> list[int]:
    return [flag.sensor for flag in flags if flag.kind in kinds and flag.sensor is not None]


def masked(features: Sequence[Floats | None] | Floats) -> Matrix:
    values = np.array(features, dtype=float)
    return np.ma.MaskedArray(values, np.isnan(values))


def sound_features(runs: Sequence[Run]) -> Matrix:
    """A row a run, masked where a sensor failed or had not settled."""
    matrix = masked([run.features for run in runs])
    for row, run in enumerate(runs):
        if run.flags:
            matrix[row, flagged(run.flags, "unsettled")] = np.ma.masked
    return matrix


def is_short(run: Run, model: Model) -> bool:
    return run.exposure is not None and model.exposure is not None and run.exposure < FULL_EXPOSURE * model.exposure


def unfit(run: Run, model: Model | None = None) -> str | None:
    """Why nothing should be learned from this run, if so."""
    if run.state != "done" or run.features is None:
        return "it did not finish"
    if run.excluded:
        return "it is excluded"
    if Flag("sparse") in run.flags:
        return "too many of its frames were lost"
    if model and run.array_id != model.array_id:
        return "it was measured on another array"
    if model and is_short(run, model):
        return "its test phase was shorter than the training runs'"
    unsettled = len(flagged(run.flags, "unsettled"))
    if unsettled + np.count_nonzero(np.isnan(run.features)) > MOST_FAULTY * len(run.features):
        return "its sensors were still warming up" if unsettled else "most of its sensors were dead or at a rail"
    return None
