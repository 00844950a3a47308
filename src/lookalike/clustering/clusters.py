"""Clusters of pictures that look alike, by k-means, by Ward's agglomerative method or by division."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..advice import Advice
from ..catalogue import Catalogue
from ..collection.selection import select
from ..disk import PathLike
from ..distances import unit
from ..errors import LookalikeError, require
from ..images import GivenWindow
from ..metadata.filters import Where
from ..plots.sheets import MAX_TILES, draw_sheet
from ..plots.tiles import Tile
from ..spreadsheet import csv_bytes, write_csv
from .divisive import divide
from .tree import MAX_BRANCHES, Tree, draw_dendrogram, ward

MAX_CLUSTERS = 1000
"""The most that a dendrogram shows, and that any algorithm makes but the divisive one."""
MAX_LEAVES = 2000
"""With more pictures than this, the tree is built over that many k-means centroids."""
_MAX_DEFAULT_CLUSTERS = 60
_SHEET_COLUMNS = 8


@dataclass(frozen=True)
class Member:
    """A file in a cluster.

    Attributes
    ----------
    id : int
    path : str
    score : float
        Its cosine with the cluster's centre.

    Examples
    --------
    >>> cluster, *_ = index.cluster(3)
    >>> cluster.members[0].score >= cluster.members[-1].score
    True
    """

    id: int
    path: str
    score: float


@dataclass(frozen=True)
class Cluster:
    """Files that look alike.

    Attributes
    ----------
    cluster : int
        Its number, from 1 for the largest; also `number`.
    size : int
    prototype : Member
        The most central.
    members : list of Member
        The most central first.

    Examples
    --------
    >>> sum(cluster.size for cluster in index.cluster(3))
    19
    """

    cluster: int
    size: int
    prototype: Member
    members: list[Member]

    @property
    def number(self) -> int:
        return self.cluster

    @property
    def paths(self) -> list[str]:
        return [member.path for member in self.members]

    def as_dict(self) -> dict[str, Any]:
        """The cluster as it stands in JSON."""
        return asdict(self)


@dataclass(frozen=True)
class Clustering:
    """What `Index.cluster` found. Iterating gives the clusters, the largest first.

    Attributes
    ----------
    clusters : list of Cluster
    algorithm, method : str
    notes : list of str
        What the user should know, such as which images were left out.

    Examples
    --------
    >>> clustering = index.cluster(3, algorithm="agglomerative")
    >>> len(clustering), clustering.method
    (3, 'classic')
    """

    MAX_CLUSTERS: ClassVar[int] = MAX_CLUSTERS

    clusters: list[Cluster]
    algorithm: str
    method: str
    notes: list[str]
    _tree: Tree | None = field(default=None, repr=False, compare=False)
    _roots: list[int] = field(default_factory=list, repr=False)
    """Each cluster's node in the tree."""

    def __iter__(self) -> Iterator[Cluster]:
        return iter(self.clusters)

    def __len__(self) -> int:
        return len(self.clusters)

    def as_csv(self) -> bytes:
        """A row for each file: its cluster, path, score, and whether it is the prototype.

        Examples
        --------
        >>> len(index.cluster(3).as_csv().splitlines())
        20
        """
        rows = [
            (cluster.number, member.path, round(member.score, 4), int(member is cluster.prototype))
            for cluster in self
            for member in cluster.members
        ]
        return csv_bytes([("cluster", "path", "score", "prototype"), *rows])

    def write_csv(self, path: PathLike) -> None:
        """Write `as_csv` to a file.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> index.cluster(3).write_csv("clusters.csv")
        """
        write_csv(path, self.as_csv())

    def draw_sheet(self, path: PathLike, window: GivenWindow = None) -> None:
        """Draw a row for each cluster: its prototype, then members spread from its centre to its edge.

        Parameters
        ----------
        path : path
            The picture to write, such as a PNG or JPEG.
        window : str or (centre, width), optional
            For scans; see `read_image`.

        Examples
        --------
        >>> index.cluster(3).draw_sheet("clusters.png")
        """
        sections = []
        for cluster in self.clusters[: MAX_TILES // _SHEET_COLUMNS]:
            size = len(cluster.members)
            positions = np.linspace(0, size, min(size, _SHEET_COLUMNS), endpoint=False).astype(int)
            tiles = [_tile(cluster.members[position], not position) for position in positions]
            sections.append((_caption(cluster), tiles))
        draw_sheet(sections, path, _SHEET_COLUMNS, window=window)

    def draw_dendrogram(self, path: PathLike) -> None:
        """Draw the agglomerative or divisive algorithm's tree, with the prototypes.

        Parameters
        ----------
        path : path
            The picture to write, such as a PNG or JPEG.

        Examples
        --------
        >>> index.cluster(3, algorithm="agglomerative").draw_dendrogram("tree.png")
        """
        require(self._tree is not None, "Only the agglomerative and divisive algorithms have a dendrogram.")
        require(len(self) <= MAX_CLUSTERS, f"A dendrogram shows at most {MAX_CLUSTERS:,} clusters.")
        assert self._tree
        labels = {
            root: (_caption(cluster), cluster.prototype.path)
            for root, cluster in zip(self._roots, self.clusters, strict=True)
        }
        draw_dendrogram(self._tree, labels, path, f"Clusters by {self.method}")


def _caption(cluster: Cluster) -> str:
    return f"Cluster {cluster.number}: {cluster.size:,} {'image' if cluster.size == 1 else 'images'}"


def _tile(member: Member, first: bool) -> Tile:
    return Tile(
        member.path,
        f"{member.score:.3f}   prototype" if first else f"{member.score:.3f}",
        path=member.path,
    )


def find_clusters(
    catalogue: Catalogue,
    clusters: int | None = None,
    *,
    algorithm: str | None = None,
    method: str | None = None,
    where: Where | None = None,
) -> Clustering:
    """Divide the pictures into `clusters` groups; by default into as many as separate them best."""
    require(clusters is None or clusters >= 1, f"The number of clusters must be from 1 up, not {clusters}.")
    name = algorithm or next(name for name, each in ALGORITHMS.items() if (clusters or 1) <= each.most)
    require(name in ALGORITHMS, f"Unknown algorithm {name!r}; choose from {', '.join(ALGORITHMS)}.")
    require(
        (clusters or 1) <= ALGORITHMS[name].most,
        Advice.of(
            f"{name} makes at most {ALGORITHMS[name].most:,} clusters",
            "algorithm",
            "divisive",
            also=" for more, or `lookalike subset` to choose pictures",
        ),
    )
    selection = select(catalogue, method, where)
    points = selection.points
    if not len(points):
        raise LookalikeError("No image is left to cluster; index some, or loosen the filter.")
    count = clusters or best_cluster_count(points[:MAX_LEAVES])
    require(
        count <= len(points),
        f"{len(points):,} different pictures cannot fill {count:,} clusters; ask for fewer.",
    )
    labels, tree = ALGORITHMS[name].run(points, count)
    found, order = [], np.argsort(labels, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        scores = points[positions] @ unit(points[positions].sum(axis=0))
        members = [
            Member(hit.id, hit.path, float(scores[rank]))
            for rank in np.argsort(-scores, kind="stable")
            for hit in selection.files[positions[rank]]
        ]
        found.append((int(labels[positions[0]]), members))
    found.sort(key=lambda each: -len(each[1]))
    listed = [
        Cluster(number, len(members), members[0], members) for number, (_, members) in enumerate(found, 1)
    ]
    return Clustering(listed, name, selection.method, selection.notes, tree, [label for label, _ in found])


def _kmeans(points: np.ndarray, count: int, restarts: int) -> np.ndarray:
    import faiss

    means = faiss.Kmeans(
        points.shape[1], count, niter=25, nredo=restarts, spherical=True, seed=0, min_points_per_centroid=1
    )
    means.train(points[: max(20_000, 40 * count)])
    return means.assign(points)[1]


def _agglomerate(points: np.ndarray, count: int) -> tuple[np.ndarray, Tree]:
    leaves = np.arange(len(points))
    if len(points) > MAX_LEAVES:
        leaves = np.unique(_kmeans(points, MAX_LEAVES, 1), return_inverse=True)[1]
    sizes = np.bincount(leaves)
    tree = ward(_sums(points, leaves) / sizes[:, None], sizes)
    return tree.cut(min(count, len(sizes)))[leaves], tree


def _divide(points: np.ndarray, count: int) -> tuple[np.ndarray, Tree]:
    leaves, tree = divide(points, min(len(points), max(count, MAX_BRANCHES)))
    return tree.cut(count)[leaves], tree


class Algorithm(NamedTuple):
    run: Callable[[np.ndarray, int], tuple[np.ndarray, Tree | None]]
    """From points and a number of clusters to each point's label, which in a tree is its cluster's node."""
    most: float = MAX_CLUSTERS


ALGORITHMS = {
    "kmeans": Algorithm(lambda points, count: (_kmeans(points, count, 10), None)),
    "agglomerative": Algorithm(_agglomerate),
    "divisive": Algorithm(_divide, np.inf),
}
"""The default is the first that can make as many clusters as are wanted."""


def _sums(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(labels, column) for column in points.T], axis=1)


def best_cluster_count(sample: np.ndarray) -> int:
    """The number of Ward clusters of `sample` with the best mean silhouette under the cosine distance."""
    # Two huge halves often score best, and tell nobody anything.
    fewest, most = max(2, int(len(sample) ** 0.25)), min(_MAX_DEFAULT_CLUSTERS, int(2 * len(sample) ** 0.5))
    counts = range(fewest, min(most + 1, len(sample)))
    tree, rows = ward(sample, np.ones(len(sample))), np.arange(len(sample))

    def silhouette(count: int) -> float:
        labels = np.unique(tree.cut(count)[rows], return_inverse=True)[1]
        sizes = np.bincount(labels)
        apart = 1 - sample @ _sums(sample, labels).T / sizes
        own = apart[rows, labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
        apart[rows, labels] = np.inf
        other = apart.min(axis=1)
        return float(np.mean((other - own) / np.maximum(own, other).clip(1e-6) * (sizes[labels] > 1)))

    return max(counts, key=silhouette, default=1)
