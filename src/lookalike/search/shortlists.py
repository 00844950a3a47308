"""What re-rankers ask about their shortlist, answered from the index."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..catalogue import Catalogue
from ..descriptors import Descriptor
from ..errors import UnreadableImage
from ..methods import Method
from ..rerankers import Ranking
from . import pixels
from .probe import Probe


class IndexedShortlist:
    """See `rerankers.Shortlist`."""

    def __init__(
        self,
        catalogue: Catalogue,
        method: Method,
        typical: float,
        probe: Probe,
        ranking: Ranking,
        fetch: Callable[[int], Ranking] | None,
    ) -> None:
        question = probe.question
        self._catalogue, self._probe, self._question, self._fetch = catalogue, probe, question, fetch
        self._typical, self._first = typical, question.liked[0]
        self.ranking, self.liked, self.own = ranking, len(question.liked), question.own
        self.any_orientation, self.is_lone_picture = question.any_orientation, question.is_lone_picture
        self.has_network = method.has_network

    def longer(self, count: int) -> Ranking | None:
        return self._fetch(count) if self._fetch and count > len(self.ranking) else None

    def bonus(self, frames: np.ndarray) -> np.ndarray:
        return np.zeros(len(frames)) if self._question.bonus is None else self._question.bonus[frames]

    def first_similarities(self, ranking: Ranking) -> np.ndarray:
        return 1 - ranking.distances / self._typical

    def among_examples(self, variant: int) -> np.ndarray:
        return self._probe.among[variant]

    def to_examples(self, frames: np.ndarray) -> np.ndarray:
        return self._probe.each_to(frames)

    def among(self, frames: np.ndarray) -> np.ndarray:
        block = self._probe.space.take(frames)
        return self._probe.space.similarities(block, block)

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

    def small_picture(self, frame: int) -> np.ndarray | None:
        decoded = pixels.small_picture(self._catalogue, frame)
        return decoded.pixels if decoded else None

    def full_size(self, frame: int) -> tuple[int, int]:
        return pixels.full_size(self._catalogue, frame)

    def area(self, frame: int) -> int:
        return pixels.area(self._catalogue, frame)

    def read_cost(self, frame: int) -> int:
        return pixels.read_cost(self._catalogue, frame)
