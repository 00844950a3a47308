"""`Index`, the public object. It only delegates, and imports each room when that is first needed."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .arguments import listed
from .catalogue import Catalogue, sole_writer
from .catalogue.database import NoIndex
from .errors import LookalikeError, UsageError

if TYPE_CHECKING:
    import numpy as np

    from .clustering.clusters import Clustering
    from .duplicates.groups import Group
    from .evaluation import Evaluation
    from .exchange.parquet import Imported
    from .images import Source
    from .indexing.report import Report
    from .metadata.filters import Where
    from .progress import Progress
    from .search.browsing import Entry, Page
    from .search.examples import Region
    from .search.hits import Results

PathLike = str | os.PathLike[str]


def default_folder() -> Path:
    """LOOKALIKE_INDEX, or else one index in the user's data folder."""
    import platformdirs

    return Path(os.environ.get("LOOKALIKE_INDEX") or platformdirs.user_data_path("lookalike") / "index")


def _paths(given: PathLike | Sequence[PathLike] | None) -> list[str]:
    paths = [os.path.expanduser(path) for path in listed(given)]
    if "" in paths:
        raise UsageError('An empty path names nothing; write "." for the current folder.')
    return paths


class Index:
    """A searchable collection of images, kept in `folder`. The first `add` creates it.

    One `Index` may be used from several threads, and several processes may open the same folder.
    """

    def __init__(self, folder: PathLike | None = None) -> None:
        self.folder = Path(os.path.realpath(os.path.expanduser(folder or default_folder())))
        self._opened: Catalogue | None = None
        self._opening = threading.Lock()
        self._existing()

    def _existing(self) -> Catalogue | None:
        try:
            return self._open()
        except NoIndex:
            return None

    def _open(self, create: bool = False) -> Catalogue:
        with self._opening:
            self._opened = self._opened or Catalogue(self.folder, create)
            return self._opened

    @contextmanager
    def _reading(self) -> Iterator[Catalogue]:
        yield self._open()

    @contextmanager
    def _writing(self, create: bool = False) -> Iterator[Catalogue]:
        if not create:
            self._open()
        try:
            with sole_writer(self.folder):
                yield self._open(create)
        except OSError as error:
            raise LookalikeError(
                f"Cannot write the index at {self.folder}: {error.strerror or error}."
            ) from error

    def close(self) -> None:
        with self._opening:
            if self._opened:
                self._opened.close()
            self._opened = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return catalogue.files.counts()[0] if (catalogue := self._existing()) else 0

    def add(
        self,
        folders: PathLike | Sequence[PathLike] | None = None,
        method: str | Sequence[str] | None = None,
        *,
        metadata: PathLike | None = None,
        key: str | None = None,
        columns: Sequence[str] | None = None,
        text_columns: Sequence[str] | None = None,
        workers: int | None = None,
        exclude: str | Sequence[str] | None = None,
        prune: bool = False,
        ray: str | None = None,
        progress: Progress | None = None,
    ) -> Report:
        """Index what is new or changed in `folders`; with none, in all that were added before.

        method: computed for every image and kept up to date from then on. A new index defaults to `neural`.
        metadata: a CSV, TSV or xlsx table. `key` is its column that names images, `columns` those to load,
            and `text_columns` those to search as text; each is found by itself if not given.
        workers: processes to use; by default one a core.
        exclude: glob patterns to leave out. They are remembered; "" forgets the earlier ones.
        prune: drop the entries of missing files, and of offline folders among `folders`.
        ray: the address of a Ray cluster to describe the images on.
        progress: called with a step's name, how much of it is done, and its total or None.
        """
        from .indexing.job import Job, TableOptions

        job = Job(
            [os.path.realpath(path) for path in _paths(folders)],
            listed(method),
            list(map(os.fspath, listed(exclude))),
            prune,
            workers,
            ray,
            TableOptions(Path(metadata).expanduser(), key, columns, text_columns) if metadata else None,
        )
        job.check(self.folder, self._existing() if job.folders else self._open())
        with self._writing(create=True) as catalogue:
            return job.run(catalogue, progress)

    def search(
        self,
        images: Source | int | Sequence[Source | int] | None = None,
        k: int = 10,
        *,
        method: str | None = None,
        distance: str | None = None,
        unlike: Source | int | Sequence[Source | int] | None = None,
        text: str | None = None,
        where: Where | None = None,
        region: Region | None = None,
        any_orientation: bool = False,
        cutoff: float | None = None,
        group_by: str | None = None,
        exclude_same: str | None = None,
        explain: bool = False,
        exact: bool = False,
        synonyms: PathLike | None = None,
    ) -> Results:
        """The `k` images most like `images`: a path, bytes, array, PIL image, hit or hit's id, or a list of them.

        method: by default the best that the index holds. `distance` replaces a lone descriptor's.
        unlike: examples of what is not wanted.
        text: words to find in captions, and in the pictures where `siglip` is indexed. `synonyms` is a
            file of terms that mean the same, one group a line.
        where: conditions such as "modality=CT" and "date>=2024-03", or a mapping of fields to values.
        region: (x, y, width, height) of the part of the first image to search with.
        any_orientation: also match mirrored and turned copies of the first image.
        cutoff: the largest first-stage distance to accept.
        group_by: give only the best hit for each value of this field.
        exclude_same: leave out images that share the query's value of this field.
        explain: fill in each hit's `contributions`.
        exact: scan every image, even in a collection large enough for FAISS.
        """
        from .search.request import Request, Search

        request = Request(
            images=listed(images),
            k=k,
            method=method,
            distance=distance,
            unlike=listed(unlike),
            text=text,
            where=where,
            region=None if region is None else tuple(round(side) for side in region),  # type: ignore[arg-type]
            any_orientation=any_orientation,
            cutoff=cutoff,
            group_by=group_by,
            exclude_same=exclude_same,
            explain=explain,
            exact=exact,
            synonyms=Path(synonyms) if synonyms else None,
        )
        return Search(self._open(), request).results()

    def remove(
        self, paths: PathLike | Sequence[PathLike] | None = None, *, method: str | Sequence[str] | None = None
    ) -> int:
        """Drop the entries of these files and folders, and say how many there were. No file is touched.

        method: stop keeping this method, and drop the vectors that only it needs.
        """
        from .indexing.upkeep import drop_methods, remove

        with self._writing() as catalogue:
            if method:
                drop_methods(catalogue, listed(method))
            return remove(catalogue, _paths(paths))

    def info(self) -> dict[str, Any]:
        """What the index holds: `images`, `missing`, `folders`, `methods`, `fields` and more."""
        from .search.overview import overview

        return overview(self._open())

    def check(self) -> None:
        """Verify the catalogue, raising `LookalikeError` if it is damaged, and rebuild all that is derived."""
        from .indexing.upkeep import check

        with self._writing() as catalogue:
            check(catalogue)

    def describe(self, image: Source, method: str) -> np.ndarray:
        """Like `lookalike.describe`, and also for embeddings, which are fitted to this collection."""
        from .pictures.comparing import vector_of

        return vector_of(image, method, self._existing())

    def compare(
        self,
        first: Source,
        second: Source,
        method: str | Sequence[str] | None = None,
        *,
        distance: str | None = None,
    ) -> dict[str, Any]:
        """`mse`, `rmse`, `psnr` and `image_fidelity` of the grey pictures, and the methods' `distances`.

        Only sums and embeddings need the index to exist.
        """
        from .pictures.comparing import compare

        return compare(first, second, listed(method), distance, self._existing())

    def field(self, name: str) -> str:
        """The spelling of a field in hits' metadata; raises `UsageError` if no image has it."""
        from .catalogue.fields import field_name

        self._open().fields.column(name)
        return field_name(name)

    def check_output(self, path: PathLike, inputs: Sequence[PathLike] = ()) -> None:
        """Refuse to write a result over one of `inputs` or over an indexed image."""
        target = os.path.realpath(path)
        indexed = (
            (catalogue := self._existing()) and catalogue.files.by_paths([target]) and os.path.exists(target)
        )
        if indexed or target in map(os.path.realpath, inputs):
            raise UsageError(f"Writing {path} would destroy one of your files; choose another name.")

    def evaluate(self, method: str | Sequence[str] | None = None, **options: Any) -> Evaluation:
        """Precision, recall and more for each method, with every image as a query.

        The options are those of `lookalike evaluate`, such as `labels`, `exclude_same`, `count_query` and
        `k`; `lookalike.analysis.evaluation.Options` explains them all.
        """
        from .evaluation import evaluate

        return evaluate(self._open(), listed(method), **options)

    def duplicates(
        self, *, method: str | None = None, where: Where | None = None, progress: Progress | None = None
    ) -> list[Group]:
        """Groups of identical files and edited copies, each with its best copy first."""
        from .duplicates.groups import find_duplicates

        return find_duplicates(self._open(), method=method, where=where, progress=progress)

    def cluster(
        self,
        clusters: int | None = None,
        *,
        algorithm: str = "kmeans",
        method: str | None = None,
        where: Where | None = None,
    ) -> Clustering:
        """The images in `clusters` groups, by "kmeans" or "agglomerative"; by default in as many as fit best."""
        from .clustering.clusters import find_clusters

        return find_clusters(self._open(), clusters, algorithm=algorithm, method=method, where=where)

    def browse(
        self,
        *,
        where: Where | None = None,
        ids: Sequence[int] | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> Page:
        """A page of the images that meet `where`, in the order of their paths or of `ids`."""
        from .search.browsing import browse

        return browse(self._open(), where=where, ids=ids, offset=offset, limit=limit)

    def image(self, id: int) -> Entry:
        """One indexed image, with the ids of the others in its series, case and study."""
        from .search.browsing import image

        return image(self._open(), int(id))

    def values(self, field: str, *, containing: str = "", limit: int = 50) -> dict[Any, int]:
        """The commonest values of a field, or of `folder`, and how many images have each."""
        from .search.browsing import values

        return values(self._open(), field, containing=containing, limit=limit)

    def thumbnail(self, id: int | bytes, *, large: bool = False) -> bytes:
        """A JPEG of an indexed image, or of a picture's bytes: 400 pixels a side, or 2,000 if `large`."""
        from .search.browsing import thumbnail

        return thumbnail(self._open(), id if isinstance(id, bytes) else int(id), large=large)

    def export(self, file: PathLike, method: str | Sequence[str] | None = None) -> int:
        """Write each image's path, metadata and vectors (by default of every method) to a Parquet file."""
        from .exchange.parquet import export

        self.check_output(file)
        return export(self._open(), Path(file), listed(method))

    def import_vectors(
        self, file: PathLike, name: str, *, column: str | None = None, distance: str = "cosine"
    ) -> Imported:
        """Make the vectors in a Parquet file, whose `path` column names indexed images, the descriptor `name`."""
        from .exchange.parquet import import_vectors

        with self._writing() as catalogue:
            return import_vectors(catalogue, Path(file), name, column, distance)
