"""Which files of the groups are to go: the spare ones, or those that the caller names."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...disk import PathLike
from ...indexing.report import Skip
from ...storage import absolute
from ..results import Copy, Duplicates

Choices = Mapping[Any, PathLike | None]
"""For each path to move, the one that stays in its place; or None, to move it only if it is spare or marked."""


class Departure(NamedTuple):
    copy: Copy
    kept: int
    is_chosen: bool = False
    is_same_picture: bool = True


def plan(groups: Duplicates, choices: Choices | None) -> tuple[list[Departure], list[Skip]]:
    """What goes, and the choices that no longer hold. No file goes for the sake of one that goes too."""
    places = {copy.path: (copy, group) for group in groups for copy in group.copies}
    if choices is None:
        choices = {path: None for path, (copy, _) in places.items() if copy.spare}
    wishes = {absolute(path): kept and absolute(kept) for path, kept in choices.items()}
    departures, left = [], []
    for path, wished in wishes.items():
        if path not in places:
            left.append(Skip(path, "it is no longer in a group"))
            continue
        copy, group = places[path]
        kept = next((each for each in group.copies if _is_meant(each, copy, wished)), None)
        if kept is None:
            left.append(Skip(path, f"it is not in one group with {wished}" if wished else "it is not spare"))
        elif kept.path in wishes:
            left.append(Skip(path, f"the file to keep, {kept.path}, is to be moved too"))
        elif copy.id in groups.filtered_out:
            left.append(Skip(path, "it does not meet the filter"))
        else:
            departures.append(
                Departure(copy, kept.id, bool(wished) or not copy.spare, group.kind != "similar")
            )
    return departures, left


def _is_meant(other: Copy, copy: Copy, wished: PathLike | None) -> bool:
    return other.path == wished if wished else other.id == copy.kept
