"""The measures of one ranking, as trec_eval defines them."""

from collections.abc import Sequence

import numpy as np

AT_K = ("P", "R", "F", "fallout", "mAP")
RECALLS = np.arange(11) / 10


def names(ranks: Sequence[int]) -> list[str]:
    return [*(f"{measure}@{k}" for measure in AT_K for k in ranks), "mAP", "R-precision"]


class Outcome:
    """`hits` says, rank by rank, whether the result is relevant; it may stop short of all the candidates."""

    def __init__(self, hits: np.ndarray, relevant: int, candidates: int) -> None:
        self._relevant, self._others, self._listed = relevant, candidates - relevant, len(hits)
        self._ranks = np.flatnonzero(hits) + 1
        self._precisions = np.arange(1, len(self._ranks) + 1) / self._ranks

    def _found(self, ranks: np.ndarray | int) -> np.ndarray:
        return self._ranks.searchsorted(ranks, "right")

    def precision(self, ranks: np.ndarray) -> np.ndarray:
        return self._found(ranks) / ranks

    def measures(self, ranks: np.ndarray) -> np.ndarray:
        """In the order of `names`."""
        found, relevant = self._found(ranks), self._relevant
        averages = np.concatenate([[0], self._precisions.cumsum()]) / relevant
        return np.concatenate(
            [
                found / ranks,
                found / relevant,
                2 * found / (ranks + relevant),
                (np.minimum(ranks, self._listed) - found) / max(1, self._others),
                averages[found],
                [averages[-1], self._found(relevant) / relevant],
            ]
        )

    def interpolated(self) -> np.ndarray:
        """For each of `RECALLS`, the best precision at that recall or beyond."""
        best_from = np.maximum.accumulate(np.append(self._precisions, 0)[::-1])[::-1]
        needed = (RECALLS * self._relevant + 0.9).astype(int)
        return best_from.take(needed - 1, mode="clip")
