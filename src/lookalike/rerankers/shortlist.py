"""What a re-ranker is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from ..descriptors import Descriptor
from ..descriptors.roles import Box

Region = tuple[int, int, int, int]
"""x, y, width and height, in pixels of the upright picture at its full size."""
MAX_READ_COST = 64_000_000
"""See `Shortlist.read_cost`. Larger files are never read only to be compared with a query."""


def region_of(box: Box, size: tuple[int, int]) -> Region:
    """A box, in pixels of a picture of this width and height."""
    left, top = np.rint(np.multiply(box[:2], size)).astype(int).tolist()
    right, bottom = np.rint(np.add(box[:2], box[2:]) * size).astype(int).tolist()
    return left, top, right - left, bottom - top


@dataclass(frozen=True)
class Ranking:
    """The best frame of each of some contents, in order, with what is known about it."""

    frames: np.ndarray
    scores: np.ndarray
    distances: np.ndarray
    """The first stage's; NaN where the query has no picture."""
    variants: np.ndarray
    """Which orientation of the query fits best."""
    regions: dict[int, Region] = field(default_factory=dict)
    """By frame id, where in that picture the query was found."""
    orientations: dict[int, int] = field(default_factory=dict)
    """By frame id, the variant that the pictures' geometry has confirmed."""

    def __len__(self) -> int:
        return len(self.frames)

    def pick(self, places: np.ndarray | slice) -> "Ranking":
        return replace(
            self,
            frames=self.frames[places],
            scores=self.scores[places],
            distances=self.distances[places],
            variants=self.variants[places],
        )

    def rescored(self, scores: np.ndarray) -> "Ranking":
        """In the order of new scores; ties keep their present order."""
        return replace(self, scores=scores).pick(np.argsort(-scores, kind="stable"))


class Shortlist(Protocol):
    """The ranking so far, and what can be asked about it. Similarities are the last measuring stage's."""

    ranking: Ranking
    liked: int
    """How many of the query's examples are liked; the unliked follow them."""
    any_orientation: bool
    own: int | None
    """The frame that a lone query is, if it is indexed."""
    is_lone_picture: bool
    """Whether the whole query is one picture, and not a region of an indexed one."""
    has_network: bool
    """Whether the method runs a network on a new picture."""

    def longer(self, count: int) -> Ranking | None:
        """The best `count`, if the first stage has just run and has more to give."""

    def bonus(self, frames: np.ndarray) -> np.ndarray:
        """Each frame's score for the query's text and colours. A re-ranker adds it to the scores that it makes."""

    def first_similarities(self, ranking: Ranking) -> np.ndarray:
        """Each frame's similarity to the query in the first stage."""

    def among_examples(self, variant: int) -> np.ndarray:
        """The examples' similarities to each other."""

    def to_examples(self, frames: np.ndarray) -> np.ndarray:
        """Each example's similarity to each frame, in the orientation that suits the frame best."""

    def among(self, frames: np.ndarray) -> np.ndarray:
        """The frames' similarities to each other."""

    def query_pixels(self) -> np.ndarray | None:
        """The first example; None if its file is out of reach."""

    def query_area(self) -> int:
        """The first example's pixels at its full size."""

    def query_vector(self, descriptor: Descriptor) -> np.ndarray:
        """The first example's vector."""

    def stored_vectors(self, descriptor: Descriptor, frames: np.ndarray) -> np.ndarray | None:
        """A row for each frame; None unless the index holds them all."""

    def vector_reader(self, descriptor: Descriptor, frames: np.ndarray) -> Callable[[int], np.ndarray | None]:
        """A thread-safe function from one of `frames` to its vector, stored or else computed from its file."""

    def look_ahead(self, frames: np.ndarray) -> None:
        """Say that the calls below will follow for these frames. Shards are then asked about them all at once."""

    def small_picture(self, frame: int) -> np.ndarray | None:
        """A frame's pixels at a reduced size; None if its file is out of reach."""

    def full_size(self, frame: int) -> tuple[int, int]:
        """The width and height of a frame, as its file gives them."""

    def area(self, frame: int) -> int:
        """The pixels of a frame's file, as the catalogue has them."""

    def read_cost(self, frame: int) -> int:
        """A measure of the time that reading a frame takes: its pixels, or its file's bytes if they are more."""
