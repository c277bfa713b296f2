"""A first guess about new sensors: each responds like a blend of the old ones that treat the reference as it does."""

from typing import NamedTuple

import numpy as np

from enose_daemon.drift.gaussians import GaussianClasses
from enose_daemon.drift.method import Floats, Ints
from enose_daemon.drift.space import (
    LARGEST_KNEE,
    SMALLEST_KNEE,
    SMALLEST_SPREAD,
    Space,
    log_size,
    mean,
    ratios,
    response,
)

# Two sensors' relation falls by a factor e when their responses to the reference differ by this much on average,
# in logarithms: in shape across a sensor's features, and in size beside the rest of its array.
SHAPE, SIZE = 0.05, 1.0
# The share of a new sensor's scatter that is its own, and the weight of the doubt about its class means.
OWN_SCATTER, DOUBT = 0.3, 0.3


class Bridge(NamedTuple):
    """Row j of `blend` says how much of each old feature makes up feature j of the new `space`.

    A new sensor is no exact blend. It has `scatter` of its own, and the class means on it are in `doubt`.
    """

    space: Space
    blend: Floats
    scatter: Floats
    doubt: Floats

    def covariance(self, within: Floats) -> Floats:
        return self.blend @ within @ self.blend.T + self.scatter

    def classes(self, old: GaussianClasses) -> GaussianClasses:
        drift_covariance = self.blend @ old.drift_covariance @ self.blend.T + self.doubt
        return GaussianClasses(old.means @ self.blend.T, self.covariance(old.within), drift_covariance)


def bridge(
    space: Space, classes: GaussianClasses, origin: Ints, per_sensor: int, x: Floats, label: int, related: bool
) -> Bridge:
    """To an array whose feature j continues `origin[j]`, given its runs `x` of one class."""
    new, by_column = origin < 0, np.asarray(space.relative.reshape(-1, per_sensor).any(axis=0))
    relative = np.where(new, ratios(x, ["ratio" if ratio else "change" for ratio in by_column]), space.relative[origin])
    u = response(x, relative)
    now = mean(u).reshape(-1, per_sensor)
    before = space.expanded(space.compressed(classes.means[label])).reshape(-1, per_sensor)
    relation, units = _relation(now, before, space.used.reshape(-1, per_sensor).mean(axis=1), related)

    blend = np.kron(relation, np.eye(per_sensor)).astype(np.float64)
    blend[~new] = np.eye(len(space.knee))[origin[~new]]
    knee = (np.exp(blend @ np.log(space.knee)) * np.tile(units, len(now))).clip(SMALLEST_KNEE, LARGEST_KNEE)
    spread = blend @ (space.used / np.where(space.used, space.gain, 1))
    gain = (~np.isnan(x).all(axis=0) & (spread > SMALLEST_SPREAD)) / np.maximum(spread, SMALLEST_SPREAD)
    knee, gain = np.where(new, knee, space.knee[origin]), np.where(new, gain, space.gain[origin])
    opposite = new[:, None] & (now.reshape(-1, 1) * np.sign(before.ravel()) < 0)
    blend *= np.where(opposite, -1, 1) * (gain > 0)[:, None]
    means = classes.means @ blend.T

    # A new sensor may differ from its blend as much as the old ones in it do.
    scatter, doubt = np.zeros((2, len(blend), len(blend)))
    signs = np.sign(before)
    offsets = (classes.means - classes.means[label]).reshape(len(means), -1, per_sensor) * signs
    scatters = np.einsum("si,sisj,sj->sij", signs, classes.within.reshape(*signs.shape, *signs.shape), signs)
    for sensor in np.flatnonzero(new[::per_sensor]):
        own, weights = slice(sensor * per_sensor, (sensor + 1) * per_sensor), relation[sensor]
        flip = np.outer(np.sign(now[sensor]), np.sign(now[sensor]))
        doubts = offsets - np.einsum("s,csi->ci", weights, offsets)[:, None]
        scatter[own, own] = OWN_SCATTER * flip * np.einsum("s,sij->ij", weights, scatters)
        doubt[own, own] = DOUBT * flip * np.einsum("s,csi,csj->ij", weights, doubts, doubts) / len(means)
    centre = np.where(new, mean(np.arcsinh(u / knee)) - means[label] * spread, space.centre[origin])
    return Bridge(Space(relative, knee, centre, gain), blend, scatter, doubt)


def _relation(now: Floats, before: Floats, usable: Floats, related: bool) -> tuple[Floats, Floats]:
    """A fuzzy relation from each sensor to the old ones, summing to 1, and the ratio of the two boards' units."""
    # Boards differ in units and runs in dose, so each response is taken relative to its array's.
    units = np.median(log_size(now), axis=0) - np.median(log_size(before), axis=0)
    gaps = log_size(now)[:, None] - log_size(before) - units
    size = gaps.mean(axis=2)
    unlike = np.abs(gaps - size[:, :, None]).mean(axis=2) / SHAPE + np.abs(size) / SIZE
    # Bounded, so that the relation never underflows, and so that any usable sensor comes before a dead one.
    relation = np.exp(-(related * unlike.clip(0, 100)) - 200 * (1 - usable))
    return relation / relation.sum(axis=1, keepdims=True), np.exp(units.clip(-20, 20))
