"""Bringing moved copies back."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...catalogue import Catalogue
from ...catalogue.access import writer_lock
from ...errors import DamagedIndex, NoIndex
from ...indexing.names import rebased
from ...indexing.report import Skip
from ...indexing.walk import is_unplugged
from ...progress import Progress
from ...storage import folder_id, stat
from ...vectors import derive
from .journal import MARKER, Entry, Journal, Transfer
from .report import Move, Moves
from .transfer import draft_of, holds, move_new, unlink
from .trash import Trash, record_of

_STEP = "Bringing back"


def undo(
    index: Path, opening: Callable[[], AbstractContextManager[Catalogue]], dry_run: bool, progress: Progress
) -> Moves:
    """The journals are all that is needed, so the catalogue may be damaged or gone."""
    report = Moves(dry_run=dry_run)
    if not Journal.newest_first(index):
        with opening():  # It refuses what is no index.
            return report
    with suppress(DamagedIndex), ExitStack() as stack:
        try:
            catalogue = stack.enter_context(opening())
        except (DamagedIndex, NoIndex):
            catalogue = None
            stack.enter_context(writer_lock(index))
        _undo_latest(index, catalogue, report, progress)
        if catalogue and report.moved and not dry_run:
            derive(catalogue)
    return report


def _undo_latest(index: Path, catalogue: Catalogue | None, report: Moves, progress: Progress) -> None:
    """What an earlier undo could not bring back is tried again on the way to the latest run."""
    trash, renamed = Trash(), cache(lambda root, identity: _renamed(root, identity, catalogue))
    for journal in Journal.newest_first(index):
        entries, stuck, home = journal.entries()[::-1], [], []
        for done, entry in enumerate(entries):
            progress(_STEP, done, len(entries))
            try:
                report.moved += bring_back(
                    _rebased(entry, renamed(entry.root, entry.identity)), trash, report.dry_run
                )
                home += entry.transfers
            except OSError as error:
                report.failed.append(Skip(entry.transfers[-1].source, error.strerror or str(error)))
                stuck.append(entry)
        progress(_STEP, len(entries), len(entries))
        is_latest_run = bool(stuck) and not journal.was_tried
        if not report.dry_run:
            if catalogue:
                with suppress(DamagedIndex):
                    _show_again(catalogue, home)
            journal.keep_only(stuck[::-1])
        if report.moved or is_latest_run:
            break


def _renamed(root: str, identity: str, catalogue: Catalogue | None) -> str:
    """Where the folder is now. Its device and inode tell it from a backup that has the same files."""
    if catalogue and not identity:  # Older journals lack it.
        with suppress(DamagedIndex, KeyError):
            identity = catalogue.files.roots()[root].identity
    if not identity or folder_id(root) == identity:
        return root
    return next((each for each in _likely_places(root, catalogue) if folder_id(each) == identity), root)


def _likely_places(root: str, catalogue: Catalogue | None) -> Iterator[str]:
    """Its path with another name in any one place; then the indexed folders."""
    for folder in (Path(root), *Path(root).parents[:-1]):
        with suppress(OSError):
            yield from (rebased(root, str(folder), str(other)) for other in list(folder.parent.iterdir()))
    with suppress(DamagedIndex):
        folders = {Path(file.path).parent for file in catalogue.files.every()} if catalogue else set()
        yield from {str(each) for folder in folders for each in (folder, *folder.parents)}


def _rebased(entry: Entry, root: str) -> Entry:
    transfers = [each._replace(source=rebased(each.source, entry.root, root)) for each in entry.transfers]
    return replace(entry, transfers=transfers, root=root)


def bring_back(entry: Entry, trash: Trash, dry_run: bool = False) -> list[Move]:
    """Move those of its files that are away. If the picture cannot come back, its companions stay with it."""
    away = [each for each in entry.transfers[::-1] if not holds(each.source, each.digest)]
    places = [(each, _place_of(each, trash)) for each in away]
    # A companion that was deleted after the move must not keep its picture away.
    places = [(each, place) for each, place in places if place or each is entry.transfers[-1]]
    for each, place in places:
        if place is None:
            raise OSError(
                errno.ENOENT, f"it is no longer {f'at {each.target}' if each.target else 'in the trash'}"
            )
        if os.path.lexists(each.source):
            raise OSError(errno.EEXIST, f"another file is at {each.source}; rename that one, and undo again")
        if _is_offline(entry):
            raise OSError(errno.ENOENT, f"{entry.root} is offline; connect it, and undo again")
    if not dry_run:
        for each, place in places:
            assert place
            move_new(place, Path(each.source))
            if each.status:
                each.status.give_to(Path(each.source))
            if not each.target:
                record_of(place).unlink(missing_ok=True)
        _tidy(entry)
    return [Move(each.source, each.target, each.size) for each, _ in places]


def _is_offline(entry: Entry) -> bool:
    """Whether its folder is gone, or an empty mount point is in its place."""
    is_another = bool(entry.identity) and folder_id(entry.root) != entry.identity
    return not os.path.isdir(entry.root) or (is_another and is_unplugged(entry.root))


def _place_of(transfer: Transfer, trash: Trash) -> Path | None:
    if transfer.target is None:
        return trash.find(Path(transfer.source), transfer.size, transfer.digest)
    return Path(transfer.target) if os.path.isfile(transfer.target) else None


def _tidy(entry: Entry) -> None:
    """Remove the halves that a kill left, and the folders that the move made, once they are empty."""
    for source, target, *_ in entry.transfers:
        with suppress(OSError):
            unlink(draft_of(Path(source)))
            if target and entry.folder:
                unlink(draft_of(Path(target)))
                folders = Path(target).parents
                for folder in folders[: folders.index(Path(entry.folder))]:
                    with suppress(FileNotFoundError):
                        if os.listdir(folder) == [MARKER]:
                            (folder / MARKER).rmdir()
                        folder.rmdir()


def _show_again(catalogue: Catalogue, home: list[Transfer]) -> None:
    """A copy whose entry has been pruned meanwhile waits for the next run, and its values stay lent."""
    with catalogue.database.writing():
        files = [file for each in home for file in catalogue.files.by_paths([each.source]).values()]
        for file in files:
            if file.missing and holds(file.path, file.digest.hex()):
                catalogue.files.put([(file.path, stat(file.path).stamp, file.content)])
        catalogue.cells.take_back(files)
