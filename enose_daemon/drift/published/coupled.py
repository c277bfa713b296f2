"""The loss that ODCM, TCTL and TMTL share: two linear classifiers, P_S and P_T, tied by transfer runs.

With P = [P_S; P_T] and U = diag(T_S, T_T), each is tr(Pᵀ (K + Uᵀ W U) P) − 2 tr(P_Sᵀ XᵀY) plus a constant.
K depends on the training runs alone, and W is 2n × 2n for n pairs of transfer runs.
"""

import numpy as np

from enose_daemon.drift.method import DriftError, Floats


class NoMinimumError(DriftError):
    """The loss falls without end, or is flat, in some direction, so no one classifier minimises it."""

    def __init__(self) -> None:
        super().__init__("With these weights the loss has no single minimum. Lower λ2, or raise λ4.")


def training_terms(gram: Floats, tie: Floats, ridge: Floats) -> Floats:
    """K, from XᵀX, the metric in which P_S and P_T must be alike, and the one in which each must be small."""
    return np.block([[gram + tie + ridge, -tie], [-tie, tie + ridge]])


def pair_terms(pairs: int, weight: float | Floats) -> Floats:
    """W for λ1‖T_S P_S − T_T P_T‖², with one λ1 for all pairs or one for each."""
    signs = np.eye(2 * pairs) - np.eye(2 * pairs, k=pairs) - np.eye(2 * pairs, k=-pairs)
    return np.asarray(signs * np.tile(np.full(pairs, weight), 2))


def one_class_terms(t_s: Floats, t_t: Floats, references: int, rank: float, dependence: float) -> Floats:
    """W for ODCM's λ and λ2 terms, over the first `references` pairs. (Tᵀ H T)² is Tᵀ (H T Tᵀ H) T."""
    weights = np.zeros((2 * len(t_s), 2 * len(t_s)))
    for start, t in ((0, t_s[:references]), (len(t_s), t_t[:references])):
        block = weights[start : start + references, start : start + references]
        block += rank * np.eye(references)
        if dependence and references:
            centred = t - t.mean(axis=0)
            block -= dependence * centred @ centred.T
    return weights


def side_by_side(t_s: Floats, t_t: Floats) -> Floats:
    """U."""
    n, d = t_s.shape
    u = np.zeros((2 * n, 2 * d))
    u[:n, :d], u[n:, d:] = t_s, t_t
    return u


def require_minimum(system: Floats) -> None:
    """Refuses a system that is not positive definite: its stationary point is a saddle, or one of many."""
    try:
        pivots = np.diag(np.linalg.cholesky(system)) ** 2
    except np.linalg.LinAlgError:
        raise NoMinimumError from None
    if (pivots <= len(system) * np.finfo(float).eps * np.diag(system)).any():
        raise NoMinimumError


def minimise(training: Floats, u: Floats, w: Floats, moments: Floats) -> Floats:
    """P, from K, U, W and XᵀY."""
    system = training + u.T @ w @ u
    if not (np.isfinite(system).all() and np.isfinite(moments).all()):
        raise DriftError("The features or weights are so large that the loss overflows. Scale them down.")
    require_minimum(system)
    return np.asarray(np.linalg.solve(system, np.vstack([moments, np.zeros_like(moments)])))


class Presolved:
    """`minimise` for a K that stays the same. By Woodbury's identity, each call solves only a 2n × 2n system."""

    def __init__(self, training: Floats, moments: Floats) -> None:
        require_minimum(training)
        self._inverse = np.linalg.inv(training)
        self._untied = self._inverse[:, : len(moments)] @ moments

    def minimise(self, u: Floats, w: Floats, may_be_saddle: bool) -> Floats:
        reach = u @ self._inverse
        small = np.eye(len(w)) + w @ (reach @ u.T)
        # Its eigenvalues are those of K⁻¹(K + Uᵀ W U) that are not 1.
        if may_be_saddle and (np.linalg.eigvals(small).real <= 1e-9).any():
            raise NoMinimumError
        return np.asarray(self._untied - reach.T @ np.linalg.solve(small, w @ (u @ self._untied)))
