"""The one-class drift compensation model, solved as given."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from enose_daemon.drift.published.coupled import Matrix, require_minimum, side_by_side, training_terms, transfer_terms


def solve_odcm(
    x_s: ArrayLike, y_s: ArrayLike, t_s: ArrayLike, t_t: ArrayLike, lambdas: Sequence[float]
) -> tuple[Matrix, Matrix]:
    """P_S and P_T (features × classes) that minimise Eq. 10 of "One-Class Drift Compensation for an Electronic Nose":

        ‖X P_S − Y‖² + λ(‖T_S P_S‖² + ‖T_T P_T‖²) + λ1‖T_S P_S − T_T P_T‖²
        − λ2(‖T_Sᵀ H T_S P_S‖² + ‖T_Tᵀ H T_T P_T‖²) + λ3‖P_S − P_T‖² + λ4(‖P_S‖² + ‖P_T‖²)

    `y_s` is the one-hot Y, or a vector of labels, whose sorted values are then the columns. `t_s` and `t_t` are
    paired row by row, and `lambdas` is (λ, λ1, λ2, λ3, λ4). Nothing is scaled and no bias column is added.
    Raises NoMinimumError, a ValueError, if the loss has no single minimum.
    """
    x, then, now = _matrix("x_s", x_s), _matrix("t_s", t_s), _matrix("t_t", t_t)
    y = _one_hot(y_s)
    rank, pair, dependence, similarity, ridge = check_lambdas(lambdas)
    runs, d = x.shape
    if not runs or len(y) != runs:
        raise ValueError(f"x_s has {runs} runs and y_s has {len(y)}. Give at least one run, and a label for each.")
    if then.shape != now.shape or then.shape[1] != d:
        raise ValueError(
            f"t_s is {then.shape} and t_t is {now.shape}. They are paired row by row, "
            f"so both need the same number of runs, and the {d} features of x_s."
        )
    u = side_by_side(then, now)
    with np.errstate(over="ignore", invalid="ignore"):
        system = training_terms(x.T @ x, similarity * np.eye(d), ridge * np.eye(d))
        system += u.T @ transfer_terms(then, now, rank, pair, dependence) @ u
        right = np.vstack([x.T @ y, np.zeros((d, y.shape[1]))])
    if not (np.isfinite(system).all() and np.isfinite(right).all()):
        raise ValueError("The features or weights are so large that the loss overflows. Scale them down.")
    require_minimum(system)
    p = np.linalg.solve(system, right).astype(float, copy=False)
    return p[:d], p[d:]


def check_lambdas(lambdas: Sequence[float]) -> tuple[float, ...]:
    weights = _numbers("lambdas", lambdas)
    if weights.shape != (5,) or (weights < 0).any():
        raise ValueError(f"lambdas must be five weights (λ, λ1, λ2, λ3, λ4), none negative, not {lambdas!r}.")
    return tuple(weights.tolist())


def _numbers(name: str, values: ArrayLike) -> Matrix:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold only numbers, in rows of equal length.") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds a number that is not finite (NaN or infinity). Remove or replace it.")
    return array


def _matrix(name: str, values: ArrayLike) -> Matrix:
    array = _numbers(name, values)
    if array.ndim != 2 or not array.shape[1]:
        raise ValueError(f"{name} must be a matrix with a row for each run, not an array of shape {array.shape}.")
    return array


def _one_hot(y_s: ArrayLike) -> Matrix:
    labels = np.asarray(y_s)
    if labels.ndim != 1:
        return _matrix("y_s", labels)
    if labels.dtype.kind == "f":
        _numbers("y_s", labels)
    try:
        return np.asarray(labels[:, None] == np.unique(labels), dtype=float)
    except TypeError:
        raise ValueError("The labels in y_s cannot be sorted. Give labels of one type, or the one-hot Y.") from None
