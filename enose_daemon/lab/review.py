"""The operator's word on runs: corrections, and answers to the model's questions."""

from typing import Any

from sqlalchemy import ColumnElement, and_, func, select, update
from sqlalchemy.orm import Session

from enose_daemon.lab import answers, history, quality, rebuilding, runs
from enose_daemon.lab.asks import Correction
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import Conflict, Invalid, NotFound
from enose_daemon.lab.views import Question, Questions, RunView
from enose_daemon.store.tables import Label, Lesson, Model, Run

QUEUE = 5


def correct(lab: Lab, run_id: int, correction: Correction) -> RunView:
    """A sample's first label teaches the model at once. A change to what it has learned rebuilds it."""
    with lab.lock:
        with lab.store.read() as session:
            run = runs.find(session, run_id)
            given = correction.model_dump(exclude_unset=True, exclude={"operator"})
            changes = {name: value for name, value in given.items() if getattr(run, name) != value}
            label, excluded = changes.get("label", run.label), changes.get("excluded", run.excluded)
            matters = "label" in changes or "excluded" in changes
            if matters:
                _check(lab, session, run, changes)
                changes["question"] = None
            confirms = "label" in changes and label is not None and not excluded and _can_confirm(lab, session, run)

        def record(session: Session) -> None:
            session.execute(update(Run).where(Run.id == run_id).values(changes))
            if matters:
                session.add(
                    Label(run_id=run_id, label=label, excluded=excluded, correction=True, operator=correction.operator)
                )

        if confirms:
            lab.learn(run, label, record)
        elif changes:
            with lab.store.write() as session:
                record(session)
    if matters:
        rebuilding.rebuild(lab)
    return runs.view(lab, run_id)


def questions(lab: Lab) -> Questions:
    """The runs since the last calibration whose labels are worth most, within what is left of its budget."""
    budget, version = lab.settings.questions, lab.version
    if version is None:
        return Questions(items=[], budget=budget, budget_left=budget)
    with lab.store.read() as session:
        answered = select(func.count()).where(Lesson.kind == "confirm", Lesson.run_id > version.model.newest_run)
        left = max(budget - (session.scalar(answered) or 0), 0)
        query = select(Run).where(_in_question(version.model)).order_by(Run.question.desc(), Run.id.desc())
        asked = session.scalars(query.limit(min(QUEUE, left))).all()
        predictions = runs.last_predictions(session, [run.id for run in asked])
        items = [
            Question(run=view, value=run.question or 0, candidates=answers.candidates(predictions[run.id]))
            for run, view in zip(asked, runs.views(session, asked), strict=True)
        ]
    return Questions(items=items, budget=budget, budget_left=left)


def dismiss(lab: Lab, run_id: int) -> None:
    with lab.store.write() as session:
        run = runs.find(session, run_id)
        if run.question is None:
            raise NotFound("no-question", f"There is no question about run {run_id}. GET /questions lists them.")
        run.question = None


def _in_question(model: Model) -> ColumnElement[bool]:
    return and_(Run.question.is_not(None), Run.id > model.newest_run, Run.array_id == model.array_id)


def _check(lab: Lab, session: Session, run: Run, changes: dict[str, Any]) -> None:
    label = changes.get("label", run.label)
    if label is None and run.purpose != "sample":
        raise Invalid("label-needed", f"A {run.purpose} run needs a label. To take it out, exclude it.")
    if run.purpose != "training":
        if "label" in changes and label is not None:
            lab.check_label(label)
    elif lab.version:
        root = history.ancestry(session, lab.version.model)[0][0]
        taught = select(Run.label).join(Lesson).where(Lesson.model_id == root.id, Lesson.kind == "fit")
        left = set(session.scalars(taught.where(Run.id != run.id, ~Run.excluded).distinct()))
        left |= set() if changes.get("excluded", run.excluded) else {label}
        if len(left) < 2 and session.scalar(taught.where(Run.id == run.id)) is not None:
            raise Conflict(
                "too-few-classes",
                "That would leave the model in force with one class. Measure more training runs and train first.",
            )


def _can_confirm(lab: Lab, session: Session, run: Run) -> bool:
    """A run from before the last calibration shows the sensors as they no longer are."""
    model = lab.version.model if lab.version else None
    if not model or run.purpose != "sample" or run.source or run.id < model.newest_run or quality.unfit(run, model):
        return False
    return session.scalar(select(Lesson.id).where(Lesson.run_id == run.id, Lesson.kind == "confirm")) is None
