"""Whether reference runs can be the reference on drifted sensors, and whether there are enough of them."""

from collections.abc import Sequence

import numpy as np

from enose_daemon.drift.answers import Verdict
from enose_daemon.drift.belief import Belief
from enose_daemon.drift.discriminant import Discriminant
from enose_daemon.drift.method import Bools, Floats
from enose_daemon.drift.space import log_size, mean, median

# The runs are refused if their squared distance from the reference is this many times that from another class.
WRONG_CLASS = 1.38
# With few features such ratios come by chance, so it must also be worth this many nats.
WRONG_EVIDENCE = 3.0
# The ratio for one run among others, whose own scatter has not been averaged away.
WRONG_RUN = 5.0
# Distances allow for each sensor's gain having changed, with this share of the typical squared change as variance.
GAIN_ALLOWANCE = 0.04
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


def check(model: Discriminant, z: Floats, label: int, names: Sequence[str], per_sensor: int) -> Verdict:
    space, measured = model.space, np.asarray(model.space.measured(z).any(axis=0))
    before, runs = space.compressed(model.belief.means[label]), space.compressed(z)
    scatter = np.sqrt(model.belief.within.diagonal().clip(0)) / np.where(space.used, space.gain, 1) + 1e-9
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
        reason = f"Sensor {_numbers(failing)} (counting from 1) changed far more than the others. Is it failing?"
        return Verdict(False, reason, moved)
    reason = _bottle(model, z, label, names)
    return Verdict(not reason, reason, moved)


def enough(model: Discriminant, z: Floats, label: int) -> bool:
    if not FEWEST <= len(z) < MOST:
        return len(z) >= MOST
    belief = model.belief
    ways = np.delete(belief.means - belief.means[label], label, axis=0)
    directions = belief.precision @ ways.T
    along = belief.fill(z)[0] @ directions
    # The scatter known from before counts as one more run: two runs can agree by chance.
    variance = along.var(axis=0) + np.vecdot(directions.T @ belief.within, directions.T) / len(z)
    return bool((variance / len(z) <= (PRECISE * np.vecdot(ways, directions.T)) ** 2).all())


def _bottle(model: Discriminant, z: Floats, label: int, names: Sequence[str]) -> str:
    gain, belief, measured = model.space.gain, model.belief, model.space.measured(z).any(axis=0)
    centre = np.where(measured, mean(z), np.nan)
    typical = np.median(((centre - belief.means)[:, measured] / gain[measured]) ** 2, axis=1).min()
    allowing = Belief(belief.means, belief.within, belief.memory + np.diag(GAIN_ALLOWANCE * typical * gain**2))
    # Single runs are judged against each other: with the move that most of them share taken out.
    alone = z - median(z) + belief.means[label]
    distances = np.vstack([allowing.distances(centre[None]), belief.distances(alone)]) + 1
    nearer = distances[:, label] / distances.min(axis=1)
    wrong = nearer > max(WRONG_CLASS, np.exp(2 * WRONG_EVIDENCE / measured.sum()))
    wrong[1:] &= (nearer[1:] > WRONG_RUN) & (len(z) > 2)
    if not wrong.any():
        return ""
    rival = names[distances[wrong.argmax()].argmin()]
    return f"{_which(wrong[1:] | wrong[0])} smelled more like {rival} than {names[label]}. Check the bottle."


def _which(runs: Bools) -> str:
    return "The reference" if runs.all() else f"Run {_numbers(runs)} of these {len(runs)}"


def _numbers(which: Bools) -> str:
    return ", ".join(map(str, np.flatnonzero(which) + 1))
