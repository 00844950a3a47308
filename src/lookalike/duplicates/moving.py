"""Moving spare copies to a folder or the trash, each checked again just before it goes."""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

from ..catalogue import Catalogue, File
from ..catalogue.files import State
from ..disk import PathLike, is_within
from ..errors import UsageError
from ..indexing.names import rebased
from ..indexing.report import Skip
from ..metadata.filters import Where, matching_files
from ..progress import Progress
from ..vectors import derive
from .choices import Choices, Departure, plan
from .collection import Collection
from .companions import Companions, split_name
from .groups import groups_in
from .journal import Entry, Journal, Transfer
from .moves import Move, Moves
from .results import Duplicates
from .transfer import Trash, file_digest, holds, move_new, to_trash
from .undoing import bring_back

_STEP = "Moving"
_LISTING_LASTS = 1.0
"""Seconds. Listing a large folder again for every move would take quadratic time."""


def _checked_target(catalogue: Catalogue, given: PathLike) -> str:
    """The real path of a folder that spare copies may go to."""
    if not os.fspath(given):
        raise UsageError("An empty path names no folder to move the copies to.")
    folder = os.path.realpath(os.path.expanduser(given))
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise UsageError(f"{given} is a file; --move-to takes a folder.")
    # Indexed there, a moved copy could be taken for the one to keep, and its original moved after it.
    for root in (*catalogue.files.roots(), str(catalogue.folder)):
        if _contains(root, folder) or (_contains(folder, root) and root != str(catalogue.folder)):
            raise UsageError(f"{given} and {root} lie one in the other; choose a folder outside the index's.")
    return folder


def _contains(folder: str, path: str) -> bool:
    """Also when the two are spelled through other links or in another letter case."""
    return any(_one_file(folder, each) for each in (path, *map(str, Path(path).parents)))


def _one_file(first: str, second: str) -> bool:
    try:
        one, other = os.stat(first), os.stat(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)
    if one.st_ino and other.st_ino:
        return os.path.samestat(one, other)
    return (
        os.path.realpath(first).casefold() == os.path.realpath(second).casefold()
    )  # WebDAV numbers no file.


def move_spare(
    catalogue: Catalogue,
    target: PathLike | None,
    method: str | None,
    where: Where | None,
    similar: bool,
    choices: Choices | None,
    dry_run: bool,
    progress: Progress,
) -> Duplicates:
    """Find the groups afresh, and move their spare or chosen files to `target` or else the trash.

    The caller is the only writer.
    """
    folder = None if target is None else _checked_target(catalogue, target)
    collection = Collection(catalogue)
    groups = groups_in(collection, catalogue, method, where, similar, progress)
    allowed = matching_files(catalogue, where)
    mover = _Mover(catalogue, collection.companions, folder, dry_run)
    departures, mover.report.left = plan(groups, choices)
    for done, departure in enumerate(departures):
        progress(_STEP, done, len(departures))
        copy = departure.copy
        if allowed is not None and not allowed[copy.id]:
            mover.report.left.append(Skip(copy.path, "it does not meet --where"))
        elif copy.path not in mover.gone:  # A RAW file may have gone with its JPEG.
            mover.move(departure)
    progress(_STEP, len(departures), len(departures))
    if differing := mover.differing:
        mover.report.notes.append(
            f"Where a table gives a copy and its kept file different values of {', '.join(differing)}, "
            "the kept file keeps its own."
        )
    if mover.gone and not dry_run:
        derive(catalogue)
    groups.moves = mover.report
    return groups


