"""Finds the columns that say which heater step, or which of several sensors, a printed line is from."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats

MAX_STEPS = 32
# A column that has counted no higher than this may yet start again. Bosch's heater profiles have up to 10 steps.
MAX_FIRST_STEPS = 16
_is_step_name = re.compile(
    r"\D*(?:step|heat|profile|index|idx|sensor|channel|(?<![a-z])(?:ch|id)\b)\D*", re.I
).fullmatch
_is_other_name = re.compile(r"phase|mode|stat|flag|label|valve|pump|seq|count", re.I).search


def find_steps(columns: dict[str, Floats], is_bosch: bool) -> list[str]:
    """Their values go round and round, and together they differ from each line to the next."""
    steps: list[str] = []
    for name, values in columns.items():
        if _is_other_name(name) and not _is_step_name(name):
            continue
        if goes_round(name, values) and _count_groups(columns, [*steps, name]) > _count_groups(columns, steps):
            steps.append(name)
    if not steps or np.mean(np.diff(_groups(columns, steps)) != 0) < 0.9:
        return []
    others = [name for name in columns if name not in steps and not goes_round(name, columns[name])]
    is_evident = is_bosch or any(map(_is_step_name, steps)) or any(follows(columns, name, steps) for name in others)
    return steps if is_evident else []


def goes_round(name: str, values: Floats) -> bool:
    levels, counts = np.unique(values, return_counts=True)
    if not 2 <= len(levels) <= MAX_STEPS or np.mean(counts >= 2) < 0.9 or not _are_whole(levels):
        return False
    from_the_start = levels[0] <= 1 and levels[-1] <= MAX_STEPS
    changes = Counter((before, after) for before, after in pairwise(values) if before != after)
    usual = sum(max((n for (before, _), n in changes.items() if before == level), default=0) for level in levels)
    in_order = usual >= 0.8 * changes.total() and changes.total() >= 2 * len(levels) - 1
    if _is_step_name(name):
        return bool(from_the_start or (in_order and len(levels) > 2))
    return bool(from_the_start and in_order)


def may_yet_go_round(name: str, values: Floats) -> bool:
    """Whether this could be the start of a scan, of which too little has been heard."""
    if not _are_whole(values) or values.max() > MAX_FIRST_STEPS or re.search("count", name, re.I):
        return False
    changes = np.diff(values)
    return bool(changes.any() and np.mean(changes[changes != 0] == 1) >= 0.6)


def follows(columns: dict[str, Floats], name: str, steps: list[str]) -> bool:
    """Whether a column differs far more between the steps than within each."""
    groups, values = _groups(columns, steps), np.nan_to_num(columns[name])
    usual = np.array([np.median(values[groups == group]) for group in range(groups.max() + 1)])
    return bool(np.ptp(usual) > 20 * np.median(np.abs(values - usual[groups])) + 0.02 * np.abs(usual).max())


def _are_whole(values: Floats) -> bool:
    return bool(np.all((values == np.rint(values)) & (values >= 0)))


def _groups(columns: dict[str, Floats], steps: list[str]) -> NDArray[np.intp]:
    return np.unique(np.column_stack([columns[name] for name in steps]), axis=0, return_inverse=True)[1].ravel()


def _count_groups(columns: dict[str, Floats], steps: list[str]) -> int:
    return int(_groups(columns, steps).max()) + 1 if steps else 1
