"""A first belief about new sensors: each responds like a blend of the old ones that treat the reference as it does."""

import numpy as np

from enose_daemon.drift.belief import Belief
from enose_daemon.drift.method import Floats, Ints
from enose_daemon.drift.space import SMALLEST_KNEE, Space, log_size, mean, response

# Two sensors' relation falls by a factor e when their responses to the reference differ by this much on average,
# in logarithms: in shape across a sensor's features, and in size beside the rest of its array.
SHAPE, SIZE = 0.05, 1.0
# The share of a new sensor's scatter that is its own, and the weight of the doubt about its class means.
OWN_SCATTER, DOUBT = 0.3, 0.3


def bridge(
    space: Space, belief: Belief, origin: Ints, per_sensor: int, x: Floats, label: int, related: bool
) -> tuple[Space, Belief]:
    """The space and belief for an array whose feature j continues `origin[j]`, given its runs `x` of one class."""
    new = origin < 0
    u = response(x, space.relative)
    now = mean(u).reshape(-1, per_sensor)
    before = space.expanded(space.compressed(belief.means[label])).reshape(-1, per_sensor)
    used = space.used.reshape(-1, per_sensor)
    sizes = log_size(now), log_size(before)
    # Boards differ in units and runs in dose, so each response is taken relative to its array's.
    typical = [np.median(size, axis=0) for size in sizes]
    gaps = (sizes[0] - typical[0])[:, None] - (sizes[1] - typical[1])
    size = gaps.mean(axis=2)
    unlike = np.abs(gaps - size[:, :, None]).mean(axis=2) / SHAPE + np.abs(size) / SIZE
    relation = np.exp(-(related * unlike.clip(0, 100)) - 200 * (1 - used.mean(axis=1)))
    relation /= relation.sum(axis=1, keepdims=True)

    blend = np.kron(relation, np.eye(per_sensor))
    blend[~new] = np.eye(len(space.knee))[origin[~new]]
    units = np.tile(np.exp((typical[0] - typical[1]).clip(-20, 20)), len(now))
    knee = np.where(new, np.exp(blend @ np.log(space.knee)) * units, space.knee[origin]).clip(
        SMALLEST_KNEE / 100, 1e109
    )
    spread = blend @ (space.used / np.where(space.used, space.gain, 1))
    measured = ~np.isnan(x).all(axis=0) & (spread > 1e-9)
    gain = np.where(new, measured / np.maximum(spread, 1e-9), space.gain[origin])
    signs = np.where(new[:, None] & (now.reshape(-1, 1) * np.sign(before.ravel()) < 0), -1, 1)
    carry = blend * signs * (gain > 0)[:, None]

    means, within, memory = belief.means @ carry.T, carry @ belief.within @ carry.T, carry @ belief.memory @ carry.T
    offsets = (belief.means - belief.means[label]).reshape(len(means), -1, per_sensor) * np.sign(before)
    scatter = np.einsum("sisj->sij", belief.within.reshape(len(before), per_sensor, -1, per_sensor))
    for sensor in np.flatnonzero(new[::per_sensor]):
        own, weights = slice(sensor * per_sensor, (sensor + 1) * per_sensor), relation[sensor]
        flip = np.outer(np.sign(now[sensor]), np.sign(now[sensor]))
        doubts = offsets - np.einsum("s,csi->ci", weights, offsets)[:, None]
        doubt = np.einsum("s,csi,csj->ij", weights, doubts, doubts) / len(means)
        within[own, own] += OWN_SCATTER * flip * np.einsum("s,si,sj,sij->ij", weights, *[np.sign(before)] * 2, scatter)
        memory[own, own] += DOUBT * flip * doubt
    centre = np.where(new, mean(np.arcsinh(u / knee)) - means[label] * spread, space.centre[origin])
    return Space(space.relative, knee, centre, gain), Belief(means, within, memory)
