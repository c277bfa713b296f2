"""Whether reference runs can be the reference on drifted sensors, and whether there are enough of them."""

import numpy as np

from enose_daemon.drift.answers import Verdict
from enose_daemon.drift.belief import Belief
from enose_daemon.drift.discriminant import Discriminant
from enose_daemon.drift.method import Floats
from enose_daemon.drift.space import SMALLEST_KNEE, mean

# The runs are refused if their squared distance from the reference is this many times that from another class.
WRONG_CLASS = 1.38
# For one run among others, whose own scatter has not been averaged away.
WRONG_RUN = 10.0
# Distances allow for each sensor's gain having changed, with this share of the typical squared change as variance.
GAIN_ALLOWANCE = 0.04
# A vial is empty if the typical response is under this share of the reference's.
EMPTY = 0.1
# A sensor has failed if its response has changed by this factor beside the others',
FAILED = 30.0
# and by this many times their typical change,
OUTLYING = 6.0
# or if it is this many times less repeatable than they are.
ERRATIC = 30.0
# Responses under this many standard deviations of their scatter are too weak to take ratios of.
CLEAR = 3.0
# Runs are enough once their mean's standard error is this share of the way to any other class,
PRECISE = 0.08
FEWEST, MOST = 2, 8


def check(model: Discriminant, z: Floats, label: int, per_sensor: int, sensors: list[int]) -> Verdict:
    """`sensors` gives the number that the caller knows each of the model's sensors by."""
    space, belief, measured = model.space, model.belief, model.measured(z).any(axis=0)
    before, runs = space.compressed(belief.means[label]), space.compressed(z)
    now = mean(runs)
    # Near zero a ratio means nothing, so there the move is that of the compressed response.
    moved = _by_sensor((now - before) * np.where(before < 0, -1, 1), measured, per_sensor)
    if 2 * measured.sum() < model.measured(np.zeros_like(z[:1])).sum() * len(set(sensors) - {-1}) / len(sensors):
        return Verdict(False, "Most sensors gave no usable reading. Check the board, and measure again.", moved)
    if not measured.any():
        return Verdict(True, "", moved)

    scatter = np.sqrt(belief.within.diagonal().clip(0)) / np.where(space.used, space.gain, 1) + 1e-9
    clear = measured & (np.abs(before) > CLEAR * scatter)
    ratios = np.log(np.abs(np.sinh(runs.clip(-500, 500))) + SMALLEST_KNEE) - np.log(
        np.abs(np.sinh(before.clip(-500, 500))) + SMALLEST_KNEE
    )
    sizes = np.ma.median(np.ma.masked_invalid(ratios[:, clear if clear.any() else measured]), axis=1).filled(0)
    if np.median(sizes) < np.log(EMPTY) or sizes.min() < np.log(EMPTY / 5):
        share = f"{np.exp(sizes.min()):.0%} of the reference's usual response"
        return Verdict(False, f"{_which(sizes < np.log(EMPTY))} gave only {share}. Is the vial empty?", moved)

    change = _by_sensor(mean(ratios - sizes[:, None]), clear, per_sensor)
    unsteady = _by_sensor(np.sqrt(mean((runs - now) ** 2)) / scatter, measured, per_sensor)
    failed = (np.abs(change) > max(np.log(FAILED), OUTLYING * np.median(np.abs(change)))) & (np.abs(moved) > 1.5) | (
        unsteady > ERRATIC * max(np.median(unsteady), 1)
    )
    if failed.any():
        numbers = ", ".join(str(sensors[sensor] + 1) for sensor in np.flatnonzero(failed))
        return Verdict(
            False, f"Sensor {numbers} (counting from 1) changed far more than the others. Is it failing?", moved
        )

    centre = np.where(measured, mean(z), np.nan)[None]
    typical = np.median(((centre - belief.means)[:, measured] / space.gain[measured]) ** 2, axis=1).min()
    allowing = Belief(belief.means, belief.within, belief.memory + np.diag(GAIN_ALLOWANCE * typical * space.gain**2))
    distances = allowing.distances(np.vstack([centre, z])) + 1
    nearer = distances[:, label] / distances.min(axis=1)
    if nearer[0] > WRONG_CLASS:
        return Verdict(
            False, "The runs smell more like another class than like the reference. Check the bottle.", moved
        )
    if nearer.max() > WRONG_RUN:
        return Verdict(False, f"{_which(nearer[1:] > WRONG_RUN)} smelled of another class. Check that bottle.", moved)
    return Verdict(True, "", moved)


def enough(model: Discriminant, z: Floats, label: int) -> bool:
    if not FEWEST <= len(z) < MOST:
        return len(z) >= MOST
    belief = model.belief
    ways = np.delete(belief.means - belief.means[label], label, axis=0)
    directions = belief.precision @ ways.T
    lengths = (ways.T * directions).sum(axis=0)
    along = np.nan_to_num(z - mean(z)) @ directions
    # The scatter known from before counts as one more run: two runs can agree by chance.
    variance = ((along**2).sum(axis=0) + (belief.within @ directions * directions).sum(axis=0)) / len(z)
    return bool((variance / len(z) <= (PRECISE * lengths) ** 2).all())


def _by_sensor(values: Floats, counted: np.ndarray, per_sensor: int) -> Floats:
    return np.asarray(np.ma.median(np.ma.array(values, mask=~counted).reshape(-1, per_sensor), axis=1).filled(0))


def _which(runs: np.ndarray) -> str:
    return "The runs" if runs.all() else f"Run {', '.join(map(str, np.flatnonzero(runs) + 1))} of these {len(runs)}"
