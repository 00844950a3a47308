"""What a re-ranker is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from ..descriptors import Descriptor

Region = tuple[int, int, int, int]
"""x, y, width and height, in pixels of the upright picture at its full size."""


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

    def longer(self, count: int) -> Ranking | None:
        """The best `count`, if the first stage has just run and has more to give."""

    def bonus(self, frames: np.ndarray) -> np.ndarray:
        """What the query's words add to each frame's score after every stage."""

    def among_examples(self, variant: int) -> np.ndarray:
        """The examples' similarities to each other."""

    def to_examples(self, frames: np.ndarray) -> np.ndarray:
        """Each example's similarity to each frame, in the orientation that suits the frame best."""

    def among(self, frames: np.ndarray) -> np.ndarray:
        """The frames' similarities to each other."""

    def query_pixels(self) -> np.ndarray | None:
        """The first example; None if it is known only by its vectors."""

    def vector_reader(self, descriptor: Descriptor, frames: np.ndarray) -> Callable[[int], np.ndarray | None]:
        """A thread-safe function from one of `frames` to its vector, stored or else computed from its file."""

    def full_size(self, frame: int) -> tuple[int, int]:
        """The width and height of a frame, as its file gives them."""
