"""Where imported runs belong in the order of measuring. A new id does not make an old run current."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.store.tables import Run

Row = dict[str, Any]


def assign(session: Session, rows: Sequence[Row], earlier_copies: Mapping[bytes, float]) -> None:
    """Give each row, which has its new `id` but is not stored yet, a `position`.

    A run that is imported again keeps the position of its earlier copy. One with a time goes before the stored runs
    of its array that were measured later. Any other is taken to be new.
    """
    dated: dict[int, list[Row]] = defaultdict(list)
    for row in rows:
        row["position"] = earlier_copies.get(row["digest"], row["id"])
        if row["measured_at"] and row["digest"] not in earlier_copies:
            dated[row["array_id"]].append(row)
    for array_id, members in dated.items():
        _place_by_time(session, array_id, sorted(members, key=lambda row: row["measured_at"].timestamp()))


def _place_by_time(session: Session, array_id: int, rows: list[Row]) -> None:
    """`rows` are oldest first."""
    of_array = Run.array_id == array_id
    since = select(Run.measured_at, Run.source, Run.position).where(of_array, Run.measured_at >= rows[0]["measured_at"])
    # An equal time is the same run again if that was measured here. Between files, it may only be the same day.
    later = sorted(((run.measured_at.timestamp(), run.source is None), run.position) for run in session.execute(since))
    times = [time for time, _ in later]
    # The clock may have stepped, so a later time need not mean a later position.
    first_from = list(accumulate((position for _, position in reversed(later)), min))[::-1]

    before: dict[float, list[Row]] = defaultdict(list)
    newest: list[Row] = []
    for row in rows:
        index = bisect_left(times, (row["measured_at"].timestamp(), True))
        (before[first_from[index]] if index < len(later) else newest).append(row)
    for row, position in zip(newest, sorted(row["id"] for row in newest), strict=True):
        row["position"] = position
    if before:
        taken = [0.0, *sorted(session.scalars(select(Run.position).where(of_array)))]
        for following, members in before.items():
            preceding = taken[bisect_left(taken, following) - 1]
            for rank, row in enumerate(members, 1):
                row["position"] = preceding + (following - preceding) * rank / (len(members) + 1)
