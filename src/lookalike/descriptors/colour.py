"""Global colour: histograms in RGB, YCbCr and LUV, moments, coherence and correlation."""

import cv2
import numpy as np

from ..errors import require
from ..kernels import kernel
from .histograms import check_levels, check_side, joint_histogram, quantised, shares
from .planes import resized, scaled_to
from .registry import descriptor
from .thresholds import channel_histograms

_HISTOGRAM = {
    "dtype": "float16",
    "distance": "chi-square",
    "citation": "Swain and Ballard, Color indexing, 1991",
    "family": "colour",
    "histogram": True,
}


def _check_rgb(levels: int, side: int) -> None:
    check_levels(levels, levels, levels)
    check_side(side)


@descriptor("rgb", size=lambda levels, side: levels**3, check=_check_rgb, **_HISTOGRAM)
def rgb(pixels: np.ndarray, levels: int = 8, side: int = 256) -> np.ndarray:
    """Joint histogram of red, green and blue.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : int, 1 to 16
        Equal levels of each channel.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (levels**3,)
        The share of the pixels in each bin, by red, then green, then blue level.

    Examples
    --------
    >>> black_and_red = np.uint8([[[0, 0, 0], [255, 0, 0]]])
    >>> lookalike.describe(black_and_red, "rgb(levels=2, side=0)").tolist()
    [0.5, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0]
    """
    return joint_histogram(scaled_to(pixels, side), levels, levels, levels)


def _check_opponent(luma: int, chroma: int, side: int) -> None:
    check_levels(luma, chroma, chroma)
    check_side(side)


@descriptor("ycbcr", size=lambda luma, chroma, side: luma * chroma**2, check=_check_opponent, **_HISTOGRAM)
def ycbcr(pixels: np.ndarray, luma: int = 8, chroma: int = 15, side: int = 256) -> np.ndarray:
    """Joint histogram of luma and the blue and red colour differences.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    luma, chroma : int
        Equal levels of Y, and of each of Cb and Cr: 1 to 256, with at most 4096 bins in all.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (luma * chroma**2,)
        The share of the pixels in each bin, by Y, then Cb, then Cr.

    Examples
    --------
    >>> blue = np.uint8([[[0, 0, 255]]])  # High Cb, low Cr.
    >>> lookalike.describe(blue, "ycbcr(luma=1, chroma=2)").tolist()
    [0.0, 0.0, 1.0, 0.0]
    """
    image = cv2.cvtColor(scaled_to(pixels, side), cv2.COLOR_RGB2YCrCb)
    return joint_histogram(image, luma, chroma, chroma).reshape(luma, chroma, chroma).swapaxes(1, 2)


@descriptor("luv", size=lambda luma, chroma, side: luma * chroma**2, check=_check_opponent, **_HISTOGRAM)
def luv(pixels: np.ndarray, luma: int = 8, chroma: int = 12, side: int = 256) -> np.ndarray:
    """Joint histogram of CIE L*, u* and v*.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    luma, chroma : int
        Equal levels of L*, and of each of u* and v*: 1 to 256, with at most 4096 bins in all.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (luma * chroma**2,)
        The share of the pixels in each bin, by L*, then u*, then v*.

    Examples
    --------
    >>> lookalike.describe(np.uint8([[0, 0, 0, 255]]), "luv(luma=2, chroma=1, side=0)").tolist()
    [0.75, 0.25]
    """
    return joint_histogram(cv2.cvtColor(scaled_to(pixels, side), cv2.COLOR_RGB2Luv), luma, chroma, chroma)


_SPACES = {"rgb": None, "hsv": cv2.COLOR_RGB2HSV_FULL, "lab": cv2.COLOR_RGB2Lab}


@descriptor(
    "moments",
    size=9,
    distance="l1",
    citation="Stricker and Orengo, Similarity of color images, 1995",
    family="colour",
    check=lambda space: require(space in _SPACES, f"space is one of {', '.join(_SPACES)}, not {space!r}."),
)
def moments(pixels: np.ndarray, space: str = "hsv") -> np.ndarray:
    """Each channel's mean, then its standard deviation, then the cube root of its third central moment.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    space : rgb, hsv or lab
        The colour space, with each channel scaled to 0 to 255.

    Returns
    -------
    float32 array of shape (9,)
        Three means, three standard deviations and three cube roots.

    Examples
    --------
    >>> pixels = np.uint8([[[0, 10, 0], [100, 10, 0]]])
    >>> lookalike.describe(pixels, "moments(space=rgb)").tolist()
    [50.0, 10.0, 0.0, 50.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """
    conversion = _SPACES[space]
    weights = shares(channel_histograms(pixels if conversion is None else cv2.cvtColor(pixels, conversion)))
    means = weights @ np.arange(256)
    gaps = np.arange(256) - means[:, None]
    squares = weights * gaps * gaps
    return np.array([means, np.sqrt(squares.sum(axis=1)), np.cbrt((squares * gaps).sum(axis=1))])


