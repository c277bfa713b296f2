"""The daily check: one run of the reference against limits. docs/quality-control.md gives the rules."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from enose_daemon.analysis import MIN_REFERENCE_RUNS, Conformity, Quantifier, check_reference, learning
from enose_daemon.drift import DriftError
from enose_daemon.lab import assays, paging, runs
from enose_daemon.lab.errors import Conflict, Invalid, LabError, NotFound
from enose_daemon.lab.models import estimators, history, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Registry, retrying
from enose_daemon.lab.responses.calibrations import CheckPage, CheckView, Movement
from enose_daemon.store import Store
from enose_daemon.store.tables import Check, Model, ModelUpdate, Run

# Three standard deviations, as on a Shewhart chart. A false alarm costs a calibration.
FALSE_ALARM_RATE = 0.003
# The same for an amount, as a multiple of half of its 95 % interval.
AMOUNT_LIMIT = 1.5
MOST_TRAINING_RUNS = 200
MOVED = "The reference has moved beyond its limit. Check the bottle, and calibrate."


def require_limits(store: Store, snapshot: Snapshot, label: str | None, amount: float | None) -> None:
    """Refuses a check that could not be judged, before the reference is spent on it."""
    model, estimator = snapshot.model, snapshot.estimator
    if model.reference is None:
        raise Conflict(
            "no-reference", "The model has no reference to check. Train it with one, or calibrate it on a class."
        )
    if label != model.reference:
        raise Invalid("invalid-request", f"A check is a run of the reference, which is {model.reference}, not {label}.")
    if model.calibrated_at is None:
        raise Conflict(
            "no-check-limits", "The model is not calibrated on the sensors as they are now. Calibrate first."
        )
    if isinstance(estimator, Quantifier):
        least, most = estimator.validation_.amounts.min(), estimator.validation_.amounts.max()
        if not amount or not least <= amount <= most:
            raise Invalid(
                "amount-needed",
                f"Check {model.assay} with a standard of known amount, in the taught range of {least:g} to {most:g}.",
            )
    elif not isinstance(estimator, Conformity):
        _earlier_runs(store, model)


@retrying
def judge(registry: Registry, run_id: int) -> None:
    """Store the verdict on a finished check run, unless it has one. A failure comes into force in the same commit."""
    store = registry.store
    with store.read() as session:
        run = runs.find(session, run_id)
        if run.purpose != "check" or run.state != "done" or run.source or session.get(Check, run_id):
            return
    snapshot = registry.trained(run.assay)
    try:
        check = _compare(store, snapshot, run)
    except (LabError, DriftError) as error:
        check = Check(reason=str(error))
    check.run_id, check.model_id, check.label, check.amount = run.id, snapshot.model.id, str(run.label), run.amount
    with registry.commit() as commit:
        commit.require(snapshot)
        if commit.session.get(Check, run_id) is None:
            commit.session.add(check)
            commit.apply_checks()


def judge_interrupted(registry: Registry) -> None:
    """The last daemon may have stopped between storing a check's run and its verdict."""
    measured = select(Run.id, Run.assay).where(Run.purpose == "check", Run.source.is_(None))
    with registry.store.read() as session:
        last = session.execute(measured.order_by(Run.id.desc()).limit(1)).first()
    if last and registry.snapshot(last.assay):
        judge(registry, last.id)


def view(registry: Registry, run_id: int) -> CheckView:
    judge(registry, run_id)
    with registry.store.read() as session:
        run = runs.find(session, run_id)
        if found := of_runs(session, [run_id]):
            return found[run_id]
    if run.purpose != "check" or run.source:
        raise NotFound("unknown-check", f"Run {run_id} is not a check that was measured here.")
    if run.state == "running":
        raise Conflict("run-in-progress", f"The check in run {run_id} is still going on.")
    raise Conflict(f"run-{run.state}", f"Run {run_id} did not finish, so the check has no verdict. Measure it again.")


def page(store: Store, before: int | None, limit: int, assay: str | None = None) -> CheckPage:
    with store.read() as session:
        query = _checks().where(assays.is_one(session, Run.assay, assay))
        rows, following = paging.newest_first(session, query, Check.run_id, before, limit)
    return CheckPage(items=[_view(*row) for row in rows], next=following)


def of_runs(session: Session, run_ids: Sequence[int]) -> dict[int, CheckView]:
    return {row.Run.id: _view(*row) for row in session.execute(_checks().where(Check.run_id.in_(run_ids)))}


def latest(store: Store, array_id: int) -> CheckView | None:
    query = _checks().where(Run.array_id == array_id).order_by(Check.run_id.desc()).limit(1)
    with store.read() as session:
        row = session.execute(query).first()
    return _view(*row) if row else None


def _checks() -> "Select[Check, Run, Model]":
    return select(Check, Run, Model).join(Run, Run.id == Check.run_id).join(Model, Model.id == Check.model_id)


