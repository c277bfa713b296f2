"""Whether a worklist's run is of use, as conditions on `Run`: a row's state is worked out by the database."""

from sqlalchemy import ColumnElement, String, and_, case, cast, func, select
from sqlalchemy.orm import aliased

from enose_daemon.analysis import learning
from enose_daemon.features.extraction import FlagKind
from enose_daemon.store.tables import Assay, Run

BYTES_PER_FEATURE = 8
# One run with no response may be an empty vial.
FEWEST_OF_A_BLANK = 2


def _has_flag(kind: FlagKind, run: type[Run] = Run) -> ColumnElement[bool]:
    return cast(run.flags, String).contains(f'"{kind}"')


def _mostly_faulty() -> ColumnElement[bool]:
    flags = func.json_each(Run.flags).table_valued("value")
    is_fault = func.json_extract(flags.c.value, "$[0]").in_((*learning.FAILED, "unsettled"))
    faulty = select(func.count()).select_from(flags).where(is_fault).scalar_subquery()
    return faulty > learning.MOST_FAULTY * func.length(Run.features) / BYTES_PER_FEATURE


def _is_blank() -> ColumnElement[bool]:
    """Blank classes are only declared at the training. Until then, a class is one if most of its runs say so."""
    other = aliased(Run)
    unresponsive = func.count().filter(_has_flag("no-response", other))
    most_are = (
        select(and_(unresponsive >= FEWEST_OF_A_BLANK, 2 * unresponsive > func.count()))
        .where(other.assay == Run.assay, other.purpose == "training", other.label == Run.label)
        .where(other.state == "done", ~other.excluded)
    )
    kind = select(Assay.kind).where(Assay.name == Run.assay).scalar_subquery()
    return case({"identity": most_are.scalar_subquery(), "quantity": Run.amount == 0}, value=kind, else_=False)


CARRY_OVER = and_(Run.purpose == "blank", ~_has_flag("no-response"))
# The rule of `learning.unfit`.
UNFIT_TO_TRAIN = and_(
    Run.purpose == "training", _has_flag("sparse") | _mostly_faulty() | (_has_flag("no-response") & ~_is_blank())
)
