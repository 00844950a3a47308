"""Growing a rough similarity into a homography, by matching features near where it expects them."""

import cv2
import numpy as np

from ..kernels import count_ones, frozen, kernel
from .features import Features
from .transforms import Match, Size, box_transform, outline

_MAX_BITS_PER_WORD = 19
_REACHES = 0.2, 0.08, 0.04
"""In each round, how far from its expected place a feature is sought, in units of the first picture's side."""
_FOR_AFFINE, _FOR_HOMOGRAPHY = 5, 10
"""So many inliers are needed to trust a model with more freedom."""
_MAX_SQUASH, _MAX_DEPTH = 3.0, 3.0


def fit_homography(first: Features, second: Features, start: np.ndarray, size: Size) -> Match | None:
    """The view of the flat first picture, of this size, that most features fit. `start` is a rough one."""
    to_first, to_second = (box_transform(0, 0, each.side, each.side) for each in (first, second))
    transform, box = np.linalg.inv(to_second) @ start @ to_first, np.divide(size, first.side)
    sources, targets = (np.c_[each.points.real, each.points.imag] for each in (first, second))
    ones, others = (
        (tuple(frozen(each.codes)), frozen(each.points), frozen(each.axes)) for each in (first, second)
    )
    for reach in _REACHES:
        scale = np.sqrt(cv2.contourArea(outline(transform, box).astype(np.float32)) / box.prod())
        partners = _guided_matches(*ones, *others, frozen(transform), reach * scale)
        one = np.flatnonzero(partners >= 0)
        # A blob with two directions must count once.
        one = one[np.unique(second.points[partners[one]], return_index=True)[1]]
        fitted = _fit(sources[one], targets[partners[one]], max(first.tolerance, reach / 6) * scale, box)
        if fitted is None:
            return None
        transform, inliers = fitted
    return Match(to_second @ transform @ np.linalg.inv(to_first), inliers, inliers / len(sources))


def _fit(
    sources: np.ndarray, targets: np.ndarray, tolerance: float, box: Size
) -> tuple[np.ndarray, int] | None:
    """The freest plausible model that has enough inliers, and their number."""
    # OpenCV's estimators expect pixels.
    zoom = box_transform(0, 0, 1000, 1000)
    models = (
        (_FOR_HOMOGRAPHY, cv2.findHomography),
        (_FOR_AFFINE, cv2.estimateAffine2D),
        (3, cv2.estimateAffinePartial2D),
    )
    for needed, estimate in models:
        if len(sources) < needed:
            continue
        matrix, fits = estimate(
            1000 * sources,
            1000 * targets,
            method=cv2.RANSAC,
            ransacReprojThreshold=1000 * tolerance,
            maxIters=60,
        )
        if matrix is not None and fits.sum() >= needed:
            transform = np.linalg.inv(zoom) @ np.vstack([matrix, [0, 0, 1]])[:3] @ zoom
            if is_plausible(transform, box):
                return transform, int(fits.sum())
    return None


def is_plausible(transform: np.ndarray, size: Size) -> bool:
    """Whether a camera could see a flat picture so: from the front, and not nearly edge on."""
    depths = transform[2] @ [[0, size[0], size[0], 0], [0, 0, size[1], size[1]], [1] * 4]
    if not np.isfinite(transform).all() or depths.max() >= _MAX_DEPTH * depths.min():
        return False
    a, b, c, d = outline(transform, size)
    middle = np.array([(b - a + c - d) / size[0], (d - a + c - b) / size[1]])
    most, least = np.linalg.svd(middle, compute_uv=False)
    return bool(np.linalg.det(middle) > 0 and most < _MAX_SQUASH * least)


@kernel
def _guided_matches(
    codes: tuple[np.ndarray, ...],
    points: np.ndarray,
    axes: np.ndarray,
    other_codes: tuple[np.ndarray, ...],
    other_points: np.ndarray,
    other_axes: np.ndarray,
    transform: np.ndarray,
    reach: float,
) -> np.ndarray:
    """For each feature, the nearest code among those with about its expected place, size and direction; or -1."""
    partners, bits = np.full(len(points), -1), np.empty(len(other_points), np.uint8)
    code = np.empty(len(codes), np.uint64)
    for i in range(len(points)):
        for word in range(len(codes)):
            code[word] = codes[word][i]
        for j in range(len(bits)):
            total = np.uint64(0)
            for word in range(len(codes)):
                total += count_ones(code[word] ^ other_codes[word][j])
            bits[j] = total
        point = _moved(transform, points[i])
        axis, least = _moved(transform, points[i] + axes[i]) - point, _MAX_BITS_PER_WORD * len(codes) + 1
        for j in range(len(bits)):
            if (
                bits[j] < least
                and abs(other_points[j] - point) < reach
                and abs(other_axes[j] - axis) < 0.55 * abs(axis)
            ):
                partners[i], least = j, bits[j]
    return partners


@kernel
def _moved(transform: np.ndarray, point: complex) -> complex:
    x = transform[0, 0] * point.real + transform[0, 1] * point.imag + transform[0, 2]
    y = transform[1, 0] * point.real + transform[1, 1] * point.imag + transform[1, 2]
    depth = transform[2, 0] * point.real + transform[2, 1] * point.imag + transform[2, 2]
    return complex(x / depth, y / depth)
