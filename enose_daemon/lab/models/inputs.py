"""Stored runs as a model takes them, and which of them it may learn from."""

from collections.abc import Sequence
from typing import Any

from enose_daemon.analysis import learning
from enose_daemon.analysis.learning import Matrix
from enose_daemon.drift import DriftClassifier
from enose_daemon.features import COLUMNS, FINGERPRINT_VERSION, TRANSFORMS, Floats, fingerprint_of_ratios
from enose_daemon.lab import fingerprints
from enose_daemon.store import Store
from enose_daemon.store.tables import Array, Model, Run

# A test phase under this share of the training runs' was not whole.
FULL_EXPOSURE = 0.9
TOO_SHORT = "The test phase is shorter than the training runs'. Lengthen it, or train again."


def fingerprint_version(training_runs: Sequence[Run]) -> int | None:
    """What a model of these runs takes: the fingerprint, unless some class came without curves."""
    with_curves = {run.label for run in training_runs if run.exposure is not None}
    return FINGERPRINT_VERSION if with_curves == {run.label for run in training_runs} else None


def untrained(model: Model, array: Array) -> DriftClassifier:
    return DriftClassifier(**classifier_settings(model, array))


def classifier_settings(model: Model, array: Array) -> dict[str, Any]:
    if model.fingerprint_version is None:
        return {"features_per_sensor": array.features_per_sensor, "method": model.method}
    return {"features_per_sensor": len(COLUMNS), "method": model.method, "transforms": TRANSFORMS}


def of_features(model: Model, features: Floats) -> Floats:
    return features if model.fingerprint_version is None else fingerprint_of_ratios(features)


def of_run(store: Store, model: Model, run: Run) -> Floats:
    """A finished run's row, with NaN for what it lacks."""
    assert run.features is not None
    row = None if model.fingerprint_version is None else fingerprints.of_run(store, run, model.exposure)
    return of_features(model, run.features) if row is None else row


def to_learn(store: Store, model: Model, runs: Sequence[Run]) -> Matrix:
    """A row for each run, masked where a sensor failed or had not settled."""
    rows = []
    for run in runs:
        row = of_run(store, model, run)
        # Only a run with curves has a baseline, and only such a run can be unsettled.
        rows.append(row if run.baseline is None else learning.settled(row, run.flags, len(run.baseline)))
    return learning.masked(rows)


def is_short(run: Run, model: Model) -> bool:
    return run.exposure is not None and model.exposure is not None and run.exposure < FULL_EXPOSURE * model.exposure


def is_current(run: Run, model: Model) -> bool:
    """Whether it shows the model's sensors as they are since the last training or calibration."""
    return run.array_id == model.array_id and run.position > model.position


def sample_is_usable(run: Run, model: Model) -> bool:
    """Whether the model can learn from this sample at all. Only a fingerprint can stand for a short test phase."""
    return (
        run.purpose == "sample"
        and run.state == "done"
        and run.source is None
        and is_current(run, model)
        and not (is_short(run, model) and model.fingerprint_version is None)
    )


def unfit_reference(run: Run, model: Model) -> str | None:
    """Why this run cannot calibrate the model, if so."""
    if run.state != "done" or run.features is None:
        return "it did not finish"
    if run.excluded:
        return "it is excluded"
    if run.array_id != model.array_id:
        return "it was measured on another array"
    if run.source is not None and not is_current(run, model):
        return "it was measured before the model was last trained or calibrated"
    if is_short(run, model):
        return "its test phase was shorter than the training runs'"
    return learning.unfit(run.features, run.flags, run.label in model.blanks)
