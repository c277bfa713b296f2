"""Whether a model still agrees with its runs, and the conditions that those runs cover."""

from itertools import groupby

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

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
    if corrected_runs(session, model.id):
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
    line, ever_corrected = lineage(model_id), select(Edit.run_id).where(Edit.field.in_(TAUGHT_FIELDS))
    # Most corrections are a sample's first label, which the model has learned as it stands. Those are not loaded.
    relabelled = ModelUpdate.label.is_distinct_from(Run.label) | ModelUpdate.amount.is_distinct_from(Run.amount)
    differs = (ModelUpdate.excluded != Run.excluded) | (ModelUpdate.kind.not_in(UNLABELLED) & relabelled)
    suspects = select(ModelUpdate.run_id).join(Run).where(Run.id.in_(ever_corrected), differs)
    query = select(ModelUpdate, Run).join(Run).where(Run.id.in_(suspects)).order_by(Run.id, ModelUpdate.id)
    rows = session.execute(query).all()
    reach = {step.id: step.revision for step in session.execute(select(line))} if rows else {}
    found = []
    for run, members in groupby(rows, lambda row: row.Run):
        updates = [update for update, _ in members if update.revision <= reach.get(update.model_id, -1)]
        if not _agrees(run, updates):
            found.append(run)
    return found


def condition_ranges(session: Session, model: Model) -> dict[str, list[float]]:
    """The lowest and the highest level of each condition in the model's training and reference runs."""
    if not model.array.conditions:
        return {}
    line = lineage(model.id)
    taught = select(ModelUpdate.run_id).join(line, ModelUpdate.model_id == line.c.id).where(ModelUpdate.revision == 0)
    query = select(Run.array_id, Run.conditions).where(Run.id.in_(taught.where(ModelUpdate.kind.in_(LABELLED))))
    levels: dict[str, list[float]] = {}
    for run in session.execute(query.where(~Run.excluded, Run.conditions.is_not(None))).all():
        for channel, level in zip(session.get_one(Array, run.array_id).conditions, run.conditions, strict=True):
            if not np.isnan(level):
                levels.setdefault(channel.name, []).append(float(level))
    return {name: [min(values), max(values)] for name, values in levels.items()}


def _agrees(run: Run, updates: list[ModelUpdate]) -> bool:
    """A rebuild's update stands for all that came before it. An observed run was learned without its label."""
    start = max((index for index, update in enumerate(updates) if update.kind in REBUILT), default=0)
    labelled_before = any(update.kind in LABELLED for update in updates[:start])
    for update in updates[start:]:
        label_matters = update.kind in LABELLED or (update.kind in REBUILT and labelled_before)
        relabelled = (update.label, update.amount) != (run.label, run.amount)
        if update.excluded != run.excluded or (label_matters and relabelled and not run.excluded):
            return False
    return True
