"""The database as a file: its lock, its soundness, backups and restoring."""

import errno
import fcntl
import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from math import inf
from pathlib import Path
from typing import BinaryIO, NamedTuple

from enose_daemon.config import DATABASE, LOCK
from enose_daemon.store import checksums
from enose_daemon.store.errors import CannotWrite, Damage, Damaged, DamagedBlobs, Emptied, InUse, StoreError
from enose_daemon.store.schema import revisions

BACKUPS = "backups"
# SQLite keeps recent commits beside the database, so these only ever move together.
PARTS = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", f"{DATABASE}-journal")
# A database has its own name only once it is whole, so an empty one is never that of a first start.
CREATING, RESTORING = "creating.db", "restoring.db"
TRANSIENT_ERRORS = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY}
TRANSIENT_ERRORS |= {sqlite3.SQLITE_READONLY}


class Restored(NamedTuple):
    """`aside` is the folder that the database before it was moved to, if there was one."""

    aside: Path | None
    damage: list[Damage]


def claim(folder: Path) -> BinaryIO:
    """Take the data folder for this process, until the returned file is closed or the process dies."""
    try:
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        lock = os.fdopen(os.open(folder / LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644), "r+b", buffering=0)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise CannotWrite.because(error.strerror) from error
        raise StoreError(
            f"{folder} cannot be the data folder ({error.strerror}). Check its path and its owner; "
            "under systemd, a folder outside /var/lib/enose needs ReadWritePaths= in the unit."
        ) from error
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
    raise InUse(f"Another enose process is using {folder}. Stop it, or choose another folder with --data.")


def restore_ownership(folder: Path) -> None:
    """What a command made under sudo must still belong to the daemon's user."""
    if os.geteuid() == 0 and (owner := folder.stat()).st_uid != 0:
        for path in (folder / name for name in (*PARTS, LOCK, BACKUPS)):
            if path.exists():
                os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def code_of(error: BaseException | None) -> int:
    """SQLite's primary result code, or 0."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    # A rollback journal is left by a write that was cut off. SQLite must undo that write before it can read.
    mode = "rw" if Path(f"{path.resolve()}-journal").exists() else "ro"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True)) as database:
            yield database
    # The second is raised in place of an error whose text quotes a damaged schema.
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if code_of(error) == sqlite3.SQLITE_INTERRUPT:
            raise TimeoutError from error
        if not os.access(path, os.R_OK) or path.is_dir():
            raise StoreError(f"{path} is no file that this user may read. Check its owner, or use sudo.") from error
        if code_of(error) in TRANSIENT_ERRORS:
            raise CannotWrite(f"{path} cannot be read or copied ({error}). Check the free disk space.") from error
        raise Damaged(str(path), error) from error


def revision_of(path: Path) -> str | None:
    """The file's schema revision, or None if there is no such file. Refuses what this version must not touch."""
    if not path.exists():
        return None
    # SQLite takes a file of one byte or none for a new database, and would delete the write-ahead log beside it.
    if path.is_file() and path.stat().st_size <= 1:
        raise Emptied(str(path), "is empty")
    with _reading(path) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_schema")}
        if not tables:
            raise Emptied(str(path), "is empty")
        if not tables >= {"alembic_version", "runs"}:
            raise StoreError(f"{path} is not an enose database. It is left as it is.")
        (revision,) = database.execute("SELECT max(version_num) FROM alembic_version").fetchone()
    if not (isinstance(revision, str) and revision.isdigit()):
        raise Damaged(str(path), "its schema has no version")
    if revision not in revisions():
        raise StoreError(
            f"{path} was written by a newer enose (schema {revision}; this one knows up to {revisions()[-1]}). "
            "It is left as it is. Upgrade enose, or restore the backup taken before that upgrade."
        )
    return revision


def require(path: Path) -> None:
    if revision_of(path) is None:
        raise StoreError(f"There is no enose database at {path}.")


@contextmanager
def creating(folder: Path) -> Iterator[Path]:
    """A path at which to make the folder's first database. It becomes that when the block ends."""
    for remnant in (folder / name for name in (f"{DATABASE}-wal", f"{DATABASE}-journal", RESTORING)):
        if remnant.exists() and remnant.stat().st_size:
            raise Emptied(str(folder / DATABASE), f"is missing, though {remnant.name} is there")
    for unfinished in folder.glob(f"{CREATING}*"):
        unfinished.unlink()
    yield folder / CREATING
    (folder / CREATING).rename(folder / DATABASE)
    _sync(folder)


def verify(path: Path, seconds: float = inf) -> bool:
    """Read every page and every blob. Raises Damaged or DamagedBlobs, and returns False if it ran out of time."""
    deadline = time.monotonic() + seconds
    try:
        with _reading(path) as database:
            if seconds < inf:
                database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            found = _check(database)
    except TimeoutError:
        return False
    if found:
        raise DamagedBlobs(str(path), found)
    return True


def damage_in(path: Path) -> list[Damage]:
    with _reading(path) as database:
        return _check(database)


def back_up(source: Path, target: Path) -> list[Damage]:
    """Copy one consistent moment of a database, even while it is written. `target` is whole or as it was.

    Returns the blobs that are damaged. They do not keep the rest from being saved.
    """
    require(source)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        copy = Path(scratch) / DATABASE
        with _reading(source) as database, closing(sqlite3.connect(copy)) as backup:
            database.backup(backup)
            backup.execute("PRAGMA journal_mode=DELETE")
            found = _check(backup)
        move(copy, target)
    return found


def move(file: Path, target: Path) -> None:
    """It has its new name on the disk when this returns."""
    file.replace(target)
    _sync(target.parent)


def restore(backup: Path, folder: Path) -> Restored:
    with claim(folder):
        incoming = folder / RESTORING
        found = back_up(backup, incoming)
        aside = None
        if present := [folder / name for name in PARTS if (folder / name).exists()]:
            aside = Path(tempfile.mkdtemp(dir=folder, prefix="before-restore-"))
            for path in present:
                path.rename(aside / path.name)
        incoming.rename(folder / DATABASE)
        restore_ownership(folder)
        _sync(folder)
    return Restored(aside, found)


def _check(database: sqlite3.Connection) -> list[Damage]:
    (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))
    return checksums.find_damage(database)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
