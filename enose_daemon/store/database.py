"""One writer and any number of short readers, on a SQLite file that survives a power cut."""

import logging
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Engine, QueuePool, create_engine, event, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from enose_daemon.config import DATABASE
from enose_daemon.store import checksums, files, recovery, schema
from enose_daemon.store.columns import ON_DAMAGE
from enose_daemon.store.errors import CannotWrite, Damage, Damaged, DamagedBlobs, StoreError, describe

log = logging.getLogger(__name__)

SCRATCH = "scratch"
WAL_LIMIT = 8 * 2**20
# The system caches the file too. SQLite's own 2 MiB for each connection would only fill slowly, over weeks of runs.
CACHE_KIB = 256
PRAGMAS = {
    "journal_mode": "WAL",
    "synchronous": "FULL",
    "journal_size_limit": WAL_LIMIT,
    "cache_size": -CACHE_KIB,
    "foreign_keys": "ON",
}
# A database too large to verify in this time is verified beside the daemon's work instead.
VERIFY_AT_START_S = 0.1
# Only another program can lock the database. Callers wait behind one try and their own, and some give up after 5 s.
BUSY_TIMEOUT_S = 2.0
DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
# With less room than this no run is begun, so that a sample is not spent on a run that cannot be stored.
LEAST_FREE_BYTES = 2**20
# A temporary view goes before the table of its name.
WITHOUT_PENDING_IMPORT = """
    CREATE TEMP VIEW runs AS SELECT * FROM main.runs WHERE id NOT BETWEEN
    (SELECT coalesce(min(first_id), 0) FROM pending_imports) AND (SELECT coalesce(max(last_id), 0) FROM pending_imports)
"""


