"""The collection as a map, on which pictures that look alike lie together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..collection.selection import select
from ..disk import PathLike, digest_of
from ..images import GivenWindow
from ..metadata.filters import Where, matching_files
from ..progress import Progress
from ..search.results import Hit
from .clusters import Cluster
from .layout import lay_out


@dataclass(frozen=True, eq=False)
class Map:
    """What `Index.map` gives. What lies close together is alike; the distances between islands say little.

    Attributes
    ----------
    hits : list of Hit
        A file for each different picture, without its `metadata`.
    points : ndarray of shape (pictures, 2)
        Their x and y, from 0 to 1.
    values : list or None
        Their values of the `field` that was asked for; None where they have none.
    method : str
    notes : list of str

    Examples
    --------
    >>> found = index.map(field="species")
    >>> len(found.hits), found.values.count("birds")
    (19, 6)
    """

    hits: list[Hit]
    points: np.ndarray
    values: list[Any] | None
    method: str
    notes: list[str]

    def draw(self, path: PathLike, clusters: Iterable[Cluster] = (), window: GivenWindow = None) -> None:
        """Draw it with as many of its pictures as fit.

        Parameters
        ----------
        path : path
            The picture to write, such as a PNG or JPEG.
        clusters : Clustering, optional
            Each gets a colour and its number.
        window : str or (centre, width), optional
            For scans; see `read_image`.

        Examples
        --------
        >>> index.map().draw("map.png", index.cluster(3))
        """
        from ..plots.maps import draw_map

        numbers = {member.id: cluster.number for cluster in clusters for member in cluster.members}
        paths = [None if hit.offline else hit.path for hit in self.hits]
        draw_map(self.points, paths, np.array([numbers.get(hit.id, 0) for hit in self.hits]), path, window)


def make_map(
    catalogue: Catalogue, method: str | None, where: Where | None, field: str | None, progress: Progress
) -> Map:
    """See `Index.map`."""
    allowed, column = matching_files(catalogue, where), catalogue.fields.column(field) if field else None
    selection = select(catalogue, method, None)
    key = "map", selection.method, digest_of(selection.contents.tobytes())
    places = catalogue.database.remember(key, lambda: lay_out(selection.points, progress))
    passing = ((hit for hit in files if allowed is None or allowed[hit.id]) for files in selection.files)
    hits = {row: hit for row, files in enumerate(passing) if (hit := next(files, None))}
    values = [column.of(hit.id) for hit in hits.values()] if column else None
    return Map(list(hits.values()), places[list(hits)], values, selection.method, selection.notes)
