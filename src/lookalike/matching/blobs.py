"""The blob detector: a few patches with 64-bit codes, small enough to keep for every picture.

A code is the signs of the patch's lowest cosine frequencies, as in pHash. Most patches lie around blobs
(Lowe's differences of Gaussians), at the blob's own size, direction and handedness, so they survive crops,
turns and mirrors. A layout code is that of a whole box.
"""

import functools
import math

import cv2
import numpy as np

from .features import Features
from .orientations import oriented

FEATURE = np.dtype([("code", "<u8"), ("point", "<f2", 2), ("axis", "<f2", 2), ("mirrored", "?")])
"""A packed feature. Points and axes are in units of the picture's longer side, from its centre."""

_TOLERANCE = 0.015
_AREA, _MAX_SIDE, _MAX_BLOBS = 18_000, 512, 160
_LEVELS, _SIGMA, _STEP = 6, 1.1, 2 ** (1 / 3)
_FAINTEST = 0.15
_GRID, _REACH = 10, 5.5
"""A patch is so many samples wide, and reaches so many of its blob's sigmas from the centre."""
_ZERO = 0.3
"""Weaker frequencies count as absent, so that noise does not set the bits of a plain or symmetric patch."""

_STEPS = (np.arange(_GRID) + 0.5) / _GRID
_SQUARE = np.stack(np.meshgrid(_STEPS, _STEPS)).reshape(2, -1)
_PATCH = np.vstack([2 * _SQUARE - 1, np.ones(_GRID**2)]).astype(np.float32)
_ANGLES = np.arange(16) * np.pi / 8
_RING = np.stack([0.5 * np.cos(_ANGLES), 0.5 * np.sin(_ANGLES), np.ones(16)]).astype(np.float32)
# The lowest frequencies are left out: a blob and its direction fix their signs. The first sets the handedness.
_FREQUENCIES = sorted(
    (
        (x, y)
        for x in range(_GRID)
        for y in range(_GRID)
        if (x, y) not in ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2))
    ),
    key=lambda each: math.hypot(*each),
)[:65]
_WAVES = np.array(
    [np.cos(np.pi * x * _SQUARE[0]) * np.cos(np.pi * y * _SQUARE[1]) / 5 for x, y in _FREQUENCIES], np.float32
).T
_MIRRORING = np.array([(-1) ** y for _, y in _FREQUENCIES], np.float32)
_ORIENTED = np.array([oriented(np.arange(_GRID**2).reshape(_GRID, -1), each).ravel() for each in range(8)])
"""For each orientation, the order in which to read a patch's samples."""
_BLURS = [
    cv2.getGaussianKernel(2 * math.ceil(2.6 * sigma) + 1, sigma, cv2.CV_32F)
    for sigma in (_SIGMA * 0.9, *(_SIGMA * _STEP ** np.arange(_LEVELS - 1) * math.sqrt(_STEP**2 - 1)))
]
_GAINS = (_STEP ** (0.75 * np.arange(_LEVELS - 1))).astype(np.float32)[:, None, None]
"""Without them, the response to a fine grain would only fall from level to level, and have no peaks."""
_BLOCK = np.ones((3, 3), np.uint8)


def unpack(packed: np.ndarray, size: tuple[int, int]) -> Features:
    """The features from `detect`, for a picture of this size."""
    points, axes = (each.astype(complex) for each in poses(packed))
    points += complex(*size) / (2 * max(size))
    return Features(packed["code"][None], points, axes, packed["mirrored"].copy(), max(size), _TOLERANCE)


