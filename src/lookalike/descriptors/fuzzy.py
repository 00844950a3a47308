"""CEDD, FCTH and JCD: histograms of 24 fuzzy colours by kind of texture, with LIRE's values."""

import numpy as np
from numpy import float32, float64

from ..kernels import kernel, summing_kernel
from .blocks import LUMA, RGB, Levels, block_sums, cuts, edge_responses, even, hue, nearest_levels, separated
from .histograms import shares
from .planes import shared
from .registry import View, descriptor

_COLOURS = 24
_CEDD_LEVELS: Levels = (
    (180.20, 23730.02, 61457.15, 113918.55, 179122.46, 260980.33, 341795.93, 554729.99),
    (209.25, 22490.59, 60250.89, 120705.79, 181128.09, 234132.08, 325660.62, 520702.18),
    *[(405.46, 4877.98, 10882.17, 18167.24, 27043.39, 38129.41, 52675.22, 79555.40)] * 2,
    *[(968.88, 10725.16, 24161.21, 41555.92, 62895.63, 93066.27, 136976.13, 262897.86)] * 2,
)
_FCTH_LEVELS: Levels = (
    (130.09, 9317.31, 22434.36, 43120.55, 83168.64, 101430.53, 174840.66, 224480.41),
    (130.09, 9317.31, 22434.36, 43120.55, 83168.64, 151430.53, 174840.66, 224480.41),
    *[(239.77, 17321.70, 39113.64, 69333.51, 79122.46, 90980.33, 161795.93, 184729.99)] * 4,
    *[(180.20, 23730.02, 41457.15, 53918.55, 69122.46, 81980.33, 91795.93, 124729.99)] * 2,
)
# Hue set k fades in from _HUE_FROM[k] to _HUE_TO[k] as set k − 1 fades out; sets 0 and 7 are both red.
_HUE_FROM = (-2, 5, 35, 70, 150, 195, 265, 315, 360)
_HUE_TO = (-1, 10, 50, 85, 165, 205, 280, 330, 361)
_ZERO, _ONE = float32(0), float32(1)


@kernel
def _ramp(x: float32, low: int, high: int) -> float32:
    return min(max((x - float32(low)) * (_ONE / float32(high - low)), _ZERO), _ONE)


@kernel
def _mean_hsv(sums: np.ndarray, area: int, hsv: np.ndarray) -> None:
    for i in range(sums.shape[1]):
        red, green = float32(np.floor(sums[0, i] / area)), float32(np.floor(sums[1, i] / area))
        blue = float32(np.floor(sums[2, i] / area))
        top, degrees = max(red, green, blue), hue(red, green, blue)
        hsv[0, i] = np.floor(degrees) - float32(degrees > 60)  # LIRE's sectors start at 119, 239 and 359.
        hsv[1, i] = np.floor(255 - 255 * (float64(min(red, green, blue)) / top)) if top > 0 else 0.0
        hsv[2, i] = top


@kernel
def _fuzzy_colours(hsv: np.ndarray, colours: np.ndarray) -> None:
    """Add each block's memberships: white, grey, black, then light, normal and dark for seven hues."""
    for k in range(8):
        rise_from, rise_to, fall_from, fall_to = _HUE_FROM[k], _HUE_TO[k], _HUE_FROM[k + 1], _HUE_TO[k + 1]
        shades = colours[3 + 3 * (k % 7) :]
        for i in range(hsv.shape[1]):
            member = _ramp(hsv[0, i], rise_from, rise_to) - _ramp(hsv[0, i], fall_from, fall_to)
            saturation, value = hsv[1, i], hsv[2, i]
            coloured, lit, high = _ramp(saturation, 10, 75), _ramp(value, 10, 75), _ramp(value, 180, 220)
            pale, vivid = min(member, _ONE - coloured), min(member, coloured)
            low, middle = _ONE - lit, lit - high
            colours[0, i] += min(pale, high)
            colours[1, i] += min(pale, middle)
            colours[2, i] += min(pale, low) + min(vivid, low)
            family = min(vivid, middle) + min(vivid, high)
            deep, bright = _ramp(saturation, 68, 188), _ramp(value, 68, 188)
            shades[0, i] += family * min(_ONE - deep, bright)
            shades[1, i] += family * min(deep, bright)
            shades[2, i] += family * (min(_ONE - deep, _ONE - bright) + min(deep, _ONE - bright))


@summing_kernel
def _weigh(classes: np.ndarray, colours: np.ndarray, out: np.ndarray) -> None:
    """`classes @ colours.T`, at a size for which BLAS would start threads for no gain."""
    for j in range(len(colours)):
        for t in range(len(classes)):
            total = _ZERO
            for i in range(colours.shape[1]):
                total += classes[t, i] * colours[j, i]
            out[t * len(colours) + j] = total


