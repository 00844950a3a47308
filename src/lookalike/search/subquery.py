"""What one ranking is computed from: examples, a filter and a bonus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .examples import ORIENTATIONS, Example


@dataclass(frozen=True)
class Subquery:
    """Most queries are one. A folder, a volume or a series is one for each sampled slice."""

    liked: Sequence[Example] = ()
    unliked: Sequence[Example] = ()
    any_orientation: bool = False
    """Try the first liked example in all eight orientations."""
    bonus: np.ndarray | None = None
    """By frame id, the score for the query's text and colours; it is added to every stage's."""
    allowed: np.ndarray | None = None
    """By frame id, whether it may be an answer."""
    cutoff: float | None = None
    exact: bool = False
    keys: np.ndarray | None = None
    """By frame id, a number that the frames of one hit share; by default their content."""
    pooled: bool = False
    """Whether it is one of several, whose rankings are pooled."""

    @cached_property
    def variants(self) -> list[list[Example]]:
        """The liked and then the unliked examples, once for each orientation that is tried."""
        names = list(ORIENTATIONS) if self.any_orientation else ["upright"]
        return [[self.liked[0].turned_back(name), *self.liked[1:], *self.unliked] for name in names]

    @property
    def own(self) -> int | None:
        """The frame that a lone example is or was cut from, if it is indexed. A part may be past the cut-off."""
        if len(self.liked) != 1:
            return None
        cut = self.liked[0].cut
        return cut.whole.frame if cut and self.cutoff is None else self.liked[0].frame

    @property
    def is_lone_picture(self) -> bool:
        """Whether the whole query is one picture, and not a region of an indexed one."""
        first, *others = *self.liked, *self.unliked
        return not (others or self.pooled or first.is_vector or (first.cut and self.own))

    def with_bonus(self, frames: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores if self.bonus is None else scores + self.bonus[frames]


def both(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    """What two masks allow, where None allows everything."""
    return second if first is None else first & second
