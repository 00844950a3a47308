"""Many queries at once: one answer for each picture, in order, as soon as it is known."""

import logging
import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from ..catalogue import Catalogue
from ..cores import available_cores
from ..errors import LookalikeError, ModelUnavailable, UnreadableImage, require
from ..images import HEAD_BYTES, NotAPicture, could_be_image
from ..indexing.report import Skip
from ..indexing.walk import Walk
from ..progress import Progress
from .query import Query, check_complete
from .results import Results
from .searcher import Searcher

_log = logging.getLogger("lookalike")
_STEP = "Searching"


@dataclass(frozen=True)
class Answer:
    """The hits for one picture of `Index.search_each`.

    Attributes
    ----------
    query : str or int
        The picture's absolute path or, if it was not given as a path, its place among the images.
    hits : Results

    Examples
    --------
    >>> (answer,) = index.search_each("query.jpg", k=3)
    >>> os.path.basename(answer.query), len(answer.hits)
    ('query.jpg', 3)
    """

    query: str | int
    hits: Results

    def as_dict(self) -> dict[str, Any]:
        """The answer as it stands in JSON."""
        return {"query": self.query, "hits": [hit.as_dict() for hit in self.hits]}

    def _repr_html_(self) -> str:
        return self.hits._repr_html_()


class _Item(NamedTuple):
    name: str | int
    image: Any
    in_folder: bool = False


class Answers(Iterator[Answer]):
    """The answers of `Index.search_each`, each worked out shortly before it is asked for.

    All come from the index as it was at the call. To stop early, `close` it or use it in a `with` block.

    Attributes
    ----------
    skipped : list of Skip
        The pictures so far that could not be searched with, each with its `path` and the `reason`.
    notes : list of str
        What holds for every answer.

    Examples
    --------
    >>> answers = index.search_each(["query.jpg", "absent.jpg"])
    >>> len(list(answers)), len(answers.skipped)
    (1, 1)
    """

    def __init__(self, snapshot: AbstractContextManager[Catalogue], query: Query, progress: Progress) -> None:
        self.skipped: list[Skip] = []
        self.notes: list[str] = []
        self._stream = _stream(snapshot, query, progress, self.skipped, self.notes)
        next(self._stream)  # So that a wrong call fails here, and not at the first answer.

    def __next__(self) -> Answer:
        return next(self._stream)

    def close(self) -> None:
        """Give up the answers that have not been asked for.

        Examples
        --------
        >>> answers = index.search_each("photos")
        >>> answers.close()
        >>> list(answers)
        []
        """
        self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _stream(
    snapshot: AbstractContextManager[Catalogue],
    query: Query,
    progress: Progress,
    skipped: list[Skip],
    notes: list[str],
) -> Generator[Any, None, None]:
    """None once the query is found sound, and then the answers."""

    def skip(name: object, reason: str) -> None:
        skipped.append(Skip(str(name), reason))
        _log.warning(f"Skipped {name}: {reason}")

    require(bool(query.images) and query.vector is None, "Give the files or folders to search with.")
    check_complete(replace(query, images=query.images[:1]))
    with snapshot as catalogue:
        searcher = Searcher(catalogue, query, by_example=True)
        notes += searcher.notes
        for note in notes:
            _log.warning(note)
        items, failures = _items(query.images, str(catalogue.folder))
        for failure in failures.items():
            skip(*failure)
        yield None
        for done, (item, future) in enumerate(_in_order(searcher, items)):
            progress(_STEP, done, len(items))
            try:
                hits = future.result()
            except ModelUnavailable:
                raise
            except LookalikeError as error:
                skip(item.name, str(error).removeprefix(f"{item.name}: "))
                continue
            if hits is not None:
                for note in hits.notes[len(notes) :]:
                    _log.warning(f"{item.name}: {note}")
                yield Answer(item.name, hits)
        progress(_STEP, len(items), len(items))


def _items(images: Sequence[Any], index_folder: str) -> tuple[list[_Item], dict[str, str]]:
    """The images, with each folder's files in its place; and the paths that could not be examined."""
    items, failures = [], dict[str, str]()
    for place, image in enumerate(images):
        if not isinstance(image, str | os.PathLike):
            items.append(_Item(place, image))
        elif not os.path.isdir(path := os.path.abspath(image)):
            items.append(_Item(path, path))
        else:
            walk = Walk({path: []}, index_folder)
            items += [_Item(file, file, True) for file in sorted(file for file, _ in walk)]
            failures |= walk.failures
    return items, failures


def _in_order(searcher: Searcher, items: list[_Item]) -> Iterator[tuple[_Item, Future[Results | None]]]:
    """Decoders, kernels and networks all release the GIL, so threads suffice, and they start at once."""
    cores, waiting = available_cores(), deque[tuple[_Item, Future[Results | None]]]()
    threads = ThreadPoolExecutor(cores)
    try:
        for item in items:
            waiting.append((item, threads.submit(_answer, searcher, item)))
            if len(waiting) > 4 * cores:
                yield waiting.popleft()
        yield from waiting
    finally:
        threads.shutdown(cancel_futures=True)


def _answer(searcher: Searcher, item: _Item) -> Results | None:
    """None for a folder's file that is no picture at all."""
    if item.in_folder and not _could_be_image(item.image):
        return None
    try:
        return searcher.answer([item.image])
    except NotAPicture:
        if item.in_folder:
            return None
        raise


def _could_be_image(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return could_be_image(os.path.basename(path), file.read(HEAD_BYTES))
    except OSError as error:
        raise UnreadableImage(f"it cannot be read: {error.strerror}") from None
