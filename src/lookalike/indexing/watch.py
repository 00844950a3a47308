"""`index --watch`: a run for what has changed, whenever something has. Between runs it holds no lock."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import watchfiles

from .. import storage
from ..catalogue import Catalogue, NoIndex, Snapshots
from ..disk import is_within
from ..errors import LookalikeError, require
from ..progress import Progress
from . import debounce
from .events import Changes, changes_in
from .job import Job
from .late_values import LateValues
from .names import real, rebased
from .report import Report
from .walk import Walk

RESCAN = 300.0
"""The fewest seconds between walks of everything, which find what no event told of, as on a network share."""
RESCAN_SHARE = 0.02
"""The most of its time that the watcher spends on them."""
UNWATCHED_RESCAN, UNWATCHED_SHARE = 2.0, 0.2
"""The same two, where the system gives no events."""

RunJob = Callable[[Job, Progress | None], Report]


def watch(
    index_folder: Path, job: Job, run: RunJob, progress: Progress | None, stop: threading.Event | None
) -> Iterator[Report]:
    """The report of a first run, and of each later one that finds anything."""
    with closing(Snapshots(index_folder)) as snapshots:
        yield from _Watcher(index_folder, snapshots, job, run, progress).reports(stop or threading.Event())


class _Watcher:
    def __init__(
        self, index: Path, snapshots: Snapshots, job: Job, run: RunJob, progress: Progress | None
    ) -> None:
        self._index, self._snapshots, self._run, self._progress = index, snapshots, run, progress
        self._debouncer, self._values = debounce.Debouncer(), LateValues(job.table)
        folders = list(map(storage.resolve, job.folders))
        self._job = replace(job, folders=folders, debouncer=self._debouncer, then=self._values.give)
        self._first, self._next_rescan = True, 0.0
        self._told: set[str] = set()
        try:
            with snapshots.take() as catalogue:
                self._begin(catalogue)
        except NoIndex:
            if not job.folders:
                raise
            self._begin(None)

    def _begin(self, catalogue: Catalogue | None) -> None:
        require(self._job.paths is None, "A list of files cannot be watched; watch their folder.")
        for folder in self._job.folders:
            require(storage.is_local(folder), f"{folder} is not a local folder, so it cannot be watched.")
        self._job.check(self._index, catalogue)
        self._named = self._job.folders_in(catalogue)
        self._values.begin(catalogue)

    def reports(self, stop: threading.Event) -> Iterator[Report]:
        while not stop.is_set():
            places = self._places()
            # It listens before it walks, so that nothing is missed; and what was there already can settle.
            self._next_rescan = time.monotonic() + debounce.QUIET
            with closing(changes_in(list(places), self._walk(places).reaches, stop)) as events:
                for changes in events:
                    if self._places() != places:
                        break
                    self._note(changes or set(), places)
                    if report := self._catch_up(has_events=changes is not None):
                        yield report
                        if stop.is_set():
                            return

    def _places(self) -> dict[str, tuple[str, str]]:
        """The local folders to watch, each with its target and id, which change when a drive comes or goes."""
        roots = list(self._named) if self._first else []
        if not (self._first and self._named):
            with self._snapshots.take() as catalogue:
                roots = list(catalogue.files.roots())
        if self._named:
            roots = [root for root in roots if is_within(root, *self._named)]
        return {
            root: (storage.resolve(root), storage.folder_id(root)) for root in roots if storage.is_local(root)
        }

    def _walk(self, places: dict[str, tuple[str, str]]) -> Walk:
        return Walk({root: [] for root in places}, str(self._index))

    def _note(self, changes: Changes, places: dict[str, tuple[str, str]]) -> None:
        # The index may lie in a watched folder.
        changes = {(change, path) for change, path in changes if not is_within(path, str(self._index))}
        if not changes:
            return
        walk, targets = self._walk(places), {real(root): root for root in places}
        for change, path in changes:
            if change == watchfiles.Change.modified and not storage.is_file(path):
                continue  # What changed in it has an event of its own.
            # A folder that links lead to is reported under any one of its names.
            path = os.path.join(real(os.path.dirname(path)), os.path.basename(path))
            for target, root in targets.items():
                if is_within(path, target) and walk.reaches(named := rebased(path, target, root)):
                    self._debouncer.note(named)

    def _catch_up(self, has_events: bool) -> Report | None:
        start = time.monotonic()
        everything = start >= self._next_rescan
        if self._first and not everything:
            return None
        changed = self._debouncer.release()
        if not (everything or changed or self._values.are_due()):
            return None
        job, before = replace(self._job, only=None if everything else changed), ""
        if not self._first:
            with self._snapshots.take() as catalogue:
                before, roots = catalogue.database.revision(), catalogue.files.roots()
            # Meanwhile, another command may have removed a folder or a method, or changed the patterns.
            folders = [folder for folder in self._named if folder in roots]
            if self._named and not folders:
                raise LookalikeError(
                    f"{self._named[0]} was removed from the index; nothing is left to watch."
                )
            job = replace(
                job,
                folders=folders,
                methods=[],
                words=False,
                ocr=False,
                exclude=[],
                archives=None,
                table=None,
                follows_up=True,
            )
        self._debouncer.trusts_times = self._first or not everything
        with self._without_repeats():
            report = self._run(job, self._progress)
        if self._progress:
            self._progress("Watching", 0, 0)
        if everything:
            pause, share = (RESCAN, RESCAN_SHARE) if has_events else (UNWATCHED_RESCAN, UNWATCHED_SHARE)
            self._next_rescan = time.monotonic() + max(pause, (time.monotonic() - start) / share)
        first, self._first = self._first, False
        with self._snapshots.take() as catalogue:
            written = catalogue.database.revision() != before
        return report if first or (written and report != Report()) else None

    @contextmanager
    def _without_repeats(self) -> Iterator[None]:
        """Drop the log messages that the previous run gave too."""
        earlier, self._told = self._told, set()

        def is_new(record: logging.LogRecord) -> bool:
            self._told.add(record.getMessage())
            return record.getMessage() not in earlier

        logger = logging.getLogger("lookalike")
        logger.addFilter(is_new)
        try:
            yield
        finally:
            logger.removeFilter(is_new)
