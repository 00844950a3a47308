"""Identical files, edited copies and bursts."""

from typing import TYPE_CHECKING

from ..lazy import lazy_exports

if TYPE_CHECKING:
    from .groups import find_duplicates
    from .lookup import look_up
    from .moves import Move, Moves
    from .moving import move_spare
    from .results import Copy, Duplicates, Group, Lookup, Match
    from .undoing import undo

__all__ = [
    "Copy",
    "Duplicates",
    "Group",
    "Lookup",
    "Match",
    "Move",
    "Moves",
    "find_duplicates",
    "look_up",
    "move_spare",
    "undo",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    __all__,
    {
        "groups": "find_duplicates",
        "lookup": "look_up",
        "moves": "Move Moves",
        "moving": "move_spare",
        "undoing": "undo",
        "results": "Copy Duplicates Group Lookup Match",
    },
)