def _compare(store: Store, snapshot: Snapshot, run: Run) -> Check:
    model, estimator = snapshot.model, snapshot.estimator
    require_limits(store, snapshot, run.label, run.amount)
    if unfit := inputs.unfit_reference(run, model):
        return Check(reason=f"The run cannot be judged: {unfit}. Measure it again.")
    if doubt := learning.doubt(run.flags, model.array.names, inputs.is_blank(model, inputs.Example.of(run))):
        return Check(reason=doubt)
    x = inputs.to_learn(store, model, [run])
    if isinstance(estimator, Quantifier):
        return _compare_amount(estimator, x, run.amount or 0)
    if isinstance(estimator, Conformity):
        (result,) = estimator.assess(x)
        verdict, moved = result.verdict, estimator.changes(x)[0]
        reason, distance, limit, deviating = result.reason, result.distance, result.limit, result.sensors
    else:
        earlier, calibration = _earlier_runs(store, model)
        passed, reason, distance, limit, moved, deviating = check_reference(
            inputs.to_learn(store, model, earlier),
            x[0],
            groups=[each.group for each in earlier],
            false_alarm_rate=FALSE_ALARM_RATE,
            calibration=inputs.to_learn(store, model, calibration) if calibration else None,
            **estimators.columns(model, model.array),
        )
        verdict = None if passed is None else "pass" if passed else "fail"
    reason = MOVED if verdict == "fail" else reason
    return Check(verdict=verdict, reason=reason, distance=distance, limit=limit, moved=moved, deviating=deviating)


def _compare_amount(quantifier: Quantifier, x: learning.Matrix, amount: float) -> Check:
    (found,) = quantifier.assess(x)
    if found.amount is None or found.low is None or found.high is None:
        return Check(reason=found.reason)
    half_width = found.high - found.amount if amount > found.amount else found.amount - found.low
    distance = abs(found.amount - amount) / max(half_width, np.finfo(float).eps * amount)
    check = Check(verdict="pass", reason="", distance=distance, limit=AMOUNT_LIMIT, found=found.amount)
    taught = quantifier.validation_.amounts
    if distance > AMOUNT_LIMIT:
        check.verdict, check.reason = "fail", f"The standard of {amount:g} reads {found.amount:.3g}. Calibrate."
    # A standard at an end of the range is often estimated just beyond it, which is no fault.
    elif found.status != "ok" and taught.min() <= found.amount <= taught.max():
        check.verdict, check.reason = "fail", f"{found.reason} Check the standard, and calibrate."
    return check


def _earlier_runs(store: Store, model: Model) -> tuple[list[Run], list[Run]]:
    """The runs of the reference that show its scatter, and those of a later calibration that show where it is now."""
    line = history.lineage(model.id)
    query = select(ModelUpdate, Run).join(Run).join(line, ModelUpdate.model_id == line.c.id)
    query = query.where(ModelUpdate.revision == 0, ModelUpdate.kind.in_(("fit", "calibrate")), ~Run.excluded)
    with store.read() as session:
        last = session.scalar(query.with_only_columns(func.max(ModelUpdate.model_id)))
        of_reference = query.where(Run.label == model.reference, Run.array_id == model.array_id)
        fitted = of_reference.where(ModelUpdate.kind == "fit").order_by(Run.position.desc()).limit(MOST_TRAINING_RUNS)
        training = [row for row in session.execute(fitted) if not row.Run.damaged]
        calibrating = of_reference.where(ModelUpdate.kind == "calibrate", ModelUpdate.model_id == last)
        calibration = [run for _, run in session.execute(calibrating.order_by(Run.position)) if not run.damaged]
    # After a calibration on another class, nothing shows where the reference lies now.
    if len(training) >= MIN_REFERENCE_RUNS and (calibration or training[0].ModelUpdate.model_id == last):
        return [run for _, run in training], calibration
    if len(calibration) >= MIN_REFERENCE_RUNS:
        return calibration, []
    raise Conflict(
        "no-check-limits",
        f"A check needs {MIN_REFERENCE_RUNS} earlier runs of {model.reference} on these sensors for its limits. "
        f"Calibrate with {MIN_REFERENCE_RUNS} or more runs first.",
    )


def _view(check: Check, run: Run, model: Model) -> CheckView:
    names = model.array.names
    moved = [] if check.moved is None else zip(names, check.moved.tolist(), strict=True)
    return CheckView(
        run_id=run.id,
        assay=run.assay,
        label=check.label,
        verdict=check.verdict,
        reason=check.reason,
        distance=check.distance,
        limit=check.limit,
        amount=check.amount,
        found=check.found,
        moved=[Movement(sensor=name, moved=change) for name, change in moved],
        deviating_sensors=[names[index] for index in check.deviating],
        model_id=model.id,
        calibrated_at=model.calibrated_at,
        excluded=run.excluded,
        operator=run.operator,
        measured_at=run.measured_at,
    )
