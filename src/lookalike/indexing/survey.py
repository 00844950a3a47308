"""Comparing the folders with the catalogue: what is new, changed, moved, gone or offline."""

import functools
import importlib.util
import itertools
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from .. import storage
from ..catalogue import Catalogue, File
from ..catalogue.backlog import Backlog
from ..catalogue.files import READER_VERSION, State
from ..disk import is_within
from ..images import NEEDS_VIDEO_EXTRA, can_read_video
from ..metadata.companions import is_sidecar_name
from ..progress import EVERY_RUN, Progress
from ..version import __version__
from . import singles
from .containers import Containers
from .corrections import listed
from .debounce import Debouncer
from .freshness import Freshness, freshness
from .ids import contains, union
from .renames import follow_arrivals, hand_on_values, hide_moved_folder
from .report import Report, Skip, add_skips
from .roots import Roots, is_offline
from .sidecars import Sidecars, with_companions

_log = logging.getLogger("lookalike")
_PAGE = 512


def reader() -> str:
    """Names what this installation can decode; a file that another one refused is tried again."""
    return f"{__version__}/{READER_VERSION}" + ("+raw" if importlib.util.find_spec("rawpy") else "")


class Survey:
    """One run's view of its folders, or `only` of some paths in them. Debounced files stay as they are."""

    def __init__(
        self,
        catalogue: Catalogue,
        roots: Roots,
        only: Collection[str] | None,
        debouncer: Debouncer | None,
        report: Report,
    ) -> None:
        self._catalogue, self._files, self._roots, self._walk = catalogue, catalogue.files, roots, roots.walk
        self._debouncer, self._report = debouncer, report
        if only is not None and roots.are_in_place():
            self._walk.only = _outermost(filter(self._walk.reaches, with_companions(only)))
        self._offline = {root for root, known in roots.known.items() if known.offline}
        self._last_old_id = catalogue.files.last_id()
        self._seen = np.zeros(self._last_old_id + 1, bool)
        self._containers = Containers(catalogue, f"{reader()} {self._patterns()}", self._is_ready)
        self._walk.list_container = self._containers.list
        self._sidecars = Sidecars(catalogue, self._containers.fields)
        is_whole = roots.is_everything and self._walk.only is None
        self._singles = singles.add_to_walk(
            self._walk, singles.indexed_singles(catalogue) if is_whole else roots.singles
        )
        self.backlog = Backlog(catalogue.database)
        self.rewritten: set[int] = set()
        """The known files that were found with other contents; the run fills it in."""
        self.unfinished: list[str] = []
        """The files that the next run should try again; likewise."""

    def _patterns(self) -> list[tuple[str, list[str]]]:
        return sorted((root, patterns) for root, patterns in self._walk.indexed.items() if patterns)

    def _is_ready(self, path: str) -> bool:
        return not self._debouncer or self._debouncer.admits(path)

    def look(self, progress: Progress, on_much_work: Callable[[], None]) -> None:
        """Walk the folders, and put every file that needs reading in the backlog."""
        with self._catalogue.database.writing():
            self._roots.save(self._offline)
        stamps, count, back, refuser = self._stamps(), 0, [], reader()
        reads_video = functools.cache(can_read_video)
        while page := dict(itertools.islice(stamps, _PAGE)):
            count += len(page)
            known = self._files.by_paths(list(page))
            self._seen[[file.id for file in known.values()]] = True
            for path, file in known.items():
                if file.stamp == page[path]:
                    del page[path]
                    self._report.unchanged += 1
                    if file.missing:
                        back.append(file.id)
            for path, (stamp, reason) in self._files.skips(list(page), refuser).items():
                if stamp == page[path] and not (reason == NEEDS_VIDEO_EXTRA and reads_video()):
                    del page[path]
                    if reason:
                        add_skips(self._report, [Skip(path, reason)])
            self.backlog.extend([(path, stamp) for path, stamp in page.items() if self._is_ready(path)])
            if self.backlog.length > _PAGE:
                on_much_work()
            progress("Looking for files", count, None)
        progress("Looking for files", count, count)
        self._roots.name_unmatched_patterns()
        self._seen[union(self._containers.unlisted)] = True
        self._report.unchanged += self._containers.unchanged
        self._report.containers_passed_over = self._walk.passed_over or None
        unknown = [path for path in self._walk.absent if not self._files.by_paths([path])]
        skips = self._walk.failures | self._walk.refused | dict.fromkeys(unknown, "there is no such file")
        self._report.skipped += itertools.starmap(Skip, skips.items())
        with self._catalogue.database.writing():
            self._files.set_state(back, State.SHOWN)

    def _stamps(self) -> Iterator[tuple[str, str]]:
        for path, stamp in self._walk:
            if is_sidecar_name(path):
                self._sidecars.add(path, stamp)
            else:
                yield path, stamp

    def settle(self, prune: bool, drop_corrections: bool = False) -> None:
        """Once the backlog is read: decide what became of the files that the walk did not meet."""
        roots, report = self._roots, self._report
        scope = roots.covered if self._walk.only is None else self._walk.only
        entries = {path: self._files.ids_within(path) for path in scope}
        single_ids = singles.ids_of(self._catalogue, self._singles)
        ids = union([*entries.values(), single_ids])
        unseen = self._unseen(ids)
        if self._walk.only is None:
            offline = {root for root in entries if self._has_gone(root, entries[root])}
        else:
            offline = {root for root in roots.covered if root in self._offline or roots.has_changed(root)}
        out_of_reach = *offline, *self._walk.failures, *singles.maybe_unplugged(self._walk.absent)
        unreachable = union(map(self._files.ids_within, out_of_reach))
        away = offline | roots.aliases
        away |= {
            root for root, known in roots.known.items() if root not in entries and is_offline(root, known)
        }
        self._read_sidecars(
            np.setdiff1d(ids, union([unseen, *self._containers.unlisted]), assume_unique=True)
        )
        with self._catalogue.database.writing():
            self._roots.save(offline, online=entries.keys() - offline)
            self._files.set_state(np.setdiff1d(unseen, unreachable), State.MISSING)
            moves = follow_arrivals(self._catalogue, away, self._has_left(ids))
            for root in sorted(away):
                hide_moved_folder(self._catalogue, root, away)
            self._files.settle_arrivals()
            hidden = union(self._files.ids_within(root, State.MOVED) for root in away)
            offline_now = union(self._files.ids_within(root, State.SHOWN) for root in away)
            moved = np.setdiff1d(list(moves), offline_now).astype(int)
            renamed = min(report.added, sum(moves[old] > self._last_old_id for old in moved.tolist()))
            report.added -= renamed
            report.updated += renamed
            report.missing = len(np.setdiff1d(unseen, union([moved, hidden])))
            # A file that is held back may be where a missing one has gone.
            prune = prune and not (self._debouncer and self._debouncer.is_holding())
            # An offline folder, which may be an unplugged drive, is dropped only if it was named.
            for root in offline.intersection(roots.named) if prune and not self._debouncer else ():
                self._files.set_state(self._files.ids_within(root), State.MISSING)
            hand_on_values(self._catalogue, self._walk.excluded)
            if prune:
                self._prune(offline, single_ids, drop_corrections)
            self._containers.remember(report.skipped, self.unfinished)
        for root in sorted(offline):
            if count := len(self._files.ids_within(root, State.SHOWN)):
                report.offline.append(root)
                why = "out of reach" if storage.is_remote(root) else "gone or empty"
                _log.warning(
                    f"{root} is offline ({why}); its {count:,} images stay searchable.",
                    extra=EVERY_RUN,
                )

    def _unseen(self, ids: np.ndarray) -> np.ndarray:
        old = ids[ids <= self._last_old_id]
        return old[~self._seen[old]]

    def _has_gone(self, root: str, ids: np.ndarray) -> bool:
        """Whether a folder is out of reach, as opposed to its pictures having been deleted or excluded."""
        known = self._roots.known.get(root)
        if not len(ids) or all(self._walk.excluded(file.path) for file in self._files.by_ids(ids[:_PAGE])):
            return False
        if self._roots.has_changed(root):
            return True
        if len(self._unseen(ids)) < len(ids):
            return False
        if root in self._roots.aliases:
            return True
        return is_offline(root, known._replace(offline=True)) if known else not storage.is_dir(root)

    def _has_left(self, in_scope: np.ndarray) -> Callable[[File], bool]:
        def has_left(file: File) -> bool:
            # Where letter case does not count, a file that was renamed to A.jpg still answers to a.jpg.
            if file.missing and contains(in_scope, file.id) and not self._walk.excluded(file.path):
                return True
            return not storage.lexists(file.path) or freshness(file) is Freshness.CHANGED

        return has_left

    def _read_sidecars(self, ids: np.ndarray) -> None:
        for file in self._sidecars.update(ids, self._is_ready, self.rewritten):
            counted_as_unchanged = file.id <= self._last_old_id and file.id not in self.rewritten
            if counted_as_unchanged and not file.missing and self._report.unchanged:
                self._report.unchanged -= 1
                self._report.updated += 1

    def _prune(self, offline: set[str], single_ids: np.ndarray, drop_corrections: bool) -> None:
        catalogue, covered = self._catalogue, self._roots.covered
        gone = union(self._files.ids_within(root, State.MISSING, State.MOVED) for root in covered)
        gone = union(
            [gone, np.array([file.id for file in self._files.by_ids(single_ids) if file.missing], int)]
        )
        kept = [
            cell
            for cell in ([] if drop_corrections else catalogue.cells.corrections())
            if (contains(gone, cell.file) if cell.file else is_within(cell.path, *covered))
        ]
        gone = np.setdiff1d(gone, [cell.file for cell in kept if cell.file])
        catalogue.drop_files(gone)
        loose = {path for root in covered for path in catalogue.loose_cells.paths_within(root)}
        catalogue.loose_cells.drop(loose - {cell.path for cell in kept if not cell.file})
        self._report.pruned += len(gone)
        for root in offline.intersection(covered):
            if not (len(self._files.ids_within(root)) or catalogue.loose_cells.paths_within(root)):
                self._files.drop_folder(root)
        if kept:
            self._report.kept_corrections = listed(kept)
            _log.warning(
                f"Pruning would drop {len(kept):,} corrected label{'s' * (len(kept) != 1)}, "
                "of which there is no other copy, so those pictures keep their entries."
            )


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split(os.sep)):
        if not kept or not is_within(path, kept[-1]):
            kept.append(path)
    return kept
