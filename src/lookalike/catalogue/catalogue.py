"""The catalogue of one index folder, through one connection."""

import contextlib
import logging
from pathlib import Path

import numpy as np

from ..advice import Advice
from ..descriptors import REGISTRY
from ..errors import NotIndexed, UsageError
from ..methods import Method, parse, with_implied
from ..methods.locations import Locate, absolute, located, locations_in, respelled
from ..methods.recipes import LEARNED
from ..methods.syntax import MAX_LENGTH
from ..progress import EVERY_RUN
from . import derived, inverted, review, thumbnails, verdicts
from .cells import Cells, LooseCells
from .database import Database
from .fields import Fields
from .files import Files
from .frames import Frames
from .miniatures import Miniatures
from .models import Models
from .ocr import Ocr
from .pictures import Pictures
from .postings import Postings
from .slices import Slices
from .used_names import UsedNames
from .vectors import Vectors

_MAX_PARSED = 256


class Catalogue:
    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        self.database = Database(folder, create)
        self.files = Files(self.database)
        self.frames = Frames(self.database)
        self.slices = Slices(self.database)
        self.vectors = Vectors(self.database)
        self.models = Models(self.database)
        self.fields = Fields(self.database)
        self.ocr = Ocr(self.database, self.fields)
        self.postings = Postings(self.database)
        self.cells = Cells(self.database, self.fields)
        self.loose_cells = LooseCells(self.database, self.fields)
        self.used_names = UsedNames(self.database, self.fields)
        self.miniatures = Miniatures(self.database)
        self.pictures = Pictures(self.database)
        self.erasure_mark = folder / "erasing"
        """An empty file, from before pictures are dropped until nothing of them is left, whatever is killed."""

    def parse(self, text: str) -> Method:
        """The method that `text` spells, which may name this index's imported vectors and what it has learnt.

        It may name no model that the index lacks, and the disk is not consulted, so `text` can come from a stranger.
        """
        method = self._parse(self.spelling(text))
        for each in method.descriptors:
            if (
                each.location
                and each.key not in self.vectors.tables()
                and method.text not in self.vectors.methods()
            ):
                raise NotIndexed(
                    Advice.of(
                        f"The index does not hold {each}", "command", "add it with `lookalike index --method`"
                    )
                )
        return method

    def parse_new(self, text: str) -> Method:
        """As `parse`, but the text is the owner's, and may bring a new model."""
        held = self.model_locations()
        return self._parse(self.spelling(text, lambda given: given if given in held else located(given)))

    def spelling(self, text: str, locate: Locate | None = None) -> str:
        """`text` as the index would keep it. A held model may be named by a relative path."""

        def among_held(given: str) -> str:
            held = self.model_locations()
            return absolute(given) if given not in held and absolute(given) in held else given

        return respelled(text, locate or among_held) if len(text) <= MAX_LENGTH else text

    def model_locations(self) -> set[str]:
        """The paths and names of the users' models that the index holds."""
        texts = *self.vectors.methods(), *self.vectors.tables()
        return {location for text in texts for location in locations_in(text)}

    def _parse(self, text: str) -> Method:
        learnt_on = model.embedding if (model := self.models.model()) else None
        # A notebook may register a descriptor again, and a table gets a new token with new weights.
        key = text, learnt_on, *REGISTRY.values(), *self.vectors.tables().values()
        methods = self.database.cache.methods
        if not (method := methods.get(key)):
            if len(methods) > _MAX_PARSED:
                methods.clear()
            method = methods[key] = parse(text, self.vectors.imported(), learnt_on, locate=str)
        return method

    def kept_methods(self, complain: bool = False) -> list[Method]:
        """The methods that the index keeps up to date, less those whose plug-in is not loaded."""
        methods = []
        for text in self.vectors.methods():
            try:
                methods.append(self._parse(text))
            except UsageError as error:
                if complain:
                    logging.getLogger("lookalike").warning(f"Not updating {text!r}: {error}", extra=EVERY_RUN)
        return methods

    def preferred_methods(self, learned: bool = True) -> list[Method]:
        """What a search without a method tries, in order. `learned` leads if it showed a gain."""
        methods, model = with_implied(self.kept_methods()), self.models.model()
        methods = [method for method in methods if not method.is_learned]
        if learned and model and model.is_default:
            with contextlib.suppress(UsageError):  # Its plug-in is not loaded.
                methods.insert(0, self._parse(LEARNED))
        return methods

    def shown_frames(self) -> np.ndarray:
        """By frame id, whether some file shows it."""
        return self.database.remember("shown frames", lambda: self.frames.spread(self.files.shown_contents()))

    def drop_files(self, ids: np.ndarray, purge: bool = True) -> None:
        """Drop these entries. With `purge`, all trace of them is to go, which takes a pass over the index."""
        if len(ids):
            review.forget(self.folder, (path for _, path in self.files.paths(ids)))
            self.pictures.release(ids)
            self.files.drop(ids)
            if purge:
                self.erasure_mark.touch(0o600)
                self.fields.purge_words()

    def drop_orphans(self) -> None:
        """Forget the contents that no file has any more."""
        with self.database.writing():
            if orphans := self.files.drop_orphans():
                frames = self.frames.of_contents(orphans)
                self.vectors.drop(frames)
                self.slices.drop(frames)
                self.frames.blank(frames)
                self.forget_pictures(orphans)
                review.forget(self.folder, digests=orphans.values())

    def forget_pictures(self, digests: dict[int, bytes]) -> None:
        """Delete these contents' miniatures, words, features, thumbnails and verdicts, while `writing`."""
        self.ocr.drop(digests)
        self.miniatures.drop(digests)
        inverted.forget(self.folder, self.frames.of_contents(digests))
        thumbnails.forget(self.folder, digests.values())
        verdicts.forget(self.folder, list(digests.values()))

    def refresh_arrays(self) -> None:
        """Update the derived arrays at the end of a write, so that the next filter need not read every row."""

        def read_all() -> None:
            self.files.shown()
            self.frames.tiebreaks()
            self.postings.prepare()
            self.ocr.lacking()
            for table in self.vectors.tables().values():
                self.vectors.lacking(table)
            for name in (*self.fields.names(), "folder"):
                with contextlib.suppress(UsageError):  # It has no values.
                    self.fields.values(name)
                self.database.forget()  # Or all would be in memory at once.

        derived.refresh(self.database, read_all)

    def size(self) -> int:
        """Bytes of the catalogue and its arrays. Thumbnails, which are many and only a cache, are left out."""
        total, matrices = 0, self.folder.glob("derived/matrices/*/*.bin")
        for file in (*self.folder.glob("catalogue*"), *matrices, *self.folder.glob("derived/arrays/*.bin")):
            with contextlib.suppress(FileNotFoundError):  # Another process may be rebuilding it.
                total += file.stat().st_size
        return total

    def close(self) -> None:
        self.database.close()
