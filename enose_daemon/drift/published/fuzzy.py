"""A stream learner made of the parts of the paper on heterogeneous drifting streams.

It follows that paper's ideas. It does not reproduce its algorithm, of which only the abstract and appendices were read.
"""

from typing import NamedTuple

import numpy as np

from enose_daemon.drift.method import DriftError, Floats, Ints, Method, Saved, State, damaged
from enose_daemon.drift.published import linear, relations

WINDOW = 256
MAX_LABELLED = 256
# With fewer unlabelled runs than this, nothing is known of a new feature's distribution.
BRIDGE_RUNS = 10
# The model is solved again when the runs that it has not seen are this share of the window.
STALE = 0.25
# The weight of a run that the model labelled itself, and of one that a person did, where an old run has 1.
GUESSED, LABELLED = 0.3, 10.0
# Selection keeps this share of a class, and no fewer than this many runs.
SELECTED, LEAST_SELECTED = 0.5, 10
SHRINKAGE = 0.01
# Extra variance for a bridged feature: its values in the old runs are only estimates.
BRIDGE_DOUBT = 0.3
# A discriminant's raw odds are far too sure under drift, and more so where a sensor's features repeat each other.
TEMPERATURE = 4.0


class Runs(NamedTuple):
    z: Floats
    labels: Ints


class Fuzzy(Method):
    """A linear discriminant on old runs, this period's labelled runs and a window of runs that it labels itself.

    `bridge`: new features are estimated from old ones, through fuzzy relations. Off, they are not used.
    `uncertain_first`: questions go to the runs with the smallest margin. Off, they go to whichever come first.
    `select`: of the old runs, only those nearest to this period's runs of their class are used.
    """

    window: Floats
    labelled: Floats
    labels: Ints
    unseen: int

    def __init__(
        self, features_per_sensor: int, bridge: bool = True, uncertain_first: bool = True, select: bool = True
    ) -> None:
        super().__init__(features_per_sensor)
        self.bridge, self.uncertain_first, self.select = bridge, uncertain_first, select

    def fit(self, x: Floats, y: Ints) -> None:
        self.scaling, chosen = linear.Scaling.of(x), linear.sample(y)
        self.kept, self.kept_labels = linear.fill_by_class(self.scaling(x[chosen]), y[chosen]), y[chosen]
        self.origin = np.arange(x.shape[1])
        self._start_period()
        self._solve()

    def calibrate(self, x: Floats, label: int) -> None:
        if len(self.window) >= BRIDGE_RUNS or (self.origin >= 0).all():
            self._close_period()
        self._start_period()
        self.confirm(x, np.full(len(x), label))

    def confirm(self, x: Floats, y: Ints) -> None:
        self.labelled = np.vstack([self.labelled, x])[-MAX_LABELLED:]
        self.labels = np.concatenate([self.labels, y])[-MAX_LABELLED:]
        self._solve()

    def add_class(self, x: Floats) -> None:
        label, shared = self.weights.shape[1], self.origin >= 0
        on_old_array = np.zeros((len(x), self.kept.shape[1]))
        on_old_array[:, self.origin[shared]] = self._features(x)[:, shared]
        self.kept, self.kept_labels = linear.with_class(self.kept, self.kept_labels, on_old_array, label)
        self.confirm(x, np.full(len(x), label))

    def observe(self, x: Floats) -> None:
        self.window = np.vstack([self.window, x])[-WINDOW:]
        self.unseen += len(x)
        if self.unseen >= STALE * len(self.window):
            self._solve()

    def question_value(self, x: Floats) -> Floats:
        return super().question_value(x) if self.uncertain_first else np.ones(len(x))

    def probabilities(self, x: Floats) -> Floats:
        return linear.softmax(
            linear.scores(self._features(x), self.weights) / (TEMPERATURE * self.features_per_sensor**0.5)
        )

    def change_array(self, origin: Ints) -> None:
        if not self.bridge and (self.origin[origin[origin >= 0]] < 0).all():
            raise DriftError("With its bridge off, this method needs one of the sensors that it was trained on.")
        if len(self.window) >= BRIDGE_RUNS or (self.origin >= 0).all():
            self._close_period()
        self.scaling, self.origin = self.scaling.columns(origin), np.where(origin < 0, -1, self.origin[origin])
        self._start_period()
        self._solve()

    def state(self) -> State:
        names = ("kept", "kept_labels", "origin", "window", "labelled", "labels", "unseen", "weights", "precision")
        return {name: getattr(self, name) for name in names} | {"origin": self.origin + 1, **self.scaling.state()}

    def restore(self, saved: Saved) -> None:
        d = saved.features
        self.scaling = linear.Scaling.restored(saved, d)
        self.kept, self.kept_labels = linear.restored_sample(saved, None)
        self.origin = saved.ints("origin", d, below=self.kept.shape[1] + 1) - 1
        self.window, self.labelled = (saved.floats(name, None, d, missing=True) for name in ("window", "labelled"))
        self.labels = saved.ints("labels", len(self.labelled), below=saved.classes)
        self.unseen = int(saved.ints("unseen"))
        self.weights, self.precision = saved.floats("weights", d + 1, saved.classes), saved.floats("precision", d, d)
        if not self.kept.size or self.kept.shape[1] % self.features_per_sensor or len(self.window) > WINDOW:
            raise damaged("its runs make no sense")
        if np.linalg.eigvalsh(self.precision)[0] <= 0:
            raise damaged("precision does not come from any runs")

    def _start_period(self) -> None:
        self.window = self.labelled = np.zeros((0, len(self.origin)))
        self.labels = self.kept_labels[:0]

    def _close_period(self) -> None:
        """This period's runs become old ones, and the present array becomes the one that they are kept on."""
        old, guessed, labelled = self._solve()
        z, labels = (np.concatenate(parts) for parts in zip(old, guessed, labelled, strict=True))
        most = linear.kept_of_a_class(self.weights.shape[1])
        newest = np.concatenate([np.flatnonzero(labels == label)[-most:] for label in np.unique(labels)])
        self.kept, self.kept_labels = z[newest], labels[newest]
        self.origin = np.where(self.bridge | (self.origin >= 0), np.arange(len(self.origin)), -1)

    def _features(self, x: Floats) -> Floats:
        return linear.fill(self.scaling(x), self.precision)

    def _solve(self) -> tuple[Runs, Runs, Runs]:
        old = Runs(self._carry_over(), self.kept_labels)
        usable = old.z.any(axis=0)
        self.precision = linear.precision_of(old.z.T @ old.z / len(old.z))
        labelled, window = (
            Runs(self._features(self.labelled) * usable, self.labels),
            self._features(self.window) * usable,
        )
        guessed = Runs(window[:0], self.labels[:0])
        doubt = SHRINKAGE + BRIDGE_DOUBT * (self.origin < 0)
        self.weights = discriminant(old, guessed, labelled, doubt)
        for _ in range(2 if len(window) else 1):
            guessed = Runs(window, linear.scores(window, self.weights).argmax(axis=1))
            used = still_fitting(old, guessed, labelled) if self.select else old
            self.weights = discriminant(used, guessed, labelled, doubt)
        self.unseen = 0
        return old, guessed, labelled

    def _carry_over(self) -> Floats:
        """The old runs as the present array would have measured them, with 0 for a feature not yet bridged."""
        carried, fresh = np.where(self.origin < 0, 0, self.kept[:, self.origin]), self.origin < 0
        if not (self.bridge and fresh.any() and len(self.window) >= BRIDGE_RUNS):
            return carried
        self.scaling = linear.Scaling(*np.where(fresh, linear.Scaling.of(self.window), self.scaling))
        window, labelled = (np.nan_to_num(self.scaling(runs)) for runs in (self.window, self.labelled))
        kept = (self.kept - self.kept.mean(axis=0)) / (self.kept.std(axis=0) + 1e-9)
        reference = np.bincount(self.labels, minlength=1).argmax()
        then = kept[self.kept_labels == reference] if len(labelled) else kept[:0]
        now, step = labelled[self.labels == reference], self.features_per_sensor
        # A feature can only stand for the same feature of another sensor.
        for slot in range(step):
            alike = np.arange(len(fresh)) % step == slot
            new, shared = fresh & alike, ~fresh & alike
            if new.any():
                carried[:, new] = kept[:, slot::step] @ relations.bridge(
                    relations.describe(kept[:, slot::step], then[:, slot::step], carried[:, shared]),
                    relations.describe(window[:, new], now[:, new], window[:, shared]),
                )
        return carried


