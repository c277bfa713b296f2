"""The default method: a linear discriminant that follows the classes as they drift. See docs/method.md."""

import numpy as np

from enose_daemon.drift import guard
from enose_daemon.drift.answers import Drift, Status, Verdict
from enose_daemon.drift.belief import LARGEST, SCATTER_RUNS, Belief
from enose_daemon.drift.bridge import bridge
from enose_daemon.drift.discriminant import Discriminant, normal_reach, reach
from enose_daemon.drift.method import Bools, Floats, Ints, Method, Saved, State, damaged
from enose_daemon.drift.period import UNLABELLED, Parts, Period
from enose_daemon.drift.space import Space
from enose_daemon.drift.watch import Watch

# A run is uncertain, and then unknown, when it lies this many reaches from every class.
UNCERTAIN, UNKNOWN = 2.0, 3.0
# After a calibration the other classes may have moved this many times as far as the reference (in squared distance).
SURPRISE = 5.0
# That allowance halves once a class has had this many runs, and again once all of them together have.
CLASS_RUNS, ALL_RUNS = 4.0, 100.0
# The surprise, in reaches, that goes with new sensors.
NEW_SENSORS = 100.0
# The reach known so far counts as this many runs.
REACH_RUNS = 20.0
# The watch compares runs with the latest model until this many have followed a calibration, and then with that one.
SETTLING_RUNS = 100
# On new sensors, a class is trusted once it was labelled or matched by this margin,
MARGIN = 2.0
# and there have been this many runs for each class.
TRIAL_RUNS = 3
# An answer less sure than this is worth a question.
DOUBTFUL = 0.7
QS = 2.0


