"""Concurrent access to a catalogue: any number of snapshots, and one writer."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import LookalikeError
from ..progress import THIS_RUN
from .catalogue import Catalogue
from .database import Cache

_MAX_IDLE = 8


def default_folder() -> Path:
    """LOOKALIKE_INDEX, or else one index in the user's data folder."""
    import platformdirs

    return Path(os.environ.get("LOOKALIKE_INDEX") or platformdirs.user_data_path("lookalike") / "index")


class Snapshots:
    """A pool of connections. Each reader gets one, with a read transaction open on it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._cache = folder, Cache()
        self._idle: list[Catalogue] = []
        self._lock = threading.Lock()
        self._log_is_due = False

    @contextmanager
    def take(self) -> Iterator[Catalogue]:
        with self._lent() as catalogue, catalogue.database.snapshot(self._cache):
            yield catalogue

    @contextmanager
    def take_for_writing(self) -> Iterator[Catalogue]:
        """As `sole_writer`, for a write so short that opening a connection would be much of it."""
        with _writers_turn(self._folder), self._lent(create=True) as catalogue:
            yield catalogue

    @contextmanager
    def _lent(self, create: bool = False) -> Iterator[Catalogue]:
        with self._lock:
            idle = self._idle
            catalogue = idle.pop() if idle else None
        if catalogue and catalogue.database.is_replaced():
            catalogue.close()
            self.close()
            idle, catalogue = self._idle, None
        catalogue = catalogue or Catalogue(self._folder, create)
        try:
            yield catalogue
        finally:
            if self._log_is_due:
                with suppress(LookalikeError):
                    self._log_is_due = not catalogue.database.empty_log(0)
            with self._lock:
                if idle is self._idle and len(idle) < _MAX_IDLE:
                    idle.append(catalogue)
                else:
                    catalogue.close()

    def empty_log(self, writer: Catalogue) -> bool:
        """Let the earlier pages leave the disk: now or, if a snapshot goes on needing them, once that has ended."""
        self._log_is_due = not writer.database.empty_log(0.2 if self._log_is_due else 2)
        return not self._log_is_due

    def close(self) -> None:
        """Close the idle connections. One that is in use closes when its snapshot ends."""
        with self._lock:
            idle, self._idle, self._cache = self._idle, [], Cache()
        for catalogue in idle:
            catalogue.close()


def writer_lock(folder: Path) -> FileLock:
    return FileLock(folder / "writer.lock", mode=0o600)


@contextmanager
def sole_writer(folder: Path, create: bool = False) -> Iterator[Catalogue]:
    """The catalogue under the write lock, once no other run holds that. Searches go on meanwhile."""
    with _writers_turn(folder), closing(Catalogue(folder, create)) as catalogue:
        yield catalogue


@contextmanager
def _writers_turn(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        folder.chmod(0o700)
    lock = writer_lock(folder)
    try:
        lock.acquire(timeout=0.2, poll_interval=0.005)  # `is_being_written` holds it for an instant.
    except Timeout:
        logging.getLogger("lookalike").warning(
            "Another run is changing this index; waiting for it to end.", extra=THIS_RUN
        )
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_being_written(folder: Path) -> bool:
    return is_held(writer_lock(folder))


def is_held(lock: FileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True
