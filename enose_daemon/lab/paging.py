"""Long lists, a page at a time."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session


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
