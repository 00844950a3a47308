"""`Index`, the public object. It only delegates, and imports each package when that is first needed."""

from __future__ import annotations

import logging
import numbers
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .advice import Advice
from .arguments import listed, listed_paths
from .catalogue import Catalogue, NoIndex, Snapshots, default_folder, review, sole_writer
from .catalogue.shards import Layout
from .disk import PathLike
from .errors import DamagedIndex, LookalikeError, UsageError, require
from .progress import Progress, log_notes, no_progress

if TYPE_CHECKING:
    import numpy as np

    from .audit.results import Audit
    from .clustering.clusters import Clustering
    from .clustering.map import Map
    from .clustering.subset import Subset
    from .collection.entries import Entry
    from .collection.lists import PictureList
    from .collection.pages import Page
    from .collection.vectors import Vectors
    from .duplicates import Choices, Duplicates, Group, Lookup, Moves
    from .evaluation import Evaluation
    from .exchange.parquet import Imported
    from .identify.results import Identifications
    from .images import GivenWindow, Source
    from .indexing.corrections import Corrections
    from .indexing.job import Job
    from .indexing.report import Report
    from .joined.joined import Joined
    from .keyed.refitting import Refitter
    from .learning.labelling import Suggestions
    from .learning.learn import Lesson
    from .metadata.filters import Where
    from .search.colours import Colours
    from .search.each import Answers
    from .search.query import Image, Query
    from .search.results import Results

Paths = PathLike | Sequence[PathLike] | None
Methods = str | Sequence[str] | None


