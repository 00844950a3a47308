"""Spatial structure: local binary patterns, gradient orientations and a coarse map of colour."""

import functools
import math

import cv2
import numpy as np
from numpy import float32, int16, uint16

from ..errors import require
from ..kernels import frozen, kernel
from .histograms import check_side, counts, shares
from .planes import grey, resized, scaled_to
from .registry import descriptor

_SQUARE = 128
_CELLS = 8
_ORIENTATIONS = 8
_BORDER_SLOPES = tuple(float32(math.tan(math.radians(angle))) for angle in (11.25, 33.75, 56.25, 78.75))


@kernel
def _binary_patterns(plane: np.ndarray, margin: int, out: np.ndarray) -> None:
    for y in range(len(out)):
        above, row, below, codes = plane[y], plane[y + 1], plane[y + 2], out[y]
        for x in range(len(codes)):
            threshold = int16(row[x + 1] + margin)
            codes[x] = (
                (row[x + 2] >= threshold)
                | (above[x + 2] >= threshold) << 1
                | (above[x + 1] >= threshold) << 2
                | (above[x] >= threshold) << 3
                | (row[x] >= threshold) << 4
                | (below[x] >= threshold) << 5
                | (below[x + 1] >= threshold) << 6
                | (below[x + 2] >= threshold) << 7
            )


def binary_patterns(plane: np.ndarray, margin: int) -> np.ndarray:
    """The code of each inner pixel. Bits run anticlockwise from the right, as in scikit-image."""
    codes = np.empty([max(0, length - 2) for length in plane.shape], uint16)
    _binary_patterns(frozen(plane), margin, codes)
    return codes


def _check_lbp(scales: int, margin: int, side: int) -> None:
    require(1 <= scales <= 6, f"lbp takes 1 to 6 scales, not {scales}.")
    require(0 <= margin <= 255, f"lbp takes a margin of 0 to 255 grey levels, not {margin}.")
    check_side(side)


@descriptor(
    "lbp",
    size=lambda scales, **_: 256 * scales,
    dtype="float16",
    distance="chi-square",
    citation="Ojala, Pietikäinen and Harwood, A comparative study of texture measures, 1996",
    family="texture",
    histogram=True,
    check=_check_lbp,
)
def lbp(pixels: np.ndarray, scales: int = 3, margin: int = 2, side: int = 256) -> np.ndarray:
    """Local binary patterns: which of a pixel's 8 neighbours are brighter, at each level of a pyramid.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    scales : int, 1 to 6
        Levels of the pyramid, each half the size of the one before.
    margin : int, 0 to 255
        A neighbour counts if it is brighter by at least this many grey levels.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (256 * scales,)
        For each level, the share of the inner pixels with each code. Bits run anticlockwise from the right.

    Examples
    --------
    >>> bright_above = np.uint8([[0, 9, 0], [0, 0, 0], [0, 0, 0]])  # Sets bit 2.
    >>> lookalike.describe(bright_above, "lbp(scales=1, side=0)")[:6].tolist()
    [0.0, 0.0, 0.0, 0.0, 1.0, 0.0]
    """
    pyramid = [grey(scaled_to(pixels, side))]
    while len(pyramid) < scales:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    return shares(np.array([counts(binary_patterns(plane, margin), 256) for plane in pyramid]))


@kernel
def _orient(across: np.ndarray, down: np.ndarray, bins: np.ndarray, weights: np.ndarray) -> None:
    """Each gradient's nearest multiple of 22.5°, without its sign, and the root of its length."""
    for i in range(len(bins)):
        x, y = float32(across[i]), float32(down[i])
        weights[i] = np.sqrt(np.sqrt(x * x + y * y))
        # Rotate by 90° into the first quadrant, where four comparisons settle the angle.
        if x * y < 0:
            run, rise, nearest = abs(y), abs(x), 4
        else:
            run, rise, nearest = abs(x), abs(y), 0
        for k in range(4):
            if rise > run * _BORDER_SLOPES[k]:
                nearest += 1
        bins[i] = nearest % _ORIENTATIONS


