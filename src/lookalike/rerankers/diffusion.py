"""Re-ranking by diffusion on the graph of the examples and their nearest neighbours."""

import numpy as np

from .feedback import weigh
from .graphs import attachment, diffuse, extend, graph_of, smooth
from .registry import reranker
from .shortlist import Ranking, Shortlist

MAX_NODES = 300
"""Further candidates follow in their earlier order."""
MAX_FOLDED = 4 * MAX_NODES
_FEW_NODES = 100
_SOLVED = 200
"""The solve is cubic in this; further nodes take their scores from their neighbours among these."""
_RIDGE, _UNLIKED = 0.1, -0.2
_ATTACHED, _MAX_TRUST = (0.3, 0.6), 0.75
"""Diffusion's share of an example's scores rises from 0 over this range of its attachment."""
_PAGE, _KEPT, _HEAD_START = 10, 8, 0.12
"""The best `_KEPT` of the `_PAGE` that came first have this head start, so only a clear case replaces more."""
_SAME = 0.9999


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


class _Folded:
    """A shortlist whose near-copies, which would trap the diffusion among themselves, are set aside."""

    def __init__(self, shortlist: Shortlist, ranking: Ranking, fold: float) -> None:
        self.ranking = ranking
        # Unliked examples stay out of a lone query's graph, so that they disturb only their own surroundings.
        weighed = None if shortlist.liked > 1 else 1
        self.to_examples = shortlist.to_examples(ranking.frames[:MAX_FOLDED])[:weighed]
        self.to_liked = self.to_examples[: shortlist.liked].max(axis=0)
        self.copies = np.flatnonzero(self.to_liked >= fold)
        self.others = np.flatnonzero(self.to_examples.max(axis=0) < fold)
        self.between = shortlist.among(ranking.frames[self.others]) if len(self.others) else np.zeros((0, 0))
        self.leader = leaders(self.between, fold)
        self.nodes = np.flatnonzero(self.leader == np.arange(len(self.leader)))[:MAX_NODES]


def _node_scores(shortlist: Shortlist, folded: _Folded, neighbours: int, alpha: float) -> np.ndarray:
    nodes, between, examples = folded.nodes, folded.between, len(folded.to_examples)
    solved = min(len(nodes), max(_SOLVED - examples, _FEW_NODES))
    between = between if len(nodes) == len(between) else between[nodes][:, nodes]
    across = folded.to_examples[:, folded.others[nodes]]
    plain = np.empty((examples + solved,) * 2, np.float32)
    plain[:examples, :examples] = shortlist.among_examples(folded.ranking.variants[0])[:examples, :examples]
    plain[:examples, examples:], plain[examples:, :examples] = across[:, :solved], across[:, :solved].T
    plain[examples:, examples:] = between[:solved, :solved]

    smoothed = smooth(plain, graph_of(plain, neighbours))
    graph = graph_of(smoothed, neighbours)
    # From an example that is far from everything, diffusion leads to the other strays, past any tight cluster.
    trust = np.interp(attachment(graph, examples), _ATTACHED, (0, _MAX_TRUST))[:, None]
    alike = trust * diffuse(graph, examples, alpha) + (1 - trust) * smoothed[:examples]
    scores = weigh(alike[:, :examples], shortlist.liked, _RIDGE, _UNLIKED) @ alike
    further = extend(scores, np.hstack([across[:, solved:].T, between[solved:]]), neighbours)
    return np.concatenate([scores[examples:], further]).clip(0, 1)


@reranker("diffusion", {"neighbours": (1, 300), "alpha": (0, 0.999), "fold": (0, 2)})
def rerank(shortlist: Shortlist, neighbours: int = 9, alpha: float = 0.93, fold: float = 0.95) -> Ranking:
    """Favours candidates that are linked to the query through other candidates.

    Near-copies of a liked example are listed first, and those of a better candidate share its score.
    """
    folded = _Folded(shortlist, shortlist.ranking, fold)
    if len(folded.nodes) < _FEW_NODES and (longer := shortlist.longer(MAX_FOLDED)):
        folded = _Folded(shortlist, longer, fold)
    others, copies, to_liked = folded.others, folded.copies, folded.to_liked
    scores = np.zeros(len(folded.ranking))
    if len(others):
        spread = np.zeros(len(others))
        spread[folded.nodes] = _node_scores(shortlist, folded, neighbours, alpha)
        if shortlist.liked == 1:
            # The best match stays ahead, or an edited copy's original would slip behind a tight cluster.
            spread[0] = max(spread.max(), to_liked[others[0]])
        scores[others] = spread[folded.leader]
        if shortlist.liked == 1:  # Several examples hold the diffusion in place themselves.
            scores[copies] = 1
            page = np.flatnonzero(to_liked < _SAME)[:_PAGE]
            scores[page[np.argsort(-scores[page], kind="stable")[:_KEPT]]] += _HEAD_START
            scores /= 1 + _HEAD_START
    above = np.nextafter(scores[others].max(initial=0), 2)
    scores[copies] = np.maximum(to_liked[copies], above, dtype=np.float64)
    return folded.ranking.rescored(scores + shortlist.bonus(folded.ranking.frames))
