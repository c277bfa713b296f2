"""The public classifier: input checks, labels, statuses and saving, once for every method."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from enose_daemon.drift import checks, model_file
from enose_daemon.drift.answers import CONFIDENT, Answer, Drift, Verdict
from enose_daemon.drift.method import Bools, DriftError, Floats, Ints, Method, Saved, damaged
from enose_daemon.drift.published import METHODS
from enose_daemon.drift.tracking import Tracking

# Goes up when the same runs would give another model. The daemon rebuilds a model of an earlier version.
ALGORITHM_VERSION = 1
DEFAULT_METHOD = "tracking"
METHOD_NAMES = (DEFAULT_METHOD, *METHODS)
WORTH_ASKING = 0.5


class DriftClassifier:
    """Tells smells apart while the sensors drift. docs/method.md has the equations.

    `x` has a row for each run, and a sensor's features are adjacent columns. A feature that could not be measured
    is a masked entry of a `numpy.ma` array. Bad input raises DriftError and changes nothing.

    `transforms` says what each of a sensor's columns holds: "ratio" for (Rs−R0)/R0, or "change" for any other
    response. With None, each column's is guessed from the training runs.

    A published method gives the labels and probabilities. The default one then runs beside it, for what the papers
    do not have: "unknown", the guard on calibration and the drift measure.
    """

    features_per_sensor: int
    method: str
    transforms: list[str] | None
    settings: dict[str, Any]
    classes_: NDArray[Any]
    n_features_: int
    _tracking: Tracking
    _method: Method

    def __init__(
        self,
        features_per_sensor: int = 1,
        method: str = DEFAULT_METHOD,
        transforms: Iterable[str] | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(features_per_sensor, Integral) or features_per_sensor < 1:
            raise DriftError(f"features_per_sensor must be a whole number from 1 up, not {features_per_sensor!r}.")
        if method not in METHOD_NAMES:
            raise DriftError(f"There is no method {method!r}. Choose from {', '.join(METHOD_NAMES)}.")
        self.features_per_sensor = int(features_per_sensor)
        self.method = method
        self.transforms = None if transforms is None else checks.transforms(transforms, self.features_per_sensor)
        self.settings = settings
        self._tracking, self._method = self._untrained()
        self._numbers: dict[Any, int] = {}

    def fit(self, x: ArrayLike, y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        """Forgets all and learns from labelled runs. `groups` (bottles, days) is checked but changes no answer."""
        runs = checks.runs(x)
        labels = checks.labels(y, len(runs))
        if groups is not None:
            checks.labels(groups, len(runs), "group")
        classes = checks.distinct(labels)
        checks.size(runs.shape[1], self.features_per_sensor, len(classes))
        numbers = {label: number for number, label in enumerate(classes)}
        numbered = np.array([numbers[label] for label in labels])
        for number in np.setdiff1d(numbered, numbered[~np.isnan(runs).all(axis=1)]):
            raise DriftError(f"No sensor was measured in any run of {classes[number]!r}. Measure it again.")
        tracking, method = self._untrained()
        for part in dict.fromkeys((method, tracking)):
            part.fit(runs, numbered)
        self._tracking, self._method = tracking, method
        self._name(classes, runs.shape[1])
        return self

    def calibrate(self, x: ArrayLike, label: Any) -> Self:
        """Starts a new period from runs of one class. It obeys: ask `check_calibration` first."""
        runs, number = self._runs(x), self._number(label)
        for part in self._parts:
            part.calibrate(runs, number)
        return self

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        best: Ints = self.predict_proba(x).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, x: ArrayLike) -> Floats:
        return self._method.probabilities(self._runs(x))

    def assess(self, x: ArrayLike) -> list[Answer]:
        """Each run's label, and whether to trust it."""
        runs, classes, answers = self._runs(x), list(self._numbers), []
        for row, (status, reason) in zip(self._method.probabilities(runs), self._tracking.doubts(runs), strict=True):
            first, second = np.argsort(-row, kind="stable")[:2]
            if status == "ok" and row[first] < CONFIDENT:
                status, reason = "uncertain", f"It may also be {classes[second]}."
            answers.append(Answer(classes[first], float(row[first]), status, row, reason))
        return answers

    def observe(self, x: ArrayLike) -> Self:
        """Learns from runs that nobody labelled. Unknown ones count towards `drift` and teach nothing."""
        runs = self._runs(x)
        if self._method is not self._tracking:
            known = runs[[status != "unknown" for status, _ in self._tracking.doubts(runs)]]
            if len(known):
                self._method.observe(known)
        self._tracking.observe(runs)
        return self

    def question_value(self, x: ArrayLike) -> Floats:
        """What a label for each run would be worth, from 0 up."""
        return self._method.question_value(self._runs(x))

    def needs_label(self, x: ArrayLike) -> Bools:
        return self.question_value(x) >= WORTH_ASKING

    def confirm(self, x: ArrayLike, y: Iterable[Any]) -> Self:
        """Learns at once from the operator's answers."""
        runs = self._runs(x)
        numbered = np.array([self._number(label) for label in checks.labels(y, len(runs))])
        for part in self._parts:
            part.confirm(runs, numbered)
        return self

    def change_array(self, origin: Iterable[int | None]) -> Self:
        """origin[j] is the old sensor that sensor j continues, or None for a new one."""
        self._require_training()
        features = checks.mapping(origin, self.n_features_ // self.features_per_sensor, self.features_per_sensor)
        checks.size(len(features), self.features_per_sensor, len(self._numbers))
        for part in self._parts:
            part.change_array(features)
        self.n_features_ = len(features)
        return self

    def check_calibration(self, x: ArrayLike, label: Any) -> Verdict:
        """Whether these can be runs of `label` on drifted sensors."""
        return self._tracking.check_calibration(self._runs(x), self._number(label), list(map(str, self._numbers)))

    def enough_references(self, x: ArrayLike, label: Any) -> bool:
        """Whether one more reference run would add little to these."""
        return self._tracking.enough_references(self._runs(x), self._number(label))

    def drift(self) -> Drift:
        """Whether the runs observed since the last calibration call for another."""
        self._require_training()
        return self._tracking.drift()

    def coordinates(self, x: ArrayLike) -> Floats:
        """The runs in the model's compressed, standardised space, with 0 for a masked feature."""
        return self._tracking.coordinates(self._runs(x))

    def to_bytes(self) -> bytes:
        self._require_training()
        header = {
            "method": self.method,
            "transforms": self.transforms,
            "settings": self.settings,
            "features_per_sensor": self.features_per_sensor,
            "features": self.n_features_,
            "classes": list(self._numbers),
        }
        state = {f"{i}.{name}": value for i, part in enumerate(self._parts) for name, value in part.state().items()}
        return model_file.pack(header, state)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, arrays = model_file.unpack(data)
        try:
            model = cls(header["features_per_sensor"], header["method"], header.get("transforms"), **header["settings"])
            features, classes = header["features"], [_hashable(label) for label in header["classes"]]
            checks.size(features, model.features_per_sensor, len(classes))
            if not isinstance(features, int) or len(set(classes)) < len(classes):
                raise ValueError("its classes or its size make no sense")
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise damaged(f"its header is wrong ({error})") from None
        for i, part in enumerate(model._parts):
            own = {name[2:]: array for name, array in arrays.items() if str(name).startswith(f"{i}.")}
            part.restore(Saved(own, features, len(classes)))
        model._name(classes, features)
        return model

    @property
    def _parts(self) -> Iterable[Method]:
        # The method first: only a published one can refuse, and then nothing has changed.
        return dict.fromkeys((self._method, self._tracking))

    def _untrained(self) -> tuple[Tracking, Method]:
        try:
            if self.method == DEFAULT_METHOD:
                tracking = Tracking(self.features_per_sensor, self.transforms, **self.settings)
                return tracking, tracking
            published = METHODS[self.method](self.features_per_sensor, **self.settings)
            return Tracking(self.features_per_sensor, self.transforms), published
        except TypeError as error:
            raise DriftError(f"Wrong settings for the method {self.method}: {error}.") from None

    def _name(self, classes: list[Any], features: int) -> None:
        self.classes_, self.n_features_ = checks.label_array(classes), features
        self._numbers = {label: number for number, label in enumerate(classes)}

    def _require_training(self) -> None:
        if not self._numbers:
            raise DriftError("The model has not been trained. Train it first.")

    def _runs(self, x: ArrayLike) -> Floats:
        self._require_training()
        return checks.runs(x, self.n_features_)

    def _number(self, label: Any) -> int:
        (label,) = checks.labels([label], 1)
        if label not in self._numbers:
            raise DriftError(f"The model has no class {label!r}. It knows {', '.join(map(repr, self._numbers))}.")
        return self._numbers[label]


def _hashable(label: Any) -> Any:
    """JSON turns a tuple into a list."""
    return tuple(map(_hashable, label)) if isinstance(label, list) else label
