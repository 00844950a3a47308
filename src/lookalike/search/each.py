"""Many queries at once: one answer for each picture, in order, as soon as it is known."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..catalogue import Catalogue
from ..errors import require
from ..indexing.report import Skip
from ..progress import Progress, log_notes
from .batches import Batch
from .pipeline import answer
from .plan import Planner
from .query import Query, check_complete
from .results import Results

_STEP = "Searching"


class Searcher(NamedTuple):
    """What answers one query for any picture."""

    answer: Callable[[Any], Results]
    notes: list[str]
    """What holds for every answer."""
    folder: Path
    """The index's, whose files are no queries."""


@contextmanager
def searcher_of(snapshot: AbstractContextManager[Catalogue], query: Query) -> Iterator[Searcher]:
    with snapshot as catalogue:
        planner = Planner(catalogue, query, has_examples=True)
        yield Searcher(lambda image: answer(planner, [image]), planner.notes, catalogue.folder)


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

    def __init__(self, searching: AbstractContextManager[Searcher], query: Query, progress: Progress) -> None:
        self.skipped: list[Skip] = []
        self.notes: list[str] = []
        self._stream = _stream(searching, query, progress, self.skipped, self.notes)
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
    searching: AbstractContextManager[Searcher],
    query: Query,
    progress: Progress,
    skipped: list[Skip],
    notes: list[str],
) -> Generator[Any, None, None]:
    """None once the query is found sound, and then the answers."""
    require(bool(query.images) and query.vector is None, "Give the files or folders to search with.")
    check_complete(replace(query, images=query.images[:1]))
    with searching as searcher:
        notes += searcher.notes
        log_notes(notes)
        batch = Batch(searcher.folder, query.images, skipped)
        yield None
        for name, hits in batch.run(searcher.answer, _STEP, progress):
            log_notes(f"{name}: {note}" for note in hits.notes if note not in notes)
            yield Answer(name, hits)
