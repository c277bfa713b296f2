"""Column types for what SQLite has no type of its own for."""

import zlib
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import (
    JSON,
    ColumnElement,
    DateTime,
    Dialect,
    LargeBinary,
    TypeDecorator,
    cast,
    column,
    func,
    select,
    table,
    type_coerce,
)

from enose_daemon.features import Flag, Floats
from enose_daemon.store.errors import Damage
from firmware_protocol import Sensor

T = TypeVar("T")

CHECKSUMS = table("checksums", column("row_id"), column("blob"), column("crc32"))
# Who is told of a damaged blob, and gives its true bytes if they can be had.
# It is by dialect, as that is all that a type is told of its engine.
ON_DAMAGE = WeakKeyDictionary[Dialect, Callable[[Damage], bytes | None]]()


class Moment(TypeDecorator[datetime]):
    """UTC. A time with no zone is taken as local."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Checked(TypeDecorator[T]):
    """A blob that is compared with its checksum whenever it is read."""

    impl = LargeBinary

    def column_expression(self, selected: Any) -> ColumnElement[T]:
        """The blob's name, its row's id and its checksum on one line, and then the blob."""
        (stored,) = selected.base_columns
        name = f"{stored.table.name}.{stored.name}"
        row_id = selected.table.corresponding_column(*stored.table.primary_key)
        checksum = select(CHECKSUMS.c.crc32).where(CHECKSUMS.c.row_id == row_id, CHECKSUMS.c.blob == name)
        line = func.printf(f"{name} %d %s\n", row_id, checksum.correlate(selected.table).scalar_subquery())
        return type_coerce(cast(line.op("||")(func.ifnull(selected, "")), LargeBinary), self)

    def process_result_value(self, value: Any, dialect: Dialect) -> T | None:
        line, _, content = value.partition(b"\n")
        name, row_id, checksum = line.split(b" ", 2)
        if not checksum and not content:
            return None
        if checksum == b"%d" % zlib.crc32(content):
            return self.decode(content)
        recovered = ON_DAMAGE[dialect](Damage(name.decode(), int(row_id)))
        return self.placeholder(len(content)) if recovered is None else self.decode(recovered)

    def decode(self, content: bytes) -> T:
        raise NotImplementedError

    def placeholder(self, size: int) -> T:
        """What stands for a damaged blob that cannot be had again."""
        raise NotImplementedError


class Bytes(Checked[bytes]):
    """Empty if it is damaged."""

    cache_ok = True

    def decode(self, content: bytes) -> bytes:
        return content

    def placeholder(self, size: int) -> bytes:
        return b""


class _DamagedVector(np.ndarray[Any, Any]):
    pass


def is_damaged(vector: Floats | None) -> bool:
    return isinstance(vector, _DamagedVector)


def doubles(vector: Floats) -> bytes:
    return np.asarray(vector, "<f8").tobytes()


class Vector(Checked[Floats]):
    """Little-endian doubles. All NaN if it is damaged, and `is_damaged` tells that from values that are missing."""

    cache_ok = True

    def process_bind_param(self, value: Floats | None, dialect: Dialect) -> bytes | None:
        return None if value is None else doubles(value)

    def decode(self, content: bytes) -> Floats:
        return np.frombuffer(content, "<f8")

    def placeholder(self, size: int) -> Floats:
        return np.full(size // 8, np.nan).view(_DamagedVector)

    def compare_values(self, x: Any, y: Any) -> bool:
        return x is y


class Sensors(TypeDecorator[tuple[Sensor, ...]]):
    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: tuple[Sensor, ...] | None, dialect: Dialect) -> Any:
        return [asdict(sensor) for sensor in value or ()]

    def process_result_value(self, value: Any, dialect: Dialect) -> tuple[Sensor, ...]:
        return tuple(Sensor(**sensor) for sensor in value or ())


class Flags(TypeDecorator[tuple[Flag, ...]]):
    impl = JSON
    cache_ok = True

    def process_result_value(self, value: Any, dialect: Dialect) -> tuple[Flag, ...]:
        return tuple(Flag(*flag) for flag in value or ())