class Store:
    """`on_damage` is called when a damaged blob is first found, perhaps in the middle of a read or a write."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / DATABASE
        # Counts commits, so that a reader can tell whether what it remembers is still true.
        self.commits = 0
        # The blobs that were found damaged since the start, and those that were then repaired.
        self.damaged: frozenset[Damage] = frozenset()
        self.repaired: frozenset[Damage] = frozenset()
        self.on_damage: Callable[[], object] = lambda: None
        self._noting = threading.Lock()
        self._failure: StoreError | None = None
        self._writing = threading.Lock()
        # One import at a time. See staging.py for how a large one is hidden until it is whole.
        self.importing = threading.Lock()
        self.hides_pending_import = False
        with ExitStack() as opened:
            self._lock = opened.enter_context(files.claim(folder))
            opened.callback(files.restore_ownership, folder)
            revision = files.revision_of(self.path)
            verified = revision is None or self._verify(VERIFY_AT_START_S)
            shutil.rmtree(folder / SCRATCH, ignore_errors=True)
            self._writer = _engine(self.path, "BEGIN IMMEDIATE", connections=1)
            self._readers = _engine(self.path, "BEGIN", connections=4)
            self._hiding_readers = _engine(self.path, "BEGIN", connections=2)
            event.listen(self._hiding_readers, "connect", lambda opened, _: opened.execute(WITHOUT_PENDING_IMPORT))
            event.listen(self._writer, "connect", lambda connection, _: self._record_checksums(connection))
            for engine in (self._writer, self._readers, self._hiding_readers):
                ON_DAMAGE[engine.dialect] = self._recover
                opened.callback(ON_DAMAGE.pop, engine.dialect)
            opened.callback(self._hiding_readers.dispose)
            opened.callback(self._writer.dispose)
            opened.callback(self._readers.dispose)
            if revision is None:
                self._create()
            elif revision != schema.revisions()[-1]:
                self._upgrade(revision)
            # A new or restored database changes to its write-ahead log here, before readers could hold that up.
            with self._translating_errors():
                self._writer.connect().close()
            self.close = opened.pop_all().close
        if not verified:
            threading.Thread(target=self._verify_behind, name="verify", daemon=True).start()

    def announce(self, url: str) -> None:
        """Tell commands that are given this folder where its daemon listens."""
        # On a full disk the daemon is still of use, and commands still find it at the configured port.
        with suppress(OSError):
            self._lock.write(url.encode())

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Keep it short: an open read stops the write-ahead log from being folded back."""
        readers = self._hiding_readers if self.hides_pending_import else self._readers
        with self._translating_errors(), Session(readers) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """All or nothing, and on the disk when it returns."""
        with self._writing, self._translating_errors():
            if isinstance(self._failure, Damaged):
                raise StoreError(str(self._failure))
            with Session(self._writer, expire_on_commit=False) as session, session.begin():
                yield session
            self.commits += 1

    def health(self) -> str:
        """`ok`, or why nothing can be stored. After a failed write it tries one, to see if that is over."""
        if isinstance(self._failure, CannotWrite):
            with suppress(StoreError):
                with self.write() as session:
                    session.execute(text("PRAGMA user_version = 0"))
                self._record_failure(None)
        if self._failure is None and self.free_bytes() < LEAST_FREE_BYTES:
            return str(CannotWrite.because("the disk is full"))
        return str(self._failure or "ok")

    def note_damage(self, found: Sequence[Damage]) -> None:
        with self._noting:
            new = sorted(set(found) - self.damaged)
            self.damaged = self.damaged.union(new)
        if new:
            log.error("%s has damage in %s", self.path, describe(new))
            self.on_damage()

    def repair(self) -> None:
        """Put right the damaged blobs that can be had again. Reads do not wait for this."""
        for damage in sorted(self.damaged):
            with self.read() as session:
                if not recovery.can_repair(session, damage):
                    continue
            with self.write() as session:
                recovery.repair(session, damage)
            with self._noting:
                self.damaged, self.repaired = self.damaged - {damage}, self.repaired | {damage}
            log.warning("Repaired %s", damage)

    def back_up(self, target: Path) -> list[Damage]:
        self.note_damage(found := files.back_up(self.path, target))
        return found

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for a large temporary file. On a Pi, /tmp may be in memory."""
        (self.folder / SCRATCH).mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder / SCRATCH) as folder:
            yield Path(folder)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.folder).free

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if (code := files.code_of(error.orig)) not in DAMAGE | files.TRANSIENT_ERRORS:
                raise
            failure = Damaged(str(self.path), error.orig) if code in DAMAGE else CannotWrite.because(error.orig)
            self._record_failure(failure)
            raise failure from error

    def _record_failure(self, failure: StoreError | None) -> None:
        """Damage is final."""
        if not isinstance(self._failure, Damaged):
            if isinstance(failure, Damaged):
                log.error("%s", failure)
            self._failure = failure

    def _create(self) -> None:
        with files.creating(self.folder) as path:
            # With no write-ahead log, all that is committed is in the one file that is then renamed.
            self._migrate(path, journal_mode="DELETE")
        log.info("Started a new lab in %s", self.folder)

    def _upgrade(self, revision: str) -> None:
        backup = self.folder / files.BACKUPS / f"before-upgrade-from-{revision}.db"
        backup.parent.mkdir(exist_ok=True)
        self.back_up(backup)
        log.info("Upgrading the database; it was backed up to %s", backup)
        self._migrate(self.path)

    def _migrate(self, path: Path, **pragmas: str) -> None:
        # SQLite alters a table by making it anew, which enforced foreign keys would refuse halfway.
        engine = _engine(path, "BEGIN IMMEDIATE", connections=1, foreign_keys="OFF", **pragmas)
        try:
            with self._translating_errors(), engine.begin() as connection:
                schema.upgrade(connection)
                if orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                    raise ValueError(f"rows of {orphan[0]} would refer to nothing")
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(
                f"{self.path} could not be upgraded ({error}). It is as it was: go back to the previous enose."
            ) from error
        finally:
            engine.dispose()

    def _record_checksums(self, connection: sqlite3.Connection) -> None:
        try:
            checksums.record_on_write(connection)
        except sqlite3.OperationalError as error:
            if files.code_of(error) in files.TRANSIENT_ERRORS:
                raise
            raise Damaged(str(self.path), error) from error

    def _recover(self, damage: Damage) -> bytes | None:
        self.note_damage([damage])
        with self.read() as session:
            return recovery.recomputed(session, damage)

    def _verify(self, *seconds: float) -> bool:
        try:
            return files.verify(self.path, *seconds)
        except DamagedBlobs as error:
            self.note_damage(error.found)
            return True

    def _verify_behind(self) -> None:
        try:
            self._verify()
        except StoreError as failure:
            self._record_failure(failure)


def _engine(path: Path, begin: str, connections: int, **pragmas: str) -> Engine:
    def connect() -> sqlite3.Connection:
        # Transactions are begun below: the driver's own begin too late for a read followed by a write.
        connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
        for name, value in (PRAGMAS | pragmas).items():
            connection.execute(f"PRAGMA {name} = {value}")
        return connection

    engine = create_engine("sqlite://", creator=connect, poolclass=QueuePool, pool_size=connections, max_overflow=-1)
    # A listener for "begin" would do, but any listener slows every statement of its engine.
    engine.dialect.do_begin = lambda dbapi_connection: dbapi_connection.execute(begin)  # type: ignore[method-assign]
    return engine
