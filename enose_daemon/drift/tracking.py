"""The default method: a linear discriminant that follows the classes as they drift. See docs/method.md."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from enose_daemon.drift import guard, questions
from enose_daemon.drift.answers import Drift, Verdict, Verification
from enose_daemon.drift.array_change import ArrayChange
from enose_daemon.drift.bottle import Bottle
from enose_daemon.drift.bridge import bridge
from enose_daemon.drift.cusum import Cusum, squared_residuals
from enose_daemon.drift.discriminant import Discriminant, Odds, masked_odds
from enose_daemon.drift.gaussians import GaussianClasses
from enose_daemon.drift.method import Bools, Floats, Ints, Method, Saved, State, damaged
from enose_daemon.drift.period import KEPT_RUNS, Parts, Period, view_features
from enose_daemon.drift.prototypes import FOLLOWED, Nearness, Prototypes, centre_of
from enose_daemon.drift.scatter import Scatter, chi2_quantile
from enose_daemon.drift.shrinkage import share_between_sensors
from enose_daemon.drift.space import FURTHEST, Space, any_by_sensor, guess_transforms, has_gaps, or_zero
from enose_daemon.drift.statuses import CALIBRATE, MEASURE_AGAIN, Doubt, Standing
from enose_daemon.drift.support import ClassHistory, evidence

# A sample teaches unless it is this many scatter limits from every class as they have been followed,
# where the limit is widened by this many times the reference's squared move at the calibration.
LEARNED_WITHIN, LEARNED_SHIFT = 3.5, 2.0
# So many of the latest doubtful samples are kept, to verify a calibration and to choose questions.
RECENT_RUNS = 32


class Tracking(Method):
    """Every attribute is immutable and is replaced whole, so a copy shares them."""

    space: Space
    period: Period
    discriminant: Discriminant
    prototypes: Prototypes
    cusum: Cusum
    change: ArrayChange
    # The calibration in force, unless it is accepted.
    bottle: Bottle | None
    # The class and the mean of the last reference runs; -1 before the first.
    reference: int
    reference_mean: Floats
    # The classes added since the last calibration.
    added: Bools
    recent: Floats

    def __init__(self, features_per_sensor: int, transforms: Sequence[str] | None = None, **parts: bool) -> None:
        super().__init__(features_per_sensor)
        if not all(isinstance(on, bool) for on in parts.values()):
            raise TypeError("each part is switched by true or false")
        self.transforms = transforms
        self.parts = Parts(**parts)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy(self)

    def fit(self, x: Floats, y: Ints) -> None:
        space = Space.of(x, y, self.transforms or guess_transforms(x, self.features_per_sensor))
        z = space(x)
        shared = share_between_sensors(z, y, self.features_per_sensor)
        classes = GaussianClasses.of(z, y, self.features_per_sensor, shared)
        scatter = Scatter.of(classes, z, y, space.gain, self.features_per_sensor, shared)
        self.start(space, classes, Prototypes.at(classes.means, np.bincount(y), scatter))

    def start(self, space: Space, classes: GaussianClasses, prototypes: Prototypes) -> None:
        count, features = classes.means.shape
        self.space, self.prototypes = space, prototypes
        self.cusum, self.change = Cusum.zero(count, features), ArrayChange.none(features, count)
        self.bottle, self.reference, self.reference_mean = None, -1, np.zeros(features)
        self.added, self.recent = np.zeros(count, dtype=bool), np.empty((0, features))
        self.solve(Period.begin(self.parts, self.features_per_sensor, classes, self._view_features()))

    def solve(self, period: Period) -> None:
        self.period = period
        self.discriminant = Discriminant.of(period, np.ones_like(self.space.used), self.space.used)

    # Answering

    def probabilities(self, x: Floats) -> Floats:
        return self._odds(self._z(x)).probabilities

    def coordinates(self, x: Floats) -> Floats:
        origin = self.change.origin
        return np.nan_to_num((self.space if origin is None else self.space.select(origin))(x))

    def assess(self, x: Floats, names: Sequence[str], labels: list[int] | None = None) -> tuple[Floats, list[Doubt]]:
        """The probabilities, and the status of each run's most probable class, or of another method's `labels`."""
        z = self._z(x)
        odds = self._odds(z)
        if self.change.origin is not None:
            reason = "There are new sensors. Calibrate with the reference."
            return odds.probabilities, [Doubt("uncertain", reason, CALIBRATE, tuple(self.drift().sensors))] * len(x)
        return odds.probabilities, self._doubts(z, odds, self._nearness(z), names, labels)

    def novelty(self, x: Floats) -> Floats:
        return self._nearness(self._z(x)).novelty

    def question_value(self, x: Floats) -> Floats:
        if not self.parts.choosing:
            return np.ones(len(x))
        z = self._z(x)
        odds, standing = self._odds(z), self._standing([""] * len(self.added))
        labels, runs = odds.probabilities.argmax(axis=1).tolist(), evidence(odds, self._nearness(z))
        settled = questions.settled_by(z, self._old_features(self.recent), self.prototypes.expected)
        return np.where(self._well_measured(z), questions.values(standing, labels, runs, settled), 0)

    def known(self, x: Floats) -> Bools:
        """The runs that are near enough to a class to teach."""
        z = self._z(x)
        return self._may_teach(z, self._nearness(z))

    def same_state(self, x: Floats, y: Ints) -> bool:
        if self.change.origin is not None:
            return False
        own = self._nearness(self._z(x)).distances[np.arange(len(y)), y]
        return bool(np.median(own) <= self.prototypes.widening and not self.prototypes.stale[y].any())

    def drift(self) -> Drift:
        if self.change.origin is None:
            return self.cusum.report(self.features_per_sensor)
        new = np.flatnonzero(self.change.origin[:: self.features_per_sensor] < 0)
        return Drift(1.0, True, new.tolist(), "sensors")

    # Calibrating

    def check_calibration(self, x: Floats, label: int, names: Sequence[str]) -> Verdict:
        change, per_sensor = self.change, self.features_per_sensor
        space, classes, recent = self.space, self._verified_classes(self._z(x), label), self.recent
        scatter = self.prototypes.scatter
        if change.origin is not None:
            space, classes, recent = space.select(change.origin), classes.select(change.origin), x[:0]
            scatter = scatter.select(change.origin)
        z = space(x)
        verdict = guard.check(space, classes, z, label, names, per_sensor)
        if (unread := guard.unread_sensors(x, space.used | change.fresh, per_sensor)) is not None:
            return Verdict(
                False, "Most sensors gave no usable reading. Check the board.", verdict.moved, sensors=unread
            )
        new_board = change.origin is not None and not change.old_suffice
        if new_board and guard.no_response(x, self.space, self.period.classes.means[label], per_sensor):
            return Verdict(False, "The new sensors did not respond. Is the vial empty?", verdict.moved)
        if not verdict.passed:
            return verdict
        bottle = Bottle.of(classes, scatter, z, label, recent)
        if bottle.outcome == "refused" or (bottle.outcome == "unverified" and bottle.looks_wrong):
            reason = f"The reference smelled more like {names[bottle.rival]} than {names[label]}. Check the bottle."
            return Verdict(False, reason, verdict.moved)
        _, reason, step = bottle.verification(names)
        return Verdict(True, reason, verdict.moved, step)

    def verification(self, names: Sequence[str]) -> Verification:
        return self.bottle.verification(names) if self.bottle else Verification("accepted")

    def enough_references(self, x: Floats, label: int) -> bool:
        if self.change.origin is not None:
            return len(x) >= guard.MOST // 2
        return guard.enough(self.period.classes, self._z(x), label)

    def calibrate(self, x: Floats, label: int) -> None:
        if self.bottle and self.bottle.outcome == "refused":
            self.period = self.period.undone()
        z = self._z(x)
        classes = self._verified_classes(z, label)
        # The caller has chosen to calibrate, so only later runs can refuse it.
        bottle = Bottle.of(classes, self.prototypes.scatter, z, label, self.recent, may_refuse=False)
        still = self.cusum.by_class.any() and not self.prototypes.has_moved(self._old_features(z), label)
        self.change = self.change.reviving(x, self.space.used, self.features_per_sensor)
        if self.change.origin is not None:
            self._bridge(x, label, self.change.origin)
            z, classes, still = self.space(x), self.period.classes, False
            bottle = bottle.bridged(classes, classes.fill(z)[0].mean(axis=0))
        self.bottle = None if bottle.outcome == "accepted" else bottle
        self.cusum = self.cusum.after_still_reference() if still else Cusum.zero(*classes.means.shape)
        self.begin_period(z, label)

    def begin_period(self, z: Floats, label: int) -> None:
        centre = centre_of(z)
        before = self.reference_mean if label == self.reference else self.prototypes.position(label)
        before = np.where(self.change.fresh & ~np.isnan(centre) & ~self.change.labelled[label], centre, before)
        shift = or_zero(centre - before)
        seen_already = self.prototypes.shares_seen(shift, self.added)
        if seen_already.any():
            self.period = self.period.moved(-FOLLOWED * np.outer(seen_already, shift))
        self.prototypes = self.prototypes.calibrated(z, label, before, 1 - seen_already)
        self.reference, self.reference_mean = label, np.where(np.isnan(centre), before, centre)
        self.change = self.change.after_labels(np.array([label]), len(self.added))
        self.added, self.recent = np.zeros_like(self.added), z[:0]
        self.solve(self.period.calibrated(z, label))

    def observe_reference(self, x: Floats, label: int) -> None:
        z = self._old_features(self._z(x))
        z = z[self._well_measured(z)]
        if self.change.origin is not None or not len(z):
            return
        if self.prototypes.has_moved(z, label):
            self.cusum = self.cusum.after_moved_reference(squared_residuals(self.prototypes, z, np.full(len(z), label)))
        else:
            self.cusum = self.cusum.after_still_reference()

    # Learning

    def observe(self, x: Floats, learn: bool = True) -> None:
        z = self._z(x)
        z = z[self._well_measured(z)]
        # In pieces that end where the model changes, so that runs teach the same singly and together.
        while len(z):
            one_by_one = self.bottle is not None or self.cusum.cleared.any()
            piece, z = np.split(z, [1 if one_by_one else self.period.room])
            teaching = self._watch(piece)
            if learn and self.parts.observing and teaching.any():
                full = np.count_nonzero(teaching) == self.period.room
                self.period = self.period.extended(piece[teaching], np.full(np.count_nonzero(teaching), -1))
                if full:
                    self.solve(self.period.fitted())

    def confirm(self, x: Floats, y: Ints) -> None:
        if self.change.origin is not None:
            self.calibrate(x[y == y[0]], int(y[0]))
            x, y = x[y != y[0]], y[y != y[0]]
        z = self.space(x)
        measured = self.space.measured(z).any(axis=1)
        if measured.any():
            self.learn_labels(z[measured], y[measured])

    def learn_labels(self, z: Floats, y: Ints) -> None:
        for label in np.unique(y).tolist():
            own = z[y == label][-KEPT_RUNS:]
            if not self.change.labelled[label]:
                self.prototypes = self.prototypes.retaught(own, label)
                continue
            for run in own:
                self.prototypes = self.prototypes.confirmed(run, label)
        self._after_labels(z, y)

    def add_class(self, x: Floats) -> None:
        z, label = self._z(x), len(self.added)
        self.prototypes = self.prototypes.with_class(z)
        self.period = self.period.with_class(self.prototypes.taught[-1])
        self.added = np.append(self.added, True)
        self._after_labels(z, np.full(len(z), label))

    def change_array(self, origin: Ints) -> None:
        self.change, kept = self.change.changed(origin, self.space.used)
        if kept is None or np.array_equal(kept, np.arange(len(self.space.used))):
            return
        self.space, self.prototypes = self.space.select(kept), self.prototypes.select(kept)
        self.cusum, self.bottle = self.cusum.select(kept), self.bottle and self.bottle.select(kept)
        self.reference_mean, self.recent = self.reference_mean[kept], self.recent.take(kept, axis=1)
        self.solve(self.period.select(kept, self._view_features()))

    # Saving

    def state(self) -> State:
        return {
            **self.space.state(),
            **self.period.state(),
            **self.prototypes.state(),
            **self.cusum.state(),
            **self.change.state(),
            **(self.bottle.state() if self.bottle else {}),
            "reference": self.reference + 1,
            "reference_mean": self.reference_mean,
            "added": self.added,
            "recent": self.recent,
        }

    def restore(self, saved: Saved) -> None:
        self.space = Space.restore(saved, self.features_per_sensor)
        features = len(self.space.knee)
        self.prototypes = Prototypes.restore(saved, self.space.gain, self.features_per_sensor)
        self.cusum, self.change = Cusum.restore(saved, features), ArrayChange.restore(saved, features)
        self.bottle = (
            Bottle.restore(saved, features, self.features_per_sensor) if "bottle.label" in saved.arrays else None
        )
        self.reference = int(saved.ints("reference", below=saved.classes + 1)) - 1
        self.reference_mean = saved.within("reference_mean", -1e5, 1e5, features)
        self.added, self.recent = (
            saved.bools("added", saved.classes),
            saved.floats("recent", None, features, missing=True),
        )
        if len(self.recent) > RECENT_RUNS or (np.abs(self.recent) > FURTHEST).any():
            raise damaged("its recent runs are too many or too large")
        self.solve(Period.restore(saved, self.parts, self.features_per_sensor, self._view_features()))

    def _doubts(
        self, z: Floats, odds: Odds, nearness: Nearness, names: Sequence[str], labels: list[int] | None = None
    ) -> list[Doubt]:
        labels = labels or odds.probabilities.argmax(axis=1).tolist()
        doubts = list(map(self._standing(names).doubt, labels, evidence(odds, nearness)))
        if has_gaps(z) or not self.space.used.any():
            read = self._by_sensor(self.space.measured(z))
            for run in np.flatnonzero(~self._well_measured(z)):
                unread = np.flatnonzero(self._by_sensor(self.space.used) & ~read[run]).tolist()
                reason = "Fewer than half of the sensors gave a usable reading."
                doubts[run] = Doubt("uncertain", reason, MEASURE_AGAIN, tuple(unread))
        return doubts

    def _standing(self, names: Sequence[str]) -> Standing:
        cusum, change, prototypes = self.cusum, self.change, self.prototypes
        history = ClassHistory(
            prototypes.stale.tolist(),
            prototypes.class_drifted.tolist(),
            lambda label: float(prototypes.isolation[label]),
            prototypes.class_runs.tolist(),
            self.period.runs_by_class,
            prototypes.widening,
            prototypes.scatter.freedom,
            self.period.shift / prototypes.scatter.unit,
            self.period.views[0].own_move,
        )
        return Standing(
            names,
            self.reference,
            self.verification(names),
            cusum.due,
            cusum.reference_moved,
            tuple(self.drift().sensors) if cusum.due else (),
            history,
            (cusum.by_class > 0).tolist(),
            cusum.cleared.tolist(),
            [] if change.old_suffice else np.flatnonzero(~change.labelled).tolist(),
        )

    def _watch(self, z: Floats) -> Bools:
        """Takes samples as evidence of drift and about the calibration, and gives those that may teach."""
        odds, nearness = self._odds(z), self._nearness(z)
        labels, teaching = odds.probabilities.argmax(axis=1), self._may_teach(z, nearness)
        kept = self._doubtful(odds, nearness) | (self.bottle is not None or not self.change.old_suffice)
        self.recent = np.vstack([self.recent, z[kept]])[-RECENT_RUNS:]
        if self.change.origin is None and self.change.old_suffice:
            residuals = squared_residuals(self.prototypes, self._old_features(z), labels)
            self.cusum = self.cusum.after_samples(labels, nearness.novelty.min(axis=1), residuals)
        self._judge_bottle()
        return teaching

    def _may_teach(self, z: Floats, nearness: Nearness) -> Bools:
        """A product that has moved while the reference has not must not take its class with it."""
        distances, prototypes = self.period.classes.distances(z), self.prototypes
        features = self.space.measured(z).sum(axis=1)
        limit = max(prototypes.scatter.limit * prototypes.widening, 1) * chi2_quantile(features)
        limit = limit + LEARNED_SHIFT * self.period.shift
        followed = (distances.min(axis=1) <= LEARNED_WITHIN * limit) & ~self.cusum.cleared[distances.argmin(axis=1)]
        return np.asarray(followed | (nearness.novelty.min(axis=1) <= 1) | (not self.change.labelled.all()))

    def _after_labels(self, z: Floats, y: Ints) -> None:
        count, awaited = len(self.added), not self.change.labelled.all()
        if self.bottle and self.bottle.outcome == "unverified":
            self.bottle = self.bottle.confirmed(z, y)
            self._judge_bottle()
        self.cusum = self.cusum.after_labels(y, count)
        if self.change.origin is None:
            self.change = self.change.after_labels(y, count)
        else:
            self.change = replace(self.change, labelled=np.append(self.change.labelled, False))
        period = self.period.named(z)
        for start in range(0, len(z), KEPT_RUNS):
            period = period.extended(z[start : start + KEPT_RUNS], y[start : start + KEPT_RUNS]).fitted()
        if awaited and self.change.labelled.all():
            period = period.recentred() if period.labelled.all() else period
            self.bottle = None if self.bottle and self.bottle.guessed else self.bottle
        self.solve(period)
        if len(self.recent):
            # Those that the labels have settled no longer call for a question.
            self.recent = self.recent[self._doubtful(self._odds(self.recent), self._nearness(self.recent))]

    def _doubtful(self, odds: Odds, nearness: Nearness) -> Bools:
        labels, standing = odds.probabilities.argmax(axis=1).tolist(), self._standing([""] * len(self.added))
        return np.array(list(map(standing.doubtful, labels, evidence(odds, nearness))))

    def _judge_bottle(self) -> None:
        if self.bottle and self.bottle.outcome == "unverified":
            bottle = self.bottle.judged(self.recent)
            self.bottle = None if bottle.outcome == "accepted" else bottle

    def _verified_classes(self, z: Floats, label: int) -> GaussianClasses:
        """The classes to judge these reference runs by.

        Not those after a calibration that looks wrong, nor after one in doubt whose bottle would vouch for itself.
        """
        now, bottle = self.period.classes, self.bottle
        if self.added.any():
            # A class that was added on drifted sensors would be the nearest to every drifted reference.
            shift = or_zero(centre_of(z) - now.means[label])
            now = now.at(now.means - np.outer(self.prototypes.shares_seen(shift, self.added), shift))
        if bottle is None or bottle.guessed or (bottle.lead > 0 and self.prototypes.has_moved(z, label)):
            return now
        before = bottle.classes
        shift = or_zero(bottle.centre - before.means[bottle.label])
        added_since = [self.prototypes.position(new) - shift for new in range(len(before.means), len(now.means))]
        return before.at(np.vstack([before.means, *added_since]))

    def _bridge(self, x: Floats, label: int, origin: Ints) -> None:
        classes = self.period.views[0].next_prior()
        found = bridge(self.space, classes, origin, self.features_per_sensor, x, label, self.parts.relating)
        self.space, self.prototypes = found.space, self.prototypes.bridged(found, origin < 0)
        self.change = self.change.bridged(found.space.used, self.features_per_sensor)
        self.reference_mean = found.blend @ self.reference_mean
        self.period = Period.begin(self.parts, self.features_per_sensor, found.classes(classes), self._view_features())

    def _odds(self, z: Floats) -> Odds:
        return masked_odds(self.period, z, self.space.used) if has_gaps(z) else self.discriminant(z)

    def _nearness(self, z: Floats) -> Nearness:
        return self.prototypes.nearness(self._old_features(z))

    def _old_features(self, z: Floats) -> Floats:
        """Until every class has a label on new sensors, the old ones alone judge a run, if enough of them remain."""
        change = self.change
        if change.origin is None and change.old_suffice and change.fresh.any():
            return np.where(change.fresh, np.nan, z)
        return z

    def _well_measured(self, z: Floats) -> Bools:
        read = self._by_sensor(self.space.measured(z)).sum(axis=1)
        return np.asarray(2 * read >= max(self._by_sensor(self.space.used).sum(), 1))

    def _by_sensor(self, features: Bools) -> Bools:
        return any_by_sensor(features, self.features_per_sensor)

    def _view_features(self) -> list[Ints]:
        return view_features(self.space.used, self.features_per_sensor, self.parts)

    def _z(self, x: Floats) -> Floats:
        return self.space(self.change.aligned(x, len(self.space.knee)))