class Tracking(Method):
    """Until a changed array's first calibration, the model stays in the old array's features, and `origin` maps."""

    period: Period
    model: Discriminant
    settled: Discriminant | None
    watch: Watch
    origin: Ints | None
    reach: float
    earlier_reach: float
    surprise: float
    # Runs observed since the calibration, and learned from since the array changed.
    observed: int
    carried: int
    # For each class: whether it was labelled since the calibration, and whether it was found on the present sensors.
    labelled: Bools
    found: Bools

    def __init__(self, features_per_sensor: int, **parts: bool) -> None:
        super().__init__(features_per_sensor)
        if not all(isinstance(on, bool) for on in parts.values()):
            raise TypeError("each part is switched by true or false")
        self.parts = Parts(**parts)

    def fit(self, x: Floats, y: Ints) -> None:
        space = Space.of(x, y)
        z, counts = space(x), np.bincount(y)
        self.period = Period.begin(self.parts, Belief.of(z, y))
        # A run pulls its class's mean towards itself, and looks nearer for it.
        pull = (counts / np.maximum(counts - 1, 1))[y]
        distances = self.period.belief.distances(z)[np.arange(len(y)), y] * pull**2
        features = (~np.isnan(z) & space.used).sum(axis=1)
        self.reach = self.earlier_reach = reach(distances, 1 / pull / max(len(y) - len(counts), 1), features)
        self.surprise, self.observed, self.carried, self.origin = 0.0, 0, 0, None
        self.labelled, self.found = np.ones(len(counts), dtype=bool), np.ones(len(counts), dtype=bool)
        self._solve(space)
        self.settled, self.watch = self.model, Watch(0.0, np.zeros(x.shape[1]))

    def calibrate(self, x: Floats, label: int) -> None:
        space, before = self.model.space, self.model.belief
        if self.origin is None:
            z = space(x)
            gap = np.nan_to_num(z - before.means[label]).sum(axis=0) / len(z)
            shift = gap @ before.precision @ gap / normal_reach(np.count_nonzero(space.gain))
            self.surprise = max(float(shift) - self.reach / len(z), 0.0)
        else:
            space, before = bridge(space, before, self.origin, self.features_per_sensor, x, label, self.parts.relating)
            z, self.surprise, self.origin = space(x), NEW_SENSORS * self.reach, None
        self.period = Period.calibrated(self.parts, before, z, label)
        self.labelled = np.arange(len(self.labelled)) == label
        self.found = self.found | self.labelled
        self.earlier_reach, self.observed = self.reach, 0
        self.settled, self.watch = None, Watch(0.0, np.zeros(x.shape[1]))
        self._solve(space)

    def probabilities(self, x: Floats) -> Floats:
        return self.model.probabilities(self._aligned(x))

    def coordinates(self, x: Floats) -> Floats:
        return self._as_given(np.nan_to_num(self._z(x)))

    def doubts(self, x: Floats) -> list[tuple[Status, str]]:
        """Each run's status, leaving aside how close the runner-up is, and the reason for it."""
        z = self._z(x)
        found: list[tuple[Status, str]] = []
        trusted = self.found & (self.found.all() or self.carried >= TRIAL_RUNS * len(self.found))
        strangeness, best = self.model.strangeness(z).min(axis=1), self.probabilities(x).argmax(axis=1)
        for strange, label, enough in zip(strangeness, best, self._well_measured(z), strict=True):
            if self.origin is not None:
                found.append(("uncertain", "There are new sensors. Calibrate with the reference."))
            elif not enough:
                found.append(("uncertain", "Fewer than half of the sensors gave a usable reading."))
            elif strange > UNKNOWN:
                found.append(("unknown", "It is unlike every class that was taught, or the sensors have drifted."))
            elif not trusted[label]:
                found.append(("uncertain", "This class is not yet known for sure on the new sensors. Confirm it."))
            elif strange > UNCERTAIN:
                found.append(("uncertain", "It lies unusually far from every class."))
            else:
                found.append(("ok", ""))
        return found

    def observe(self, x: Floats) -> None:
        z = self._z(x)
        z = z[self._well_measured(z)]
        # In pieces that end where the model changes, so that runs teach the same singly and together.
        while len(z):
            size = self.period.room if self.settled else min(self.period.room, SETTLING_RUNS - self.observed)
            piece, z = z[:size], z[size:]
            self.watch = self.watch.after(piece, self.settled or self.model)
            self.observed += len(piece)
            known = piece[self.model.strangeness(piece).min(axis=1) <= UNKNOWN]
            if self.parts.observing and len(known):
                self._learn(known, np.full(len(known), -1), fit=len(known) == self.period.room)
            if self.settled is None and self.observed >= SETTLING_RUNS:
                self.settled = self.model

    def confirm(self, x: Floats, y: Ints) -> None:
        if self.origin is not None:
            self.calibrate(x[y == y[0]], int(y[0]))
            x, y = x[y != y[0]], y[y != y[0]]
        for start in range(0, len(x), SETTLING_RUNS):
            self._learn(self._z(x[start : start + SETTLING_RUNS]), y[start : start + SETTLING_RUNS], fit=True)
        self.labelled[y] = self.found[y] = True

    def question_value(self, x: Floats) -> Floats:
        """High for a doubtful answer, a strange run, and a class with no label since the calibration."""
        if not self.parts.choosing:
            return np.ones(len(x))
        z, probabilities = self._z(x), self.probabilities(x)
        doubt = (1 - probabilities.max(axis=1)) / (1 - DOUBTFUL)
        strange = np.minimum(self.model.strangeness(z).min(axis=1) / UNKNOWN / QS, 1.5)
        unlabelled = ~(self.labelled & self.found)[probabilities.argmax(axis=1)]
        return np.asarray((np.maximum(doubt, strange) + unlabelled) / 2 * ~np.isnan(x).all(axis=1))

    def change_array(self, origin: Ints) -> None:
        if self.origin is not None:
            origin = np.where(origin < 0, -1, self.origin[origin])
        if (origin < 0).any():
            self.origin, self.found, self.carried = origin, np.zeros_like(self.found), 0
            return
        if self.origin is not None:
            self.found = np.ones_like(self.found)
        self.origin, self.period, space = None, self.period.select(origin), self.model.space.select(origin)
        self.watch = Watch(self.watch.evidence, self.watch.blame[origin])
        self.settled = self.settled and Discriminant(space, self.settled.belief.select(origin), self.settled.reach)
        self._solve(space)

    def check_calibration(self, x: Floats, label: int) -> Verdict:
        per_sensor = self.features_per_sensor
        numbers = self._aligned(np.arange(x.shape[1], dtype=float)[None])[0, ::per_sensor] // per_sensor
        verdict = guard.check(
            self.model, self._z(x), label, per_sensor, np.nan_to_num(numbers, nan=-1).astype(int).tolist()
        )
        return verdict._replace(moved=self._as_given(verdict.moved.repeat(per_sensor)[None])[0, ::per_sensor])

    def enough_references(self, x: Floats, label: int) -> bool:
        return guard.enough(self.model, self._z(x), label) if self.origin is None else len(x) >= guard.MOST // 2

    def drift(self) -> Drift:
        if self.origin is None:
            return self.watch.report(self.features_per_sensor)
        return Drift(1.0, True, np.flatnonzero(self.origin[:: self.features_per_sensor] < 0).tolist())

    def state(self) -> State:
        names = ("reach", "earlier_reach", "surprise", "observed", "carried", "labelled", "found")
        state = {name: getattr(self, name) for name in names}
        state |= {**self.model.space.state(), **self.period.state(), **self.watch.state()}
        if self.settled:
            state |= {**self.settled.belief.state("settled"), "settled.reach": self.settled.reach}
        return state if self.origin is None else {**state, "origin": self.origin + 1}

    def restore(self, saved: Saved) -> None:
        space = Space.restore(saved)
        features = len(space.knee)
        self.origin = saved.ints("origin", saved.features, below=features + 1) - 1 if "origin" in saved.arrays else None
        if not features or features % self.features_per_sensor or (self.origin is None and features != saved.features):
            raise damaged("its sensors do not add up")
        self.period, self.watch = Period.restore(saved, self.parts, features), Watch.restore(saved, features)
        self.reach, self.earlier_reach = (float(saved.within(name, 1, np.inf)) for name in ("reach", "earlier_reach"))
        self.surprise = float(saved.within("surprise", 0, LARGEST**2))
        self.observed, self.carried = int(saved.ints("observed")), int(saved.ints("carried"))
        self.labelled, self.found = saved.bools("labelled", saved.classes), saved.bools("found", saved.classes)
        self.settled = None
        if "settled.reach" in saved.arrays or self.observed >= SETTLING_RUNS:
            belief = Belief.restore(saved, "settled", features)
            self.settled = Discriminant(space, belief, saved.within("settled.reach", 1, np.inf, saved.classes))
        self._solve(space)

    def _learn(self, z: Floats, labels: Ints, fit: bool) -> None:
        self.period = self.period.extended(z, labels)
        self.carried += len(z)
        if not fit:
            return
        period, margins = self.period.fitted(self.model.belief)
        self.margins = margins
        if self.origin is None and self.carried >= TRIAL_RUNS * len(self.found):
            self.found = self.found | (margins > MARGIN)
        shares, trust = (
            period.weights.sum(axis=1) / (SCATTER_RUNS + period.weights.sum()),
            len(period.z) / (len(period.z) + REACH_RUNS),
        )
        latest = reach(period.belief.distances(period.z).min(axis=1), shares, self.model.measured(period.z).sum(axis=1))
        self.reach = self.earlier_reach ** (1 - trust) * latest**trust
        self.period = period.bounded()
        if self.period is not period:
            self.earlier_reach, self.surprise = self.reach, self.surprise / 2
        self._solve(self.model.space)

    def _solve(self, space: Space) -> None:
        runs = self.period.weights.sum(axis=0) / UNLABELLED
        allowance = SURPRISE * self.surprise / (1 + runs.sum() / ALL_RUNS) / (1 + runs / CLASS_RUNS)
        self.model = Discriminant(space, self.period.belief, self.reach + allowance)

    def _well_measured(self, z: Floats) -> Bools:
        return np.asarray(2 * self.model.measured(z).sum(axis=1) >= max(self.model.space.used.sum(), 1))

    def _z(self, x: Floats) -> Floats:
        return self.model.space(self._aligned(x))

    def _aligned(self, x: Floats) -> Floats:
        """In the model's own features."""
        if self.origin is None:
            return x
        aligned = np.full((len(x), len(self.model.space.knee)), np.nan)
        aligned[:, self.origin[self.origin >= 0]] = x[:, self.origin >= 0]
        return aligned

    def _as_given(self, values: Floats) -> Floats:
        """Back in the caller's features, with 0 for a new one."""
        return values if self.origin is None else np.where(self.origin < 0, 0, values[:, self.origin])
