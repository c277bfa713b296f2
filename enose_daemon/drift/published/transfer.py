"""Methods that compute a linear classifier afresh from the training runs and this period's labelled runs."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from enose_daemon.drift.method import DriftError, Floats, Ints, Method, Saved, State, damaged
from enose_daemon.drift.published import linear

# A period keeps its newest runs.
MAX_REFERENCES = 128
MAX_CONFIRMED = 256


class TransferRuns(NamedTuple):
    """A period's labelled runs, scaled: first the `references` that started it, then the confirmed ones."""

    z: Floats
    labels: Ints
    references: int


def check_lambdas(lambdas: Sequence[float], names: tuple[str, ...]) -> tuple[float, ...]:
    try:
        weights = np.asarray(lambdas, dtype=float)
    except (TypeError, ValueError, OverflowError):
        weights = np.zeros(0)
    if weights.shape != (len(names),) or not ((weights >= 0) & (weights <= 1e30)).all():
        raise DriftError(f"lambdas must be the weights ({', '.join(names)}), each from 0 to 1e30, not {lambdas!r}.")
    return tuple(weights.tolist())


class Transfer(Method):
    """Training leaves XᵀX, XᵀY and a bounded sample of runs, so calibration costs the same for any number of them.

    `lambdas` are the weights that LAMBDAS names. By default they follow the number of training runs.
    """

    LAMBDAS: ClassVar[tuple[str, ...]]

    def __init__(self, features_per_sensor: int, lambdas: Sequence[float] | None = None) -> None:
        super().__init__(features_per_sensor)
        self.lambdas = () if lambdas is None else check_lambdas(lambdas, self.LAMBDAS)

    @abstractmethod
    def usual_lambdas(self, runs: float) -> tuple[float, ...]: ...

    @abstractmethod
    def solve(self, runs: TransferRuns) -> Floats:
        """P_T, with the bias as its last row. Its scores estimate the one-hot label."""

    def prepare(self) -> None:
        """Works out whatever `solve` needs that depends only on the training runs and the weights."""

    def fit(self, x: Floats, y: Ints) -> None:
        self.columns, self.scaling = np.arange(x.shape[1]), linear.Scaling.of(x)
        z = linear.with_bias(linear.fill_by_class(self.scaling(x), y))
        self.gram, self.moments = z.T @ z, z.T @ np.eye(y.max() + 1)[y]
        chosen = linear.sample(y)
        self.kept, self.kept_labels = z[chosen, :-1], y[chosen]
        self._index()
        self._adopt(TransferRuns(self.kept[:0], y[:0], 0))

    def calibrate(self, x: Floats, label: int) -> None:
        z = self.features(x[-MAX_REFERENCES:])
        self._adopt(TransferRuns(z, np.full(len(z), label), len(z)))

    def confirm(self, x: Floats, y: Ints) -> None:
        z, labels = np.vstack([self.runs.z, self.features(x)]), np.concatenate([self.runs.labels, y])
        references = self.runs.references
        newest = np.r_[:references, max(references, len(z) - MAX_CONFIRMED) : len(z)]
        self._adopt(TransferRuns(z[newest], labels[newest], references))

    def add_class(self, x: Floats) -> None:
        """As if these had been among the training runs: the papers have no other way."""
        z, label = linear.with_bias(self.features(x)), self.moments.shape[1]
        before = dict(vars(self))
        self.gram, self.moments = self.gram + z.T @ z, np.column_stack([self.moments, z.sum(axis=0)])
        self.kept, self.kept_labels = linear.with_class(self.kept, self.kept_labels, z[:, :-1], label)
        self._solve_or_revert(self.runs, before)

    def reweigh(self, lambdas: Sequence[float]) -> None:
        """Solves again with other weights, for a search. After NoMinimumError, call it again before any other use."""
        self.lambdas = check_lambdas(lambdas, self.LAMBDAS)
        self.prepare()
        self._adopt(self.runs)

    def features(self, x: Floats) -> Floats:
        return linear.fill(self.scaling(x[:, self.columns]), self._precision)

    def probabilities(self, x: Floats) -> Floats:
        return linear.from_one_hot(linear.scores(self.features(x), self.weights))

    def pairs(self, runs: TransferRuns) -> tuple[Floats, Floats]:
        """T_S and T_T. A run's partner is the training run of its class at the smallest angle to it."""
        partners = np.empty(len(runs.z), dtype=np.intp)
        for label in set(runs.labels.tolist()):
            start, stop = np.searchsorted(self.kept_labels, [label, label + 1])
            own = runs.labels == label
            partners[own] = start + (runs.z[own] @ self._directions[start:stop].T).argmax(axis=1)
        return linear.with_bias(self.kept[partners]), linear.with_bias(runs.z)

    def change_array(self, origin: Ints) -> None:
        """Carries on with the features that both arrays have."""
        columns = np.flatnonzero(np.isin(origin, self.columns))
        if not len(columns):
            raise DriftError(
                "This method needs at least one of the sensors that it was trained on."
                " Train it again, or use the default method or fuzzy, which carry over to a new array."
            )
        shared = (origin[columns, None] == self.columns).argmax(axis=1)
        rows = np.append(shared, len(self.columns))
        before = dict(vars(self))
        self.columns, self.scaling, self.kept = columns, self.scaling.columns(shared), self.kept[:, shared]
        self.gram, self.moments = self.gram[np.ix_(rows, rows)], self.moments[rows]
        self._solve_or_revert(self.runs._replace(z=self.runs.z[:, shared]), before)

    def state(self) -> State:
        own = {name: getattr(self, name) for name in ("columns", "gram", "moments", "kept", "kept_labels", "weights")}
        return {**own, **self.scaling.state(), **self.runs._asdict()}

    def restore(self, saved: Saved) -> None:
        self.columns = saved.ints("columns", None, below=saved.features)
        d = len(self.columns)
        self.scaling = linear.Scaling.restored(saved, d)
        self.gram, self.moments = saved.floats("gram", d + 1, d + 1), saved.floats("moments", d + 1, saved.classes)
        self.weights = saved.floats("weights", d + 1, saved.classes)
        self.kept, self.kept_labels = linear.restored_sample(saved, d)
        z = saved.floats("z", None, d)
        labels = saved.ints("labels", len(z), below=saved.classes)
        self.runs = TransferRuns(z, labels, int(saved.ints("references", below=len(z) + 1)))
        if not 0 < d == len(set(self.columns.tolist())) or len(z) > MAX_REFERENCES + MAX_CONFIRMED:
            raise damaged("its sensors or its transfer runs make no sense")
        if self.gram[-1, -1] < 1 or np.linalg.eigvalsh(self.gram)[0] < -1e-3 * self.gram[-1, -1]:
            raise damaged("gram does not come from any runs")
        self._index()

    def _index(self) -> None:
        runs = float(self.gram[-1, -1])
        self.lambdas = self.lambdas or self.usual_lambdas(runs)
        self._precision = linear.precision_of(self.gram[:-1, :-1] / runs)
        self._directions = self.kept / (np.linalg.norm(self.kept, axis=1, keepdims=True) + 1e-12)
        self.prepare()

    def _solve_or_revert(self, runs: TransferRuns, before: dict[str, Any]) -> None:
        try:
            self._index()
            self._adopt(runs)
        except DriftError:
            vars(self).update(before)
            raise

    def _adopt(self, runs: TransferRuns) -> None:
        self.weights, self.runs = self.solve(runs), runs
