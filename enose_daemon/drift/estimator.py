"""What scikit-learn asks of an estimator. It is imported only when it calls."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from enose_daemon.drift import checks


class Estimator(ABC):
    """Works in `clone`, `Pipeline`, `cross_val_score` and `GridSearchCV`."""

    _estimator_type = "classifier"

    @abstractmethod
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as they were given."""

    @abstractmethod
    def set_params(self, **params: Any) -> Self: ...

    @abstractmethod
    def predict(self, x: ArrayLike) -> NDArray[Any]: ...

    def score(self, x: ArrayLike, y: Iterable[Any], sample_weight: ArrayLike | None = None) -> float:
        """The share of labels that are right, whatever their status."""
        given = self.predict(x).tolist()
        right = [label == truth for label, truth in zip(given, checks.labels(y, len(given)), strict=True)]
        return float(np.average(right, weights=None if sample_weight is None else np.asarray(sample_weight, float)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.get_params().items())})"
