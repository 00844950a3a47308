"""Scoring frames against a subquery in one space. Several examples are weighed by ridge regression."""

import numpy as np

from ..rerankers.feedback import penalties, weigh
from ..vectors import Rows
from .spaces import Block, Space
from .subquery import Subquery

_RIDGE = 0.5
_UNLIKED = -0.05
"""An unliked image should be about as far as a typical one; pushing harder leads away from the liked."""


class Scorer:
    def __init__(self, space: Space, subquery: Subquery) -> None:
        self.space, self.subquery = space, subquery
        self._points = [space.transform(examples) for examples in subquery.variants]
        self.among = [space.similarities(points, points) for points in self._points]
        """For each variant, the examples' similarities to each other."""
        self._weights = [weigh(among, len(subquery.liked), _RIDGE, _UNLIKED) for among in self.among]
        self._blends = [space.blend(*each) for each in zip(self._points, self._weights, strict=True)]

    def to_examples(self, rows: np.ndarray) -> np.ndarray:
        """Each example's own similarity to each row, in the variant where it is highest."""
        block = self.space.take(rows)
        return np.max([self.space.similarities(points, block) for points in self._points], axis=0)

    def penalties(self, rows: np.ndarray) -> np.ndarray:
        """What each row's final score loses for resembling an unliked example."""
        subquery = self.subquery
        lost = penalties(self.to_examples(rows), np.max(self.among, axis=0), len(subquery.liked))
        return np.where(rows == (subquery.own or 0), 0, lost)

    def measure(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's distance from the subquery, and the variant that is nearest to it."""
        block = self.space.take(rows)
        nearest = self._distances(block, *self._blends[0])
        variants = np.zeros(len(nearest), np.uint8)
        for variant, blend in enumerate(self._blends[1:], 1):
            found = self._distances(block, *blend)
            variants[found < nearest] = variant
            np.minimum(nearest, found, out=nearest)
        return nearest, variants

    def _distances(self, block: Block, points: Block, weights: np.ndarray) -> np.ndarray:
        table = self.space.distances(points, block)
        return table[0] if len(table) == 1 else weights @ table + self.space.typical * (1 - weights.sum())

    def similarity(self, distances: np.ndarray) -> np.ndarray:
        # In float64, or small distances that differ would round to the same score.
        return 1 - distances.astype(np.float64) / self.space.typical

    def candidates(self, count: int, allowed: np.ndarray) -> Rows:
        queries = [points for points, _ in self._blends]
        return self.space.candidates(queries, count, allowed, self.subquery.bonus)

    def contributions(self, rows: np.ndarray, variants: np.ndarray) -> dict[str, np.ndarray]:
        """What each descriptor adds to each row's similarity, and what unliked examples take from it."""
        totals: dict[str, np.ndarray] = {}
        for variant in np.unique(variants):
            chosen = variants == variant
            for name, part in self.space.contributions(self.subquery.variants[variant], rows[chosen]).items():
                totals.setdefault(name, np.zeros(len(rows)))[chosen] = self._weights[variant] @ part
        if self.subquery.unliked:
            totals["unliked"] = 0 - self.penalties(rows)
        return totals
