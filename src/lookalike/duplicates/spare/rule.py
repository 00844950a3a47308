"""The one rule for when a copy is spare: all of it is accounted for by a file that stays."""

import os
from typing import NamedTuple

from ...storage import is_local
from ..compare.edit import Edit
from .places import Places
from .quality import Facts, objection
from .surroundings import Surroundings


class Member(NamedTuple):
    path: str
    facts: Facts
    """Its embedded metadata include that of its surroundings."""


def loss(copy: Member, kept: Member, edit: Edit, surroundings: Surroundings, places: Places) -> str | None:
    """What would be lost with `copy`, which `edit` makes of `kept`; None if nothing would."""
    if reason := objection(copy.facts, kept.facts, edit):
        return reason
    if companion := surroundings.unmatched(copy.path, kept.path):
        return f"has {os.path.basename(companion)} beside it, which the best lacks"
    if reason := places.instability(kept.path):
        return f"stays, as the best {reason}"
    return None


def dependent(path: str, surroundings: Surroundings) -> str | None:
    """In words, a file elsewhere that belongs with this one and would be orphaned."""
    if not is_local(path):  # It never moves, and listing the folders around it may take long.
        return None
    if label := surroundings.companions.annotation(path):
        return f"is labelled by {_short(label)}"
    if picture := surroundings.companions.annotated(path):
        return f"is the mask of {_short(picture)}"
    return None


def _short(path: str) -> str:
    return os.path.join(os.path.basename(os.path.dirname(path)), os.path.basename(path))
