"""A model as bytes: a line with the format's name and version, then a zlib stream.

The stream holds a line of JSON and then the arrays that it lists, little-endian and in row order.
"""

import json
import math
import re
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from enose_daemon.drift.method import DriftError, State, damaged

VERSION = 2
FIRST_LINE = re.compile(rb"enose-model (\d{1,9})\n")
MAX_BYTES = 64 * 2**20
MAX_HEADER_BYTES = 2**20
TYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}


def pack(header: dict[str, Any], state: State) -> bytes:
    arrays = {name: np.asarray(value) for name, value in state.items()}
    listed = [[name, array.dtype.kind, array.shape] for name, array in arrays.items()]
    try:
        line = json.dumps({**header, "arrays": listed}, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise DriftError(f"Only labels and settings that are text, numbers or tuples can be saved ({error}).") from None
    body = b"".join([line, b"\n", *(array.astype(TYPES[array.dtype.kind]).tobytes() for array in arrays.values())])
    if len(body) > MAX_BYTES or len(line) >= MAX_HEADER_BYTES:
        raise DriftError(f"The model is too large to save: the limit is {MAX_BYTES >> 20} MiB, with 1 MiB of labels.")
    return b"enose-model %d\n" % VERSION + zlib.compress(body, 1)


def version(data: bytes) -> int:
    first = FIRST_LINE.match(data)
    if not first:
        raise DriftError("This is not an enose model file.")
    if not 1 <= int(first[1]) <= VERSION:
        raise DriftError(f"The model file has version {int(first[1])}. This enose reads 1 to {VERSION}. Upgrade enose.")
    return int(first[1])


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    version(data)
    try:
        stream = zlib.decompressobj()
        body = stream.decompress(memoryview(data)[data.index(b"\n") + 1 :], MAX_BYTES + 1)
        if len(body) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        if not stream.eof or stream.unused_data:
            raise ValueError("it does not end where it should")
        offset = body.index(b"\n", 0, MAX_HEADER_BYTES) + 1
        header, arrays = json.loads(body[:offset]), {}
        for name, kind, shape in header.pop("arrays"):
            if len(shape) > 4 or not all(isinstance(length, int) and 0 <= length <= MAX_BYTES for length in shape):
                raise ValueError("an array has an impossible shape")
            arrays[name] = np.frombuffer(body, TYPES[kind], math.prod(shape), offset).reshape(shape).copy()
            offset += arrays[name].nbytes
        if offset != len(body):
            raise ValueError("it holds more than it lists")
    except (zlib.error, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise damaged(str(error)) from None
    return header, arrays
