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

    def statuses(self) -> dict[str, float | None]:
        """In percent: the answers that were "ok", those that were "ok" and wrong, and the "ok" ones that were right."""
        right = self.truth == self.given
        return {
            "ok_percent": 100 * float(self.ok.mean()),
            "wrong_ok_percent": 100 * float(np.mean(self.ok & ~right)),
            "right_when_ok_percent": 100 * float(right[self.ok].mean()) if self.ok.any() else None,
        }


class Comparison(NamedTuple):
    """In how many pairs the first method is ahead and behind, and the two-sided p of the signed-rank test."""

    ahead: int
    behind: int
    p: float


def balanced_accuracy(truth: NDArray[Any], given: NDArray[Any]) -> float:
    """The mean, in percent, of each true class's share of right answers."""
    return float(balanced_accuracies(truth, given, np.zeros(len(truth), dtype=np.intp))[0])


def balanced_accuracies(truth: NDArray[Any], given: NDArray[Any], parts: NDArray[np.intp]) -> NDArray[np.float64]:
    """For each part. `parts` numbers each run's part, from 0 with no gap."""
    classes, numbers = np.unique(truth, return_inverse=True)
    cells, cell = np.unique(parts * len(classes) + numbers, return_inverse=True)
    shares, part = np.bincount(cell, truth == given) / np.bincount(cell), cells // len(classes)
    return np.asarray(100 * np.bincount(part, shares) / np.bincount(part))


def confusion(truth: NDArray[Any], given: NDArray[Any], classes: Sequence[str]) -> NDArray[Any]:
    """Counts, with a row for each true class and a column for each answer. `classes` is sorted."""
    cells = np.searchsorted(classes, truth) * len(classes) + np.searchsorted(classes, given)
    return np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)


def wilcoxon(first: Sequence[float], second: Sequence[float]) -> Comparison:
    """Equal pairs are dropped. Fewer than six pairs can never give p < 0.05."""
    # Rounded, so that differences which are equal on paper share a rank.
    differences = np.subtract(first, second).round(9)
    differences = differences[differences != 0]
    p = 1.0
    if len(differences) > 1:
        from scipy import stats

        p = float(stats.wilcoxon(differences).pvalue)
    return Comparison(int(np.sum(differences > 0)), int(np.sum(differences < 0)), p)
