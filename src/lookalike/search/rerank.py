"""Step 3, re-rank: the method's later stages reorder the candidates, and unliked examples lower their neighbours."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..descriptors import Descriptor
from ..errors import UnreadableImage
from ..methods import Reranker
from ..rerankers import Ranking
from . import pixels
from .ranker import Ranks
from .retrieve import Candidates, Fetch, with_own_first
from .scorer import Scorer


def rerank(ranker: Ranks | None, candidates: Candidates) -> Ranking:
    ranking, scorer, fetch = candidates
    if not (ranker and scorer and len(ranking)):
        return ranking
    subquery = scorer.subquery
    for stage in ranker.method.later:
        if isinstance(stage, Reranker):
            ranking = stage(_Shortlist(ranker, scorer, ranking, fetch))
        else:
            scorer = Scorer(ranker.spaces[stage], subquery)
            distances, variants = scorer.measure(ranking.frames)
            scores = subquery.with_bonus(ranking.frames, scorer.similarity(distances))
            ranking = replace(ranking, variants=variants).rescored(scores)
        ranking, fetch = with_own_first(ranking, subquery.own), None
    if subquery.unliked:
        ranking = ranking.rescored(ranking.scores - scorer.penalties(ranking.frames))
    return ranking


class _Shortlist:
    """A `rerankers.Shortlist` that answers from the index."""

    def __init__(self, ranker: Ranks, scorer: Scorer, ranking: Ranking, fetch: Fetch | None) -> None:
        subquery = scorer.subquery
        self._catalogue, self._scorer, self._subquery, self._fetch = ranker.catalogue, scorer, subquery, fetch
        self._typical, self._first = ranker.first.typical, subquery.liked[0]
        self.ranking, self.liked, self.own = ranking, len(subquery.liked), subquery.own
        self.any_orientation, self.is_lone_picture = subquery.any_orientation, subquery.is_lone_picture
        self.has_network = ranker.method.has_network

    def longer(self, count: int) -> Ranking | None:
        return self._fetch(count) if self._fetch and count > len(self.ranking) else None

    def bonus(self, frames: np.ndarray) -> np.ndarray:
        return np.zeros(len(frames)) if self._subquery.bonus is None else self._subquery.bonus[frames]

    def first_similarities(self, ranking: Ranking) -> np.ndarray:
        return 1 - ranking.distances / self._typical

    def among_examples(self, variant: int) -> np.ndarray:
        return self._scorer.among[variant]

    def to_examples(self, frames: np.ndarray) -> np.ndarray:
        return self._scorer.to_examples(frames)

    def among(self, frames: np.ndarray) -> np.ndarray:
        block = self._scorer.space.take(frames)
        return self._scorer.space.similarities(block, block)

    def query_pixels(self) -> np.ndarray | None:
        with suppress(UnreadableImage):
            return self._first.pixels
        return None

    def query_area(self) -> int:
        return self.area(self._first.frame) if self._first.frame else int(np.prod(self._first.size))

    def query_vector(self, descriptor: Descriptor) -> np.ndarray:
        return self._first.vector(descriptor)

    def stored_vectors(self, descriptor: Descriptor, frames: np.ndarray) -> np.ndarray | None:
        if table := self._catalogue.vectors.table(descriptor):
            held, vectors = self._catalogue.vectors.get(table, frames)
            if len(held) == len(frames):
                return vectors[np.searchsorted(held, frames)]
        return None

    def vector_reader(self, descriptor: Descriptor, frames: np.ndarray) -> Callable[[int], np.ndarray | None]:
        stored = {}
        if table := self._catalogue.vectors.table(descriptor):
            held, vectors = self._catalogue.vectors.get(table, frames)
            stored = dict(zip(held.tolist(), vectors, strict=True))
        locations = pixels.locations(self._catalogue, frames)

        def read(frame: int) -> np.ndarray | None:
            if frame in stored:
                return stored[frame]
            for location in locations[frame]:
                with suppress(UnreadableImage):
                    return pixels.computed_vector(descriptor, *location)
            return None

        return read

    def look_ahead(self, frames: np.ndarray) -> None:
        self._catalogue.frames.contents(frames)

    def small_picture(self, frame: int) -> np.ndarray | None:
        decoded = pixels.small_picture(self._catalogue, frame)
        return decoded.pixels if decoded else None

    def full_size(self, frame: int) -> tuple[int, int]:
        return pixels.full_size(self._catalogue, frame)

    def area(self, frame: int) -> int:
        return pixels.area(self._catalogue, frame)

    def read_cost(self, frame: int) -> int:
        return pixels.read_cost(self._catalogue, frame)
