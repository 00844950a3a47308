"""Keeping the surroundings of unliked examples from filling a shortlist."""

from collections.abc import Callable

import numpy as np

from ..rerankers import Ranking
from .probe import Probe

_DEEPEST = 20_000
_NOTICEABLE = 0.05


def fetch_avoiding(probe: Probe, fetch: Callable[[int], Ranking], count: int) -> Ranking:
    """The best `count`, from further down if most of them are to be penalised. Scores and order are `fetch`'s."""
    depth = count
    while len(ranking := fetch(depth)):
        lost = probe.penalties(ranking.frames)
        clear = np.count_nonzero(lost < _NOTICEABLE)
        if 2 * clear >= count or len(ranking) < depth or 4 * depth > _DEEPEST:
            return ranking.pick(np.sort(np.argsort(lost - ranking.scores, kind="stable")[:count]))
        depth *= 4
    return ranking
