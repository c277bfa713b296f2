"""Making a worklist: from rows, from a training plan, or for a reference series. All of it is stored, or nothing."""

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, insert, select

from enose_daemon.lab import assays
from enose_daemon.lab.acquisition import planning
from enose_daemon.lab.errors import Conflict, Invalid, LabError
from enose_daemon.lab.models import calibration
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import MAX_ROWS, Calibrating, NewRow, NewRun, NewWorklist, ReferenceSeries, TrainingPlan
from enose_daemon.lab.settings import CycleSettings
from enose_daemon.lab.worklists import progress
from enose_daemon.store import Store
from enose_daemon.store.tables import Assay, Worklist, WorklistRow

MAX_OPEN = 100


class Draft(NamedTuple):
    """A worklist that has been checked, with the columns of each of its rows."""

    worklist: Worklist
    rows: list[dict[str, Any]]


def draft(
    registry: Registry, request: NewWorklist, cycle: CycleSettings, where: Callable[[int], str] = "Row {}".format
) -> Draft:
    """`where` names a row of the request, counted from 1, in an error."""
    if sum(part is not None for part in (request.rows, request.training, request.references)) != 1:
        raise Invalid("invalid-request", "Give one of `rows`, `training` and `references`.", "The list is empty.")
    with registry.store.read() as session:
        assay = assays.find_active(session, request.assay)
    worklist = Worklist(kind="samples", name=request.name or request.lot or "Samples", operator=request.operator)
    rows = request.rows or []
    if request.training:
        worklist.kind, worklist.name = "training", request.name or "Training"
        rows = _training_rows(assay, request.training)
    if series := request.references:
        worklist.kind, worklist.name, worklist.automatic = "references", request.name or "Calibration", series.automatic
        rows = _reference_rows(registry, assay, series)
        until_enough = assays.cycle(assay, cycle).adaptive if series.until_enough is None else series.until_enough
        how = series.model_dump(include={"shared", "make_reference", "force"})
        how |= {"until_enough": until_enough, "label": rows[0].label}
        worklist.calibrating = Calibrating(assay=assay.name, operator=request.operator, **how).model_dump()
    if (total := sum(row.replicates for row in rows)) > MAX_ROWS:
        raise _too_long(total)
    return Draft(worklist, _checked(registry, request, rows, cycle, where if request.rows else None))


def store(store: Store, draft: Draft) -> int:
    """Returns the worklist's id."""
    worklist, stored = draft
    with store.write() as session:
        if worklist.calibrating:
            # Two series for one assay would be of different days, or of different bottles.
            for earlier in progress.open_lists(session, "references"):
                if earlier.calibrating and earlier.calibrating["assay"] == worklist.calibrating["assay"]:
                    progress.close(earlier, "cancelled", "A new reference series took its place.", worklist.operator)
        if (session.scalar(select(func.count()).where(Worklist.state == "open")) or 0) >= MAX_OPEN:
            raise Conflict("too-many-worklists", f"{MAX_OPEN} worklists are open already. Finish or cancel some.")
        session.add(worklist)
        session.flush()
        numbered = [{**row, "worklist_id": worklist.id, "number": number} for number, row in enumerate(stored, 1)]
        session.connection().execute(insert(WorklistRow), numbered)
    return worklist.id


def _checked(
    registry: Registry,
    request: NewWorklist,
    rows: Sequence[NewRow],
    cycle: CycleSettings,
    where: Callable[[int], str] | None,
) -> list[dict[str, Any]]:
    """The columns of each row to store: one for each replicate."""
    stored, labels = [], {}
    for number, row in enumerate(rows, 1):
        columns: dict[str, Any] = dict(row) | {"assay": row.assay or request.assay}
        if row.purpose == "sample":
            columns["lot"] = row.lot or request.lot
        # Rows that are alike in these are checked once.
        amount = row.amount if row.purpose == "check" else row.amount is None
        alike = (columns["assay"], row.purpose, row.label, row.expected, amount)
        try:
            _check_row(row)
            if alike not in labels:
                run = NewRun(**{name: columns[name] for name in progress.RUN_FIELDS})
                labels[alike] = planning.checked(registry, run, cycle)[0].label
        except LabError as error:
            if where is None:
                raise
            raise Invalid("bad-row", f"{where(number)}: {error}", f"{where(number)}: {error.plain}") from None
        columns["label"] = labels[alike]
        stored += [columns | {"replicate": replicate + 1} for replicate in range(row.replicates)]
    return stored


def _check_row(row: NewRow) -> None:
    if row.purpose == "sample" and row.sample_id is None:
        raise Invalid("invalid-request", "A sample needs its sample id.")
    if row.purpose == "sample" and row.label is not None:
        raise Invalid(
            "invalid-request",
            "A sample has no label. Give what it should be as expected, or set the row's purpose to training.",
        )


def _training_rows(assay: Assay, plan: TrainingPlan) -> list[NewRow]:
    """Each round is shuffled, so that neither drift nor the run before goes with a class."""
    needed = {"identity": "classes", "quantity": "amounts"}.get(assay.kind)
    for name in ("classes", "amounts"):
        values = getattr(plan, name)
        if bool(values) != (name == needed):
            raise Invalid(
                "invalid-request", f"A plan for this {assay.kind} assay needs {'no' if values else 'its'} {name}."
            )
        if len(set(values)) < len(values):
            raise Invalid("invalid-request", f"One of the plan's {name} is there twice.")
    if len(plan.groups) > plan.repeats:
        raise Invalid("invalid-request", f"{len(plan.groups)} groups need at least as many repeats.")
    vials: list[dict[str, Any]] = [{"label": label} for label in plan.classes]
    vials += [{"amount": amount} for amount in plan.amounts]
    vials = vials or [{}]
    if len(vials) * plan.repeats > MAX_ROWS:
        raise _too_long(len(vials) * plan.repeats)
    rows = []
    for repeat in range(plan.repeats):
        last = vials[-1]
        random.shuffle(vials)
        if vials[0] == last:
            vials.reverse()
        group = plan.groups[repeat * len(plan.groups) // plan.repeats] if plan.groups else None
        rows += [NewRow(purpose="training", group=group, **vial) for vial in vials]
    return rows


def _reference_rows(registry: Registry, assay: Assay, series: ReferenceSeries) -> list[NewRow]:
    model = registry.trained(assay.name).model
    label = series.label or model.reference
    if label is None:
        raise Invalid(
            "label-needed",
            "The model was trained with no reference class. Say which in `label`.",
            "The model was trained with no reference class. Choose one.",
        )
    if assay.kind != "quantity":
        if series.amounts:
            raise Invalid(
                "invalid-request", f"Only a quantity assay has amounts, and this one is of kind {assay.kind}."
            )
        return [NewRow(purpose="reference", label=label, replicates=series.count)]
    if not series.amounts:
        raise Invalid("amount-needed", calibration.MEASURE_STANDARDS)
    if series.automatic and len(set(series.amounts)) > 1:
        raise Invalid("invalid-request", "Standards of different amounts are different vials: start each one yourself.")
    return [NewRow(purpose="reference", label=label, amount=amount) for amount in series.amounts]


def _too_long(runs: int) -> Invalid:
    return Invalid("too-many-rows", f"A worklist holds {MAX_ROWS:,} runs at most, and this has {runs:,}. Split it.")