def still_fitting(old: Runs, *recent: Runs) -> Runs:
    """The old runs nearest to the recent runs of their class. A class with no recent run keeps all."""
    z, labels = (np.concatenate(parts) for parts in zip(*recent, strict=True))
    fits = np.ones(len(old.z), dtype=bool)
    for label in np.unique(labels):
        members, near = np.flatnonzero(old.labels == label), z[labels == label]
        own = old.z[members]
        distance = ((near**2).sum(axis=1) - 2 * own @ near.T).min(axis=1) + (own**2).sum(axis=1)
        fits[members[np.argsort(distance, kind="stable")[max(int(SELECTED * len(own)), LEAST_SELECTED) :]]] = False
    return Runs(old.z[fits], old.labels[fits])


def discriminant(old: Runs, guessed: Runs, labelled: Runs, doubt: Floats) -> Floats:
    """Weights and bias of a linear discriminant with equal priors. `doubt` is added to each variance."""
    z, labels = (np.concatenate(parts) for parts in zip(old, guessed, labelled, strict=True))
    weight = np.repeat([1, GUESSED, LABELLED], [len(old.z), len(guessed.z), len(labelled.z)])
    member = np.eye(labels.max() + 1)[labels] * weight[:, None]
    means = member.T @ z / member.sum(axis=0)[:, None]
    residuals = (z - means[labels]) * np.sqrt(weight / weight.sum())[:, None]
    p = np.linalg.solve(residuals.T @ residuals + np.diag(doubt), means.T)
    return np.vstack([p, -0.5 * (means.T * p).sum(axis=0)])
