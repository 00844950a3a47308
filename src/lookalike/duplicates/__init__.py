"""Identical files, edited copies and bursts."""

from typing import TYPE_CHECKING

from ..lazy import lazy_exports

if TYPE_CHECKING:
    from .groups import find_duplicates
    from .lookup import look_up
    from .results import Copy, Duplicates, Group, Lookup, Match

__all__ = ["Copy", "Duplicates", "Group", "Lookup", "Match", "find_duplicates", "look_up"]

__getattr__, __dir__ = lazy_exports(
    __name__,
    __all__,
    {"groups": "find_duplicates", "lookup": "look_up", "results": "Copy Duplicates Group Lookup Match"},
)
