"""Bringing moved copies back."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from ..catalogue import Catalogue
from ..catalogue.files import stamp_of
from ..indexing.report import Skip
from ..progress import Progress
from ..vectors import derive
from .journal import Entry, Journal, Transfer
from .moves import Move, Moves
from .transfer import Trash, draft_of, holds, move_new, record_of

_STEP = "Bringing back"


def undo(catalogue: Catalogue, dry_run: bool, progress: Progress) -> Moves:
    """Undo the latest run of moves. What an earlier undo could not bring back is tried again on the way to it."""
    report, trash = Moves(dry_run=dry_run), Trash()
    for journal in Journal.newest_first(catalogue.folder):
        entries, stuck, home = journal.entries()[::-1], [], []
        for done, entry in enumerate(entries):
            progress(_STEP, done, len(entries))
            try:
                report.moved += bring_back(entry, trash, dry_run)
                home += entry.transfers
            except OSError as error:
                report.failed.append(Skip(entry.transfers[-1].source, error.strerror or str(error)))
                stuck.append(entry)
        progress(_STEP, len(entries), len(entries))
        is_latest_run = bool(stuck) and not journal.was_tried
        if not dry_run:
            _show_again(catalogue, home)
            journal.keep_only(stuck[::-1])
        if report.moved or is_latest_run:
            break
    if report.moved and not dry_run:
        derive(catalogue)
    return report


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
        if not os.path.isdir(os.path.dirname(each.source)) and not os.path.isdir(entry.root):
            raise OSError(errno.ENOENT, f"{entry.root} is offline; connect it, and undo again")
    if not dry_run:
        for each, place in places:
            assert place
            move_new(place, Path(each.source))
            if not each.target:
                record_of(place).unlink(missing_ok=True)
        _tidy(entry)
    return [Move(each.source, each.target, each.size) for each, _ in places]


def _place_of(transfer: Transfer, trash: Trash) -> Path | None:
    if transfer.target is None:
        return trash.find(Path(transfer.source), transfer.size, transfer.digest)
    return Path(transfer.target) if os.path.isfile(transfer.target) else None


def _tidy(entry: Entry) -> None:
    """Remove the halves that a kill left, and the folders that the move made, once they are empty."""
    for source, target, _, _ in entry.transfers:
        with suppress(OSError):
            draft_of(Path(source)).unlink(missing_ok=True)
            if target and entry.folder:
                draft_of(Path(target)).unlink(missing_ok=True)
                folders = Path(target).parents
                for folder in folders[: folders.index(Path(entry.folder))]:
                    folder.rmdir()


def _show_again(catalogue: Catalogue, home: list[Transfer]) -> None:
    """A copy whose entry has been pruned meanwhile waits for the next run, and its values stay lent."""
    with catalogue.database.writing():
        files = [file for each in home for file in catalogue.files.by_paths([each.source]).values()]
        for file in files:
            if file.missing and holds(file.path, file.digest.hex()):
                catalogue.files.put([(file.path, stamp_of(os.stat(file.path)), file.content)])
        catalogue.cells.take_back(files)
