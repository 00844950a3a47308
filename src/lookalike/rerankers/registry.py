"""The one table of re-rankers."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from ..descriptors.registry import Setting, defaults_of
from .shortlist import Ranking

Function = TypeVar("Function", bound=Callable[..., Ranking])


@dataclass(frozen=True)
class RerankerKind:
    function: Callable[..., Ranking]
    """`function(shortlist, **parameters)`. One with a `depth` gets a shortlist at least that long."""
    limits: Mapping[str, tuple[float, float]]
    """Each parameter's lowest and highest value."""
    descriptors: tuple[str, ...]
    """Those that an index stores for it, if its method is kept."""

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def defaults(self) -> dict[str, Setting]:
        return defaults_of(self.function)


RERANKERS: dict[str, RerankerKind] = {}


def reranker(
    name: str, limits: Mapping[str, tuple[float, float]], descriptors: tuple[str, ...] = ()
) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        RERANKERS[name] = RerankerKind(function, limits, descriptors)
        return function

    return add
