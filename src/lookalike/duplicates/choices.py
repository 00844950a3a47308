"""The user's choices: the folders to keep, and the files that a review has marked to go or to stay."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .. import storage
from ..catalogue import Catalogue, review
from ..catalogue.review import Choice
from ..disk import is_within
from ..errors import require
from ..indexing.names import real
from .results import Copy, Found, Group


def _checked(folders: Sequence[str]) -> list[str]:
    """The real paths of folders that exist. A mistyped one would protect nothing."""
    for folder in folders:
        require(storage.is_dir(folder), f"There is no folder {folder} to keep; check the path.")
    return [real(folder) for folder in folders]


def remember_kept_folders(index: Path, folders: Sequence[str]) -> None:
    with review.editing(index) as reviewed:
        new = _checked([folder for folder in folders if folder not in reviewed.keep])
        reviewed.keep = sorted({*new, *set(reviewed.keep).intersection(folders)})


def kept_folders(
    catalogue: Catalogue, given: Sequence[str], remembered: list[str]
) -> tuple[list[str], list[str]]:
    """The given and the remembered folders to keep, and notes on those that protect nothing."""
    folders, notes = sorted({*_checked(given), *remembered}), []
    roots = [real(root) for root in catalogue.files.roots()]
    for folder in folders:
        if not storage.is_dir(folder):
            notes.append(f"The folder to keep, {folder}, is not there now.")
        elif not is_within(folder, *roots) and not any(is_within(root, folder) for root in roots):
            notes.append(f"The folder to keep, {folder}, is not indexed, so its files are not compared.")
    return folders, notes


def choose(index: Path, group: Group, move: Sequence[str]) -> Group:
    """See `Index.choose`. Only what overrules the verdicts is remembered."""
    found, paths = group._found, {storage.absolute(path) for path in move}
    require(bool(found), "Choose in a group that `duplicates` gave.")
    require(paths <= set(group.paths), "Only files of the group can be chosen.")
    going = {each.copy.id for each in found if each.copy.path in paths}
    for each in found:
        require(not (each.copy.pinned and each.copy.id in going), f"{each.copy.path} cannot be moved.")
    keeper = next((each for each in found if each.can_stay and each.copy.id not in going), None)
    require(
        bool(keeper) or not going, "One file must stay that is no link, and in no trash or folder of copies."
    )
    moves = [
        each for each in found if each.copy.id in going and (not each.copy.spare or each.copy.kept in going)
    ]
    stays = [
        each
        for each in found
        if each.copy.id not in going and (each.copy.spare or (moves and each is keeper))
    ]
    made = [Choice(each.digest, each.copy.path, keeper.digest) for each in moves if keeper]
    made += [Choice(each.digest, each.copy.path, None) for each in stays]
    with review.editing(index) as reviewed:
        choices, digests = reviewed.choices(group.kind == "similar"), {each.digest for each in found}
        choices[:] = [each for each in choices if each.digest not in digests] + made
    return with_choices([found], made)[0]


def with_choices(groups: Sequence[Sequence[Found]], choices: Sequence[Choice]) -> list[Group]:
    by_digest = defaultdict(list)
    for choice in choices:
        by_digest[choice.digest].append(choice)
    return [Group(_reviewed(found, by_digest), tuple(found)) for found in groups]


def _reviewed(found: Sequence[Found], by_digest: dict[str, list[Choice]]) -> list[Copy]:
    made: dict[int, Choice] = {}
    for digest in {each.digest for each in found if each.digest in by_digest}:
        made |= _matched([each.copy for each in found if each.digest == digest], by_digest[digest])
    staying = [each for each in found if each.copy.id in made and not made[each.copy.id].kept]
    keepers = {each.digest: each for each in reversed(staying) if each.can_stay}
    # A choice to move lapses with the file that was chosen to stay.
    moves = {number: keepers[choice.kept] for number, choice in made.items() if choice.kept in keepers}
    copies = []
    for copy, digest, _, is_bare in found:
        if copy.id in moves and not copy.pinned:
            keeper = moves[copy.id]
            copy = replace(
                copy, choice="move", kept=keeper.copy.id, spare=is_bare and digest == keeper.digest
            )
        elif copy.id in made and not made[copy.id].kept:
            reason = "was chosen to stay" if copy.spare else copy.reason
            copy = replace(copy, choice="keep", kept=None, spare=False, reason=reason)
        elif copy.kept in moves:
            copy = replace(copy, kept=None, spare=False, reason="is a copy of a file that was chosen to go")
        copies.append(copy)
    return copies


def _matched(copies: list[Copy], choices: list[Choice]) -> dict[int, Choice]:
    """By id, the choice for each file of one content. If renaming hides which was meant to stay, all stay."""
    by_path = {choice.path: choice for choice in choices}
    made = {copy.id: by_path.pop(copy.path) for copy in copies if copy.path in by_path}
    unnamed, left = [copy.id for copy in copies if copy.id not in made], list(by_path.values())
    if keep := next((choice for choice in left if not choice.kept), None):
        return made | dict.fromkeys(unnamed, keep)
    return made | dict(zip(unnamed, left, strict=False)) if len(unnamed) <= len(left) else made
