"""An amount with its interval, learned from runs of known amounts. docs/analyses.md has the method."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from enose_daemon.analysis import curves, guard
from enose_daemon.analysis.base import NOTHING_MEASURED, Analysis
from enose_daemon.analysis.results import QuantityResult, QuantityValidation
from enose_daemon.analysis.runs import LARGEST_AMOUNT, SMALLEST_AMOUNT, Runs
from enose_daemon.analysis.scatter import Scatter
from enose_daemon.analysis.smoothing import GRID
from enose_daemon.drift import Verdict
from enose_daemon.drift.method import Bools, DriftError, Floats, Saved, damaged
from enose_daemon.drift.space import mean

# With fewer amounts nothing is known of the curves' shape. Amounts within this share of each other are one.
MIN_AMOUNTS, SAME_AMOUNT = 3, 1e-6
# An interval that reaches this share of the taught range either way says too little to act on.
WIDEST = 0.4
# Standards are refused if their response grows with the amount by less than this share of the taught growth.
LEAST_SLOPE = 0.25
# That is asked of amounts which are this share of the taught range apart.
CLEARLY_APART = 0.15


class Quantifier(Analysis):
    """Fits each feature's curve against the amount, and finds the amount at which the curves fit a run best."""

    kind = "quantity"
    validation_: QuantityValidation

    def fit(self, x: ArrayLike, amounts: ArrayLike, groups: Iterable[Any] | None = None) -> Self:
        """Forgets all and learns from runs of known amounts, in any one unit. A blank's amount is 0."""
        runs, named, rows = self._training_input(x, groups)
        known = _amounts(amounts, len(runs))
        if _distinct(known[rows]) < MIN_AMOUNTS:
            raise DriftError(
                f"Training needs runs of at least {MIN_AMOUNTS} different amounts; got {_distinct(known[rows])}."
                " A blank can be one."
            )
        training = self._train(runs, known, named, rows)
        scale, _, (position, half_width, _), _ = curves.trained(training, training.features.tobytes())
        estimates = np.full((3, len(runs)), np.nan)
        estimates[:, rows] = scale.amount(np.array([position, position - half_width, position + half_width]))
        self._trained, self._calibration = training, None
        self._validate(known, estimates)
        return self

    def calibrate(self, x: ArrayLike, amounts: ArrayLike) -> Self:
        """Moves the curves through these standards, in place of any earlier ones. It obeys: ask
        `check_calibration` first."""
        self._calibration = self._standards(x, amounts)
        return self

    def check_calibration(self, x: ArrayLike, amounts: ArrayLike, baselines: guard.Baselines | None = None) -> Verdict:
        """Whether these can be standards of these amounts on drifted sensors. `baselines` are as for Conformity."""
        standards = self._standards(x, amounts)
        features = standards.features & self._features
        scale, *_, misfit_limit = curves.trained(self._training, features.tobytes())
        positions, z = scale.position(standards.amounts), standards.filled[:, features]
        now = self._curves(features)
        expected = now.at(positions)
        responding = ~np.isnan(guard.strengths(z, expected))
        change = np.full(self.n_features_, np.nan)
        change[features] = mean(guard.changes(z, expected)[responding])
        taught = now.at(np.linspace(0, 1, 11))
        pattern = Scatter.of_pattern((taught - taught.mean(axis=0)) / np.sqrt(len(taught)))
        changed = 0.0
        if responding.any() and np.median(now.estimate(z[responding]).misfit) > misfit_limit:
            changed = guard.pattern_change(mean((z - expected)[responding]), mean(expected[responding]), pattern)
        moved = guard.baseline_move(baselines, self.n_features_ // self.features_per_sensor)
        reason = guard.refusal(z, expected, changed, moved)
        if not responding.any():
            reason = "Blanks alone do not show how the sensitivity has changed. Add a standard."
        elif not reason and (disordered := _disordered(z, expected, positions)).any():
            reason = f"{guard.which(disordered)} did not respond as its amount says. Check the vials and amounts."
        return Verdict(not reason, reason, guard.by_sensor(change, self.features_per_sensor))

    def assess(self, x: ArrayLike) -> list[QuantityResult]:
        """Each run's amount. A run is estimated on the features that it has, with an interval found on the same."""
        z = self._compress(x)
        results = [QuantityResult(None, None, None, "unknown", NOTHING_MEASURED)] * len(z)
        for rows, features in self._by_mask(z):
            if features.any():
                for row, result in zip(rows, self._estimate(z[rows][:, features], features), strict=True):
                    results[row] = result
        return results

    def _estimate(self, z: Floats, features: Bools) -> Iterable[QuantityResult]:
        scale, first, _, misfit_limit = curves.trained(self._training, features.tobytes())
        least, most = self._training.amounts.min(), self._training.amounts.max()
        for position, half_width, misfit in zip(*self._curves(features).estimate(z), strict=True):
            reason = ""
            # Half of the runs at an end of the range are estimated just beyond it.
            if not -first.error <= position <= 1 + first.error:
                reason = f"It is {'above' if position > 1 else 'below'} the taught range, {least:g} to {most:g}."
            elif misfit > misfit_limit:
                reason = "It does not smell like the taught runs at any amount. It is another smell, or drift."
            elif not self._enough(features):
                reason = f"{self._too_few(features)} That is too few to rule out another smell."
            elif half_width > WIDEST:
                reason = "The interval covers most of the taught range."
            amount, low, high = scale.amount(position + np.array([0, -half_width, half_width])).tolist()
            yield QuantityResult(amount, low, high, "uncertain" if reason else "ok", reason)

    def _curves(self, features: Bools) -> curves.Curves:
        if self._calibration:
            return curves.calibrated(self._training, self._calibration, features.tobytes())
        return curves.trained(self._training, features.tobytes()).curves

    def _standards(self, x: ArrayLike, amounts: ArrayLike) -> Runs:
        z = self._compress(x)
        standards = self._calibration_runs(z, _amounts(amounts, len(z)))
        scale = curves.trained(self._training, self._training.features.tobytes()).scale
        positions = scale.position(standards.amounts)
        far = (standards.amounts > 0) & ((positions < GRID[0]) | (positions > GRID[-1]))
        if far.any():
            raise DriftError(
                f"A standard of {standards.amounts[far][0]:g} is far outside the taught range,"
                f" {self._training.amounts.min():g} to {self._training.amounts.max():g}. Is it in the same unit?"
            )
        return standards

    def _validate(self, amounts: Floats, estimates: Floats) -> None:
        predicted, low, high = estimates
        scored = ~np.isnan(predicted)
        dosed = scored & (amounts > 0)
        error = float(np.median(np.abs(predicted - amounts)[dosed] / amounts[dosed]))
        within = float(np.mean(((low <= amounts) & (amounts <= high))[scored]))
        self.validation_ = QuantityValidation(amounts, predicted, low, high, error, within, self._training.by_group)

    def _own_state(self) -> dict[str, ArrayLike]:
        return {"amounts": self.validation_.amounts, "estimates": np.array(self.validation_[1:4])}

    def _restore_own(self, saved: Saved) -> None:
        amounts = saved.within("amounts", 0, LARGEST_AMOUNT, None)
        estimates = saved.floats("estimates", 3, len(amounts), missing=True)
        if min(_distinct(self._training.amounts), _distinct(amounts[~np.isnan(estimates[0])])) < MIN_AMOUNTS:
            raise damaged("it has too few amounts")
        self._validate(amounts, estimates)


def _amounts(given: ArrayLike, count: int) -> Floats:
    try:
        if np.iscomplexobj(given):
            raise TypeError("they are complex")
        amounts = np.ma.filled(np.ma.array(given, dtype=np.float64, copy=True), np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise DriftError(f"Amounts must be numbers, one for each run ({error}).") from None
    if amounts.shape != (count,):
        raise DriftError(f"Give one amount for each of the {count} runs, as a list; got shape {amounts.shape}.")
    sound = (amounts == 0) | ((amounts >= SMALLEST_AMOUNT) & (amounts <= LARGEST_AMOUNT))
    if not sound.all():
        run = int(np.argmin(sound))
        raise DriftError(
            f"The amount of run {run + 1} is {amounts[run]}: an amount must be finite, and 0 or from"
            f" {SMALLEST_AMOUNT} to {LARGEST_AMOUNT}."
        )
    return np.asarray(amounts)


def _distinct(amounts: Floats) -> int:
    ordered = np.sort(amounts)
    return int(np.sum(np.diff(ordered) > SAME_AMOUNT * ordered[1:])) + 1


def _disordered(z: Floats, expected: Floats, positions: Floats) -> Bools:
    """The standards in any pair of clearly different amounts whose responses differ too little, or the wrong way."""
    levels, level = np.unique(positions, return_inverse=True)
    first = np.unique(level, return_index=True)[1]
    weaker, stronger = np.nonzero(levels - levels[:, None] > CLEARLY_APART)
    # Every difference's share of the taught one, from one table of products.
    products = np.array([z[level == number].mean(axis=0) for number in range(len(levels))]) @ expected[first].T
    taught = expected[first] @ expected[first].T

    def difference(table: Floats) -> Floats:
        return table[stronger, stronger] - table[stronger, weaker] - table[weaker, stronger] + table[weaker, weaker]

    wrong = difference(products) < LEAST_SLOPE * difference(taught)
    return np.isin(level, np.concatenate([weaker[wrong], stronger[wrong]]))