def _histogram(sums: np.ndarray, area: int, classes: np.ndarray, levels: Levels) -> np.ndarray:
    """Quantised texture classes × colours, from each block's RGB `sums` and its strength in each class."""
    hsv, colours = np.empty(sums.shape, float32), np.zeros((_COLOURS, sums.shape[1]), float32)
    _mean_hsv(sums, area, hsv)
    _fuzzy_colours(hsv, colours)
    bins = np.empty(len(classes) * _COLOURS)
    _weigh(classes, colours, bins)
    return nearest_levels(shares(bins).reshape(-1, _COLOURS), levels)


@kernel
def _quadrant_luma(quadrants: np.ndarray, y: int, x: int, area: int) -> float:
    total = 299.0 * quadrants[0, y, x] + 587.0 * quadrants[1, y, x] + 114.0 * quadrants[2, y, x]
    return np.floor(total / (250 * area))


@kernel
def _edge_classes(quadrants: np.ndarray, area: int, sums: np.ndarray, classes: np.ndarray) -> None:
    """From the RGB sums of quadrants, each block's RGB sums and the classes that it belongs to."""
    for y in range(classes.shape[1]):
        for channel in range(3):
            upper, lower = quadrants[channel, 2 * y], quadrants[channel, 2 * y + 1]
            for x in range(classes.shape[2]):
                sums[channel, y, x] = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
        for x in range(classes.shape[2]):
            vertical, horizontal, rising, falling, undirected = edge_responses(
                _quadrant_luma(quadrants, 2 * y, 2 * x, area),
                _quadrant_luma(quadrants, 2 * y, 2 * x + 1, area),
                _quadrant_luma(quadrants, 2 * y + 1, 2 * x, area),
                _quadrant_luma(quadrants, 2 * y + 1, 2 * x + 1, area),
            )
            strongest = max(vertical, horizontal, rising, falling, undirected)
            edged = strongest >= 14
            classes[0, y, x] = not edged
            classes[1, y, x] = edged & (undirected / strongest > 0.68)
            classes[2, y, x] = edged & (horizontal / strongest > 0.98)
            classes[3, y, x] = edged & (vertical / strongest > 0.98)
            classes[4, y, x] = edged & (rising / strongest > 0.98)
            classes[5, y, x] = edged & (falling / strongest > 0.98)


@descriptor(
    "cedd",
    size=6 * _COLOURS,
    dtype="uint8",
    distance="tanimoto",
    citation="Chatzichristofis and Boutalis, CEDD: color and edge directivity descriptor, 2008",
    family="texture",
)
@shared
def cedd(pixels: np.ndarray) -> np.ndarray:
    """Colour and edge directivity: 24 fuzzy colours for each of 6 kinds of edge.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)

    Returns
    -------
    uint8 array of shape (144,)
        Shares quantised to 0 to 7. Six rows: no edge, non-directional, horizontal, vertical, 45° and 135°.
        In a row: white, grey and black, then light, normal and dark for each of seven hues from red.

    Examples
    --------
    >>> red = np.full((80, 80, 3), (255, 0, 0), np.uint8)
    >>> lookalike.describe(red, "cedd")[:6].tolist()
    [0, 0, 0, 0, 7, 0]
    """
    height, width = pixels.shape[:2]
    if min(height, width) < 40:
        down, across, tall, wide = height // 2, width // 2, 2, 2
    else:
        down = across = 40 if min(height, width) >= 80 else 20
        tall, wide = even(height / down), even(width / across)
    quadrants = block_sums(separated(pixels)[RGB], cuts(down, tall, 2), cuts(across, wide, 2))
    sums, classes = np.empty((3, down, across), quadrants.dtype), np.empty((6, down, across), float32)
    _edge_classes(quadrants, tall * wide, sums, classes)
    return _histogram(sums.reshape(3, -1), tall * wide, classes.reshape(6, -1), _CEDD_LEVELS)


@kernel
def _wrapped_square(detail: float) -> float:
    """LIRE keeps a detail in a signed byte, so a very strong edge reads as a weak one."""
    size = np.floor(abs(detail))
    return (size - 256 * np.floor((size + 128) / 256)) ** 2


