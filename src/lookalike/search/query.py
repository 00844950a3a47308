"""What a search asks. The command line, Python and HTTP all fill in this one record."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ..arguments import listed
from ..disk import PathLike
from ..errors import require
from ..images import GivenWindow, Source, parse_window
from ..metadata.filters import Where


@dataclass(frozen=True)
class Frame:
    """One page or frame of a file, as an example to search with.

    Parameters
    ----------
    image : path, bytes or int
        The file, or its id in the index.
    number : int
        From 0, in the file's order.

    Examples
    --------
    >>> index.search(lookalike.Frame("photos/pages.tif", 2))[0].frame
    2
    """

    image: Any
    number: int


@dataclass(frozen=True)
class ImageSet:
    """Any number of pictures as one example, as a folder is: they are sampled, and matched as a set.

    Parameters
    ----------
    images : list of images
        Such as the slices of a series, in their order.

    Examples
    --------
    >>> birds = lookalike.ImageSet([hit.id for hit in index.list(where="species=birds")])
    >>> index.search(birds)[0].metadata["species"]
    'birds'
    """

    images: Sequence[Any]


Image: TypeAlias = Source | int | Frame | ImageSet | Any
"""A path, bytes, an open file, an array of pixels, a PIL image, a hit, a hit's id, a `Frame` or an `ImageSet`."""


@dataclass(frozen=True)
class Query:
    """A whole search, for `Index.search`, whose keywords are these fields.

    Parameters
    ----------
    images : image or list of images, optional
        Examples of what to find. An image is a path, bytes, an array of pixels, a PIL image, a hit, a hit's id
        or a `Frame`. A folder, a file of several frames and the slices of one series are each matched as a set.
        A hit stands for the frame that matched.
    k : int
        How many hits.
    method : str, optional
        By default the best that the index holds.
    distance : str, optional
        Replaces a lone descriptor's distance.
    unlike : image or list of images, optional
        Examples of what is not wanted.
    vector : array of shape (width,) or (n, width), optional
        Further examples, as `Index.vectors`, `Index.describe` and `Index.export` give them, or sums of those.
    text : str, optional
        Words to find in captions, and in the pictures after `Index.add(words=True)`.
    colour : str, (red, green, blue), list of them, or mapping, optional
        CSS names or hex, each with an optional share of the picture, as in "red:30%" or {"red": 0.3}.
    synonyms : path or list of str, optional
        A file with a group of terms that mean the same on each line, or a list of such lines.
    where : str, list of str or mapping, optional
        Conditions such as "modality=CT" and "date>=2024-03", or a mapping of fields to values.
    region : (x, y, width, height), optional
        The part of the first image to search with.
    any_orientation : bool
        Also match mirrored and turned copies of the first image.
    cutoff : float, optional
        The largest first-stage distance to accept. For words or colours alone, that is 1 − the score.
    group_by : str, optional
        Give only the best hit for each value of this field.
    exclude_same : str, optional
        Leave out the images that share the query's value of this field.
    every_slice : bool
        List the slices of a series one by one, and not only its best.
    window : str or (centre, width), optional
        How the results draw scans; see `read_image`. It never affects the ranking.
    explain : bool
        Fill in each hit's `contributions`.
    exact : bool
        Scan every image, even in a collection large enough for FAISS.

    Examples
    --------
    >>> query = lookalike.Query("query.jpg", k=3, where="folder=birds")
    >>> len(index.search(query))
    3
    """

    MAX_EXAMPLES: ClassVar[int] = 200

    images: Any = ()
    k: int = 10
    method: str | None = None
    distance: str | None = None
    unlike: Any = ()
    vector: Any = None
    text: str | None = None
    synonyms: PathLike | Sequence[str] | None = None
    where: Where | None = None
    region: Sequence[float] | None = None
    any_orientation: bool = False
    cutoff: float | None = None
    group_by: str | None = None
    exclude_same: str | None = None
    explain: bool = False
    exact: bool = False
    every_slice: bool = False
    window: GivenWindow = None
    colour: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.images, np.ndarray) and self.images.ndim == 1 and self.images.dtype.kind == "f":
            require(self.vector is None, "Give vectors as one array, with vector=.")
            object.__setattr__(self, "vector", self.images)
            object.__setattr__(self, "images", ())
        for name in ("images", "unlike"):
            object.__setattr__(self, name, tuple(listed(getattr(self, name))))
        if self.vector is not None:
            object.__setattr__(self, "vector", _as_matrix(self.vector))
        require(isinstance(self.k, numbers.Integral) and self.k >= 1, f"k must be 1 or more, not {self.k!r}.")
        require(isinstance(self.method, str | None), "A search takes one method; join several with + or >.")
        require(self.cutoff is None or math.isfinite(self.cutoff), "The cut-off must be a number.")
        require(self.region is None or len(self.region) == 4, "A region is four numbers: X,Y,W,H.")
        parse_window(self.window)

    @property
    def liked(self) -> int:
        """How many examples of what to find there are."""
        return len(self.images) + (0 if self.vector is None else len(self.vector))

    @property
    def words(self) -> str:
        return (self.text or "").strip()


def query_from(images: Any, **keywords: Any) -> Query:
    """A query of these images, or a copy of this query, with the keywords that are not None."""
    given = {name: value for name, value in keywords.items() if value is not None}
    return replace(images, **given) if isinstance(images, Query) else Query(images, **given)


def check_complete(query: Query) -> None:
    """Raise `UsageError` unless it can be answered as it stands."""
    described = bool(query.words or listed(query.colour))
    require(described or query.liked > 0, "Give an image to search with, words (--text) or a --colour.")
    vectors = query.liked - len(query.images)
    require(vectors <= query.MAX_EXAMPLES, f"Give at most {query.MAX_EXAMPLES} vectors.")
    needing = (
        query.unlike,
        query.region,
        query.any_orientation,
        query.exclude_same,
    )
    require(
        bool(query.liked) or not any(needing),
        "--unlike, --region, --any-orientation and --exclude-same need an image to search with.",
    )


def _as_matrix(vectors: Any) -> np.ndarray:
    try:
        matrix = np.atleast_2d(np.asarray(vectors, np.float32))
    except (TypeError, ValueError):
        matrix = np.zeros((0, 0), np.float32)
    sound = matrix.ndim == 2 and matrix.size > 0 and bool(np.isfinite(matrix).all())
    require(sound, "A vector is a row of finite numbers, and several are a matrix of such rows.")
    return matrix
