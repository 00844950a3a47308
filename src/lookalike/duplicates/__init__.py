"""Identical files, edited copies and bursts."""

from typing import TYPE_CHECKING

from ..lazy import lazy_exports

if TYPE_CHECKING:
    from .choices import choose, remember_kept_folders
    from .groups import Request, find_duplicates
    from .lookup import look_up
    from .moving.move import move_spare
    from .moving.plan import Choices
    from .moving.report import Move, Moves
    from .moving.undo import undo
    from .results import Copy, Duplicates, Group, Lookup, Match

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
        "moving.plan": "Choices",
        "groups": "Request find_duplicates",
        "lookup": "look_up",
        "moving.report": "Move Moves",
        "moving.move": "move_spare",
        "moving.undo": "undo",
        "results": "Copy Duplicates Group Lookup Match",
    },
)
