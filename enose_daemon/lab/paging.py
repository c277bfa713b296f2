"""Long lists, a page at a time."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, func, select, true
from sqlalchemy.orm import InstrumentedAttribute, Session

# Up to this many rows are quicker to look up and sort than to wait for in a scan.
FEW = 2000


def matching(
    session: Session, id_column: InstrumentedAttribute[int], *conditions: ColumnElement[bool]
) -> ColumnElement[bool]:
    """A list's filter, for conditions that an index can answer.

    SQLite cannot tell how many rows will match. A few are best looked up in the index. With many it would sort them
    all for each page, where a scan in the order of ids soon has enough.
    """
    if not conditions:
        return true()
    ids = select(id_column).where(*conditions).correlate(None)
    if session.scalars(select(func.count()).select_from(ids.limit(FEW + 1).subquery())).one() <= FEW:
        return id_column.in_(ids)
    # No index is used for IS TRUE.
    return and_(*conditions).self_group().is_(True)


def newest_first(
    session: Session,
    query: "Select[*tuple[Any, ...]]",
    id_column: InstrumentedAttribute[int],
    before: int | None,
    limit: int,
) -> tuple[Sequence[Any], int | None]:
    """Up to `limit` rows with ids under `before`, and the `before` of the next page. A row starts with its entity."""
    if before is not None:
        query = query.where(id_column < before)
    return _cut(session.execute(query.order_by(id_column.desc()).limit(limit + 1)).all(), id_column, limit)


def oldest_first(
    session: Session, query: "Select[*tuple[Any, ...]]", id_column: InstrumentedAttribute[int], since: int, limit: int
) -> tuple[Sequence[Any], int | None]:
    """Up to `limit` rows with ids over `since`, and the `since` of the next page."""
    return _cut(
        session.execute(query.where(id_column > since).order_by(id_column).limit(limit + 1)).all(), id_column, limit
    )


def _cut(rows: Sequence[Any], id_column: InstrumentedAttribute[int], limit: int) -> tuple[Sequence[Any], int | None]:
    return rows[:limit], getattr(rows[limit - 1][0], id_column.key) if len(rows) > limit else None
