"""A CRC-32 for each blob. SQLite checks the structure of its pages, and nothing of what they hold.

Triggers on the writer's connection record them, and the types in store.columns check them at each read.
"""

import sqlite3
import zlib
from collections.abc import Iterator

from enose_daemon.store.columns import Checked
from enose_daemon.store.errors import Damage
from enose_daemon.store.tables import Checksum, Table


def record_on_write(database: sqlite3.Connection) -> None:
    """The triggers are temporary, so that the file stays one that any program can open."""
    _define_crc32(database)
    for table, column in _checked_columns():
        blob = f"'{table}.{column}'"
        add = f"INSERT INTO checksums SELECT NEW.rowid, {blob}, crc32(NEW.{column}) WHERE NEW.{column} IS NOT NULL;"
        remove = f"DELETE FROM checksums WHERE row_id = OLD.rowid AND blob = {blob};"
        for name, event, action in (
            ("insert", "INSERT", add),
            ("update", f"UPDATE OF {column}", remove + add),
            ("delete", "DELETE", remove),
        ):
            database.execute(
                f"CREATE TEMP TRIGGER {name}_{table}_{column} AFTER {event} ON main.{table} BEGIN {action} END"
            )


def find_damage(database: sqlite3.Connection) -> list[Damage]:
    """Reads every blob. A database of an earlier schema may lack some of the columns, or the checksums."""
    _define_crc32(database)
    if not _has_column(database, Checksum.__tablename__, "crc32"):
        return []
    found = []
    for table, column in _checked_columns():
        if _has_column(database, table, column):
            query = f"""
                SELECT {table}.rowid FROM {table} LEFT JOIN checksums ON row_id = {table}.rowid AND blob = ?
                WHERE checksums.crc32 IS NOT iif({column} IS NULL, NULL, crc32(CAST({column} AS BLOB)))"""
            blob = f"{table}.{column}"
            found += [Damage(blob, row_id) for (row_id,) in database.execute(query, [blob])]
    return found


def _checked_columns() -> Iterator[tuple[str, str]]:
    for table in Table.metadata.tables.values():
        yield from ((table.name, column.name) for column in table.columns if isinstance(column.type, Checked))


def _has_column(database: sqlite3.Connection, table: str, column: str) -> bool:
    return bool(database.execute("SELECT 1 FROM pragma_table_info(?) WHERE name = ?", [table, column]).fetchall())


def _define_crc32(database: sqlite3.Connection) -> None:
    # SQLite hands an empty blob to a function as None.
    database.create_function("crc32", 1, lambda blob: zlib.crc32(blob or b""), deterministic=True)
