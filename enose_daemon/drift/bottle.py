"""Whether the reference's bottle held the reference.

Each class is a hypothesis. It explains the reference runs by a move of the sensors, and it predicts how every other
class differs from those runs, whatever that move. So the reference runs alone settle it only if the sensors moved less
than the classes differ, but one run of another class on the same sensors can settle it after any move.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from enose_daemon.drift.answers import NextStep, Outcome, Verification
from enose_daemon.drift.gaussians import GaussianClasses, patterns, restored_covariance
from enose_daemon.drift.mahalanobis import squared_distances, whitened
from enose_daemon.drift.method import Floats, Ints, Saved, State, damaged
from enose_daemon.drift.scatter import Scatter
from enose_daemon.drift.space import FURTHEST, any_by_sensor, mean, median

# The reference is accepted once every other class fits this many times worse, in squared distance.
ACCEPTED = 1.2
# It is refused if another class fits the reference runs this many times better, or them and other runs this many.
WRONG_CLASS, CONTRADICTED = 1.38, 3.0
# With few features such ratios come by chance, so a refusal must also be worth this many nats. Acceptance must be
# worth this many, where a sensor's columns count as one, since they drift together.
LEAST_EVIDENCE, ACCEPTING_EVIDENCE = 3.0, 2.0
# Distances allow for changes in sensitivity as large as the typical squared change. That counts up to this, so that
# wild readings cannot make the covariance singular.
MOST_ALLOWED = 1e4
# Samples count half when there are this many.
HALF_SAMPLES = 2
OUTCOMES: tuple[Outcome, ...] = ("accepted", "unverified", "refused")


@dataclass(frozen=True, eq=False)
class Bottle:
    """Reference runs said to be of class `label`, whose mean is `centre`, against the `classes` as they were before.

    `allowing` are those classes with the drift that is allowed for.
    `misfit` is each hypothesis's log squared distance, summed over the reference runs' mean and confirmed runs.
    On new sensors the classes are only `guessed`. `lead` is how much worse the best `rival` fits, samples included.
    """

    classes: GaussianClasses
    allowing: GaussianClasses
    label: int
    centre: Floats
    misfit: Floats
    per_sensor: int
    guessed: bool = False
    outcome: Outcome = "unverified"
    rival: int = 0
    lead: float = 0.0

    @classmethod
    def of(
        cls, classes: GaussianClasses, scatter: Scatter, z: Floats, label: int, samples: Floats, may_refuse: bool = True
    ) -> "Bottle":
        """Judged by the reference runs `z`, and by these earlier samples."""
        centre, misfit = np.where(scatter.used, mean(z, np.nan), np.nan), np.zeros(len(classes.means))
        measured, gaps = ~np.isnan(centre), centre - classes.means
        if not measured.any():
            return cls(classes, classes, label, centre, misfit, scatter.per_sensor, guessed=True, rival=label)
        typical = median((gaps.T[measured] / scatter.relative_gain[measured, None]) ** 2).min()
        allowed = classes.drift_covariance + min(typical, MOST_ALLOWED) * scatter.sensitivity_drift
        allowing = GaussianClasses(classes.means, classes.within, allowed)
        fits = _fits(allowing, np.concatenate([gaps[label, None], samples - centre]))
        bottle = cls(classes, allowing, label, centre, fits[0, label], scatter.per_sensor)
        return bottle._decided(fits[1:], may_refuse)

    @cached_property
    def by_chance(self) -> float:
        """The log ratio of squared distances that is no evidence."""
        return 2 * LEAST_EVIDENCE / max(int((~np.isnan(self.centre)).sum()), 1)

    @property
    def looks_wrong(self) -> bool:
        return bool(self.misfit[self.label] - self.misfit.min() > max(math.log(WRONG_CLASS), self.by_chance))

    def judged(self, samples: Floats) -> "Bottle":
        """Given also these unlabelled runs, which may be from the same state of the sensors."""
        return self._decided(_fits(self.allowing, (samples[:0] if self.guessed else samples) - self.centre))

    def confirmed(self, z: Floats, labels: Ints) -> "Bottle":
        """Where the classes are guessed, only another run of the reference itself is evidence."""
        telling = labels == self.label if self.guessed else labels < len(self.misfit)
        if not telling.any():
            return self
        fits = _fits(self.allowing, z[telling] - self.centre)[np.arange(np.count_nonzero(telling)), :, labels[telling]]
        return replace(self, misfit=self.misfit + fits.mean(axis=0))

    def verification(self, names: Sequence[str]) -> Verification:
        if self.outcome == "accepted":
            return Verification("accepted")
        reference, rival = names[self.label], names[self.rival]
        if self.outcome == "refused":
            reason = f"Later runs show that the calibration's bottle held {rival}, not {reference}. Calibrate again."
            return Verification("refused", reason, NextStep("calibrate"))
        if self.guessed:
            reason = (
                f"New sensors cannot tell whether the bottle held {reference}. Confirm a run from another bottle of it."
            )
        else:
            reason = (
                f"The sensors have moved so far that the reference could have been {rival}. Confirm one run of {rival}."
            )
        return Verification("unverified", reason, NextStep("confirm", self.rival))

    def select(self, features: Ints) -> "Bottle":
        centre = np.where(features < 0, np.nan, self.centre[features])
        classes, allowing = self.classes.select(features), self.allowing.select(features)
        return replace(self, classes=classes, allowing=allowing, centre=centre)

    def bridged(self, classes: GaussianClasses, centre: Floats) -> "Bottle":
        """With the evidence so far, on new sensors."""
        return replace(self, classes=classes, allowing=classes, centre=centre)

    def state(self) -> State:
        own = {name: getattr(self, name) for name in ("label", "centre", "misfit", "guessed", "rival", "lead")}
        own |= {"allowed_drift": self.allowing.drift_covariance, "outcome": OUTCOMES.index(self.outcome)}
        return {f"bottle.{name}": value for name, value in own.items()} | dict(self.classes.state("bottle"))

    @classmethod
    def restore(cls, saved: Saved, features: int, per_sensor: int) -> Self:
        misfit = saved.within("bottle.misfit", 0, 1e30, None)
        centre = saved.floats("bottle.centre", features, missing=True)
        if not 2 <= len(misfit) <= saved.classes or (np.abs(centre) > FURTHEST).any():
            raise damaged("its unverified calibration makes no sense")
        label, rival = (int(saved.ints(f"bottle.{name}", below=len(misfit))) for name in ("label", "rival"))
        classes = GaussianClasses.restore(replace(saved, classes=len(misfit)), "bottle", features)
        outcome = OUTCOMES[int(saved.ints("bottle.outcome", below=len(OUTCOMES)))]
        guessed, lead = bool(saved.bools("bottle.guessed")), float(saved.floats("bottle.lead"))
        allowing = replace(classes, drift_covariance=restored_covariance(saved, "bottle.allowed_drift", features))
        return cls(classes, allowing, label, centre, misfit, per_sensor, guessed, outcome, rival, lead)

    def _decided(self, sample_fits: Floats, may_refuse: bool = True) -> "Bottle":
        misfit = self.misfit + self._misfit_of(sample_fits)
        rival = int(np.where(np.arange(len(misfit)) == self.label, np.inf, misfit).argmin())
        lead = float(misfit[rival] - misfit[self.label])
        outcome: Outcome = "unverified"
        sensors = np.count_nonzero(any_by_sensor(~np.isnan(self.centre), self.per_sensor))
        if lead >= max(math.log(ACCEPTED), 2 * ACCEPTING_EVIDENCE / max(int(sensors), 1)):
            outcome = "accepted"
        elif may_refuse and -lead >= max(math.log(CONTRADICTED), 2 * self.by_chance):
            outcome = "refused"
        rival = self.label if self.guessed and outcome == "unverified" else rival
        return replace(self, outcome=outcome, lead=lead, rival=rival)

    def _misfit_of(self, fits: Floats) -> Floats:
        taken_for = fits.argmin(axis=2)
        # A run that is like the bottle under every hypothesis says nothing.
        telling = (taken_for != np.arange(len(self.misfit))).any(axis=1)
        best, kinds = fits.min(axis=2)[telling], taken_for[telling, self.label]
        if not len(best):
            return np.zeros_like(self.misfit)
        # Runs of one class repeat each other's evidence.
        by_kind = sum(median(best[kinds == kind]) for kind in sorted(set(kinds.tolist())))
        return np.asarray(by_kind * len(best) / (len(best) + HALF_SAMPLES))


def _fits(classes: GaussianClasses, gaps: Floats) -> Floats:
    """For each gap, the log squared distance of each class's mean plus that gap from each class.

    With a run's gap from the reference runs, that is how it fits each class if the bottle held each.
    """
    count, covariance = len(classes.means), classes.covariance
    distances = np.empty((len(gaps), count, count))
    for runs, seen in patterns(gaps):
        points = np.concatenate([classes.means, gaps[runs]])
        points = whitened(points, covariance) if seen.all() else whitened(points[:, seen], covariance[seen][:, seen])
        means, own = points[:count], points[count:]
        squares, along = np.vecdot(own, own)[:, None, None], 2 * (own @ means.T)
        distances[runs] = squares + along[:, :, None] - along[:, None] + squared_distances(means, means)
    return np.asarray(np.log1p(np.maximum(distances, 0)))
