"""MPEG-7's two colour histograms, after its reference software: colour structure and scalable colour."""

import functools

import numpy as np
from numpy import float32, int32, uint8, uint16, uint64

from ..errors import require
from ..kernels import count_ones, frozen, kernel
from .blocks import hue
from .histograms import counts, shares
from .registry import descriptor

# HMMD space is cut by max − min into five subspaces. For each, from grey to vivid: its first bin,
# its levels of hue and its levels of (max + min) / 2.
_SUBSPACES = {
    256: ((224, 1, 32), (192, 4, 8), (128, 16, 4), (64, 16, 4), (0, 16, 4)),
    128: ((112, 1, 16), (96, 4, 4), (64, 8, 4), (32, 8, 4), (0, 8, 4)),
    64: ((56, 1, 8), (40, 4, 4), (24, 4, 4), (8, 8, 2), (0, 8, 1)),
    32: ((24, 1, 8), (8, 4, 4), (8, 4, 4), (4, 4, 1), (0, 4, 1)),
}
_FINEST = _SUBSPACES[256]
_MIN_SPREAD = (0, 6, 20, 60, 110)
_WINDOW = 8
_EIGHT_HIGHEST = uint64(0xFF << 56)


@kernel
def _hmmd_bins(values: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        red, green, blue = float32(values[3 * i]), float32(values[3 * i + 1]), float32(values[3 * i + 2])
        top, bottom = max(red, green, blue), min(red, green, blue)
        first = hues = sums = least = float32(0)
        for k in range(5):
            if top - bottom >= float32(_MIN_SPREAD[k]):
                first, hues, sums = float32(_FINEST[k][0]), float32(_FINEST[k][1]), float32(_FINEST[k][2])
                least = float32(_MIN_SPREAD[k])
        degrees = np.floor(hue(red, green, blue) + float32(0.5))
        hue_level = np.floor(degrees * hues / float32(360)) if degrees < float32(360) else float32(0)
        above = np.ceil((top + bottom) / float32(2)) - least / float32(2)
        sum_level = min(sums - float32(1), np.floor(above * sums / (float32(255) - least)))
        out[i] = int32(first + hue_level * sums + sum_level)


@kernel
def _count_windows(bins: np.ndarray, across: int, recent: np.ndarray, found: np.ndarray) -> None:
    """For each colour, count the windows that hold it; a row has `across` windows.

    The picture is taken in strips 64 pixels wide. `recent[y % 8, colour]` has a bit set for each window
    along row y that meets the colour, so ORing the 8 rows answers for 57 windows at once.
    """
    step = 64 - _WINDOW + 1
    first_full = min(len(bins), _WINDOW) - 1
    for left in range(0, across, step):
        inside = uint64((1 << min(step, across - left)) - 1)
        for y in range(len(bins)):
            row, masks = bins[y, left : left + 64], recent[y % _WINDOW]
            for colour in range(256):
                masks[colour] = 0
            for x in range(len(row)):
                masks[row[x]] |= (_EIGHT_HIGHEST >> uint64(63 - x)) & inside
            if y >= first_full:
                for colour in range(256):
                    windows = uint64(0)
                    for k in range(_WINDOW):
                        windows |= recent[k, colour]
                    found[colour] += count_ones(windows)
        recent.fill(0)


@functools.cache
def _coarser_bins(bins: int) -> np.ndarray:
    """Where each of the 256 bins goes in a table of `bins`."""
    targets = np.empty(256, np.intp)
    for (start, hues, sums), (first, fewer_hues, fewer_sums) in zip(_FINEST, _SUBSPACES[bins], strict=True):
        hue_level, sum_level = np.indices((hues, sums)).reshape(2, -1)
        targets[start : start + hues * sums] = (
            first + hue_level * fewer_hues // hues * fewer_sums + sum_level * fewer_sums // sums
        )
    return targets


@descriptor(
    "csd",
    size=lambda bins: bins,
    dtype="uint8",
    distance="l1",
    citation="MPEG-7 (ISO/IEC 15938-3), colour structure",
    family="colour",
    check=lambda bins: require(bins in _SUBSPACES, f"csd takes 32, 64, 128 or 256 bins, not {bins}."),
)
def csd(pixels: np.ndarray, bins: int = 256) -> np.ndarray:
    """Colour structure: for each HMMD colour, the share of the 8 × 8 windows that hold it.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    bins : 32, 64, 128 or 256
        HMMD colours.

    Returns
    -------
    uint8 array of shape (bins,)
        The shares on MPEG-7's non-linear scale of 0 to 255. Vivid colours come first, and greys last.

    Examples
    --------
    >>> black = np.zeros((8, 8), np.uint8)
    >>> lookalike.describe(black, "csd(bins=32)")[-8:].tolist()  # The greys, from black to white.
    [255, 0, 0, 0, 0, 0, 0, 0]
    """
    height, width = pixels.shape[:2]
    step = 2 ** max(0, (width * height).bit_length() // 2 - 8)
    samples = frozen(pixels[::step, ::step][: max(1, height // step), : max(1, width // step)])
    colours: np.ndarray = np.empty(samples.shape[:2], uint8)
    _hmmd_bins(samples.ravel(), colours.ravel())
    down, across = (max(1, length - _WINDOW + 1) for length in colours.shape)
    found = np.zeros(256, uint64)
    _count_windows(colours, across, np.zeros((_WINDOW, 256), uint64), found)
    share = np.bincount(_coarser_bins(bins), found) / (down * across)
    amplitude = np.interp(share, (0, 0.037, 0.08, 0.195, 0.32, 1), (1, 26, 46, 81, 116, 256))
    return np.where(share > 0, np.floor(amplitude).clip(max=255), 0)


@kernel
def _hsv_bins(values: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        red, green, blue = float32(values[3 * i]), float32(values[3 * i + 1]), float32(values[3 * i + 2])
        top = max(red, green, blue)
        saturation = float32(255) * (top - min(red, green, blue)) / max(top, float32(1))
        # The offset is above the rounding error and below the gap between any hue and a border.
        hue_byte = hue(red, green, blue) * float32(255 / 360) + float32(5e-4)
        out[i] = int32(hue_byte) >> 4 | (int32(saturation) >> 6) << 4 | (int32(top) >> 6) << 6


@functools.cache
def _haar_matrix() -> np.ndarray:
    """The matrix from the value × saturation × hue histogram to its coefficients, coarsest first."""
    matrix = np.eye(256, dtype=float32).reshape(4, 4, 16, 256)
    low_pass, bands = matrix, []
    for step, axis in enumerate((2, 1, 0, 2, 1, 0, 2, 2)):
        leading = (slice(None),) * axis
        lower, upper = low_pass[*leading, 0::2], low_pass[*leading, 1::2]
        lower[:], upper[:] = lower + upper, upper - lower
        low_pass = lower
        if step < 4:
            bands.append(upper)
        if step == 3:
            bands.append(lower)  # A view, which the remaining steps go on to change.
    return np.concatenate([band.reshape(-1, 256) for band in reversed(bands)])


@descriptor(
    "scd",
    size=lambda size: size,
    dtype="float16",
    distance="l1",
    citation="MPEG-7 (ISO/IEC 15938-3), scalable colour",
    family="colour",
    check=lambda size: require(
        size in (16, 32, 64, 128, 256), f"scd takes a size of 16, 32, 64, 128 or 256, not {size}."
    ),
)
def scd(pixels: np.ndarray, size: int = 256) -> np.ndarray:
    """Scalable colour: the Haar transform of a companded HSV histogram, coarsest coefficients first.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    size : 16, 32, 64, 128 or 256
        Coefficients to keep.

    Returns
    -------
    float16 array of shape (size,)
        Whole numbers. The first is the sum of the histogram, whose bins run from 0 to 15.

    Examples
    --------
    >>> black_and_white = np.uint8([[0, 255]])  # Two full bins.
    >>> float(lookalike.describe(black_and_white, "scd(size=16)")[0])
    30.0
    """
    bins = np.empty(pixels.size // 3, uint16)
    _hsv_bins(frozen(pixels).ravel(), bins)
    eleven_bits = np.floor(2047 * shares(counts(bins, 256)) + 0.5)
    four_bits = np.floor(15 * (eleven_bits / 818.8) ** 0.4 + 0.5).clip(max=15)
    return _haar_matrix()[:size] @ four_bits.astype(float32)
