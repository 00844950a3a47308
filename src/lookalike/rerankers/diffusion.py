"""Re-ranking by diffusion on the graph of the examples and their nearest neighbours."""

import cv2
import numpy as np

from .feedback import weigh
from .registry import reranker
from .shortlist import Ranking, Shortlist

MAX_NODES = 300
"""The solve is cubic in this; further candidates follow in their earlier order."""
MAX_FOLDED = 4 * MAX_NODES
_FEW_NODES = 100
_RIDGE, _UNLIKED = 0.1, -0.2


def leaders(similarities: np.ndarray, fold: float) -> np.ndarray:
    """For each candidate, itself or the best earlier leader of which it is nearly a copy."""
    leader = np.arange(len(similarities))
    close, leading = similarities >= fold, np.ones(len(leader), bool)
    np.fill_diagonal(close, False)
    for candidate in np.flatnonzero(close[1:].any(axis=1)) + 1:
        options = close[candidate, :candidate] & leading[:candidate]
        if options[first := options.argmax()]:
            leader[candidate], leading[candidate] = first, False
    return leader


def diffuse(similarities: np.ndarray, sources: int, neighbours: int, alpha: float) -> np.ndarray:
    """The cosines between the first `sources` rows of (I − αS)⁻¹ and all its rows."""
    size, links = len(similarities), similarities.astype(np.float32)
    np.fill_diagonal(links, 0)
    last = max(0, size - neighbours)
    links *= links >= np.partition(links, last, axis=1)[:, last, None].clip(0)
    links *= links * links
    system = cv2.add(links, cv2.transpose(links))
    scale = 1 / np.sqrt(np.maximum(system.sum(axis=1), 1e-12))
    system *= np.float32(-alpha) * scale
    system *= scale[:, None]
    np.fill_diagonal(system, 1)
    _, spread = cv2.invert(system, flags=cv2.DECOMP_CHOLESKY)  # Five times as fast as NumPy's inverse.
    lengths = np.sqrt(np.einsum("ij,ij->i", spread, spread))
    return spread[:sources] @ spread.T / lengths / lengths[:sources, None]


class _Folded:
    """A shortlist whose near-copies, which would trap the diffusion among themselves, are set aside."""

    def __init__(self, shortlist: Shortlist, ranking: Ranking, fold: float) -> None:
        self.ranking = ranking
        self.to_examples = shortlist.to_examples(ranking.frames[:MAX_FOLDED])
        self.to_liked = self.to_examples[: shortlist.liked].max(axis=0)
        self.copies, self.others = np.flatnonzero(self.to_liked >= fold), np.flatnonzero(self.to_liked < fold)
        self.between = shortlist.among(ranking.frames[self.others]) if len(self.others) else np.zeros((0, 0))
        self.leader = leaders(self.between, fold)
        self.nodes = np.flatnonzero(self.leader == np.arange(len(self.leader)))[:MAX_NODES]


@reranker("diffusion", {"neighbours": (1, 300), "alpha": (0, 0.999), "fold": (0, 2)})
def rerank(shortlist: Shortlist, neighbours: int = 10, alpha: float = 0.9, fold: float = 0.95) -> Ranking:
    """Favours candidates that are linked to the query through other candidates.

    Near-copies of a liked example are listed first, and those of a better candidate right after it.
    """
    folded = _Folded(shortlist, shortlist.ranking, fold)
    if len(folded.nodes) < _FEW_NODES and (longer := shortlist.longer(MAX_FOLDED)):
        folded = _Folded(shortlist, longer, fold)
    ranking, others, nodes = folded.ranking, folded.others, folded.nodes
    scores, examples = np.zeros(len(ranking)), len(folded.to_examples)
    if len(others):
        across = folded.to_examples[:, others[nodes]]
        graph = np.empty((examples + len(nodes),) * 2, np.float32)
        graph[:examples, :examples] = shortlist.among_examples(ranking.variants[0])
        graph[:examples, examples:], graph[examples:, :examples] = across, across.T
        between = folded.between
        graph[examples:, examples:] = between if len(nodes) == len(between) else between[nodes][:, nodes]
        cosines = diffuse(graph, examples, neighbours, alpha)
        weights = weigh(cosines[:, :examples], shortlist.liked, _RIDGE, _UNLIKED)
        spread = np.zeros(len(others))
        spread[nodes] = (weights @ cosines[:, examples:]).clip(0, 1)
        if examples == 1:
            # The best match stays ahead, or an edited copy's original would slip behind a tight cluster.
            spread[0] = max(spread.max(), folded.to_liked[others[0]])
        scores[others] = spread[folded.leader]
    above = np.nextafter(scores.max(), 2)
    scores[folded.copies] = np.maximum(folded.to_liked[folded.copies], above, dtype=np.float64)
    return ranking.rescored(scores)
