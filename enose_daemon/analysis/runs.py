"""The runs that an analysis keeps. All else is derived from them, for whichever features a sample has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from enose_daemon.analysis.scatter import along_first_axis
from enose_daemon.drift.method import Bools, DriftError, Floats, Ints, Saved, State, damaged
from enose_daemon.drift.space import FURTHEST, SMALLEST_KNEE, Space, guess_transforms, mean, median, ratios, response

MIN_RUNS, MAX_RUNS = 6, 5000
# A fold is scored by a model of the other runs, of which there must be this many.
MIN_FITTED_RUNS = 2
MAX_FOLDS = 10
# Compression turns from linear to logarithmic at this share of a feature's median size,
KNEE = 0.2
# or, for a feature whose noise crosses zero, at this many times the way that it crosses.
NOISE_KNEE = 10.0
# A run counts, and an answer can be trusted, from this share of the features.
ENOUGH_FEATURES = 0.5
# Amounts are held to this range, so that their squares and ratios stay finite.
SMALLEST_AMOUNT, LARGEST_AMOUNT = 1e-30, 1e30


@dataclass(frozen=True, eq=False)
class Runs:
    """Compressed features with NaN where masked, and each run's amount (0 for conformity). Never changed."""

    z: Floats
    amounts: Floats

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __len__(self) -> int:
        return len(self.z)

    @cached_property
    def features(self) -> Bools:
        """Those that at least half of the runs measured."""
        return np.asarray(2 * np.sum(~np.isnan(self.z), axis=0) >= len(self))

    @cached_property
    def filled(self) -> Floats:
        """The runs, with each masked entry estimated from the run's other features by one principal component."""
        masked, centre = np.isnan(self.z), mean(self.z)
        filled = np.where(masked, centre, self.z)
        for _ in range(10 if masked[:, self.features].any() else 0):
            centre = filled.mean(axis=0)
            filled = np.where(masked, centre + along_first_axis(filled - centre), self.z)
        return filled

    def select(self, features: Ints) -> Self:
        return replace(self, z=np.where(features >= 0, self.z[:, features], np.nan))

    def state(self, name: str) -> State:
        return {f"{name}.z": self.z, f"{name}.amounts": self.amounts}

    @staticmethod
    def restore(saved: Saved, name: str) -> "Runs":
        z = saved.floats(f"{name}.z", None, saved.features, missing=True)
        amounts = saved.within(f"{name}.amounts", 0, LARGEST_AMOUNT, len(z))
        tiny = (amounts > 0) & (amounts < SMALLEST_AMOUNT)
        if not 0 < len(z) <= MAX_RUNS or (np.abs(z) > FURTHEST).any() or tiny.any():
            raise damaged(f"its {name} runs are out of range")
        return Runs(z, amounts)


@dataclass(frozen=True, eq=False)
class Training(Runs):
    """`groups` numbers what is left out together. `size` and `sensors` count those at training, lost ones too."""

    space: Space
    per_sensor: int
    groups: Ints
    size: int
    sensors: int

    @classmethod
    def of(
        cls, x: Floats, amounts: Floats, groups: Sequence[Any], per_sensor: int, transforms: Sequence[str] | None
    ) -> Self:
        space = _space(x, per_sensor, transforms or guess_transforms(x, per_sensor))
        z = np.where(space.used, space(x), np.nan)
        sensors = int(space.used.reshape(-1, per_sensor).any(axis=1).sum())
        return cls(z, amounts, space, per_sensor, _numbered(groups), int(space.used.sum()), sensors)

    @property
    def by_group(self) -> bool:
        return len(np.unique(self.groups)) < len(self)

    def folds(self) -> Iterator[Bools]:
        """The runs that are left out together."""
        fold = self.groups % MAX_FOLDS
        return (fold == number for number in np.unique(fold))

    def columns(self, features: Bools) -> Ints:
        return np.flatnonzero(features) % self.per_sensor

    def compress(self, x: Floats) -> Floats:
        return np.where(self.features, self.space(x), np.nan)

    def select(self, features: Ints) -> Self:
        return replace(super().select(features), space=self.space.select(features))

    def state(self, name: str) -> State:
        own: State = {"groups": self.groups, "size": self.size, "sensors": self.sensors}
        return {**super().state(name), **self.space.state(), **own}

    @classmethod
    def restore_with(cls, saved: Saved, name: str, per_sensor: int) -> Self:
        runs, space = Runs.restore(saved, name), Space.restore(saved)
        groups, size = saved.ints("groups", len(runs), below=len(runs)), int(saved.ints("size"))
        if len(space.knee) != saved.features or not 0 < runs.features.sum() <= size:
            raise damaged("its training runs do not fit its size")
        if not _can_leave_out(groups):
            raise damaged("its groups cannot be left out")
        return cls(runs.z, runs.amounts, space, per_sensor, groups, size, int(saved.ints("sensors", below=size + 1)))


def usable(x: Floats) -> Bools:
    """The runs that have enough of the features that runs commonly have: those of a quarter of them."""
    measured = ~np.isnan(x)
    common = 4 * measured.sum(axis=0) >= max(measured.any(axis=1).sum(), 1)
    return np.asarray(measured[:, common].sum(axis=1) > ENOUGH_FEATURES * common.sum())


def _numbered(groups: Sequence[Any]) -> Ints:
    """A run with no group is a group of its own. So is every run, if the groups cannot be left out."""
    numbers: dict[tuple[bool, Any], int] = {}
    keys = ((group is None, run if group is None else group) for run, group in enumerate(groups))
    numbered = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    return numbered if _can_leave_out(numbered) else np.arange(len(groups))


def _can_leave_out(groups: Ints) -> bool:
    return bool(len(groups) - np.bincount(groups % MAX_FOLDS).max() >= MIN_FITTED_RUNS)


def _space(x: Floats, per_sensor: int, transforms: Sequence[str]) -> Space:
    """Not standardised, so that a difference is a logarithm of a ratio.

    A feature that was always 0 stays in, with the knee of its column: a spoiled product may be what moves it.
    """
    relative = ratios(x, transforms)
    u = response(x, relative)
    size = median(np.where(u == 0, np.nan, np.abs(u)))
    if not size.any():
        raise DriftError("No sensor responded in any of the training runs. Check the sample and the pump.")
    by_sensor = np.where(size > 0, size, np.nan).reshape(-1, per_sensor)
    size = np.where(size > 0, size, np.resize(median(by_sensor), len(size)))
    crossing = -np.quantile(np.nan_to_num(u) * np.where(median(u) < 0, -1, 1), 0.1, axis=0)
    knee = np.maximum(KNEE * size, np.minimum(NOISE_KNEE * crossing, NOISE_KNEE * size))
    used = 2 * np.sum(~np.isnan(x), axis=0) >= len(x)
    return Space(relative, np.where(knee > 0, np.maximum(knee, SMALLEST_KNEE), 1), np.zeros(len(size)), 1.0 * used)
