"""Divisive clustering: from one cluster of everything, downwards by bisecting 2-means."""

import heapq
from typing import NamedTuple

import numpy as np

from .tree import Tree

_POWER_STEPS, _MAX_ITERATIONS = 6, 30
_RESTARTS, _RESTARTS_FROM = 4, 64
"""A cluster of at least `_RESTARTS_FROM` points gets further starts, each from the direction of one of its points."""


class _Split(NamedTuple):
    """In a heap, the split that removes the most variance comes first."""

    change: float
    node: int
    halves: tuple[np.ndarray, np.ndarray]


def divide(points: np.ndarray, count: int) -> tuple[np.ndarray, Tree]:
    """Each point's leaf in a tree of `count` leaves, whose heights are Ward's distances."""
    members, waiting = {0: np.arange(len(points))}, list[_Split]()
    made: list[_Split] = []
    new = [0]
    while len(members) < count:
        for node in new:
            if len(rows := members[node]) > 1:
                gain, side = _bisect(points[rows])
                heapq.heappush(waiting, _Split(-gain, node, (rows[side], rows[~side])))
        split = heapq.heappop(waiting)
        new = [2 * len(made) + 1, 2 * len(made) + 2]
        del members[split.node]
        members.update(zip(new, split.halves, strict=True))
        made.append(split)

    # A tree numbers its leaves first, and its merges are these splits backwards.
    numbers, leaves = np.empty(2 * count - 1, np.int64), np.empty(len(points), np.int64)
    numbers[[*members, *(split.node for split in reversed(made))]] = np.arange(2 * count - 1)
    for node, rows in members.items():
        leaves[rows] = numbers[node]
    # A later split can gain more than the one that allowed it.
    heights = np.minimum.accumulate(np.sqrt([-2 * split.change for split in made]))
    return leaves, Tree(numbers[1:].reshape(-1, 2)[::-1], heights[::-1])


def _bisect(points: np.ndarray) -> tuple[float, np.ndarray]:
    """By how much the best cut found lowers the sum of squares, and which side of it each point is on."""
    centred = points - points.mean(axis=0)
    axis = centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(_POWER_STEPS if len(points) > 2 else 0):
        axis = centred @ axis @ centred
        axis /= np.abs(axis).max() or 1
    axes = [axis, *centred[: _RESTARTS if len(points) >= _RESTARTS_FROM else 0]]
    return max((_two_means(centred, centred @ each > 0) for each in axes), key=lambda cut: cut[0])


def _two_means(centred: np.ndarray, side: np.ndarray) -> tuple[float, np.ndarray]:
    """Lloyd's algorithm for k = 2. The points sum to zero, so the sum of one side gives both centres."""
    count = len(centred)
    gain, best = 0.0, np.arange(count) < count // 2  # for points that are all the same
    for _ in range(_MAX_ITERATIONS):
        if not 0 < (size := np.count_nonzero(side)) < count:
            break
        total = side.astype(centred.dtype) @ centred
        square = float(total @ total)
        if (reached := square * count / (size * (count - size))) <= gain * 1.0001:
            break
        gain, best = reached, side
        side = centred @ total > square * (1 / size - 1 / (count - size)) / 2
    return gain, best
