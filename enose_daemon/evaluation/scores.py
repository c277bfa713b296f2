"""How often answers were right, and whether one method's lead over another could be chance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Answers(NamedTuple):
    """A label given for each run, its true one, and whether the status was "ok"."""

    truth: NDArray[Any]
    given: NDArray[Any]
    ok: NDArray[Any]

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> "Answers":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))


class Comparison(NamedTuple):
    """In how many pairs the first method is ahead and behind, and the two-sided p of the signed-rank test."""

    ahead: int
    behind: int
    p: float


def balanced_accuracy(truth: NDArray[Any], given: NDArray[Any]) -> float:
    """The mean, in percent, of each true class's share of right answers."""
    return 100 * float(np.mean([np.mean(given[truth == label] == label) for label in np.unique(truth)]))


def confusion(truth: NDArray[Any], given: NDArray[Any], classes: Sequence[str]) -> NDArray[Any]:
    """Counts, with a row for each true class and a column for each answer. `classes` is sorted."""
    cells = np.searchsorted(classes, truth) * len(classes) + np.searchsorted(classes, given)
    return np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)


def wilcoxon(first: Sequence[float], second: Sequence[float]) -> Comparison:
    """Equal pairs are dropped. Fewer than six pairs can never give p < 0.05."""
    from scipy import stats

    # Rounded, so that differences which are equal on paper share a rank.
    differences = np.subtract(first, second).round(9)
    differences = differences[differences != 0]
    p = float(stats.wilcoxon(differences).pvalue) if len(differences) > 1 else 1.0
    return Comparison(int(np.sum(differences > 0)), int(np.sum(differences < 0)), p)
