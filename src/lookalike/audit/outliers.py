"""Pictures that are unlike the rest."""

import numpy as np

from ..collection.vectors import vectors_of
from ..distances import unit
from ..methods import Single, descriptors_of
from ..vectors.neighbours import nearest_neighbours
from .data_set import DataSet
from .results import Finding

_FEWEST, _NEIGHBOURS = 10, 20
_LEAST_SHARE, _FENCE = 0.35, 4


def check_outliers(data: DataSet) -> dict[str, list[Finding]]:
    points = data.points
    if len(points.contents) < _FEWEST:
        data.notes.append(f"Outliers are not checked: that takes {_FEWEST} different pictures.")
        return {}
    data.options.progress("Finding outliers", 0, None)
    # An embedding is centred on the set, which makes all strangers look like each other and like the average.
    network = next((each for each in descriptors_of(points.stage) if each.network), None)
    vectors = unit(vectors_of(data.catalogue, Single(network), points.contents)) if network else points.array
    distances = isolation(vectors, _class_sizes(data))
    limit, usual = outlier_limit(distances), np.median(distances)

    def reason(row: int) -> str:
        return f"distance {distances[row]:.2f}, usually {usual:.2f}"

    return {"outliers": data.worst(points.files, distances / (distances + limit), distances > limit, reason)}


def _class_sizes(data: DataSet) -> np.ndarray:
    """How many pictures have each picture's label; 0 if it has none."""
    if not data.labels:
        return np.zeros(len(data.points.files), int)
    codes = data.labels.by_file[[files[0].id for files in data.points.files]]
    return np.where(codes >= 0, np.bincount(codes + 1)[codes + 1], 0)


def isolation(vectors: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """Each unit vector's mean cosine distance from its 6th to 20th nearest.

    The nearest are passed over, so that a few strangers cannot vouch for each other. A small set has fewer
    neighbours, and so has a picture of a small class, which is rare but no stranger.
    """
    most = int(np.clip(len(vectors) // 8, 3, _NEIGHBOURS))
    counts = np.where(class_sizes > 1, np.minimum(class_sizes - 1, most), most)[:, None]
    counted = (np.arange(most) >= counts // 4) & (np.arange(most) < counts)
    return (1 - nearest_neighbours(vectors, most)[0]).mean(axis=1, where=counted)


def outlier_limit(distances: np.ndarray) -> float:
    """The isolation above which a picture is an outlier.

    There little of the usual similarity is left; in a uniform set, it lies far beyond the usual distances.
    """
    low, usual, high = np.quantile(distances, [0.25, 0.5, 0.75])
    fence = max(high + _FENCE * (high - low), usual + 0.3)
    return float(min(fence, max(1 - _LEAST_SHARE * (1 - usual), high + (high - low) / 2)))
