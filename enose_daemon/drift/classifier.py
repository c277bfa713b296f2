"""The public classifier: input checks, labels, statuses and saving, once for every method."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from enose_daemon.drift import checks, migration, model_file
from enose_daemon.drift.answers import Answer, Drift, NextStep, Verdict, Verification
from enose_daemon.drift.estimator import Estimator
from enose_daemon.drift.method import Bools, DriftError, Floats, Ints, Method, Saved, damaged
from enose_daemon.drift.published import METHODS
from enose_daemon.drift.tracking import Tracking

# Goes up when the same runs would give another model. The daemon rebuilds a model of an earlier version.
ALGORITHM_VERSION = 2
DEFAULT_METHOD = "tracking"
METHOD_NAMES = (DEFAULT_METHOD, *METHODS)
WORTH_ASKING = 0.5


class DriftClassifier(Estimator):
    """Tells smells apart while the sensors drift. docs/method.md has the equations.

    `x` has a row for each run, and a sensor's features are adjacent columns. A feature that could not be measured
    is a masked entry of a `numpy.ma` array. Bad input raises DriftError and changes nothing.

    `transforms` says what each of a sensor's columns holds: "ratio" for (Rs−R0)/R0, or "change" for any other
    response. With None, each column's is guessed from the training runs.

    With `learn_from_samples=False`, only labelled runs move the classes, and `observe` just watches for drift.

    A published method gives the labels and probabilities. The default one then runs beside it, for what the papers
    do not have: the statuses, the guard on calibration and the drift measure.
    """

    features_per_sensor: int
    method: str
    transforms: Sequence[str] | None
    learn_from_samples: bool
    settings: dict[str, Any]
    classes_: NDArray[Any]
    n_features_: int
    feature_names_in_: NDArray[Any]
    _tracking: Tracking
    _method: Method

    def __init__(
        self,
        features_per_sensor: int = 1,
        method: str = DEFAULT_METHOD,
        transforms: Sequence[str] | None = None,
        learn_from_samples: bool = True,
        **settings: Any,
    ) -> None:
        if not isinstance(features_per_sensor, Integral) or features_per_sensor < 1:
            raise DriftError(f"features_per_sensor must be a whole number from 1 up, not {features_per_sensor!r}.")
        if method not in METHOD_NAMES:
            raise DriftError(f"There is no method {method!r}. Choose from {', '.join(METHOD_NAMES)}.")
        if not isinstance(learn_from_samples, bool):
            raise DriftError(f"learn_from_samples must be true or false, not {learn_from_samples!r}.")
        # scikit-learn's clone insists that these are kept exactly as given.
        self.features_per_sensor = features_per_sensor
        self.method = method
        self.transforms = transforms
        self.learn_from_samples = learn_from_samples
        self.settings = settings
        self._tracking, self._method = self._untrained()
        self._numbers: dict[Any, int] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        named = ("features_per_sensor", "method", "transforms", "learn_from_samples")
        return {name: getattr(self, name) for name in named} | self.settings

    def set_params(self, **params: Any) -> Self:
        """`learn_from_samples` can be switched on a trained model. Any other setting forgets the training."""
        untrained = type(self)(**self.get_params() | params)
        if params.keys() <= {"learn_from_samples"}:
            self.learn_from_samples = untrained.learn_from_samples
        else:
            self.__dict__ = untrained.__dict__
        return self

    @property
    def n_features_in_(self) -> int:
        return self.n_features_

    def fit(self, x: ArrayLike, y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        """Forgets all and learns from labelled runs. `groups` (bottles, days) is checked but changes no answer."""
        runs = checks.runs(x)
        labels = checks.labels(y, len(runs))
        if groups is not None:
            checks.labels(groups, len(runs), "group")
        classes = checks.distinct(labels)
        checks.size(runs.shape[1], self.features_per_sensor, len(classes))
        numbered = checks.numbered(labels, classes)
        checks.each_measured(runs, numbered, classes)
        tracking, method = self._untrained()
        for part in dict.fromkeys((method, tracking)):
            part.fit(runs, numbered)
        self._tracking, self._method = tracking, method
        self._name(classes, runs.shape[1], checks.column_names(x))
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
        runs, classes = self._runs(x), list(self._numbers)
        if self._method is self._tracking:
            probabilities, doubts = self._tracking.assess(runs, self._names)
        else:
            probabilities = self._method.probabilities(runs)
            _, doubts = self._tracking.assess(runs, self._names, probabilities.argmax(axis=1).tolist())
        best = probabilities.argmax(axis=1).tolist()
        return [
            Answer(classes[number], float(row[number]), status, row, reason, self._labelled(step), sensors)
            for number, row, (status, reason, step, sensors) in zip(best, probabilities, doubts, strict=True)
        ]

    def novelty(self, x: ArrayLike) -> Floats:
        """Each run's squared distance from each class, over that class's limit. Past 1, it is never "ok" as that."""
        return self._tracking.novelty(self._runs(x))

    def observe(self, x: ArrayLike) -> Self:
        """Learns from runs that nobody labelled. Unknown ones count towards `drift` and teach nothing."""
        runs = self._runs(x)
        if self._method is not self._tracking and self.learn_from_samples:
            known = runs[self._tracking.known(runs)]
            if len(known):
                self._method.observe(known)
        self._tracking.observe(runs, learn=self.learn_from_samples)
        return self

    def observe_reference(self, x: ArrayLike, label: Any) -> Self:
        """Takes reference runs that do not calibrate as evidence of whether the sensors have moved. No class moves."""
        self._tracking.observe_reference(self._runs(x), self._number(label))
        return self

    def question_value(self, x: ArrayLike) -> Floats:
        """What a label for each run would be worth, from 0 up."""
        return self._method.question_value(self._runs(x))

    def needs_label(self, x: ArrayLike) -> Bools:
        """Among runs given together, one answer for each label is enough at first: the most valuable one's."""
        values, labels = self.question_value(x), self.predict_proba(x).argmax(axis=1)
        if self._method is not self._tracking or not self._tracking.parts.choosing:
            return values >= WORTH_ASKING
        order = np.argsort(-values, kind="stable")
        best = order[np.unique(labels[order], return_index=True)[1]]
        return (values >= WORTH_ASKING) & np.isin(np.arange(len(values)), best)

    def confirm(self, x: ArrayLike, y: Iterable[Any]) -> Self:
        """Learns at once from labelled runs, measured on the sensors as they are now. A new label adds a class."""
        runs = self._runs(x)
        labels = checks.labels(y, len(runs))
        added = [label for label in checks.distinct(labels) if label not in self._numbers]
        classes = [*self._numbers, *added]
        checks.size(self.n_features_, self.features_per_sensor, len(classes))
        numbered, known = checks.numbered(labels, classes), len(self._numbers)
        checks.each_measured(runs[numbered >= known], numbered[numbered >= known], classes)
        # On a copy, since a published method may refuse after its first step.
        model = deepcopy(self) if added else self
        for part in model._parts:
            if (numbered < known).any():
                part.confirm(runs[numbered < known], numbered[numbered < known])
            for number in range(known, len(classes)):
                part.add_class(runs[numbered == number])
        self._tracking, self._method = model._tracking, model._method
        self._name(classes, self.n_features_, self._column_names)
        return self

    def same_state(self, x: ArrayLike, y: Iterable[Any]) -> bool | None:
        """Whether these labelled runs were measured on sensors in the state that the model knows.

        None if they cannot tell, because none is of a known class.
        """
        runs = self._runs(x)
        numbered = np.array([self._numbers.get(label, -1) for label in checks.labels(y, len(runs))])
        known = (numbered >= 0) & ~np.isnan(runs).all(axis=1)
        return self._tracking.same_state(runs[known], numbered[known]) if known.any() else None

    def change_array(self, origin: Iterable[int | None]) -> Self:
        """origin[j] is the old sensor that sensor j continues, or None for a new one."""
        self._require_training()
        features = checks.mapping(origin, self.n_features_ // self.features_per_sensor, self.features_per_sensor)
        checks.size(len(features), self.features_per_sensor, len(self._numbers))
        for part in self._parts:
            part.change_array(features)
        self._name(list(self._numbers), len(features), None)
        return self

    def check_calibration(self, x: ArrayLike, label: Any) -> Verdict:
        """Whether these can be runs of `label` on drifted sensors."""
        verdict = self._tracking.check_calibration(self._runs(x), self._number(label), self._names)
        return verdict._replace(next_step=self._labelled(verdict.next_step))

    def verification(self) -> Verification:
        """How the calibration in force stands. A model that has had none is "accepted"."""
        self._require_training()
        verification = self._tracking.verification(self._names)
        return verification._replace(next_step=self._labelled(verification.next_step))

    def enough_references(self, x: ArrayLike, label: Any) -> bool:
        """Whether one more reference run would add little to these."""
        return self._tracking.enough_references(self._runs(x), self._number(label))

    def drift(self) -> Drift:
        """Whether the runs observed since the last calibration call for another."""
        self._require_training()
        drift, classes = self._tracking.drift(), list(self._numbers)
        return drift._replace(products=tuple(classes[number] for number in drift.products))

    def coordinates(self, x: ArrayLike) -> Floats:
        """The runs in the model's compressed, standardised space, with 0 for a masked feature."""
        return self._tracking.coordinates(self._runs(x))

    def to_bytes(self) -> bytes:
        self._require_training()
        header = {
            "method": self.method,
            "transforms": self.transforms and list(self.transforms),
            "learn_from_samples": self.learn_from_samples,
            "columns": self._column_names,
            "settings": self.settings,
            "features_per_sensor": int(self.features_per_sensor),
            "features": self.n_features_,
            "classes": list(self._numbers),
        }
        state = {f"{i}.{name}": value for i, part in enumerate(self._parts) for name, value in part.state().items()}
        return model_file.pack(header, state)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        header, arrays = model_file.unpack(data)
        try:
            named = ("features_per_sensor", "method", "transforms", "learn_from_samples")
            model = cls(**{name: header[name] for name in named if name in header}, **header["settings"])
            columns = header.get("columns")
            features, classes = header["features"], [_hashable(label) for label in header["classes"]]
            checks.size(features, model.features_per_sensor, len(classes))
            if not isinstance(features, int) or len(set(classes)) < len(classes):
                raise ValueError("its classes or its size make no sense")
            if columns is not None and [type(name) for name in columns] != [str] * features:
                raise ValueError("its columns' names make no sense")
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise damaged(f"its header is wrong ({error})") from None
        for i, part in enumerate(model._parts):
            own = {name[2:]: array for name, array in arrays.items() if str(name).startswith(f"{i}.")}
            if part is model._tracking and model_file.version(data) == 1:
                migration.restore_version_1(model._tracking, Saved(own, features, len(classes)))
            else:
                part.restore(Saved(own, features, len(classes)))
        model._name(classes, features, columns)
        return model

    @property
    def _parts(self) -> Iterable[Method]:
        # The method first: only a published one can refuse, and then nothing has changed.
        return dict.fromkeys((self._method, self._tracking))

    def _untrained(self) -> tuple[Tracking, Method]:
        per_sensor = int(self.features_per_sensor)
        transforms = None if self.transforms is None else checks.transforms(self.transforms, per_sensor)
        try:
            if self.method == DEFAULT_METHOD:
                tracking = Tracking(per_sensor, transforms, **self.settings)
                return tracking, tracking
            return Tracking(per_sensor, transforms), METHODS[self.method](per_sensor, **self.settings)
        except TypeError as error:
            raise DriftError(f"Wrong settings for the method {self.method}: {error}.") from None

    def _name(self, classes: list[Any], features: int, columns: list[str] | None) -> None:
        self.classes_, self.n_features_ = checks.label_array(classes), features
        self._numbers = {label: number for number, label in enumerate(classes)}
        self._names, self._column_names = list(map(str, classes)), columns
        vars(self).pop("feature_names_in_", None)
        if columns:
            self.feature_names_in_ = np.array(columns, dtype=object)

    def _labelled(self, step: NextStep | None) -> NextStep | None:
        """With the class's label in place of its number."""
        if step is None or step.action != "confirm":
            return step
        return NextStep("confirm", list(self._numbers)[step.label])

    def _require_training(self) -> None:
        if not self._numbers:
            raise DriftError("The model has not been trained. Train it first.")

    def _runs(self, x: ArrayLike) -> Floats:
        self._require_training()
        if self._column_names:
            checks.same_columns(x, self._column_names)
        return checks.runs(x, self.n_features_)

    def _number(self, label: Any) -> int:
        (label,) = checks.labels([label], 1)
        if label not in self._numbers:
            raise DriftError(f"The model has no class {label!r}. It knows {', '.join(map(repr, self._numbers))}.")
        return self._numbers[label]


def _hashable(label: Any) -> Any:
    """JSON turns a tuple into a list."""
    return tuple(map(_hashable, label)) if isinstance(label, list) else label
