"""Identical files, edited copies and bursts."""

from typing import TYPE_CHECKING

from ..lazy import lazy_exports

if TYPE_CHECKING:
    from .choices import choose, remember_kept_folders
    from .departures import Choices
    from .groups import Request, find_duplicates
    from .lookup import look_up
    from .moves import Move, Moves
    from .moving import move_spare
    from .results import Copy, Duplicates, Group, Lookup, Match
    from .undoing import undo

__all__ = [
    "Choices",
    "Copy",
    "Duplicates",
    "Group",
    "Lookup",
    "Match",
    "Move",
    "Moves",
    "Request",
    "choose",
    "find_duplicates",
    "look_up",
    "move_spare",
    "remember_kept_folders",
    "undo",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    __all__,
    {
        "choices": "choose remember_kept_folders",
        "departures": "Choices",
        "groups": "Request find_duplicates",
        "lookup": "look_up",
        "moves": "Move Moves",
        "moving": "move_spare",
        "undoing": "undo",
        "results": "Copy Duplicates Group Lookup Match",
    },
)
