"""The catalogue and what is derived from it; the only room with SQL."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ..descriptors import REGISTRY
from ..errors import UsageError
from ..methods import Measure, Method, Sum, parse
from . import thumbnails
from .database import Database
from .fields import Fields
from .files import Files
from .vectors import Vectors


class Catalogue:
    """One open index folder."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        from ..vectors.matrices import Matrices

        self.folder = folder
        self.database = Database(folder, create)
        self.files = Files(self.database)
        self.vectors = Vectors(self.database)
        self.fields = Fields(self.database)
        self.matrices = Matrices(folder / "derived", self.vectors)

    def parse(self, text: str) -> Method:
        """The method that `text` spells, which may name vectors imported into this index."""
        key = "method", text, *REGISTRY.values()  # A notebook may register a descriptor again.
        return self.database.remember(key, lambda: parse(text, self.vectors.imported()))

    def kept_methods(self, complain: bool = False) -> list[Method]:
        """The methods that the index keeps up to date, less those whose plug-in is not loaded."""
        methods = []
        for text in self.vectors.methods():
            try:
                methods.append(self.parse(text))
            except UsageError as error:
                if complain:
                    logging.getLogger("lookalike").warning(f"Not updating {text!r}: {error}")
        return methods

    def derive(self, measure: Measure) -> None:
        """Bring the matrices of `measure` up to date, so that the next search need not."""
        if isinstance(measure, Sum):
            for _, term in measure.terms:
                self.derive(term)
        else:
            self.matrices.of(measure)

    def drop_files(self, ids: np.ndarray) -> None:
        """Drop these entries, and all trace of their words."""
        if len(ids):
            self.files.drop(ids)
            self.fields.purge_words()

    def drop_orphans(self) -> None:
        """Forget the contents that no file has any more."""
        with self.database.writing(vectors=True):
            if orphans := self.files.drop_orphans():
                self.vectors.drop(list(orphans))
                thumbnails.forget(self.folder, orphans.values())

    def size(self) -> int:
        """Bytes of the catalogue and the matrices. Thumbnails, which are many and only a cache, are left out."""
        total = 0
        for file in (*self.folder.glob("catalogue*"), *self.folder.glob("derived/*/*.bin")):
            with contextlib.suppress(FileNotFoundError):  # Another process may be rebuilding it.
                total += file.stat().st_size
        return total

    def close(self) -> None:
        self.database.close()


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no other process is changing the index. Searches go on meanwhile."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        folder.chmod(0o700)
    lock = FileLock(folder / "writer.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logging.getLogger("lookalike").warning("Another run is changing this index; waiting for it to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