class Index:
    """A searchable collection of images. The first `add` or `put` creates it.

    One `Index` may be used from several threads, and several processes may open the same folder. Each call that
    reads sees the index as it was at one moment, and none waits for a call that writes.

    Parameters
    ----------
    folder : path or list of paths, optional
        Where it is kept; by default LOOKALIKE_INDEX, or else a folder in the user's data folder. Several are
        searched, listed and browsed as one. The calls that need one index then raise `UsageError`.
    partial : bool
        Of several indexes or shards, leave out any that is away, with a note. Otherwise that raises `IndexAway`.

    Attributes
    ----------
    folders : list of Path
        `folder` is the first.

    Examples
    --------
    >>> with lookalike.Index("new.index") as new:
    ...     new.add("photos/birds", "classic").added, len(new)
    (6, 6)
    >>> with lookalike.Index(["new.index", index.folder]) as both:
    ...     len(both.search("query.jpg", k=100))
    19
    """

    def __init__(self, folder: Paths = None, *, partial: bool = False) -> None:
        require(not isinstance(folder, list | tuple) or bool(folder), "Give at least one index.")
        named = listed_paths(folder or default_folder())
        self.folders = list(dict.fromkeys(Path(os.path.realpath(each)) for each in named))
        self.folder, self.partial = self.folders[0], partial
        self._joined: Joined | None = None
        self._join()
        self._snapshots = Snapshots(self.folder)
        self._turn = threading.Lock()
        """Threads that write queue for it, as they would have to poll the folder's lock."""
        self._refitter: Refitter | None = None
        # An index that cannot be used is refused at once, but a damaged one can still `undo`.
        with suppress(DamagedIndex), self._reading_if_any():
            pass

    @property
    def shards(self) -> int:
        """How many shards its folders have; 0 if they are ordinary indexes."""
        return sum(len(layout.nodes) for layout in map(Layout.read, self.folders) if layout)

    def _join(self) -> None:
        if not self._joined and (self.folders[1:] or self.shards):
            from .joined.joined import Joined

            self._joined = Joined(self.folders, self.partial)

    def _refuse_several(self) -> None:
        require(not self.folders[1:], "This works on one index at a time, and several were given.")

    def _require_one(self) -> None:
        self._refuse_several()
        if self._joined:
            remedy = "each is an ordinary index, so run it on their nodes, with /shard-1 and so on added to --index"
            raise UsageError(Advice.of("This works on one shard at a time", "command", remedy))

    def _reading(self) -> AbstractContextManager[Catalogue]:
        self._require_one()
        return self._snapshots.take()

    @contextmanager
    def _reading_if_any(self) -> Iterator[Catalogue | None]:
        with ExitStack() as stack:
            try:
                catalogue = None if self._joined else stack.enter_context(self._reading())
            except NoIndex:
                catalogue = None
            yield catalogue

    @contextmanager
    def _in_turn(self, writer: AbstractContextManager[Catalogue]) -> Iterator[Catalogue]:
        self._require_one()
        try:
            with self._turn, writer as catalogue:
                yield catalogue
        except OSError as error:
            raise LookalikeError(
                f"Cannot write the index at {self.folder}: {error.strerror or error}."
            ) from error

    @contextmanager
    def _writing(self, create: bool = False) -> Iterator[Catalogue]:
        with self._reading_if_any() if create else self._reading():
            pass
        with self._in_turn(sole_writer(self.folder, create)) as catalogue:
            yield catalogue
            if erasing := catalogue.erasure_mark.exists():
                from .indexing.upkeep import scrub

                scrub(catalogue)
            if catalogue.models.request():
                from .learning.learn import keep_up

                keep_up(catalogue)
            catalogue.refresh_arrays()
            if erasing:
                catalogue.database.vacuum(only_if_small=True)
                if self._snapshots.empty_log(catalogue):
                    catalogue.erasure_mark.unlink()

    @contextmanager
    def _putting(self) -> Iterator[Catalogue]:
        from .keyed.refitting import Refitter

        with self._in_turn(self._snapshots.take_for_writing()) as catalogue:
            self._refitter = self._refitter or Refitter(self._reading, self._writing)
            before = catalogue.frames.length()
            yield catalogue
            self._refitter.follow(catalogue, before)

    def close(self) -> None:
        """Let go of the index's files, as the end of a `with` block does. A later call opens them again.

        It waits for any refit that `put` has started.

        Examples
        --------
        >>> index.close()
        """
        if self._refitter:
            self._refitter.wait()
        if self._joined:
            self._joined.close()
        self._snapshots.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        if self._joined:
            return self._joined.count()
        with self._reading_if_any() as catalogue:
            return catalogue.files.counts()[0] if catalogue else 0

    def add(
        self,
        folders: Paths = None,
        method: Methods = None,
        *,
        paths: Paths = None,
        archives: bool | None = None,
        words: bool = False,
        ocr: bool = False,
        metadata: PathLike | None = None,
        key: str | None = None,
        columns: Sequence[str] | None = None,
        text_columns: Sequence[str] | None = None,
        workers: int | None = None,
        exclude: str | Sequence[str] | None = None,
        prune: bool = False,
        drop_corrections: bool = False,
        ray: str | None = None,
        shards: int | None = None,
        device: str | None = None,
        progress: Progress | None = None,
    ) -> Report:
        """Index what is new or changed.

        Parameters
        ----------
        folders : path or list of paths, optional
            Folders, zip, tar and Parquet files, or URLs such as "s3://bucket/prefix". By default all that were
            added before.
        paths : list of paths, optional
            Single files to index without the rest of their folders. One that is not there is skipped.
        archives : bool, optional
            Whether to read the zip, tar and Parquet files in these folders. It is remembered, and at first off.
        method : str or list of str, optional
            Computed for every image, and kept up to date from then on. A new index defaults to "neural".
            If its model cannot be had, all else is indexed and `ModelUnavailable` is raised.
        words : bool
            Also keep "siglip", so that words find what the pictures show. It downloads 813 MB once.
        ocr : bool
            From now on, read the words that stand in pictures, for `text` to find. It needs the ocr extra.
        metadata : path, optional
            A table (CSV, TSV, xlsx, JSON Lines or Parquet), a COCO file or YOLO's `data.yaml`.
        key : str, optional
            The table's column that names images; by default it is found.
        columns, text_columns : list of str, optional
            The table's columns to load, and those to search as text.
        workers : int, optional
            Processes to use; by default one a core.
        exclude : str or list of str, optional
            Names or glob patterns to leave out. They are remembered; "" forgets the earlier ones.
        prune : bool
            Drop the entries of missing files, and of offline folders among `folders`.
        drop_corrections : bool
            Without it, `prune` leaves the entries whose corrected labels would be lost, and the report lists those.
        ray : str, optional
            The address of a Ray cluster to describe the images on.
        shards : int, optional
            With `ray`: make a new index of so many shards, which lie on the disks of the cluster's nodes.
        device : "cuda", "cuda:N", "mps" or "cpu", optional
            Where torch runs the networks, in batches. It needs the torch extra.
        progress : callable, optional
            Called with a step's name, how much of it is done, and its total or None.

        Returns
        -------
        Report

        Examples
        --------
        >>> report = index.add("photos", method="cld")
        >>> report.added, report.unchanged
        (0, 19)
        """
        from .indexing.job import Job
        from .metadata.tables import TableOptions

        job = Job(
            folders=listed_paths(folders),
            paths=None if paths is None else listed_paths(paths),
            archives=archives,
            methods=listed(method),
            words=words,
            ocr=ocr,
            table=TableOptions(os.path.expanduser(metadata), key, columns, text_columns)
            if metadata
            else None,
            workers=workers,
            exclude=list(map(os.fspath, listed(exclude))),
            prune=prune,
            drop_corrections=drop_corrections,
            ray=ray,
            device=device,
        )
        if shards is None and not self.shards:
            return self._run(job, progress)
        from .joined.writing import add_to_shards

        self._refuse_several()
        with self._turn:
            try:
                return add_to_shards(self.folder, shards, job, _run_on, progress or no_progress)
            finally:
                self._join()

    def _run(self, job: Job, progress: Progress | None) -> Report:
        self._require_one()
        may_create = job.folders or job.methods or job.paths is not None
        with self._reading_if_any() if may_create else self._reading() as catalogue:
            job.check(self.folder, catalogue)
        with self._writing(create=True) as catalogue:
            return job.run(catalogue, progress)

    def watch(
        self,
        folders: Paths = None,
        method: Methods = None,
        *,
        paths: Paths = None,
        archives: bool | None = None,
        words: bool = False,
        ocr: bool = False,
        metadata: PathLike | None = None,
        key: str | None = None,
        columns: Sequence[str] | None = None,
        text_columns: Sequence[str] | None = None,
        workers: int | None = None,
        exclude: str | Sequence[str] | None = None,
        prune: bool = False,
        drop_corrections: bool = False,
        ray: str | None = None,
        device: str | None = None,
        progress: Progress | None = None,
        stop: threading.Event | None = None,
    ) -> Iterator[Report]:
        """Like `add`, and again whenever files change. A file that is still being copied waits until it is whole.

        Parameters
        ----------
        folders, method, paths, archives, words, ocr, metadata, key, columns, text_columns : optional
        workers, exclude, prune, drop_corrections, ray, device, progress : optional
            As for `add`. Each run ends with the step "Watching", whether or not it found anything.
        stop : threading.Event, optional
            Ends the iteration.

        Returns
        -------
        iterator of Report
            One for the first run, and one for each later run that finds something.

        Examples
        --------
        >>> next(index.watch()).unchanged
        19
        """
        from .indexing.job import Job
        from .indexing.watch import watch
        from .metadata.tables import TableOptions

        job = Job(
            folders=listed_paths(folders),
            paths=None if paths is None else listed_paths(paths),
            archives=archives,
            methods=listed(method),
            words=words,
            ocr=ocr,
            table=TableOptions(os.path.expanduser(metadata), key, columns, text_columns)
            if metadata
            else None,
            workers=workers,
            exclude=list(map(os.fspath, listed(exclude))),
            prune=prune,
            drop_corrections=drop_corrections,
            ray=ray,
            device=device,
        )
        self._require_one()
        return watch(self.folder, job, self._run, progress, stop)

    def put(self, key: str, image: Source, fields: Mapping[str, Any] | None = None) -> bool:
        """Keep a picture in the index under your own key. Once this returns, searches find it and a crash spares it.

        Parameters
        ----------
        key : str
            Any text of 1 to 1,000 characters. Putting it again replaces the picture and the fields.
        image : path, bytes, array or PIL image
            The index keeps its own copy. A new index describes it by "neural", unless `add(method=...)` came first.
        fields : dict, optional
            Text, numbers, dates and lists of them, for `where`, `text` and the hits' `metadata`.

        Returns
        -------
        bool
            Whether the key is new.

        Examples
        --------
        >>> index.put("sku-1", "query.jpg", {"price": 12})
        True
        >>> index.search("query.jpg", where="price<20")[0].key
        'sku-1'
        """
        from .keyed.putting import put

        with self._putting() as catalogue:
            return put(catalogue, key, image, fields)

    def put_many(self, triples: Iterable[Sequence[Any]], *, progress: Progress | None = None) -> Report:
        """As `put`, for any number of pictures, on all cores.

        Parameters
        ----------
        triples : iterable of (key, image, fields) or (key, image)
            It is read as the work goes on. Of two with one key, the later stays.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Report
            `added` counts new keys, and `updated` and `unchanged` those that had another picture or this one.
            Each that cannot be put is in `skipped`, with its key as the `path`.

        Examples
        --------
        >>> report = index.put_many([("sku-1", "query.jpg", {"price": 12}), ("sku-2", b"no picture", None)])
        >>> report.added, [skip.path for skip in report.skipped]
        (1, ['sku-2'])
        """
        from .keyed.putting import put_many

        require(isinstance(triples, Iterable), "Give (key, image, fields) for each picture.")
        with self._putting() as catalogue:
            return put_many(catalogue, triples, progress or no_progress)

    def get(self, key: str) -> Entry | None:
        """The picture that was put under a key, as `image` gives it; None if there is none.

        Parameters
        ----------
        key : str

        Returns
        -------
        Entry or None

        Examples
        --------
        >>> _ = index.put("sku-1", "query.jpg", {"price": 12})
        >>> index.get("sku-1").metadata["price"], index.get("sku-2")
        (12, None)
        """
        from .collection.entries import image
        from .keyed.keys import file_of

        if self._joined:
            return self._joined.get(key)
        with self._reading_if_any() as catalogue:
            return (
                image(catalogue, file.id, None) if catalogue and (file := file_of(catalogue, key)) else None
            )

    def delete(self, key: str | Iterable[str]) -> int:
        """Erase keyed pictures from the index, with their keys, fields and corrected labels.

        Parameters
        ----------
        key : str or iterable of str
            Several at once take hardly longer than one. A key that the index lacks is passed over.

        Returns
        -------
        int
            How many there were.

        Examples
        --------
        >>> _ = index.put("sku-1", "query.jpg")
        >>> index.delete(["sku-1", "sku-2"])
        1
        """
        from .indexing.upkeep import delete
        from .keyed.keys import checked_path

        paths = list(map(checked_path, [key] if key is None else listed(key)))
        with self._writing() as catalogue:
            return delete(catalogue, paths)

    def search(
        self,
        images: Query | Image | Sequence[Image] = None,
        k: int | None = None,
        *,
        method: str | None = None,
        distance: str | None = None,
        unlike: Image | Sequence[Image] = None,
        vector: Any = None,
        text: str | None = None,
        colour: Colours | None = None,
        synonyms: PathLike | Sequence[str] | None = None,
        where: Where | None = None,
        region: Sequence[float] | None = None,
        any_orientation: bool | None = None,
        cutoff: float | None = None,
        group_by: str | None = None,
        exclude_same: str | None = None,
        explain: bool | None = None,
        exact: bool | None = None,
        every_slice: bool | None = None,
        window: GivenWindow = None,
    ) -> Results:
        """Find the images most like some pictures, vectors, words or colours.

        Parameters
        ----------
        images : image, list of images, or Query
            A path, bytes, an array of pixels, a PIL image, a hit, a hit's id or a `Frame`. Several make one
            query, as does a folder. A row of floats is taken as `vector`. Beside a `Query`, each keyword that
            is not None replaces its field.
        k : int, optional
            How many hits; by default 10.
        method, distance, unlike, vector, text, colour, synonyms, where, region : optional
        any_orientation, cutoff, group_by, exclude_same, explain, exact, every_slice, window : optional
            See `Query`.

        Returns
        -------
        Results
            A list of `Hit`, best first.

        Examples
        --------
        >>> hits = index.search("query.jpg", k=3)
        >>> [hit.metadata["species"] for hit in hits]
        ['birds', 'birds', 'birds']
        >>> index.search(index.describe("query.jpg", "classic"), k=3) == hits
        True
        """
        from .search.pipeline import search
        from .search.query import query_from

        query = query_from(
            images,
            k=k,
            method=method,
            distance=distance,
            unlike=unlike,
            vector=vector,
            text=text,
            colour=colour,
            synonyms=synonyms,
            where=where,
            region=region,
            any_orientation=any_orientation,
            cutoff=cutoff,
            group_by=group_by,
            exclude_same=exclude_same,
            explain=explain,
            exact=exact,
            every_slice=every_slice,
            window=window,
        )
        if self._joined:
            return self._joined.search(query)
        with self._reading() as catalogue:
            return search(catalogue, query)

    def search_each(
        self,
        images: Query | Image | Sequence[Image],
        k: int | None = None,
        *,
        method: str | None = None,
        distance: str | None = None,
        unlike: Image | Sequence[Image] = None,
        text: str | None = None,
        colour: Colours | None = None,
        synonyms: PathLike | Sequence[str] | None = None,
        where: Where | None = None,
        region: Sequence[float] | None = None,
        any_orientation: bool | None = None,
        cutoff: float | None = None,
        group_by: str | None = None,
        exclude_same: str | None = None,
        explain: bool | None = None,
        exact: bool | None = None,
        every_slice: bool | None = None,
        window: GivenWindow = None,
        progress: Progress | None = None,
    ) -> Answers:
        """Search with each of any number of pictures by itself, on all cores.

        Parameters
        ----------
        images : image, folder, list of them, or Query
            A folder stands for all the pictures beneath it, in the order of their paths.
        k, method, distance, unlike, text, colour, synonyms, where, region : optional
        any_orientation, cutoff, group_by, exclude_same, explain, exact, every_slice, window : optional
            See `Query`. They apply to every search.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Answers
            An iterator of `Answer`, in order. A picture that cannot be read is named in its `skipped`.

        Examples
        --------
        >>> for answer in index.search_each("photos/boats", k=1):
        ...     assert answer.hits[0].path == os.path.realpath(answer.query)
        """
        from .search.each import Answers, searcher_of
        from .search.query import query_from

        query = query_from(
            images,
            k=k,
            method=method,
            distance=distance,
            unlike=unlike,
            text=text,
            colour=colour,
            synonyms=synonyms,
            where=where,
            region=region,
            any_orientation=any_orientation,
            cutoff=cutoff,
            group_by=group_by,
            exclude_same=exclude_same,
            explain=explain,
            exact=exact,
            every_slice=every_slice,
            window=window,
        )
        searcher = self._joined.searcher(query) if self._joined else searcher_of(self._reading(), query)
        return Answers(searcher, query, progress or no_progress)

    def vectors(
        self,
        method: str | None = None,
        *,
        where: Where | None = None,
        frames: bool = False,
        fitted: bool = False,
    ) -> Vectors:
        """The collection's vectors, as a NumPy array with each row's path.

        A row depends only on its picture, and `search` takes it whatever becomes of the collection. Slices that
        hold their key slice's network vector are left out.

        Parameters
        ----------
        method : str, optional
            The vectors are those of its first stage; by default of the best that the index holds.
        where : optional
            Conditions, as in `Query`.
        frames : bool
            Give a row for every kept frame, and not only for each file's cover.
        fitted : bool
            Give an embedding's short vectors, as fitted to the collection. They compare only with each other.

        Returns
        -------
        Vectors

        Examples
        --------
        >>> vectors = index.vectors("cedd")
        >>> vectors.array.shape
        (19, 144)
        >>> index.search(vector=vectors[3], method="cedd")[0].path == vectors.paths[3]
        True
        """
        from .collection.vectors import collection_vectors

        with self._reading() as catalogue:
            return collection_vectors(catalogue, method, where, frames, fitted)

    def remove(self, paths: Paths = None, *, method: Methods = None, drop_corrections: bool = False) -> int:
        """Drop entries or methods from the index. No file is touched.

        Parameters
        ----------
        paths : path or list of paths, optional
            Indexed files and folders, and loaded tables. Removing an indexed folder leaves what another covers.
        method : str or list of str, optional
            Stop keeping this method, and drop the vectors that only it needs. "ocr" drops the words that
            were read in pictures, and stops reading them.
        drop_corrections : bool
            Without it, nothing is removed if that would lose corrected labels; see `corrections`.

        Returns
        -------
        int
            How many files were dropped.

        Examples
        --------
        >>> index.remove("photos/trees")
        6
        """
        from .indexing.upkeep import drop_methods, remove

        with self._writing() as catalogue:
            removed = remove(catalogue, listed_paths(paths), drop_corrections)
            if method:
                drop_methods(catalogue, listed(method))
            return removed

    def corrections(self, *, removing: Paths = None) -> Corrections:
        """The labels that were given with `correct`. They are kept nowhere but in the index.

        Parameters
        ----------
        removing : path or list of paths, optional
            Only those that `remove` would drop with these paths.

        Returns
        -------
        Corrections
            A list of `Correction`.

        Examples
        --------
        >>> index.correct(index.browse()[0].id, "boats", labels="species")
        >>> [(each.field, each.label) for each in index.corrections()]
        [('corrected_species', 'boats')]
        """
        from .indexing.upkeep import list_corrections

        with self._reading() as catalogue:
            return list_corrections(catalogue, None if removing is None else listed_paths(removing))

    def info(self) -> dict[str, Any]:
        """What the index holds.

        Returns
        -------
        dict
            `images`, `missing`, `keyed`, `folders`, `tables`, `methods`, `default_method`, `ocr`, `fields`,
            `bytes`, `format` and more.

        Examples
        --------
        >>> index.info()["default_method"]
        'classic'
        """
        from .collection.overview import overview

        if self._joined:
            return self._joined.info()
        with self._reading() as catalogue:
            return overview(catalogue)

    def check(self) -> None:
        """Verify the catalogue, raising `LookalikeError` if it is damaged, and rebuild every matrix.

        Examples
        --------
        >>> index.check()
        """
        from .indexing.upkeep import check

        with self._writing() as catalogue:
            check(catalogue)

    def describe(self, image: Image, method: str, *, fitted: bool = False) -> np.ndarray:
        """One picture's vector. Unlike `lookalike.describe`, this knows embeddings and imported vectors.

        Parameters
        ----------
        image : image
            As for `search`.
        method : str
            For a sum, the vector is its descriptors' end to end.
        fitted : bool
            As for `vectors`.

        Returns
        -------
        array of shape (width,)

        Examples
        --------
        >>> round(float(np.linalg.norm(index.describe("query.jpg", "classic"))), 3)
        1.0
        """
        from .inspection.comparing import vector_of
        from .keyed.keys import located

        with self._reading_if_any() as catalogue:
            return vector_of(located(catalogue, image), method, catalogue, fitted)

    def compare(
        self, first: Source, second: Source, method: Methods = None, *, distance: str | None = None
    ) -> dict[str, Any]:
        """How far apart two pictures are. Only sums, embeddings and imported vectors need the index to exist.

        Parameters
        ----------
        first, second : path, bytes, array or PIL image
        method : str or list of str, optional
            Also give these methods' first-stage distances.
        distance : str, optional
            Replaces a lone descriptor's distance.

        Returns
        -------
        dict
            `mse`, `rmse`, `psnr` and `image_fidelity` of the grey pictures, `resized`, and `distances`.

        Examples
        --------
        >>> found = index.compare("query.jpg", "query.jpg", "cedd")
        >>> found["mse"], found["distances"]
        (0.0, {'cedd': 0.0})
        """
        from .inspection.comparing import compare
        from .keyed.keys import located

        with self._reading_if_any() as catalogue:
            first, second = located(catalogue, first), located(catalogue, second)
            return compare(first, second, listed(method), distance, catalogue)

    def metadata(self, image: Source) -> dict[str, Any]:
        """The fields that a picture would have in this index, which it need not be in.

        Parameters
        ----------
        image : path, bytes, array or PIL image

        Returns
        -------
        dict

        Examples
        --------
        >>> index.metadata("query.jpg")
        {'width': 96, 'height': 64, 'format': 'JPEG'}
        """
        from .collection.entries import metadata_of
        from .keyed.keys import located

        if self._joined:
            return self._joined.metadata(image)
        with self._reading() as catalogue:
            return metadata_of(catalogue, located(catalogue, image))

    def field(self, name: str) -> str:
        """The spelling of a field in hits' metadata; raises `UsageError` if no image has it.

        Parameters
        ----------
        name : str
            In any letter case, with spaces or underscores.

        Returns
        -------
        str

        Examples
        --------
        >>> index.field("Species")
        'species'
        """
        from .catalogue.fields import field_name

        if self._joined:
            self._joined.check_field(name)
        else:
            with self._reading() as catalogue:
                catalogue.fields.column(name)
        return field_name(name)

    def check_output(self, path: PathLike, inputs: Sequence[PathLike] = ()) -> None:
        """Raise `UsageError` if writing a result would destroy an indexed image or an input.

        Parameters
        ----------
        path : path
            Where the result would go.
        inputs : list of paths

        Examples
        --------
        >>> index.check_output("results.png", inputs=["query.jpg"])
        """
        from .indexing.outputs import check_output

        with self._reading_if_any() as catalogue:
            check_output(catalogue, path, inputs)
        if self._joined:
            self._joined.check_output(path, inputs)

    def evaluate(
        self,
        method: Methods = None,
        *,
        distance: str | Sequence[str] | None = None,
        k: int | Sequence[int] | None = None,
        labels: str | None = None,
        exclude_same: str | None = None,
        count_query: bool = False,
        where: Where | None = None,
        folders: Paths = None,
        queries: Paths = None,
        query_where: Where | None = None,
        boxes: PathLike | None = None,
        text_column: str | None = None,
        synonyms: PathLike | None = None,
        qrels: PathLike | None = None,
        runs: Paths = None,
        write_trec: PathLike | None = None,
        sample: int | None = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Evaluation:
        """Precision, recall and more for each method, with every image as a query.

        Parameters
        ----------
        method : str or list of str, optional
            The first is the baseline; by default the best that the index holds.
        distance, k, labels, exclude_same, count_query, where, folders, queries, query_where, boxes : optional
        text_column, synonyms, qrels, runs, write_trec, sample, seed, progress : optional
            See `EvaluationOptions`.

        Returns
        -------
        Evaluation

        Examples
        --------
        >>> index.evaluate("classic", k=5, labels="species")["classic"]["queries"]
        18
        """
        from .evaluation import EvaluationOptions, evaluate

        options = EvaluationOptions(
            distance=distance,
            k=k,
            labels=labels,
            exclude_same=exclude_same,
            count_query=count_query,
            where=where,
            folders=folders,
            queries=queries,
            query_where=query_where,
            boxes=boxes,
            text_column=text_column,
            synonyms=synonyms,
            qrels=qrels,
            runs=runs,
            write_trec=write_trec,
            sample=sample,
            seed=seed,
            progress=progress,
        )
        with self._reading() as catalogue:
            return evaluate(catalogue, listed(method), options)

    def learn(
        self,
        labels: str | None = None,
        *,
        exclude_same: str | Sequence[str] | None = None,
        method: str | None = None,
        progress: Progress | None = None,
    ) -> Lesson:
        """Fit the recipe `learned` to the images' labels, and make it the default if it gains on unseen cases.

        From then on it follows the images and their labels, until `remove(method="learned")`.

        Parameters
        ----------
        labels : str, optional
            The field that gives each image's class; by default the name of its folder. "folder:2" is the one above.
        exclude_same : str or list of str, optional
            Fields whose values cross-validation keeps together, beside patient, case, study and series.
        method : str, optional
            Learn from its vectors; by default from those of every network that the index holds.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Lesson

        Examples
        --------
        >>> index.learn("species").classes
        3
        >>> index.search("query.jpg", method="learned")[0].metadata["species"]
        'birds'
        """
        from .learning.learn import learn
        from .learning.training import Request

        with self._writing() as catalogue:
            return learn(catalogue, Request(labels, method, listed(exclude_same)), progress or no_progress)

    def label(
        self,
        images: Image | Sequence[Image] = None,
        *,
        min_confidence: float = 0.6,
        progress: Progress | None = None,
    ) -> Suggestions:
        """Suggest a label for each picture, from what `learn` has learnt. It is no diagnosis.

        Parameters
        ----------
        images : image, folder, or list of them, optional
            By default the indexed pictures that have no label.
        min_confidence : float
            Below this, the label is "unsure".
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Suggestions
            A list of `Suggestion`.

        Examples
        --------
        >>> _ = index.learn("species")
        >>> [os.path.basename(each.path) for each in index.label()]
        ['pages.tif']
        """
        from .learning.labelling import label

        given = None if images is None else listed(images)
        with self._reading() as catalogue:
            return label(catalogue, given, min_confidence, progress or no_progress)

    def correct(self, ids: int | Sequence[int], label: str | None, *, labels: str = "folder") -> None:
        """Correct or confirm images' labels for `audit`, `learn` and `evaluate`. No file or table is changed.

        The label is kept as the field `corrected_folder`, or `corrected_` and the field's name.

        Parameters
        ----------
        ids : int or list of int
        label : str or None
            None takes the correction back.
        labels : str
            Whose labels: a field's, "folder" or "folder:N".

        Examples
        --------
        >>> index.correct(index.browse()[0].id, "boats", labels="species")
        >>> index.values("corrected_species")
        {'boats': 1}
        """
        from .learning.corrections import correct

        with self._writing() as catalogue:
            correct(catalogue, list(map(int, listed(ids))), label, labels)

    def papers(self, folder: PathLike, *, progress: Progress | None = None) -> dict[str, Any]:
        """Add Corel-1K with the papers' methods, and measure their tables again.

        Parameters
        ----------
        folder : path
            A folder for each class, or 0.jpg to 999.jpg.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        dict
            Each table's `title` and `methods`, with the `paper`'s fractions and ours, with the query `counted`
            and `left_out`.

        Examples
        --------
        >>> index.papers("photos")["snn-table-3"]["methods"]["snn"]["paper"]["P@10"]
        0.7003
        """
        from .evaluation.papers import METHODS, reproduce

        for skip in self.add(folder, METHODS, progress=progress).skipped:
            logging.getLogger("lookalike").warning(f"Skipped {skip.path}: {skip.reason}")
        return reproduce(self.evaluate, Path(folder).expanduser(), progress or no_progress)

    def duplicates(
        self,
        *,
        similar: bool = False,
        method: str | None = None,
        where: Where | None = None,
        keep: Paths = None,
        move_to: PathLike | None = None,
        trash: bool = False,
        choices: Choices | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> Duplicates:
        """Find identical files and edited copies; and, if asked, move the spare ones away.

        Parameters
        ----------
        similar : bool
            Group bursts and retakes instead, the sharpest first. None of them is spare.
        method : str, optional
            Whose vectors propose `similar` shots. Copies are found by their pixels.
        where : optional
            Conditions, as in `Query`. All files are compared; a group is given if one of its files meets them,
            and only those that do are moved.
        keep : path or list of paths, optional
            Folders whose files never move, and win ties.
        move_to : path, optional
            A folder outside the indexed ones, to move the spare copies to. `undo` brings them back.
        trash : bool
            Move them to the system's trash.
        choices : mapping of path to path or None, optional
            Move just these files, spare or not, each if it is in one group with the file that it maps to. One
            that maps to None is moved only if it is spare, or was marked with `choose`.
        dry_run : bool
            Only say what would be moved.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Duplicates
            A list of `Group`, as they were before any move. Its `moves` says what was moved.

        Examples
        --------
        >>> _ = index.add(shutil.copytree("photos/birds", "backup"))
        >>> [(copy.kind, copy.spare) for copy in index.duplicates()[0].copies]
        [('best', False), ('identical', True)]
        """
        from .duplicates import Request, find_duplicates, move_spare

        request = Request(similar, method, where, listed_paths(keep), progress or no_progress)
        if move_to is None and not trash:
            require(not dry_run, "--dry-run goes with --move-to DIR or --trash.")
            require(choices is None, "Choices go with move_to or trash.")
            if self._joined and not (similar or method or keep):
                return self._joined.identical(where)
            with self._reading() as catalogue:
                return find_duplicates(catalogue, request)
        require(
            not similar or choices is not None,
            "Similar shots are never spare, so none can be moved; choose among them in `lookalike open`.",
        )
        require(move_to is None or not trash, "Choose --move-to or --trash.")
        with self._reading() if dry_run else self._writing() as catalogue:
            return move_spare(catalogue, request, move_to, choices, dry_run)

    def choose(self, group: Group, move: Paths) -> Group:
        """Remember a review of one group: these of its files are to go, and the others stay. Nothing moves yet.

        The choice follows a renamed file, and lapses for one whose content changes.

        Parameters
        ----------
        group : Group
            From `duplicates`.
        move : path or list of paths

        Returns
        -------
        Group
            As `duplicates` gives it from now on.

        Examples
        --------
        >>> _ = index.add(shutil.copytree("photos/birds", "backup"))
        >>> group = index.duplicates()[0]
        >>> [copy.choice for copy in index.choose(group, group.best.path).copies]
        ['move', 'keep']
        """
        from .duplicates import choose

        self._require_one()
        return choose(self.folder, group, listed_paths(move))

    def keep(self, folders: Paths) -> None:
        """Remember the folders that every call of `duplicates` adds to its `keep`, in place of the earlier ones.

        Parameters
        ----------
        folders : path or list of paths

        Examples
        --------
        >>> index.keep(shutil.copytree("photos/birds", "masters"))
        >>> [os.path.basename(folder) for folder in index.duplicates().keep]
        ['masters']
        """
        from .duplicates import remember_kept_folders

        with self._reading():
            remember_kept_folders(self.folder, listed_paths(folders))

    def undo(self, *, dry_run: bool = False, progress: Progress | None = None) -> Moves:
        """Bring back the files that `duplicates` last moved, overwriting nothing. Each call goes one run back.

        Parameters
        ----------
        dry_run : bool
            Only say what would come back.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Moves

        Examples
        --------
        >>> index.undo().moved
        []
        """
        from .duplicates import undo

        self._require_one()
        return undo(
            self.folder, self._reading if dry_run else self._writing, dry_run, progress or no_progress
        )

    def lookup(self, paths: Source | Sequence[Source] | None, *, progress: Progress | None = None) -> Lookup:
        """Say which of some pictures the index has already, as they are or edited. The index stays as it is.

        Parameters
        ----------
        paths : image, folder, or list of them
            Such as a card or a test set. Bytes, an array or a PIL image is named by its place in the list.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Lookup
            A list of `Match`.

        Examples
        --------
        >>> [match.status for match in index.lookup([shutil.copy("photos/birds/0.png", "."), "query.jpg"])]
        ['copy', 'new']
        """
        from .duplicates.pictures import look_up_pictures

        if self._joined:
            found = self._joined.look_up(listed(paths), progress)
        else:
            with self._reading() as catalogue:
                found = look_up_pictures(catalogue, listed(paths), progress)
        log_notes(found.notes)
        return found

    def identify(
        self, photos: Source | Sequence[Source], *, progress: Progress | None = None
    ) -> Identifications:
        """Name the indexed pictures that each photo shows, and say where. A photo may show none.

        The first call reads every indexed picture once, and later calls read only the new ones.

        Parameters
        ----------
        photos : image, folder, or list of them
            An empty list only prepares the index.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Identifications
            A list of `Identification`.

        Examples
        --------
        >>> [len(photo.matches) for photo in index.identify(["photos/birds/0.png", np.zeros((60, 80), np.uint8)])]
        [1, 0]
        """
        from .identify.identifying import identify

        if self._joined:
            return self._joined.identify(listed(photos), progress or no_progress)
        with self._reading() as catalogue:
            return identify(catalogue, listed(photos), progress or no_progress)

    def audit(
        self,
        labels: str | None = None,
        *,
        splits: str | None = None,
        only: str | Sequence[str] | None = None,
        top: int | None = None,
        method: str | None = None,
        where: Where | None = None,
        progress: Progress | None = None,
    ) -> Audit:
        """Check a data set for wrong labels, outliers, copies and faulty pictures. No file is changed.

        Parameters
        ----------
        labels : str, optional
            A field, "folder" or "folder:N"; by default the folders. Without labels the rest is checked.
        splits : str, optional
            The field that names each image's split; by default `split`, or else folders such as `train`.
        only : str or list of str, optional
            The kinds to check, of `Audit.TITLES`.
        top : int, optional
            List this many of each kind, flagged or not.
        method : str, optional
            Whose vectors judge labels and outliers; by default the best that has learnt no labels.
        where : optional
            Conditions, as in `Query`, for the files to check. Their copies are sought among all.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Audit
            For each kind a list of `Finding`, the worst first.

        Examples
        --------
        >>> [finding.flagged for finding in index.audit("species", top=2)["mislabelled"]]
        [False, False]
        """
        from .audit.checks import run_audit
        from .audit.data_set import Options

        options = Options(listed(only), labels, splits, method, where, top, progress or no_progress)
        with self._reading() as catalogue:
            return run_audit(catalogue, options)

    def cluster(
        self,
        clusters: int | None = None,
        *,
        algorithm: str | None = None,
        method: str | None = None,
        where: Where | None = None,
    ) -> Clustering:
        """Divide the images into groups that look alike.

        Parameters
        ----------
        clusters : int, optional
            How many; by default as many as separate them best.
        algorithm : "kmeans", "agglomerative" or "divisive", optional
            By default k-means, and past 1,000 clusters the divisive one.
        method, where : optional
            As in `Query`.

        Returns
        -------
        Clustering

        Examples
        --------
        >>> [cluster.number for cluster in index.cluster(3)]
        [1, 2, 3]
        """
        from .clustering.clusters import find_clusters

        with self._reading() as catalogue:
            return find_clusters(catalogue, clusters, algorithm=algorithm, method=method, where=where)

    def map(
        self,
        *,
        method: str | None = None,
        where: Where | None = None,
        field: str | None = None,
        progress: Progress | None = None,
    ) -> Map:
        """Lay the pictures out in two dimensions, so that those which look alike lie together.

        Parameters
        ----------
        method, where : optional
            As in `Query`. A filter only leaves pictures out, and moves none.
        field : str, optional
            Also give each picture's value of this field.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Map

        Examples
        --------
        >>> index.map(where="species=birds").points.shape
        (6, 2)
        """
        from .clustering.map import make_map

        with self._reading() as catalogue:
            return make_map(catalogue, method, where, field, progress or no_progress)

    def subset(
        self,
        size: int,
        *,
        method: str | None = None,
        where: Where | None = None,
        progress: Progress | None = None,
    ) -> Subset:
        """Choose pictures that differ from each other as much as possible.

        Parameters
        ----------
        size : int
            How many; all, if there are no more. Identical files count once.
        method, where : optional
            As in `Query`.
        progress : callable, optional
            As for `add`.

        Returns
        -------
        Subset
            A list of `Hit`: each is the picture least like all before it.

        Examples
        --------
        >>> len(index.subset(4, where="species=birds").copy_to("to-label"))
        4
        """
        from .clustering.subset import choose_subset

        with self._reading() as catalogue:
            return choose_subset(catalogue, size, method, where, progress or no_progress)

    def edition(self, *, files: bool = False) -> str:
        """A token that differs after any change to the index, and when a folder goes out of reach or comes back.

        Parameters
        ----------
        files : bool
            Also differ when an indexed file has changed on the disk, or after `choose` or `keep`.

        Examples
        --------
        >>> index.edition() == index.browse().edition
        True
        """
        from .collection.pages import edition

        if self._joined:
            return self._joined.edition(files)
        with self._reading() as catalogue:
            return edition(catalogue) + (
                catalogue.files.stamps_digest() + review.stamp(self.folder) if files else ""
            )

    def list(
        self,
        *,
        where: Where | None = None,
        text: str | None = None,
        synonyms: PathLike | Sequence[str] | None = None,
        order: str = "path",
        reverse: bool = False,
        k: int | None = None,
    ) -> PictureList:
        """All the pictures that pass a filter, without a query.

        Parameters
        ----------
        where, synonyms : optional
            As in `Query`.
        text : str, optional
            Words that a picture's captions, keywords or other texts must all have. What it shows does not count.
        order : str
            "path" or a field, rising. Dates have the newest first, and pictures without the field come last.
        reverse : bool
        k : int, optional
            Only the first so many.

        Returns
        -------
        PictureList
            A list of `Hit`, with the methods of `Results`.

        Examples
        --------
        >>> [hit.value("name") for hit in index.list(where="species=trees", order="name", reverse=True, k=2)]
        ['5.png', '4.png']
        """
        from .collection.lists import listed_hits, picture_list

        if self._joined:
            return self._joined.list(where, text, synonyms, order, reverse, k)
        with self._reading() as catalogue:
            return picture_list(listed_hits(catalogue, where, text, synonyms, order, reverse, k), text)

    def browse(
        self,
        *,
        where: Where | None = None,
        text: str | None = None,
        synonyms: PathLike | Sequence[str] | None = None,
        ids: Sequence[int] | None = None,
        paths: Paths = None,
        order: str = "path",
        after: str | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> Page:
        """A page of the collection.

        Parameters
        ----------
        where, text, synonyms : optional
            As in `Query`: only the files that such a search can list.
        ids, paths : list, optional
            Only these files, in this order.
        order : "path" or "date"
            By date, the newest come first and those without one last.
        after : str, optional
            Go on from the page whose `after` this is. Unlike an offset, it holds while the index changes.
        offset, limit : int
            The page is short by any files that have left the disk.

        Returns
        -------
        Page

        Examples
        --------
        >>> index.browse(where="species=trees").total
        6
        """
        from .collection.facets import files_in_force
        from .collection.pages import browse, listed_ids

        if self._joined:
            return self._joined.browse(where, text, synonyms, ids, paths, order, after, offset, limit)
        with self._reading() as catalogue:
            allowed = files_in_force(catalogue, where, text, synonyms)
            return browse(catalogue, allowed, listed_ids(catalogue, ids, paths), order, after, offset, limit)

    def locate(self, content: str, id: int | None = None) -> int | None:
        """Find a hit's picture again after its file was renamed or replaced.

        Parameters
        ----------
        content : str
            The hit's.
        id : int, optional
            Of several files with those bytes, the one to prefer.

        Returns
        -------
        int or None
            The id of a file that holds it or, failing that, of one that did; None if the index has neither.

        Examples
        --------
        >>> hit = index.browse()[3]
        >>> index.locate(hit.content) == hit.id
        True
        """
        from .collection.entries import locate

        if self._joined:
            return self._joined.locate(content, id)
        with self._reading() as catalogue:
            return locate(catalogue, content, id)

    def image(self, id: int, *, frame: int | None = None) -> Entry:
        """One indexed file, with its frames and the ids of the others in its series, case and study.

        Parameters
        ----------
        id : int
        frame : int, optional
            The frame whose width and height to give; by default the cover.

        Returns
        -------
        Entry

        Examples
        --------
        >>> index.image(index.search("query.jpg")[0].id).metadata["species"]
        'birds'
        """
        from .collection.entries import image

        if self._joined:
            return self._joined.image(int(id), frame)
        with self._reading() as catalogue:
            return image(catalogue, int(id), frame)

    def values(
        self,
        field: str,
        *,
        containing: str = "",
        limit: int = 50,
        where: Where | None = None,
        text: str | None = None,
        synonyms: PathLike | Sequence[str] | None = None,
        as_filters: bool = False,
        by_series: bool = False,
    ) -> dict[Any, int]:
        """The commonest values of a field.

        Parameters
        ----------
        field : str
            A field, or "folder".
        containing : str
            Only values that hold this text, in any letter case.
        limit : int
        where, text, synonyms : optional
            As in `Query`: count only the files that such a search can list.
        as_filters : bool
            Count what adding the condition FIELD=VALUE would add. So a folder has its subfolders' files, dates
            are years and months, each keyword stands alone, and other such conditions on the field do not count.
        by_series : bool
            Count a series once, as a search lists it, and not each of its files.

        Returns
        -------
        dict
            How many files have each value, the commonest first.

        Examples
        --------
        >>> index.values("format")
        {'PNG': 18, 'TIFF': 1}
        """
        from .collection.facets import values

        if self._joined:
            return self._joined.values(where, text, synonyms, field, containing, limit, as_filters, by_series)
        with self._reading() as catalogue:
            return values(catalogue, field, containing, limit, where, text, synonyms, as_filters, by_series)

    def thumbnail(
        self,
        id: int | Source,
        *,
        large: bool = False,
        full: bool = False,
        frame: int | None = None,
        window: GivenWindow = None,
    ) -> bytes:
        """A JPEG, with no metadata, of an indexed file or of any picture.

        Parameters
        ----------
        id : int, path, bytes, array or PIL image
        large, full : bool
            At most 2,000 or 8,000 pixels a side, and not 400.
        frame : int, optional
            By default the cover.
        window : str or (centre, width), optional
            For scans; see `read_image`.

        Returns
        -------
        bytes

        Examples
        --------
        >>> lookalike.read_image(index.thumbnail(index.browse()[0].id)).shape
        (64, 96, 3)
        """
        from .collection.entries import FULL_SIDE, LARGE_SIDE, SMALL_SIDE, thumbnail
        from .images import parse_window
        from .keyed.keys import located

        side = FULL_SIDE if full else LARGE_SIDE if large else SMALL_SIDE
        if self._joined:
            return self._joined.thumbnail(id, side, frame, parse_window(window))
        with self._reading() as catalogue:
            given = int(id) if isinstance(id, numbers.Integral) else located(catalogue, id)
            return thumbnail(catalogue, given, side, frame, parse_window(window))

    def export(
        self,
        file: PathLike,
        method: Methods = None,
        *,
        fitted: bool = False,
        format: str | None = None,
        where: Where | None = None,
        paths: Paths = None,
        without_copies: bool = False,
        labels: str | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Write paths, fields and vectors to Parquet; or, with a `format`, the pictures as a data set.

        Parameters
        ----------
        file : path
            The Parquet file, or a new or empty folder for the data set.
        method : str or list of str, optional
            Whose vectors; by default all that the index keeps.
        fitted : bool
            As for `vectors`.
        format : "yolo", "coco", "folders" or "webdataset", optional
            The data set's layout. The pictures go with their labels and splits.
        where : optional
            Conditions, as in `Query`.
        paths : list of paths, optional
            Only these indexed files, and those in these folders.
        without_copies : bool
            Keep one of each group of copies, and no training picture that repeats a test picture.
        labels : str, optional
            The field that gives each picture's class, "folder" or "folder:N".
        progress : callable, optional
            As for `add`.

        Returns
        -------
        int
            The number of rows or pictures.

        Examples
        --------
        >>> index.export("vectors.parquet", "cedd")
        19
        >>> index.export("birds", format="folders", where="species=birds")
        6
        """
        from .exchange.exporting import Request, export

        self.check_output(file)
        chosen = None if paths is None else listed_paths(paths)
        request = Request(
            format, listed(method), fitted, where, chosen, without_copies, labels, progress or no_progress
        )
        with self._reading() as catalogue:
            return export(catalogue, file, request)

    def import_vectors(
        self, file: PathLike, name: str, *, column: str | None = None, distance: str = "cosine"
    ) -> Imported:
        """Make vectors that were computed elsewhere a descriptor.

        Parameters
        ----------
        file : path
            Parquet, with a `path` column that names indexed images, and a column of lists of numbers.
        name : str
            What methods will call them.
        column : str, optional
            The vectors' column, if there are several.
        distance : str

        Returns
        -------
        Imported

        Examples
        --------
        >>> _ = index.export("vectors.parquet", "cedd")
        >>> index.import_vectors("vectors.parquet", "mine").images
        19
        """
        from .exchange.parquet import import_vectors

        with self._writing() as catalogue:
            return import_vectors(catalogue, Path(file), name, column, distance)


def _run_on(folder: Path, job: Job, progress: Progress) -> Report:
    """What each shard's actor runs."""
    with Index(folder) as index:
        return index._run(job, progress)
