"""The k-nearest-neighbour graph of a set of unit vectors."""

import numpy as np

EXACT_UP_TO = 16_000
"""Up to this many points, all pairs are compared."""
_CHUNK = 1024
_NPROBE = 4


def nearest_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each unit vector, the cosines and rows of the `count` nearest others, nearest first.

    Where there are too few, the rest is padded with the cosine −1 and the row −1. In a large collection only
    nearby k-means cells are searched, which finds close neighbours reliably and distant ones less so.
    """
    cosines = np.full((len(points), count), -np.inf, np.float32)
    rows = np.full((len(points), count), -1)
    for queries, candidates in _cells(points):
        block = points[candidates]
        for start in range(0, len(queries), _CHUNK):
            part = queries[start : start + _CHUNK]
            table = points[part] @ block.T
            table[part[:, None] == candidates] = -np.inf
            best = np.argpartition(table, max(0, len(candidates) - count), axis=1)[:, -count:]
            found = np.hstack([cosines[part], np.take_along_axis(table, best, 1)])
            order = np.argsort(-found, axis=1, kind="stable")[:, :count]
            cosines[part] = np.take_along_axis(found, order, 1)
            rows[part] = np.take_along_axis(np.hstack([rows[part], candidates[best]]), order, 1)
    return cosines.clip(-1, 1), rows


def _cells(points: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of (rows, the rows to compare them with)."""
    if len(points) <= EXACT_UP_TO:
        return [(np.arange(len(points)),) * 2]
    import faiss

    kmeans = faiss.Kmeans(
        points.shape[1], int(np.sqrt(len(points))), niter=6, spherical=True, max_points_per_centroid=40
    )
    kmeans.train(np.ascontiguousarray(points, np.float32))
    probed = kmeans.index.search(points, _NPROBE)[1]
    cells = [
        (np.nonzero(probed == cell)[0], np.flatnonzero(probed[:, 0] == cell)) for cell in range(kmeans.k)
    ]
    return [(queries, candidates) for queries, candidates in cells if len(candidates)]
