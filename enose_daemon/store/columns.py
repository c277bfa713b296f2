"""Column types for what SQLite has no type of its own for."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import JSON, DateTime, Dialect, LargeBinary, TypeDecorator

from enose_daemon.features import Flag, Floats
from firmware_protocol import Sensor


class Moment(TypeDecorator[datetime]):
    """UTC. A time with no zone is taken as local."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Vector(TypeDecorator[Floats]):
    """Little-endian doubles."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Floats | None, dialect: Dialect) -> bytes | None:
        return None if value is None else np.asarray(value, "<f8").tobytes()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Floats | None:
        return None if value is None else np.frombuffer(value, "<f8")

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