class _Mover:
    def __init__(self, catalogue: Catalogue, compared: Companions, folder: str | None, dry_run: bool) -> None:
        self._catalogue, self._folder, self._dry_run = catalogue, folder, dry_run
        self._roots = sorted(catalogue.files.roots(), key=len)
        self._journal, self._compared = Journal.new(catalogue.folder), compared
        self._companions, self._listed_at = Companions(compared.independent), time.monotonic()
        self._taken: set[str] = set()
        self.gone: set[str] = set()
        self.differing: dict[str, None] = {}
        self.report = Moves(dry_run=dry_run)

    def move(self, departure: Departure) -> None:
        if time.monotonic() > self._listed_at + _LISTING_LASTS:
            self._companions, self._listed_at = Companions(self._compared.independent), time.monotonic()
        ids = departure.copy.id, departure.kept
        files = {file.id: file for file in self._catalogue.files.by_ids(ids)}
        spare, kept = (files[each] for each in ids)
        try:
            if reason := self._objection(spare, kept, departure.is_chosen):
                self.report.left.append(Skip(spare.path, reason))
                return
            entry = self._entry(spare)
        except OSError as error:
            self.report.failed.append(Skip(spare.path, _cause(error)))
            return
        if not self._dry_run and not self._carry_out(entry, spare, kept, departure.is_same_picture):
            return
        for each in entry.transfers:
            self.gone.add(each.source)
            stays = kept.path if each.source == spare.path else None
            self.report.moved.append(Move(each.source, each.target, each.size, stays))

    def _objection(self, spare: File, kept: File, is_chosen: bool) -> str | None:
        if kept.path in self.gone or not holds(kept.path, kept.digest.hex()):
            return f"the copy to keep, {kept.path}, is gone or has changed"
        if _one_file(spare.path, kept.path):
            return f"it and {kept.path} are one file"
        if not holds(spare.path, spare.digest.hex()):
            return "it is gone or has changed since it was compared"
        if any(
            self._companions.in_sidecars(each.path) != self._compared.in_sidecars(each.path)
            for each in (spare, kept)
        ):
            return "a sidecar has changed since it was compared"
        if not is_chosen and (companion := self._companions.unmatched(spare.path, kept.path, self.gone)):
            return f"it belongs with {os.path.basename(companion)}, which {kept.path} lacks"
        if any(map(os.path.islink, [spare.path, *self._companions.of(spare.path, self.gone).values()])):
            return "it or a file that belongs with it is a link, which would lead nowhere from another place"
        return None

    def _entry(self, spare: File) -> Entry:
        sources = [*self._companions.of(spare.path, self.gone).values(), spare.path]
        home = os.path.dirname(spare.path)
        root = next((root for root in self._roots if is_within(home, root)), home)
        targets = self._targets(sources, root) if self._folder else [None] * len(sources)
        digests = [*map(file_digest, sources[:-1]), spare.digest.hex()]
        return Entry(
            list(map(Transfer, sources, targets, map(os.path.getsize, sources), digests)), self._folder, root
        )

    def _targets(self, sources: list[str], root: str) -> list[str | None]:
        """They keep their paths from the indexed folder's name on. A taken name numbers them all alike."""
        home, name = os.path.split(sources[-1])
        folder = rebased(home, root, os.path.join(str(self._folder), os.path.basename(root)))
        stem, number, names = split_name(name)[0], 1, list(map(os.path.basename, sources))
        while True:
            tag = f"-{number}" if number > 1 else ""
            targets = [os.path.join(folder, each[: len(stem)] + tag + each[len(stem) :]) for each in names]
            if not any(os.path.lexists(each) or each.casefold() in self._taken for each in targets):
                self._taken.update(map(str.casefold, targets))
                return [*targets]
            number += 1

    def _carry_out(self, entry: Entry, spare: File, kept: File, lends: bool) -> bool:
        catalogue = self._catalogue
        self._journal.append(entry)
        if lends:
            with catalogue.database.writing():  # First, so that no kill comes between the move and this.
                self.differing |= dict.fromkeys(catalogue.cells.lend(spare, kept))
        try:
            for each in entry.transfers:
                if each.target:
                    move_new(Path(each.source), Path(each.target))
                else:
                    to_trash(Path(each.source))
            # Two mounts of one share show one file under two names, and no number gives that away.
            if not os.path.isfile(kept.path):
                raise OSError(errno.EINVAL, f"it and {kept.path} are one file")
        except OSError as error:
            with suppress(OSError):  # What cannot come back now stays in the journal.
                bring_back(entry, Trash())
            with catalogue.database.writing():
                catalogue.cells.take_back([spare])
            self.report.failed.append(Skip(spare.path, _cause(error)))
            return False
        with catalogue.database.writing():
            moved = catalogue.files.by_paths([each.source for each in entry.transfers])
            catalogue.files.set_state([file.id for file in moved.values()], State.MISSING)
        return True


def _cause(error: OSError) -> str:
    return error.strerror or str(error)
