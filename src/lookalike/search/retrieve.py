"""Step 2, retrieve: from a subquery to the first stage's candidates, with the best frame of each collapse key."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..catalogue import Catalogue
from ..methods import Method
from ..rerankers import Ranking
from ..vectors import ExactScan, Rows, lowest
from .ranker import Ranker
from .scorer import Scorer
from .subquery import Subquery, both

SHORTLIST = 300
"""The fewest candidates that later stages get."""
_DEEPEST = 20_000
_NOTICEABLE_PENALTY = 0.05

NOTHING = Ranking(*np.zeros((4, 0), np.int64))

Fetch = Callable[[int], Ranking]
"""The first stage's best so many."""


class Candidates(NamedTuple):
    ranking: Ranking
    scorer: Scorer | None = None
    """The first stage's; None if no examples were compared."""
    fetch: Fetch | None = None
    """None if there are no more."""


def retrieve(catalogue: Catalogue, ranker: Ranker | None, subquery: Subquery, k: int) -> Candidates:
    """At least the best `k`, if there are so many. Without a ranker, the bonus alone is the score."""
    if not ranker:
        return Candidates(best_by_bonus(catalogue, subquery, k))
    if not (allowed := both(subquery.allowed, ranker.usable)).any():
        return Candidates(NOTHING)
    scorer = Scorer(ranker.first, subquery)
    return candidates_from(ranker.method, scorer, partial(best, catalogue, scorer, allowed), k)


def retrieve_all(ranker: Ranker, subquery: Subquery, k: int) -> tuple[Candidates, Ranking]:
    """What `retrieve` gives, and from the same scan the first stage's ranking of everything."""
    scorer, allowed = Scorer(ranker.first, subquery), both(subquery.allowed, ranker.usable)
    everything = best(ranker.catalogue, scorer, allowed, len(allowed))
    return candidates_from(ranker.method, scorer, lambda count: everything.pick(slice(count)), k), everything


def candidates_from(method: Method, scorer: Scorer, fetch: Fetch, k: int) -> Candidates:
    """At least the best `k`, and as many as the method's later stages need."""
    subquery = scorer.subquery
    will_be_reordered = method.later or subquery.unliked or subquery.pooled
    count = max(k, SHORTLIST, method.depth) if will_be_reordered else k
    if subquery.unliked:
        fetch = partial(_avoiding_unliked, scorer, fetch)
    ranking = fetch(count)
    return Candidates(ranking, scorer, fetch if len(ranking) == count else None)


def best(catalogue: Catalogue, scorer: Scorer, allowed: np.ndarray, count: int) -> Ranking:
    """From the rows that the vector index proposes or, if those give too few, from an exact scan."""
    if not scorer.subquery.exact:
        rows = scorer.candidates(count, allowed)
        ranking = best_among(catalogue, scorer, allowed, rows, count)
        if len(ranking) == count or isinstance(rows, slice) or len(rows) >= np.count_nonzero(allowed):
            return ranking
    return best_among(catalogue, scorer, allowed, ExactScan.rows(allowed), count)


def best_among(catalogue: Catalogue, scorer: Scorer, allowed: np.ndarray, rows: Rows, count: int) -> Ranking:
    subquery, space, own = scorer.subquery, scorer.space, scorer.subquery.own
    if own and isinstance(rows, np.ndarray):
        rows = np.union1d(rows, [own])
    distances, variants = scorer.measure(rows)
    costs, eligible = distances, allowed[rows]
    if subquery.bonus is not None:
        costs = distances - np.float32(space.typical) * subquery.bonus[rows]
    if subquery.cutoff is not None:
        eligible = eligible & (distances <= subquery.cutoff + 1e-6 * space.typical)
    costs = np.where(eligible, costs, np.inf)
    if own and allowed[own]:
        costs[own if isinstance(rows, slice) else np.searchsorted(rows, own)] = -np.inf
    places, frames = _best_of_each_key(catalogue, costs, space.tiebreaks, rows, count, subquery.keys)
    scores = subquery.with_bonus(frames, scorer.similarity(distances[places]))
    return with_own_first(Ranking(frames, scores, distances[places], variants[places]), own)


def best_by_bonus(catalogue: Catalogue, subquery: Subquery, count: int) -> Ranking:
    scores, allowed = subquery.bonus, both(subquery.allowed, catalogue.shown_frames())
    assert scores is not None
    distances = 1 - scores.astype(np.float64)
    if subquery.cutoff is not None:
        allowed = allowed & (distances <= subquery.cutoff)
    costs, tiebreaks = np.where(allowed & (scores > 0), -scores, np.inf), catalogue.frames.tiebreaks()
    _, frames = _best_of_each_key(catalogue, costs, tiebreaks, slice(None), count, subquery.keys)
    return Ranking(frames, scores[frames], distances[frames], np.zeros(len(frames), int))


def _best_of_each_key(
    catalogue: Catalogue,
    costs: np.ndarray,
    tiebreaks: np.ndarray,
    rows: Rows,
    count: int,
    keys: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The best frame of each of the `count` best keys: its place in `costs`, which are of `rows`, and its id."""
    depth, several = count, keys is not None or len(catalogue.frames.numbered().ids) > 0
    while True:
        places = lowest(costs, tiebreaks[rows], depth)
        frames = places if isinstance(rows, slice) else rows[places]
        if not several:
            return places, frames
        found = catalogue.frames.contents(frames) if keys is None else keys[frames]
        firsts = np.sort(np.unique(found, return_index=True)[1])[:count]
        if len(firsts) == count or len(places) < depth:
            return places[firsts], frames[firsts]
        if keys is not None and depth == count:  # Sorting whole series would cost more than this pass.
            own, least = keys[rows], np.full(keys.max() + 1, np.inf, costs.dtype)
            np.minimum.at(least, own, costs)
            costs = np.where(costs == least[own], costs, np.inf)
        depth *= 4


def _avoiding_unliked(scorer: Scorer, fetch: Fetch, count: int) -> Ranking:
    """The best `count`, from further down if most are near an unliked example. Scores and order are `fetch`'s."""
    depth = count
    while len(ranking := fetch(depth)):
        penalties = scorer.penalties(ranking.frames)
        clear = np.count_nonzero(penalties < _NOTICEABLE_PENALTY)
        if 2 * clear >= count or len(ranking) < depth or 4 * depth > _DEEPEST:
            return ranking.pick(np.sort(np.argsort(penalties - ranking.scores, kind="stable")[:count]))
        depth *= 4
    return ranking


def with_own_first(ranking: Ranking, own: int | None) -> Ranking:
    """In the order of its scores, with an indexed query's own frame first whatever ties with it."""
    scores, is_own = ranking.scores, ranking.frames == (own or 0)
    if is_own.any():
        scores = np.where(is_own, max(1.0, scores.max()), scores)
        ranking = replace(ranking, scores=scores, variants=np.where(is_own, 0, ranking.variants))
    return ranking.pick(np.lexsort((~is_own, -scores)))