@kernel
def _root(parents: np.ndarray, node: int) -> int:
    """Union-find's find, with path halving."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _count_coherent(colours: np.ndarray, min_size: float, out: np.ndarray) -> None:
    """Add each 8-connected patch's size to `out[colour]`: column 0 from `min_size` pixels, else column 1."""
    height, width = colours.shape
    flat, parents, sizes = colours.reshape(-1), np.arange(colours.size), np.ones(colours.size, np.int64)
    for y in range(height):
        for x in range(width):
            here = own = y * width + x
            for down, right in ((0, -1), (-1, -1), (-1, 0), (-1, 1)):
                there = here + down * width + right
                if y + down >= 0 and 0 <= x + right < width and flat[there] == flat[here]:
                    other = _root(parents, there)
                    if other != own:
                        own, later = min(own, other), max(own, other)
                        parents[later] = own
                        sizes[own] += sizes[later]
    for node in range(len(flat)):
        if parents[node] == node:
            out[flat[node], int(sizes[node] < min_size)] += sizes[node]


def _check_coherence(levels: int, patch: float, side: int) -> None:
    _check_rgb(levels, side)
    require(0 < patch <= 1, f"patch is a share of the picture, above 0 and at most 1, not {patch}.")


@descriptor(
    "coherence",
    size=lambda levels, **_: 2 * levels**3,
    dtype="float16",
    distance="canberra",
    citation="Pass, Zabih and Miller, Comparing images using color coherence vectors, 1996",
    family="colour",
    histogram=True,
    check=_check_coherence,
)
def coherence(pixels: np.ndarray, levels: int = 4, patch: float = 0.01, side: int = 256) -> np.ndarray:
    """For each RGB colour, the share of the picture that lies in large patches of it, and in small ones.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : int, 1 to 16
        Equal levels of each channel.
    patch : float, above 0 and at most 1
        A connected patch is large if it covers at least this share of the picture.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (2 * levels**3,)
        For each colour in the order of `rgb`: the share in large patches, then in small ones.

    Examples
    --------
    >>> pixels = np.zeros((8, 8), np.uint8)
    >>> pixels[:, 6:] = 255
    >>> vector = lookalike.describe(pixels, "coherence(levels=2, patch=0.5, side=0)")
    >>> vector[:2].tolist(), vector[-2:].tolist()  # Black, white.
    ([0.75, 0.0], [0.0, 0.25])
    """
    colours = quantised(cv2.blur(scaled_to(pixels, side), (3, 3)), levels, levels, levels)
    areas = np.zeros((levels**3, 2))
    _count_coherent(colours, patch * colours.size, areas)
    return areas / colours.size


@descriptor(
    "rgb-correlation",
    size=lambda grid: 3 * grid**2,
    dtype="float16",
    distance="cosine",
    citation="Kinnaree et al., RGB color correlation index for image retrieval, 2011",
    family="colour",
    check=lambda grid: require(2 <= grid <= 64, f"grid must be 2 to 64 cells a side, not {grid}."),
)
def rgb_correlation(pixels: np.ndarray, grid: int = 8) -> np.ndarray:
    """Standardised R, G and B thumbnails, whose cosine is the channels' mean correlation coefficient.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    grid : int, 2 to 64
        Cells along each side of the thumbnail.

    Returns
    -------
    float16 array of shape (3 * grid**2,)
        The R, G and B thumbnails in turn, each with mean 0 and length 1; zeros for a flat channel.

    Examples
    --------
    >>> lookalike.describe(np.uint8([[10, 10], [90, 90]]), "rgb-correlation(grid=2)")[:4].tolist()
    [-0.5, -0.5, 0.5, 0.5]
    """
    channels = resized(pixels, grid, grid).reshape(-1, 3).T
    centred = channels - channels.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
