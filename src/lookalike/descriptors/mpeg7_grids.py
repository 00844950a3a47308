"""The MPEG-7 descriptors that work on a grid, with LIRE's values: edge histogram and colour layout."""

import functools
import math

import numpy as np
from numpy import float32

from ..kernels import kernel, summing_kernel
from .blocks import (
    STUDIO_Y,
    STUDIO_YCBCR,
    Levels,
    block_sums,
    cuts,
    edge_responses,
    even,
    nearest_levels,
    separated,
)
from .histograms import shares
from .registry import View, descriptor

_EDGE_LEVELS: Levels = (
    (10867, 57915, 99526, 144849, 195573, 260504, 358031, 530128),
    (12266, 69934, 125879, 182307, 243396, 314563, 411728, 564319),
    (4193, 25852, 46860, 68519, 93286, 123490, 161505, 228960),
    (4174, 25924, 46232, 67163, 89655, 115391, 151904, 217745),
    (6778, 51667, 108650, 166257, 224226, 285691, 356375, 450972),
)
_EDGELESS = 5
_EDGE_THRESHOLD = 11


@kernel
def _count_edges(quadrants: np.ndarray, side: int, width: int, height: int, found: np.ndarray) -> None:
    """Count the blocks of each edge type, and those of none, in each of the 4 × 4 regions."""
    scale = 4 / (side * side)
    for y in range(len(quadrants) // 2):
        upper, lower, regions = quadrants[2 * y], quadrants[2 * y + 1], found[4 * y * side // height]
        column = 0
        for x in range(len(upper) // 2):
            vertical, horizontal, rising, falling, undirected = edge_responses(
                upper[2 * x] * scale, upper[2 * x + 1] * scale, lower[2 * x] * scale, lower[2 * x + 1] * scale
            )
            strongest = max(vertical, horizontal, rising, falling, undirected)
            # The first type that reaches the maximum. Separate tests compile without branches.
            kind = 4
            if falling == strongest:
                kind = 3
            if rising == strongest:
                kind = 2
            if horizontal == strongest:
                kind = 1
            if vertical == strongest:
                kind = 0
            if strongest < _EDGE_THRESHOLD:
                kind = _EDGELESS
            while 4 * x * side >= (column + 1) * width:
                column += 1
            regions[column, kind] += 1


@functools.cache
def _region_groups() -> tuple[np.ndarray, np.ndarray]:
    """A 0/1 matrix that sums the 80 local bins into the 150, and the factor for each sum."""
    grid = np.arange(16).reshape(4, 4)
    squares = [grid[y : y + 2, x : x + 2] for y, x in ((0, 0), (0, 2), (2, 0), (2, 2), (1, 1))]
    members = np.array(
        [np.isin(grid.ravel(), group) for group in (*grid.flat, grid, *grid.T, *grid, *squares)]
    )
    factors = np.repeat([1, 5 / 16, 1 / 4], [80, 5, 65]) / 1e6
    return np.kron(members.T, np.eye(5)).astype(float32), factors.astype(float32)


def _with_region_groups(indices: np.ndarray) -> np.ndarray:
    """The 80 local levels, the 5 global means (times 5, their weight) and the 65 semi-global means."""
    members, factors = _region_groups()
    levels = np.array(_EDGE_LEVELS, float32)[np.arange(80) % 5, indices]
    sums = levels @ members  # Whole numbers below 2²⁴, so the same in any order of adding.
    sums *= factors
    return sums


@descriptor(
    "ehd",
    size=80,
    dtype="uint8",
    distance="l1",
    citation="MPEG-7 (ISO/IEC 15938-3), edge histogram",
    family="texture",
    histogram=True,
    view=View(_with_region_groups),
)
def ehd(pixels: np.ndarray) -> np.ndarray:
    """Edge histogram: the shares of 5 kinds of edge in each of 4 × 4 regions.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)

    Returns
    -------
    uint8 array of shape (80,)
        Shares quantised to 0 to 7. For each region in reading order: vertical, horizontal, 45°, 135° and
        non-directional edges.

    Examples
    --------
    >>> vertical_stripes = np.tile(np.uint8([0, 255]), (16, 8))
    >>> lookalike.describe(vertical_stripes, "ehd")[:5].tolist()
    [7, 0, 0, 0, 0]
    """
    height, width = pixels.shape[:2]
    side = max(2, even(math.sqrt(width * height / 1100)))
    rows, columns = cuts(height // side, side, 2), cuts(width // side, side, 2)
    found = np.zeros((4, 4, 6), np.int64)
    _count_edges(block_sums(separated(pixels)[STUDIO_Y], rows, columns)[0], side, width, height, found)
    return nearest_levels(shares(found.reshape(16, 6)).T[:_EDGELESS], _EDGE_LEVELS).T


_KEPT = (21, 6, 6)
_CB, _CR, _END = 21, 27, 33
_COEFFICIENT_LIMIT = 2048
"""No DCT coefficient of 8 × 8 bytes is as large."""


@functools.cache
def _zigzag_cosines() -> np.ndarray:
    """The matrix from the 3 × 8 × 8 cell means to the coefficients that are kept."""
    frequency, position = np.indices((8, 8))
    cosines = np.cos((2 * position + 1) * frequency * np.pi / 16) / np.where(frequency, 2, 8**0.5)
    # LIRE's table has 7 significant digits, which settles coefficients that fall on a half.
    cosines = np.array([float(f"{value:.7g}") for value in cosines.flat]).reshape(8, 8)
    order = sorted(np.ndindex(8, 8), key=lambda at: (sum(at), at[0] if sum(at) % 2 else at[1]))
    matrix = np.zeros((_END, 3, 8, 8))
    kept = [(channel, at) for channel, count in enumerate(_KEPT) for at in order[:count]]
    for row, (channel, (down, across)) in zip(matrix, kept, strict=True):
        row[channel] = np.outer(cosines[down], cosines[across])
    return matrix.reshape(_END, -1)


@functools.cache
def _layout_quantisers() -> tuple[np.ndarray, np.ndarray]:
    """Four quantisers' lookup tables, concatenated, and for each kept coefficient the index of its zero."""

    def quantise_ac(values: np.ndarray) -> np.ndarray:
        values = values.clip(-256, 255)
        size = np.floor(np.interp(abs(values), (0, 64, 128, 256), (0, 64, 96, 128)))
        return (128 + np.sign(values) * size) // 8

    values = np.arange(-_COEFFICIENT_LIMIT, _COEFFICIENT_LIMIT)
    luma_dc = np.interp(values // 8, (0, 64, 96, 160, 192, 256), (0, 16, 32, 96, 112, 128)) // 2
    chroma_dc = np.interp(values // 8, (64, 96, 112, 144, 160, 188), (0, 8, 16, 48, 56, 63))
    tables = np.concatenate([luma_dc, quantise_ac(values // 2), chroma_dc, quantise_ac(values)])
    which = np.repeat([0, 1, 2, 3, 2, 3], [1, 20, 1, 5, 1, 5])
    return tables.astype(np.uint8), (2 * which + 1) * _COEFFICIENT_LIMIT


@summing_kernel
def _squared_difference(query: np.ndarray, row: np.ndarray, j: int) -> float32:
    return (float32(row[j]) - float32(query[j])) ** 2


@summing_kernel
def layout_distance(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Sum over Y, Cb and Cr of a Euclidean distance that stresses the lowest frequencies."""
    for i in range(len(matrix)):
        row = matrix[i]
        # The DC terms of Cb and Cr weigh 2 and 4; the loop below adds one of each.
        luma = float32(0)
        blue = _squared_difference(query, row, _CB)
        red = float32(3) * _squared_difference(query, row, _CR)
        for j in range(_CB):
            luma += float32(2 if j < 3 else 1) * _squared_difference(query, row, j)
        for j in range(_CR - _CB):
            blue += _squared_difference(query, row, _CB + j)
            red += float32(2 if 0 < j < 3 else 1) * _squared_difference(query, row, _CR + j)
        out[i] = np.sqrt(luma) + np.sqrt(blue) + np.sqrt(red)


@descriptor(
    "cld",
    size=_END,
    dtype="uint8",
    distance=layout_distance,
    citation="MPEG-7 (ISO/IEC 15938-3), colour layout",
    family="colour",
)
def cld(pixels: np.ndarray) -> np.ndarray:
    """Colour layout: the lowest frequencies of an 8 × 8 thumbnail in YCbCr.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)

    Returns
    -------
    uint8 array of shape (33,)
        21 DCT coefficients of Y, 6 of Cb and 6 of Cr, in zigzag order. Each channel's first is its mean,
        from 0 to 63; the others run from 0 to 31, with 16 for zero.

    Examples
    --------
    >>> grey = np.full((8, 8), 128, np.uint8)
    >>> lookalike.describe(grey, "cld")[21:27].tolist()  # Cb is neutral and flat.
    [32, 16, 16, 16, 16, 16]
    """
    for axis in (0, 1):
        if pixels.shape[axis] < 8:
            pixels = pixels.repeat(8, axis)
    rows, columns = (length - cuts(1, length, 8)[::-1] for length in pixels.shape[:2])  # Rounded up.
    areas = (rows[1:] - rows[:-1])[:, None] * (columns[1:] - columns[:-1])
    means = block_sums(separated(pixels)[STUDIO_YCBCR], rows, columns) // areas
    coefficients = np.floor(_zigzag_cosines() @ means.ravel() + 0.499999).astype(np.intp)
    tables, zeros = _layout_quantisers()
    return tables[zeros + coefficients]
