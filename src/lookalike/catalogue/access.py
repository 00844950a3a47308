"""Concurrent access to a catalogue: any number of snapshots, and one writer."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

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

    @contextmanager
    def take(self) -> Iterator[Catalogue]:
        with self._lock:
            idle = self._idle
            catalogue = idle.pop() if idle else None
        if catalogue and catalogue.database.is_replaced():
            catalogue.close()
            self.close()
            idle, catalogue = self._idle, None
        catalogue = catalogue or Catalogue(self._folder)
        try:
            with catalogue.database.snapshot(self._cache):
                yield catalogue
        finally:
            with self._lock:
                if idle is self._idle and len(idle) < _MAX_IDLE:
                    idle.append(catalogue)
                else:
                    catalogue.close()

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
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        folder.chmod(0o700)
    lock = writer_lock(folder)
    try:
        lock.acquire(timeout=0.2)  # `is_being_written` holds it for an instant.
    except Timeout:
        logging.getLogger("lookalike").warning(
            "Another run is changing this index; waiting for it to end.", extra=THIS_RUN
        )
        lock.acquire()
    try:
        with closing(Catalogue(folder, create)) as catalogue:
            yield catalogue
    finally:
        lock.release()


def is_being_written(folder: Path) -> bool:
    try:
        with writer_lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True
