"""The operator's word on runs: labels, exclusions and other details, and the record of each change."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import insert, literal, select, true, update
from sqlalchemy.orm import Session

from enose_daemon.analysis import learning
from enose_daemon.lab import assays, paging, runs
from enose_daemon.lab.errors import Conflict, Invalid
from enose_daemon.lab.models import history, inputs, validity
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Registry, Stale, retrying
from enose_daemon.lab.requests import Correction
from enose_daemon.lab.responses.runs import EditPage, EditView, LabelEntry, RunView
from enose_daemon.store import Store
from enose_daemon.store.tables import Edit, Label, ModelUpdate, Run, now


@retrying
def correct(registry: Registry, run_id: int, correction: Correction, vouching: bool = False) -> RunView:
    """A sample's first label teaches the model at once. A change to what it has learned rebuilds it.

    The label that a sample was started with is only a record, and teaches once somebody is `vouching` for it.
    """
    store = registry.store
    with store.read() as session:
        run = runs.find(session, run_id)
        snapshot = registry.snapshot(run.assay)
        check_version(session, run, correction.version)
        given = correction.model_dump(exclude_unset=True, exclude={"operator", "version"})
        changes = {name: value for name, value in given.items() if getattr(run, name) != value}
        labelled = given.get("label") is not None and ("label" in changes or vouching)
        confirms = labelled and snapshot is not None and _can_confirm(session, snapshot, run)
        if confirms:
            changes["label"] = given["label"]
        affects_models = any(field in changes for field in validity.TAUGHT_FIELDS)
        _check(session, snapshot, run, changes)
    if not changes:
        return runs.view(store, run_id)
    learned = None
    if snapshot and confirms:
        run.label, run.excluded = changes["label"], changes.get("excluded", run.excluded)
        learned = history.after(store, snapshot, "confirm", run)

    with registry.commit() as commit:
        stored = commit.session.get_one(Run, run_id)
        run_changed = (stored.version, stored.state) != (run.version, run.state)
        if run_changed or commit.snapshots.get(run.assay) is not snapshot:
            raise Stale
        record(commit.session, stored, changes, correction.operator)
        if snapshot and learned:
            commit.learn(snapshot, learned, "confirm", stored)
        if affects_models:
            commit.revalidate()
    if affects_models:
        registry.wait_for_rebuilds()
    return runs.view(store, run_id)


def record(session: Session, run: Run, changes: dict[str, Any], operator: str) -> None:
    """Change the run, with who and when. After a change of label, amount or exclusion, the commit must revalidate.

    An Edit is one field's change. A Label is the label and the exclusion as they then stood, and continues a history
    that begins with the label that the run was stored with, which is no edit.
    """
    for field, value in changes.items():
        before, after = _text(getattr(run, field)), _text(value)
        session.add(Edit(run_id=run.id, field=field, before=before, after=after, operator=operator))
        setattr(run, field, value)
    run.version += 1
    if "label" in changes or "excluded" in changes:
        run.question = None
        session.add(Label(run_id=run.id, label=run.label, excluded=run.excluded, correction=True, operator=operator))


def replace_all(session: Session, run_ids: Sequence[int], operator: str) -> None:
    """Excludes runs whose file is imported anew, on record as `record` would have it. There may be very many."""
    for start in range(0, len(run_ids), 10_000):
        these = Run.id.in_(run_ids[start : start + 10_000])
        active, signed = these & ~Run.excluded, (literal(operator), literal(now(), Edit.at.type))
        edit = select(Run.id, literal("excluded"), literal("false"), literal("true"), *signed).where(active)
        session.execute(insert(Edit).from_select(["run_id", "field", "before", "after", "operator", "at"], edit))
        label = select(Run.id, Run.label, true(), true(), *signed).where(active)
        session.execute(
            insert(Label).from_select(["run_id", "label", "excluded", "correction", "operator", "at"], label)
        )
        changes = {"excluded": True, "replaced": True, "question": None, "version": Run.version + 1}
        session.connection().execute(update(Run).where(these).values(changes))


def check_version(session: Session, run: Run, version: int | None) -> None:
    """Refuses an edit that was made from a view of the run as it no longer is."""
    if version is not None and version != run.version:
        last = session.scalar(select(Edit).where(Edit.run_id == run.id).order_by(Edit.id.desc()).limit(1))
        what = f": {last.operator or 'somebody'} changed its {last.field}" if last else ""
        raise Conflict("stale-edit", f"Run {run.id} has changed since you saw it{what}. Look at it again first.")


def page(store: Store, before: int | None, limit: int, run_id: int | None = None) -> EditPage:
    """Newest first."""
    with store.read() as session:
        query = select(Edit) if run_id is None else select(Edit).where(Edit.run_id == runs.find(session, run_id).id)
        rows, following = paging.newest_first(session, query, Edit.id, before, limit)
    return EditPage(items=[EditView.model_validate(edit, from_attributes=True) for (edit,) in rows], next=following)


def labels(store: Store, run_id: int) -> list[LabelEntry]:
    with store.read() as session:
        rows = session.scalars(select(Label).where(Label.run_id == runs.find(session, run_id).id).order_by(Label.id))
        return [LabelEntry.model_validate(row, from_attributes=True) for row in rows]


def _text(value: object) -> str | None:
    if isinstance(value, bool):
        return "true" if value else "false"
    return None if value is None else str(value)


def _check(session: Session, snapshot: Snapshot | None, run: Run, changes: dict[str, Any]) -> None:
    label = changes.get("label", run.label)
    if "label" in changes or "amount" in changes:
        assays.check_run(assays.find(session, run.assay), run.purpose, label, changes.get("amount", run.amount))
    if snapshot is None or snapshot.model.assay_kind != "identity":
        return
    if changes.get("expected") is not None:
        snapshot.check_label(changes["expected"])
    if "label" not in changes and "excluded" not in changes:
        return
    if run.purpose != "training":
        if "label" in changes and label is not None:
            _check_new_label(snapshot, run, label)
        return
    root = history.root(session, snapshot.model.id)
    taught = select(Run.label).join(ModelUpdate).where(ModelUpdate.model_id == root.id, ModelUpdate.kind == "fit")
    if session.scalar(taught.where(Run.id == run.id)) is None or run.excluded:
        return
    left = set(session.scalars(taught.where(Run.id != run.id, ~Run.excluded).distinct()))
    if not changes.get("excluded"):
        left.add(label)
    if len(left) < 2:
        raise Conflict(
            "too-few-classes",
            "That would leave the model in force with one class. Measure more training runs and train first.",
        )


def _check_new_label(snapshot: Snapshot, run: Run, label: str) -> None:
    """A sample's label may be a new class, but not another spelling of one."""
    if run.purpose != "sample":
        snapshot.check_label(label)
    elif label not in snapshot.classes:
        for known in snapshot.classes:
            if known.casefold().split() == label.casefold().split():
                raise Invalid("unknown-label", f"The model has no class {label!r}, but it has {known!r}. Use that.")


def _can_confirm(session: Session, snapshot: Snapshot, run: Run) -> bool:
    """Whether its label would be the first that the model has for it. Its being excluded is no obstacle."""
    if not inputs.sample_is_usable(run, snapshot.model):
        return False
    assert run.features is not None
    if learning.unfit(run.features, run.flags, blank=bool(snapshot.model.blanks)):
        return False
    return session.scalar(history.held(snapshot.model.id, "confirm").where(ModelUpdate.run_id == run.id)) is None
