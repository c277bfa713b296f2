"""What there is to train on and to calibrate from, so that an operator can choose."""

from collections import Counter, defaultdict
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select

from enose_daemon.analysis import learning
from enose_daemon.lab import assays
from enose_daemon.lab.models import calibration, inputs, training_runs
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.responses.training import ClassCount, Skipped
from enose_daemon.store.tables import Array, Model, Run


class ArrayRuns(BaseModel):
    """The training runs of one set of sensors."""

    array_id: int
    board: str | None = Field(description="Null if only imported files have described it")
    connected: bool
    sensors: int
    source: str | None = Field(description="The file of its newest run, if that was imported")
    runs: int = Field(description="How many a training would use")
    classes: list[ClassCount] = Field(description="Those, by class")
    skipped: list[Skipped] = Field(description="Those that it would leave out")
    unresponsive: list[str] = Field(description="Classes with runs that show no response: blanks, or empty vials")


class TrainingChoices(BaseModel):
    default_array_id: int | None = Field(description="What POST /train takes if it is given none")
    items: list[ArrayRuns]


class WaitingReference(BaseModel):
    run_id: int
    label: str
    measured_at: datetime | None
    source: str | None
    series: int = Field(description="The first of the runs that came one after another with it")
    objection: str | None = Field(description="Why it cannot calibrate the model in force")


def to_train_on(registry: Registry, connected: Array | None, blanks: list[str], assay: str) -> TrainingChoices:
    in_force = registry.snapshot(assay)
    with registry.store.read() as session:
        kind, by_array = assays.find(session, assay).kind, defaultdict(list)
        for run in training_runs.candidates(session, assay, in_force.model if in_force else None):
            by_array[run.array_id].append(run)
        items = []
        for array in session.scalars(select(Array).where(Array.id.in_(by_array)).order_by(Array.id.desc())).all():
            model = Model(assay=assay, assay_kind=kind, array_id=array.id, blanks=blanks)
            runs = by_array[array.id]
            usable, skipped = training_runs.choose(runs, model, training_runs.calibration_positions(session, model))
            items.append(_array_runs(array, connected, runs, usable, skipped))
        return TrainingChoices(default_array_id=training_runs.default_array(session, assay, connected), items=items)


def to_calibrate_from(registry: Registry, assay: str) -> list[WaitingReference]:
    """The reference runs since the last attempt, oldest first: imported ones, or those of a series cut short."""
    attempted = {run_id for last in calibration.page(registry.store, None, 1, assay).items for run_id in last.run_ids}
    snapshot = registry.snapshot(assay)
    if snapshot is None:
        return []
    model = snapshot.model
    with registry.store.read() as session:
        found = [run for run in calibration.waiting(session, model) if run.id not in attempted]
    waiting: list[WaitingReference] = []
    for run in found:
        before = waiting[-1] if waiting else None
        follows = before is not None and (before.run_id, before.label) == (run.id - 1, run.label)
        waiting.append(
            WaitingReference(
                run_id=run.id,
                label=str(run.label),
                measured_at=run.measured_at,
                source=run.source,
                series=before.series if before and follows else run.id,
                objection=inputs.unfit_reference(run, model),
            )
        )
    return waiting


def _array_runs(
    array: Array, connected: Array | None, runs: list[Run], usable: list[Run], skipped: list[Skipped]
) -> ArrayRuns:
    counts = Counter(run.label for run in usable if run.label)
    return ArrayRuns(
        array_id=array.id,
        board=array.board,
        connected=connected is not None and connected.id == array.id,
        sensors=len(array.sensors),
        source=runs[-1].source,
        runs=len(usable),
        classes=[ClassCount(label=label, runs=count) for label, count in sorted(counts.items())],
        skipped=skipped,
        unresponsive=sorted(
            {run.label for run in runs if run.label and learning.lacks_response(run.flags, blank=False)}
        ),
    )
