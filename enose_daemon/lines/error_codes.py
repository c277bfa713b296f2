"""Which numbers are no readings, but a driver's way to say that it has none."""

import numpy as np
from numpy.typing import NDArray

# The ends of the integer types. Sensirion's drivers print them scaled, and 32-bit floats round them up.
_TYPE_LIMITS = [
    *((2**bits - 1) / scale for bits in (15, 16) for scale in (1, 10, 100)),
    *(2.0**bits + offset for bits in (24, 31, 32, 63, 64) for offset in (-1, 0)),
    *(-(2.0**bits) + offset for bits in (7, 15, 31) for offset in (0, 1)),
    65534,
]
_NINES = [sign * (10**digits - 1) / scale for sign in (1, -1) for digits in range(3, 11) for scale in (1, 10, 100)]
_NEGATIVES = [-1, -9, -99, -100, -200, -273.15, -1000, -10000]
_CANDIDATES = np.unique([code for code in _TYPE_LIMITS + _NINES + _NEGATIVES if not 0 < code < 300])
# A bench meter's overload is 9.9e37, and the largest 32-bit float 3.4e38.
_OVERFLOW = 1e30
_NEIGHBOURS = 4


def find_error_codes(readings: NDArray[np.float64]) -> NDArray[np.bool_]:
    """True where a value is an error code. `readings` is one channel, or has a column for each.

    A code is a value of a kind that drivers use, such as 65535, −200 or 9999, which also stands far from all of its
    channel's other values. So a sensor that climbs to 65535 has saturated, and one that passes 999 has read 999.
    """
    columns = readings[:, None] if readings.ndim == 1 else readings
    suspect = may_be_error_code(columns)
    for column in np.flatnonzero(suspect.any(axis=0)):
        values = columns[:, column]
        ordinary = np.unique(values[~suspect[:, column] & np.isfinite(values)])
        codes = [code for code in np.unique(values[suspect[:, column]]) if _stands_apart(code, ordinary)]
        suspect[:, column] = np.isin(values, codes)
    return suspect.reshape(readings.shape)


def may_be_error_code(readings: NDArray[np.float64]) -> NDArray[np.bool_]:
    nearest = _CANDIDATES[np.searchsorted(_CANDIDATES[:-1], readings)]
    return np.asarray((nearest == readings) | (np.abs(readings) >= _OVERFLOW))


def _stands_apart(code: float, ordinary: NDArray[np.float64]) -> bool:
    """`ordinary` is sorted. The gap must be wide beside both the nearest values' size and their spacing."""
    if not len(ordinary):
        # A channel that rests at −1 or 999 may well be reading that.
        return code <= -99 or code >= 9999
    if ordinary[0] < code < ordinary[-1]:
        return False
    nearest = ordinary[:_NEIGHBOURS] if code < ordinary[0] else ordinary[: -_NEIGHBOURS - 1 : -1]
    gap, spacing = abs(code - nearest[0]), abs(nearest[-1] - nearest[0])
    if code < 0 < ordinary[0] and code != -1:
        return True
    return bool(gap > max(2 * spacing, abs(nearest[0]) / 4, 1))
