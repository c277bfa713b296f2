"""The default method: a linear discriminant whose class means follow the runs."""

import numpy as np

from enose_daemon.drift.answers import Drift, Status, Verdict
from enose_daemon.drift.method import Floats, Ints, Method, Saved, State


class Tracking(Method):
    knee: Floats
    means: Floats
    within: Floats
    evidence: Floats

    def fit(self, x: Floats, y: Ints) -> None:
        self.knee = 0.05 * np.ma.median(np.ma.masked_invalid(np.abs(x)), axis=0).filled(1) + 1e-12
        z = np.ma.masked_invalid(np.arcsinh(x / self.knee))
        self.means = np.array([z[y == c].mean(axis=0).filled(0) for c in range(y.max() + 1)])
        residuals = (z - self.means[y]).filled(0)
        self.within = residuals.T @ residuals / len(x) + 0.01 * np.eye(x.shape[1])
        self.fresh = np.zeros(x.shape[1], dtype=bool)
        self.evidence = np.zeros(x.shape[1])

    def coordinates(self, x: Floats) -> Floats:
        return np.nan_to_num(np.arcsinh(x / self.knee) - self.means.mean(axis=0))

    def _distances(self, x: Floats) -> Floats:
        rows = []
        for z in np.arcsinh(x / self.knee):
            seen = ~np.isnan(z) & ~self.fresh
            gaps = (z - self.means)[:, seen]
            rows.append((gaps.T * np.linalg.solve(self.within[np.ix_(seen, seen)], gaps.T)).sum(axis=0))
        return np.array(rows)

    def _shift(self, x: Floats, label: int) -> Floats:
        return np.asarray(np.ma.masked_invalid(np.arcsinh(x / self.knee) - self.means[label]).mean(axis=0).filled(0))

    def probabilities(self, x: Floats) -> Floats:
        distances = self._distances(x)
        odds = np.exp((distances.min(axis=1, keepdims=True) - distances) / 4)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def calibrate(self, x: Floats, label: int) -> None:
        shift = self._shift(x, label)
        self.means = self.means + shift
        self.within = self.within + 0.1 * np.outer(shift, shift)
        self.evidence = np.zeros_like(shift)

    def confirm(self, x: Floats, y: Ints) -> None:
        for run, label in zip(x, y, strict=True):
            self.means[label] += 0.3 * self._shift(run[None], label)

    def observe(self, x: Floats) -> None:
        for run, label in zip(x, self.probabilities(x).argmax(axis=1), strict=True):
            self.evidence += 0.1 * (self._shift(run[None], label) - self.evidence)

    def doubts(self, x: Floats) -> list[tuple[Status, str]]:
        return [
            ("uncertain", "The array has changed, or too few sensors were measured.")
            if self.fresh.any() or np.isnan(run).mean() > 0.5
            else ("unknown", "The run is unlike every class that was taught.")
            if distance > 30 + 5 * len(run)
            else ("ok", "")
            for run, distance in zip(x, self._distances(x).min(axis=1), strict=True)
        ]

    def check_calibration(self, x: Floats, label: int) -> Verdict:
        passed = bool(self._distances(x).mean(axis=0).argmin() == label)
        moved = self._shift(x, label).reshape(-1, self.features_per_sensor).mean(axis=1)
        return Verdict(passed, "" if passed else "The runs look like another class. Check the bottle.", moved)

    def enough_references(self, x: Floats, label: int) -> bool:
        return len(x) >= 3

    def drift(self) -> Drift:
        moved = np.abs(self.evidence).reshape(-1, self.features_per_sensor).mean(axis=1) / 0.3
        return Drift(float(moved.max()), bool(moved.max() >= 1), [int(s) for s in np.argsort(-moved) if moved[s] >= 1])

    def change_array(self, origin: Ints) -> None:
        self.knee, self.means, self.evidence = self.knee[origin], self.means[:, origin], self.evidence[origin]
        self.fresh = self.fresh[origin] | (origin < 0)
        self.within = self.within[np.ix_(origin, origin)] + np.diag(origin < 0)

    def state(self) -> State:
        return {name: getattr(self, name) for name in ("knee", "means", "within", "fresh", "evidence")}

    def restore(self, saved: Saved) -> None:
        d = saved.features
        self.knee, self.evidence = saved.floats("knee", d), saved.floats("evidence", d)
        self.means, self.within = saved.floats("means", saved.classes, d), saved.floats("within", d, d)
        self.fresh = saved.bools("fresh", d)
