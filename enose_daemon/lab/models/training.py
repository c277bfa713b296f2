"""Training an assay's model on its training runs."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from enose_daemon.analysis import MIN_RUNS
from enose_daemon.drift import ALGORITHM_VERSION
from enose_daemon.features import usual_test_s
from enose_daemon.lab import assays
from enose_daemon.lab.errors import Conflict, Invalid, listed
from enose_daemon.lab.models import catalogue, estimators, inputs, training_runs, validation
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.inputs import Example
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import Training
from enose_daemon.lab.responses import ModelDetail, Skipped
from enose_daemon.store.tables import Activation, Array, Assay, Model, Run, now


def train(registry: Registry, request: Training, method: str, connected: Array | None = None) -> ModelDetail:
    """`method` is the configuration's. `connected` is the array of the board, if one is connected."""
    store = registry.store
    with store.read() as session:
        assay = assays.find_active(session, request.assay)
        last_activation = session.scalar(select(func.max(Activation.id))) or 0
        array = session.get(Array, request.array_id or training_runs.default_array(session, assay.name, connected) or 0)
        if array is None:
            raise _too_few(assay, [], [])
        in_force, offered = registry.snapshot(assay.name), training_runs.candidates(session, assay.name)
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
    if request.array_id is None and in_force:
        _check_no_class_lost(in_force, offered, runs, array)
    if len({run.label for run in runs}) < 2 if assay.kind == "identity" else len(runs) < MIN_RUNS:
        raise _too_few(assay, runs, skipped)
    exposures = [run.exposure for run in runs if run.exposure is not None]
    model.exposure = usual_test_s(exposures) if exposures else None
    model.fingerprint_version = inputs.fingerprint_version(runs)
    model.reference = _reference(assay, request, in_force, runs)
    model.newest_run, model.position = runs[-1].id, runs[-1].position
    # If a class was last measured before a calibration, the sensors had moved since, and still have.
    if min({run.label: run.position for run in runs}.values()) >= max(calibrations, default=0):
        model.calibrated_at = runs[-1].measured_at or now()

    x, estimator = inputs.to_learn(store, model, runs), estimators.untrained(model, array)
    estimators.update(estimator, "fit", x, [Example.of(run) for run in runs])
    report = validation.report(model, array, estimator, x, runs)
    report.skipped = skipped + report.skipped
    model.report = report.model_dump()
    with registry.commit() as commit:
        _check_no_other_model(commit.session, assay.name, last_activation)
        commit.install(model, estimator, [("fit", run) for run in runs])
    return catalogue.detail(registry, model.id)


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


def _reference(assay: Assay, request: Training, in_force: Snapshot | None, runs: Sequence[Run]) -> str | None:
    """A class, for an identity assay. The other kinds are calibrated on their own product, whatever it is called."""
    labels = sorted({run.label for run in runs if run.label is not None})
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


def _check_no_class_lost(in_force: Snapshot, offered: Sequence[Run], runs: Sequence[Run], array: Array) -> None:
    elsewhere = {str(run.label) for run in offered if run.array_id != array.id}
    if lost := sorted(elsewhere.difference(run.label for run in runs).intersection(in_force.classes)):
        raise Conflict(
            "classes-lost",
            f"This would forget {listed(lost)}: their training runs are from other sensors than array {array.id}. "
            f"Measure them again, or keep the model and calibrate it. To insist, give array_id {array.id} (--array).",
        )


def _check_no_other_model(session: Session, assay: str, last_activation: int) -> None:
    """A rebuild that was made meanwhile is nobody's decision, and the training takes in the same corrections."""
    query = select(Model.id).join(Activation).where(Activation.id > last_activation, Model.assay == assay)
    if other := session.scalar(query.where((Model.kind != "rebuild") | (Activation.cause != "made")).limit(1)):
        raise Conflict(
            "model-changed",
            f"Model {other} came into force while this one was trained, and stays. Train again to replace it.",
        )
