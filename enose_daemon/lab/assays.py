"""Assays: the named questions that share one instrument."""

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.orm import InstrumentedAttribute, Session

from enose_daemon.analysis import DEFAULT_FALSE_ALARM_RATE
from enose_daemon.lab.errors import Conflict, Invalid, NotFound
from enose_daemon.lab.requests import NewAssay
from enose_daemon.lab.settings import CycleSettings
from enose_daemon.store import Store
from enose_daemon.store.tables import DEFAULT_ASSAY, Assay, Run, now
from enose_daemon.wording import listed

# Each one that is trained keeps its model in memory.
MAX_ACTIVE = 200


def find(session: Session, name: str) -> Assay:
    if assay := session.scalar(select(Assay).where(Assay.name == name)):
        return assay
    names = [each.name for each in every(session)]
    raise NotFound("unknown-assay", f"There is no assay {name!r}. The assays are {listed(names)}.")


def find_active(session: Session, name: str) -> Assay:
    assay = find(session, name)
    if assay.retired_at:
        raise Conflict("assay-retired", f"The assay {name} is retired. Its runs and results can still be read.")
    return assay


def every(session: Session, retired: bool = False) -> list[Assay]:
    """Oldest first. With `retired`, those too."""
    query = select(Assay) if retired else select(Assay).where(Assay.retired_at.is_(None))
    return list(session.scalars(query.order_by(Assay.id)))


def is_one(session: Session, column: InstrumentedAttribute[str], name: str | None) -> ColumnElement[bool]:
    """A list's filter. With no name it lets all through, and it refuses a name that no assay has."""
    return true() if name is None else is_of(column, find(session, name).name)


def is_of(column: InstrumentedAttribute[str], name: str) -> ColumnElement[bool]:
    """Most of a lab's runs may be of one assay. Unless it is told so, SQLite expects a few, and sorts them all."""
    return func.likely(column == name)


def create(store: Store, request: NewAssay) -> Assay:
    name, kind = request.name, request.kind
    if "/" in name or not name.strip("."):
        raise Invalid("invalid-request", f"{name!r} cannot name an assay: a name has no slash, and is not only dots.")
    if request.unit is not None and kind != "quantity":
        raise Invalid("invalid-request", f"Only a quantity assay has a `unit`, and this one is of kind {kind}.")
    if request.false_alarm_rate is not None and kind != "conformity":
        raise Invalid("invalid-request", f"Only a conformity assay has a `false_alarm_rate`, and this is {kind}.")
    assay = Assay(**request.model_dump(exclude={"cycle"}), cycle=request.cycle.model_dump(exclude_none=True))
    if kind == "conformity":
        assay.false_alarm_rate = request.false_alarm_rate or DEFAULT_FALSE_ALARM_RATE
    with store.write() as session:
        for other in every(session, retired=True):
            if other.name.casefold() == name.casefold():
                retired = ", which is retired but keeps its results" if other.retired_at else ""
                raise Conflict(
                    "duplicate-assay", f"There is an assay {other.name} already{retired}. Choose another name."
                )
        if len(every(session)) >= MAX_ACTIVE:
            raise Conflict("too-many-assays", f"The limit is {MAX_ACTIVE} assays. Retire one first.")
        session.add(assay)
    return assay


def retire(session: Session, name: str, operator: str) -> None:
    assay = find_active(session, name)
    if name == DEFAULT_ASSAY:
        raise Conflict("default-assay", "The default assay cannot be retired: calls that name no assay mean it.")
    if running := session.scalar(select(Run.id).where(Run.state == "running", Run.assay == name)):
        raise Conflict("busy", f"Run {running} of this assay is still going on. Wait for it, or cancel it.")
    assay.retired_at, assay.retired_by = now(), operator


def cycle(assay: Assay, configured: CycleSettings) -> CycleSettings:
    return configured.model_copy(update=assay.cycle)


def check_run(assay: Assay, purpose: str, label: str | None, amount: float | None) -> None:
    """Refuses a run that lacks what its assay needs to learn from it."""
    if purpose not in ("training", "reference"):
        return
    if label is None and (purpose == "reference" or assay.kind == "identity"):
        advice = "say what is in the vial. To take a run out, exclude it."
        raise Invalid("label-needed", f"A {purpose} run needs a label: {advice}")
    if amount is None and assay.kind == "quantity":
        unit = f", in {assay.unit}" if assay.unit else ""
        raise Invalid("amount-needed", f"A {purpose} run of the assay {assay.name} needs its amount{unit}.")
