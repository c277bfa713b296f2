"""One writer and any number of short readers, on a SQLite file that survives a power cut."""

import logging
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import Engine, QueuePool, create_engine, event, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from enose_daemon.config import DATABASE
from enose_daemon.store import files, schema
from enose_daemon.store.errors import CannotWrite, Damaged, StoreError

log = logging.getLogger(__name__)

SCRATCH = "scratch"
WAL_LIMIT = 8 * 2**20
# A database too large to verify in this time is verified beside the daemon's work instead.
VERIFY_AT_START_S = 0.1
DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
PASSING = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY}
PASSING |= {sqlite3.SQLITE_READONLY}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / DATABASE
        # Counts commits, so that a reader can tell whether what it remembers is still true.
        self.commits = 0
        self._trouble: StoreError | None = None
        self._writing = threading.Lock()
        with ExitStack() as opened:
            self._lock = opened.enter_context(files.claim(folder))
            revision = files.revision_of(self.path)
            verified = revision is None or files.verify(self.path, VERIFY_AT_START_S)
            shutil.rmtree(folder / SCRATCH, ignore_errors=True)
            self._writer = _engine(self.path, "BEGIN IMMEDIATE", connections=1)
            self._readers = _engine(self.path, "BEGIN", connections=4)
            opened.callback(self._writer.dispose)
            opened.callback(self._readers.dispose)
            if revision != schema.revisions()[-1]:
                self._upgrade(revision)
            self.close = opened.pop_all().close
        if not verified:
            threading.Thread(target=self._verify, name="verify", daemon=True).start()

    def announce(self, url: str) -> None:
        """Tell commands that are given this folder where its daemon listens."""
        self._lock.write(url)
        self._lock.flush()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Keep it short: an open read stops the write-ahead log from being folded back."""
        with self._explained(), Session(self._readers) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """All or nothing, and on the disk when it returns."""
        with self._writing, self._explained():
            if isinstance(self._trouble, Damaged):
                raise Damaged(str(self.path), "found since the daemon started")
            with Session(self._writer, expire_on_commit=False) as session, session.begin():
                yield session
            self.commits += 1

    def health(self) -> str:
        """`ok`, or why nothing can be stored. After a failed write it tries one, to see if that is over."""
        if isinstance(self._trouble, CannotWrite):
            try:
                with self.write() as session:
                    session.execute(text("PRAGMA user_version = 0"))
                if self.free_bytes() > WAL_LIMIT // 8:
                    self._trouble = None
            except StoreError:
                pass
        return str(self._trouble or "ok")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for a large passing file. On a Pi, /tmp may be in memory."""
        (self.folder / SCRATCH).mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder / SCRATCH) as folder:
            yield Path(folder)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.folder).free

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
            if code in DAMAGE:
                self._trouble = Damaged(str(self.path), error.orig)
            elif code in PASSING:
                self._trouble = CannotWrite(
                    f"The database cannot be written ({error.orig}). If the disk is full, free some space: "
                    "the daemon resumes by itself."
                )
            else:
                raise
            raise self._trouble from error

    def _upgrade(self, revision: str | None) -> None:
        if revision is not None:
            backup = self.folder / "backups" / f"before-upgrade-from-{revision}.db"
            backup.parent.mkdir(exist_ok=True)
            files.back_up(self.path, backup)
            log.info("Upgrading the database; it was backed up to %s", backup)
        with self.write() as session:
            schema.upgrade(session.connection())

    def _verify(self) -> None:
        try:
            files.verify(self.path)
        except Damaged as damage:
            log.error("%s", damage)
            self._trouble = damage


def _engine(path: Path, begin: str, connections: int) -> Engine:
    def connect() -> sqlite3.Connection:
        # Transactions are begun below: the driver's own begin too late for a read followed by a write.
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={WAL_LIMIT}"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    engine = create_engine("sqlite://", creator=connect, poolclass=QueuePool, pool_size=connections, max_overflow=-1)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine
