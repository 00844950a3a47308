"""What is asked, and the ranking that answers it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .examples import ORIENTATIONS, Example, Region


@dataclass(frozen=True)
class Question:
    liked: Sequence[Example] = ()
    unliked: Sequence[Example] = ()
    any_orientation: bool = False
    """Try the first liked example in all eight orientations."""
    bonus: np.ndarray | None = None
    """By content id, how well the words of the question fit; it is added to every stage's score."""
    allowed: np.ndarray | None = None
    """By content id, whether it may be an answer."""
    cutoff: float | None = None
    exact: bool = False

    @cached_property
    def variants(self) -> list[list[Example]]:
        """The liked and then the unliked examples, once for each orientation that is tried."""
        names = list(ORIENTATIONS) if self.any_orientation else ["upright"]
        return [[self.liked[0].turned_back(name), *self.liked[1:], *self.unliked] for name in names]


@dataclass(frozen=True)
class Ranking:
    """Contents in order, with what is known about each."""

    contents: np.ndarray
    scores: np.ndarray
    distances: np.ndarray
    """The first stage's; NaN where the question has no picture."""
    variants: np.ndarray
    """Which of the question's variants fits best."""
    regions: dict[int, Region] = field(default_factory=dict)
    """By content id, where in that picture the query was found."""

    def __len__(self) -> int:
        return len(self.contents)

    def pick(self, places: np.ndarray | slice) -> "Ranking":
        return replace(
            self,
            contents=self.contents[places],
            scores=self.scores[places],
            distances=self.distances[places],
            variants=self.variants[places],
        )

    def rescored(self, scores: np.ndarray) -> "Ranking":
        """In the order of new scores; ties keep their present order."""
        return replace(self, scores=scores).pick(np.argsort(-scores, kind="stable"))
