"""What re-rankers ask about their shortlist, answered from the index."""

import functools
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..catalogue import Catalogue, File
from ..descriptors import Descriptor
from ..errors import UnreadableImage
from ..images import NEUTRAL, WORKING_SIDE, Decoded, decode
from ..rerankers import Ranking
from .examples import bytes_of
from .probe import Probe

Holder = tuple[File, int | None]
"""A file that holds a frame, and the frame's number there."""

_SMALL_SIDE = 256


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
        places = holders(self._catalogue, frames)

        def read(frame: int) -> np.ndarray | None:
            if frame in stored:
                return stored[frame]
            for place in places[frame]:
                with suppress(UnreadableImage):
                    return _computed(descriptor, *place)
            return None

        return read

    def full_size(self, frame: int) -> tuple[int, int]:
        return full_size(self._catalogue, frame)


def full_size(catalogue: Catalogue, frame: int) -> tuple[int, int]:
    """The width and height of a frame, as its file gives them."""
    (content,) = catalogue.frames.contents(np.array([frame])).tolist()
    metadata = catalogue.files.own_metadata(content)
    # The catalogue has only the cover's size. Pages may differ from it, unlike a video's frames.
    is_page = content != frame and not catalogue.frames.times(np.array([frame]))
    if is_page and (decoded := small_picture(holders(catalogue, np.array([frame]))[frame])):
        metadata = decoded.metadata
    return int(metadata["width"]), int(metadata["height"])


def holders(catalogue: Catalogue, frames: np.ndarray) -> dict[int, list[Holder]]:
    contents, numbers = catalogue.frames.contents(frames), catalogue.frames.numbers(frames)
    files = catalogue.files.of_contents(contents)
    return {
        frame: [(file, numbers.get(frame)) for file in files.get(content, [])]
        for frame, content in zip(frames.tolist(), contents.tolist(), strict=True)
    }


def small_picture(held: list[Holder]) -> Decoded | None:
    """A frame at a reduced size; None if every file that holds it is offline or has changed."""
    for holder in held:
        with suppress(UnreadableImage):
            return _small(*holder)
    return None


def _decoded(file: File, number: int | None, side: int = WORKING_SIDE) -> Decoded:
    return decode(bytes_of(file), side, number, NEUTRAL)


@functools.lru_cache(maxsize=128)
def _small(file: File, number: int | None) -> Decoded:
    return _decoded(file, number, _SMALL_SIDE)


@functools.lru_cache(maxsize=600)
def _computed(descriptor: Descriptor, file: File, number: int | None) -> np.ndarray:
    """Remembered, since a refined search has much the same shortlist."""
    return descriptor(_decoded(file, number).pixels)
