"""MPEG-7's dominant colour descriptor, after its reference software."""

import functools
import math

import numpy as np
from numpy import float32, float64, int32

from ..kernels import kernel, summing_kernel
from .histograms import assign_nearest
from .registry import descriptor
from .structure import RGB_TO_XYZ

_MAX_COLOURS = 8
_SAMPLES = 4096
_ALIKE = 255
"""The squared distance in LUV within which two colours count as alike."""


@functools.cache
def _linear_light() -> np.ndarray:
    values = np.arange(256)
    return np.where(values <= 20, 0.0008715 * values, ((values + 25.245) / 280.245) ** 2.22)


def _chromaticity(xyz: np.ndarray) -> np.ndarray:
    x, y, z = xyz
    return np.array([4 * x, 9 * y]) / np.maximum(x + 15 * y + 3 * z, 1e-30)


def _luv(pixels: np.ndarray) -> np.ndarray:
    """Three rows: L, u and v. The white is illuminant C, as in the reference software."""
    xyz = np.array(RGB_TO_XYZ) @ _linear_light().take(pixels.reshape(-1, 3).T)
    lightness = np.where(xyz[1] > 0.008856, 116 * np.cbrt(xyz[1]) - 16, 903.3 * xyz[1])
    white = _chromaticity(np.array([[0.982], [1], [1.183]]))
    return np.vstack([lightness, 13 * lightness * (_chromaticity(xyz) - white)])


@summing_kernel
def _gather(points: np.ndarray, centres: np.ndarray, owners: np.ndarray, totals: np.ndarray) -> None:
    """For each centre: how many points are nearest, their summed offsets and their summed squared offsets."""
    for i in range(len(owners)):
        k = owners[i]
        totals[k, 0] += 1
        for axis in range(3):
            offset = points[axis, i] - centres[k, axis]
            totals[k, 1 + axis] += offset
            totals[k, 4 + axis] += offset * offset


class _Clusters:
    """The points, each assigned to its nearest centre. Empty clusters are dropped."""

    def __init__(self, points: np.ndarray, centres: np.ndarray) -> None:
        totals = np.zeros((len(centres), 7))
        owners = np.empty(points.shape[1], int32)
        assign_nearest(points, centres, owners, np.empty(len(owners)))
        _gather(points, centres, owners, totals)
        kept = totals[:, 0] > 0
        self.centres, totals = centres[kept], totals[kept]
        self.sizes, self.squares = totals[:, 0], totals[:, 4:]
        self.means = self.centres + totals[:, 1:4] / totals[:, :1]
        self.error = self.squares.sum()

    def split_centres(self) -> np.ndarray:
        """The centres, with that of the cluster with the largest squared error replaced by two."""
        worst = self.squares.sum(axis=1).argmax()
        nudge = 0.1 * np.sqrt(self.squares[worst] / self.sizes[worst])
        centres = np.vstack([self.centres, self.centres[worst] + nudge])
        centres[worst] -= nudge
        return centres


def _lloyd(points: np.ndarray) -> _Clusters:
    """Lloyd's algorithm from one cluster, which splits another whenever progress slows."""
    clusters = _Clusters(points, points[:, :1].T.copy())
    previous = 0.0
    for _ in range(1000):  # Real pictures take some 40 iterations; clusters that keep emptying could cycle.
        clusters = _Clusters(points, clusters.means)
        gain = 1 - clusters.error / previous if previous else 0.0
        previous, count = clusters.error, len(clusters.sizes)
        if clusters.error == 0 or (count == _MAX_COLOURS and gain <= 0.01):
            break
        if count < _MAX_COLOURS and gain < 0.02:
            clusters = _Clusters(points, clusters.split_centres())
            if len(clusters.sizes) <= count:
                break
    return clusters


def _merged(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The centres after joining the closest two for as long as they are alike."""
    centres, sizes = centres.copy(), sizes.copy()
    while True:
        gaps = ((centres[:, None] - centres) ** 2).sum(axis=2)
        np.fill_diagonal(gaps, np.inf)
        if gaps.min() > _ALIKE:
            return centres
        a, b = divmod(int(gaps.argmin()), len(gaps))
        centres[a] = (sizes[a] * centres[a] + sizes[b] * centres[b]) / (sizes[a] + sizes[b])
        sizes[a] += sizes[b]
        centres, sizes = np.delete(centres, b, axis=0), np.delete(sizes, b)


@kernel
def dominant_distance(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Quadratic distance between two palettes, in which alike colours partly cancel."""
    for i in range(len(matrix)):
        row, total = matrix[i], 0.0
        for a in range(0, 4 * _MAX_COLOURS, 4):
            total += float64(query[a + 3]) ** 2 + float64(row[a + 3]) ** 2
            if query[a + 3] == 0:
                continue
            for b in range(0, 4 * _MAX_COLOURS, 4):
                gap = float32(0)
                for axis in range(3):
                    gap += (query[a + axis] - row[b + axis]) ** 2
                if gap < _ALIKE:
                    total -= 2 * (1 - np.sqrt(gap / _ALIKE) / 1.2) * query[a + 3] * row[b + 3]
        out[i] = np.sqrt(max(0.0, total))


@descriptor(
    "dcd",
    size=4 * _MAX_COLOURS,
    dtype="float32",
    distance=dominant_distance,
    citation="MPEG-7 (ISO/IEC 15938-3), dominant colour",
    family="colour",
)
def dcd(pixels: np.ndarray) -> np.ndarray:
    """Dominant colours: up to 8 rows of L, u, v and share, largest first.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)

    Returns
    -------
    float32 array of shape (32,)
        L, u, v and share of each colour; zeros after the last.

    Examples
    --------
    >>> palette = lookalike.describe(np.uint8([[0, 0, 0, 255]]), "dcd").reshape(8, 4)
    >>> palette[:3, 0].round().tolist(), palette[:3, 3].tolist()  # Lightness, share.
    ([0.0, 100.0, 0.0], [0.75, 0.25, 0.0])
    """
    step = max(1, math.isqrt(pixels.size // 3 // _SAMPLES))
    points = _luv(pixels[::step, ::step])
    clusters = _lloyd(points)
    clusters = _Clusters(points, _merged(clusters.centres, clusters.sizes))
    order = np.argsort(-clusters.sizes, kind="stable")
    palette = np.zeros((_MAX_COLOURS, 4))
    palette[: len(order)] = np.column_stack([clusters.means, clusters.sizes / points.shape[1]])[order]
    return palette
