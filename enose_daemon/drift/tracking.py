"""The default method: a linear discriminant that follows the classes as they drift. See docs/method.md."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from enose_daemon.drift import guard
from enose_daemon.drift.answers import Drift, NextStep, Status, Verdict, Verification
from enose_daemon.drift.belief import SCATTER_RUNS, Belief
from enose_daemon.drift.bridge import bridge
from enose_daemon.drift.carry import Carry
from enose_daemon.drift.checks import MAX_FEATURES
from enose_daemon.drift.discriminant import Discriminant
from enose_daemon.drift.leeway import Leeway
from enose_daemon.drift.method import Bools, Floats, Ints, Method, Saved, State, damaged
from enose_daemon.drift.period import KEPT_RUNS, UNLABELLED, Parts, Period
from enose_daemon.drift.space import Space, guess_transforms
from enose_daemon.drift.watch import Watch

# A run is uncertain, and then unknown, when it lies this many reaches from every class.
UNCERTAIN, UNKNOWN = 1.5, 3.5
# It is also uncertain when it lies between the classes: this many times the softness away, for each axis of P_T.
BETWEEN = 2.5
# A question is worth asking about an answer less sure than this, and about a run this many reaches away.
DOUBTFUL, STRANGE = 0.8, 7.0


# An answer less sure than this is "uncertain".
CONFIDENT = 0.9


class Doubt(NamedTuple):
    status: Status
    reason: str = ""
    next_step: NextStep | None = None
    sensors: tuple[int, ...] = ()


class Tracking(Method):
    period: Period
    leeway: Leeway
    carry: Carry
    watch: Watch
    model: Discriminant

    def __init__(self, features_per_sensor: int, transforms: Sequence[str] | None = None, **parts: bool) -> None:
        super().__init__(features_per_sensor)
        if not all(isinstance(on, bool) for on in parts.values()):
            raise TypeError("each part is switched by true or false")
        self.transforms = transforms
        self.parts = Parts(**parts)

    def fit(self, x: Floats, y: Ints) -> None:
        space = Space.of(x, y, self.transforms or guess_transforms(x, self.features_per_sensor))
        z, counts = space(x), np.bincount(y)
        self.period, self.carry = Period.begin(self.parts, Belief.of(z, y)), Carry.none(x.shape[1], len(counts))
        # A run pulls its class's mean towards itself, and looks nearer for it.
        pull = (counts / np.maximum(counts - 1, 1))[y]
        distances = self.period.belief.distances(z)[np.arange(len(y)), y] * pull**2
        self.leeway = Leeway.of(distances, 1 / pull / max(len(y) - len(counts), 1), space.measured(z).sum(axis=1))
        self._solve(space)
        self.watch = Watch(np.zeros(x.shape[1])).settled_on(self.model, self.leeway)

    def calibrate(self, x: Floats, label: int) -> None:
        space, before, origin = self.model.space, self.model.belief, self.carry.origin
        prior = self.period.legacy(before)
        if origin is None:
            z = space(x)
            gap = before.fill(z)[0].sum(axis=0) / len(z) - before.means[label]
            shift = float(gap @ before.precision @ gap)
        else:
            space, prior = bridge(space, prior, origin, self.features_per_sensor, x, label, self.parts.relating)
            z, shift = space(x), None
        self.period = Period.calibrated(self.parts, prior, z, label)
        self.leeway = self.leeway.calibrated(shift, len(z), int(np.count_nonzero(space.gain)))
        if not self.carry.found.all():
            self.carry = replace(self.carry, origin=None).finding(np.array([label]))
        self.watch = Watch(np.zeros(x.shape[1]))
        self._solve(space)

    def probabilities(self, x: Floats) -> Floats:
        return self.model.probabilities(self._aligned(x))

    def coordinates(self, x: Floats) -> Floats:
        return np.nan_to_num(self._as_given.space(x))

    def doubts(self, x: Floats, labels: Sequence[int], names: Sequence[str]) -> list[Doubt]:
        """The status of giving each run its label."""
        if self.carry.origin is not None:
            reason = "There are new sensors. Calibrate with the reference."
            return [Doubt("uncertain", reason, NextStep("calibrate"), tuple(self.drift().sensors))] * len(x)
        z, trusted = self._z(x), self.carry.trusted
        between = BETWEEN * self.model.softness * (len(trusted) - 1)

        def doubt(label: int, strangeness: float, gaps: Floats, odds: Floats, well_measured: bool) -> Doubt:
            confirm = NextStep("confirm", label)
            if not well_measured:
                reason = "Fewer than half of the sensors gave a usable reading."
                return Doubt("uncertain", reason, NextStep("measure-again"))
            if not trusted[label]:
                return Doubt("uncertain", "This class is not yet known for sure on the new sensors.", confirm)
            if strangeness > UNKNOWN:
                reason = "It is unlike every class that was taught, or the sensors have drifted."
                return Doubt("unknown", reason, NextStep("calibrate"))
            if strangeness > UNCERTAIN or gaps.min() > between:
                return Doubt("uncertain", "It lies unusually far from every class.", NextStep("calibrate"))
            if odds[label] < CONFIDENT:
                rival = next(other for other in np.argsort(-odds) if other != label)
                return Doubt("uncertain", f"It may also be {names[rival]}.", confirm)
            return Doubt("ok")

        strangeness, odds = self.model.strangeness(z).min(axis=1), self.model.probabilities(x)
        return list(map(doubt, labels, strangeness, self.model.gaps(x), odds, self._well_measured(z)))

    def known(self, x: Floats) -> Bools:
        return np.asarray(self.model.strangeness(self._z(x)).min(axis=1) <= UNKNOWN)

    def same_state(self, x: Floats, y: Ints) -> bool:
        return bool(np.median(self.model.strangeness(self._z(x))[np.arange(len(y)), y]) <= UNCERTAIN)

    def observe_reference(self, x: Floats, label: int) -> None:
        self.observe(x, learn=False)

    def verification(self, names: Sequence[str]) -> Verification:
        return Verification("accepted")

    def add_class(self, x: Floats) -> None:
        z, period, label = self._z(x), self.period, len(self.carry.found)
        means = np.vstack([period.prior.means, period.prior.fill(z)[0].mean(axis=0)])
        weights = np.pad(period.weights, ((0, 0), (0, 1)))
        self.period = replace(period, prior=replace(period.prior, means=means), weights=weights)
        self.carry = replace(self.carry, found=np.append(self.carry.found, True))
        self.watch = replace(self.watch, settled=None)
        self._solve(self.model.space)
        self.confirm(x, np.full(len(x), label))

    def observe(self, x: Floats, learn: bool = True) -> None:
        x = self._aligned(x)
        x = x[self._well_measured(self.model.space(x))]
        # In pieces that end where the model changes, so that runs teach the same singly and together.
        while len(x):
            piece, x = np.split(x, [min(self.period.room, self.watch.room)])
            z = self.model.space(piece)
            self.watch = self.watch.after(z, self.model, self.leeway)
            known = self.model.strangeness(z).min(axis=1) <= UNKNOWN
            if learn and self.parts.observing and known.any():
                self._vouch(piece[known])
                self._learn(z[known], np.full(known.sum(), -1), fit=known.sum() == self.period.room)

    def confirm(self, x: Floats, y: Ints) -> None:
        if self.carry.origin is not None:
            self.calibrate(x[y == y[0]], int(y[0]))
            x, y = x[y != y[0]], y[y != y[0]]
        measured = self.model.space.measured(self._z(x)).any(axis=1)
        x, y = x[measured], y[measured]
        for start in range(0, len(x), KEPT_RUNS):
            self._learn(self._z(x[start : start + KEPT_RUNS]), y[start : start + KEPT_RUNS], fit=True)
        if not self.carry.found.all() and self.period.labelled.all():
            self.period = self.period.anchored()
            self._solve(self.model.space)
        self.carry = self.carry.finding(y)

    def question_value(self, x: Floats) -> Floats:
        """High for a doubtful answer, a strange run, and a class that nobody has vouched for since the calibration."""
        if not self.parts.choosing:
            return np.ones(len(x))
        probabilities = self.probabilities(x)
        doubt = (1 - probabilities.max(axis=1)) / (1 - DOUBTFUL)
        strange = self.model.strangeness(self._z(x)).min(axis=1) / STRANGE
        vouched = self.carry.found & (self.period.labelled | (self.leeway.surprise == 0))
        worry = np.maximum(doubt, strange)
        value = worry / (1 + worry) + ~vouched[probabilities.argmax(axis=1)] / 2
        return np.where(np.isnan(x).all(axis=1), 0, value)

    def change_array(self, origin: Ints) -> None:
        self.carry, kept = self.carry.changed(origin)
        if kept is not None:
            self.period, self.watch = self.period.select(kept), self.watch.select(kept)
            self._solve(self.model.space.select(kept))

    def check_calibration(self, x: Floats, label: int, names: Sequence[str]) -> Verdict:
        model = self._as_given
        verdict = guard.check(model, model.space(x), label, names, self.features_per_sensor)
        expected = model.space.used | self.carry.fresh
        if 2 * (~np.isnan(x) & expected).sum(axis=1).max() < expected.sum():
            return Verdict(False, "Most sensors gave no usable reading. Check the board.", verdict.moved)
        return verdict

    def enough_references(self, x: Floats, label: int) -> bool:
        return guard.enough(self.model, self._z(x), label) if self.carry.origin is None else len(x) >= guard.MOST // 2

    def drift(self) -> Drift:
        if self.carry.origin is None:
            return self.watch.report(self.features_per_sensor)
        return Drift(1.0, True, np.flatnonzero(self.carry.origin[:: self.features_per_sensor] < 0).tolist())

    def state(self) -> State:
        parts = self.model.space, self.period, self.leeway, self.carry, self.watch
        return {name: value for part in parts for name, value in part.state().items()}

    def restore(self, saved: Saved) -> None:
        space = Space.restore(saved)
        features = len(space.knee)
        if not 0 < features <= MAX_FEATURES or features % self.features_per_sensor:
            raise damaged("its sensors do not add up")
        self.period, self.leeway = Period.restore(saved, self.parts, features), Leeway.restore(saved)
        self.carry, self.watch = Carry.restore(saved, features), Watch.restore(saved, space)
        self._solve(space)

    def _vouch(self, x: Floats) -> None:
        """A class is found on new sensors when the old ones alone give the same answer, and are sure of it."""
        if not self.carry.found.all() and self.carry.origin is None:
            alone = self.model.probabilities(np.where(self.carry.fresh, np.nan, x))
            best = self.model.gaps(x).argmin(axis=1)
            self.carry = self.carry.finding(best[alone[np.arange(len(x)), best] >= CONFIDENT])

    def _learn(self, z: Floats, labels: Ints, fit: bool) -> None:
        self.period = self.period.extended(z, labels)
        if self.carry.origin is None:
            self.carry = replace(self.carry, runs=self.carry.runs + len(z))
        if fit:
            period, space = self.period.fitted(self.model.belief), self.model.space
            shares = period.weights.sum(axis=1) / (SCATTER_RUNS + period.weights.sum())
            distances, features = period.belief.distances(period.z).min(axis=1), space.measured(period.z).sum(axis=1)
            self.leeway = self.leeway.after(distances, shares, features, period.wander())
            self.period = period.bounded()
            self._solve(space)

    def _solve(self, space: Space) -> None:
        reach = self.leeway.reaches(self.period.weights.sum(axis=0) / UNLABELLED)
        # Each class with a label removes its part of the doubt about which class went where.
        guessed = 1 - np.count_nonzero(self.period.labelled) / (len(reach) + 1)
        self.model = Discriminant(space, self.period.belief, reach, self.leeway.wander * guessed)

    @property
    def _as_given(self) -> Discriminant:
        """The model in the caller's features, of which new ones play no part."""
        origin = self.carry.origin
        return self.model if origin is None else self.model.select(origin)

    def _well_measured(self, z: Floats) -> Bools:
        return np.asarray(2 * self.model.space.measured(z).sum(axis=1) >= max(self.model.space.used.sum(), 1))

    def _z(self, x: Floats) -> Floats:
        return self.model.space(self._aligned(x))

    def _aligned(self, x: Floats) -> Floats:
        return self.carry.aligned(x, len(self.model.space.knee))
