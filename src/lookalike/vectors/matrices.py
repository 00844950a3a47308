"""Memory-mapped matrices derived from the catalogue, one per descriptor or embedding that is searched.

Row i belongs to content i, so all matrices line up and only ever grow. Each lives in a folder whose
manifest records the size and time of every file; anything that disagrees with it is rebuilt.
"""

import json
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import xxhash
from filelock import FileLock

from ..catalogue.vectors import Vectors, VectorTable
from ..errors import NotIndexed
from ..methods import Embedding, Single, descriptors_of
from . import ivf
from .ivf import IvfIndex
from .projection import SAMPLE_SIZE, Projection, Raw

_LAYOUT = 1
_CHUNK = 1024
_MAX_OPEN = 64


@dataclass
class Manifest:
    generation: int | None = None
    width: int = 0
    dtype: str = "float32"
    written: int = 0
    """Rows written since the start; the projection is fitted again when that has doubled."""
    fitted: int = 0
    stamps: dict[str, list[int]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: np.ndarray
    marks: np.ndarray
    """By row: 0 if it is empty, or else a number from the content's hash that breaks ties."""
    projection: Projection | None
    ivf: IvfIndex | None
    manifest: Manifest


def _stamps(folder: Path) -> dict[str, list[int]]:
    found = {file.name: file.stat() for file in folder.glob("*.bin")}
    return {name: [status.st_size, status.st_mtime_ns] for name, status in found.items()}


def _spelled_out(stage: Single | Embedding) -> object:
    if isinstance(stage, Single):
        return stage.descriptor.name, sorted(stage.descriptor.parameters.items()), stage.descriptor.histogram
    return [(weight, _spelled_out(term)) for weight, term in stage.terms], stage.size, stage.whiten


class Matrices:
    def __init__(self, folder: Path, vectors: Vectors) -> None:
        self._folder, self._vectors = folder, vectors
        self._open: dict[Path, Matrix] = {}
        self._lock = threading.Lock()

    def of(self, stage: Single | Embedding) -> Matrix:
        """The matrix of `stage`, brought up to date."""
        tables = []
        for descriptor in descriptors_of(stage):
            if not (table := self._vectors.table(descriptor)):
                raise NotIndexed(f"The index holds no {descriptor}.")
            tables.append(table)
        identity = repr((_LAYOUT, _spelled_out(stage), [table.token for table in tables]))
        folder = self._folder / xxhash.xxh3_64_hexdigest(identity.encode())
        matrix = self._open.get(folder)
        if matrix and matrix.manifest.generation == self._vectors.generation():  # noqa: SIM102
            if matrix.manifest.stamps == _stamps(folder):
                return matrix
        with self._locked():
            if len(self._open) > _MAX_OPEN:
                self._open.clear()
            matrix = self._open[folder] = _Builder(folder, stage, tables, self._vectors).current()
        return matrix

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with self._lock, FileLock(self._folder.with_suffix(".lock"), mode=0o600):
            yield

    def clear(self) -> None:
        with self._locked():
            self._open.clear()
            for folder in self._folder.iterdir():
                if (
                    folder.name != "thumbnails"
                ):  # Each carries its own checksum, and may be of an offline file.
                    shutil.rmtree(folder) if folder.is_dir() else folder.unlink()


class _Builder:
    def __init__(
        self, folder: Path, stage: Single | Embedding, tables: list[VectorTable], vectors: Vectors
    ) -> None:
        self.folder, self.stage, self.tables, self.vectors = folder, stage, tables, vectors
        self.manifest, self.marks = Manifest(), np.zeros(1, np.uint32)
        self.projection: Projection | None = None

    def current(self) -> Matrix:
        generation = self.vectors.generation()
        if not self._load():
            self._start_again()
        if self.manifest.generation != generation:
            self._extend()
            self.manifest.generation, self.manifest.stamps = generation, _stamps(self.folder)
            text = json.dumps(asdict(self.manifest))
            (self.folder / "manifest").write_text(f"{xxhash.xxh3_64_hexdigest(text.encode())} {text}")
        lists = self.folder / "lists.bin"
        found = IvfIndex(lists, self._unlisted()) if lists.exists() else None
        return Matrix(self._rows(), self.marks, self.projection, found, self.manifest)

    def _load(self) -> bool:
        """Read what is on disk; false if it cannot be trusted."""
        try:
            checksum, _, text = (self.folder / "manifest").read_bytes().partition(b" ")
        except OSError:
            return False
        if checksum != xxhash.xxh3_64_hexdigest(text).encode():
            return False
        self.manifest = Manifest(**json.loads(text))
        if self.manifest.stamps != _stamps(self.folder):
            return False
        if not self.manifest.written:
            return True
        self.marks = np.fromfile(self.folder / "marks.bin", np.uint32)
        if isinstance(self.stage, Embedding):
            with np.load(self.folder / "projection.bin") as arrays:
                self.projection = Projection(self.stage, dict(arrays))
        # A catalogue restored from a backup may have given these rows to other contents.
        return self.vectors.mark(len(self.marks) - 1) == self.marks[-1]

    def _start_again(self) -> None:
        # Unlinking leaves the old files whole for any process that still has them mapped.
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(mode=0o700, parents=True)
        self.manifest, self.marks, self.projection = Manifest(), np.zeros(1, np.uint32), None

    def _absent(self) -> np.ndarray:
        return self.vectors.covered(self.tables, len(self.marks) - 1, np.flatnonzero(self.marks == 0))

    def _raw(self, contents: np.ndarray) -> tuple[np.ndarray, Raw]:
        """The vectors of those `contents` that have not been dropped meanwhile."""
        found = {table.key: self.vectors.get(table, contents) for table in self.tables}
        for kept, _ in found.values():
            contents = contents if len(kept) == len(contents) else np.intersect1d(contents, kept)
        return contents, {
            key: rows if len(kept) == len(contents) else rows[np.isin(kept, contents)]
            for key, (kept, rows) in found.items()
        }

    def _extend(self) -> None:
        absent = self._absent()
        if not len(absent):
            return
        if (
            isinstance(self.stage, Embedding)
            and self.manifest.written + len(absent) >= 2 * self.manifest.fitted
        ):
            if self.manifest.written:
                self._start_again()
                absent = self._absent()
            self._fit(self.stage, absent)
        self.marks = np.pad(self.marks, (0, max(0, absent[-1, 0] + 1 - len(self.marks))))
        (self.folder / "rows.bin").touch()
        with (self.folder / "rows.bin").open("r+b") as file:
            for start in range(0, len(absent), _CHUNK):
                chunk = absent[start : start + _CHUNK]
                contents, raw = self._raw(chunk[:, 0])
                if not len(contents):
                    continue
                rows = self._comparable(raw)
                self.manifest.width, self.manifest.dtype = rows.shape[1], rows.dtype.name
                breaks = np.flatnonzero(np.diff(contents) > 1) + 1
                for first, run in zip(contents[[0, *breaks]], np.split(rows, breaks), strict=True):
                    file.seek(int(first) * rows[0].nbytes)
                    file.write(run.tobytes())
                self.marks[contents] = chunk[np.isin(chunk[:, 0], contents), 1]
                self.manifest.written += len(contents)
        self.marks = self.marks[: np.flatnonzero(self.marks).max(initial=0) + 1]
        (self.folder / "marks.bin").write_bytes(self.marks.tobytes())
        if self.projection and self.manifest.written >= ivf.FROM_ROWS:
            self._list()

    def _comparable(self, raw: Raw) -> np.ndarray:
        if isinstance(self.stage, Single):
            return self.stage.descriptor.comparable(raw[self.stage.descriptor.key])
        assert self.projection
        return self.projection(raw)

    def _fit(self, embedding: Embedding, covered: np.ndarray) -> None:
        # Chosen and ordered by content hash, so that neither names nor indexing order reach the fit.
        chosen = covered[np.argsort(covered[:, 1], kind="stable")[:SAMPLE_SIZE], 0]
        contents, raw = self._raw(np.sort(chosen))
        order = np.searchsorted(contents, chosen[np.isin(chosen, contents)])
        self.projection = Projection.fit(embedding, {key: rows[order] for key, rows in raw.items()})
        self.manifest.fitted = len(covered)
        with (self.folder / "projection.bin").open("wb") as file:
            np.savez(file, allow_pickle=False, **self.projection.arrays)

    def _rows(self) -> np.ndarray:
        if not self.manifest.written:
            return np.zeros((1, 0), np.float32)
        shape = len(self.marks), self.manifest.width
        return np.asarray(np.memmap(self.folder / "rows.bin", self.manifest.dtype, "r", shape=shape))

    def _unlisted(self) -> np.ndarray:
        unlisted, file = self.marks > 0, self.folder / "listed.bin"
        if file.exists():
            listed = np.fromfile(file, bool)
            unlisted[: len(listed)] &= ~listed
        return np.flatnonzero(unlisted)

    def _list(self) -> None:
        unlisted = self._unlisted()
        if len(unlisted) > ivf.MAX_UNLISTED:
            ivf.write_lists(self.folder / "lists.bin", self._rows(), unlisted, self.marks)
            (self.folder / "listed.bin").write_bytes((self.marks > 0).tobytes())
