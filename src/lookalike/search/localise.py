"""Each hit's region and orientation: where the query lies in it, and which way round."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from ..errors import UnreadableImage
from ..matching.template import Template
from ..rerankers import Ranking, Region
from ..rerankers.shortlist import MAX_READ_COST, region_of
from .examples import ORIENTATIONS
from .pixels import full_size, read_cost, small_picture
from .ranker import Ranker
from .subquery import Subquery

_MIN_READ_COST = 1_000_000
_SAME_VECTOR, _CLEARLY_NEARER = 0.05, 4


class Localiser:
    """Localises the hits of one subquery. Call it best hit first, as it has a budget for reading files."""

    def __init__(self, ranker: Ranker, subquery: Subquery, ranking: Ranking) -> None:
        self._ranker, self._subquery, self._ranking = ranker, subquery, ranking
        self._catalogue = ranker.catalogue
        self._budget = MAX_READ_COST

    def region(self, frame: int, variant: int) -> Region | None:
        cut = self._subquery.liked[0].cut
        if cut and frame == cut.whole.frame:
            return cut.region
        if frame in self._ranking.regions:
            return self._ranking.regions[frame]
        for descriptor in self._ranker.method.descriptors:
            if (encoder := descriptor.region_encoder) and (
                table := self._catalogue.vectors.table(descriptor)
            ):
                query = self._subquery.variants[variant][0].vector(descriptor)
                (vector,) = self._catalogue.vectors.get(table, [frame])[1]
                return region_of(encoder.locate(query, vector), full_size(self._catalogue, frame))
        return None

    def orientation(self, frame: int) -> str | None:
        """The hit's orientation, if verified. Upright is reported only if orientations were asked for."""
        found = self._ranking.orientations.get(frame)
        if not self._subquery.any_orientation:
            found = found or None
        elif frame == self._subquery.own:
            found = 0
        elif found is None:
            found = self._verified(frame)
        return None if found is None else list(ORIENTATIONS)[found]

    @cached_property
    def _template(self) -> Template:
        return Template(self._subquery.liked[0].pixels)

    def _verified(self, frame: int) -> int | None:
        cost = max(read_cost(self._catalogue, frame), _MIN_READ_COST)
        if cost <= self._budget:
            self._budget -= cost
            if picture := small_picture(self._catalogue, frame):
                with suppress(UnreadableImage):
                    return self._template.orientation_to(picture.pixels)
        return self._by_vectors(frame)

    def _by_vectors(self, frame: int) -> int | None:
        """The orientation from vectors alone. Only a whole copy has one: a variant with nearly the same vector."""
        space = self._ranker.first
        points = space.transform([examples[0] for examples in self._subquery.variants])
        distances = space.distances(points, space.take(np.array([frame])))[:, 0] / space.typical
        best, second = np.sort(distances)[:2]
        is_clear = best < _SAME_VECTOR and second > _CLEARLY_NEARER * max(best, 1e-3)
        return int(distances.argmin()) if is_clear else None
