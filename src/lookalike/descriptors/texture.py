"""Texture from filters on the grey picture: Gabor, Haar wavelets and Tamura's measures."""

import functools

import cv2
import numpy as np

from ..errors import require
from .histograms import check_side, shares
from .planes import grey, scaled_to
from .registry import descriptor

_DIRECTION_BINS = 16
_EDGE_THRESHOLD = 12
_COARSEST = 5


@functools.lru_cache(maxsize=64)
def _gabor_factors(frequency: float, angle: float) -> tuple[np.ndarray, ...]:
    """The real and imaginary parts, along x and along y, of an isotropic Gabor filter one octave wide."""
    sigma = 3 * np.sqrt(np.log(2) / 2) / (np.pi * frequency)
    offsets = np.arange(-np.ceil(3 * sigma), np.ceil(3 * sigma) + 1)
    envelope = np.exp(-0.5 * (offsets / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma)
    waves = [envelope * np.exp(2j * np.pi * frequency * f(angle) * offsets) for f in (np.cos, np.sin)]
    return tuple(part.astype(np.float32) for wave in waves for part in (wave.real, wave.imag))


def _magnitude(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    # Not cv2.magnitude, whose last bit depends on where the arrays lie in memory.
    return np.sqrt(real * real + imaginary * imaginary)


def gabor_magnitudes(plane: np.ndarray, frequency: float, orientations: int) -> list[np.ndarray]:
    """The magnitude of a float32 plane's response at each angle k π / `orientations`."""
    magnitudes = {}
    for k in range(orientations // 2 + 1):
        cos_x, sin_x, cos_y, sin_y = _gabor_factors(frequency, k * np.pi / orientations)
        cos_cos, cos_sin, sin_cos, sin_sin = (
            cv2.sepFilter2D(plane, -1, across, down, borderType=cv2.BORDER_REFLECT)
            for across in (cos_x, sin_x)
            for down in (cos_y, sin_y)
        )
        magnitudes[k] = _magnitude(cos_cos - sin_sin, cos_sin + sin_cos)
        if 0 < 2 * k < orientations:  # The mirrored angle differs only in the sign of sin_x.
            magnitudes[orientations - k] = _magnitude(cos_cos + sin_sin, cos_sin - sin_cos)
    return [magnitudes[k] for k in range(orientations)]


def _check_scales(scales: int, side: int) -> None:
    require(1 <= scales <= 8, f"scales must be 1 to 8, not {scales}.")
    check_side(side)


def _check_gabor(scales: int, orientations: int, frequency: float, side: int) -> None:
    _check_scales(scales, side)
    require(1 <= orientations <= 16, f"gabor takes 1 to 16 orientations, not {orientations}.")
    require(0.05 <= frequency <= 0.5, f"frequency must be 0.05 to 0.5 cycles a pixel, not {frequency}.")


@descriptor(
    "gabor",
    size=lambda scales, orientations, **_: 2 * scales * orientations,
    distance="canberra",
    citation="Manjunath and Ma, Texture features for browsing and retrieval of image data, 1996",
    family="texture",
    check=_check_gabor,
)
def gabor(
    pixels: np.ndarray, scales: int = 4, orientations: int = 6, frequency: float = 0.3, side: int = 256
) -> np.ndarray:
    """Mean and standard deviation of Gabor magnitudes, by scale and orientation.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    scales : int, 1 to 8
        Levels of a pyramid, each half the size of the one before.
    orientations : int, 1 to 16
        Directions of the wave, evenly spaced over 180° from the horizontal.
    frequency : float, 0.05 to 0.5
        Of the wave, in cycles a pixel at each level.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float32 array of shape (2 * scales * orientations,)
        A mean and a standard deviation for each scale and, within it, each orientation.

    Examples
    --------
    >>> wave = np.tile(np.uint8([200, 200, 0, 0]), (8, 100))  # Its amplitude is 100 √2.
    >>> vector = lookalike.describe(wave, "gabor(scales=1, orientations=2, frequency=0.25, side=0)")
    >>> vector[::2].round(-1).tolist()  # Half of that along the wave, and nothing across it.
    [70.0, 0.0]
    """
    small = grey(scaled_to(pixels, side))
    plane = small - np.float32(cv2.mean(small)[0])  # The filters pass a little of the mean brightness.
    statistics = []
    for _ in range(scales):
        statistics += [cv2.meanStdDev(each) for each in gabor_magnitudes(plane, frequency, orientations)]
        plane = cv2.pyrDown(plane)
    return np.array(statistics)


@descriptor(
    "wavelet",
    size=lambda scales, side: 6 * scales + 2,
    distance="canberra",
    citation="Smith and Chang, Transform features for texture classification and discrimination, 1994",
    family="texture",
    check=_check_scales,
)
def wavelet(pixels: np.ndarray, scales: int = 4, side: int = 256) -> np.ndarray:
    """Mean and standard deviation of the magnitudes in each band of a Haar wavelet transform.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    scales : int, 1 to 8
        Levels of the transform.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float32 array of shape (6 * scales + 2,)
        A mean and a standard deviation for the horizontal, vertical and diagonal details of each level, finest
        first, and then for the approximation.

    Examples
    --------
    >>> vertical_edge = np.uint8([[20, 80], [20, 80]])
    >>> lookalike.describe(vertical_edge, "wavelet(scales=1, side=0)")[::2].tolist()  # The means.
    [0.0, 60.0, 0.0, 100.0]
    """
    plane: np.ndarray = grey(scaled_to(pixels, side)).astype(np.float32)
    bands = []
    for _ in range(scales):
        plane = cv2.copyMakeBorder(plane, 0, plane.shape[0] % 2, 0, plane.shape[1] % 2, cv2.BORDER_REPLICATE)
        low, high = (plane[::2] + plane[1::2]) / 2, (plane[::2] - plane[1::2]) / 2
        bands += [high[:, ::2] + high[:, 1::2], low[:, ::2] - low[:, 1::2], high[:, ::2] - high[:, 1::2]]
        plane = low[:, ::2] + low[:, 1::2]
    return np.array([cv2.meanStdDev(np.abs(band)) for band in [*bands, plane]])


def _coarseness(plane: np.ndarray) -> float:
    """The mean, over the pixels, of the window size at which the two sides of a pixel differ most."""
    height, width = plane.shape
    margin = 2**_COARSEST
    means = np.pad(plane, margin, "edge").astype(np.float32)
    strongest, best = np.zeros(plane.shape, np.float32), np.ones(plane.shape, np.uint8)
    for power in range(1, _COARSEST + 1):
        size, half = 2**power, 2 ** (power - 1)
        # Now the mean of the window of this size whose top left corner is at each place.
        means = means[:-half] + means[half:]
        means = (means[:, :-half] + means[:, half:]) / 4
        rows, columns = means[margin - half :][:height], means[:, margin - half :][:, :width]
        across = cv2.absdiff(rows[:, margin - size :][:, :width], rows[:, margin:][:, :width])
        down = cv2.absdiff(columns[margin - size :][:height], columns[margin:][:height])
        difference = np.maximum(across, down)
        np.maximum(best, (difference > strongest) * np.uint8(size), out=best)
        np.maximum(strongest, difference, out=strongest)
    return cv2.mean(best)[0]


def _contrast(plane: np.ndarray) -> float:
    """The standard deviation over the fourth root of the kurtosis."""
    squares = np.square(plane - cv2.mean(plane)[0])
    return squares.mean() / max(np.square(squares).mean(), 1e-30) ** 0.25


def _directions(plane: np.ndarray) -> np.ndarray:
    """The share of the edge pixels in each direction of the gradient; bin 0 is centred on 0°."""
    slope, flat = np.array([-1.0, 0, 1]), np.ones(3)
    across = cv2.sepFilter2D(plane, cv2.CV_32F, slope, flat)
    down = cv2.sepFilter2D(plane, cv2.CV_32F, flat, slope)
    bins = np.rint(cv2.phase(across, down) * (_DIRECTION_BINS / np.pi)).astype(np.uint8) % _DIRECTION_BINS
    edges = np.abs(across) + np.abs(down) >= 2 * _EDGE_THRESHOLD
    return shares(np.bincount(bins[edges], minlength=_DIRECTION_BINS))


@descriptor(
    "tamura",
    size=2 + _DIRECTION_BINS,
    distance="canberra",
    citation="Tamura, Mori and Yamawaki, Textural features corresponding to visual perception, 1978",
    family="texture",
    check=check_side,
)
def tamura(pixels: np.ndarray, side: int = 256) -> np.ndarray:
    """Coarseness, contrast and a histogram of edge directions.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float32 array of shape (18,)
        Coarseness in pixels, contrast in grey levels, and the share of the edge pixels in each of 16
        directions of the gradient, from the horizontal.

    Examples
    --------
    >>> vertical_edge = np.uint8([[0, 0, 200, 200]])
    >>> lookalike.describe(vertical_edge, "tamura(side=0)")[1:4].tolist()
    [100.0, 1.0, 0.0]
    """
    plane = grey(scaled_to(pixels, side))
    return np.array([_coarseness(plane), _contrast(plane), *_directions(plane)])