@kernel
def _haar_energies(cells: np.ndarray, heights: np.ndarray, widths: np.ndarray, energies: np.ndarray) -> None:
    """Add the squared Haar details of each 2 × 2 group of cells to its column in its row of blocks."""
    for y in range(len(cells) // 2):
        upper, lower, top, bottom = cells[2 * y], cells[2 * y + 1], heights[2 * y], heights[2 * y + 1]
        out = energies[y // 2]
        for x in range(len(upper) // 2):
            left, right = widths[2 * x], widths[2 * x + 1]
            a, b = upper[2 * x] / (top * left), upper[2 * x + 1] / (top * right)
            c, d = lower[2 * x] / (bottom * left), lower[2 * x + 1] / (bottom * right)
            out[0, x] += float32(_wrapped_square(-a - b + c + d))
            out[1, x] += float32(_wrapped_square(a - b + c - d))
            out[2, x] += float32(_wrapped_square(-a + b + c - d))


@kernel
def _haar_classes(energies: np.ndarray, classes: np.ndarray) -> None:
    for y in range(len(energies)):
        row = energies[y]
        for x in range(classes.shape[2]):
            horizontal = _ramp(np.sqrt(row[0, 2 * x] + row[0, 2 * x + 1]) / float32(2), 20, 80)
            vertical = _ramp(np.sqrt(row[1, 2 * x] + row[1, 2 * x + 1]) / float32(2), 20, 90)
            diagonal = _ramp(np.sqrt(row[2, 2 * x] + row[2, 2 * x + 1]) / float32(2), 20, 90)
            for t in range(8):
                classes[t, y, x] = min(
                    horizontal if t & 1 else _ONE - horizontal,
                    vertical if t & 2 else _ONE - vertical,
                    diagonal if t & 4 else _ONE - diagonal,
                )


@descriptor(
    "fcth",
    size=8 * _COLOURS,
    dtype="uint8",
    distance="tanimoto",
    citation="Chatzichristofis and Boutalis, FCTH: fuzzy color and texture histogram, 2008",
    family="texture",
)
@shared
def fcth(pixels: np.ndarray) -> np.ndarray:
    """Fuzzy colour and texture: 24 fuzzy colours for each of 8 kinds of Haar wavelet energy.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)

    Returns
    -------
    uint8 array of shape (192,)
        Shares quantised to 0 to 7, in eight rows of `cedd`'s colours. Bits 0, 1 and 2 of a row's number
        stand for high horizontal, vertical and diagonal energy.

    Examples
    --------
    >>> red = np.full((80, 80, 3), (255, 0, 0), np.uint8)
    >>> lookalike.describe(red, "fcth")[:6].tolist()
    [0, 0, 0, 0, 7, 0]
    """
    height, width = pixels.shape[:2]
    tall, wide = max(4, even(height / 40)), max(4, even(width / 40))
    down, across = (height - 1) // tall, (width - 1) // wide
    planes, rows, columns = separated(pixels), cuts(down, tall, 4), cuts(across, wide, 4)
    cells = block_sums(planes[LUMA], rows, columns)[0]
    energies, classes = np.zeros((down, 3, 2 * across), float32), np.empty((8, down, across), float32)
    heights, widths = (np.subtract(each[1:], each[:-1], dtype=float64) for each in (rows, columns))
    _haar_energies(cells, heights, widths, energies)
    _haar_classes(energies, classes)
    sums = block_sums(planes[RGB], rows[::4].copy(), columns[::4].copy())
    return _histogram(sums.reshape(3, -1), tall * wide, classes.reshape(8, -1), _FCTH_LEVELS)


@descriptor(
    "jcd",
    size=7 * _COLOURS,
    dtype="float16",
    distance="tanimoto",
    citation="Chatzichristofis, Boutalis and Lux, Selection of the proper compact composite descriptor, 2009",
    family="texture",
    view=View(lambda halves: (halves * 2).astype(np.uint8)),
)
def jcd(pixels: np.ndarray) -> np.ndarray:
    """Joint composite descriptor: CEDD and FCTH merged into 7 kinds of texture.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)

    Returns
    -------
    float16 array of shape (168,)
        Multiples of a half, in seven rows of `cedd`'s colours: no edge, horizontal, 45°, vertical, 135°,
        both horizontal and vertical, and non-directional.

    Examples
    --------
    >>> red = np.full((80, 80, 3), (255, 0, 0), np.uint8)
    >>> lookalike.describe(red, "jcd")[:6].tolist()
    [0.0, 0.0, 0.0, 0.0, 7.0, 0.0]
    """
    edges, haar = cedd(pixels), fcth(pixels)
    plain = (haar[0] + haar[4] + edges[0]) / 2
    horizontal = (haar[1] + haar[5] + edges[2]) / 2
    vertical = (haar[2] + haar[6] + edges[3]) / 2
    return np.concatenate([plain, horizontal, edges[4], vertical, edges[5], haar[3] + haar[7], edges[1]])
