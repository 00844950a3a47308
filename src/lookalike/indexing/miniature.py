"""A picture's miniature, and whether another picture is a copy of the one that it was made from.

Saving, resizing and toning move all cells of a miniature a little, or along one curve. Another picture differs in
some place by more than that, so the worst cell decides.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ..matching.orientations import oriented

_SIDE, _COLOUR_SIDE = 56, 14
_HEADER = struct.Struct("<HHBB")
_FEW_LEVELS = 32
"""A picture with fewer may be a label image, in which each level has a meaning."""
_BLUR = 4
"""In the pictures' own pixels; it evens out what codecs and resamplers do."""
EXACT, LOSSY, RESIZED = 0.0, 1.5, 4.0
"""The noise to allow for at least, in levels of 255."""
_ROUNDING, _MOST_NOISE, _TINT = 1.0, 4.0, 5.0
_SLACK = 0.02
"""The share by which a cell's allowance grows with each level of contrast around it."""
_SPREAD = 8.0
"""The worst cell of a true copy stays within this many times the typical one."""
_BUSY = 6
"""Empty ground agrees in any two pictures, so only this much contrast is evidence."""
_CLIPPED = 248


class _Miniature(NamedTuple):
    shape: tuple[int, int]
    levels: tuple[int, int]
    grey: np.ndarray
    colour: np.ndarray


def miniature_of(pixels: np.ndarray) -> bytes:
    """Its shape and range of levels, then its grey and colour planes, which are square whatever its shape."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    low, high = map(int, cv2.minMaxLoc(grey)[:2])
    if high - low < _FEW_LEVELS:  # Or averaging would round its regions away.
        grey = (grey - low) * (255 // max(1, high - low))
    colour = cv2.cvtColor(_reduced(pixels, _COLOUR_SIDE), cv2.COLOR_RGB2YCrCb)[..., 1:]
    return _HEADER.pack(*grey.shape, low, high) + _reduced(grey, _SIDE).tobytes() + colour.tobytes()


def _reduced(pixels: np.ndarray, side: int) -> np.ndarray:
    """A bilinear step and two halvings, which is several times quicker than averaging by area."""
    pixels = cv2.resize(pixels, (4 * side, 4 * side))
    for each in (2 * side, side):
        pixels = cv2.resize(pixels, (each, each), interpolation=cv2.INTER_AREA)
    return pixels


def _unpacked(data: bytes) -> _Miniature:
    height, width, low, high = _HEADER.unpack_from(data)
    grey, colour = np.split(np.frombuffer(data, np.uint8, offset=_HEADER.size).astype(np.float32), [_SIDE**2])
    colour = colour.reshape(_COLOUR_SIDE, _COLOUR_SIDE, 2) - 128
    return _Miniature((height, width), (low, high), grey.reshape(_SIDE, _SIDE), colour)


def is_copy(miniature: bytes, pixels: np.ndarray, noise: float) -> bool:
    """Whether `pixels` show the miniature's picture, perhaps turned, mirrored, brighter, darker or grey."""
    old = _unpacked(miniature)
    if old.levels[0] == old.levels[1]:
        return False  # All blank pictures are alike.
    for turned in _orientations(pixels, old.shape):
        blur = np.maximum(0.5, _BLUR * _SIDE / np.minimum(old.shape, turned.shape[:2]))
        # At the old size, it is sampled in the same places.
        way = cv2.INTER_AREA if len(turned) > old.shape[0] else cv2.INTER_CUBIC
        fitted = cv2.resize(turned, old.shape[::-1], interpolation=way)
        new = _unpacked(miniature_of(fitted))
        if np.ptp(old.levels) < _FEW_LEVELS and new.levels != old.levels:
            continue
        gap = new.grey - old.grey
        fits = _is_noise(gap, old.grey, blur, noise) if noise else np.abs(gap).max() <= _ROUNDING
        if toned := not fits:
            rest = _without_toning(old, new, fitted)
            fits = rest is not None and _is_noise(rest, old.grey, blur, max(noise, LOSSY))
        if fits and _has_colours(old, new, toned):
            return True
    return False


def _orientations(pixels: np.ndarray, shape: tuple[int, int]) -> Iterator[np.ndarray]:
    """Those of the eight that have these proportions, to within a pixel or two."""
    for turned in (oriented(pixels, orientation) for orientation in range(8)):
        if abs(turned.shape[0] * shape[1] - turned.shape[1] * shape[0]) <= 2 * max(*shape, *turned.shape):
            yield turned


def _is_noise(gap: np.ndarray, grey: np.ndarray, blur: np.ndarray, least: float) -> bool:
    """Noise is spread over the picture, so the cleaner the copy, the less it takes for a place to stand out."""
    gap, grey = (cv2.GaussianBlur(each, (0, 0), sigmaX=blur[1], sigmaY=blur[0]) for each in (gap, grey))
    contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    excess = np.abs(gap) / (1 + _SLACK * contrast)
    typical = np.percentile(excess[contrast >= min(_BUSY, contrast.max())], 75)
    return bool(excess.max() <= np.clip(_SPREAD * typical, least, _MOST_NOISE))


def _without_toning(old: _Miniature, new: _Miniature, pixels: np.ndarray) -> np.ndarray | None:
    """The gap that one rising curve leaves; None if no change of tone is to be seen."""
    clipped = _reduced((pixels.max(axis=2) >= _CLIPPED).astype(np.float32), _SIDE)
    before, after = old.grey[clipped == 0], new.grey[clipped == 0]
    if len(np.unique(pixels)) < _FEW_LEVELS or len(np.unique(before)) < _FEW_LEVELS:
        return None
    curve = np.polynomial.Polynomial.fit(before, after, 3)
    slopes = curve.deriv()(np.percentile(before, [10, 50, 90]))
    if np.abs(curve(before) - before).max() <= _MOST_NOISE or slopes.min() < 1 / 3:
        return None
    # Beyond the levels that were fitted, the curve goes straight on.
    ends = old.grey.clip(before.min(), before.max())
    gain = after.std() / before.std()
    gap = new.grey - curve(ends) - gain * (old.grey - ends)
    # A cell falls short of the curve by what its highlights have lost.
    lost = clipped * max(0, curve(before.max()) + gain * (255 - before.max()) - 255)
    return (gap - gap.clip(-lost, 0)).astype(np.float32)


def _has_colours(old: _Miniature, new: _Miniature, toned: bool) -> bool:
    """The same thing in another colour is another picture, but in no colour it is not."""
    if np.abs(new.colour).max() <= _ROUNDING:
        return True
    allowed = _TINT + toned * 0.5 * np.linalg.norm(old.colour, axis=2, keepdims=True)
    return bool(
        (np.abs(cv2.blur(new.colour - old.colour, (2, 2))) <= cv2.blur(allowed, (2, 2))[..., None]).all()
    )
