"""Descriptors that first reduce a picture to a few levels or colours."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import float32

from ..errors import require
from ..kernels import frozen
from .histograms import assign_nearest, counts, joint_histogram, quantised, shares
from .planes import grey
from .quantized import Reduction, by_channel, by_cluster, by_codebook, recoloured
from .registry import descriptor
from .spiking import Network, check_network, staircase
from .thresholds import (
    channel_histograms,
    class_means,
    cog_thresholds,
    kapur_thresholds,
    otsu_thresholds,
)

_CELLS = 32
"""LBG clusters the occupied cells of a cube with this many a side, not every pixel."""
_MOST_ROUNDS = 30
_LEAST_GAIN = 0.01

_FROM_THE_SNN_PAPER = {
    "dtype": "float16",
    "distance": "canberra",
    "citation": "İncetaş et al., Image retrieval with SNN-based multi-level thresholding, 2022",
    "family": "colour",
    "histogram": True,
}


Solver = Callable[[np.ndarray, int], np.ndarray]


def _solved(solver: Solver, pixels: np.ndarray, levels: int) -> np.ndarray:
    """A row of `levels − 1` thresholds for each of R, G and B."""
    return np.array([solver(histogram, levels) for histogram in channel_histograms(pixels)])


def _spike_thresholds(net: Network) -> np.ndarray:
    return np.tile(np.searchsorted(staircase(net), np.arange(1, net.levels)) - 1, (3, 1))


def _reduced_histogram(pixels: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    levels = thresholds.shape[1] + 1
    middles = np.tile((np.arange(levels) + 0.5) * 256 / levels, (3, 1))  # Of the histogram's equal bins.
    return joint_histogram(recoloured(pixels, thresholds, middles), levels, levels, levels)


def _quantizer(solver: Solver) -> Callable[..., Reduction]:
    return lambda pixels, levels: by_channel(pixels, _solved(solver, pixels, levels))


def _cube(levels: int, **_: float) -> int:
    return levels**3


def _check_levels(levels: int) -> None:
    require(2 <= levels <= 16, f"levels must be 2 to 16 a channel, not {levels}.")


def _check_snn(**parameters: Any) -> None:
    _check_levels(parameters["levels"])
    check_network(Network(**parameters))


@descriptor(
    "snn",
    size=_cube,
    check=_check_snn,
    quantize=lambda pixels, **net: by_channel(pixels, _spike_thresholds(Network(**net))),
    **_FROM_THE_SNN_PAPER,
)
def snn(
    pixels: np.ndarray,
    levels: int = 4,
    threshold: float = -55.0,
    reset: float = -70.0,
    capacitance: float = 1.0,
    leak_conductance: float = 0.003,
    leak_potential: float = -44.42,
    synapse_potential: float = 36.78,
    tau: float = 4.0,
    area: float = 0.0141,
    weight: float = 0.0025,
    duration: float = 100.0,
    dt: float = 0.1,
) -> np.ndarray:
    """Histogram of colours whose channel levels are the spike counts of an integrate-and-fire network."""
    leak, synapse = (leak_conductance, leak_potential), (synapse_potential, tau, area, weight)
    net = Network(levels, threshold, reset, capacitance, *leak, *synapse, duration, dt)
    return _reduced_histogram(pixels, _spike_thresholds(net))


@descriptor(
    "otsu", size=_cube, quantize=_quantizer(otsu_thresholds), check=_check_levels, **_FROM_THE_SNN_PAPER
)
def otsu(pixels: np.ndarray, levels: int = 4) -> np.ndarray:
    """Histogram of colours, each channel cut where the variance between its classes is largest."""
    return _reduced_histogram(pixels, _solved(otsu_thresholds, pixels, levels))


@descriptor(
    "kapur", size=_cube, quantize=_quantizer(kapur_thresholds), check=_check_levels, **_FROM_THE_SNN_PAPER
)
def kapur(pixels: np.ndarray, levels: int = 4) -> np.ndarray:
    """Histogram of colours, each channel cut where the sum of its classes' entropies is largest."""
    return _reduced_histogram(pixels, _solved(kapur_thresholds, pixels, levels))


@descriptor(
    "cog",
    size=_cube,
    quantize=_quantizer(cog_thresholds),
    check=lambda levels: require(levels in (2, 4, 8, 16), f"cog takes 2, 4, 8 or 16 levels, not {levels}."),
    **_FROM_THE_SNN_PAPER,
)
def cog(pixels: np.ndarray, levels: int = 4) -> np.ndarray:
    """Histogram of colours, each channel cut at its mean and each half at its own."""
    return _reduced_histogram(pixels, _solved(cog_thresholds, pixels, levels))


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
    centres, loads = _first_codebook(colours, seed).copy(), points * masses
    nearest, errors, before = np.empty(len(masses), np.int32), np.empty(len(masses), float32), np.inf
    for _ in range(_MOST_ROUNDS):
        assign_nearest(points, centres, nearest, errors)
        if (error := (errors * masses).sum()) >= before * (1 - _LEAST_GAIN):
            break
        before, sizes = error, np.bincount(nearest, masses, colours)
        for axis, load in enumerate(loads):  # A colour that nothing chose stays where it is.
            np.divide(np.bincount(nearest, load, colours), sizes, out=centres[:, axis], where=sizes > 0)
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
    **_FROM_THE_SNN_PAPER,
)
def lbg(pixels: np.ndarray, colours: int = 64, seed: int = 0) -> np.ndarray:
    """Histogram over a colour codebook fitted to the picture (Linde, Buzo and Gray)."""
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
    expand=lambda means, clusters, cluster: means[:, cluster - 1 : cluster] if cluster else means,
    viewing=("cluster",),
    check=_check_pbc,
    quantize=lambda pixels, clusters, cluster: by_cluster(pixels, *grey_clusters(pixels, clusters)),
)
def pbc(pixels: np.ndarray, clusters: int = 3, cluster: int = 0) -> np.ndarray:
    """Means of the k-means clusters of the grey levels; `cluster` picks one to compare."""
    return grey_clusters(pixels, clusters)[1]
