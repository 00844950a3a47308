"""What an evaluation was asked to do."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from .. import distances
from ..arguments import listed
from ..catalogue.fields import field_name
from ..errors import require
from ..metadata.filters import Where
from ..methods import parse
from ..methods.recipes import DEFAULT
from ..progress import Progress

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike] | None

DEFAULT_K = (10, 20, 50, 100)
MAX_K = 1_000_000


@dataclass(frozen=True)
class Options:
    """The keywords of `Index.evaluate`."""

    distance: str | Sequence[str] | None = None
    """Try each method, which must be a lone descriptor, under each of these."""
    k: int | Sequence[int] | None = None
    """The ranks to report at; by default 10, 20, 50 and 100. Results always hold 10 and 20 too."""
    labels: str | None = None
    """The field that gives each image's class; by default the name of its folder."""
    exclude_same: str | None = None
    """Leave out the images that share the query's value of this field."""
    count_query: bool = False
    """Count the query as its own first hit."""
    where: Where | None = None
    """Evaluate only the indexed images that meet these conditions."""
    folders: Paths = None
    """Evaluate only the indexed images in these folders."""
    queries: Paths = None
    """Folders of queries, indexed or not; their images are no candidates."""
    text_column: str | None = None
    """Search with each query's text in this field as well as its picture."""
    synonyms: PathLike | None = None
    qrels: PathLike | None = None
    """A TREC file of relevance judgements, in place of labels."""
    runs: Paths = None
    """TREC run files, to score beside the methods."""
    write_trec: PathLike | None = None
    """A folder to write the judgements and each method's run into."""
    sample: int | None = None
    """Ask only so many queries, drawn at random."""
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
        """Refuse a distance that one of the methods of a new index cannot take."""
        for name in listed(self.distance)[:1]:
            for method in methods or [DEFAULT]:
                parse(method).with_distance(name)

    @property
    def ranks(self) -> list[int]:
        return sorted(set(map(int, listed(self.k) or DEFAULT_K)))
