"""Memory-mapped matrices derived from the catalogue, one for each descriptor or embedding that is searched.

Row i belongs to frame i. Whoever finds a matrix stale updates the shared files, if the lock is free.
If it is not, a search updates a private copy rather than wait. A few pictures that were put need neither.
"""

import threading
from contextlib import suppress
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from ..advice import Advice
from ..catalogue import Catalogue, is_being_written
from ..catalogue.access import is_held
from ..catalogue.derived import removed_since
from ..catalogue.vectors import VectorTable
from ..errors import NotIndexed
from ..methods import Embedding, Learned, Single, descriptors_of, summands, with_implied
from ..methods.recipes import LEARNED
from .building import MAX_SPARE, MatrixUpdate, matches_catalogue
from .erasing import erase_rows
from .opened import Matrix, OpenMatrix
from .storage import Manifest, StoredMatrix, delete_files, stamp

_DRIFT_DURING_A_RUN = 0.5
_DRIFT_WITH_PUTS = 0.3
"""Whoever puts pictures refits long before that."""
_MAX_OWN_ROWS = 2048
"""A new process takes under a tenth of a second over so many."""

_update_locks: dict[Path, threading.Lock] = {}
"""One for each matrix, so that only one of the threads that find it stale updates it."""


def matrix_of(catalogue: Catalogue, stage: Single | Embedding) -> Matrix:
    """The matrix of `stage` as of the catalogue's snapshot."""
    source, remembered = _Loader(catalogue, stage), catalogue.database.remembered()
    if not source.is_valid(remembered.get(source.folder)):
        with _update_locks.setdefault(source.folder, threading.Lock()):
            if not source.is_valid(remembered.get(source.folder)):
                remembered[source.folder] = source.for_search()
    return remembered[source.folder]


def derive(catalogue: Catalogue, tolerance: float = 0) -> None:
    """`settle` the matrices of every kept method, so that the next search need not."""
    for method in with_implied(catalogue.kept_methods()):
        for stage in (stage for measure in method.measures for stage in summands(measure)):
            with suppress(NotIndexed):
                settle(catalogue, stage, tolerance)


def settle(catalogue: Catalogue, stage: Single | Embedding, tolerance: float = 0) -> None:
    """Update one matrix. Refit it if its fit has drifted further than `tolerance` from a new index's."""
    _Loader(catalogue, stage).settle(tolerance)


def erase(catalogue: Catalogue) -> None:
    """For the writer: take the pictures that were dropped out of every matrix."""
    frames = catalogue.frames.dropped()
    with _lock(catalogue.folder):
        for folder in _matrices_folder(catalogue.folder).glob("*/"):
            erase_rows(folder, frames)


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
                    Advice.of("The vectors that the labels were learnt on have changed", "index")
                )
            name, self._tokens = LEARNED, [*self._tokens, model.token]
        self.folder = _matrices_folder(catalogue.folder) / name

    def _tolerance(self) -> float:
        """The drift that a search puts up with."""
        if self._catalogue.pictures.any():
            return _DRIFT_WITH_PUTS
        return _DRIFT_DURING_A_RUN if is_being_written(self._catalogue.folder) else 0

    def is_valid(self, matrix: Matrix | None) -> bool:
        if not matrix or (matrix.source and stamp(matrix.source[0]) != matrix.source[1]):
            return False
        return not matrix.drift or matrix.drift <= self._tolerance()

    def _is_current(self, manifest: Manifest, tolerance: float) -> bool:
        return manifest.revision == self._catalogue.database.revision() and manifest.drift <= tolerance

    def _read(self) -> StoredMatrix:
        stored = StoredMatrix.read(self.folder, self._tokens)
        is_ours = stored and matches_catalogue(self._catalogue, stored.arrays["tiebreaks"])
        return stored if stored and is_ours else self._empty()

    def _empty(self) -> StoredMatrix:
        return StoredMatrix(self.folder, Manifest(self._tokens))

    def for_search(self) -> Matrix:
        tolerance, opened = self._tolerance(), self._opened()
        if opened and (matrix := self._extended(opened, _MAX_OWN_ROWS)) and matrix.drift <= tolerance:
            return matrix
        with suppress(Timeout), _lock(self._catalogue.folder).acquire(blocking=False):
            if not removed_since(self._catalogue.database):
                return self._shared(self._open(self._updated(tolerance)))
        if opened and (matrix := self._extended(opened, MAX_SPARE)) and matrix.drift <= _DRIFT_DURING_A_RUN:
            return matrix
        with suppress(FileNotFoundError):
            return self._private(self._read(), tolerance)
        return self._private(self._empty(), tolerance)

    def _opened(self) -> OpenMatrix | None:
        """The shared matrix as it is, stale or not. It is loaded only if this process has an older one."""
        catalogue, manifest = self._catalogue, Manifest.read(self.folder)
        if not manifest or manifest.tokens != self._tokens:
            return None
        if manifest.revision != catalogue.database.revision() and not manifest.spare:
            return None
        # The lock's holder changes the stamp as it fills empty rows.
        if stamp(self.folder / manifest.rows) != manifest.stamp and not is_held(_lock(catalogue.folder)):
            return None
        held = catalogue.database.cache.matrices.get(self.folder)
        if held and held.manifest == manifest and matches_catalogue(catalogue, held.tiebreaks, last=32):
            return held
        with suppress(FileNotFoundError):  # A writer has just replaced it.
            if (stored := self._read()).arrays:
                return self._open(stored)
        return None

    def _open(self, stored: StoredMatrix) -> OpenMatrix:
        held = self._catalogue.database.cache.matrices
        for folder, each in list(held.items()):
            if folder == self.folder or not each.rows_file.exists():
                held.pop(folder, None)
        with stored.rows_file.open("rb") as file:
            opened = OpenMatrix(self._stage, stored, file)
        if stored.manifest.spare:
            held[self.folder] = opened
        return opened

    def _extended(self, opened: OpenMatrix, most: int) -> Matrix | None:
        is_current = opened.manifest.revision == self._catalogue.database.revision()
        if is_current or opened.extend(self._catalogue, self._tables, most):
            return self._shared(opened)
        return None

    def _shared(self, opened: OpenMatrix) -> Matrix:
        return opened.matrix(self._catalogue.frames.length(), (opened.rows_file, opened.manifest.stamp))

    def settle(self, tolerance: float) -> None:
        with _lock(self._catalogue.folder):
            if not removed_since(self._catalogue.database):
                self._updated(tolerance)

    def _updated(self, tolerance: float) -> StoredMatrix:
        """The shared matrix, up to date. The caller holds the lock."""
        stored = self._read()
        if not stored.is_intact():
            stored = self._empty()
        if self._is_current(stored.manifest, tolerance):
            return stored
        update = MatrixUpdate(self._catalogue, self._stage, self._tables, stored, tolerance)
        with update.stored.open_rows() as file:
            update.write_rows(file)
            update.extend_lists(file)
        update.stored.publish()
        return update.stored

    def _private(self, stored: StoredMatrix, tolerance: float) -> Matrix:
        update = MatrixUpdate(self._catalogue, self._stage, self._tables, stored, tolerance)
        with update.stored.copy_rows() as file:
            update.write_rows(file)
            return OpenMatrix(self._stage, update.stored, file).matrix(self._catalogue.frames.length(), None)