def poses(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points and the axes of packed features, as complex numbers."""
    points, axes = (packed[name].astype(np.float32).view(np.complex64)[:, 0] for name in ("point", "axis"))
    return points, axes


def miniature(plane: np.ndarray) -> np.ndarray:
    """A grey picture as floats, with even sides and about the same area whatever its size."""
    height, width = plane.shape
    scale = min(math.sqrt(_AREA / plane.size), _MAX_SIDE / max(height, width))
    wide, high = (2 * max(1, round(side * scale / 2)) for side in (width, height))
    # Halving, from a power of two times the size, is far quicker than averaging by area.
    halvings = max(0, math.ceil(-math.log2(1.4 * scale)))
    plane = cv2.resize(plane, (wide << halvings, high << halvings))
    for times in reversed(range(halvings)):
        plane = cv2.resize(plane, (wide << times, high << times), interpolation=cv2.INTER_AREA)
    return plane.astype(np.float32)


def layout_codes(small: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The codes of a box of the miniature in each orientation: uint64 of shape (8,)."""
    return _codes(cell_means(small, box, _GRID)[_ORIENTED] @ _WAVES)


def cell_means(small: np.ndarray, box: np.ndarray, cells: int) -> np.ndarray:
    """Mean greys, shape (cells * cells,), of a grid over a box that is given in shares of the sides."""
    across, down = (_cell_weights(small.shape[1 - axis], cells, *box[axis::2].tolist()) for axis in (0, 1))
    return (down @ small @ across.T).ravel()


@functools.lru_cache(256)
def _cell_weights(length: int, cells: int, start: float, extent: float) -> np.ndarray:
    """For each cell, how much of it each pixel fills."""
    edges = length * (start + extent * np.arange(cells + 1) / cells)
    covered = (edges[:, None] - np.arange(length)).clip(0, 1)
    return (np.diff(covered, axis=0) * (cells / (length * extent))).astype(np.float32)


def detect(small: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The `FEATURE` of each of the clearest blobs in the miniature of a picture of this size."""
    high, wide = small.shape
    if min(wide, high) < 24:
        return np.zeros(0, FEATURE)
    # One allocation, which the allocator keeps for the next picture; fresh pages would double the time.
    levels, *scratch = np.empty((3, _LEVELS, high, wide + wide // 2), np.float32)
    _fill_scale_space(levels, small)
    level, x, y, strength = _blobs(levels, *scratch)
    # The second octave lies to the right of the first, at half its size.
    zoom, left = np.where(x < wide, 1, 2), np.where(x < wide, 0, wide)
    radius = _REACH * _SIGMA * _STEP**level
    across, down = (x - left + 0.5) * zoom, (y + 0.5) * zoom
    margin = np.minimum(np.minimum(across, wide - across), np.minimum(down, high - down))
    inside = np.flatnonzero(margin > 0.9 * radius * zoom)
    kept = inside[np.argsort(-(strength * radius * zoom)[inside], kind="stable")[:_MAX_BLOBS]]
    features = np.zeros(len(kept), FEATURE)
    if len(kept):
        centres = x[kept] + 1j * (y[kept] + high * (np.rint(level[kept]) - 1).clip(0))
        features["code"], axes, features["mirrored"] = _described(levels, centres, radius[kept])
        axes *= zoom[kept] / max(wide, high)
        features["point"][:, 0] = (across[kept] / wide - 0.5) * (size[0] / max(size))
        features["point"][:, 1] = (down[kept] / high - 0.5) * (size[1] / max(size))
        features["axis"][:, 0], features["axis"][:, 1] = axes.real, axes.imag
    return features


def _fill_scale_space(levels: np.ndarray, plane: np.ndarray) -> None:
    """Ever more blurred copies of the picture, with its half beside it."""
    high, wide = plane.shape
    half = cv2.resize(plane, (wide // 2, high // 2), interpolation=cv2.INTER_AREA)
    source = cv2.hconcat([plane, cv2.copyMakeBorder(half, 0, high // 2, 0, 0, cv2.BORDER_REPLICATE)])
    for level, blur in zip(levels, _BLURS, strict=True):
        source = cv2.sepFilter2D(source, -1, blur, blur, dst=level)


def _blobs(levels: np.ndarray, steps: np.ndarray, around: np.ndarray) -> tuple[np.ndarray, ...]:
    """The level, x and y of each peak of the levels' differences, between the samples; and its height."""
    _, high, wide = levels.shape
    steps, around = steps[1:], around[1:]
    np.abs(np.subtract(levels[1:], levels[:-1], out=steps), out=steps)
    steps *= _GAINS
    cv2.dilate(steps.reshape(-1, wide), _BLOCK, dst=around.reshape(-1, wide))
    highest = np.maximum(around[:-2], around[2:])
    np.maximum(highest, around[1:-1], out=highest)
    found = np.flatnonzero(steps[1:-1] >= highest.clip(_FAINTEST, out=highest)) + high * wide
    strides, values = np.array([[high * wide], [1], [wide]]), steps.ravel()
    peak, before, after = values[found], values[found - strides], values[found + strides]
    shifts = (after - before) / np.maximum(4 * peak - 2 * (before + after), 1e-6)
    level, y, x = np.unravel_index(found, (_LEVELS, high, wide))
    return level + shifts[0], x + shifts[1], y + shifts[2], peak


def _described(levels: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each patch's code, its axis (towards its brighter side), and whether it was read mirrored."""
    rows = levels.reshape(-1, levels.shape[2])

    def sampled(axes: np.ndarray, pattern: np.ndarray) -> np.ndarray:
        frames = np.array([[axes.real, -axes.imag, centres.real], [axes.imag, axes.real, centres.imag]], "f4")
        across, down = frames.transpose(0, 2, 1) @ pattern
        return cv2.remap(rows, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    x, y = _RING[:2] @ sampled(radii, _RING).T
    axes = radii * np.exp(1j * np.arctan2(y, x))
    spectra = sampled(axes, _PATCH) @ _WAVES
    mirrored = spectra[:, 0] < 0
    spectra[mirrored] *= _MIRRORING
    return _codes(spectra), axes, mirrored


def _codes(spectra: np.ndarray) -> np.ndarray:
    """The lowest frequencies, which are the steadiest, are the highest bits."""
    return np.packbits(spectra[:, 1:] > _ZERO, axis=1).view(">u8").ravel().astype(np.uint64)
