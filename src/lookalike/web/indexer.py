"""Indexing behind the page, in a process of its own, so that it slows no search and can be stopped at once."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lookalike import Advice, LookalikeError, Skip

from .jobs import Status

MAX_LISTED = 1000
_MAX_NOTES = 20
_WAITING = "waiting.json"
"""In the index's folder, so that what was asked for outlasts the app."""

Request = dict[str, Any]
"""Keywords for `Index.add`."""


@dataclass
class Activity:
    """What the owner's app is doing, and what came of it."""

    indexing: Status | None = None
    task: Status | None = None
    """Of a move, a correction or the like."""
    waiting: list[Request] = field(default_factory=list)
    skips: int = 0
    skipped: list[Skip] = field(default_factory=list)
    """The first of them."""
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class Indexer:
    """Carries out requests, and then watches. A run can be killed at any moment, and the next goes on from there."""

    def __init__(self, index: Path, methods: Sequence[str] | None = None) -> None:
        """`methods` are added along with any folder."""
        self._index, self._methods, self._activity = index, methods, Activity()
        with suppress(OSError, ValueError):
            self._activity.waiting = json.loads((index / _WAITING).read_bytes())
        self._skips: dict[str, tuple[Skip, object]] = {}
        self._passing: dict[str, bool] = {}
        """The notes that will stop being true, and whether each outlasts the present run."""
        self._running: tuple[subprocess.Popen[bytes], threading.Thread] | None = None
        self._is_stopping, self._is_at_rest = False, False
        self._no_download = threading.Event()
        self._no_download.set()
        self._turn = threading.RLock()

    @property
    def activity(self) -> Activity:
        skips = list(self._skips.values())
        return replace(self._activity, skips=len(skips), skipped=[skip for skip, _ in skips[:MAX_LISTED]])

    def ask(self, *requests: Request) -> None:
        """Queue a request, and start the process again. An empty request only starts it."""
        new = [each for each in requests if each]
        if not self._no_download.is_set():  # It would start again from its first byte, so the new ones wait.
            self._keep(
                [*self._activity.waiting, *(each for each in new if each not in self._activity.waiting)]
            )
            threading.Thread(target=self._go_on_after_download, daemon=True).start()
            return
        with self.stopped():
            waiting = [each for each in self._activity.waiting if each not in new]
            # A new folder shows at once, and a table is loaded once its images are there.
            self._keep([*new, *waiting] if any("folders" in each for each in new) else [*waiting, *new])
            self._activity.notes, self._activity.errors = [], []

    def _go_on_after_download(self) -> None:
        self._no_download.wait()
        with self._turn:
            if self._running:
                with self.stopped():
                    self._keep(sorted(self._activity.waiting, key=lambda each: "folders" not in each))

    def _keep(self, waiting: list[Request]) -> None:
        self._activity.waiting, file = waiting, self._index / _WAITING
        with suppress(OSError):  # The run itself will say that the index cannot be written.
            if waiting:
                self._index.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not any(self._index.iterdir()):  # As the first run would have.
                    self._index.chmod(0o700)
                file.write_text(json.dumps(waiting))
            else:
                file.unlink(missing_ok=True)

    def withdraw(self, request: Request) -> None:
        """While it is `stopped`: forget the waiting requests that hold this one, and what was said of them."""
        self._keep([each for each in self._activity.waiting if each | request != each])
        self._activity.notes, self._activity.errors, self._skips = [], [], {}

    @contextmanager
    def stopped(self) -> Iterator[None]:
        with self._turn:
            self.close()
            try:
                yield
            finally:
                self._start()

    @contextmanager
    def out_of_the_way(self) -> Iterator[None]:
        """Stop a run that is under way during a write, which would otherwise wait for its end."""
        if self._is_at_rest:
            yield
        elif not self._no_download.is_set():  # It would start again from its first byte.
            raise LookalikeError("A model is being downloaded. Try again when it is there, or cancel that.")
        else:
            with self.stopped():
                yield

    def _start(self) -> None:
        self._is_stopping = self._is_at_rest = False
        self._activity.indexing = Status()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.indexer_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        listener = threading.Thread(target=self._listen, args=[process], daemon=True)
        self._running = process, listener
        assert process.stdin
        with process.stdin:
            process.stdin.write(
                json.dumps([str(self._index), self._methods, self._activity.waiting]).encode()
            )
        listener.start()

    def close(self) -> None:
        running, self._running = self._running, None
        if running:
            process, listener = running
            self._is_stopping = True
            process.kill()
            listener.join()

    def _listen(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        with process:
            for line in process.stdout:
                if line.strip() and line.endswith(b"\n"):
                    self._hear(*json.loads(line))
        if process.returncode and not self._is_stopping:
            self._hear("error", f"Indexing ended unexpectedly, with status {process.returncode}.")
        self._activity.indexing = None
        self._no_download.set()

    def _hear(self, kind: str, news: Any, advice: dict[str, str] | None = None) -> None:
        activity = self._activity
        news = Advice.of(**advice).worded(news) if advice else news
        if kind == "progress":
            status, self._is_at_rest = Status(*news), False
            is_over = status.done == status.total
            activity.indexing = None if is_over and not activity.waiting else status
            if status.step.startswith("Downloading") and not is_over:
                self._no_download.clear()
            else:
                self._no_download.set()
        elif kind == "skipped":
            self._skips.update({path: (Skip(path, reason), _stamp(path)) for path, reason in news})
        elif kind == "finished":
            self._end_run()
            self._keep(activity.waiting[1:])
        elif kind == "at rest":
            self._end_run()
            activity.indexing, self._is_at_rest = None, True
        elif kind == "no index":
            activity.notes, self._skips = [], {}
            self._hear("at rest", None)
        elif kind in ("note of this run", "note of every run"):
            self._passing[news] = kind == "note of every run"
            self._hear("note", news)
        elif kind == "error":
            activity.errors = [*dict.fromkeys([*activity.errors, news])]
        else:
            activity.notes = [*dict.fromkeys([*activity.notes, news])][-_MAX_NOTES:]

    def _end_run(self) -> None:
        # A skipped file that has changed since is told of again, if it still cannot be read.
        self._skips = {path: each for path, each in self._skips.items() if each[1] == _stamp(path)}
        self._activity.notes = [note for note in self._activity.notes if self._passing.get(note, True)]
        self._passing = {note: False for note, outlasts in self._passing.items() if outlasts}
        self._no_download.set()


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
