"""Transforms between pictures, and the outlines, overlaps and warps that follow from them.

A transform is a 3 × 3 affine matrix from the first picture to the second, in pixels from the top left corner.
Only `homography.py` gives projective ones, for which `outline` and what uses it hold too. A size is (width, height).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

Size = Sequence[float]


class Match(NamedTuple):
    """A transform and its evidence. Evidence of a kind that was not sought is 0."""

    transform: np.ndarray
    inliers: int = 0
    """The number of distinct points at which matched features fit the transform."""
    inlier_share: float = 0.0
    """The share of the features in the overlap that fit. It is low if only a watermark is common."""
    correlation: float = 0.0
    """The correlation of the two pictures' gradients in the overlap."""
    points: Sequence[tuple[float, float]] = ()
    """Where a homography's inliers lie in the second picture."""


def box_transform(x: float, y: float, width: float, height: float) -> np.ndarray:
    """The transform from the unit square onto a box."""
    return np.array([[width, 0, x], [0, height, y], [0, 0, 1]], float)


def scale_of(transform: np.ndarray) -> float:
    return math.sqrt(abs(transform[0, 0] * transform[1, 1] - transform[0, 1] * transform[1, 0]))


def is_mirrored(transform: np.ndarray) -> bool:
    return bool(np.linalg.det(transform) < 0)


def rotation_of(transform: np.ndarray) -> float:
    """Clockwise degrees, from −180 to 180, after any mirroring of left and right."""
    return math.degrees(math.atan2(-transform[0, 1], transform[1, 1]))


def outline(transform: np.ndarray, size: Size) -> np.ndarray:
    """The transformed corners of a picture, shape (4, 2), from its top left one."""
    corners = transform @ [[0, size[0], size[0], 0], [0, 0, size[1], size[1]], [1] * 4]
    return (corners[:2] / corners[2]).T


def corner_distance(transform: np.ndarray, other: np.ndarray, size: Size) -> float:
    """The most by which two transforms disagree on a coordinate of a picture's corner."""
    return float(np.abs(outline(transform, size) - outline(other, size)).max())


def bounding_box(first: Size, second: Size, transform: np.ndarray) -> tuple[float, float, float, float]:
    """(x, y, width, height) around the first picture's outline within the second, as shares of its sides."""
    corners = (outline(transform, first) / second).clip(0, 1)
    return (*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist())


def overlap(first: Size, second: Size, transform: np.ndarray) -> tuple[float, float]:
    """The share of each picture that the other covers."""
    moved = np.ascontiguousarray(outline(transform, first) / second, np.float32)
    # The unit square is enlarged a little, as OpenCV may find no intersection where edges coincide.
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    shared = cv2.intersectConvexConvex(moved, (square - 0.5) * 1.00002 + 0.5)[0]
    return shared / cv2.contourArea(moved), shared


def warp(
    image: np.ndarray, transform: np.ndarray, shape: tuple[int, ...], border: int = cv2.BORDER_REPLICATE
) -> np.ndarray:
    """The image, transformed onto an array of this shape."""
    matrix = transform[:2].copy()
    matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5  # OpenCV counts from the first pixel's centre.
    if image.shape[:2] == shape[:2] and np.abs(matrix - np.eye(2, 3)).max() < 1e-6:
        return image
    return cv2.warpAffine(image, matrix, (shape[1], shape[0]), flags=cv2.INTER_LINEAR, borderMode=border)


def footprint(source: tuple[int, ...], target: tuple[int, ...], transform: np.ndarray) -> np.ndarray:
    """A mask of the shape `target`: 255 where a transformed image of the shape `source` covers it."""
    covered = warp(np.full(source[:2], 255, np.uint8), transform, target, cv2.BORDER_CONSTANT)
    return cv2.threshold(covered, 127, 255, cv2.THRESH_BINARY)[1]
