"""Holding files back from a watched index until they are whole.

No system says that a copy is finished, so this goes by signs, and waits longer where a file looks unfinished.
"""

import glob
import os
import stat
import time
from contextlib import suppress

from ..images import NEEDS_VIDEO_EXTRA
from ..storage import same_size_and_time, stamp_at
from ..storage.local import stamp_of
from .batch import Outcome
from .unfinished import looks_unfinished

QUIET = 2.0
"""Seconds for which a file must not have changed."""
PATIENCE = 30.0
"""The same, for a file that looks unfinished or does not decode."""


class Debouncer:
    def __init__(self) -> None:
        self.trusts_times = True
        """Whether a file's own times may say how long it has been still. A server's clock may be wrong."""
        self._still: dict[str, tuple[str, float]] = {}
        """The stamp that a path has had, and since when."""
        self._held: dict[str, float] = {}
        """When to look at each path again."""
        self._writers: tuple[float, set[str]] = -QUIET, set()

    def note(self, path: str) -> None:
        """Record an event on `path`, which starts its wait again."""
        self._held[path] = time.monotonic() + QUIET
        if stamp := stamp_at(path):
            self._still[path] = stamp, time.monotonic()

    def is_holding(self) -> bool:
        return bool(self._held)

    def release(self) -> list[str]:
        """Between runs: the paths that have waited long enough, and have to be looked at now."""
        self._still = {path: self._still[path] for path in self._held if path in self._still}
        now = time.monotonic()
        return [path for path, moment in list(self._held.items()) if moment <= now and self.admits(path)]

    def admits(self, path: str, wait: float = 0.0) -> bool:
        """Whether `path` may be read. If not, it is held, and released later. Only local files are."""
        try:
            status = os.stat(path)
        except OSError:
            status = None
        if status and stat.S_ISREG(status.st_mode):
            since, now = self._still_since(path, status), time.monotonic()
            until = since + max(wait, QUIET)
            if until <= now and self._is_open_for_writing(path):
                until = now + QUIET
            elif until <= now < since + PATIENCE and looks_unfinished(path):
                until = since + PATIENCE
            if now < until:
                self._still[path], self._held[path] = (stamp_of(status), since), until
                return False
        self._held.pop(path, None)
        return True

    def accepts(self, outcome: Outcome) -> bool:
        """Whether what was read is the finished file. If not, that is held."""
        stamp = stamp_at(outcome.path)
        if not stamp or (outcome.stamp and not same_size_and_time(outcome.stamp, stamp)):
            self.note(outcome.path)
            return False
        failed = outcome.warning or outcome.reason not in (None, NEEDS_VIDEO_EXTRA)
        return self.admits(outcome.path, PATIENCE if failed else QUIET)

    def _still_since(self, path: str, status: os.stat_result) -> float:
        if path in self._still:
            stamp, since = self._still[path]
            return since if stamp == stamp_of(status) else time.monotonic()
        age = time.time() - max(status.st_mtime, status.st_ctime) if self.trusts_times else 0
        return time.monotonic() - max(age, 0)

    def _is_open_for_writing(self, path: str) -> bool:
        if time.monotonic() > self._writers[0] + QUIET / 2:
            self._writers = time.monotonic(), _open_for_writing()
        return os.path.realpath(path) in self._writers[1]


def _open_for_writing() -> set[str]:
    """The files that the user's own programs have open for writing. Empty except on Linux."""
    paths = set()
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.lstat(link).st_mode & stat.S_IWUSR:
                paths.add(os.readlink(link))
    return paths
