"""Faults that make reference runs useless whatever is in the bottle, and whether there are enough of them."""

from collections.abc import Sequence

import numpy as np

from enose_daemon.drift.answers import Verdict
from enose_daemon.drift.bottle import LEAST_EVIDENCE
from enose_daemon.drift.gaussians import GaussianClasses
from enose_daemon.drift.method import Bools, Floats
from enose_daemon.drift.space import Space, any_by_sensor, log_size, mean, median

# One run is of another bottle than the rest if its squared distance from another class is this many times smaller.
WRONG_RUN = 5.0
# A vial is empty if the typical response is under this share of the reference's: for most runs, and for any one.
EMPTY, EMPTY_RUN = 0.1, 0.02
# A sensor is failing if its response changed by this factor beside the others', by this many times their typical
# change, and by this much after compression (which discounts responses near zero).
FAILED, OUTLYING, FAILED_MOVE = 30.0, 6.0, 1.5
# It is also failing if it is this many times less repeatable than the others.
ERRATIC = 30.0
# Responses under this many standard deviations of their scatter are too weak to take ratios of.
CLEAR = 3.0
# Runs are enough once their mean's standard error is this share of the way to any other class.
PRECISE = 0.08
FEWEST, MOST = 2, 8


def check(
    space: Space, classes: GaussianClasses, z: Floats, label: int, names: Sequence[str], per_sensor: int
) -> Verdict:
    measured = np.asarray(space.measured(z).any(axis=0))
    before, runs = space.compressed(classes.means[label]), space.compressed(z)
    scatter = np.sqrt(classes.within.diagonal().clip(0)) / np.where(space.used, space.gain, 1) + 1e-9
    clear = measured & (np.abs(before) > CLEAR * scatter)
    now = mean(runs)
    ratios = log_size(space.expanded(runs)) - log_size(space.expanded(before))
    compressed = np.where(before < 0, before - now, now - before)
    ratio = log_size(space.expanded(now)) - log_size(space.expanded(before))

    def by_sensor(values: Floats, counted: Bools) -> Floats:
        return median(np.where(counted, values, np.nan).reshape(-1, per_sensor).T)

    moved = by_sensor(np.where(clear, ratio.clip(-10, 10), compressed), measured)
    if not measured.any():
        return Verdict(True, "", moved)
    sizes = median(np.where(clear if clear.any() else measured, ratios, np.nan).T)
    if np.median(sizes) < np.log(EMPTY) or sizes.min() < np.log(EMPTY_RUN):
        share = f"{np.exp(sizes.min()):.0%} of the reference's usual response"
        return Verdict(False, f"{_which(sizes < np.log(EMPTY))} gave only {share}. Is the vial empty?", moved)

    change = np.abs(by_sensor(ratio - sizes.mean(), clear))
    failing = change > max(np.log(FAILED), OUTLYING * np.median(change))
    failing &= np.abs(by_sensor(compressed, clear)) > FAILED_MOVE
    unsteady = by_sensor(np.sqrt(mean((runs - now) ** 2)) / scatter, measured)
    failing |= unsteady > ERRATIC * max(float(np.median(unsteady)), 1)
    if failing.any():
        reason = "A sensor changed far more than the others. Is it failing?"
        return Verdict(False, reason, moved, sensors=tuple(np.flatnonzero(failing).tolist()))
    reason = _mixed_bottles(classes, z, label, names)
    return Verdict(not reason, reason, moved)


def unread_sensors(x: Floats, expected: Bools, per_sensor: int) -> tuple[int, ...] | None:
    """If no run has half of the sensors with `expected` features, those that no run has."""
    wanted, read = any_by_sensor(expected, per_sensor), any_by_sensor(~np.isnan(x), per_sensor)
    if 2 * (read & wanted).sum(axis=1).max() >= wanted.sum():
        return None
    return tuple(np.flatnonzero(wanted & ~read.any(axis=0)).tolist())


def no_response(x: Floats, old: Space, reference: Floats, per_sensor: int) -> bool:
    """Whether new sensors, whose scale is not known, smelled nothing. `reference` is its mean in the `old` space.

    Only the columns of (Rs−R0)/R0 can be compared with the old sensors', since they have no unit.
    """
    usual = np.abs(old.expanded(old.compressed(reference)))
    usual_ratio = median(np.where(old.relative & old.used, usual, np.nan)[:, None])[0]
    ratios = np.resize(old.relative.reshape(-1, per_sensor).any(axis=0), x.shape[1])
    measured = ~np.isnan(x).all(axis=0)
    size = np.abs(mean(x))
    if (ratios & measured).any() and np.median(size[ratios & measured]) < EMPTY_RUN * usual_ratio:
        return True
    # Noise changes its sign from run to run, and a response does not.
    scatter = np.sqrt(mean((x - mean(x)) ** 2))
    return bool(len(x) > 2 and measured.any() and np.mean((size <= scatter)[measured]) > 0.5)


def enough(classes: GaussianClasses, z: Floats, label: int) -> bool:
    if not FEWEST <= len(z) < MOST:
        return len(z) >= MOST
    ways = np.delete(classes.means - classes.means[label], label, axis=0)
    directions = classes.whitening @ (ways @ classes.whitening).T
    along = classes.fill(z)[0] @ directions
    # The scatter known from before counts as one more run: two runs can agree by chance.
    variance = along.var(axis=0) + np.vecdot(directions.T @ classes.within, directions.T) / len(z)
    return bool((variance / len(z) <= (PRECISE * np.vecdot(ways, directions.T)) ** 2).all())


def _mixed_bottles(classes: GaussianClasses, z: Floats, label: int, names: Sequence[str]) -> str:
    """Single runs are judged against each other: with the move that most of them share taken out."""
    distances = classes.distances(z - median(z) + classes.means[label]) + 1
    by_chance = np.exp(2 * LEAST_EVIDENCE / max(int((~np.isnan(z).all(axis=0)).sum()), 1))
    wrong = distances[:, label] / distances.min(axis=1) > max(WRONG_RUN, by_chance)
    if len(z) < 3 or not wrong.any():
        return ""
    rival = names[distances[wrong.argmax()].argmin()]
    return f"{_which(wrong)} smelled more like {rival} than {names[label]}. Check the bottle."


def _which(runs: Bools) -> str:
    return "The reference" if runs.all() else f"Run {_numbers(runs)} of these {len(runs)}"


def _numbers(which: Bools) -> str:
    return ", ".join(map(str, np.flatnonzero(which) + 1))
