"""Refining a transform on pixels, by sparse optical flow (Lucas and Kanade)."""

import cv2
import numpy as np

from ..images import shrink
from .transforms import box_transform, footprint, scale_of, warp

_COARSE_SIDE, _MIN_SIDE = 384, 24
_GRID = np.stack(np.meshgrid(*[np.linspace(0.08, 0.92, 7)] * 2), -1).reshape(-1, 2)


def refine(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """The transform between two grey uint8 pictures, corrected to a fraction of a pixel where that succeeds."""
    if scale_of(transform) < 1 - 1e-6:
        return np.linalg.inv(refine(second, first, np.linalg.inv(transform)))
    if max(first.shape) > 2 * _COARSE_SIDE:
        small = shrink(first, _COARSE_SIDE)
        grow = box_transform(0, 0, first.shape[1] / small.shape[1], first.shape[0] / small.shape[0])
        transform = _tracked(small, second, transform @ grow) @ np.linalg.inv(grow)
    return _tracked(first, second, transform)


def _tracked(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Corrected by the motion of a grid of points. The first picture is the coarser."""
    if scale_of(transform) > 1.2:
        second = cv2.GaussianBlur(second, (0, 0), 0.4 * scale_of(transform))
    back = np.linalg.inv(transform)
    x, y, width, height = cv2.boundingRect(footprint(second.shape, first.shape, back))
    if min(width, height) < _MIN_SIDE:
        return transform
    # High-pass filtered, since a tone curve changes the broad shading.
    one, two = (
        cv2.addWeighted(each, 1, cv2.blur(each, (15, 15)), -1, 128)
        for each in (first, warp(second, back, first.shape))
    )
    points = (_GRID * (width, height) + (x, y)).astype(np.float32)
    window = (min(max(15, min(width, height) // 12), 63),) * 2
    found, status, _ = cv2.calcOpticalFlowPyrLK(one, two, points, points.copy(), winSize=window, maxLevel=1)
    kept = status.ravel() > 0
    if kept.sum() < 4:
        return transform
    matrix, _ = cv2.estimateAffinePartial2D(points[kept] + 0.5, found[kept] + 0.5, ransacReprojThreshold=0.6)
    if matrix is None or not 0.9 < scale_of(matrix) < 1.1:
        return transform
    return transform @ np.vstack([matrix, [0, 0, 1]])
