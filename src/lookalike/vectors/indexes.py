"""Vector indexes, which say which rows of a matrix are worth measuring; and the choice of the best."""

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
    """The places of the `count` lowest costs short of infinity, lowest first."""
    # The count-th lowest of a sample bounds the count-th lowest of all, and spares partitioning them all.
    sample = costs[:: max(1, math.isqrt(len(costs) // count))]
    bound = np.partition(sample, count - 1)[count - 1] if len(sample) > count else np.inf
    (places,) = (costs <= bound if bound < np.inf else costs < bound).nonzero()
    if len(places) > count:
        found = costs[places]
        places = places[found <= np.partition(found, count - 1)[count - 1]]
    return places[np.lexsort((tiebreaks[places], costs[places]))[:count]]
