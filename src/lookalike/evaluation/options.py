"""What an evaluation was asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from .. import distances
from ..arguments import listed
from ..catalogue.fields import field_name
from ..disk import PathLike
from ..errors import require
from ..metadata.filters import Where
from ..methods import parse
from ..methods.recipes import DEFAULT
from ..progress import Progress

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
        Folders of queries, indexed or not; their images are no candidates.
    text_column : str, optional
        Search with each query's text in this field as well as its picture.
    synonyms : path, optional
        As in `Query`.
    qrels : path, optional
        A TREC file of relevance judgements, in place of labels.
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

    def __post_init__(self) -> None:
        for name in listed(self.distance):
            distances.find(name)
        for k in listed(self.k):
            require(1 <= k <= MAX_K, f"k must lie between 1 and {MAX_K:,}, unlike {k}.")
        require(self.sample is None or self.sample >= 1, "A sample needs at least 1 query.")
        require(self.seed >= 0, "The seed cannot be negative.")
        require(not (self.qrels and self.labels), "Relevance comes from --labels or from --qrels; give one.")
        require(
            not self.text_column or field_name(self.text_column) != field_name(self.labels or "folder"),
            "--text-column would give each query its own label; choose another column.",
        )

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

    @property
    def ranks(self) -> list[int]:
        return sorted(set(map(int, listed(self.k) or DEFAULT_K)))
