"""A snapshot's result for a run, with every doubt about the run or the model in its status. Nothing is stored here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enose_daemon.analysis import ConformityResult, QuantityResult, learning
from enose_daemon.drift import Answer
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
            f"The model in force is for other sensors than run {run.id}'s. Train on theirs, or go back to their model.",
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
    features = extract(recording)
    row = fingerprint(recording, model.exposure, features)
    if np.isnan(row).all():
        return None
    result = _assess(snapshot, row, run, features.flags, _unusual_conditions(model, features.conditions))
    result.features = features.values
    return result


def of_features(snapshot: Snapshot, rows: Sequence[Floats]) -> list[Result]:
    """For features that were measured elsewhere. Each row's result is what it would be alone."""
    model = snapshot.model
    wanted = len(model.array.sensors) * model.array.features_per_sensor
    for row in rows:
        if len(row) != wanted:
            raise Invalid("wrong-features", f"The model takes {wanted} features, in sensor order, and got {len(row)}.")
    found = _estimate(snapshot, [inputs.of_features(model, row) for row in rows])
    for result, row in zip(found, rows, strict=True):
        _complete(snapshot, result).features = row
    return found


def _assess(snapshot: Snapshot, row: Floats, run: Run, flags: Sequence[Flag], doubts: Sequence[Doubt]) -> Result:
    return _complete(snapshot, _estimate(snapshot, [row])[0], run, flags, doubts)


def _complete(
    snapshot: Snapshot, result: Result, run: Run | None = None, flags: Sequence[Flag] = (), doubts: Sequence[Doubt] = ()
) -> Result:
    """Adds to the estimator's result what is known of the model and the run."""
    model = snapshot.model
    result.model_id, result.revision, result.at = model.id, snapshot.revision, now()
    result.calibration_due, result.rescored, result.operator = snapshot.calibration_due, False, ""
    doubts = [*_of_model(snapshot), *doubts]
    if run:
        result.run_id, result.sample_id, result.lot = run.id, run.sample_id, run.lot
        result.expected, result.stated_amount = run.expected, run.amount
        if Flag("no-response") in flags and learning.is_the_blank(result.label, model.blanks, snapshot.calibration_due):
            result.status, result.reason, result.next_action, result.next_label = "ok", "", None, None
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


def _estimate(snapshot: Snapshot, rows: Sequence[Floats]) -> list[Result]:
    """The estimator's own word."""
    return [_as_result(snapshot, answer) for answer in snapshot.estimator.assess(learning.masked(rows))]


def _as_result(snapshot: Snapshot, answer: Answer | ConformityResult | QuantityResult) -> Result:
    result = Result(status=answer.status, reason=answer.reason, candidates=[], deviating=[])
    if isinstance(answer, ConformityResult):
        result.verdict, result.deviating = answer.verdict, answer.sensors
        result.distance, result.limit = answer.distance, answer.limit
    elif isinstance(answer, QuantityResult):
        result.amount, result.low, result.high = answer.amount, answer.low, answer.high
    else:
        result.reason = naming(answer.reason, answer.sensors, snapshot.model.array.names)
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
