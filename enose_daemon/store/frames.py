"""Raw frames, packed without loss.

A version byte, the number of frames and of columns (time, phase, then each sensor), a byte a column for its
decimal places, and zlib's stream. A column of decimals is kept as the steps between whole numbers, any other as
its doubles' bits. Bytes of equal weight go together, as a plane: the high ones are nearly all zero.

Both ways work on a few columns at a time and keep no plane of zeros, so a long run needs little memory beside itself.
"""

import struct
import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats, Recording
from firmware_protocol import Sensor

VERSION = 1
HEADER = struct.Struct("<BIH")
MOST_DECIMALS = 9
BITS = 255
BLOCK_VALUES = 2**17
PIECE_BYTES = 2**16

Bytes = NDArray[np.uint8]


def pack(recording: Recording) -> bytes:
    frames, width = len(recording), len(recording.sensors) + 2
    every_column = [recording.seconds, recording.phases, *recording.readings.T]
    decimals, blocks = np.empty(width, np.uint8), []
    for columns in _blocks(frames, width):
        words, decimals[columns] = _words(np.array(every_column[columns], dtype=float))
        planes = words.astype("<i8").view(np.uint8).reshape(-1, 8).T
        blocks.append((words.size, [plane.tobytes() if plane.any() else None for plane in planes]))
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    parts = [HEADER.pack(VERSION, frames, width), decimals.tobytes()]
    for weight in range(8):
        for size, kept in blocks:
            parts.append(packer.compress(kept[weight] or bytes(size)))
            kept[weight] = None
    return b"".join([*parts, packer.flush()])


def unpack(packed: bytes, sensors: tuple[Sensor, ...], most: int | None = None) -> Recording | None:
    """Evenly thinned if there are more than `most` frames. None if they are damaged."""
    try:
        _, frames, width = HEADER.unpack_from(packed)
        decimals = np.frombuffer(packed, np.uint8, width, HEADER.size)[:, None]
        blocks = _blocks(frames, width)
        sizes = [(columns.stop - columns.start) * frames for columns in blocks]
        pieces = _inflated(memoryview(packed)[HEADER.size + width :], sizes * 8)
        planes = [piece if piece.any() else None for piece in pieces]
    except (struct.error, zlib.error, ValueError):
        return None
    step = thinning(frames, most)
    table = np.empty((width, len(range(0, frames, step))))
    for index, (columns, size) in enumerate(zip(blocks, sizes, strict=True)):
        word_bytes = np.zeros((size, 8), np.uint8)
        for weight in range(8):
            place = weight * len(blocks) + index
            if (plane := planes[place]) is not None:
                word_bytes[:, weight], planes[place] = plane, None
        words, places = word_bytes.view("<i8").reshape(columns.stop - columns.start, frames), decimals[columns]
        whole = np.cumsum((words >> 1) ^ -(words & 1), axis=1)[:, ::step]
        table[columns] = np.where(places == BITS, words.view("<f8")[:, ::step], whole / 10.0**places)
    return Recording(sensors, table[0], table[1].astype(np.uint8), table[2:].T)


def thinning(frames: int, most: int | None) -> int:
    """The step between the frames that are kept, if there may be `most` of them."""
    return (frames - 1) // most + 1 if most and frames else 1


def _blocks(frames: int, width: int) -> list[slice]:
    columns = max(BLOCK_VALUES // max(frames, 1), 1)
    return [slice(first, min(first + columns, width)) for first in range(0, width, columns)]


def _words(columns: Floats) -> tuple[NDArray[np.int64], Bytes]:
    """A word for each value, and each column's decimal places."""
    decimals, words = np.full(len(columns), BITS, np.uint8), columns.view(np.int64).copy()
    for places in range(MOST_DECIMALS + 1):
        if not len(left := np.flatnonzero(decimals == BITS)):
            break
        with np.errstate(over="ignore"):
            whole = np.rint(columns[left] * 10.0**places)
        exact = ((whole / 10.0**places == columns[left]) & (np.abs(whole) < 2**53)).all(axis=1)
        steps = np.diff(whole[exact].astype(np.int64), prepend=0)
        # Zigzag: small steps of either sign become small unsigned numbers.
        words[left[exact]], decimals[left[exact]] = (steps << 1) ^ (steps >> 63), places
    return words, decimals


def _inflated(stream: memoryview, sizes: list[int]) -> Iterator[Bytes]:
    """The stream in pieces of these sizes. Raises ValueError unless it holds exactly that much."""
    inflater, offset = zlib.decompressobj(), 0

    def read(size: int) -> bytes:
        nonlocal offset
        found = b""
        while len(found) < size and not inflater.eof:
            # zlib copies whatever input is left over, so it is given little at a time.
            if not (data := inflater.unconsumed_tail):
                data, offset = bytes(stream[offset : offset + PIECE_BYTES]), offset + PIECE_BYTES
            more = inflater.decompress(data, size - len(found))
            if not (data or more):
                raise ValueError("the stream is cut off")
            found += more
        return found

    for size in sizes:
        if len(piece := read(size)) < size:
            raise ValueError("the stream is too short")
        yield np.frombuffer(piece, np.uint8)
    if read(1):
        raise ValueError("the stream is too long")
