"""Stores many runs in short transactions, so that other writers get their turn, and still all or nothing.

The runs' ids are reserved by a PendingImport row, and readers see none of them until that row is deleted.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from enose_daemon.store.database import Store
from enose_daemon.store.errors import StoreError
from enose_daemon.store.tables import Curves, Label, PendingImport, Run

DISCARDED_AT_ONCE = 200


def next_id(session: Session) -> int:
    return (session.scalar(select(func.max(Run.id))) or 0) + 1


@contextmanager
def reserved(store: Store, count: int, array_id: int) -> Iterator[int]:
    """Gives the first of `count` ids. The block's last write must `publish`; if it does not, the runs are discarded."""
    discard(store)
    store.hides_pending_import = True
    try:
        with store.write() as session:
            first = next_id(session)
            # SQLite numbers a new run after the highest, so one row past the range keeps the range free.
            session.execute(
                insert(Run).values(id=first + count, array_id=array_id, purpose="sample", state="cancelled")
            )
            session.add(PendingImport(first_id=first, last_id=first + count))
        yield first
    finally:
        # On a full disk they stay hidden, until the next import or start.
        with suppress(StoreError):
            discard(store)


def publish(session: Session) -> None:
    pending = session.scalars(select(PendingImport)).one()
    session.execute(delete(Run).where(Run.id == pending.last_id))
    session.delete(pending)


def discard(store: Store) -> None:
    """What an import that failed, or lost its power, has left."""
    with store.read() as session:
        pending = session.scalar(select(PendingImport))
    if pending is not None:
        store.hides_pending_import = True
        for first in range(pending.first_id, pending.last_id, DISCARDED_AT_ONCE):
            last = min(first + DISCARDED_AT_ONCE, pending.last_id) - 1
            with store.write() as session:
                for table, run_id in (Label, Label.run_id), (Curves, Curves.run_id), (Run, Run.id):
                    session.execute(delete(table).where(run_id.between(first, last)))
        with store.write() as session:
            publish(session)
    store.hides_pending_import = False
