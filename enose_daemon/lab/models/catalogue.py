"""Listing the stored models and the times that they came into force, and going back to one."""

from sqlalchemy import select

from enose_daemon.lab import assays, paging
from enose_daemon.lab.models import arrays, history
from enose_daemon.lab.models.registry import Registry, Stale, retrying
from enose_daemon.lab.responses.models import ActivationPage, ActivationView, ModelDetail, ModelPage, ModelView
from enose_daemon.lab.responses.training import TrainingReport
from enose_daemon.store import Store
from enose_daemon.store.tables import Activation, Model, ModelUpdate


def view(registry: Registry, model: Model) -> ModelView:
    in_force = registry.snapshot(model.assay)
    return ModelView(
        model_id=model.id,
        assay=model.assay,
        assay_kind=model.assay_kind,
        kind=model.kind,
        parent_id=model.parent_id,
        in_force=in_force is not None and in_force.model.id == model.id,
        method=model.method,
        algorithm_version=model.algorithm_version,
        fingerprint_version=model.fingerprint_version,
        invalid_reason=model.invalid_reason,
        reference=model.reference,
        blanks=model.blanks,
        array_id=model.array_id,
        newest_run=model.newest_run,
        operator=model.operator,
        created_at=model.at,
        calibrated_at=model.calibrated_at,
    )


def page(registry: Registry, before: int | None, limit: int, assay: str | None = None) -> ModelPage:
    with registry.store.read() as session:
        query = select(Model).where(assays.is_one(session, Model.assay, assay))
        rows, following = paging.newest_first(session, query, Model.id, before, limit)
    return ModelPage(items=[view(registry, model) for (model,) in rows], next=following)


def detail(registry: Registry, model_id: int, with_runs: bool = True) -> ModelDetail:
    snapshot = registry.load(model_id)
    query = select(ModelUpdate.revision, ModelUpdate.run_id).where(ModelUpdate.model_id == model_id)
    with registry.store.read() as session:
        updates = session.execute(query.order_by(ModelUpdate.revision, ModelUpdate.id)).all() if with_runs else []
        trainings = [model for model, _ in history.ancestry(session, model_id) if model.kind == "training"]
        report = trainings[-1].report if trainings else None
    return ModelDetail(
        **dict(view(registry, snapshot.model)),
        classes=snapshot.classes,
        sensors=snapshot.model.array.names,
        revision=snapshot.revision,
        run_ids=[run_id for revision, run_id in updates if revision == 0],
        learned_from=[run_id for revision, run_id in updates if 0 < revision <= snapshot.revision],
        report=TrainingReport.model_validate(report) if report else None,
    )


def activations(store: Store, before: int | None, limit: int) -> ActivationPage:
    with store.read() as session:
        query = select(Activation, Model.assay).join(Model)
        rows, following = paging.newest_first(session, query, Activation.id, before, limit)
    items = [
        ActivationView(id=row.id, model_id=row.model_id, assay=assay, cause=row.cause, operator=row.operator, at=row.at)
        for row, assay in rows
    ]
    return ActivationPage(items=items, next=following)


@retrying
def activate(registry: Registry, model_id: int, operator: str) -> ModelView:
    """Returns the model now in force: that one, its rebuild, or its carry-over if the sensors have changed since."""
    before, array = registry.snapshots, registry.array
    snapshot = registry.load(model_id)
    assay = snapshot.model.assay
    # A model of imported runs stays as it is until a run is measured, so that it can answer for other imported runs.
    carry_over = arrays.carried_to(registry.store, snapshot, array) if array and snapshot.model.array.board else None
    with registry.commit() as commit:
        if commit.snapshots.get(assay) is not before.get(assay) or commit.array is not array:
            raise Stale
        commit.activate(snapshot, "operator", operator)
        if carry_over and array:
            carry_over.install(commit, array, operator)
    registry.wait_for_rebuilds()
    return view(registry, registry.trained(assay).model)
