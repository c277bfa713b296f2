"""The queue of samples whose labels would help the model most."""

from sqlalchemy import func, select

from enose_daemon.lab import assays, edits, results, runs
from enose_daemon.lab.errors import Conflict, NotFound
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import Confirmation, Correction, Versioned
from enose_daemon.lab.responses.runs import Question, Questions, RunView
from enose_daemon.store import Store
from enose_daemon.store.tables import DEFAULT_ASSAY, Edit, Model, ModelUpdate, Run

QUEUE = 5


def queue(registry: Registry, budget: int, assay: str = DEFAULT_ASSAY) -> Questions:
    """The runs since the last calibration whose labels are worth most, within what is left of its budget."""
    store, snapshot = registry.store, registry.snapshot(assay)
    asked, left = waiting(store, snapshot.model, budget) if snapshot else ([], budget)
    with store.read() as session:
        assays.find(session, assay)
        issued = runs.issued_results(session, [run.id for run in asked])
    items = [
        Question(run=view, value=run.question or 0, candidates=results.candidates(issued[run.id]))
        for run, view in zip(asked, runs.views(store, asked), strict=True)
    ]
    return Questions(items=items, budget=budget, budget_left=left)


def waiting(store: Store, model: Model, budget: int) -> tuple[list[Run], int]:
    """The runs in the queue, and what is left of the budget."""
    # Only runs that were measured here are asked about, and their ids are their positions.
    current = (Run.id > model.position, assays.is_of(Run.assay, model.assay), Run.array_id == model.array_id)
    confirmed = (
        select(func.count())
        .select_from(ModelUpdate)
        .join(Run)
        .where(ModelUpdate.kind == "confirm", Run.purpose == "sample", *current)
    )
    with store.read() as session:
        left = max(budget - (session.scalar(confirmed) or 0), 0)
        query = select(Run).where(Run.question.is_not(None), *current).order_by(Run.question.desc(), Run.id.desc())
        return list(session.scalars(query.limit(min(QUEUE, left)))), left


def answer(registry: Registry, run_id: int, confirmation: Confirmation) -> RunView:
    """A new label adds a class. An answer never replaces a label: whoever gives it cannot have seen that one."""
    with registry.store.read() as session:
        run = runs.find(session, run_id)
        edits.check_version(session, run, confirmation.version)
    if run.label not in (None, confirmation.label):
        raise Conflict(
            "already-answered", f"Run {run_id} is labelled {run.label} already. To change that, correct the run."
        )
    correction = Correction(label=confirmation.label, operator=confirmation.operator, version=run.version)
    return edits.correct(registry, run_id, correction, vouching=True)


def dismiss(store: Store, run_id: int, request: Versioned) -> None:
    with store.write() as session:
        run = runs.find(session, run_id)
        edits.check_version(session, run, request.version)
        if run.question is None:
            raise NotFound("no-question", f"There is no question about run {run_id}.")
        run.question = None
        run.version += 1
        session.add(Edit(run_id=run_id, field="question", before="open", after="dismissed", operator=request.operator))
