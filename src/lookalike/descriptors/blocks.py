"""What the compact descriptors have in common: planes, sums over blocks, edge filters, hue and rounding."""

import functools

import numpy as np
from numpy import float32, int32, uint8, uint32

from ..kernels import frozen, kernel
from .planes import shared

RGB, LUMA, STUDIO_Y, STUDIO_YCBCR = slice(0, 3), slice(3, 4), slice(4, 5), slice(4, 7)
"""Where each plane lies in `separated`."""

_ROOT_TWO = 2**0.5


@kernel
def _separate(values: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.shape[1]):
        red, green, blue = values[3 * i], values[3 * i + 1], values[3 * i + 2]
        out[0, i], out[1, i], out[2, i] = red, green, blue
        luma = int32(299 * red + 587 * green + 114 * blue)  # In thousandths, so exact.
        out[3, i] = int32((float32(luma) + float32(0.5)) * float32(0.001))
        # ⌊219 luma / 256000 + 16.5⌋ within 32 bits. The one tie, mid grey, goes down as it does in LIRE.
        out[4, i] = uint32((uint32(219 * luma + 4_223_999) >> 11) * 33555) >> 22
        out[5, i] = int32(float32(int32(1000 * blue - luma)) * float32(0.564 * 0.875e-3) + float32(128.5))
        out[6, i] = int32(float32(int32(1000 * red - luma)) * float32(0.713 * 0.875e-3) + float32(128.5))


@shared
def separated(pixels: np.ndarray) -> np.ndarray:
    """Seven uint8 planes: R, G, B, floored luma, and studio-range Y, Cb and Cr."""
    planes = np.empty((7, *pixels.shape[:2]), uint8)
    _separate(frozen(pixels).ravel(), planes.reshape(7, -1))
    return planes


@kernel
def _sum_blocks(
    planes: np.ndarray, rows: np.ndarray, columns: np.ndarray, band: np.ndarray, out: np.ndarray
) -> None:
    width = len(band) - 1
    for p in range(len(planes)):
        for i in range(len(rows) - 1):
            # Adding whole rows uses vector instructions; only the total row is scanned serially.
            for x in range(width):
                band[x] = 0
            for y in range(rows[i], rows[i + 1]):
                row = planes[p, y]
                for x in range(width):
                    band[x] += row[x]
            running = 0
            for x in range(width + 1):
                running, band[x] = running + band[x], running
            sums = out[p, i]
            for j in range(len(sums)):
                sums[j] = int32(band[columns[j + 1]] - band[columns[j]])


def block_sums(planes: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each plane's sum between successive `rows` and `columns`, as `cuts` gives them. Exact for blocks
    of up to 8 megapixels: the running totals may wrap round, but their differences don't."""
    sums = np.empty((len(planes), len(rows) - 1, len(columns) - 1), int32)
    _sum_blocks(planes, rows, columns, np.empty(int(columns[-1]) + 1, int32), sums)
    return sums


def cuts(blocks: int, length: int, parts: int = 1) -> np.ndarray:
    """The borders of `blocks` blocks of `length` pixels, each split into `parts`."""
    return np.arange(0, (blocks * parts + 1) * length, length, dtype=uint32) // parts


def even(value: float) -> int:
    """Round down to an even number."""
    return int(value // 2) * 2


@kernel
def edge_responses(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float, float]:
    """Vertical, horizontal, 45°, 135° and non-directional, from quadrant means in reading order."""
    rising, falling = abs(_ROOT_TWO * a - _ROOT_TWO * d), abs(_ROOT_TWO * b - _ROOT_TWO * c)
    return abs(a - b + c - d), abs(a + b - c - d), rising, falling, 2 * abs(a - b - c + d)


@kernel
def hue(red: float32, green: float32, blue: float32) -> float32:
    """The hue in degrees, 0 for greys. There is one rounding only, so flooring the result is exact."""
    top = max(red, green, blue)
    spread = top - min(red, green, blue)
    if top == red:
        sixths = green - blue + (float32(6) * spread if green < blue else float32(0))
    elif top == green:
        sixths = blue - red + float32(2) * spread
    else:
        sixths = red - green + float32(4) * spread
    return float32(60) * sixths / max(spread, float32(1))


Levels = tuple[tuple[float, ...], ...]


@functools.cache
def _midpoints(levels: Levels) -> np.ndarray:
    table = np.array(levels).T[..., None] / 1e6
    return (table[1:] + table[:-1]) / 2


def nearest_levels(shares: np.ndarray, levels: Levels) -> np.ndarray:
    """The index of the level nearest each fraction. Row i of `levels`, in millionths, applies to row i."""
    return (shares > _midpoints(levels)).sum(axis=0)
