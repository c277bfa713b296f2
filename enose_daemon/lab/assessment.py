"""A snapshot's result for a run, with every doubt about the run or the model in its status. Nothing is stored here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enose_daemon.analysis import Conformity, Quantifier, learning
from enose_daemon.features import Flag, Floats, Recording, extract, fingerprint, unusual_conditions
from enose_daemon.lab.errors import Conflict, Invalid, naming
from enose_daemon.lab.models import history, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.inputs import Example
from enose_daemon.store import Store
from enose_daemon.store.tables import Model, NextAction, Result, Run, now

CANDIDATES = 10


class Doubt(NamedTuple):
    reason: str
    next_action: NextAction


def of_run(store: Store, snapshot: Snapshot, run: Run) -> Result:
    """For a finished run."""
    model = snapshot.model
    if run.array_id != model.array_id:
        raise Conflict(
            "other-array",
            f"Run {run.id} is of array {run.array_id}, and the model in force is for array "
            f"{model.array_id}. Train on that array's runs, or go back to one of its models.",
        )
    doubts = _unusual_conditions(model, run.conditions)
    if model.fingerprint_version is None and inputs.is_short(run, model):
        doubts.append(Doubt("Its test phase was shorter than the training runs'.", "measure-again"))
    if not inputs.is_current(run, model) and _is_of_an_earlier_period(store, model, run):
        doubts.append(Doubt("It was measured before the sensors drifted to where they are now.", "measure-again"))
    return _assess(snapshot, inputs.of_run(store, model, run), run, run.flags, doubts)


def of_running(snapshot: Snapshot, run: Run, recording: Recording) -> Result | None:
    """For a run in its test phase. None until the first column of its fingerprint is known."""
    model = snapshot.model
    if model.array_id != run.array_id or model.fingerprint_version is None or model.exposure is None:
        return None
    row = fingerprint(recording, model.exposure)
    if np.isnan(row).all():
        return None
    features = extract(recording)
    result = _assess(snapshot, row, run, features.flags, _unusual_conditions(model, features.conditions))
    result.features = features.values
    return result


def of_features(snapshot: Snapshot, features: Floats) -> Result:
    """For features that were measured elsewhere."""
    model = snapshot.model
    if len(features) != (wanted := len(model.array.sensors) * model.array.features_per_sensor):
        raise Invalid("wrong-features", f"The model takes {wanted} features, in sensor order, and got {len(features)}.")
    result = _assess(snapshot, inputs.of_features(model, features))
    result.features = features
    return result


def _assess(
    snapshot: Snapshot, row: Floats, run: Run | None = None, flags: Sequence[Flag] = (), doubts: Sequence[Doubt] = ()
) -> Result:
    model, result = snapshot.model, _estimate(snapshot, learning.masked([row]))
    result.model_id, result.revision, result.at = model.id, snapshot.revision, now()
    result.calibration_due, result.rescored, result.operator = snapshot.calibration_due, False, ""
    doubts = [*_of_model(snapshot), *doubts]
    if run:
        result.run_id, result.sample_id, result.lot = run.id, run.sample_id, run.lot
        result.expected, result.stated_amount = run.expected, run.amount
        blank = inputs.is_blank(model, Example(run, result.label, result.low))
        if reason := learning.doubt(flags, model.array.names, blank):
            doubts.insert(0, Doubt(reason, "measure-again"))

    # A run or a model in doubt cannot vouch for a smell being unknown either.
    if doubts:
        result.status, result.next_action, result.next_label = "uncertain", doubts[0].next_action, None
        result.reason = " ".join([*(doubt.reason for doubt in doubts), result.reason]).strip()
    if result.status != "ok":
        result.verdict, result.next_action = None, result.next_action or "measure-again"
    elif result.label is not None and result.expected is not None:
        result.verdict = "pass" if result.label == result.expected else "fail"
    return result


def _estimate(snapshot: Snapshot, x: learning.Matrix) -> Result:
    """The estimator's own word."""
    estimator, result = snapshot.estimator, Result(candidates=[], deviating=[])
    if isinstance(estimator, Conformity):
        (judged,) = estimator.assess(x)
        result.status, result.reason, result.verdict = judged.status, judged.reason, judged.verdict
        result.distance, result.limit, result.deviating = judged.distance, judged.limit, judged.sensors
    elif isinstance(estimator, Quantifier):
        (found,) = estimator.assess(x)
        result.status, result.reason = found.status, found.reason
        result.amount, result.low, result.high = found.amount, found.low, found.high
    else:
        (answer,) = estimator.assess(x)
        result.status, result.reason = answer.status, naming(answer.reason, answer.sensors, snapshot.model.array.names)
        if answer.next_step:
            result.next_action, result.next_label = answer.next_step
        result.label, result.confidence = answer.label, answer.confidence
        by_class = zip(snapshot.classes, answer.probabilities.tolist(), strict=True)
        result.candidates = sorted(by_class, key=lambda pair: -pair[1])[:CANDIDATES]
    return result


def _of_model(snapshot: Snapshot) -> list[Doubt]:
    model = snapshot.model
    if snapshot.doubt is None:
        return []
    if model.invalid_reason:
        return [Doubt(snapshot.doubt, "train" if model.rebuild_error else "measure-again")]
    return [Doubt(snapshot.doubt, "calibrate")]


def _unusual_conditions(model: Model, levels: Floats | None) -> list[Doubt]:
    if levels is None or not model.conditions:
        return []
    channels = model.array.conditions
    taught = np.array([model.conditions.get(channel.name, [np.nan, np.nan]) for channel in channels]).T
    return [Doubt(reason, "calibrate") for reason in unusual_conditions(channels, taught, levels)]


def _is_of_an_earlier_period(store: Store, model: Model, run: Run) -> bool:
    """The last calibration still serves the runs that led up to it, but none from before the step before it."""
    with store.read() as session:
        line = [step for step, _ in history.ancestry(session, model.id) if step.kind != "rebuild"]
    periods = sorted({step.position for step in line if step.position <= model.position})
    return len(periods) > 1 and run.position <= periods[-2]
