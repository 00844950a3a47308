"""The catalogue of one index folder, through one connection."""

import contextlib
import logging
from pathlib import Path

import numpy as np

from ..descriptors import REGISTRY
from ..errors import UsageError
from ..methods import Method, parse
from . import thumbnails, verdicts
from .cells import Cells, LooseCells
from .database import Database
from .fields import Fields
from .files import Files
from .frames import Frames
from .slices import Slices
from .vectors import Vectors


class Catalogue:
    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        self.database = Database(folder, create)
        self.files = Files(self.database)
        self.frames = Frames(self.database)
        self.slices = Slices(self.database)
        self.vectors = Vectors(self.database)
        self.fields = Fields(self.database)
        self.cells = Cells(self.database, self.fields)
        self.loose_cells = LooseCells(self.database, self.fields)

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

    def shown_frames(self) -> np.ndarray:
        """By frame id, whether some file shows it."""
        return self.database.remember("shown frames", lambda: self.frames.spread(self.files.shown_contents()))

    def drop_files(self, ids: np.ndarray) -> None:
        """Drop these entries, and all trace of their words."""
        if len(ids):
            self.files.drop(ids)
            self.fields.purge_words()

    def drop_orphans(self) -> None:
        """Forget the contents that no file has any more."""
        with self.database.writing():
            if orphans := self.files.drop_orphans():
                frames = self.frames.of_contents(orphans)
                self.vectors.drop(frames)
                self.slices.drop(frames)
                self.forget_pictures(list(orphans.values()))

    def forget_pictures(self, digests: list[bytes]) -> None:
        """Delete all that is kept of how these contents look."""
        thumbnails.forget(self.folder, digests)
        verdicts.forget(self.folder, digests)

    def size(self) -> int:
        """Bytes of the catalogue and the matrices. Thumbnails, which are many and only a cache, are left out."""
        total = 0
        for file in (*self.folder.glob("catalogue*"), *self.folder.glob("derived/matrices/*/*.bin")):
            with contextlib.suppress(FileNotFoundError):  # Another process may be rebuilding it.
                total += file.stat().st_size
        return total

    def close(self) -> None:
        self.database.close()
