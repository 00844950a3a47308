"""Tilts: turns about the centre by less than a quarter, after which neither picture need lie inside the other."""

import cv2
import numpy as np

from ...matching.transforms import Size, outline, rotation_of
from .alignment import Aligned

_LEAST_DEGREES = 1
_OFF_CENTRE = 0.004
"""As a share of the longer side, on top of a pixel. A camera that rolls also moves."""
_FLAT, _FILLED, _LEAD = 6, 0.4, 0.15
"""A fill stays within so many levels, on at least this share of a rim, and on so much more than of the other's."""
_RINGING = 24


def is_tilt(sizes: tuple[Size, Size], transform: np.ndarray, slack: float = 0) -> bool:
    """Whether it turns about both pictures' centres, as an editor does."""
    shift = outline(transform, sizes[0]).mean(axis=0) - np.divide(sizes[1], 2)
    centred = np.hypot(*shift) <= 1 + (_OFF_CENTRE + slack) * max(sizes[1])
    return bool(centred and abs((rotation_of(transform) + 45) % 90 - 45) > _LEAST_DEGREES - 30 * slack)


def grown_side(sizes: tuple[Size, Size], transform: np.ndarray) -> int:
    """1 if the second canvas is just large enough to hold the first picture, −1 for the reverse, or 0."""

    def holds(inner: Size, outer: Size, onto: np.ndarray) -> bool:
        return bool(np.abs(np.ptp(outline(onto, inner), axis=0) - outer).max() <= 3 + 0.004 * max(outer))

    return holds(*sizes, transform) - holds(sizes[1], sizes[0], np.linalg.inv(transform))


def filled_side(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> int:
    """1 if only the second picture has one colour where it juts out of the other, −1 if only the first has, or 0."""
    one, other = _fill_share(first, second, transform), _fill_share(second, first, np.linalg.inv(transform))
    return int(np.sign(other - one)) if max(one, other) > _FILLED and abs(other - one) > _LEAD else 0


def within_fill(pair: Aligned) -> Aligned:
    """The pair without a fill that both have around them, whose jagged edge differs between two tilts."""
    corner = pair.first[0, 0].astype(float)
    fill = np.minimum(*(cv2.inRange(each, corner - _RINGING, corner + _RINGING) for each in pair[:2]))
    outlines, _ = cv2.findContours(pair.valid & ~fill, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return pair
    inside = cv2.fillConvexPoly(np.zeros_like(fill), cv2.convexHull(np.vstack(outlines)), [255])
    return pair._replace(valid=pair.valid & cv2.erode(inside, np.ones((7, 7), np.uint8)))


def _fill_share(pixels: np.ndarray, other: np.ndarray, onto: np.ndarray) -> float:
    """Of the outermost pixels that lie outside the other picture, the share that have their median colour."""
    rim = np.ones(pixels.shape[:2], bool)
    rim[1:-1, 1:-1] = False
    y, x = np.nonzero(rim)
    moved = (onto[:2] @ [x + 0.5, y + 0.5, np.ones(len(x))]).T
    colours = pixels[y, x][((moved < -1) | (moved > np.add(other.shape[1::-1], 1))).any(axis=1)]
    if not len(colours):
        return 0.0
    return float(np.mean(np.abs(colours - np.median(colours, axis=0)).mean(axis=1) <= _FLAT))
