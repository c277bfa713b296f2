"""Finding stored runs by what a person remembers of them."""

import re
import unicodedata
from datetime import date, datetime, time, timedelta, timezone
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, LargeBinary, and_, case, cast, false, func, or_, select
from sqlalchemy.orm import InstrumentedAttribute

from enose_daemon.files.text.dates import possible_days
from enose_daemon.lab import assays, paging, runs
from enose_daemon.lab.requests import MAX_NAME, Id, Request
from enose_daemon.lab.responses.runs import RunPage
from enose_daemon.store import Store
from enose_daemon.store.tables import Purpose, Result, Run, RunState

RUN_NUMBER = re.compile(r"(?:run|#)?\s*#?([0-9]{1,15})", re.IGNORECASE)
TEXTS = (Run.label, Run.group, Run.note, Run.source, Run.operator, Run.sample_id, Run.lot)
EQUAL = {"purpose", "state", "label", "sample_id", "lot", "excluded"}
# No clock shows a day outside these, and the days next to them can still be computed.
FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(9000, 1, 1)

Text = Annotated[str | None, Field(max_length=MAX_NAME)]


class RunQuery(Request):
    before: Id | None = Field(default=None, ge=1, description="The `next` of the page before")
    limit: int = Field(default=50, ge=1, le=1000)
    purpose: Purpose | None = None
    state: RunState | None = None
    assay: Text = None
    label: Text = None
    sample_id: Text = None
    lot: Text = None
    excluded: bool | None = None
    imported: bool | None = Field(default=None, description="False for the runs that were measured here")
    search: Text = Field(default=None, description="A run's number, its date, or part of its texts or its answer")
    day: date | None = Field(default=None, ge=FIRST_DAY, le=LAST_DAY, description="The day on which it was measured")
    utc_offset: int | None = Field(
        default=None, gt=-1440, lt=1440, description="Minutes east of UTC, for dates. The default is the daemon's zone"
    )


def page(store: Store, wanted: RunQuery) -> RunPage:
    """Newest first."""
    query = select(Run).filter_by(**wanted.model_dump(include=EQUAL, exclude_none=True))
    if wanted.imported is not None:
        query = query.where(Run.source.is_not(None) if wanted.imported else Run.source.is_(None))
    if wanted.search:
        query = query.where(_matches(wanted.search, wanted.utc_offset))
    with store.read() as session:
        if wanted.day:
            query = query.where(paging.matching(session, Run.id, _measured_on(wanted.day, wanted.utc_offset)))
        if wanted.assay is not None:
            query = query.where(paging.matching(session, Run.id, Run.assay == assays.find(session, wanted.assay).name))
        if wanted.search:
            session.connection().connection.create_function("holds", 2, _holds, deterministic=True)
        rows, following = paging.newest_first(session, query, Run.id, wanted.before, wanted.limit)
    return RunPage(items=runs.views(store, [run for (run,) in rows]), next=following)


def _matches(search: str, utc_offset: int | None) -> ColumnElement[bool]:
    part, number = _folded(search), RUN_NUMBER.fullmatch(search.strip())
    answer = _in_any(part, Result.label, Result.status, Result.verdict)
    days = [day for day in possible_days(search) if FIRST_DAY <= day <= LAST_DAY]
    return or_(
        Run.id == int(number[1]) if number else false(),
        *(_measured_on(day, utc_offset) for day in days),
        _in_any(part, *TEXTS),
        select(Result.id).where(Result.run_id == Run.id, ~Result.rescored, answer).exists(),
    )


def _measured_on(day: date, utc_offset: int | None) -> ColumnElement[bool]:
    zone = None if utc_offset is None else timezone(timedelta(minutes=utc_offset))
    start, end = (datetime.combine(each, time(), zone).astimezone() for each in (day, day + timedelta(days=1)))
    return and_(Run.measured_at >= start, Run.measured_at < end)


def _in_any(part: str, *columns: InstrumentedAttribute[Any]) -> ColumnElement[bool]:
    """SQLite's own lower() knows the case of ASCII letters only, but is far quicker than a call to Python."""
    text = func.printf("\n".join(["%s"] * len(columns)), *columns)
    is_ascii = func.length(text) == func.length(cast(text, LargeBinary))
    return case((is_ascii, func.instr(func.lower(text), part) > 0), else_=func.holds(part, text))


def _holds(part: str, text: str) -> bool:
    return part in _folded(text)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
