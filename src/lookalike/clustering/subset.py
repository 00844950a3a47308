"""A diverse subset, by farthest-point traversal (Gonzalez, 1985)."""

import logging
import operator
from collections.abc import Iterator

import numpy as np

from ..catalogue import Catalogue
from ..collection.lists import PictureList
from ..collection.selection import select
from ..errors import LookalikeError, require
from ..metadata.filters import Where
from ..progress import Progress
from ..search.files import FileResolver
from ..search.results import Hit

POOL_SIZE = 1024
"""How many of the farthest rows a batch is chosen from. It affects only the speed."""
BLOCK_SIZE = 1024
"""How many rows are compared with a batch at a time. It affects only the speed."""


class Subset(PictureList):
    """Pictures that differ from each other, as `Results`. Its first few are also the subset of that size.

    A hit's `score` is its cosine distance from the nearest one before it; the first has the greatest, 2.

    Examples
    --------
    >>> index.subset(6)[:3] == index.subset(3)
    True
    """

    _shows_scores = True

    @property
    def _what(self) -> str:
        return f"diverse pictures by {self.method}"


def choose_subset(
    catalogue: Catalogue, size: int, method: str | None, where: Where | None, progress: Progress
) -> Subset:
    """See `Index.subset`."""
    require(operator.index(size) >= 1, f"A subset holds at least 1 picture, not {size}.")
    selection = select(catalogue, method, where)
    count, notes = len(selection.points), list(selection.notes)
    if not count:
        raise LookalikeError("No image is left to choose from; index some, or loosen the filter.")
    if size > count:
        notes.append(f"There are only {count:,} different pictures, so all are chosen.")
        logging.getLogger("lookalike").warning(notes[-1])
    size, hits = min(size, count), list[Hit]()
    for rows, distances in farthest_first(selection.points):
        for row, distance in list(zip(rows, distances, strict=True))[: size - len(hits)]:
            hits.append(min(selection.files[row], key=operator.attrgetter("offline")))
            hits[-1].score = distance
        progress("Choosing", len(hits), size)
        if len(hits) == size:
            break
    return Subset(FileResolver(catalogue).with_metadata(hits), selection.method, notes)


def farthest_first(points: np.ndarray) -> Iterator[tuple[list[int], list[float]]]:
    """Batches of rows, from the one nearest their mean, each the farthest from all before it; and those distances.

    The order is exact. A batch is chosen among the farthest rows alone, for as long as no other row could win,
    so that the rest are measured against many at once.
    """
    rows, nearest = np.arange(len(points)), np.full(len(points), -1, np.float32)
    chosen, cosines, done = [int(np.argmax(points @ points.mean(axis=0)))], [-1.0], 0
    while True:
        yield rows[chosen].tolist(), [max(0.0, 1 - cosine) for cosine in cosines]
        if (done := done + len(chosen)) == len(rows):
            return
        batch, nearest[chosen] = points[chosen], np.inf
        if done > len(rows) / 16:
            left = nearest < np.inf
            points, rows, nearest, done = points[left], rows[left], nearest[left], 0
        for start in range(0, len(rows), BLOCK_SIZE):
            block = slice(start, start + BLOCK_SIZE)
            np.maximum(nearest[block], (batch @ points[block].T).max(axis=0), out=nearest[block])
        chosen, cosines = _next_batch(points, nearest)


def _next_batch(points: np.ndarray, nearest: np.ndarray) -> tuple[list[int], list[float]]:
    """`nearest` is each point's greatest cosine with a chosen one, or infinity if it is chosen itself."""
    order = np.argpartition(nearest, min(POOL_SIZE, len(nearest) - 1))
    pool, rival = np.sort(order[:POOL_SIZE]), nearest[order[POOL_SIZE:]].min(initial=2)
    candidates, nearest = points[pool], nearest[pool]
    chosen, cosines = [], []
    while nearest[position := nearest.argmin()] <= rival:
        chosen.append(int(pool[position]))
        cosines.append(float(nearest[position]))
        np.maximum(nearest, candidates @ candidates[position], out=nearest)
        nearest[position] = np.inf
    return chosen, cosines
