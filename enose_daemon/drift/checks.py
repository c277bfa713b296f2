"""Callers' runs, labels and mappings as clean arrays, or a DriftError that names the fault."""

from collections.abc import Collection, Iterable
from itertools import zip_longest
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from enose_daemon.drift.method import MAX_FEATURES, DriftError, Floats, Ints
from enose_daemon.drift.space import TRANSFORMS

MAX_CLASSES = 256
# Far above any sensor's reading, and far enough below the largest float that sums of squares stay finite.
MAX_VALUE = 1e100


def runs(x: ArrayLike, features: int | None = None) -> Floats:
    """A row for each run, with NaN for masked entries."""
    try:
        given: Any = np.ma.stack(x) if isinstance(x, (list, tuple)) and any(map(np.ma.isMaskedArray, x)) else x
        values = np.asarray(given)
        if values.dtype.kind == "c":
            raise TypeError("they are complex")
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise DriftError(f"Features must be a table of numbers, with a row for each run ({error}).") from None
    if values.ndim != 2 or not values.size:
        raise DriftError(f"Features must be a table with a row for each run, and not empty; got shape {values.shape}.")
    if features is not None and values.shape[1] != features:
        raise DriftError(f"The model takes {features} features a run, but got {values.shape[1]}.")
    # One call settles the usual case, and predicting a single run takes only a dozen.
    if type(given) is np.ndarray and np.vdot(values, values) <= MAX_VALUE**2:
        return values
    sound = np.abs(values) <= MAX_VALUE
    if np.ma.is_masked(given):
        masked = np.ma.getmaskarray(given)
        values, sound = np.where(masked, np.nan, values), sound | masked
    if not sound.all():
        run, feature = np.argwhere(~sound)[0]
        raise DriftError(
            f"Feature {feature} of run {run} is {values[run, feature]}: features must be finite (within ±{MAX_VALUE})."
            " Mask one that could not be measured."
        )
    return values


def labels(y: Iterable[Any], count: int, what: str = "label") -> list[Any]:
    """Plain Python values, one for each run."""
    try:
        found = [label.item() if isinstance(label, np.generic) else label for label in y]
        set(found)
    except TypeError:
        raise DriftError(f"Give a list with one {what} (a name, a number or another hashable) for each run.") from None
    if len(found) != count or isinstance(y, str):
        raise DriftError(f"Give one {what} for each of the {count} runs, as a list; got {len(found)}.")
    if any(label != label for label in found):
        raise DriftError(f"A {what} is NaN. Leave that run out, or give it a {what}.")
    return found


def distinct(found: list[Any]) -> list[Any]:
    """Sorted, or in order of appearance if they have no order."""
    unique = list(dict.fromkeys(found))
    try:
        return sorted(unique)
    except TypeError:
        return unique


def numbered(found: list[Any], classes: list[Any]) -> Ints:
    numbers = {label: number for number, label in enumerate(classes)}
    return np.array([numbers[label] for label in found])


def each_measured(x: Floats, y: Ints, classes: list[Any]) -> None:
    unmeasured = np.setdiff1d(y, y[~np.isnan(x).all(axis=1)])
    if len(unmeasured):
        raise DriftError(f"No sensor was measured in any run of {classes[unmeasured[0]]!r}. Measure it again.")


def label_array(found: list[Any]) -> NDArray[Any]:
    plain = len({type(label) for label in found}) == 1 and isinstance(found[0], str | int | float)
    if plain and np.array(found).tolist() == found:
        return np.array(found)
    return np.fromiter(found, dtype=object, count=len(found))


def size(features: int, per_sensor: int, classes: int) -> None:
    if classes < 2:
        raise DriftError("Training needs runs of at least two classes. Measure another kind of sample.")
    if classes > MAX_CLASSES or not 0 < features <= MAX_FEATURES:
        raise DriftError(
            f"A model holds 1 to {MAX_FEATURES} features and at most {MAX_CLASSES} classes;"
            f" got {features} and {classes}."
        )
    if features % per_sensor:
        raise DriftError(f"{features} features do not divide into sensors of {per_sensor} features each.")


def transforms(given: Iterable[str], per_sensor: int) -> list[str]:
    names = list(given) if isinstance(given, Collection) else []
    if len(names) != per_sensor or any(name not in TRANSFORMS for name in names):
        raise DriftError(
            f"transforms must list one of {', '.join(TRANSFORMS)} for each of a sensor's {per_sensor} features;"
            f" got {given!r}."
        )
    return names


def mapping(origin: Iterable[int | None], sensors: int, per_sensor: int) -> Ints:
    """The old feature that each new feature continues, or -1."""
    given = list(origin) if isinstance(origin, Iterable) else []
    if not given:
        raise DriftError("The mapping must list, for each new sensor, the old sensor that it continues or None.")
    kept = [old for old in given if old is not None]
    for old in kept:
        if isinstance(old, bool) or not isinstance(old, Integral) or not 0 <= int(old) < sensors:
            raise DriftError(f"The mapping names {old!r}, but the old sensors are 0 to {sensors - 1} (None for new).")
    if len(set(kept)) < len(kept):
        raise DriftError(
            "The mapping names an old sensor twice. Only one sensor can continue it; give None for others."
        )
    first = np.array([-1 if old is None else old for old in given])[:, None]
    return np.where(first < 0, -1, first * per_sensor + np.arange(per_sensor)).ravel()


def column_names(x: Any) -> list[str] | None:
    """A DataFrame's, if they are all text."""
    names = list(getattr(x, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def same_columns(x: Any, trained: list[str]) -> None:
    """Passes a table that has no names."""
    for place, (name, expected) in enumerate(zip_longest(column_names(x) or trained, trained), 1):
        if name != expected:
            raise DriftError(
                f"Column {place} is {'missing' if name is None else repr(name)}, but in training it was"
                f" {'not there' if expected is None else repr(expected)}. Give the same columns in the same order."
            )
