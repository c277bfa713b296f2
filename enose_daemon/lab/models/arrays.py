"""Which sensors are on the board, and carrying the models over when they change."""

import logging
from contextlib import suppress
from copy import deepcopy
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftError
from enose_daemon.lab.errors import Invalid, NotFound
from enose_daemon.lab.models import history
from enose_daemon.lab.models.estimators import Estimator
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Commit, Registry, Stale, retrying
from enose_daemon.lab.requests import ArrayChange
from enose_daemon.lab.responses.status import ArrayView
from enose_daemon.store import Store
from enose_daemon.store.tables import Activation, Array, Model
from enose_daemon.wording import listed
from firmware_protocol import Board, Sensor

log = logging.getLogger(__name__)

Origin = list[int | None]


class CarryOver(NamedTuple):
    """`base`'s estimator on other sensors: origin[j] is the sensor of `base` that sensor j continues."""

    base: Snapshot
    origin: Origin
    estimator: Estimator

    @classmethod
    def of(cls, base: Snapshot, origin: Origin) -> "CarryOver":
        return cls(base, origin, deepcopy(base.estimator).change_array(origin))

    def install(self, commit: Commit, array: Array, operator: str = "") -> Snapshot:
        model = self.base.child("array", array_id=array.id, origin=self.origin, calibrated_at=None, operator=operator)
        return commit.install(model, self.estimator)


def described_as(
    session: Session, channels: tuple[Sensor, ...], features_per_sensor: int, board: str | None = None
) -> Array:
    """The array that a file's channels stand for: the board's if they are the same, else the newest that has them."""
    for array in _likeliest_first(session):
        same = (array.channels, array.features_per_sensor) == (channels, features_per_sensor)
        if same and board in (None, array.board):
            return array
    array = Array(channels=channels, features_per_sensor=features_per_sensor, board=board)
    session.add(array)
    session.flush()
    return array


@retrying
def follow_board(registry: Registry, board: Board) -> Array:
    """Record which board this is. If it is another than before, each assay gets a model for its sensors."""
    before, snapshots = registry.array, registry.snapshots
    if before and _is(before, board):
        return before
    with registry.store.read() as session:
        array = _identify(session, board)
    successors = [(snapshot, _successor(registry, snapshot, array)) for snapshot in snapshots.values()]
    with registry.commit() as commit:
        if commit.array is not before:
            raise Stale
        array = commit.use_array(array)
        for snapshot, successor in successors:
            commit.require(snapshot)
            if isinstance(successor, CarryOver):
                successor.install(commit, array)
            elif successor:
                commit.activate(successor, "board")
    if any(successor for _, successor in successors):
        log.warning("The board's sensors have changed, and so have the models in force")
    return array


@retrying
def bring_onto_board(registry: Registry, assay: str) -> None:
    """Before a run: carry over a model that was trained or imported for other sensors than the board's."""
    snapshot, array = registry.snapshot(assay), registry.array
    if snapshot and array and (carry_over := carried_to(registry.store, snapshot, array)):
        with registry.commit() as commit:
            commit.require(snapshot)
            carry_over.install(commit, array)


def carried_to(store: Store, snapshot: Snapshot, array: Array) -> CarryOver | None:
    """None if the model is for that array already, or cannot follow it."""
    if snapshot.model.array_id == array.id or snapshot.model.array.features_per_sensor != array.features_per_sensor:
        return None
    base = _before_change(store, snapshot)
    try:
        return CarryOver.of(base, _match(base.model.array, array))
    except DriftError as error:
        log.warning("Model %d cannot follow this board, so its runs get no answer: %s", snapshot.model.id, error)
        return None


@retrying
def declare(registry: Registry, change: ArrayChange) -> ArrayView:
    """The operator's word on what continues what. It replaces a mapping that still awaits its calibration."""
    store, snapshot, in_use = registry.store, _leading(registry) or registry.trained(), registry.array
    current, base = in_use or snapshot.model.array, _before_change(store, snapshot)
    previous = base.model.array
    origin = _declared(change, previous, current, _origin(_pending(store, snapshot.model), current, previous))
    array = Array(
        id=None if change.replaced or current.id == previous.id else current.id,
        channels=current.channels,
        features_per_sensor=current.features_per_sensor,
        board=current.board,
        serial=current.serial,
        previous_id=previous.id,
        origin=origin,
    )
    carry_overs = [(snapshot, CarryOver.of(base, origin))]
    for other in registry.snapshots.values():
        if other is not snapshot and (other_base := _before_change(store, other)).model.array_id == previous.id:
            # One that cannot follow stays on its old array, and so answers for no run of the new one.
            with suppress(DriftError):
                carry_overs.append((other, CarryOver.of(other_base, origin)))
    with registry.commit() as commit:
        if commit.array is not in_use:
            raise Stale
        array = commit.use_array(array) if in_use else commit.session.merge(array)
        commit.session.flush()
        for in_force, carry_over in carry_overs:
            commit.require(in_force)
            carry_over.install(commit, array, change.operator)
    return view(registry)


