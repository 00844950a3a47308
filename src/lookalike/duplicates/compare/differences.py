"""Where two aligned pictures differ by more than saving and resizing explain.

A codec's error is spread over the whole picture, and grows with the contrast. A change is in one place. So the
pair's own noise is measured, and each tile is held to that: the cleaner the copy, the less it takes to stand out.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .alignment import Aligned

_TILE = 8
_BLOCK = np.ones((3, 3), np.uint8)
_SMOOTHING = cv2.getGaussianKernel(5, 1.0, cv2.CV_32F)
_FIXED = 16
"""Planes hold sixteenths of a grey level, as integers."""
_BUSY = 6
"""Empty ground agrees in any two pictures, so only tiles with this much contrast are evidence."""
_SPREAD, _MOST_NOISE = 3.5, 1.0
"""The worst tile of a true copy stays within this many times the typical one. More noise earns no more."""


class Tolerance(NamedTuple):
    """How far a tile may differ, in grey levels."""

    floor: float
    slack: float
    """This share of its contrast is added."""
    tint: float
    """The floor for colour."""


class Differences(NamedTuple):
    excess: np.ndarray
    """For each tile, its greatest difference over the greatest that noise explains."""
    noise: float
    """The typical tile's greatest difference, over the root of its contrast."""
    sharpening: float
    """How much stronger the second picture's edges are; negative if they are softer."""
    plain: bool
    """Whether one of the pictures has no detail at all."""

    @property
    def glaring(self) -> bool:
        return bool(self.excess.max() > 1.5)

    @property
    def changed(self) -> bool:
        """Noise that runs high does so in many places, so a peak that stands alone needs less."""
        worst = self.excess.max()
        return self.glaring or bool(worst > 0.7 and self._prominence() > (1.35 if worst > 1 else 2.2))

    @property
    def doubtful(self) -> bool:
        worst = self.excess.max()
        return bool(worst > 0.85 or (worst > 0.5 and self._prominence() > 2))

    def _prominence(self) -> float:
        """The highest peak over the fourth highest."""
        peaks = np.sort(self.excess[self.excess == cv2.dilate(self.excess, np.ones((5, 5), np.uint8))])
        return float(peaks[-1] / max(peaks[-4:][0], 1e-3))


def differences(pair: Aligned, tolerance: Tolerance) -> Differences:
    one, other = (cv2.split(cv2.cvtColor(each, cv2.COLOR_RGB2YCrCb)) for each in pair[:2])
    grey = _compare(one[0], other[0], pair.valid, _TILE, tolerance.floor, tolerance.slack)
    # Most codecs keep colour at half the size.
    size = [max(1, (side + 1) // 2) for side in pair.valid.shape[::-1]]
    valid = cv2.resize(pair.valid, size, interpolation=cv2.INTER_NEAREST)
    excess = grey.excess
    for planes in zip(one[1:], other[1:], strict=True):
        first, second = (cv2.resize(each, size) for each in planes)
        if cv2.norm(first, second, cv2.NORM_INF) > tolerance.tint / 2:
            excess = np.maximum(
                excess, _compare(first, second, valid, _TILE // 2, tolerance.tint, 0.3).excess
            )
    return grey._replace(excess=excess)


def _compare(
    first: np.ndarray, second: np.ndarray, valid: np.ndarray, tile: int, floor: float, slack: float
) -> Differences:
    one, other = _smoothed(first), _smoothed(second)
    gap = cv2.subtract(other, one, mask=valid)
    # Resamplers differ in sharpness all over the picture, which is no change.
    both = cv2.add(one, other)
    relief = cv2.subtract(both, cv2.blur(both, (3, 3)), mask=valid)
    sharpening = _slope(relief, gap)
    gap = cv2.addWeighted(gap, 1, relief, -sharpening, 0)
    peaks = _tile_maxima(np.abs(gap), tile) / np.float32(_FIXED)
    # The lesser, or a mark would raise its own allowance. Ringing reaches into the next tile.
    contrast = np.minimum(tile_contrast(one, tile), tile_contrast(other, tile)) / np.float32(_FIXED)
    plain = bool(contrast.max() < _BUSY)
    busy = (contrast >= min(_BUSY, contrast.max() / 2)) & (_tile_minima(valid, tile) > 0)
    contrast = cv2.dilate(contrast, _BLOCK)
    scale = np.sqrt(contrast + 16)
    ratios = np.sort((peaks / scale)[busy])
    noise = float(ratios[len(ratios) * 2 // 3]) if len(ratios) else 0.0
    allowed = floor + slack * contrast + _SPREAD * min(noise, _MOST_NOISE) * scale
    return Differences(peaks / allowed, noise, sharpening, plain)


def _slope(relief: np.ndarray, gap: np.ndarray) -> float:
    """The median ratio on the edges, which a mark cannot move."""
    x, y = relief.ravel()[::7], gap.ravel()[::7]
    edges = np.flatnonzero(np.abs(x) > 2 * _FIXED)
    if len(edges) < 16:
        return 0.0
    return float(np.partition(y[edges] / x[edges], len(edges) // 2)[len(edges) // 2])


def displacement(pair: Aligned) -> float:
    """By how many pixels the second picture lies beside the first, on the whole."""
    one, other = (_smoothed(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)) for each in pair[:2])
    both, gap = cv2.add(one, other), 4 * cv2.subtract(other, one)
    return math.hypot(*(_slope(cv2.Sobel(both, -1, *axis, ksize=1), gap) for axis in ((1, 0), (0, 1))))


def _smoothed(plane: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(plane, cv2.CV_16S, _SMOOTHING * _FIXED, _SMOOTHING)


def tile_contrast(plane: np.ndarray, tile: int = _TILE) -> np.ndarray:
    return _tile_maxima(plane, tile) - _tile_minima(plane, tile)


def _tile_maxima(plane: np.ndarray, tile: int) -> np.ndarray:
    rows = cv2.dilate(plane, np.ones((tile, 1), np.uint8), anchor=(0, 0))[::tile]
    return cv2.dilate(rows, np.ones((1, tile), np.uint8), anchor=(0, 0))[:, ::tile]


def _tile_minima(plane: np.ndarray, tile: int) -> np.ndarray:
    return ~_tile_maxima(~plane, tile)
