"""Label leakage: a channel that alone gives the label away, as a copy of it or the lab value behind it does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features.recording import Floats

# Disorder is 0 where a feature sorts the runs into their classes, and about 1 where it is no better than chance.
# A channel is suspect up to the first, if every other one has at least the second.
SORTED, MIXED = 0.02, 0.2
# Fewer runs than this, for each class, can be sorted by luck.
RUNS_A_CLASS = 5
FEWEST_RUNS = 20


def giveaway_channels(x: Floats, labels: Sequence[str] | NDArray[np.str_], features_per_sensor: int = 1) -> list[int]:
    """The channels, from 0, that sort the runs into their classes while the others are far from doing so.

    Where most channels do, the classes are simply far apart. Then only one that never varies within a class, as no
    measurement does, is pointed out. `x` has a row for each run, with NaN or a mask for what is missing.
    """
    x = np.ma.filled(x, np.nan)
    y = np.unique(labels, return_inverse=True)[1]
    # Shuffled, so that equal values are not sorted by the order in which the runs came.
    shuffled = np.random.default_rng(0).permutation(len(y))
    x, y = np.asfortranarray(x[shuffled]), y[shuffled]
    disorder = np.fmin.reduce(np.reshape([_disorder(feature, y) for feature in x.T], (-1, features_per_sensor)), axis=1)
    is_code = np.reshape([_is_code(feature, y) for feature in x.T], (-1, features_per_sensor)).any(axis=1)
    suspect, others = disorder <= SORTED, disorder[disorder > SORTED]
    stands_out = np.count_nonzero(suspect) <= len(others) and bool((others >= MIXED).all())
    return np.flatnonzero(is_code | (suspect & stands_out)).tolist()


def _disorder(feature: Floats, y: NDArray[np.intp]) -> float:
    """How often the class changes along the sorted runs, from the fewest possible (0) to what chance gives (1)."""
    measured = ~np.isnan(feature)
    counts = np.bincount(y[measured], minlength=y.max() + 1)
    if len(counts) < 2 or counts.min() < 1 or counts.sum() < max(FEWEST_RUNS, RUNS_A_CLASS * len(counts)):
        return np.nan
    changes = np.count_nonzero(np.diff(y[measured][np.argsort(feature[measured], kind="stable")]))
    fewest, by_chance = len(counts) - 1, counts.sum() - counts @ counts / counts.sum()
    # With one large class and a stray run or two, chance does nearly as well as the best.
    return float((changes - fewest) / (by_chance - fewest)) if by_chance - fewest >= RUNS_A_CLASS else np.nan


def _is_code(feature: Floats, y: NDArray[np.intp]) -> bool:
    """Whether each class has one value of its own, in three runs at least."""
    codes, measured = [], ~np.isnan(feature)
    for label in range(y.max() + 1):
        own = feature[measured & (y == label)]
        if len(own) < 3 or np.ptp(own) != 0:
            return False
        codes.append(own[0])
    return len(set(codes)) == len(codes) > 1
