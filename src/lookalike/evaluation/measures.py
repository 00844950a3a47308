"""The measures of one ranking, as trec_eval and Oxford define them; and GAP, which is of all rankings."""

from collections.abc import Sequence

import numpy as np

AT_K = ("P", "R", "F", "fallout", "mAP", "hit")
TRAPEZOID = "mAP-trapezoid"
RECALLS = np.arange(11) / 10


def names(ranks: Sequence[int]) -> list[str]:
    return [*(f"{measure}@{k}" for measure in AT_K for k in ranks), "mAP", TRAPEZOID, "R-precision"]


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
        # The precision one rank before each relevant result. Before the first rank it is 1.
        before = np.where(self._ranks > 1, np.arange(len(self._ranks)) / np.maximum(1, self._ranks - 1), 1)
        return np.concatenate(
            [
                found / ranks,
                found / relevant,
                2 * found / (ranks + relevant),
                (np.minimum(ranks, self._listed) - found) / max(1, self._others),
                averages[found],
                found > 0,
                [
                    averages[-1],
                    (averages[-1] + before.sum() / relevant) / 2,
                    self._found(relevant) / relevant,
                ],
            ]
        )

    def interpolated(self) -> np.ndarray:
        """For each of `RECALLS`, the best precision at that recall or beyond."""
        best_from = np.maximum.accumulate(np.append(self._precisions, 0)[::-1])[::-1]
        needed = (RECALLS * self._relevant + 0.9).astype(int)
        return best_from.take(needed - 1, mode="clip")


def global_average_precision(scores: np.ndarray, right: np.ndarray, answerable: int) -> float:
    """Of each query's first result, in the order of their scores. Those that tie are taken together."""
    places = np.unique(-scores, return_inverse=True)[1]
    found = np.bincount(places, right)
    return float(found @ (found.cumsum() / np.bincount(places).cumsum())) / answerable