@kernel
def _vote(bins: np.ndarray, weights: np.ndarray, cells: np.ndarray) -> None:
    step = _SQUARE // _CELLS
    for y in range(_SQUARE):
        for x in range(step):
            # Successive votes go to different cells, so that they need not wait for each other.
            for column in range(_CELLS):
                i = y * _SQUARE + column * step + x
                cells[y // step, column, bins[i]] += weights[i]


def _pooled(cells: np.ndarray) -> np.ndarray:
    """The grid pooled 2 × 2."""
    rows = cells[::2] + cells[1::2]
    return rows[:, ::2] + rows[:, 1::2]


@descriptor(
    "gradients",
    size=_ORIENTATIONS * (2**2 + 4**2 + 8**2),
    dtype="float16",
    distance="l1",
    citation="Bosch, Zisserman and Muñoz, Representing shape with a spatial pyramid kernel, 2007",
    family="shape",
    histogram=True,
    check=check_side,
)
def gradients(pixels: np.ndarray, side: int = 256) -> np.ndarray:
    """Histograms of edge orientation on grids of 2 × 2, 4 × 4 and 8 × 8 cells.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (672,)
        For each grid, and each cell in reading order, 8 directions of the gradient, 22.5° apart from the
        horizontal. Each grid sums to 1, unless the picture is flat.

    Examples
    --------
    >>> vertical_edge = np.uint8([[0, 255]])
    >>> lookalike.describe(vertical_edge, "gradients(side=0)")[:8].tolist()  # The top left quarter.
    [0.25, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """
    across, down = cv2.spatialGradient(resized(grey(scaled_to(pixels, side)), _SQUARE, _SQUARE))
    bins, weights = np.empty(_SQUARE**2, np.uint8), np.empty(_SQUARE**2, float32)
    _orient(across.ravel(), down.ravel(), bins, weights)
    cells = np.zeros((_CELLS, _CELLS, _ORIENTATIONS), float32)
    _vote(bins, weights, cells)
    fine = shares(cells.ravel()).reshape(cells.shape)
    middle = _pooled(fine)
    return np.concatenate([_pooled(middle), middle, fine], axis=None)


@functools.cache
def linear_light() -> np.ndarray:
    values = np.arange(256, dtype=float32) / 255
    return np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)


RGB_TO_XYZ = ((0.412453, 0.357580, 0.180423), (0.212671, 0.715160, 0.072169), (0.019334, 0.119193, 0.950227))


def _lab(pixels: np.ndarray) -> np.ndarray:
    """CIE Lab of sRGB under D65. OpenCV's conversion spends a tenth of a second on tables at first use."""
    to_xyz = np.array(RGB_TO_XYZ, float32)
    xyz = linear_light().take(pixels.reshape(-1, 3)) @ (to_xyz.T / to_xyz.sum(axis=1))
    compressed = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116) - 16 / 116
    return (compressed @ np.array([[0, 500, 0], [116, -500, 200], [0, 0, -200]], float32)).reshape(
        pixels.shape
    )


def _check_layout(grid: int, side: int) -> None:
    require(1 <= grid <= 32, f"layout takes a grid of 1 to 32 cells a side, not {grid}.")
    check_side(side)


@descriptor(
    "layout",
    size=lambda grid, side: 3 * grid**2,
    dtype="float16",
    distance="l1",
    citation="CIE 1976 L*a*b* colour space",
    family="colour",
    check=_check_layout,
)
def layout(pixels: np.ndarray, grid: int = 6, side: int = 256) -> np.ndarray:
    """Mean Lab colour of each cell of a grid.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    grid : int, 1 to 32
        Cells along each side.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (3 * grid**2,)
        L*, a* and b* of each cell in reading order.

    Examples
    --------
    >>> black_above_white = np.uint8([[0], [255]])
    >>> lookalike.describe(black_above_white, "layout(grid=2, side=0)")[::3].tolist()  # L*.
    [0.0, 0.0, 100.0, 100.0]
    """
    patches = _lab(resized(scaled_to(pixels, side), 4 * grid, 4 * grid))
    return cv2.resize(patches, (grid, grid), interpolation=cv2.INTER_AREA)
