"""A method at work: the first stage over the collection, then the later ones over its shortlist."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..catalogue import Catalogue
from ..errors import LookalikeError, NotIndexed
from ..methods import Method, Reranker
from ..rerankers import Ranking
from ..vectors import ExactScan, Rows, lowest
from .advice import index_command
from .probe import Probe
from .question import Question
from .shortlists import IndexedShortlist
from .spaces import Space, open_space
from .threads import one_blas_thread
from .unliked import fetch_avoiding

SHORTLIST = 300


class Ranker:
    """Searches and evaluations both rank through this."""

    def __init__(self, catalogue: Catalogue, method: Method, learned: Space | None = None) -> None:
        self.catalogue, self.method = catalogue, method
        self.spaces: dict[object, Space] = {
            stage: open_space(catalogue, stage, learned) for stage in method.measures
        }
        self.first = self.spaces[method.first]
        self.usable = self.first.usable
        """By frame id, whether every stage can place it."""
        for space in self.spaces.values():
            if space is not self.first:
                self.usable = self.usable & space.usable

    @property
    def left_out(self) -> int:
        """How many pictures the method has no vectors for yet."""
        return int(np.count_nonzero(self.catalogue.files.shown_contents() > self.usable))

    @one_blas_thread
    def rank(self, question: Question, k: int) -> Ranking:
        """At least the best `k`, if there are so many."""
        if not (allowed := self._allowed(question)).any():
            return Ranking(*np.zeros((4, 0), np.int64))
        probe = Probe(self.first, question)
        return self._reorder(probe, partial(self._fetch, probe, allowed), k)

    @one_blas_thread
    def order(self, question: Question, k: int) -> np.ndarray:
        """Every content: those that `rank` gives, and then the rest in the first stage's order."""
        probe, allowed = Probe(self.first, question), self._allowed(question)
        everything = self._fetch(probe, allowed, len(allowed))
        head = self._reorder(probe, lambda count: everything.pick(slice(count)), k).frames
        return self.catalogue.frames.contents(np.concatenate([head, everything.frames[len(head) :]]))

    def _allowed(self, question: Question) -> np.ndarray:
        return self.usable if question.allowed is None else self.usable & question.allowed

    def _fetch(self, probe: Probe, allowed: np.ndarray, count: int) -> Ranking:
        """The `count` best of the first stage."""
        if not probe.question.exact:
            rows = probe.candidates(count, allowed)
            ranking = self._best_of(probe, allowed, rows, count)
            if len(ranking) == count or isinstance(rows, slice) or len(rows) >= np.count_nonzero(allowed):
                return ranking
        return self._best_of(probe, allowed, ExactScan.rows(allowed), count)

    def _best_of(self, probe: Probe, allowed: np.ndarray, rows: Rows, count: int) -> Ranking:
        question, own = probe.question, probe.question.own
        if own and isinstance(rows, np.ndarray):
            rows = np.union1d(rows, [own])
        distances, variants = probe.measure(rows)
        costs, eligible = distances, allowed[rows]
        if question.bonus is not None:
            costs = distances - np.float32(self.first.typical) * question.bonus[rows]
        if question.cutoff is not None:
            eligible = eligible & (distances <= question.cutoff + 1e-6 * self.first.typical)
        costs = np.where(eligible, costs, np.inf)
        if own and allowed[own]:
            costs[own if isinstance(rows, slice) else np.searchsorted(rows, own)] = -np.inf
        places, frames = best_frames(self.catalogue, costs, self.first.tiebreaks, rows, count, question.units)
        ranking = Ranking(
            frames,
            _with_bonus(question, frames, probe.similarity(distances[places])),
            distances[places],
            variants[places],
        )
        return _finished(question, ranking)

    def _reorder(self, probe: Probe, fetch: Callable[[int], Ranking], k: int) -> Ranking:
        question = probe.question
        length = max(k, SHORTLIST, self.method.depth) if self.method.later or question.unliked else k
        if question.unliked:
            fetch = partial(fetch_avoiding, probe, fetch)
        ranking = fetch(length)
        more = fetch if len(ranking) == length else None
        for stage in self.method.later if len(ranking) else ():
            if isinstance(stage, Reranker):
                ranking = stage(
                    IndexedShortlist(self.catalogue, self.method, self.first.typical, probe, ranking, more)
                )
            else:
                probe = Probe(self.spaces[stage], question)
                distances, variants = probe.measure(ranking.frames)
                ranking = replace(ranking, variants=variants).rescored(
                    _with_bonus(question, ranking.frames, probe.similarity(distances))
                )
            ranking, more = _finished(question, ranking), None
        if question.unliked and len(ranking):
            ranking = ranking.rescored(ranking.scores - probe.penalties(ranking.frames))
        return ranking

    @one_blas_thread
    def explain(self, question: Question, ranking: Ranking) -> dict[str, np.ndarray]:
        """What each descriptor adds to each frame's similarity, within its own stage."""
        shares: dict[str, np.ndarray] = {}
        for space in self.spaces.values():
            shares |= Probe(space, question).shares(ranking.frames, ranking.variants)
        return shares


