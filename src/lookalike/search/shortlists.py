"""What re-rankers ask about their shortlist, answered from the index."""

import functools
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..catalogue import Catalogue, File
from ..descriptors import Descriptor
from ..errors import UnreadableImage
from ..images import NEUTRAL, Decoded, decode
from ..rerankers import Ranking
from .examples import bytes_of
from .probe import Probe


class IndexedShortlist:
    """See `rerankers.Shortlist`."""

    def __init__(
        self, catalogue: Catalogue, probe: Probe, ranking: Ranking, fetch: Callable[[int], Ranking] | None
    ) -> None:
        self._catalogue, self._probe, self._question, self._fetch = catalogue, probe, probe.question, fetch
        self.ranking, self.liked = ranking, len(probe.question.liked)
        self.any_orientation = probe.question.any_orientation

    def longer(self, count: int) -> Ranking | None:
        return self._fetch(count) if self._fetch and count > len(self.ranking) else None

    def bonus(self, frames: np.ndarray) -> np.ndarray:
        return np.zeros(len(frames)) if self._question.bonus is None else self._question.bonus[frames]

    def among_examples(self, variant: int) -> np.ndarray:
        return self._probe.among[variant]

    def to_examples(self, frames: np.ndarray) -> np.ndarray:
        return self._probe.each_to(frames)

    def among(self, frames: np.ndarray) -> np.ndarray:
        block = self._probe.space.take(frames)
        return self._probe.space.similarities(block, block)

    def query_pixels(self) -> np.ndarray | None:
        with suppress(UnreadableImage):
            return self._question.liked[0].pixels
        return None

    def vector_reader(self, descriptor: Descriptor, frames: np.ndarray) -> Callable[[int], np.ndarray | None]:
        stored = {}
        if table := self._catalogue.vectors.table(descriptor):
            held, vectors = self._catalogue.vectors.get(table, frames)
            stored = dict(zip(held.tolist(), vectors, strict=True))
        places = self._places(frames)

        def read(frame: int) -> np.ndarray | None:
            if frame in stored:
                return stored[frame]
            for place in places[frame]:
                with suppress(UnreadableImage):
                    return _computed(descriptor, *place)
            return None

        return read

    def full_size(self, frame: int) -> tuple[int, int]:
        (content,) = self._catalogue.frames.contents(np.array([frame])).tolist()
        metadata = self._catalogue.files.own_metadata(content)
        if content != frame:  # The catalogue has only the cover's size, and pages may differ.
            with suppress(UnreadableImage, IndexError):
                metadata = _decoded(*self._places(np.array([frame]))[frame][0]).metadata
        return int(metadata["width"]), int(metadata["height"])

    def _places(self, frames: np.ndarray) -> dict[int, list[tuple[File, int | None]]]:
        """For each frame, the files that hold it, and its number there."""
        contents, numbers = self._catalogue.frames.contents(frames), self._catalogue.frames.numbers(frames)
        files = self._catalogue.files.of_contents(contents)
        return {
            frame: [(file, numbers.get(frame)) for file in files.get(content, [])]
            for frame, content in zip(frames.tolist(), contents.tolist(), strict=True)
        }


def _decoded(file: File, number: int | None) -> Decoded:
    return decode(bytes_of(file), frame=number, window=NEUTRAL)


@functools.lru_cache(maxsize=600)
def _computed(descriptor: Descriptor, file: File, number: int | None) -> np.ndarray:
    """Remembered, since a refined search has much the same shortlist."""
    return descriptor(_decoded(file, number).pixels)
