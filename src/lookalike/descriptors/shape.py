"""The shape of a picture's main region, unchanged by moving, scaling or rotating it."""

import functools
from math import comb

import cv2
import numpy as np

from ..errors import require
from .planes import grey, shared
from .registry import View, descriptor

_DISC = 64
"""Side of the square in which Zernike moments are summed."""
_OUTLINE_POINTS = 256
_HU_DEGREES = np.array([1, 2, 2, 2, 4, 3, 4], np.float32)
"""The degree of each invariant, as a polynomial in the normalised central moments."""


@shared
def main_region(pixels: np.ndarray) -> np.ndarray:
    """A cropped 0/1 mask: the largest component of whichever Otsu class touches less of the border."""
    _, mask = cv2.threshold(grey(pixels), 0, 1, cv2.THRESH_OTSU)
    if np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 0.5:
        mask = 1 - mask
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    if count == 1:
        return np.ones_like(mask)
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    left, top, width, height, _ = stats[largest]
    return (labels[top : top + height, left : left + width] == largest).astype(np.uint8)


@shared
def _outline(region: np.ndarray) -> np.ndarray:
    """The (x, y) of the region's outermost pixels, in order."""
    contours, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return contours[0].reshape(-1, 2)


def _hu_roots(invariants: np.ndarray) -> np.ndarray:
    return np.sign(invariants) * np.abs(invariants) ** (1 / _HU_DEGREES)


@descriptor(
    "hu",
    size=7,
    distance="l1",
    citation="Hu, Visual pattern recognition by moment invariants, 1962",
    family="shape",
    view=View(_hu_roots),
)
def hu(pixels: np.ndarray) -> np.ndarray:
    """Hu's seven moment invariants of the main region.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)

    Returns
    -------
    float32 array of shape (7,)
        The invariants in Hu's order. They are compared after taking roots, which gives them one scale.

    Examples
    --------
    >>> square = np.pad(np.full((10, 10), 255, np.uint8), 5)  # The first is (10² − 1) / (6 × 10²).
    >>> [round(value, 3) for value in lookalike.describe(square, "hu")[:3].tolist()]
    [0.165, 0.0, 0.0]
    """
    return cv2.HuMoments(cv2.moments(main_region(pixels)))


def _zernike_orders(degree: int) -> list[tuple[int, int]]:
    return [(n, m) for n in range(degree + 1) for m in range(n % 2, n + 1, 2)]


@functools.lru_cache(maxsize=4)
def _zernike_basis(degree: int) -> np.ndarray:
    """The conjugate polynomials on the disc's pixels, scaled so that a sum is the moment's integral."""
    step = 2 / _DISC
    y, x = (np.indices((_DISC, _DISC)).reshape(2, -1) + 0.5) * step - 1
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    rows = []
    for n, m in _zernike_orders(degree):
        half = (n - m) // 2
        radial = sum(
            (-1) ** s * comb(n - s, s) * comb(n - 2 * s, half - s) * radius ** (n - 2 * s)
            for s in range(half + 1)
        )
        rows.append((n + 1) / np.pi * step**2 * (radius <= 1) * radial * np.exp(-1j * m * angle))
    return np.array(rows, np.complex64)