def best_frames(
    catalogue: Catalogue,
    costs: np.ndarray,
    tiebreaks: np.ndarray,
    rows: Rows,
    count: int,
    units: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The best frame of each of the `count` best units: its place in `costs`, which are of `rows`, and its id."""
    depth, several = count, units is not None or len(catalogue.frames.numbered().ids) > 0
    while True:
        places = lowest(costs, tiebreaks[rows], depth)
        frames = places if isinstance(rows, slice) else rows[places]
        if not several:
            return places, frames
        found = catalogue.frames.contents(frames) if units is None else units[frames]
        firsts = np.sort(np.unique(found, return_index=True)[1])[:count]
        if len(firsts) == count or len(places) < depth:
            return places[firsts], frames[firsts]
        if units is not None and depth == count:  # Sorting whole series would cost more than this pass.
            own, least = units[rows], np.full(units.max() + 1, np.inf, costs.dtype)
            np.minimum.at(least, own, costs)
            costs = np.where(costs == least[own], costs, np.inf)
        depth *= 4


def _with_bonus(question: Question, frames: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return scores if question.bonus is None else scores + question.bonus[frames]


def _finished(question: Question, ranking: Ranking) -> Ranking:
    """A stage's ranking with an indexed query first, whatever ties with it."""
    scores, own = ranking.scores, ranking.frames == (question.own or 0)
    if own.any():
        scores = np.where(own, max(1.0, scores.max()), scores)
        ranking = replace(ranking, variants=np.where(own, 0, ranking.variants))
    return replace(ranking, scores=scores).pick(np.lexsort((~own, -scores)))


def choose_ranker(
    catalogue: Catalogue, method: str | None, distance: str | None = None, learned: bool = True
) -> tuple[Ranker, list[str]]:
    """The ranker of `method`, or else of the best that covers every image; and notes on what is lacking.

    Without `learned`, the best is one that no label reaches.
    """
    wanted = [catalogue.parse(method)] if method else catalogue.preferred_methods(learned)
    tried: list[tuple[Ranker, int]] = []
    for each in wanted:
        try:
            ranker = Ranker(catalogue, each.with_distance(distance))
        except NotIndexed:
            if method:
                raise _not_indexed(catalogue, each) from None
            continue
        tried.append((ranker, ranker.left_out))
        if not tried[-1][1]:
            break
    if not tried:
        raise LookalikeError("The index holds no method that can be used; run `lookalike index FOLDER`.")
    ranker, left_out = min(tried, key=lambda each: each[1])
    notes = []
    if left_out:
        computable = all(each.computable for each in ranker.method.descriptors)
        remedy = "`lookalike index` fills it in" if computable else "import their vectors too"
        notes.append(f"{left_out:,} images lack {ranker.method} and are left out; {remedy}.")
    if ranker.method.text != wanted[0].with_distance(distance).text:
        notes.append(
            f"Using {ranker.method} until `lookalike index` has computed {wanted[0]} for every image."
        )
    return ranker, notes


def _not_indexed(catalogue: Catalogue, method: Method) -> LookalikeError:
    remedy = index_command(catalogue, *([] if method.is_learned else ["--method", method.text]))
    if all(descriptor.key in catalogue.vectors.tables() for descriptor in method.descriptors):
        return NotIndexed(f"{method} has changed since it was indexed; compute it again with {remedy}.")
    return NotIndexed(f"The index does not hold {method}; add it with {remedy}.")
