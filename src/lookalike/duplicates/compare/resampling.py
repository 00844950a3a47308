"""Reducing a plane as a product of matrices, which is several times quicker than Pillow's loops."""

from functools import lru_cache

import numpy as np

_BAND, _LOBES = 24, 3


def lanczos(plane: np.ndarray, width: int, height: int) -> np.ndarray:
    """What Pillow's filter of that name gives, before rounding."""
    low = np.empty((height, plane.shape[1]), np.float32)
    for outputs, inputs, weights in _bands(plane.shape[0], height):
        np.matmul(weights, plane[inputs].astype(np.float32), out=low[outputs])
    small = np.empty((height, width), np.float32)
    for outputs, inputs, weights in _bands(plane.shape[1], width):
        small[:, outputs] = low[:, inputs] @ weights.T
    return small


@lru_cache(64)
def _bands(length: int, reduced: int) -> list[tuple[slice, slice, np.ndarray]]:
    """The filter's matrix is zero but near its diagonal, so it is kept in pieces."""
    scale, bands = length / reduced, []
    stretch = max(scale, 1)
    for first in range(0, reduced, _BAND):
        centres = (np.arange(first, min(first + _BAND, reduced)) + 0.5) * scale
        start = max(0, int(centres[0] - _LOBES * stretch))
        end = min(length, int(centres[-1] + _LOBES * stretch) + 1)
        offsets = (np.arange(start, end) + 0.5 - centres[:, None]) / stretch
        weights = np.sinc(offsets) * np.sinc(offsets / _LOBES) * (np.abs(offsets) < _LOBES)
        weights /= weights.sum(axis=1, keepdims=True)
        bands.append((slice(first, first + len(centres)), slice(start, end), weights.astype(np.float32)))
    return bands


def averaged_rows(plane: np.ndarray, height: int, rows: np.ndarray) -> np.ndarray:
    """These rows of the plane once it is averaged down to `height`."""
    scale = len(plane) / height
    tops = rows[:, None] * scale
    sources = tops.astype(int) + np.arange(int(scale) + 2)
    shares = (np.minimum(sources + 1, tops + scale) - np.maximum(sources, tops)).clip(0) / scale
    return np.rint(np.einsum("rs,rsx->rx", shares.astype(np.float32), plane.take(sources, 0, mode="clip")))
