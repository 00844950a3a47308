"""Comparing the folders with the catalogue: what is new, changed, moved, gone or offline."""

import importlib.util
import itertools
import logging
import os
from collections.abc import Callable, Sequence

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.files import Backlog, Root, State, stamp_of
from ..disk import is_within
from ..progress import Progress
from ..version import __version__
from .moves import follow_arrivals, hide_moved_folder, seems_moved
from .report import Report, Skip
from .walk import Walk, is_unplugged

_log = logging.getLogger("lookalike")
_PAGE = 512


def reader() -> str:
    """Names what this installation can decode; a file that another one refused is tried again."""
    return __version__ + ("+raw" if importlib.util.find_spec("rawpy") else "")


class Survey:
    """One run's view of its folders; with none given, of all that the index knows."""

    def __init__(
        self, catalogue: Catalogue, folders: Sequence[str], exclude: Sequence[str], report: Report
    ) -> None:
        self._catalogue, self._files, self._report = catalogue, catalogue.files, report
        self._known_roots = known = catalogue.files.roots()
        self._named = folders
        # A folder that now leads into another known one would list the same files twice.
        real = [*known, *folders]
        self._aliases = {root for root in known if _leads_into(root, real)}
        self._roots = {
            root: known[root].excludes for root in known if not folders or is_within(root, *folders)
        }
        for folder in folders or known:
            earlier = self._roots[folder] if folder in known else self._inherited_patterns(folder)
            self._roots[folder] = list(
                dict.fromkeys(filter(None, [*([] if "" in exclude else earlier), *exclude]))
            )
        walked = {root: patterns for root, patterns in self._roots.items() if root not in self._aliases}
        self._walk = Walk(walked, str(catalogue.folder), [root for root in real if root not in self._aliases])
        self._last_old_id = catalogue.files.last_id()
        self._seen = np.zeros(self._last_old_id + 1, bool)
        self.backlog = Backlog(catalogue.database)

    def _inherited_patterns(self, folder: str) -> list[str]:
        """What was left out of a folder must stay out when it has moved."""
        for root, known in self._known_roots.items():
            if known.excludes and seems_moved(self._catalogue, root, folder):
                _log.warning(
                    f"Leaving out {', '.join(known.excludes)}, as in {root}; --exclude '' undoes that."
                )
                return [pattern.removeprefix(os.path.join(root, "")) for pattern in known.excludes]
        return []

    def look(self, progress: Progress, on_much_work: Callable[[], None]) -> None:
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
            if self.backlog.length > _PAGE:
                on_much_work()
            count += len(page)
            progress("Looking for files", count, None)
        progress("Looking for files", count, count)
        self._report.skipped += [Skip(*failure) for failure in self._walk.failures.items()]
        with self._catalogue.database.writing():
            self._files.set_state(back, State.SHOWN)

    def _save_roots(self, offline: set[str]) -> None:
        mounts = [mount for mount in self._walk.mounts if mount not in self._known_roots]
        roots = {**{mount: list[str]() for mount in mounts}, **self._roots}
        with self._catalogue.database.writing():
            self._files.set_roots({root: Root(patterns, root in offline) for root, patterns in roots.items()})

    def settle(self, prune: bool) -> None:
        """Once the backlog is read: decide what became of the files that the walk did not meet."""
        unseen, offline, unreachable = self._unseen()
        away = offline | self._aliases | {root for root in self._known_roots if is_unplugged(root)}
        self._save_roots(offline)
        with self._catalogue.database.writing():
            self._files.set_state(np.setdiff1d(unseen, unreachable), State.MISSING)
            moves = follow_arrivals(self._catalogue, away)
            for root in sorted(away):
                hide_moved_folder(self._catalogue, root, away)
            self._files.settle_arrivals()
            hidden = [self._files.ids_within(root, State.MOVED) for root in away]
            offline_now = np.concatenate([[0], *(self._files.ids_within(root, State.SHOWN) for root in away)])
            moved = np.setdiff1d(list(moves), offline_now).astype(int)
            renamed = sum(moves[old] > self._last_old_id for old in moved.tolist())
            self._report.added -= renamed
            self._report.updated += renamed
            self._report.missing = len(np.setdiff1d(unseen, np.concatenate([moved, *hidden])))
            if prune:
                self._prune(offline)
        for root in sorted(offline):
            if count := len(self._files.ids_within(root, State.SHOWN)):
                self._report.offline.append(root)
                _log.warning(f"{root} is offline (gone or empty); its {count:,} images stay searchable.")

    def _prune(self, offline: set[str]) -> None:
        """An offline folder, which may be an unplugged drive, is dropped only if it was named."""
        for root in self._roots:
            whole = root in offline and root in self._named
            ids = self._files.ids_within(root, *(State if whole else (State.MISSING, State.MOVED)))
            self._catalogue.drop_files(ids)
            self._report.pruned += len(ids)
            if root in offline and not len(self._files.ids_within(root)):
                self._files.drop_folder(root)

    def _unseen(self) -> tuple[np.ndarray, set[str], np.ndarray]:
        """The files not met; the roots with no picture left; and the files that are merely out of reach."""
        none = np.zeros(0, np.int64)
        unseen, offline = [none], set()
        unreachable = [none, *(self._files.ids_within(path) for path in self._walk.failures)]
        for root in self._roots:
            ids = self._files.ids_within(root)
            old = ids[ids <= self._last_old_id]
            unseen.append(old[~self._seen[old]])
            if 0 < len(ids) == len(unseen[-1]) and not self._excludes_them(ids):
                offline.add(root)
                unreachable.append(ids)
        return np.unique(np.concatenate(unseen)), offline, np.concatenate(unreachable)

    def _excludes_them(self, ids: np.ndarray) -> bool:
        return all(self._walk.excluded(file.path) for file in self._files.by_ids(ids[:_PAGE]))


def _leads_into(root: str, roots: Sequence[str]) -> bool:
    target = os.path.realpath(root)
    return target != root and is_within(target, *roots)
