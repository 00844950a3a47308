"""A question placed in one space. Several examples, liked or not, are weighed by ridge regression."""

import numpy as np

from .question import Question
from .spaces import Block, Rows, Space

_RIDGE = 0.5
_UNLIKED = -0.05
"""An unliked image should be about as far as a typical one; pushing harder leads away from the liked."""


class Probe:
    def __init__(self, space: Space, question: Question) -> None:
        self.space, self._question = space, question
        self._targets = np.repeat([1.0, _UNLIKED], [len(question.liked), len(question.unliked)])
        located = [space.locate(examples) for examples in question.variants]
        self._weights = [self._weigh(points) for points in located]
        self._blends = [space.blend(*each) for each in zip(located, self._weights, strict=True)]

    def _weigh(self, points: Block) -> np.ndarray:
        """Weights whose sum of similarities predicts liking, scaled so that it is still a similarity."""
        if len(self._targets) == 1:
            return np.ones(1, np.float32)
        table = self.space.similarities(points, points).astype(np.float64)
        # Not every distance gives a valid kernel; dropping negative eigenvalues finds the nearest one.
        energies, axes = np.linalg.eigh((table + table.T) / 2)
        kernel = axes * energies.clip(0) @ axes.T
        weights = np.linalg.solve(kernel + _RIDGE * np.eye(len(kernel)), self._targets)
        unliked = self._targets < 1
        weights[unliked] = weights[unliked].clip(max=0)  # One that is already far away must not attract.
        return (weights / np.sqrt(max(weights @ kernel @ weights, 1e-12))).astype(np.float32)

    def measure(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's distance from the question, and the variant that is nearest to it."""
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

    def propose(self, count: int) -> np.ndarray | None:
        proposals = [self.space.propose(points, count) for points, _ in self._blends]
        found = [rows for rows in proposals if rows is not None]
        return np.unique(np.concatenate(found)) if found else None

    def shares(self, rows: np.ndarray, variants: np.ndarray) -> dict[str, np.ndarray]:
        """What each descriptor adds to each row's similarity."""
        totals: dict[str, np.ndarray] = {}
        for variant in np.unique(variants):
            chosen = variants == variant
            for name, part in self.space.shares(self._question.variants[variant], rows[chosen]).items():
                totals.setdefault(name, np.zeros(len(rows)))[chosen] = self._weights[variant] @ part
        return totals
