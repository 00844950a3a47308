"""A method at work: the first stage over the collection, then the later ones over its shortlist."""

import math
from dataclasses import replace

import numpy as np

from ..catalogue import Catalogue
from ..methods import Method, Reranker
from . import diffusion
from .probe import Probe
from .question import Question, Ranking
from .spaces import Space, fitted, open_space
from .threads import one_blas_thread

SHORTLIST = 300
_OVERFETCH = 3


class Ranker:
    """Searches and evaluations both rank through this."""

    def __init__(self, catalogue: Catalogue, method: Method) -> None:
        self.catalogue, self.method = catalogue, method
        self._shown = catalogue.files.shown_contents()  # Read first: an indexing run may be adding to it.
        self.spaces: dict[object, Space] = {stage: open_space(catalogue, stage) for stage in method.measures}
        self.first = self.spaces[method.first]
        self.usable = self.first.usable
        """By content id, whether every stage can place it."""
        for space in self.spaces.values():
            if space is not self.first:
                self.usable = self.usable & fitted(space.usable, len(self.usable))

    @property
    def left_out(self) -> int:
        """How many pictures the method has no vectors for yet."""
        return int(np.count_nonzero(self._shown > fitted(self.usable, len(self._shown))))

    @one_blas_thread
    def rank(self, question: Question, k: int, whole: bool = False) -> Ranking:
        """At least the best `k`, if there are so many. With `whole`, the rest follow in first-stage order."""
        allowed = self.usable
        if question.allowed is not None:
            allowed = allowed & fitted(question.allowed, len(allowed))
        if not allowed.any():
            return Ranking(*np.zeros((4, 0), np.int64))
        probe = Probe(self.first, question)
        depths = [
            stage.settings.get("depth", 0) for stage in self.method.later if isinstance(stage, Reranker)
        ]
        length = max(k, SHORTLIST, *map(int, depths)) if self.method.later else k
        fetched = self._fetch(probe, question, allowed, len(allowed) if whole else length)
        if not self.method.later or not len(fetched):
            return fetched
        if len(fetched) >= length and self._is_crowded(fetched):
            length = max(length, diffusion.MAX_FOLDED)
            fetched = fetched if whole else self._fetch(probe, question, allowed, length)
        ranking = self._reorder(probe, question, fetched.pick(slice(length)))
        return _followed_by(ranking, fetched.pick(slice(length, None))) if whole else ranking

    def _is_crowded(self, ranking: Ranking) -> bool:
        second = self.method.later[0]
        if not isinstance(second, Reranker) or second.name != "diffusion":
            return False
        return diffusion.is_crowded(self.first, ranking.contents, float(second.settings["fold"]))

    def _fetch(self, probe: Probe, question: Question, allowed: np.ndarray, count: int) -> Ranking:
        """The `count` best of the first stage."""
        rows = self._candidates(probe, question, allowed, count)
        distances, variants = probe.measure(slice(len(allowed)) if rows is None else rows)
        costs = distances
        if question.bonus is not None:
            bonus = fitted(question.bonus, len(allowed))
            costs = distances - np.float32(self.first.typical) * (bonus if rows is None else bonus[rows])
        eligible = allowed if rows is None else allowed[rows]
        own = self._own(question)
        if question.cutoff is not None:
            eligible = eligible & (distances <= question.cutoff + 1e-6 * self.first.typical)
        costs = np.where(eligible, costs, np.inf)
        if own and own < len(allowed) and allowed[own]:
            costs[own if rows is None else np.searchsorted(rows, own)] = -np.inf
        places = best(costs, self.first.marks if rows is None else self.first.marks[rows], count)
        contents = places if rows is None else rows[places]
        ranking = Ranking(contents, probe.similarity(distances[places]), distances[places], variants[places])
        return self._finished(question, ranking)

    def _candidates(
        self, probe: Probe, question: Question, allowed: np.ndarray, count: int
    ) -> np.ndarray | None:
        """The rows worth measuring, in rising order; None for all."""
        if question.allowed is not None:
            # A filter may leave only rows far from the query, which inverted lists would never reach.
            return np.flatnonzero(allowed) if np.count_nonzero(allowed) < len(allowed) // 4 else None
        if question.exact or question.bonus is not None or count > diffusion.MAX_FOLDED:
            return None
        rows = probe.propose(max(_OVERFETCH * SHORTLIST, count + SHORTLIST))
        if rows is None or np.count_nonzero(allowed[rows]) < count:
            return None
        own = self._own(question)
        return np.union1d(rows, [own]) if own and own < len(allowed) else rows

    def _reorder(self, probe: Probe, question: Question, ranking: Ranking) -> Ranking:
        for stage in self.method.later:
            if not isinstance(stage, Reranker):
                probe = Probe(self.spaces[stage], question)
                distances, variants = probe.measure(ranking.contents)
                ranking = replace(ranking, variants=variants).rescored(probe.similarity(distances))
            elif stage.name == "diffusion":
                neighbours, alpha, fold = (stage.settings[name] for name in ("neighbours", "alpha", "fold"))
                ranking = diffusion.rerank(probe, ranking, int(neighbours), float(alpha), float(fold))
            else:
                from . import keypoints

                ranking = keypoints.rerank(self.catalogue, question, ranking, stage)
            ranking = self._finished(question, ranking)
        return ranking

    @staticmethod
    def _own(question: Question) -> int | None:
        """The content that a lone example is, if it is indexed."""
        return question.liked[0].content if len(question.liked) == 1 else None

    def _finished(self, question: Question, ranking: Ranking) -> Ranking:
        """A stage's ranking with the words' bonus added, and an indexed query first whatever ties with it."""
        scores = ranking.scores
        if question.bonus is not None:
            scores = scores + fitted(question.bonus, len(self.usable))[ranking.contents]
        own = ranking.contents == self._own(question)
        if own.any():
            scores = np.where(own, max(1.0, scores.max()), scores)
            ranking = replace(ranking, variants=np.where(own, 0, ranking.variants))
        return replace(ranking, scores=scores).pick(np.lexsort((~own, -scores)))

    @one_blas_thread
    def explain(self, question: Question, ranking: Ranking) -> dict[str, np.ndarray]:
        """What each descriptor adds to each content's similarity, within its own stage."""
        shares: dict[str, np.ndarray] = {}
        for space in self.spaces.values():
            shares |= Probe(space, question).shares(ranking.contents, ranking.variants)
        return shares


def best(costs: np.ndarray, marks: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` lowest costs short of infinity, lowest first; `marks` break ties."""
    # The count-th lowest of a sample bounds the count-th lowest of all, and spares partitioning them all.
    sample = costs[:: max(1, math.isqrt(len(costs) // count))]
    bound = np.partition(sample, count - 1)[count - 1] if len(sample) > count else np.inf
    (places,) = (costs <= bound if bound < np.inf else costs < bound).nonzero()
    if len(places) > count:
        found = costs[places]
        places = places[found <= np.partition(found, count - 1)[count - 1]]
    return places[np.lexsort((marks[places], costs[places]))[:count]]


def _followed_by(head: Ranking, tail: Ranking) -> Ranking:
    """The tail's scores are lowered as far as needed to stay below the head's."""
    drop = max(0.0, tail.scores[0] - head.scores[-1]) if len(tail) else 0.0
    return replace(
        head,
        contents=np.concatenate([head.contents, tail.contents]),
        scores=np.concatenate([head.scores, tail.scores - drop]),
        distances=np.concatenate([head.distances, tail.distances]),
        variants=np.concatenate([head.variants, tail.variants]),
    )
