"""What a drift-compensation method provides. DriftClassifier does the checks, labels, statuses and saving."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
State = Mapping[str, ArrayLike]

MAX_FEATURES = 1024


class DriftError(ValueError):
    """Bad input. The model is as it was before the call."""


@dataclass(frozen=True)
class Saved:
    """The arrays of a model file, which nobody has vouched for, and the size of the model that they belong to."""

    arrays: Mapping[str, NDArray[Any]]
    features: int
    classes: int

    def floats(self, name: str, *shape: int | None, missing: bool = False) -> Floats:
        """The array of this name and shape (None for any length). `missing` allows NaN."""
        array = self._shaped(name, shape, "f")
        if np.isinf(array).any() or (not missing and np.isnan(array).any()):
            raise damaged(f"{name} holds a value that is not a number")
        return array

    def within(self, name: str, low: float, high: float, *shape: int | None) -> Floats:
        array = self.floats(name, *shape)
        if ((array < low) | (array > high)).any():
            raise damaged(f"{name} is out of range")
        return array

    def ints(self, name: str, *shape: int | None, below: int = 2**62) -> Ints:
        array = self._shaped(name, shape, "i")
        if ((array < 0) | (array >= below)).any():
            raise damaged(f"{name} is out of range")
        return array

    def bools(self, name: str, *shape: int | None) -> Bools:
        return self._shaped(name, shape, "b")

    def _shaped(self, name: str, shape: tuple[int | None, ...], kind: str) -> NDArray[Any]:
        array = self.arrays.get(name)
        if array is None or array.dtype.kind != kind or array.ndim != len(shape):
            raise damaged(f"{name} is missing or of the wrong type")
        if any(wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)):
            raise damaged(f"{name} has the wrong size")
        return array


def damaged(why: str) -> DriftError:
    return DriftError(f"The model file is damaged: {why}. Export it again from the instrument that made it.")


class Method(ABC):
    """Arrays in, arrays out, and the same calls always give the same state.

    `x` has been checked: a run a row, at least one row, NaN where a feature was not measured. Classes are numbered
    from 0. A method that raises DriftError must not have changed. Settings are keyword arguments that JSON can hold.
    """

    def __init__(self, features_per_sensor: int) -> None:
        self.features_per_sensor = features_per_sensor

    @abstractmethod
    def fit(self, x: Floats, y: Ints) -> None:
        """Called once. Every class up to y.max() has a run."""

    @abstractmethod
    def calibrate(self, x: Floats, label: int) -> None: ...

    @abstractmethod
    def probabilities(self, x: Floats) -> Floats:
        """A row for each run, summing to 1. Changes nothing."""

    def observe(self, x: Floats) -> None:  # noqa: B027 (most published methods ignore unlabelled runs)
        pass

    def confirm(self, x: Floats, y: Ints) -> None:  # noqa: B027
        pass

    @abstractmethod
    def add_class(self, x: Floats) -> None:
        """From these runs, measured now. It gets the next number."""

    def question_value(self, x: Floats) -> Floats:
        """What a label for each run is worth. From 0.5 up, the operator is asked."""
        first, second = np.sort(self.probabilities(x), axis=1)[:, :-3:-1].T
        return np.asarray(1 - (first - second))

    def change_array(self, origin: Ints) -> None:
        """origin[j] is the old feature (not sensor) that feature j continues, or -1."""
        raise DriftError("This method cannot follow a changed array. Train it again, or use the default method.")

    @abstractmethod
    def state(self) -> State:
        """All that was learned, as float, integer and boolean arrays or scalars."""

    @abstractmethod
    def restore(self, saved: Saved) -> None:
        """Takes the place of `fit` on a new object."""
