"""The loss that ODCM, TCTL and TMTL share: two linear classifiers, P_S and P_T, tied by transfer runs.

With P = [P_S; P_T] and U = diag(T_S, T_T), each is tr(Pᵀ (K + Uᵀ W U) P) − 2 tr(P_Sᵀ XᵀY) plus a constant.
K depends on the training runs alone, and W is 2n × 2n for n pairs of transfer runs.
"""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


class NoMinimumError(ValueError):
    """The loss falls without end, or is flat, in some direction, so no one classifier minimises it."""

    def __init__(self) -> None:
        super().__init__("With these weights the loss has no single minimum. Lower λ2, or raise λ4.")


def training_terms(gram: Matrix, tie: Matrix, ridge: Matrix) -> Matrix:
    """K, from XᵀX, the metric in which P_S and P_T must be alike, and the one in which each must be small."""
    return np.block([[gram + tie + ridge, -tie], [-tie, tie + ridge]])


def transfer_terms(t_s: Matrix, t_t: Matrix, rank: float, pair: float, dependence: float) -> Matrix:
    """W, for ODCM's λ, λ1 and λ2. It holds the λ2 term because (Tᵀ H T)² = Tᵀ (H T Tᵀ H) T."""
    n = len(t_s)
    weights = (rank + pair) * np.eye(2 * n) - pair * (np.eye(2 * n, k=n) + np.eye(2 * n, k=-n))
    if dependence and n:
        for start, t in ((0, t_s), (n, t_t)):
            centred = t - t.mean(axis=0)
            weights[start : start + n, start : start + n] -= dependence * centred @ centred.T
    return weights


def side_by_side(t_s: Matrix, t_t: Matrix) -> Matrix:
    """U."""
    n, d = t_s.shape
    u = np.zeros((2 * n, 2 * d))
    u[:n, :d], u[n:, d:] = t_s, t_t
    return u


def require_minimum(system: Matrix) -> None:
    """Refuses a system that is not positive definite: its stationary point is a saddle, or one of many."""
    try:
        pivots = np.diag(np.linalg.cholesky(system)) ** 2
    except np.linalg.LinAlgError:
        raise NoMinimumError from None
    if (pivots <= len(system) * np.finfo(float).eps * np.diag(system)).any():
        raise NoMinimumError
