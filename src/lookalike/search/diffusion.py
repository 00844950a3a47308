"""Re-ranking by diffusion on the graph of the examples and their nearest neighbours."""

import cv2
import numpy as np

from .probe import Probe, weigh
from .question import Ranking
from .spaces import Space

MAX_NODES = 300
"""The solve is cubic in this; further candidates follow in their earlier order."""
MAX_FOLDED = 4 * MAX_NODES
_FEW_NODES = 100
_RIDGE, _UNLIKED = 0.1, -0.2


def leaders(similarities: np.ndarray, fold: float) -> np.ndarray:
    """For each candidate, itself or the best earlier leader of which it is nearly a copy."""
    leader = np.arange(len(similarities))
    close = np.tril(similarities >= fold, -1)
    leading = np.ones(len(close), bool)
    for candidate in np.flatnonzero(close.any(axis=1)):
        options = close[candidate] & leading
        if options[first := options.argmax()]:
            leader[candidate], leading[candidate] = first, False
    return leader


def diffuse(similarities: np.ndarray, sources: int, neighbours: int, alpha: float) -> np.ndarray:
    """The cosines between the first `sources` rows of (I − αS)⁻¹ and all its rows."""
    size, similarities = len(similarities), similarities.astype(np.float32)
    np.fill_diagonal(similarities, 0)
    last = max(0, size - neighbours)
    weakest = np.partition(similarities, last, axis=1)[:, last, None].clip(0)
    links = np.where(similarities >= weakest, similarities, 0)
    links = links * links * links
    links = links + links.T
    scale = 1 / np.sqrt(np.maximum(links.sum(axis=1), 1e-12))
    system = np.eye(size, dtype=np.float32) - np.float32(alpha) * links * scale * scale[:, None]
    _, spread = cv2.invert(system, flags=cv2.DECOMP_CHOLESKY)  # Five times as fast as NumPy's inverse.
    spread /= np.linalg.norm(spread, axis=1, keepdims=True)
    return spread[:sources] @ spread.T


def is_crowded(space: Space, contents: np.ndarray, fold: float) -> bool:
    """Whether a shortlist is copies of so few pictures that diffusion needs a longer one."""
    block = space.take(contents[:MAX_NODES])
    return len(np.unique(leaders(space.similarities(block, block), fold))) < _FEW_NODES


def rerank(probe: Probe, ranking: Ranking, neighbours: int, alpha: float, fold: float) -> Ranking:
    """Near-copies would trap the diffusion among themselves.

    So those of a liked example are listed first, and those of a better candidate right after it.
    """
    to_examples = probe.each_to(ranking.contents[:MAX_FOLDED])
    to_liked, examples = to_examples[: probe.liked].max(axis=0), len(to_examples)
    copies, others = np.flatnonzero(to_liked >= fold), np.flatnonzero(to_liked < fold)
    scores = np.zeros(len(ranking))
    if len(others):
        block = probe.space.take(ranking.contents[others])
        between = probe.space.similarities(block, block)
        leader = leaders(between, fold)
        nodes = np.unique(leader)[:MAX_NODES]
        across = to_examples[:, others[nodes]]
        graph = np.block([[probe.among[ranking.variants[0]], across], [across.T, between[nodes][:, nodes]]])
        cosines = diffuse(graph, examples, neighbours, alpha)
        weights = weigh(cosines[:, :examples], probe.liked, _RIDGE, _UNLIKED)
        spread = np.zeros(len(others))
        spread[nodes] = (weights @ cosines[:, examples:]).clip(0, 1)
        if examples == 1:
            # The best match stays ahead, or an edited copy's original would slip behind a tight cluster.
            spread[0] = max(spread.max(), to_liked[others[0]])
        scores[others] = spread[leader]
    scores[copies] = np.maximum(to_liked[copies], np.nextafter(scores.max(), 2), dtype=np.float64)
    return ranking.rescored(scores)
