"""TCTL and TMTL, as Eq. 2 and 3 of the one-class paper give them. Transfer runs may be of one class or of all."""

import numpy as np

from enose_daemon.drift.method import Floats
from enose_daemon.drift.published import coupled
from enose_daemon.drift.published.transfer import Transfer, TransferRuns

# Added to w², so that a feature that did not move, and the bias, are still held down.
LEAST_DEVIATION = 0.01


class Tctl(Transfer):
    """‖X β_S − y‖² + λ1‖T_S β_S − T_T β_T‖² + λ2‖β_S − β_T‖² + λ Σ w_j² (β_Sj² + β_Tj²)

    w_j² is the mean squared difference of feature j within the pairs.
    """

    LAMBDAS = ("λ", "λ1", "λ2")

    def usual_lambdas(self, runs: float) -> tuple[float, ...]:
        return runs / 10, 10, 100 * runs

    def terms(self, pairs: int) -> tuple[float, float, Floats]:
        """The weights of the ridge and of the pairs, and the metric that ties β_S to β_T."""
        ridge, pair, similarity = self.lambdas
        return ridge, pair, similarity * np.eye(len(self.gram))

    def solve(self, runs: TransferRuns) -> Floats:
        t_s, t_t = self.pairs(runs)
        ridge, pair, tie = self.terms(max(len(t_s), 1))
        deviation = LEAST_DEVIATION + ((t_s - t_t) ** 2).sum(axis=0) / max(len(t_s), 1)
        training = coupled.training_terms(self.gram, tie, ridge * np.diag(deviation))
        w = coupled.pair_terms(len(t_s), pair)
        return coupled.minimise(training, coupled.side_by_side(t_s, t_t), w, self.moments)[len(self.gram) :]


class Tmtl(Tctl):
    """‖X β_S − y‖² + λ1/2n ‖T_S β_S − T_T β_T‖² + λ2/2N ‖X β_S − X β_T‖² + λ/2 Σ w_j² (β_Sj² + β_Tj²)

    for n pairs and N training runs. The two classifiers need only agree on the training runs.
    """

    def usual_lambdas(self, runs: float) -> tuple[float, ...]:
        return runs / 5, runs, 100 * runs

    def terms(self, pairs: int) -> tuple[float, float, Floats]:
        ridge, pair, similarity = self.lambdas
        return ridge / 2, pair / (2 * pairs), similarity / (2 * self.gram[-1, -1]) * self.gram
