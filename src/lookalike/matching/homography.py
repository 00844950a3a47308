"""Growing a rough similarity into a homography, by matching features near where it expects them."""

import cv2
import numpy as np

from .features import Features, near_codes
from .transforms import Match, Size, box_transform, outline

_MAX_BITS_PER_WORD = 19
_REACHES = 0.2, 0.08, 0.04
"""In each round, how far from its expected place a feature is sought, in units of the first picture's side."""
_AXIS_ERROR = 0.55
_FEWEST, _FOR_HOMOGRAPHY, _SPREAD = 5, 8, 0.2
_PIXELS = 1000
"""OpenCV's estimators expect pixels, and so get this many for a side."""
_MAX_SQUASH, _MAX_DEPTH = 3.0, 3.0


def fit_homography(first: Features, second: Features, start: np.ndarray, size: Size) -> Match | None:
    """The view of the flat first picture, of this size, that most features fit. `start` is a rough one."""
    to_first, to_second = (box_transform(0, 0, each.side, each.side) for each in (first, second))
    transform, box = np.linalg.inv(to_second) @ start @ to_first, [side / first.side for side in size]
    sources, targets = (np.c_[each.points.real, each.points.imag] for each in (first, second))
    ones, others = near_codes(first.codes, second.codes, _MAX_BITS_PER_WORD)
    found_points, found_axes = second.points[others], second.axes[others]
    for reach in _REACHES:
        scale = np.sqrt(cv2.contourArea(outline(transform, box).astype(np.float32)) / np.prod(box))
        expected = _moved(transform, first.points)
        turned = _moved(transform, first.points + first.axes) - expected
        pairs = np.flatnonzero(np.abs(found_points - expected[ones]) < reach * scale)
        pairs = pairs[np.abs(found_axes[pairs] / turned[ones[pairs]] - 1) < _AXIS_ERROR]
        # Each place counts once, with its nearest code, though a blob may have two directions.
        pairs = np.sort(pairs[np.unique(first.points[ones[pairs]], return_index=True)[1]])
        pairs = pairs[np.unique(found_points[pairs], return_index=True)[1]]
        tolerance = max(first.tolerance, reach / 6) * scale
        if not (fitted := _fit(sources[ones[pairs]], targets[others[pairs]], tolerance, box)):
            return None
        transform, inliers = fitted
    points = (second.side * targets[others[pairs[inliers]]]).tolist()
    transform = to_second @ transform @ np.linalg.inv(to_first)
    return Match(transform, len(points), len(points) / len(sources), points=points)


def _fit(
    sources: np.ndarray, targets: np.ndarray, tolerance: float, box: Size
) -> tuple[np.ndarray, np.ndarray] | None:
    """The best plausible model, and a mask of its inliers."""
    best, most = None, _FEWEST - 1
    zoom, threshold = box_transform(0, 0, _PIXELS, _PIXELS), _PIXELS * tolerance
    for estimate in (cv2.estimateAffine2D, cv2.findHomography):
        if len(sources) < _FEWEST:
            break
        matrix, fits = estimate(
            _PIXELS * sources,
            _PIXELS * targets,
            method=cv2.RANSAC,
            ransacReprojThreshold=threshold,
            maxIters=50,
        )
        if matrix is None or (inliers := int(fits.sum())) < _FEWEST:
            break
        transform = np.linalg.inv(zoom) @ np.vstack([matrix, [0, 0, 1]])[:3] @ zoom
        # Perspective that is fitted to a few points in one part throws the far corners anywhere.
        hull = cv2.convexHull(sources[fits.ravel() > 0].astype(np.float32))
        is_spread = cv2.contourArea(hull) > _SPREAD * np.prod(box)
        needed = most if best is None or is_spread else 1.2 * most + 3
        if inliers >= needed and is_plausible(transform, box):
            best, most = (transform, fits.ravel() > 0), inliers
        if inliers < _FOR_HOMOGRAPHY:
            break
    return best


def is_plausible(transform: np.ndarray, size: Size) -> bool:
    """Whether a camera could see a flat picture so: from the front, and not nearly edge on."""
    depths = transform[2] @ [[0, size[0], size[0], 0], [0, 0, size[1], size[1]], [1] * 4]
    if not np.isfinite(transform).all() or depths.max() >= _MAX_DEPTH * depths.min():
        return False
    a, b, c, d = outline(transform, size)
    middle = np.array([(b - a + c - d) / size[0], (d - a + c - b) / size[1]])
    most, least = np.linalg.svd(middle, compute_uv=False)
    return bool(np.linalg.det(middle) > 0 and most < _MAX_SQUASH * least)


def _moved(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y, depth = transform @ [points.real, points.imag, np.ones(len(points))]
    return (x + 1j * y) / depth
