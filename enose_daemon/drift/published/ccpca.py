"""Component correction by common principal components (CCPCA), then a linear SVM."""

from importlib.util import find_spec

import numpy as np

from enose_daemon.drift.method import DriftError, Floats
from enose_daemon.drift.published.transfer import Transfer, TransferRuns

POWER_STEPS = 50


class Ccpca(Transfer):
    """Takes the direction in which the transfer runs of every class vary most, then and now, for drift.

    That direction is removed from all runs, and the SVM is trained again on the kept training runs.
    """

    LAMBDAS = ("C",)

    def usual_lambdas(self, runs: float) -> tuple[float, ...]:
        return (0.1,)

    def solve(self, runs: TransferRuns) -> Floats:
        if find_spec("sklearn") is None:
            raise DriftError("The method ccpca needs scikit-learn. Install enose with its extra: enose[svm].")
        if not self.lambdas[0]:
            raise DriftError("The SVM's penalty C must be above 0.")
        from sklearn.svm import LinearSVC

        both, labels = np.vstack(self.pairs(runs))[:, :-1], np.tile(runs.labels, 2)
        drift = common_component([both[labels == label] for label in np.unique(labels)], both.shape[1])
        correction = np.eye(len(drift)) - np.outer(drift, drift)
        svm = LinearSVC(C=self.lambdas[0], dual=False, tol=1e-3, max_iter=10_000).fit(
            self.kept @ correction, self.kept_labels
        )
        margins = np.vstack([correction @ svm.coef_.T, svm.intercept_])
        if margins.shape[1] == 1:
            margins = np.hstack([-margins, margins])
        # Margins of −1 and +1 become 0 and 1.
        margins[-1] += 1
        return np.asarray(margins / 2)


def common_component(classes: list[Floats], features: int) -> Floats:
    """The unit q that is stationary for Σ n_k log(qᵀ S_k q), by power steps from the pooled first component.

    With one class it is that class's first principal component. Without any variation it is zero.
    """
    centred = [runs - runs.mean(axis=0) for runs in classes if np.ptp(runs, axis=0).max() > 1e-9]
    if not centred:
        return np.zeros(features)
    q = np.linalg.svd(np.vstack(centred), full_matrices=False).Vh[0]
    for _ in range(POWER_STEPS):
        step = np.sum([len(runs) * (runs @ q) @ runs / (np.sum((runs @ q) ** 2) + 1e-30) for runs in centred], axis=0)
        q = step / np.linalg.norm(step)
    return np.asarray(q)
