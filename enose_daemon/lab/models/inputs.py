"""Stored runs as a model takes them, and which of them it may learn from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from sqlalchemy import select

from enose_daemon.analysis import Baselines, learning
from enose_daemon.analysis.learning import Matrix
from enose_daemon.features import FINGERPRINT_VERSION, Floats, fingerprint_of_ratios
from enose_daemon.features.fingerprints import WHOLE
from enose_daemon.lab import fingerprints
from enose_daemon.lab.errors import Unreadable
from enose_daemon.store import Store
from enose_daemon.store.tables import Model, ModelUpdate, Run

DAMAGED = "it is damaged on the disk"
TOO_SHORT = "The test phase is shorter than the training runs'. Lengthen it, or train again."


class Example(NamedTuple):
    """A run, and what a model is told of it. That need not be what the run says now."""

    run: Run
    label: str | None
    amount: float | None

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run, run.label, run.amount)


def fingerprint_version(training_runs: Sequence[Run]) -> int | None:
    """What a model of these runs takes: the fingerprint, unless some class came without curves."""
    with_curves = {run.label for run in training_runs if run.exposure is not None}
    return FINGERPRINT_VERSION if with_curves == {run.label for run in training_runs} else None


def is_blank(model: Model, example: Example) -> bool:
    """Whether the run is said to hold nothing that the sensors respond to."""
    return example.amount == 0 if model.assay_kind == "quantity" else example.label in model.blanks


def of_features(model: Model, features: Floats) -> Floats:
    return features if model.fingerprint_version is None else fingerprint_of_ratios(features)


def of_run(store: Store, model: Model, run: Run) -> Floats:
    """A finished run's row, with NaN for what it lacks."""
    assert run.features is not None
    if run.damaged:
        raise Unreadable(f"Run {run.id} is damaged on the disk. Exclude it, or restore a backup.")
    row = None if model.fingerprint_version is None else fingerprints.of_run(store, run, model.exposure)
    return of_features(model, run.features) if row is None else row


def is_readable(store: Store, model: Model, run: Run) -> bool:
    try:
        of_run(store, model, run)
    except Unreadable:
        return False
    return True


def to_learn(store: Store, model: Model, runs: Sequence[Run]) -> Matrix:
    """A row for each run, masked where a sensor failed or had not settled."""
    rows = []
    for run in runs:
        row = of_run(store, model, run)
        # Only a run with curves has a baseline, and only such a run can be unsettled.
        rows.append(row if run.baseline is None else learning.settled(row, run.flags, len(run.baseline)))
    return learning.masked(rows)


def baselines(store: Store, model: Model, references: Sequence[Run]) -> Baselines | None:
    """Those of the last runs that trained or calibrated the model, and those of these runs, if both have any."""
    query = (
        select(Run.baseline)
        .join(ModelUpdate, ModelUpdate.run_id == Run.id)
        .where(ModelUpdate.model_id == model.id, ModelUpdate.kind.in_(("fit", "calibrate")))
        .where(Run.array_id == model.array_id, Run.baseline.is_not(None))
        .order_by(Run.position.desc())
        .limit(len(references))
    )
    with store.read() as session:
        then = [baseline for baseline in session.scalars(query) if baseline is not None]
    now = [run.baseline for run in references if run.baseline is not None]
    return (learning.masked(then), learning.masked(now)) if then and now else None


def is_short(run: Run, model: Model) -> bool:
    return run.exposure is not None and model.exposure is not None and run.exposure < WHOLE * model.exposure


def is_planned_short(run: Run, model: Model) -> bool:
    """Whether the cycle's settings made it short, and not the adaptive cycle."""
    return is_short(run, model) and run.planned_exposure == run.exposure


def is_current(run: Run, model: Model) -> bool:
    """Whether it shows the model's sensors as they are since the last training or calibration."""
    return run.array_id == model.array_id and run.position > model.position


def sample_is_usable(run: Run, model: Model) -> bool:
    """Whether the model can learn from this sample at all. Only a fingerprint can stand for a short test phase."""
    return (
        model.assay_kind == "identity"
        and run.purpose == "sample"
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
    if run.damaged:
        return DAMAGED
    if run.array_id != model.array_id:
        return "it was measured on another array"
    if run.source is not None and not is_current(run, model):
        return "it was measured before the model was last trained or calibrated"
    if model.assay_kind == "quantity" and run.amount is None:
        return "it has no amount"
    if model.assay_kind == "conformity" and run.label != model.reference:
        return f"it is of {run.label}, and the standard is {model.reference}"
    if is_short(run, model):
        return "its test phase was shorter than the training runs'"
    return learning.unfit(run.features, run.flags, is_blank(model, Example.of(run)))
