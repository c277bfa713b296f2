"""Pass or fail against a standard, learned from good runs alone. docs/analyses.md has the method."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from enose_daemon.analysis import guard, standard
from enose_daemon.analysis.base import NOTHING_MEASURED, Analysis
from enose_daemon.analysis.results import ConformityResult, ConformityValidation
from enose_daemon.analysis.runs import MIN_RUNS, Training
from enose_daemon.analysis.scatter import control_limit, independent_runs, root_mean_square
from enose_daemon.drift import Verdict
from enose_daemon.drift.method import Bools, DriftError, Floats, Ints, Saved
from enose_daemon.drift.space import median

DEFAULT_FALSE_ALARM_RATE = 0.01
FALSE_ALARM_RATES = (0.0001, 0.25)
# A training run this many typical distances from the rest is not the same product.
OUTLYING = 12.0
# Runs offered for a calibration disagree if most of them, or any one, lie this many limits from their median.
MOST_APART, ANY_APART = 2.0, 4.0
# A pass needs this share of the sensors that the model was trained on: a fault may show on only a few.
ENOUGH_SENSORS = 0.75
# After a calibration, a pass also needs a difference in pattern under this, or under this multiple of what training
# runs typically show, unless the run is within this share of the limit by the scatter of training alone.
LARGEST_PATTERN_DIFFERENCE, PATTERN_MULTIPLE, WELL_WITHIN = 0.086, 1.5, 0.6
# A sensor is named if it deviates by this share of the worst one's deviation.
NAMED_SHARE = 0.5


class Conformity(Analysis):
    """Judges runs by their Mahalanobis distance from good runs. Only `fit` and `calibrate` move the standard.

    `false_alarm_rate` is the share of good runs that may fail, and sets the limit.
    """

    kind = "conformity"
    false_alarm_rate: float
    validation_: ConformityValidation

    def __init__(
        self,
        features_per_sensor: int = 1,
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
        transforms: Iterable[str] | None = None,
    ) -> None:
        super().__init__(features_per_sensor, transforms)
        low, high = FALSE_ALARM_RATES
        if not isinstance(false_alarm_rate, Real) or not low <= float(false_alarm_rate) <= high:
            raise DriftError(f"false_alarm_rate must be a share from {low} to {high}, not {false_alarm_rate!r}.")
        self.false_alarm_rate = float(false_alarm_rate)

    def fit(self, x: ArrayLike, groups: Iterable[Any] | None = None, *, min_runs: int = MIN_RUNS) -> Self:
        """Forgets all and learns from good runs. Give `groups` (bottles, lots, days) so that the limit allows for
        the differences between them."""
        runs, named, rows = self._training_input(x, groups, max(min_runs, 3))
        distances = np.full(len(runs), np.nan)
        training = self._train(runs, np.zeros(len(runs)), named, rows)
        distances[rows] = self._left_out(training, training.features)
        kept = rows[distances[rows] <= OUTLYING]
        if len(kept) < len(rows):
            if len(kept) < min_runs:
                raise DriftError(
                    f"{guard.which(distances > OUTLYING)} smelled unlike the others, which leaves fewer than"
                    f" {min_runs} good runs. Measure more."
                )
            training = self._train(runs, np.zeros(len(runs)), named, kept)
            distances[kept] = self._left_out(training, training.features)
        self._trained, self._calibration = training, None
        excluded = np.setdiff1d(np.arange(len(runs)), kept)
        self._validate(distances, self._limit(training.features), excluded)
        return self

    def calibrate(self, x: ArrayLike) -> Self:
        """Moves the standard to these runs of it. It obeys: ask `check_calibration` first."""
        z = self._compress(x)
        self._calibration = self._calibration_runs(z, np.zeros(len(z)))
        return self

    def check_calibration(self, x: ArrayLike, baselines: guard.Baselines | None = None) -> Verdict:
        """Whether these can be runs of the standard on drifted sensors.

        By its response alone, a lot that is a little off looks like a little drift. `baselines` tell them apart.
        """
        z = self._compress(x)
        offered = self._calibration_runs(z, np.zeros(len(z)))
        features = offered.features & self._features
        now, z = standard.present(self._training, self._calibration, features), offered.filled[:, features]
        limit, changed = self._limit(features), 0.0
        if np.median(now.distances(z)) > limit:
            changed = guard.pattern_change(z.mean(axis=0) - now.centre, now.centre, now.pattern)
        moved = guard.baseline_move(baselines, self.n_features_ // self.features_per_sensor)
        reason = guard.refusal(z, np.broadcast_to(now.centre, z.shape), changed, moved)
        apart = now.distances(z - median(z) + now.centre) / limit
        if not reason and np.median(apart) > MOST_APART:
            reason = "The runs do not agree with each other. Check that every vial holds the standard."
        if not reason and apart.max() > ANY_APART:
            reason = f"{guard.which(apart > ANY_APART)} smelled unlike the others. Check that it is the standard."
        change = np.full(self.n_features_, np.nan)
        change[features] = guard.changes(z.mean(axis=0), now.centre)
        return Verdict(not reason, reason, guard.by_sensor(change, self.features_per_sensor))

    def assess(self, x: ArrayLike) -> list[ConformityResult]:
        """Each run's verdict. A run is judged on the features that it has, against a limit found on the same."""
        z = self._compress(x)
        results = [ConformityResult(None, "unknown", NOTHING_MEASURED, None, None, []) for _ in z]
        for rows, features in self._by_mask(z):
            if features.any():
                for row, result in zip(rows, self._judge(z[rows][:, features], features), strict=True):
                    results[row] = result
        return results

    def changes(self, x: ArrayLike) -> Floats:
        """For each run and sensor, the logarithm of its response over the standard's, or NaN if it is masked."""
        z, features = self._compress(x), self._features
        change = np.full(z.shape, np.nan)
        centre = standard.present(self._training, self._calibration, features).centre
        change[:, features] = guard.changes(z[:, features], centre)
        masked = np.isnan(change).reshape(len(z), -1, self.features_per_sensor).all(axis=2)
        return np.where(masked, np.nan, guard.by_sensor(change, self.features_per_sensor).reshape(masked.shape))

    def _judge(self, z: Floats, features: Bools) -> Iterable[ConformityResult]:
        now, limit = standard.present(self._training, self._calibration, features), self._limit(features)
        empty = guard.strengths(z, np.broadcast_to(now.centre, z.shape)) < guard.EMPTY_RUN
        lacking, unlikes = self._lacking(features), self._unlike(z, features, limit)
        for deviations, no_response, unlike in zip(now.deviations(z), empty, unlikes, strict=True):
            distance = float(root_mean_square(deviations))
            result = ConformityResult(None, "uncertain", "", distance, limit, [])
            if distance > limit and no_response:
                yield result._replace(status="unknown", reason="Nothing responded. Is the vial empty?")
            elif distance > limit:
                yield result._replace(verdict="fail", status="ok", sensors=self._deviating(deviations, features))
            elif lacking:
                yield result._replace(reason=f"{lacking} That is too few for a pass.")
            elif unlike:
                yield result._replace(reason="It is far from the standard, but so were runs of the last calibration.")
            else:
                yield result._replace(verdict="pass", status="ok")

    def _lacking(self, features: Bools) -> str:
        sensors = features.reshape(-1, self.features_per_sensor).any(axis=1).sum()
        if sensors < ENOUGH_SENSORS * self._training.sensors:
            return f"Only {sensors} of the model's {self._training.sensors} sensors were measured."
        return "" if self._enough(features) else self._too_few(features)

    def _unlike(self, z: Floats, features: Bools, limit: float) -> Bools:
        """A calibration with widely scattered runs widens the standard. That must not let other smells pass."""
        if not self._calibration:
            return np.zeros(len(z), bool)
        first, now = (standard.present(self._training, runs, features) for runs in (None, self._calibration))
        largest = max(LARGEST_PATTERN_DIFFERENCE, PATTERN_MULTIPLE * first.typical_pattern_difference)
        by_training = first.distances(z - now.centre + first.centre)
        return (now.pattern_differences(z) > largest) & (by_training > WELL_WITHIN * limit)

    def _deviating(self, deviations: Floats, features: Bools) -> list[int]:
        sensors = np.flatnonzero(features) // self.features_per_sensor
        squares = np.bincount(sensors, deviations**2) / np.maximum(np.bincount(sensors), 1)
        worst_first = np.argsort(-squares, kind="stable")
        return [int(sensor) for sensor in worst_first if squares[sensor] >= NAMED_SHARE**2 * squares.max()]

    @staticmethod
    def _left_out(training: Training, features: Bools) -> Floats:
        return standard.trained(training, features.tobytes()).distances

    def _limit(self, features: Bools) -> float:
        first = standard.trained(self._training, features.tobytes())
        runs = independent_runs(first.group_share, self._training.groups)
        return control_limit(first.distances, runs, self.false_alarm_rate)

    def _validate(self, distances: Floats, limit: float, excluded: Ints) -> None:
        passed = float(np.sum(distances <= limit) / max(np.sum(~np.isnan(distances)), 1))
        self.validation_ = ConformityValidation(distances, limit, passed, self._training.by_group, excluded)

    def _settings(self) -> dict[str, Any]:
        return {**super()._settings(), "false_alarm_rate": self.false_alarm_rate}

    def _own_state(self) -> dict[str, ArrayLike]:
        return {name: getattr(self.validation_, name) for name in ("distances", "limit", "excluded")}

    def _restore_own(self, saved: Saved) -> None:
        distances = saved.floats("distances", None, missing=True)
        self._validate(distances, float(saved.floats("limit")), saved.ints("excluded", None, below=len(distances)))
