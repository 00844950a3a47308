"""Descriptors that first reduce a picture to a few colours or grey levels, by k-means."""

import functools

import numpy as np
from numpy import float32

from ..errors import require
from ..kernels import frozen
from .histograms import assign_nearest, counts, quantised, shares
from .planes import grey
from .quantized import by_cluster, by_codebook
from .reduction import FROM_THE_SNN_PAPER
from .registry import View, descriptor
from .thresholds import (
    channel_histograms,
    class_means,
    otsu_thresholds,
)

_CELLS = 32
"""LBG clusters the occupied cells of a cube with this many a side, not every pixel."""
_MAX_ITERATIONS = 30
_MIN_GAIN = 0.01


@functools.lru_cache(maxsize=8)
def _first_codebook(colours: int, seed: int) -> np.ndarray:
    # RandomState's stream is frozen, so stored vectors keep their meaning under any NumPy.
    return frozen(np.random.RandomState(seed).uniform(0, 255, (colours, 3)), float32)


def codebook_labels(pixels: np.ndarray, colours: int, seed: int) -> np.ndarray:
    """Each pixel's colour in a codebook that Lloyd's algorithm fits from a start common to all pictures."""
    cells = quantised(pixels, _CELLS, _CELLS, _CELLS)
    tally = counts(cells, _CELLS**3)
    occupied = np.flatnonzero(tally)
    masses = tally[occupied]
    points = frozen((np.array(np.unravel_index(occupied, (_CELLS,) * 3)) + 0.5) * 256 / _CELLS, float32)
    centres, weighted = _first_codebook(colours, seed).copy(), points * masses
    nearest, errors, before = np.empty(len(masses), np.int32), np.empty(len(masses), float32), np.inf
    for _ in range(_MAX_ITERATIONS):
        assign_nearest(points, centres, nearest, errors)
        error = (errors * masses).sum()
        if error >= before * (1 - _MIN_GAIN):
            break
        before, sizes = error, np.bincount(nearest, masses, colours)
        for axis, coordinates in enumerate(weighted):  # The centre of an empty cluster stays put.
            sums = np.bincount(nearest, coordinates, colours)
            np.divide(sums, sizes, out=centres[:, axis], where=sizes > 0)
    labels = np.zeros(_CELLS**3, np.uint16)
    labels[occupied] = nearest
    return labels.take(cells)


def _check_lbg(colours: int, seed: int) -> None:
    require(2 <= colours <= 1024, f"lbg takes 2 to 1024 colours, not {colours}.")
    require(0 <= seed < 2**32, f"seed must be 0 to {2**32 - 1}, not {seed}.")


@descriptor(
    "lbg",
    size=lambda colours, seed: colours,
    check=_check_lbg,
    quantize=lambda pixels, colours, seed: by_codebook(pixels, codebook_labels(pixels, colours, seed)),
    **FROM_THE_SNN_PAPER,
)
def lbg(pixels: np.ndarray, colours: int = 64, seed: int = 0) -> np.ndarray:
    """Histogram over a colour codebook fitted to the picture (Linde, Buzo and Gray).

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    colours : int, 2 to 1024
        Size of the codebook.
    seed : int, 0 to 4294967295
        Chooses the starting codebook, which is the same for all pictures.

    Returns
    -------
    float16 array of shape (colours,)
        The share of the pixels nearest each colour, in the order of the starting codebook.

    Examples
    --------
    >>> sorted(lookalike.describe(np.uint8([[0, 0, 0, 255]]), "lbg(colours=2)").tolist())
    [0.25, 0.75]
    """
    return shares(counts(codebook_labels(pixels, colours, seed), colours))


def grey_clusters(pixels: np.ndarray, clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """The thresholds and means of the best k-means clustering of the grey levels, darkest first."""
    (histogram,) = channel_histograms(grey(pixels))
    thresholds = otsu_thresholds(histogram, clusters)
    return thresholds, class_means(histogram, thresholds)


def _check_pbc(clusters: int, cluster: int) -> None:
    require(1 <= clusters <= 64, f"pbc takes 1 to 64 clusters, not {clusters}.")
    require(0 <= cluster <= clusters, f"cluster is 1 (darkest) to {clusters}, or 0 for all, not {cluster}.")


@descriptor(
    "pbc",
    size=lambda clusters, cluster: clusters,
    distance="l1",
    citation="Tamilkodi, Kumari and Maruthuperumal, A novel method for query based image retrieval "
    "using prototype based clustering, 2018",
    family="colour",
    view=View(
        lambda means, clusters, cluster: means[:, cluster - 1 : cluster] if cluster else means,
        parameters=("cluster",),
    ),
    check=_check_pbc,
    quantize=lambda pixels, clusters, cluster: by_cluster(pixels, *grey_clusters(pixels, clusters)),
)
def pbc(pixels: np.ndarray, clusters: int = 3, cluster: int = 0) -> np.ndarray:
    """Means of the k-means clusters of the grey levels; `cluster` picks one to compare.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    clusters : int, 1 to 64
        Clusters of grey levels.
    cluster : int
        The one to compare, from 1 (the darkest) to `clusters`, or 0 for all. It does not change the vector.

    Returns
    -------
    float32 array of shape (clusters,)
        Mean grey levels, darkest first.

    Examples
    --------
    >>> lookalike.describe(np.uint8([[10, 20, 200, 220]]), "pbc(clusters=2)").tolist()
    [15.0, 210.0]
    """
    return grey_clusters(pixels, clusters)[1]
