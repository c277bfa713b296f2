"""The database as a file: its lock, its soundness, backups and restoring."""

import fcntl
import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import TextIO

from enose_daemon.config import DATABASE, LOCK
from enose_daemon.store.errors import Damaged, StoreError
from enose_daemon.store.schema import revisions


def claim(folder: Path) -> TextIO:
    """Take the data folder for this process, until the returned file is closed or the process dies."""
    folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    lock = (folder / LOCK).open("a+", encoding="utf-8")
    # A command that looks for the daemon holds the lock for an instant.
    for _ in range(10):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
        else:
            lock.truncate(0)
            return lock
    lock.close()
    raise StoreError(f"Another enose process is using {folder}. Stop it, or choose another folder with --data.")


def read_only(path: Path) -> "closing[sqlite3.Connection]":
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True))


def revision_of(path: Path) -> str | None:
    """The file's schema revision, or None if it holds nothing yet. Refuses what this version must not touch."""
    if not path.exists():
        return None
    try:
        with read_only(path) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_schema")}
            if not tables:
                return None
            if "alembic_version" not in tables:
                raise StoreError(f"{path} is not an enose database. It is left as it is.")
            (revision,) = database.execute("SELECT max(version_num) FROM alembic_version").fetchone()
    except sqlite3.OperationalError as error:
        raise StoreError(f"{path} cannot be read ({error}). Check its permissions and the free disk space.") from error
    except sqlite3.DatabaseError as error:
        raise Damaged(str(path), error) from error
    if revision not in revisions():
        raise StoreError(
            f"{path} was written by a newer enose (schema {revision}; this one knows up to {revisions()[-1]}). "
            "It is left as it is. Upgrade enose, or restore the backup taken before that upgrade."
        )
    return str(revision)


def verify(path: Path, seconds: float = float("inf")) -> bool:
    """Read every page. Raises Damaged, and returns False if it ran out of time."""
    deadline = time.monotonic() + seconds
    try:
        with read_only(path) as database:
            database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError:
        return False
    except sqlite3.DatabaseError as error:
        raise Damaged(str(path), error) from error
    if verdict != "ok":
        raise Damaged(str(path), " ".join(verdict.split()))
    return True


def back_up(source: Path, target: Path) -> None:
    """Copy one consistent moment of a database, even while it is written. `target` is whole or as it was."""
    if revision_of(source) is None:
        raise StoreError(f"There is no enose database at {source}.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        copy = Path(scratch) / DATABASE
        try:
            with read_only(source) as database, closing(sqlite3.connect(copy)) as backup:
                database.backup(backup)
                backup.execute("PRAGMA journal_mode=DELETE")
        except sqlite3.OperationalError as error:
            raise StoreError(f"The backup could not be written ({error}). Check the free disk space.") from error
        except sqlite3.DatabaseError as error:
            raise Damaged(str(source), error) from error
        verify(copy)
        copy.replace(target)
    _sync(target.parent)


def restore(backup: Path, folder: Path) -> Path | None:
    """Put a backup in force. Returns the folder that the database before it was moved to, if there was one."""
    with claim(folder):
        incoming = folder / "restoring.db"
        back_up(backup, incoming)
        aside = None
        if present := sorted(folder.glob(f"{DATABASE}*")):
            aside = Path(tempfile.mkdtemp(dir=folder, prefix="before-restore-"))
            for path in present:
                path.rename(aside / path.name)
        if os.geteuid() == 0:
            # Restored with sudo, the file must still belong to the daemon's user.
            owner = folder.stat()
            for path in (incoming, folder / LOCK):
                os.chown(path, owner.st_uid, owner.st_gid)
        incoming.rename(folder / DATABASE)
        _sync(folder)
    return aside


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
