"""Clusters of pictures that look alike, by k-means or by Ward's agglomerative method."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..errors import LookalikeError, require
from ..metadata.filters import Where
from ..plots.sheets import MAX_TILES, Tile, draw_sheet
from ..search.selection import select, unit
from ..spreadsheet import csv_bytes
from .tree import Tree, draw_dendrogram, ward

ALGORITHMS = ("kmeans", "agglomerative")
MAX_CLUSTERS = 1000
MAX_LEAVES = 2000
"""Of more pictures than this, the tree is built over that many k-means prototypes."""
_MOST_CHOSEN = 60
_SHEET_COLUMNS = 8


@dataclass(frozen=True)
class Member:
    id: int
    path: str
    score: float
    """Its cosine with the cluster's centre."""


@dataclass(frozen=True)
class Cluster:
    number: int
    """From 1, the largest cluster first."""
    members: list[Member]
    """The most central first."""

    @property
    def prototype(self) -> Member:
        return self.members[0]

    @property
    def paths(self) -> list[str]:
        return [member.path for member in self.members]

    def as_dict(self) -> dict[str, Any]:
        members = [asdict(member) for member in self.members]
        return {"cluster": self.number, "size": len(members), "prototype": members[0], "members": members}


@dataclass(frozen=True)
class Clustering:
    clusters: list[Cluster]
    algorithm: str
    method: str
    _tree: Tree | None = field(default=None, repr=False, compare=False)
    _roots: list[int] = field(default_factory=list, repr=False)
    """Each cluster's node in the tree."""

    def __iter__(self) -> Iterator[Cluster]:
        return iter(self.clusters)

    def __len__(self) -> int:
        return len(self.clusters)

    def as_csv(self) -> bytes:
        """A row for each file: its cluster, path, score, and whether it is the prototype."""
        rows = [
            (cluster.number, member.path, round(member.score, 4), int(member is cluster.prototype))
            for cluster in self
            for member in cluster.members
        ]
        return csv_bytes([("cluster", "path", "score", "prototype"), *rows])

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        try:
            Path(path).write_bytes(self.as_csv())
        except OSError as error:
            raise LookalikeError(f"Cannot write {path}: {error.strerror}.") from None

    def draw_sheet(self, path: str | os.PathLike[str]) -> None:
        """A row for each cluster: its prototype, then members spread from its centre to its edge."""
        sections = []
        for cluster in self.clusters[: MAX_TILES // _SHEET_COLUMNS]:
            size = len(cluster.members)
            places = np.linspace(0, size, min(size, _SHEET_COLUMNS), endpoint=False).astype(int)
            tiles = [_tile(cluster.members[place], not place) for place in places]
            sections.append((_caption(cluster), tiles))
        draw_sheet(sections, path, _SHEET_COLUMNS)

    def draw_dendrogram(self, path: str | os.PathLike[str]) -> None:
        require(self._tree is not None, "Only the agglomerative algorithm has a dendrogram.")
        assert self._tree
        labels = {
            root: (_caption(cluster), cluster.prototype.path)
            for root, cluster in zip(self._roots, self.clusters, strict=True)
        }
        draw_dendrogram(self._tree, labels, path, f"Clusters by {self.method}")


def _caption(cluster: Cluster) -> str:
    size = len(cluster.members)
    return f"Cluster {cluster.number}: {size:,} image{'s' * (size != 1)}"


def _tile(member: Member, first: bool) -> Tile:
    title = f"{member.score:.3f}{'   prototype' * first}"
    return Tile(member.path, title, "/".join(Path(member.path).parts[-2:]))


def find_clusters(
    catalogue: Catalogue,
    clusters: int | None = None,
    *,
    algorithm: str = "kmeans",
    method: str | None = None,
    where: Where | None = None,
) -> Clustering:
    """Divide the pictures into `clusters` groups; by default into as many as separate them best."""
    require(algorithm in ALGORITHMS, f"Unknown algorithm {algorithm!r}; choose {' or '.join(ALGORITHMS)}.")
    require(
        clusters is None or 1 <= clusters <= MAX_CLUSTERS,
        f"The number of clusters must be from 1 to {MAX_CLUSTERS:,}, not {clusters}.",
    )
    selection = select(catalogue, method, where)
    points = selection.points
    if not len(points):
        raise LookalikeError("No image is left to cluster; index some, or loosen the filter.")
    count = clusters or _natural_count(points[:MAX_LEAVES])
    require(
        count <= len(points),
        f"{len(points):,} different pictures cannot fill {count:,} clusters; ask for fewer.",
    )
    labels, tree = (
        (_kmeans(points, count, 10), None) if algorithm == "kmeans" else _agglomerate(points, count)
    )
    found = []
    for label in np.unique(labels).tolist():
        places = np.flatnonzero(labels == label)
        scores = points[places] @ unit(points[places].sum(axis=0))
        members = [
            Member(hit.id, hit.path, float(scores[rank]))
            for rank in np.argsort(-scores, kind="stable")
            for hit in selection.files[places[rank]]
        ]
        found.append((label, members))
    found.sort(key=lambda each: -len(each[1]))
    listed = [Cluster(number, members) for number, (_, members) in enumerate(found, 1)]
    return Clustering(listed, algorithm, selection.method, tree, [label for label, _ in found])


def _kmeans(points: np.ndarray, count: int, tries: int) -> np.ndarray:
    import faiss

    means = faiss.Kmeans(
        points.shape[1], count, niter=25, nredo=tries, spherical=True, seed=0, min_points_per_centroid=1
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


def _sums(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(labels, column) for column in points.T], axis=1)


def _natural_count(sample: np.ndarray) -> int:
    """The cut of the sample's tree with the best mean silhouette under the cosine distance."""
    # Two huge halves often score best, and tell nobody anything.
    fewest, most = max(2, int(len(sample) ** 0.25)), min(_MOST_CHOSEN, int(2 * len(sample) ** 0.5))
    counts = range(fewest, min(most + 1, len(sample)))
    tree, everyone = ward(sample, np.ones(len(sample))), np.arange(len(sample))

    def silhouette(count: int) -> float:
        labels = np.unique(tree.cut(count)[everyone], return_inverse=True)[1]
        sizes = np.bincount(labels)
        apart = 1 - sample @ _sums(sample, labels).T / sizes
        own = apart[everyone, labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
        apart[everyone, labels] = np.inf
        other = apart.min(axis=1)
        return float(np.mean((other - own) / np.maximum(own, other).clip(1e-6) * (sizes[labels] > 1)))

    return max(counts, key=silhouette, default=1)
