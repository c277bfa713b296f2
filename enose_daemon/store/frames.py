"""Raw frames, packed without loss.

A version byte, the number of frames and of columns (time, phase, then each sensor), a byte a column for its
decimal places, and zlib's stream. A column of decimals is kept as the steps between whole numbers, any other as
its doubles' bits. Bytes of equal weight go together: the high ones are nearly all zero.
"""

import struct
import zlib

import numpy as np

from enose_daemon.features import Recording
from firmware_protocol import Sensor

VERSION = 1
HEADER = struct.Struct("<BIH")
MOST_DECIMALS = 9
BITS = 255


def pack(recording: Recording) -> bytes:
    columns = np.vstack([recording.seconds, recording.phases, recording.readings.T])
    decimals = np.full(len(columns), BITS, np.uint8)
    words = np.ascontiguousarray(columns).view(np.int64).copy()
    for places in range(MOST_DECIMALS + 1):
        left = np.flatnonzero(decimals == BITS)
        with np.errstate(over="ignore"):
            whole = np.rint(columns[left] * 10.0**places)
        exact = ((whole / 10.0**places == columns[left]) & (np.abs(whole) < 2**53)).all(axis=1)
        steps = np.diff(whole[exact].astype(np.int64), prepend=0)
        # Zigzag: small steps of either sign become small unsigned numbers.
        words[left[exact]], decimals[left[exact]] = (steps << 1) ^ (steps >> 63), places
    planes = words.astype("<i8").view(np.uint8).reshape(-1, 8).T.tobytes()
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    head = HEADER.pack(VERSION, len(recording), len(columns)) + decimals.tobytes()
    return head + packer.compress(planes) + packer.flush()


def unpack(packed: bytes, sensors: tuple[Sensor, ...]) -> Recording | None:
    """None if they are damaged."""
    try:
        _, frames, width = HEADER.unpack_from(packed)
        decimals = np.frombuffer(packed, np.uint8, width, HEADER.size)[:, None]
        planes = np.frombuffer(zlib.decompress(packed[HEADER.size + width :]), np.uint8)
        words = planes.reshape(8, -1).T.copy().view("<i8").reshape(width, frames)
    except (struct.error, zlib.error, ValueError):
        return None
    whole = np.cumsum((words >> 1) ^ -(words & 1), axis=1)
    columns = np.where(decimals == BITS, words.view("<f8"), whole / 10.0**decimals)
    return Recording(sensors, columns[0], columns[1].astype(np.uint8), columns[2:].T)
