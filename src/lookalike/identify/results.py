"""What `identify` answers."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..disk import PathLike
from ..images import Source
from ..indexing.report import Skip
from ..plots.tiles import Tile
from ..search.results import Hit


@dataclass
class Sighting:
    """An indexed picture that a photo shows.

    Attributes
    ----------
    hit : Hit
        Its file, with its fields. The `score` is the correlation.
    outline : list of four (x, y)
        Its corners in the upright photo's pixels, clockwise from its own top left. They may lie outside the photo.
    inliers : int
        How many of its features lie where the outline puts them.
    correlation : float
        How well the detail within the outline agrees with its own, at most 1.

    Examples
    --------
    >>> (sighting,) = index.identify("photos/birds/0.png")[0].matches
    >>> os.path.basename(sighting.path), len(sighting.outline), sighting.correlation > 0.9
    ('0.png', 4, True)
    """

    hit: Hit
    outline: list[tuple[float, float]]
    inliers: int
    correlation: float

    @property
    def path(self) -> str:
        """That of the `hit`."""
        return self.hit.path

    def as_dict(self) -> dict[str, Any]:
        """As it stands in JSON: a hit, with the outline and the evidence."""
        evidence = {
            "outline": list(map(list, self.outline)),
            "inliers": self.inliers,
            "correlation": self.correlation,
        }
        return {"path": self.path} | evidence | self.hit.as_dict()


@dataclass
class Identification:
    """What one photo shows.

    Attributes
    ----------
    path : str or int
        The photo's absolute path or, if it was not given as a path, its place among the photos.
    matches : list of Sighting
        The best fit first. It is empty if the photo shows no indexed picture.
    width, height : int
        Of the upright photo.

    Examples
    --------
    >>> index.identify(np.zeros((60, 80, 3), np.uint8))[0].as_dict()
    {'path': 0, 'matches': [], 'width': 80, 'height': 60}
    """

    path: str | int
    matches: list[Sighting]
    width: int
    height: int
    _source: Source | None = field(default=None, repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        """As it stands in JSON."""
        matches = [each.as_dict() for each in self.matches]
        return {"path": self.path, "matches": matches, "width": self.width, "height": self.height}

    def _section(self) -> tuple[str, list[Tile]]:
        name = os.path.basename(self.path) if isinstance(self.path, str) else f"Photo {self.path}"
        outlines = [each.outline for each in self.matches]
        tiles = [Tile(self._source, "photo" if outlines else "no match", outlines=outlines)]
        return name, tiles + [each.hit._tile(f"{rank}.  ") for rank, each in enumerate(self.matches, 1)]


class Identifications(list[Identification]):
    """The answers of `Index.identify`, in the order of the photos.

    Attributes
    ----------
    skipped : list of Skip
        The photos that could not be read, each with its `path` and the `reason`.
    notes : list of str
        What the user should know, such as that some indexed pictures could not be read.

    Examples
    --------
    >>> found = index.identify(["query.jpg", "absent.jpg"])
    >>> len(found), len(found.skipped)
    (1, 1)
    """

    def __init__(self, found: Iterable[Identification], skipped: list[Skip], notes: list[str]) -> None:
        super().__init__(found)
        self.skipped, self.notes = skipped, notes

    def draw_sheet(self, path: PathLike) -> None:
        """Write an image with a row for each photo: the photo with its outlines, and the pictures that it shows.

        Parameters
        ----------
        path : path
            Its extension gives the format.

        Examples
        --------
        >>> index.identify("photos/birds/0.png").draw_sheet("identified.png")
        """
        from ..plots.sheets import draw_sheet

        draw_sheet([each._section() for each in self], path)
