"""Vector indexes, which select the candidate rows of a matrix; and top-k selection."""

import math
from typing import Protocol

import numpy as np

Rows = np.ndarray | slice


class VectorIndex(Protocol):
    def search(
        self, queries: np.ndarray, k: int, allowed: np.ndarray, bonus: np.ndarray | None = None
    ) -> Rows:
        """Rows, in rising order, that very likely hold the `k` best allowed ones for each of `queries`.

        A row's score is its product with the query, plus its `bonus`, which is never negative.
        """


class ExactScan:
    def search(
        self, queries: np.ndarray, k: int, allowed: np.ndarray, bonus: np.ndarray | None = None
    ) -> Rows:
        return self.rows(allowed)

    @staticmethod
    def rows(allowed: np.ndarray) -> Rows:
        # Gathering rows costs more than scanning them in place, unless they are few.
        return np.flatnonzero(allowed) if np.count_nonzero(allowed) < len(allowed) // 4 else slice(None)


def lowest(costs: np.ndarray, tiebreaks: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` lowest finite costs, lowest first."""
    # The count-th lowest of a sample bounds the count-th lowest of all, and spares partitioning them all.
    sample = costs[:: max(1, math.isqrt(len(costs) // count))]
    bound = np.partition(sample, count - 1)[count - 1] if len(sample) > count else np.inf
    (positions,) = (costs <= bound if bound < np.inf else costs < bound).nonzero()
    if len(positions) > count:
        found = costs[positions]
        positions = positions[found <= np.partition(found, count - 1)[count - 1]]
    return positions[np.lexsort((tiebreaks[positions], costs[positions]))[:count]]
