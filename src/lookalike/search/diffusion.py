"""Re-ranking by diffusion on the graph of the query and its nearest neighbours."""

import numpy as np

from .probe import Probe
from .question import Ranking

MAX_NODES = 300
"""The solve is cubic in this; further candidates follow in their earlier order."""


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


def diffuse(to_query: np.ndarray, between: np.ndarray, neighbours: int, alpha: float) -> np.ndarray:
    """The cosine between the query's row of (I − αS)⁻¹ and each candidate's."""
    size = len(to_query) + 1
    similarities = np.zeros((size, size), np.float32)
    similarities[0, 1:] = similarities[1:, 0] = to_query
    similarities[1:, 1:] = between
    np.fill_diagonal(similarities, 0)
    last = max(0, size - neighbours)
    weakest = np.partition(similarities, last, axis=1)[:, last, None].clip(0)
    links = np.where(similarities >= weakest, similarities, 0)
    links = links * links * links
    links = np.maximum(links, links.T)
    scale = 1 / np.sqrt(np.maximum(links.sum(axis=1), 1e-12))
    spread = np.linalg.inv(
        np.eye(size, dtype=np.float32) - np.float32(alpha) * links * scale * scale[:, None]
    )
    lengths = np.linalg.norm(spread, axis=1)
    return spread[1:] @ spread[0] / (lengths[1:] * lengths[0])


def rerank(probe: Probe, ranking: Ranking, neighbours: int, alpha: float, fold: float) -> Ranking:
    """Near-copies would trap the diffusion among themselves, so each is listed after its leader instead."""
    head = ranking.contents[: 4 * MAX_NODES]
    block = probe.space.take(head)
    between = probe.space.similarities(block, block)
    leader = leaders(between, fold)
    nodes = np.unique(leader)[:MAX_NODES]
    to_query = probe.similarity(probe.measure(head[nodes])[0])
    scores = np.zeros(len(ranking))
    scores[nodes] = diffuse(to_query, between[np.ix_(nodes, nodes)], neighbours, alpha).clip(0, 1)
    # The best match stays first, or an edited copy's original would slip behind a tight cluster.
    scores[0] = max(scores.max(), min(1.0, to_query[0]))
    scores[: len(head)] = scores[leader]
    return ranking.rescored(scores)
