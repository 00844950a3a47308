"""A query in the ranker's terms: examples, a mask and a bonus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .examples import ORIENTATIONS, Example


@dataclass(frozen=True)
class Question:
    liked: Sequence[Example] = ()
    unliked: Sequence[Example] = ()
    any_orientation: bool = False
    """Try the first liked example in all eight orientations."""
    bonus: np.ndarray | None = None
    """By frame id, how well the query's words fit; it is added to every stage's score."""
    allowed: np.ndarray | None = None
    """By frame id, whether it may be an answer."""
    cutoff: float | None = None
    exact: bool = False
    units: np.ndarray | None = None
    """By frame id, a number that the frames of one answer share; by default their content."""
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
