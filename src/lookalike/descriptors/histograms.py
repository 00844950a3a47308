"""Counting colours: equal bins in any three channels, the HSV histogram and the correlogram."""

import functools
import math

import cv2
import numpy as np
from numpy import uint16

from ..errors import require
from ..kernels import frozen, kernel
from .planes import scaled_to, shared
from .registry import descriptor

MAX_BINS = 4096
_GAPS = (1, 3, 5, 7)
_PATTERNS = 3 ** len(_GAPS)


@kernel
def _bin_pixels(values: np.ndarray, first: int, second: int, third: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        a = uint16(values[3 * i] * first) >> 8
        b = uint16(values[3 * i + 1] * second) >> 8
        c = uint16(values[3 * i + 2] * third) >> 8
        out[i] = (a * second + b) * third + c


@shared
def quantised(image: np.ndarray, first: int, second: int, third: int) -> np.ndarray:
    """Each pixel's bin (uint16) when three uint8 channels are cut into these numbers of equal levels, in C order."""
    bins = np.empty(image.shape[:2], uint16)
    _bin_pixels(frozen(image).ravel(), first, second, third, bins.ravel())
    return bins


@kernel
def _tally(bins: np.ndarray, even: np.ndarray, odd: np.ndarray) -> None:
    # Neighbours often share a bin; with two tables, an increment need not wait for the one before.
    for i in range(len(bins) // 2):
        even[bins[2 * i]] += 1
        odd[bins[2 * i + 1]] += 1
    if len(bins) % 2:
        even[bins[-1]] += 1


def counts(bins: np.ndarray, size: int) -> np.ndarray:
    """How often each number occurs in `bins`, all of which must be below `size`."""
    even, odd = np.zeros(size, np.int32), np.zeros(size, np.int32)
    _tally(frozen(bins, uint16).ravel(), even, odd)
    return even + odd


def shares(histograms: np.ndarray) -> np.ndarray:
    """Histograms normalised to sum to 1 along the last axis; an empty histogram stays zero."""
    return histograms / np.maximum(histograms.sum(axis=-1, keepdims=True), 1e-30)


def joint_histogram(image: np.ndarray, first: int, second: int, third: int) -> np.ndarray:
    """The share of the pixels in each bin of `quantised`."""
    return shares(counts(quantised(image, first, second, third), first * second * third))


def check_side(side: int, **_: int) -> None:
    require(0 <= side <= 4096, f"side must be 1 to 4096 pixels, or 0 to keep the size, not {side}.")


def check_levels(*levels: int) -> None:
    require(
        all(1 <= each <= 256 for each in levels) and math.prod(levels) <= MAX_BINS,
        f"Each channel takes 1 to 256 levels, and their product is at most {MAX_BINS}; got {levels}.",
    )


def _check_hsv(hues: int, saturations: int, values: int, side: int) -> None:
    check_levels(hues, saturations, values)
    check_side(side)


@descriptor(
    "hsv",
    size=lambda hues, saturations, values, side: hues * saturations * values,
    dtype="float16",
    distance="chi-square",
    citation="Swain and Ballard, Color indexing, 1991",
    family="colour",
    histogram=True,
    check=_check_hsv,
)
def hsv(
    pixels: np.ndarray, hues: int = 16, saturations: int = 4, values: int = 4, side: int = 256
) -> np.ndarray:
    """Joint histogram of hue, saturation and value.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    hues, saturations, values : int
        Equal levels of each: 1 to 256, with at most 4096 bins in all.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (hues * saturations * values,)
        The share of the pixels in each bin, by hue, then saturation, then value.

    Examples
    --------
    >>> red_and_blue = np.uint8([[[255, 0, 0], [0, 0, 255]]])  # Hues 0° and 240°.
    >>> lookalike.describe(red_and_blue, "hsv(hues=4, saturations=1, values=1, side=0)").tolist()
    [0.5, 0.0, 0.5, 0.0]
    """
    image = cv2.cvtColor(scaled_to(pixels, side), cv2.COLOR_RGB2HSV_FULL)
    return joint_histogram(image, hues, saturations, values)


@kernel
def _append_matches(colours: np.ndarray, gap: int, codes: np.ndarray) -> None:
    """Append a base-3 digit to each code: how many of the pixels `gap` right and below share its colour."""
    for y in range(len(colours)):
        row, code = colours[y], codes[y]
        for x in range(len(row)):
            code[x] *= 3
        right = row[gap:]
        for x in range(len(right)):
            code[x] += row[x] == right[x]
        if y + gap < len(colours):
            below = colours[y + gap]
            for x in range(len(row)):
                code[x] += row[x] == below[x]


@functools.cache
def _digits() -> np.ndarray:
    """`[gap, pattern]`: the base-3 digit that `_append_matches` wrote for that gap."""
    return np.indices((3,) * len(_GAPS), np.float32).reshape(len(_GAPS), -1)


def _check_correlogram(levels: int, side: int) -> None:
    require(2 <= levels <= 8, f"correlogram takes 2 to 8 levels a channel, not {levels}.")
    check_side(side)


@descriptor(
    "correlogram",
    size=lambda levels, side: len(_GAPS) * levels**3,
    dtype="float16",
    distance="l1",
    citation="Huang, Kumar, Mitra, Zhu and Zabih, Image indexing using color correlograms, 1997",
    family="colour",
    histogram=True,
    check=_check_correlogram,
)
def correlogram(pixels: np.ndarray, levels: int = 4, side: int = 256) -> np.ndarray:
    """For each RGB colour, the chance that it recurs 1, 3, 5 and 7 pixels away.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : int, 2 to 8
        Equal levels of each channel.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (4 * levels**3,)
        For each distance, and each colour in the order of `rgb`: its matches to the right and below,
        over 2 * (its pixels + 1).

    Examples
    --------
    >>> black_row = np.zeros((1, 15), np.uint8)
    >>> (32 * lookalike.describe(black_row, "correlogram(levels=2, side=0)")[::8]).tolist()
    [14.0, 12.0, 10.0, 8.0]
    """
    colours = quantised(scaled_to(pixels, side), levels, levels, levels)
    codes = colours.copy()
    for gap in _GAPS:
        _append_matches(colours, gap, codes)
    patterns = counts(codes, levels**3 * _PATTERNS).reshape(-1, _PATTERNS).astype(np.float32)
    return _digits() @ patterns.T / (2 * (patterns.sum(axis=1) + 1))


@kernel
def assign_nearest(points: np.ndarray, centres: np.ndarray, nearest: np.ndarray, errors: np.ndarray) -> None:
    """Each point's nearest centre and squared distance. Points are columns, so that the loop vectorises."""
    first, second, third = points[0], points[1], points[2]
    for k in range(len(centres)):
        a, b, c = centres[k, 0], centres[k, 1], centres[k, 2]
        for i in range(len(errors)):
            error = (first[i] - a) ** 2 + (second[i] - b) ** 2 + (third[i] - c) ** 2
            # Choosing a value, unlike an `if` around the store, keeps the loop vectorised.
            nearer = k == 0 or error < errors[i]
            nearest[i] = k if nearer else nearest[i]
            errors[i] = error if nearer else errors[i]
