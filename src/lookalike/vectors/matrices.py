"""Memory-mapped matrices derived from the catalogue, one for each descriptor or embedding that is searched.

Row i belongs to frame i. Whoever finds a matrix stale updates the shared files, if the lock is free.
If it is not, a search updates a private copy rather than wait.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import xxhash
from filelock import FileLock, Timeout

from ..catalogue import Catalogue, is_being_written
from ..catalogue.vectors import VectorTable
from ..errors import NotIndexed
from ..methods import Embedding, Learned, Single, descriptors_of, summands, with_implied
from ..methods.recipes import LEARNED
from .building import MatrixUpdate, matches_catalogue, projection_of, unlisted
from .indexes import ExactScan, VectorIndex
from .ivf import IvfIndex
from .projection import Projection
from .storage import Manifest, StoredMatrix, delete_files, stamp

_update_locks: dict[Path, threading.Lock] = {}
"""One for each matrix, so that only one of the threads that find it stale updates it."""


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: np.ndarray
    tiebreaks: np.ndarray
    """By frame id: 0 if its row is empty, or else a number from the content's hash that orders ties."""
    projection: Projection | None
    index: VectorIndex
    settled: bool
    source: tuple[Path, list[int]] | None
    """The shared file that `rows` maps, and its stamp."""


def matrix_of(catalogue: Catalogue, stage: Single | Embedding) -> Matrix:
    """The matrix of `stage` as of the catalogue's snapshot."""
    source, remembered = _Loader(catalogue, stage), catalogue.database.remembered()
    if not source.is_valid(remembered.get(source.folder)):
        with _update_locks.setdefault(source.folder, threading.Lock()):
            if not source.is_valid(remembered.get(source.folder)):
                remembered[source.folder] = source.for_search()
    return remembered[source.folder]


def derive(catalogue: Catalogue) -> None:
    """For the writer: `settle` the matrices of every kept method, so that the next search need not."""
    for method in with_implied(catalogue.kept_methods()):
        for stage in (stage for measure in method.measures for stage in summands(measure)):
            with suppress(NotIndexed):
                settle(catalogue, stage)


def settle(catalogue: Catalogue, stage: Single | Embedding) -> None:
    """For the writer: update one matrix, and refit it if its fit is not the one that a new index would have."""
    _Loader(catalogue, stage).settle()


def clear(catalogue: Catalogue, only_learned: bool = False) -> None:
    """Delete every matrix, or the one that holds labels."""
    with _lock(catalogue.folder):
        for folder in _matrices_folder(catalogue.folder).glob(f"{LEARNED}/" if only_learned else "*/"):
            delete_files(folder, keeping=set())


def _matrices_folder(index: Path) -> Path:
    return index / "derived" / "matrices"


def _lock(index: Path) -> FileLock:
    for folder in (_matrices_folder(index).parent, _matrices_folder(index)):
        folder.mkdir(mode=0o700, exist_ok=True)
    return FileLock(index / "derived.lock", mode=0o600)


def _definition(stage: Single | Embedding) -> object:
    if isinstance(stage, Single):
        return stage.descriptor.name, sorted(stage.descriptor.parameters.items()), stage.descriptor.histogram
    return [(weight, _definition(term)) for weight, term in stage.terms], stage.size, stage.whiten


class _Loader:
    """Opens one stage's matrix, updating it first if it is stale."""

    def __init__(self, catalogue: Catalogue, stage: Single | Embedding) -> None:
        self._catalogue, self._stage = catalogue, stage
        self._tables: list[VectorTable] = []
        for descriptor in descriptors_of(stage):
            if not (table := catalogue.vectors.table(descriptor)):
                raise NotIndexed(f"The index holds no {descriptor}.")
            self._tables.append(table)
        self._tokens = [table.token for table in self._tables]
        name = xxhash.xxh3_64_hexdigest(repr(_definition(stage)).encode())
        if isinstance(stage, Learned):
            model = catalogue.models.model()
            if not model or model.tables != [table.id for table in self._tables]:
                raise NotIndexed(
                    "The vectors that the labels were learnt on have changed; run `lookalike index`."
                )
            name, self._tokens = LEARNED, [*self._tokens, model.token]
        self.folder = _matrices_folder(catalogue.folder) / name

    def is_valid(self, matrix: Matrix | None) -> bool:
        if not matrix or (matrix.source and stamp(matrix.source[0]) != matrix.source[1]):
            return False
        return matrix.settled or is_being_written(self._catalogue.folder)

    def _is_current(self, stored: StoredMatrix, settle: bool) -> bool:
        manifest = stored.manifest
        return manifest.revision == self._catalogue.database.revision() and (manifest.settled or not settle)

    def _read(self) -> StoredMatrix:
        stored = StoredMatrix.read(self.folder, self._tokens)
        return stored if stored and matches_catalogue(self._catalogue, stored) else self._empty()

    def _empty(self) -> StoredMatrix:
        return StoredMatrix(self.folder, Manifest(self._tokens))

    def for_search(self) -> Matrix:
        stored, settle = self._read(), not is_being_written(self._catalogue.folder)
        with suppress(FileNotFoundError):  # A writer has just replaced it.
            if self._is_current(stored, settle) and stored.is_intact():
                return self._shared(stored)
        try:
            with _lock(self._catalogue.folder).acquire(blocking=False):
                return self._shared(self._updated(settle))
        except Timeout:
            pass
        with suppress(FileNotFoundError):
            return self._private(self._read(), settle)
        return self._private(self._empty(), settle)

    def settle(self) -> None:
        with _lock(self._catalogue.folder):
            self._updated(settle=True)

    def _updated(self, settle: bool) -> StoredMatrix:
        """The shared matrix, up to date. The caller holds the lock."""
        stored = self._read()
        if not stored.is_intact():
            stored = self._empty()
        if self._is_current(stored, settle):
            return stored
        update = MatrixUpdate(self._catalogue, self._stage, self._tables, stored, settle)
        with update.stored.open_rows() as file:
            update.write_rows(file)
            update.extend_lists(file)
        update.stored.publish()
        return update.stored

    def _shared(self, stored: StoredMatrix) -> Matrix:
        with stored.rows_file.open("rb") as file:
            return self._matrix(stored, file, (stored.rows_file, stored.manifest.stamp))

    def _private(self, stored: StoredMatrix, settle: bool) -> Matrix:
        update = MatrixUpdate(self._catalogue, self._stage, self._tables, stored, settle)
        with update.stored.copy_rows() as file:
            update.write_rows(file)
            return self._matrix(update.stored, file, None)

    def _matrix(self, stored: StoredMatrix, file: IO[bytes], source: tuple[Path, list[int]] | None) -> Matrix:
        length = self._catalogue.frames.length()
        rows, lists = stored.mapped(file, length), stored.arrays.pop("lists", None)
        index = ExactScan() if lists is None else IvfIndex(lists, rows, unlisted(stored))
        return Matrix(
            rows,
            stored.arrays["tiebreaks"][:length],
            projection_of(self._stage, stored),
            index,
            stored.manifest.settled,
            source,
        )
