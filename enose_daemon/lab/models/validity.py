"""Whether a model still agrees with its runs, and the conditions that those runs cover."""

from collections import defaultdict

import numpy as np
from sqlalchemy import ColumnElement, Select, exists, func, select
from sqlalchemy.orm import Session, aliased

from enose_daemon.drift import ALGORITHM_VERSION
from enose_daemon.features import FINGERPRINT_VERSION
from enose_daemon.lab.models.history import Snapshot, lineage
from enose_daemon.store.tables import Array, Check, Edit, Model, ModelUpdate, Run

CORRECTED = "The model holds runs that were corrected since."
OUTDATED = "The model was made by an earlier version of enose."
DAMAGED = "The model's stored state is damaged."
# What a model takes from a run, of all that can be edited.
TAUGHT_FIELDS = ("label", "amount", "excluded")
LABELLED = ("fit", "calibrate", "confirm", "reference")
UNLABELLED = ("observe", "watch")
REBUILT = ("correct", "forget")


def invalid_reason(session: Session, snapshot: Snapshot) -> str | None:
    model = snapshot.model
    if holds_corrected_runs(session, model.id):
        return CORRECTED
    if model.algorithm_version != ALGORITHM_VERSION or model.fingerprint_version not in (None, FINGERPRINT_VERSION):
        return OUTDATED
    return DAMAGED if snapshot.replayed else None


def failed_check(session: Session, model: Model) -> int | None:
    """The run of the newest check that failed on the model's sensors since it was last trained or calibrated.

    The sensors are shared, so a check of any assay counts. One of another reference stops counting once the
    model has passed a later check of its own.
    """
    failures = select(Check.run_id, Check.label, Run.assay).join(Run)
    failures = failures.where(Check.verdict == "fail", Run.array_id == model.array_id)
    if session.execute(failures.limit(1)).first() is None:
        return None
    line = lineage(model.id)
    taught = select(ModelUpdate.run_id).join(line, ModelUpdate.model_id == line.c.id)
    taught = taught.where(ModelUpdate.revision <= line.c.revision)
    # A training counts only if all of its runs came after the check: old runs say nothing of the sensors now.
    renewed = [
        session.scalar(
            select(end(Run.position)).where(Run.id.in_(taught.where(ModelUpdate.kind == kind)), ~Run.excluded)
        )
        for kind, end in (("fit", func.min), ("calibrate", func.max))
    ]
    failures = failures.where(Run.position > max(position or 0 for position in renewed))
    passes = select(func.max(Check.run_id)).join(Model).where(Check.verdict == "pass", Model.assay == model.assay)
    last_pass = session.scalar(passes.where(Model.position == model.position)) or 0
    own = (Run.assay == model.assay) | (Check.label == model.reference)
    counting = failures.where(own | (Check.run_id > last_pass))
    newest: int | None = session.scalar(counting.order_by(Check.run_id.desc()).limit(1))
    return newest


def corrected_runs(session: Session, model_id: int) -> list[Run]:
    """The runs that this model holds otherwise than they stand now."""
    return list(session.scalars(select(Run).where(Run.id.in_(_corrected(model_id))).order_by(Run.id)))


def holds_corrected_runs(session: Session, model_id: int) -> bool:
    return session.scalar(_corrected(model_id).limit(1)) is not None


def condition_ranges(session: Session, model: Model) -> dict[str, list[float]]:
    """The lowest and the highest level of each condition in the model's training and reference runs."""
    if not model.array.conditions:
        return {}
    line = lineage(model.id)
    taught = select(ModelUpdate.run_id).join(line, ModelUpdate.model_id == line.c.id).where(ModelUpdate.revision == 0)
    query = select(Run.array_id, Run.conditions).where(Run.id.in_(taught.where(ModelUpdate.kind.in_(LABELLED))))
    by_array = defaultdict(list)
    for array_id, conditions in session.execute(query.where(~Run.excluded, Run.conditions.is_not(None))):
        by_array[array_id].append(conditions)
    levels: dict[str, list[float]] = {}
    for array_id, rows in by_array.items():
        for channel, column in zip(session.get_one(Array, array_id).conditions, np.array(rows).T, strict=True):
            if known := column[~np.isnan(column)].tolist():
                levels.setdefault(channel.name, []).extend(known)
    return {name: [min(values), max(values)] for name, values in levels.items()}


def _corrected(model_id: int) -> Select[int]:
    """The ids of those runs. It is all SQL, since a writer waits for it, and `--replace` may correct very many."""
    line, held, other = lineage(model_id), aliased(ModelUpdate), aliased(ModelUpdate)

    def in_line(update: type[ModelUpdate]) -> ColumnElement[bool]:
        return (
            update.revision
            <= select(line.c.revision).where(line.c.id == update.model_id).correlate(update).scalar_subquery()
        )

    def has_other(kinds: tuple[str, ...], when: ColumnElement[bool]) -> ColumnElement[bool]:
        return exists().where(other.run_id == held.run_id, other.kind.in_(kinds), when, in_line(other))

    # As a difference, or SQLite would search a range of ids, and not the few updates of one run.
    later_by = other.id - held.id

    # An observed run was learned without its label.
    label_matters = held.kind.in_(LABELLED) | (held.kind.in_(REBUILT) & has_other(LABELLED, later_by < 0))
    relabelled = held.label.is_distinct_from(Run.label) | held.amount.is_distinct_from(Run.amount)
    return (
        select(held.run_id)
        .join(Run, Run.id == held.run_id)
        .where(held.run_id.in_(select(Edit.run_id).where(Edit.field.in_(TAUGHT_FIELDS))), in_line(held))
        .where((held.excluded != Run.excluded) | (relabelled & ~Run.excluded & label_matters))
        # A rebuild's update stands for all that came before it.
        .where(~has_other(REBUILT, later_by > 0))
    )
