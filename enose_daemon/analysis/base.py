"""What Conformity and Quantifier share: settings, input checks, masks, changed arrays and saving."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from enose_daemon.analysis.runs import ENOUGH_FEATURES, MAX_RUNS, MIN_RUNS, Runs, Training, usable
from enose_daemon.drift import checks, model_file
from enose_daemon.drift.method import Bools, DriftError, Floats, Ints, Saved, damaged

NOTHING_MEASURED = "None of the model's sensors was measured."


class Analysis(ABC):
    """`x` and `transforms` are as for DriftClassifier. Bad input raises DriftError and changes nothing."""

    kind: ClassVar[str]
    features_per_sensor: int
    transforms: list[str] | None

    def __init__(self, features_per_sensor: int = 1, transforms: Iterable[str] | None = None) -> None:
        if not isinstance(features_per_sensor, Integral) or features_per_sensor < 1:
            raise DriftError(f"features_per_sensor must be a whole number from 1 up, not {features_per_sensor!r}.")
        self.features_per_sensor = int(features_per_sensor)
        self.transforms = None if transforms is None else checks.transforms(transforms, self.features_per_sensor)
        self._trained: Training | None = None
        self._calibration: Runs | None = None

    @property
    def n_features_(self) -> int:
        return len(self._training.features)

    def change_array(self, origin: Iterable[int | None]) -> Self:
        """origin[j] is the old sensor that sensor j continues, or None for a new one, which plays no part until
        the next training. A lost sensor counts as masked."""
        features = checks.mapping(origin, self.n_features_ // self.features_per_sensor, self.features_per_sensor)
        self._check_size(len(features))
        if not self._enough(self._features[features] & (features >= 0)):
            raise DriftError("Fewer than half of the sensors that the model was trained on remain. Train it again.")
        self._trained = self._training.select(features)
        self._calibration = self._calibration and self._calibration.select(features)
        return self

    def to_bytes(self) -> bytes:
        state = {**self._training.state("training"), **self._own_state()}
        if self._calibration:
            state.update(self._calibration.state("calibration"))
        return model_file.pack({"kind": self.kind, "settings": self._settings(), "features": self.n_features_}, state)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, arrays = model_file.unpack(data)
        if header.get("kind") != cls.kind:
            raise DriftError(f"This model file is for {header.get('kind', 'identity')}, not for {cls.kind}.")
        try:
            model, features = cls(**header["settings"]), header["features"]
            model._check_size(features)
        except (ValueError, TypeError, KeyError) as error:
            raise damaged(f"its header is wrong ({error})") from None
        saved = Saved(arrays, features, 1)
        model._trained = Training.restore_with(saved, "training", model.features_per_sensor)
        if "calibration.z" in arrays:
            model._calibration = Runs.restore(saved, "calibration")
        if not model._enough(model._features):
            raise damaged("it has too few features")
        model._restore_own(saved)
        return model

    def _settings(self) -> dict[str, Any]:
        return {"features_per_sensor": self.features_per_sensor, "transforms": self.transforms}

    @abstractmethod
    def _own_state(self) -> dict[str, ArrayLike]: ...

    @abstractmethod
    def _restore_own(self, saved: Saved) -> None: ...

    @property
    def _training(self) -> Training:
        if self._trained is None:
            raise DriftError("The model has not been trained. Train it first.")
        return self._trained

    @property
    def _features(self) -> Bools:
        """A feature that the last calibration lacked is masked until the next."""
        return self._training.features & (self._calibration.features if self._calibration else True)

    def _check_size(self, features: int) -> None:
        checks.size(operator.index(features), self.features_per_sensor, classes=2)

    def _enough(self, features: Bools) -> bool:
        return bool(features.sum() >= ENOUGH_FEATURES * self._training.size)

    def _too_few(self, features: Bools) -> str:
        return f"Only {features.sum()} of the model's {self._training.size} features were measured."

    def _compress(self, x: ArrayLike) -> Floats:
        return self._training.compress(checks.runs(x, self.n_features_))

    def _by_mask(self, z: Floats) -> Iterator[tuple[Ints, Bools]]:
        """The runs that have the same features, and those features."""
        measured = ~np.isnan(z) & self._features
        rows: dict[bytes, list[int]] = {}
        for row, features in enumerate(measured):
            rows.setdefault(features.tobytes(), []).append(row)
        return ((np.array(alike), measured[alike[0]]) for alike in rows.values())

    def _training_input(
        self, x: ArrayLike, groups: Iterable[Any] | None, fewest: int = MIN_RUNS
    ) -> tuple[Floats, list[Any], Ints]:
        """The runs, their groups, and which of them have enough features to learn from."""
        runs = checks.runs(x)
        self._check_size(runs.shape[1])
        named = [None] * len(runs) if groups is None else checks.labels(groups, len(runs), "group")
        rows = np.flatnonzero(usable(runs))
        if len(rows) < fewest:
            lacking = f", and {len(runs) - len(rows)} with too few features measured" if len(rows) < len(runs) else ""
            raise DriftError(f"Training needs at least {fewest} good runs; got {len(rows)}{lacking}. Measure more.")
        _require_few(runs)
        return runs, named, rows

    def _calibration_runs(self, z: Floats, amounts: Floats) -> Runs:
        _require_few(z)
        for run, features in enumerate(~np.isnan(z)):
            if not self._enough(features):
                raise DriftError(f"Run {run + 1} cannot be used. {self._too_few(features)} Measure it again.")
        runs = Runs(z, amounts)
        if not self._enough(runs.features):
            raise DriftError(f"The runs cannot be used. {self._too_few(runs.features)} Measure them again.")
        return runs

    def _train(self, x: Floats, amounts: Floats, groups: list[Any], rows: Ints) -> Training:
        named = [groups[row] for row in rows]
        return Training.of(x[rows], amounts[rows], named, self.features_per_sensor, self.transforms)


def _require_few(runs: Floats) -> None:
    if len(runs) > MAX_RUNS:
        raise DriftError(f"A model holds at most {MAX_RUNS} runs; got {len(runs)}. Choose some of them.")
