"""Where in a hit the query lies, and which way round."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from ..catalogue import Catalogue
from ..descriptors.placement import Template
from ..errors import NotIndexed, UnreadableImage
from ..methods.recipes import REGIONS
from ..rerankers import Ranking, Region
from ..rerankers.shortlist import MAX_READ_COST, region_of
from .examples import ORIENTATIONS
from .pixels import full_size, read_cost, small_picture
from .query import Query
from .question import Question
from .ranker import Ranker

_LOAD_A_HIT = 1_000_000
_SAME_VECTOR, _CLEARLY_NEARER = 0.05, 4


def region_ranker(catalogue: Catalogue, query: Query) -> Ranker | None:
    """The ranker that a query with a region and no method calls for, if it covers every image."""
    if query.method or query.region is None or query.vector is not None or query.distance:
        return None
    with suppress(NotIndexed):
        if not (ranker := Ranker(catalogue, catalogue.parse(REGIONS))).left_out:
            return ranker
    return None


class Placer:
    """Answers for the hits of one question, which are to be asked about best first."""

    def __init__(self, ranker: Ranker, question: Question, ranking: Ranking) -> None:
        self._ranker, self._question, self._ranking = ranker, question, ranking
        self._catalogue = ranker.catalogue
        self._budget = MAX_READ_COST

    def region(self, frame: int, variant: int) -> Region | None:
        cut = self._question.liked[0].cut
        if cut and frame == cut.whole.frame:
            return cut.region
        if frame in self._ranking.regions:
            return self._ranking.regions[frame]
        for descriptor in self._ranker.method.descriptors:
            if descriptor.locate and (table := self._catalogue.vectors.table(descriptor)):
                query = self._question.variants[variant][0].vector(descriptor)
                (vector,) = self._catalogue.vectors.get(table, [frame])[1]
                return region_of(descriptor.locate(query, vector), full_size(self._catalogue, frame))
        return None

    def orientation(self, frame: int) -> str | None:
        """Only what has been verified. Unless orientations were asked for, that it is upright goes unsaid."""
        found = self._ranking.orientations.get(frame)
        if not self._question.any_orientation:
            found = found or None
        elif frame == self._question.own:
            found = 0
        elif found is None:
            found = self._verified(frame)
        return None if found is None else list(ORIENTATIONS)[found]

    @cached_property
    def _template(self) -> Template:
        return Template(self._question.liked[0].pixels)

    def _verified(self, frame: int) -> int | None:
        load = max(read_cost(self._catalogue, frame), _LOAD_A_HIT)
        if load <= self._budget:
            self._budget -= load
            if picture := small_picture(self._catalogue, frame):
                with suppress(UnreadableImage):
                    return self._template.orientation_to(picture.pixels)
        return self._by_vectors(frame)

    def _by_vectors(self, frame: int) -> int | None:
        """Without the picture, only a whole copy can be told: one orientation has all but its very vector."""
        space = self._ranker.first
        points = space.locate([examples[0] for examples in self._question.variants])
        distances = space.distances(points, space.take(np.array([frame])))[:, 0] / space.typical
        best, second = np.sort(distances)[:2]
        is_clear = best < _SAME_VECTOR and second > _CLEARLY_NEARER * max(best, 1e-3)
        return int(distances.argmin()) if is_clear else None
