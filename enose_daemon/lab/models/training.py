"""Training an assay's model on its training runs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from enose_daemon.analysis import MIN_RUNS
from enose_daemon.drift import ALGORITHM_VERSION
from enose_daemon.features import usual_test_s
from enose_daemon.lab import assays
from enose_daemon.lab.errors import Conflict, Invalid
from enose_daemon.lab.models import catalogue, estimators, inputs, sensor_states, training_runs, validation
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.inputs import Example
from enose_daemon.lab.models.registry import Commit, Registry, retrying
from enose_daemon.lab.models.sensor_states import TrainingStep
from enose_daemon.lab.requests import Training
from enose_daemon.lab.responses.models import ModelDetail
from enose_daemon.lab.responses.training import Skipped, TrainingReport
from enose_daemon.store import Store
from enose_daemon.store.tables import Activation, Array, Assay, Model, Run, now
from enose_daemon.wording import listed

TOO_OLD = "it was measured before the last calibration, and shows the sensors as they no longer are"


class Selection(NamedTuple):
    """What a training works from. `model` has its settings, and is not stored yet."""

    assay: Assay
    array: Array
    in_force: Snapshot | None
    model: Model
    runs: list[Run]
    skipped: list[Skipped]
    # The positions of the assay's calibrations on these sensors.
    calibrations: list[float]
    # The classes in force that a model of these runs alone would forget.
    lost_classes: list[str]


class Plan(NamedTuple):
    """The model that the first step builds on, the steps, and those of the selected runs that no step uses."""

    parent: Snapshot | None
    steps: list[TrainingStep]
    skipped: list[Skipped]


def train(registry: Registry, request: Training, method: str, connected: Array | None = None) -> ModelDetail:
    """`method` is the configuration's. `connected` is the array of the board, if one is connected."""
    with registry.store.read() as session:
        last_activation = session.scalar(select(func.max(Activation.id))) or 0
    return catalogue.detail(registry, _train(registry, request, method, connected, last_activation))


@retrying
def _train(registry: Registry, request: Training, method: str, connected: Array | None, last_activation: int) -> int:
    chosen = _select(registry, request, method, connected)
    plan = _plan(registry.store, chosen, request.from_scratch)
    last = plan.steps[-1]
    labels = estimators.classes(last.estimator) or sorted({run.label for run in chosen.runs if run.label})
    reference, report = _reference(chosen.assay, request, chosen.in_force, labels), last.report()
    report.skipped = [*chosen.skipped, *plan.skipped, *report.skipped]
    with registry.commit() as commit:
        _check_no_other_model(commit.session, chosen.assay.name, last_activation)
        return _install(commit, chosen, plan, reference, report)


def _select(registry: Registry, request: Training, method: str, connected: Array | None) -> Selection:
    with registry.store.read() as session:
        assay = assays.find_active(session, request.assay)
        array = session.get(Array, request.array_id or training_runs.default_array(session, assay.name, connected) or 0)
        if array is None:
            raise _too_few(assay, [], [])
        in_force = registry.snapshot(assay.name)
        offered = training_runs.candidates(session, assay.name, in_force.model if in_force else None)
        model = Model(
            assay=assay.name,
            assay_kind=assay.kind,
            unit=assay.unit,
            false_alarm_rate=assay.false_alarm_rate,
            kind="training",
            array_id=array.id,
            method=_method(assay, request, method),
            algorithm_version=ALGORITHM_VERSION,
            blanks=_blanks(request, in_force, offered),
            operator=request.operator,
        )
        calibrations = training_runs.calibration_positions(session, model)
    runs, skipped = training_runs.choose(offered, model, calibrations)
    if not runs:
        raise _too_few(assay, runs, skipped)
    model.fingerprint_version, model.exposure = inputs.fingerprint_version(runs), _exposure(runs)
    lost = _lost_classes(in_force, offered, runs) if request.array_id is None else []
    return Selection(assay, array, in_force, model, runs, skipped, calibrations, lost)


def _plan(store: Store, chosen: Selection, from_scratch: bool) -> Plan:
    """Runs from different states of the sensors are never pooled: later ones are added to what the model knows."""
    model, array, runs, in_force = chosen.model, chosen.array, chosen.runs, chosen.in_force
    is_identity = model.assay_kind == "identity"
    states = sensor_states.divide(store, model, array, runs, chosen.calibrations) if is_identity else [runs]
    if is_identity and not chosen.lost_classes and sensor_states.suffices(states):
        replaced = _unused(states[:-1], "newer runs of every class replace it")
        return Plan(None, [_fit(store, model, array, states[-1])], replaced)
    if in_force and not from_scratch and (new := sensor_states.new_to(store, in_force, model, states)):
        return Plan(in_force, _extend(store, in_force, new.states), _unused([new.too_old], TOO_OLD))
    if chosen.lost_classes:
        raise _classes_lost(chosen.lost_classes, array)
    enough = len({run.label for run in runs}) > 1 if is_identity else len(runs) >= MIN_RUNS
    if not enough:
        raise _too_few(chosen.assay, runs, chosen.skipped)
    return Plan(None, _fit_and_extend(store, model, array, states), [])


def _install(commit: Commit, chosen: Selection, plan: Plan, reference: str | None, report: TrainingReport) -> int:
    """A model for each step, each the child of the one before. Returns the id of the last, which stays in force."""
    parent, first = plan.parent, chosen.model
    if parent:
        commit.require(parent)
    for step in plan.steps:
        model = parent.child("training", blanks=first.blanks, operator=first.operator) if parent else first
        if period := [run for kind, run in step.updates if kind in ("fit", "calibrate")]:
            _begin_period(model, period, chosen.calibrations)
        if step is plan.steps[-1]:
            model.reference, model.report = reference, report.model_dump()
        parent = commit.install(model, step.estimator, step.updates)
    return model.id


