"""Which sensors are on the board, and carrying the model over when they change."""

import logging
from copy import deepcopy

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftError
from enose_daemon.lab import history, rebuilding
from enose_daemon.lab.asks import ArrayChange
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import Invalid, NotFound, listed
from enose_daemon.lab.history import Version
from enose_daemon.lab.views import ArrayView
from enose_daemon.store.tables import Activation, Array, Model
from firmware_protocol import Board, Sensor

log = logging.getLogger(__name__)

Origin = list[int | None]


def described_as(
    lab: Lab, session: Session, sensors: tuple[Sensor, ...], features_per_sensor: int, board: str | None = None
) -> Array:
    """The array that a file's sensors stand for: the board's if they are the same, else the newest that has them."""
    for array in [*filter(None, [lab.array]), *_newest_first(session)]:
        if (array.sensors, array.features_per_sensor) == (sensors, features_per_sensor) and board in (
            None,
            array.board,
        ):
            return array
    array = Array(sensors=sensors, features_per_sensor=features_per_sensor, board=board)
    session.add(array)
    session.flush()
    return array


def follow(lab: Lab, board: Board) -> Array:
    """Note which board this is, and see that the model in force is one for its channels, if there can be one."""
    with lab.lock:
        array = lab.array if lab.array and _is(lab.array, board) else _identify(lab, board)
        version = lab.version
        if version and version.model.array_id != array.id and version.classifier.features_per_sensor == 1:
            try:
                if array is not lab.array and (own := _earlier_model(lab, version.model, array)):
                    lab.reinstate(own)
                else:
                    base = _before_change(lab, version)
                    _carry_over(lab, base, array, _match(base.model.array, array), "")
                log.warning("The board's sensors have changed: model %d is now in force", lab.trained().model.id)
                rebuilding.schedule(lab)
            except DriftError as error:
                log.warning("The model cannot follow this board, so its runs get no answer: %s", error)
        lab.array = array
        return array


def declare(lab: Lab, change: ArrayChange) -> ArrayView:
    """The operator's word on what continues what. It replaces a mapping that still awaits its calibration."""
    with lab.lock:
        version = lab.trained()
        now, base = lab.array or version.model.array, _before_change(lab, version)
        origin = _declared(change, base.model.array, now, _origin(_pending(lab, version.model), now, base.model.array))
        array = Array(
            id=None if change.replaced or now.id == base.model.array_id else now.id,
            sensors=now.sensors,
            features_per_sensor=now.features_per_sensor,
            board=now.board,
            serial=now.serial,
            previous_id=base.model.array_id,
            origin=origin,
        )
        carried = _carry_over(lab, base, array, origin, change.operator)
        lab.array = lab.array and carried.model.array
        rebuilding.schedule(lab)
        return view(lab)


def view(lab: Lab) -> ArrayView:
    with lab.lock, lab.store.read() as session:
        model = lab.version.model if lab.version else None
        array = lab.array or (model.array if model else None)
        if array is None:
            raise NotFound("no-array", "No board has been seen yet. Connect one, or import runs and train.")
        pending = _pending(lab, model) if model else None
        previous = session.get_one(Model, pending.parent_id).array if pending else model.array if model else array
        return ArrayView(
            id=array.id,
            board=array.board,
            serial=array.serial,
            sensors=list(array.sensors),
            previous=previous.names,
            origin=_origin(pending, array, previous),
            awaiting_calibration=model is not None and (model.calibrated_at is None or model.array_id != array.id),
        )


def _newest_first(session: Session) -> list[Array]:
    return list(session.scalars(select(Array).order_by(Array.id.desc())))


def _is(array: Array, board: Board) -> bool:
    return (array.sensors, array.board, array.serial) == (board.sensors, board.model, board.serial)


def _identify(lab: Lab, board: Board) -> Array:
    with lab.store.read() as session:
        known = [array for array in _newest_first(session) if array.features_per_sensor == 1]
    if array := next((array for array in known if _is(array, board)), None):
        return array
    # Files that were imported with exactly these sensors are taken to be this board's.
    array = next((array for array in known if array.board is None and array.sensors == board.sensors), None)
    with lab.store.write() as session:
        if array:
            session.execute(update(Array).where(Array.id == array.id).values(board=board.model, serial=board.serial))
            return session.get_one(Array, array.id)
        session.add(array := Array(sensors=board.sensors, board=board.model, serial=board.serial))
    return array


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
            raise Invalid("wrong-mapping", "The sensors cannot be paired by name or by position. Give `origin`.")
    elif not change.replaced:
        raise Invalid("wrong-mapping", "Say what changed: give `replaced`, `like_for_like` or `origin`.")
    fresh = () if change.like_for_like else change.replaced
    return [None if name in fresh else i for name, i in zip(new.names, origin, strict=True)]


def _earlier_model(lab: Lab, in_force: Model, array: Array) -> int | None:
    """The model that this board had when it was last here, unless one has just been brought in from files."""
    if in_force.kind == "import" or in_force.array.board is None:
        return None
    query = select(Model.id).join(Activation).where(Model.array_id == array.id).order_by(Activation.id.desc())
    with lab.store.read() as session:
        return session.scalar(query.limit(1))


def _pending(lab: Lab, model: Model) -> Model | None:
    """The carry-over behind this model, if nothing but rebuilds came after it."""
    with lab.store.read() as session:
        while model.kind == "rebuild":
            model = session.get_one(Model, model.parent_id)
    return model if model.kind == "array" else None


def _before_change(lab: Lab, version: Version) -> Version:
    """A carry-over that was never calibrated has nothing to pass on: start again from the model before it."""
    if (pending := _pending(lab, version.model)) and pending.parent_id:
        return history.load(lab.store, pending.parent_id, pending.parent_revision)
    return version


def _carry_over(lab: Lab, base: Version, array: Array, origin: Origin, operator: str) -> Version:
    classifier = deepcopy(base.classifier).change_array(origin)
    return lab.install(
        classifier, base, kind="array", array=array, origin=origin, calibrated_at=None, operator=operator
    )
