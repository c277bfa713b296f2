"""Ward's clustering. scipy has it too, but importing that would cost the daemon a third of its memory."""

import numpy as np

from enose_daemon.drift.method import Bools, Floats


def ward(points: Floats, count: int) -> tuple[Bools, Bools]:
    """At most `count` clusters (a row each, a column a point), and the tree's branches (a column a cluster)."""
    members, sizes, heights = np.eye(len(points), dtype=bool), np.ones(len(points)), np.zeros(len(points))
    centres = points - points.mean(axis=0)
    branches, costs = [np.ones((1, 2, len(points)), dtype=bool)], [np.array([np.inf])]
    while len(centres) > 1:
        products = centres @ centres.T
        squares = products.diagonal()
        cost = (squares[:, None] + squares - (products + products.T)) / (1 / sizes[:, None] + 1 / sizes)
        np.fill_diagonal(cost, np.inf)
        # Clusters that are each other's nearest stay so whatever else merges, so all such pairs can merge at once.
        nearest, index = cost.argmin(axis=1), np.arange(len(cost))
        a = index[(nearest[nearest] == index) & (index < nearest)]
        b = nearest[a]
        heights[a] = np.maximum(cost[a, b], np.nextafter(np.maximum(heights[a], heights[b]), np.inf))
        branches.append(np.stack([members[a], members[b]], axis=1))
        costs.append(heights[a])
        members[a] |= members[b]
        sizes[a] += sizes[b]
        centres[a] += (centres[b] - centres[a]) * (sizes[b] / sizes[a])[:, None]
        left = np.delete(index, b)
        members, sizes, heights, centres = members[left], sizes[left], heights[left], centres[left]
    top = np.concatenate(branches)[np.argsort(-np.concatenate(costs), kind="stable")[:count]].reshape(-1, len(points))
    # A branch comes after those that hold it, so a point's last branch is its cluster.
    last = len(top) - top[::-1].argmax(axis=0)
    found, first = np.unique(last, return_index=True)
    return found[:, None] == last, top[1:, first]
