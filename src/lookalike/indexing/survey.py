"""Comparing the folders with the catalogue: what is new, changed, moved, gone or offline."""

import importlib.util
import itertools
import logging
import operator
import os
from collections.abc import Sequence

import numpy as np

from ..store import File, Store
from ..store.files import Backlog, Root, is_within, stamp_of
from ..version import __version__
from .report import Progress, Report, Skip
from .walk import Walk, is_unplugged

_PAGE = 512


def reader() -> str:
    """Names what this installation can decode; a file that another one refused is tried again."""
    return __version__ + ("+raw" if importlib.util.find_spec("rawpy") else "")


class Survey:
    """One run's view of its folders; with none given, of all that the index knows."""

    def __init__(self, store: Store, folders: Sequence[str], exclude: Sequence[str], report: Report) -> None:
        self._store, self._files, self._report = store, store.files, report
        self._known_roots = known = store.files.roots()
        folders = folders or list(known)
        patterns = {root: known[root].excludes for root in known if any(is_within(root, f) for f in folders)}
        for folder in folders:
            earlier = [] if "" in exclude else patterns.get(folder, [])
            patterns[folder] = list(dict.fromkeys(filter(None, [*earlier, *exclude])))
        self._walk = Walk(patterns, str(store.folder))
        self._last_old_id = store.files.last_id()
        self._seen = np.zeros(self._last_old_id + 1, bool)
        self.backlog = Backlog(store.database)

    def look(self, progress: Progress) -> None:
        """Walk the folders, and put every file that needs reading in the backlog."""
        self._save_roots(offline={root for root, known in self._known_roots.items() if known.offline})
        entries, count, back, refuser = iter(self._walk), 0, [], reader()
        while page := dict(itertools.islice(entries, _PAGE)):
            known = self._files.by_paths(list(page))
            self._seen[[file.id for file in known.values()]] = True
            changed = []
            for path, status in page.items():
                file = known.get(path)
                if file and file.stamp == stamp_of(status):
                    self._report.unchanged += 1
                    back += [file.id] if file.missing else []
                else:
                    changed.append(path)
            for path, (stamp, reason) in self._files.skips(changed, refuser).items():
                if stamp == stamp_of(page[path]):
                    changed.remove(path)
                    self._report.skipped += [Skip(path, reason)] if reason else []
            self.backlog.extend([(path, page[path].st_size) for path in changed])
            count += len(page)
            progress("Looking for files", count, None)
        progress("Looking for files", count, count)
        self._report.skipped += [Skip(*failure) for failure in self._walk.failures.items()]
        with self._store.database.writing():
            self._files.set_missing(back, False)

    def _save_roots(self, offline: set[str]) -> None:
        mounts = [mount for mount in self._walk.mounts if mount not in self._known_roots]
        roots = {**{mount: list[str]() for mount in mounts}, **self._walk.roots}
        with self._store.database.writing():
            self._files.set_roots({root: Root(patterns, root in offline) for root, patterns in roots.items()})

    def settle(self, prune: bool) -> None:
        """Once the backlog is read: decide what became of the files that the walk did not meet."""
        unseen, offline, unreachable = self._unseen()
        gone = np.setdiff1d(unseen, unreachable)
        with self._store.database.writing():
            self._files.set_missing(gone)
            moved = self._follow_moves(offline)
            unseen = np.setdiff1d(unseen, moved)
            if prune:
                unreadable = [self._files.ids_within(path) for path in self._walk.failures]
                dropped = np.setdiff1d(unseen, np.concatenate([[0], *unreadable]))
                self._files.drop(dropped)
                self._report.pruned = len(dropped)
        self._report.missing = len(unseen)
        self._save_roots(offline)
        for root in sorted(offline):
            if prune and not len(self._files.ids_within(root)):
                with self._store.database.writing():
                    self._files.drop_folder(root)
            elif count := len(self._files.ids_within(root, missing=False)):
                self._report.offline.append(root)
                logging.getLogger("lookalike").warning(
                    f"{root} is offline (gone or empty); its {count:,} images stay searchable until --prune."
                )

    def _unseen(self) -> tuple[np.ndarray, set[str], np.ndarray]:
        """The files not met; the roots with no picture left; and the files that are merely out of reach."""
        none = np.zeros(0, np.int64)
        unseen, offline = [none], set()
        unreachable = [none, *(self._files.ids_within(path) for path in self._walk.failures)]
        for root in self._walk.roots:
            ids = self._files.ids_within(root)
            old = ids[ids <= self._last_old_id]
            unseen.append(old[~self._seen[old]])
            if 0 < len(ids) == len(unseen[-1]) and not self._excludes_them(ids):
                offline.add(root)
                unreachable.append(ids)
        return np.unique(np.concatenate(unseen)), offline, np.concatenate(unreachable)

    def _excludes_them(self, ids: np.ndarray) -> bool:
        return all(self._walk.excluded(file.path) for file in self._files.by_ids(ids[:_PAGE]))

    def _follow_moves(self, offline: set[str]) -> list[int]:
        """Hand each vanished file's entry over to a new file with its content; returns the vanished ones."""
        away = offline | {root for root in self._known_roots if is_unplugged(root)}
        moved: set[int] = set()
        new_ids = range(self._last_old_id + 1, self._files.last_id() + 1) if self._last_old_id else range(0)
        for start in new_ids[::_PAGE]:
            new = self._files.by_ids(range(start, start + _PAGE))
            vanished: dict[int, list[File]] = {}
            for twin in self._files.twins([file.id for file in new]):
                if twin.id <= self._last_old_id and twin.id not in moved and not os.path.lexists(twin.path):
                    vanished.setdefault(twin.content, []).append(twin)
            moves, kept = [], []
            for file in new:
                if twins := vanished.get(file.content):
                    old = max(twins, key=lambda twin: _shared_ending(twin.path, file.path))
                    if any(is_within(old.path, root) for root in away):
                        # The folder may have moved, or this may be a copy of an unplugged drive's file.
                        if not _shared_ending(old.path, file.path):
                            continue
                        kept.append(old.id)
                    twins.remove(old)
                    moves.append((old.id, file.id))
            self._store.fields.inherit(moves)
            self._files.set_missing(kept)
            self._files.drop({old for old, _ in moves} - set(kept))
            moved |= {old for old, _ in moves}
        self._report.added -= len(moved)
        self._report.updated += len(moved)
        return list(moved)


def _shared_ending(first: str, second: str) -> int:
    """How many parts two paths have in common at their ends."""
    alike = map(operator.eq, reversed(first.split(os.sep)), reversed(second.split(os.sep)))
    return sum(itertools.takewhile(bool, alike))
