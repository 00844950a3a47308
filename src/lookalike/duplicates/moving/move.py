"""Moving spare copies to a folder or the trash, each checked again just before it goes."""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

from ...catalogue import Catalogue, File, review
from ...catalogue.files import State
from ...disk import PathLike, is_within
from ...errors import UsageError, require
from ...indexing.names import rebased
from ...indexing.report import Skip
from ...indexing.roots import is_offline
from ...metadata.companions import split_name
from ...storage import folder_id, forget_answers, is_dir, is_file, is_local
from ...vectors import derive
from ..groups import Request, groups_in
from ..inventory import Inventory
from ..results import Duplicates
from ..spare.places import Places
from ..spare.rule import dependent
from ..spare.surroundings import Surroundings
from .journal import MARKER, Entry, Journal, Transfer
from .plan import Choices, Departure, plan
from .report import Move, Moves
from .transfer import Status, file_digest, holds, move_new
from .trash import Trash
from .undo import bring_back

_STEP = "Moving"
_LISTING_LASTS = 1.0
"""Seconds, at least. Listing a large folder again for every move would take quadratic time."""


def _checked_target(catalogue: Catalogue, given: PathLike) -> str:
    """The real path of a folder that spare copies may go to."""
    if not os.fspath(given):
        raise UsageError("An empty path names no folder to move the copies to.")
    folder = os.path.realpath(os.path.expanduser(given))
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise UsageError(f"{given} is a file; give a folder to move the copies to.")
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


def _check_kept(catalogue: Catalogue, folders: list[str]) -> None:
    """One that was renamed would protect nothing. One that is offline has nothing to protect."""
    offline = [path for path, root in catalogue.files.roots().items() if is_offline(path, root)]
    for folder in folders:
        is_unplugged = (
            is_within(folder, *offline) and not catalogue.files.ids_within(folder, State.MOVED).size
        )
        require(
            is_dir(folder) or is_unplugged,
            f"The folder to keep, {folder}, is gone; name the folders to keep anew before moving anything.",
        )


def move_spare(
    catalogue: Catalogue, request: Request, target: PathLike | None, choices: Choices | None, dry_run: bool
) -> Duplicates:
    """Find the groups afresh, and move their spare or chosen files to `target` or else the trash.

    The caller is the only writer.
    """
    folder = None if target is None else _checked_target(catalogue, target)
    inventory, progress = Inventory(catalogue), request.progress
    groups = groups_in(inventory, catalogue, request)
    _check_kept(catalogue, groups.keep)
    mover = _Mover(catalogue, inventory, Places(catalogue, groups.keep), folder, dry_run)
    departures, mover.report.left = plan(groups, choices)
    for done, departure in enumerate(departures):
        progress(_STEP, done, len(departures))
        if departure.copy.path not in mover.gone:  # A RAW file may have gone with its JPEG.
            mover.move(departure)
    progress(_STEP, len(departures), len(departures))
    if differing := mover.differing:
        mover.report.notes.append(
            f"Where a table gives a copy and its kept file different values of {', '.join(differing)}, "
            "the kept file keeps its own."
        )
    if mover.gone and not dry_run:
        review.forget(catalogue.folder, mover.gone)
        derive(catalogue)
    groups.moves = mover.report
    return groups


class _Mover:
    def __init__(
        self, catalogue: Catalogue, inventory: Inventory, places: Places, folder: str | None, dry_run: bool
    ) -> None:
        self._catalogue, self._folder, self._dry_run = catalogue, folder, dry_run
        self._roots = sorted(catalogue.files.roots(), key=len)
        self._journal, self._compared = Journal.new(catalogue.folder), inventory.surroundings
        self._independent = inventory.independent
        self._places, self._trash = places, Trash()
        self._surroundings, self._listed_at = Surroundings(self._independent), time.monotonic()
        self._listing_lasts = _LISTING_LASTS
        self._taken: set[str] = set()
        self.gone: set[str] = set()
        self.differing: dict[str, None] = {}
        self.report = Moves(dry_run=dry_run)

    def move(self, departure: Departure) -> None:
        if (start := time.monotonic()) > self._listed_at + self._listing_lasts:
            self._surroundings, self._listed_at = Surroundings(self._independent), start
        ids = departure.copy.id, departure.kept
        files = {file.id: file for file in self._catalogue.files.by_ids(ids)}
        spare, kept = (files[each] for each in ids)
        try:
            reason = self._objection(spare, kept, departure.is_chosen)
            self._listing_lasts = max(self._listing_lasts, 5 * (time.monotonic() - start))
            if reason:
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
        if not is_local(spare.path):
            return "it is not in a local folder"
        forget_answers()
        if kept.path in self.gone or not holds(kept.path, kept.digest.hex()):
            return f"the copy to keep, {kept.path}, is gone or has changed"
        if _one_file(spare.path, kept.path):
            return f"it and {kept.path} are one file"
        if not holds(spare.path, spare.digest.hex()):
            return "it is gone or has changed since it was compared"
        surroundings = self._surroundings
        if any(
            surroundings.embedded(each.path) != self._compared.embedded(each.path) for each in (spare, kept)
        ):
            return "a sidecar or an attribute has changed since it was compared"
        if reason := self._places.instability(kept.path):
            return f"the copy to keep, {kept.path}, {reason}"
        for path in spare.path, *surroundings.companions.of(spare.path, self.gone):
            if reason := self._places.pin(path):
                return f"{os.path.basename(path)} must stay: {reason}"
        if is_chosen:
            return None
        if companion := surroundings.unmatched(spare.path, kept.path, self.gone):
            return f"it belongs with {os.path.basename(companion)}, which {kept.path} lacks"
        reason = dependent(spare.path, surroundings)
        return reason and f"it {reason}"

    def _entry(self, spare: File) -> Entry:
        sources = [*self._surroundings.companions.of(spare.path, self.gone), spare.path]
        home = os.path.dirname(spare.path)
        root = next((root for root in self._roots if is_within(home, root)), home)
        targets = self._targets(sources, root) if self._folder else [None] * len(sources)
        digests = [*map(file_digest, sources[:-1]), spare.digest.hex()]
        transfers = map(
            Transfer, sources, targets, map(os.path.getsize, sources), digests, map(Status.of, sources)
        )
        return Entry(list(transfers), self._folder, root, folder_id(root))

    def _targets(self, sources: list[str], root: str) -> list[str | None]:
        """They keep their paths from the indexed folder's name on. A taken name numbers them all alike."""
        home, name = os.path.split(sources[-1])
        folder = rebased(home, root, os.path.join(str(self._folder), os.path.basename(root)))
        number, names = 1, list(map(os.path.basename, sources))
        stem = split_name(name)[0].lower()
        while not all(each.lower().startswith(stem) for each in names):  # `a(1).jpg` has `a.jpg(1).json`.
            stem = stem[:-1]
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
            if entry.folder:
                Path(entry.folder, os.path.basename(entry.root), MARKER).mkdir(parents=True, exist_ok=True)
            for each in entry.transfers:
                if each.target:
                    move_new(Path(each.source), Path(each.target))
                else:
                    self._trash.put(Path(each.source))
            # Two mounts of one share show one file under two names, and no number gives that away.
            forget_answers()
            if not is_file(kept.path):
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
