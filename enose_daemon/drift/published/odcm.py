"""The one-class drift compensation model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from enose_daemon.drift.method import DriftError, Floats
from enose_daemon.drift.published import coupled
from enose_daemon.drift.published.transfer import Transfer, TransferRuns, check_lambdas


class Odcm(Transfer):
    """`solve_odcm` on scaled features and a bias column. Confirmed runs join the λ1 term alone."""

    LAMBDAS = ("λ", "λ1", "λ2", "λ3", "λ4")

    def usual_lambdas(self, runs: float) -> tuple[float, ...]:
        return 1, 100, 0, 100 * runs, runs / 100

    def prepare(self) -> None:
        *_, similarity, ridge = self.lambdas
        eye = np.eye(len(self.gram))
        self._presolved = coupled.Presolved(
            coupled.training_terms(self.gram, similarity * eye, ridge * eye), self.moments
        )

    def solve(self, runs: TransferRuns) -> Floats:
        rank, pair, dependence, *_ = self.lambdas
        t_s, t_t = self.pairs(runs)
        # Confirmed runs share the weight of one pair. With a full λ1 each, many would outweigh the training runs.
        confirmed = np.arange(len(t_s)) >= runs.references
        w = coupled.pair_terms(len(t_s), np.where(confirmed, pair / max(confirmed.sum(), 1), pair))
        w += coupled.one_class_terms(t_s, t_t, runs.references, rank, dependence)
        return self._presolved.minimise(coupled.side_by_side(t_s, t_t), w, dependence > 0)[len(self.gram) :]


def solve_odcm(
    x_s: ArrayLike, y_s: ArrayLike, t_s: ArrayLike, t_t: ArrayLike, lambdas: Sequence[float]
) -> tuple[Floats, Floats]:
    """P_S and P_T (features × classes) that minimise Eq. 10 of "One-Class Drift Compensation for an Electronic Nose":

        ‖X P_S − Y‖² + λ(‖T_S P_S‖² + ‖T_T P_T‖²) + λ1‖T_S P_S − T_T P_T‖²
        − λ2(‖T_Sᵀ H T_S P_S‖² + ‖T_Tᵀ H T_T P_T‖²) + λ3‖P_S − P_T‖² + λ4(‖P_S‖² + ‖P_T‖²)

    `y_s` is the one-hot Y, or a vector of labels, whose sorted values are then the columns. `t_s` and `t_t` are
    paired row by row, and `lambdas` is (λ, λ1, λ2, λ3, λ4). Nothing is scaled and no bias column is added.
    Raises NoMinimumError, a ValueError, if the loss has no single minimum.
    """
    x, then, now = _matrix("x_s", x_s), _matrix("t_s", t_s), _matrix("t_t", t_t)
    y = _one_hot(y_s)
    rank, pair, dependence, similarity, ridge = check_lambdas(lambdas, Odcm.LAMBDAS)
    runs, d = x.shape
    if not runs or len(y) != runs:
        raise DriftError(f"x_s has {runs} runs and y_s has {len(y)}. Give at least one run, and a label for each.")
    if then.shape != now.shape or then.shape[1] != d:
        raise DriftError(
            f"t_s is {then.shape} and t_t is {now.shape}. They are paired row by row, "
            f"so both need the same number of runs, and the {d} features of x_s."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        training = coupled.training_terms(x.T @ x, similarity * np.eye(d), ridge * np.eye(d))
        w = coupled.pair_terms(len(then), pair) + coupled.one_class_terms(then, now, len(then), rank, dependence)
        p = coupled.minimise(training, coupled.side_by_side(then, now), w, x.T @ y)
    return p[:d], p[d:]


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise DriftError(f"{name} must hold only numbers, in rows of equal length.") from None
    if not np.isfinite(array).all():
        raise DriftError(f"{name} holds a number that is not finite (NaN or infinity). Remove or replace it.")
    return array


def _matrix(name: str, values: ArrayLike) -> Floats:
    array = _numbers(name, values)
    if array.ndim != 2 or not array.shape[1]:
        raise DriftError(f"{name} must be a matrix with a row for each run, not an array of shape {array.shape}.")
    return array


def _one_hot(y_s: ArrayLike) -> Floats:
    labels = np.asarray(y_s)
    if labels.ndim != 1:
        return _matrix("y_s", labels)
    if labels.dtype.kind == "f":
        _numbers("y_s", labels)
    try:
        return np.asarray(labels[:, None] == np.unique(labels), dtype=float)
    except TypeError:
        raise DriftError("The labels in y_s cannot be sorted. Give labels of one type, or the one-hot Y.") from None