def view(registry: Registry) -> ArrayView:
    snapshot = _leading(registry)
    model = snapshot.model if snapshot else None
    array = registry.array or (model.array if model else None)
    if array is None:
        raise NotFound("no-array", "No board has been seen yet. Connect one, or import runs and train.")
    pending = _pending(registry.store, model) if model else None
    previous = model.array if model else array
    if pending:
        with registry.store.read() as session:
            previous = session.get_one(Model, pending.parent_id).array
    return ArrayView(
        id=array.id,
        board=array.board,
        serial=array.serial,
        sensors=list(array.sensors),
        conditions=list(array.conditions),
        previous=previous.names,
        previous_board=previous.board,
        origin=_origin(pending, array, previous),
        awaiting_calibration=model is not None and (model.calibrated_at is None or model.array_id != array.id),
    )


def _leading(registry: Registry) -> Snapshot | None:
    """The model whose sensors a declaration refers to: the default assay's, or else any."""
    return registry.snapshot() or next(iter(registry.snapshots.values()), None)


def _likeliest_first(session: Session) -> list[Array]:
    return list(session.scalars(select(Array).order_by(Array.in_use.desc(), Array.id.desc())))


def _is(array: Array, board: Board) -> bool:
    return (array.channels, array.board, array.serial) == (board.sensors, board.model, board.serial)


def _identify(session: Session, board: Board) -> Array:
    """The board's array. It has no id if it was never seen."""
    known = [array for array in _likeliest_first(session) if array.features_per_sensor == 1]
    if array := next((array for array in known if _is(array, board)), None):
        return array
    # Files that were imported with exactly these channels are taken to be this board's.
    imported = next((array.id for array in known if array.board is None and array.channels == board.sensors), None)
    return Array(id=imported, channels=board.sensors, features_per_sensor=1, board=board.model, serial=board.serial)


def _successor(registry: Registry, snapshot: Snapshot, array: Array) -> Snapshot | CarryOver | None:
    """The model that this board had when it was last here, unless one has just been brought in from files."""
    model = snapshot.model
    if model.array_id != array.id and model.kind != "import" and model.array.board is not None:
        query = select(Model.id).join(Activation).where(Model.array_id == array.id, Model.assay == model.assay)
        with registry.store.read() as session:
            earlier = session.scalar(query.order_by(Activation.id.desc()).limit(1))
        if earlier:
            return registry.load(earlier)
    return carried_to(registry.store, snapshot, array)


def _match(old: Array, new: Array) -> Origin:
    """Names such as s01 mean nothing across makes of board, so only the operator can link two of those."""
    if new.origin is not None and new.previous_id == old.id:
        return new.origin
    related = old.board is None or old.board == new.board
    return [old.sensors.index(sensor) if related and sensor in old.sensors else None for sensor in new.sensors]


def _origin(pending: Model | None, array: Array, previous: Array) -> Origin:
    return list(pending.origin or []) if pending and pending.array_id == array.id else _match(previous, array)


def _declared(change: ArrayChange, old: Array, new: Array, origin: Origin) -> Origin:
    if unknown := [name for name in change.replaced if name not in new.names]:
        raise Invalid("wrong-mapping", f"The board has no sensor {listed(unknown)}. It has {listed(new.names, 128)}.")
    if change.origin is not None:
        if len(change.origin) != len(new.sensors):
            raise Invalid("wrong-mapping", f"`origin` has {len(change.origin)} entries for {len(new.sensors)} sensors.")
        origin = list(change.origin)
    elif change.like_for_like:
        origin = [old.names.index(name) if name in old.names else None for name in new.names]
        if len(old.sensors) == len(new.sensors):
            origin = [j if i is None and j not in origin else i for j, i in enumerate(origin)]
        if None in origin:
            cause = "The sensors cannot be paired by name or by position."
            raise Invalid("wrong-mapping", f"{cause} Give `origin`.", f"{cause} Say which old one each continues.")
    elif not change.replaced:
        raise Invalid("wrong-mapping", "Say what changed: give `replaced`, `like_for_like` or `origin`.")
    fresh = () if change.like_for_like else change.replaced
    return [None if name in fresh else i for name, i in zip(new.names, origin, strict=True)]


def _pending(store: Store, model: Model) -> Model | None:
    """The carry-over behind this model, if nothing but rebuilds came after it."""
    with store.read() as session:
        while model.kind == "rebuild":
            model = session.get_one(Model, model.parent_id)
    return model if model.kind == "array" else None


def _before_change(store: Store, snapshot: Snapshot) -> Snapshot:
    """A carry-over that was never calibrated has nothing to pass on: start again from the model before it."""
    if (pending := _pending(store, snapshot.model)) and pending.parent_id:
        return history.load(store, pending.parent_id, pending.parent_revision)
    return snapshot