def _extend(store: Store, in_force: Snapshot, states: Sequence[Sequence[Run]]) -> list[TrainingStep]:
    steps: list[TrainingStep] = []
    for runs in states:
        steps.append(
            sensor_states.add(store, in_force.model, steps[-1].estimator if steps else in_force.estimator, runs)
        )
    return steps


def _fit_and_extend(store: Store, model: Model, array: Array, states: Sequence[Sequence[Run]]) -> list[TrainingStep]:
    steps = [_fit(store, model, array, states[0])]
    for earlier, runs in pairwise(states):
        missed = sensor_states.references_between(store, model, earlier[-1], runs[0])
        steps.append(sensor_states.add(store, model, steps[-1].estimator, runs, missed))
    return steps


def _fit(store: Store, model: Model, array: Array, runs: Sequence[Run]) -> TrainingStep:
    x, estimator = inputs.to_learn(store, model, runs), estimators.untrained(model, array)
    estimators.update(estimator, "fit", x, [Example.of(run) for run in runs])
    return TrainingStep(
        estimator, [("fit", run) for run in runs], lambda: validation.of_fit(model, array, estimator, x, runs)
    )


def _begin_period(model: Model, runs: Sequence[Run], calibrations: Sequence[float]) -> None:
    """If a calibration came after these runs, the sensors had moved since, and still have."""
    newest = runs[-1]
    model.newest_run, model.position = newest.id, newest.position
    model.calibrated_at = None if newest.position < max(calibrations, default=0) else newest.measured_at or now()


def _exposure(runs: Sequence[Run]) -> float | None:
    exposures = [run.planned_exposure for run in runs if run.planned_exposure is not None]
    return usual_test_s(exposures) if exposures else None


def _unused(states: Sequence[Sequence[Run]], reason: str) -> list[Skipped]:
    runs = [run for state in states for run in state]
    return [training_runs.skipped(reason, runs)] if runs else []


def _method(assay: Assay, request: Training, configured: str) -> str:
    if assay.kind == "identity":
        return request.method or configured
    if request.method or request.blanks:
        raise Invalid("invalid-request", f"`method` and `blanks` are for classes, and {assay.name} has none.")
    return assay.kind


def _blanks(request: Training, in_force: Snapshot | None, offered: Sequence[Run]) -> list[str]:
    if request.blanks is None:
        return in_force.model.blanks if in_force else []
    if unknown := set(request.blanks).difference(run.label for run in offered):
        raise Invalid("unknown-label", f"No training run is labelled {listed(map(repr, sorted(unknown)))}.")
    return sorted(set(request.blanks))


def _reference(assay: Assay, request: Training, in_force: Snapshot | None, labels: list[str]) -> str | None:
    """A class, for an identity assay. The other kinds are calibrated on their own product, whatever it is called."""
    kept = in_force.model.reference if in_force else assay.reference
    if assay.kind == "identity":
        if request.reference is not None and request.reference not in labels:
            raise Invalid(
                "unknown-label", f"No training run is labelled {request.reference!r}. Choose from {listed(labels)}."
            )
        return request.reference or (kept if kept in labels else None)
    reference = request.reference or kept or (labels[0] if len(labels) == 1 else assay.name)
    if assay.kind == "conformity" and len(labels) > 1:
        raise Conflict(
            "mixed-standard",
            f"A standard is one product, and these training runs are of {listed(labels)}. Relabel or exclude some.",
        )
    if assay.kind == "conformity" and labels and reference not in (assay.name, *labels):
        raise Invalid(
            "unknown-label", f"A conformity assay is calibrated on its standard, which is {labels[0]}, not {reference}."
        )
    return reference


def _too_few(assay: Assay, runs: Sequence[Run], skipped: Sequence[Skipped]) -> Conflict:
    left_out = "".join(f" {each.runs} left out: {each.reason}." for each in skipped)
    if assay.kind != "identity":
        return Conflict(
            "too-few-runs",
            f"The assay {assay.name} needs at least {MIN_RUNS} good training runs, and has {len(runs)}. Measure more."
            + left_out,
        )
    return Conflict(
        "too-few-classes",
        f"Training needs runs of two or more classes, and has {runs[0].label if runs else 'none'}. Measure or import "
        f"runs of another class. To judge one product by pass or fail, make a conformity assay.{left_out}",
    )


def _lost_classes(in_force: Snapshot | None, offered: Sequence[Run], runs: Sequence[Run]) -> list[str]:
    """The classes in force whose training runs are all of other sensors than these runs."""
    elsewhere = {str(run.label) for run in offered if run.array_id != runs[0].array_id}
    return sorted(elsewhere.difference(run.label for run in runs).intersection(in_force.classes if in_force else []))


def _classes_lost(lost: list[str], array: Array) -> Conflict:
    cause = f"This would forget {listed(lost)}: their training runs are from other sensors"
    advice = "Measure them again, or keep the model and calibrate it."
    return Conflict(
        "classes-lost",
        f"{cause} than array {array.id}. {advice} To insist, give array_id {array.id} (--array).",
        f"{cause}. {advice}",
    )


def _check_no_other_model(session: Session, assay: str, last_activation: int) -> None:
    """A rebuild that was made meanwhile is nobody's decision, and the training takes in the same corrections."""
    query = select(Model.id).join(Activation).where(Activation.id > last_activation, Model.assay == assay)
    if other := session.scalar(query.where((Model.kind != "rebuild") | (Activation.cause != "made")).limit(1)):
        raise Conflict(
            "model-changed",
            f"Model {other} came into force while this one was trained, and stays. Train again to replace it.",
        )
