"""What an evaluation was asked to do."""

import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from .. import distances, storage
from ..arguments import listed
from ..catalogue.fields import field_name
from ..disk import PathLike
from ..errors import require
from ..metadata.filters import Where
from ..methods import parse
from ..methods.recipes import DEFAULT
from ..progress import Progress
from . import ground_truth, trec
from .queries import holds_shards, real, refuse_strayed_shards

Paths = PathLike | Sequence[PathLike] | None

DEFAULT_K = (10, 20, 50, 100)
MAX_K = 1_000_000


@dataclass(frozen=True)
class EvaluationOptions:
    """The keywords of `Index.evaluate`. Making one checks them, which is best done before a long indexing run.

    Parameters
    ----------
    distance : str or list of str, optional
        Try each method, which must be a lone descriptor, under each of these.
    k : int or list of int, optional
        The ranks to report at; by default 10, 20, 50 and 100. Results always hold 10 and 20 too.
    labels : str, optional
        The field that gives each image's class; by default the name of its folder. "folder:2" is the one above.
    exclude_same : str, optional
        Leave out the images that share the query's value of this field.
    count_query : bool
        Count the query as its own first hit.
    where, folders : optional
        Evaluate only the indexed images that meet these conditions, or lie in these folders.
    queries : path or list of paths, optional
        Folders, containers or pictures, indexed or not; or `.txt` files that list indexed pictures.
        They are the queries, and no candidates.
    query_where : optional
        As `where`. The images that meet it are the queries, and no candidates.
    boxes : path, optional
        A table with a row for each query: its picture, and x, y, width, height or x1, y1, x2, y2 in pixels.
    text_column : str, optional
        Search with each query's text in this field as well as its picture.
    synonyms : path, optional
        As in `Query`.
    qrels : path, optional
        Relevance judgements, in place of labels: a TREC file, a table of queries and their answers, or a folder of
        Oxford's or Paris's ground truth. The grade −1 takes an image out of the query's ranking.
    runs : path or list of paths, optional
        TREC run files, to score beside the methods.
    write_trec : path, optional
        A folder to write the judgements and each method's run into.
    sample : int, optional
        Ask only so many queries, drawn at random.
    seed : int
        Of the sample, the intervals and the test.
    progress : callable, optional
        As for `Index.add`.

    Examples
    --------
    >>> lookalike.EvaluationOptions(k=[20, 5]).ranks
    [5, 20]
    """

    distance: str | Sequence[str] | None = None
    k: int | Sequence[int] | None = None
    labels: str | None = None
    exclude_same: str | None = None
    count_query: bool = False
    where: Where | None = None
    folders: Paths = None
    queries: Paths = None
    text_column: str | None = None
    synonyms: PathLike | None = None
    qrels: PathLike | None = None
    runs: Paths = None
    write_trec: PathLike | None = None
    sample: int | None = None
    seed: int = 0
    progress: Progress | None = None
    query_where: Where | None = None
    boxes: PathLike | None = None

    def __post_init__(self) -> None:
        for name in listed(self.distance):
            distances.find(name)
        for k in listed(self.k):
            require(1 <= k <= MAX_K, f"k must lie between 1 and {MAX_K:,}, unlike {k}.")
        require(self.sample is None or self.sample >= 1, "A sample needs at least 1 query.")
        require(self.seed >= 0, "The seed cannot be negative.")
        require(not (self.qrels and self.labels), "Relevance comes from --labels or from --qrels; give one.")
        require(
            not (self.queries and self.query_where),
            "The queries come from --queries or from --query-where; give one.",
        )
        require(
            not (self.boxes and ground_truth.is_oxford(self.qrels)),
            "That ground truth has its own boxes; leave out --boxes.",
        )
        require(
            not self.text_column or field_name(self.text_column) != field_name(self.labels or "folder"),
            "--text-column would give each query its own label; choose another column.",
        )
        refuse_strayed_shards(listed(self.folders), listed(self.queries))

    def check_methods(self, methods: Sequence[str]) -> None:
        """Raise `UsageError` if one of a new index's methods cannot take the distance.

        Parameters
        ----------
        methods : list of str

        Examples
        --------
        >>> lookalike.EvaluationOptions(distance="l1").check_methods(["cedd"])
        """
        for name in listed(self.distance)[:1]:
            for method in methods or [DEFAULT]:
                parse(method).with_distance(name)

    def check_files(self) -> None:
        """Raise `LookalikeError` if the judgements, boxes, lists or runs cannot be read.

        Examples
        --------
        >>> lookalike.EvaluationOptions().check_files()
        """
        if any(storage.exists(path) and not storage.is_file(path) for path in self.inputs):
            return  # A pipe can be read only once.
        ground_truth.read_boxes(self.qrels, self.boxes, self.labels)
        lines = [*map(ground_truth.judgements, listed(self.qrels)), *map(trec.run_lines, listed(self.runs))]
        for each in (*lines, *map(ground_truth.read_list, self.query_lists)):
            deque(each, 0)

    @property
    def inputs(self) -> list[str]:
        """The files that are read, besides pictures."""
        judgements = ground_truth.files_of(self.qrels) if self.qrels else []
        paths = *judgements, *self.query_lists, *listed(self.runs), self.boxes, self.synonyms
        return [os.fspath(path) for path in paths if path]

    @property
    def has_shards(self) -> bool:
        """Whether one of `folders` holds only containers, so that it must be indexed with `archives`."""
        return any(map(holds_shards, real(listed(self.folders))))

    @property
    def query_lists(self) -> list[PathLike]:
        """Those of `queries` that are lists."""
        return list(filter(ground_truth.is_list, listed(self.queries)))

    @property
    def query_paths(self) -> list[PathLike]:
        """Those of `queries` that are folders, containers or pictures."""
        return [path for path in listed(self.queries) if not ground_truth.is_list(path)]

    @property
    def ranks(self) -> list[int]:
        return sorted(set(map(int, listed(self.k) or DEFAULT_K)))
