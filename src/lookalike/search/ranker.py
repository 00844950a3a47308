"""A method opened on an index, and the choice of one."""

from typing import Protocol

import numpy as np

from ..advice import Advice
from ..catalogue import Catalogue
from ..catalogue.lookups import Lookups
from ..errors import LookalikeError, NotIndexed
from ..methods import Method
from .advice import advise
from .spaces import Space, open_space


class Ranks(Protocol):
    """What re-ranking needs of a `Ranker`."""

    @property
    def catalogue(self) -> Lookups: ...
    @property
    def method(self) -> Method: ...
    @property
    def spaces(self) -> dict[object, Space]: ...
    @property
    def first(self) -> Space: ...


class Ranker:
    """A method, with the space of each of its measuring stages. Searches and evaluations both rank by one."""

    def __init__(
        self,
        catalogue: Catalogue,
        method: Method,
        learned: Space | None = None,
        spaces: dict[object, Space] | None = None,
    ) -> None:
        """`spaces` stand in for the index's own."""
        self.catalogue, self.method = catalogue, method
        self.spaces: dict[object, Space] = spaces or {
            stage: open_space(catalogue, stage, learned) for stage in method.measures
        }
        self.first = self.spaces[method.first]
        self.usable = self.first.usable
        """By frame id, whether it has the vectors of every stage."""
        for space in self.spaces.values():
            if space is not self.first:
                self.usable = self.usable & space.usable

    @property
    def left_out(self) -> int:
        """How many pictures the method has no vectors for yet."""
        return int(np.count_nonzero(self.catalogue.files.shown_contents() > self.usable))


def choose_ranker(
    catalogue: Catalogue, method: str | None, distance: str | None = None, learned: bool = True
) -> tuple[Ranker, list[str]]:
    """The ranker of `method`, or else of the best that covers every image; and notes on what is lacking.

    Without `learned`, the best is one that no label reaches.
    """
    wanted = [catalogue.parse(method)] if method else catalogue.preferred_methods(learned)
    tried: list[tuple[Ranker, int]] = []
    for each in wanted:
        try:
            ranker = Ranker(catalogue, each.with_distance(distance))
        except NotIndexed:
            if method:
                raise _not_indexed(catalogue, each) from None
            continue
        tried.append((ranker, ranker.left_out))
        if not tried[-1][1]:
            break
    if not tried:
        raise LookalikeError(
            Advice.of("The index holds no method that can be used", "command", "run `lookalike index FOLDER`")
        )
    ranker, left_out = min(tried, key=lambda each: each[1])
    notes: list[str] = []
    if left_out:
        cause = f"{left_out:,} images lack {ranker.method} and are left out"
        computable = all(each.computable for each in ranker.method.descriptors)
        notes.append(advise(catalogue, cause) if computable else f"{cause}; import their vectors too.")
    if ranker.method.text != wanted[0].with_distance(distance).text:
        notes.append(advise(catalogue, f"Using {ranker.method} until every image has {wanted[0]}"))
    return ranker, notes


def _not_indexed(catalogue: Catalogue, method: Method) -> LookalikeError:
    is_held = all(descriptor.key in catalogue.vectors.tables() for descriptor in method.descriptors)
    cause = f"{method} has changed since it was indexed" if is_held else f"The index does not hold {method}"
    return NotIndexed(
        advise(catalogue, cause) if method.is_learned else advise(catalogue, cause, "method", method.text)
    )
