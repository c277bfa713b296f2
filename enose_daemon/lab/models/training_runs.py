"""Which of an assay's training runs a training uses, and why it leaves the others out."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.orm import Session

from enose_daemon.analysis import MIN_RUNS, learning
from enose_daemon.lab import assays
from enose_daemon.lab.models import history, inputs
from enose_daemon.lab.models.inputs import Example
from enose_daemon.lab.responses.training import ClassCount, Skipped, TrainingSet
from enose_daemon.store import Store
from enose_daemon.store.tables import Array, Model, Run

# A run measured with under this share of the usual test phase would blur its class.
SHORTEST = 0.5


def summary(store: Store, assay: str, connected: Array | None) -> TrainingSet:
    with store.read() as session:
        array_id = default_array(session, assays.find(session, assay).name, connected)
        query = select(Run.label, func.count()).where(_candidate(assay), Run.array_id == array_id).group_by(Run.label)
        counts = session.execute(query).all()
    classes = [ClassCount(label=label, runs=runs) for label, runs in counts if label is not None]
    return TrainingSet(array_id=array_id, runs=sum(runs for _, runs in counts), classes=classes)


def default_array(session: Session, assay: str, connected: Array | None) -> int | None:
    """The connected board's, if that has training runs, and else the newest run's."""
    newest = select(Run.array_id).where(_candidate(assay)).order_by(Run.id.desc()).limit(1)
    return (connected and session.scalar(newest.where(Run.array_id == connected.id))) or session.scalar(newest)


def candidates(session: Session, assay: str, in_force: Model | None = None) -> list[Run]:
    """In the order of measuring. A class that was added by labelling samples has those as its training runs."""
    runs = list(session.scalars(select(Run).where(_candidate(assay))))
    if in_force:
        labels = {run.label for run in runs}
        confirmed = select(Run).where(Run.id.in_(history.held(in_force.id, "confirm")), Run.purpose == "sample")
        runs += [run for run in session.scalars(confirmed.where(~Run.excluded)) if run.label not in {None, *labels}]
    return sorted(runs, key=lambda run: (run.position, run.id))


def calibration_positions(session: Session, model: Model) -> list[float]:
    """Where in the order of measuring the assay was calibrated on these sensors, oldest first."""
    query = select(Model.position).filter_by(kind="calibration", assay=model.assay, array_id=model.array_id)
    return list(session.scalars(query.distinct().order_by(Model.position)))


def choose(offered: Sequence[Run], model: Model, calibrations: Sequence[float]) -> tuple[list[Run], list[Skipped]]:
    """For a model of which only the assay, the array and the blanks are known."""
    usual = np.median([run.exposure for run in offered if run.array_id == model.array_id and run.exposure] or [0])

    def objection(run: Run) -> str | None:
        assert run.features is not None
        if run.array_id != model.array_id:
            return "it was measured on other sensors"
        if run.damaged:
            return inputs.DAMAGED
        if run.source is None and run.purpose == "training" and (run.exposure or 0) < SHORTEST * usual:
            return "its test phase was under half as long as the others'"
        return learning.unfit(run.features, run.flags, inputs.is_blank(model, Example.of(run)))

    usable, skipped = _sort_out(offered, objection)
    if model.assay_kind == "identity":
        return usable, skipped
    usable, of_other_periods = _one_period(usable, calibrations)
    return usable, skipped + of_other_periods


def _one_period(runs: Sequence[Run], calibrations: Sequence[float]) -> tuple[list[Run], list[Skipped]]:
    """The newest period with enough runs. Pooled, the drift between periods would pass for the product's scatter."""
    period = {run.id: int(np.searchsorted(calibrations, run.position)) for run in runs}
    enough = np.flatnonzero(np.bincount(list(period.values()), minlength=1) >= MIN_RUNS)
    reason = "a calibration lies between it and the other training runs"
    return _sort_out(runs, lambda run: reason if len(enough) and period[run.id] != enough[-1] else None)


def _sort_out(runs: Sequence[Run], objection: Callable[[Run], str | None]) -> tuple[list[Run], list[Skipped]]:
    by_objection: dict[str | None, list[Run]] = defaultdict(list)
    for run in runs:
        by_objection[objection(run)].append(run)
    kept = by_objection.pop(None, [])
    return kept, [skipped(str(reason), members) for reason, members in by_objection.items()]


def skipped(reason: str, runs: Sequence[Run]) -> Skipped:
    return Skipped(reason=reason, runs=len(runs), run_ids=[run.id for run in runs])


def _candidate(assay: str) -> ColumnElement[bool]:
    return and_(Run.purpose == "training", Run.assay == assay, Run.state == "done", ~Run.excluded)
