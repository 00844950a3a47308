"""Figures of the whole collection that a search needs, such as how many texts have a word.

One index knows them itself. Several each work out their share, are told the totals, and work again until none changes.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import reduce
from operator import add, or_
from typing import Any, TypeVar

Value = TypeVar("Value")
Figures = Mapping[tuple[str, Hashable], Any]
"""By how they combine, and their name."""

_COMBINE: dict[str, Callable[[Any, Any], Any]] = {"sum": add, "highest": max, "union": or_}


class Totals:
    def __init__(self) -> None:
        self.known: Figures = {}
        self.own: dict[tuple[str, Hashable], Any] = {}
        self._kept: dict[Hashable, Any] = {}

    def _total(self, kind: str, name: Hashable, own: Value) -> Value:
        self.own[kind, name] = own
        return self.known.get((kind, name), own)

    def sum(self, name: Hashable, own: float) -> float:
        return self._total("sum", name, own)

    def highest(self, name: Hashable, own: float) -> float:
        return self._total("highest", name, float(own))

    def union(self, name: Hashable, own: frozenset[str]) -> frozenset[str]:
        return self._total("union", name, own)

    def once(self, name: Hashable, compute: Callable[[], Value]) -> Value:
        """For what is slow and depends on no total, so that working again does not repeat it."""
        if name not in self._kept:
            self._kept[name] = compute()
        return self._kept[name]


def combined(shares: Iterable[Figures]) -> Figures:
    found: dict[tuple[str, Hashable], list[Any]] = {}
    for share in shares:
        for key, value in share.items():
            found.setdefault(key, []).append(value)
    return {key: reduce(_COMBINE[key[0]], values) for key, values in found.items()}