@descriptor(
    "zernike",
    size=lambda degree: len(_zernike_orders(degree)),
    distance="l1",
    citation="Khotanzad and Hong, Invariant image recognition by Zernike moments, 1990",
    family="shape",
    check=lambda degree: require(2 <= degree <= 20, f"zernike takes a degree of 2 to 20, not {degree}."),
)
def zernike(pixels: np.ndarray, degree: int = 12) -> np.ndarray:
    """Magnitudes of the main region's Zernike moments.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    degree : int, 2 to 20
        The highest order n.

    Returns
    -------
    float32 array of shape ((degree + 2)**2 // 4,)
        By order n, then repetition m: (0, 0), (1, 1), (2, 0), (2, 2) and so on. The unit circle is centred
        on the region, with twice its radius of gyration.

    Examples
    --------
    >>> y, x = np.indices((101, 101)) - 50
    >>> disc = np.uint8(255 * (np.hypot(x, y) < 40))
    >>> lookalike.describe(disc, "zernike(degree=2)").round(2).tolist()  # It fills half the circle.
    [0.5, 0.0, 0.75, 0.0]
    """
    region = main_region(pixels)
    moments = cv2.moments(region)
    area = moments["m00"]
    centre = np.array([moments["m10"], moments["m01"]]) / area
    # Twice the radius of gyration (1/6 is a pixel's own), which a thin spur moves less than the far tip.
    radius = 2 * np.sqrt((moments["mu20"] + moments["mu02"]) / area + 1 / 6)
    # Sampled twice as finely as the disc, then averaged, so that thin parts are kept.
    step = radius / _DISC
    to_region = np.column_stack([step * np.eye(2), centre - step * (_DISC - 0.5)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    fine = cv2.warpAffine(region * 255, to_region, (2 * _DISC, 2 * _DISC), flags=flags)
    disc = cv2.resize(fine, (_DISC, _DISC), interpolation=cv2.INTER_AREA)
    return np.abs(_zernike_basis(degree) @ disc.ravel()) / 255


@descriptor(
    "geometry",
    size=4,
    distance="canberra",
    citation="Datir and Patil, Survey on different techniques of content-based image retrieval",
    family="shape",
)
def geometry(pixels: np.ndarray) -> np.ndarray:
    """Circularity, aspect ratio, solidity and rectangularity of the main region.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)

    Returns
    -------
    float32 array of shape (4,)
        Each from 0 to 1: 4π × area / perimeter², the short side over the long side of the smallest enclosing
        rectangle, and the area over that of the convex hull and of that rectangle.

    Examples
    --------
    >>> oblong = np.pad(np.full((40, 80), 255, np.uint8), 5)
    >>> [round(value, 1) for value in lookalike.describe(oblong, "geometry").tolist()]
    [0.7, 0.5, 1.0, 1.0]
    """
    outline = _outline(main_region(pixels))

    # An outline runs through pixel centres. Growing it by half a pixel gives even a dot or a line an area.
    def area_and_perimeter(points: np.ndarray) -> tuple[float, float]:
        length = cv2.arcLength(points, closed=True)
        return cv2.contourArea(points) + length / 2 + np.pi / 4, length + np.pi

    area, perimeter = area_and_perimeter(outline)
    hull_area, _ = area_and_perimeter(cv2.convexHull(outline))
    short, long = np.sort(cv2.minAreaRect(outline)[1]) + 1
    ratios = [4 * np.pi * area / perimeter**2, short / long, area / hull_area, area / (short * long)]
    return np.minimum(ratios, 1)


@descriptor(
    "fourier",
    size=lambda harmonics: 2 * harmonics,
    distance="l1",
    citation="Granlund, Fourier preprocessing for hand print character recognition, 1972",
    family="shape",
    check=lambda harmonics: require(
        1 <= harmonics < _OUTLINE_POINTS // 2,
        f"fourier takes 1 to {_OUTLINE_POINTS // 2 - 1} harmonics, not {harmonics}.",
    ),
)
def fourier(pixels: np.ndarray, harmonics: int = 16) -> np.ndarray:
    """Fourier magnitudes of the main region's outline, at frequencies 1, −1, 2, −2 and so on.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    harmonics : int, 1 to 127
        The highest frequency.

    Returns
    -------
    float32 array of shape (2 * harmonics,)
        The magnitudes, over the length of the whole spectrum.

    Examples
    --------
    >>> y, x = np.indices((101, 101)) - 50
    >>> disc = np.uint8(255 * (np.hypot(x, y) < 40))
    >>> lookalike.describe(disc, "fourier(harmonics=2)").round(1).tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    points = _outline(main_region(pixels)) @ np.array([1, -1j])
    closed = np.append(points, points[0])
    arc_lengths = np.abs(np.diff(closed, prepend=closed[0])).cumsum()
    steps = np.linspace(0, arc_lengths[-1], _OUTLINE_POINTS, endpoint=False)
    resampled = np.interp(steps, arc_lengths, closed)
    spectrum = np.abs(np.fft.fft(resampled - resampled.mean()))
    frequencies = np.outer(np.arange(1, harmonics + 1), [1, -1])
    return spectrum[frequencies] / max(np.linalg.norm(spectrum), 1e-9)
