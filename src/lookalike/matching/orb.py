"""The ORB detector: many corners with 256-bit codes, packed as the `local-features` vector."""

import cv2
import numpy as np

from .features import Features

FEATURE_BYTES = 40
SIDE = 384
_MARGIN, _PATCH, _LEVELS, _STEP = 12, 27, 7, 2 ** (1 / 3)
_CELLS, _SURPLUS = 8, 3
_TOLERANCE = 2.5 / SIDE
_DIRECTIONS = np.exp(1j * np.radians(np.arange(361)))


def unpack(vector: np.ndarray, side: float = 1.0) -> Features:
    """The features in a vector from `detect`, for a picture with this longer side."""
    words, poses = np.split(np.ascontiguousarray(vector), [32 * len(vector) // FEATURE_BYTES])
    poses = poses.view(np.uint16).reshape(4, -1)
    count = np.count_nonzero(poses[2])
    x, y, levels, angles = poses[:, :count]
    codes = np.ascontiguousarray(words.view(np.uint64).reshape(4, -1)[:, :count])
    axes = _STEP**levels * _DIRECTIONS.take(angles, mode="clip")
    return Features(codes, (x + 1j * y) / 65535, axes, np.zeros(count, bool), side, _TOLERANCE)


def detect(plane: np.ndarray, points: int) -> np.ndarray:
    """At most `points` features of a grey picture whose longer side is `SIDE`, or that halved some times.

    The uint8 result holds 4 rows of uint64 codes, then uint16 rows of x, y, level + 1 and angle in degrees.
    Unused columns are zero.
    """
    skipped = round(np.log(SIDE / max(plane.shape)) / np.log(_STEP))
    padded = cv2.copyMakeBorder(plane, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_REPLICATE)
    orb = cv2.ORB.create(_SURPLUS * points, _STEP, _LEVELS, 16, 0, 2, cv2.ORB_FAST_SCORE, _PATCH, 7)
    keypoints, bits = orb.detectAndCompute(padded, None)
    words, poses = np.zeros((4, points), np.uint64), np.zeros((4, points), np.uint16)
    if keypoints:
        levels, angles, strengths = np.array(
            [(each.octave, each.angle, each.response) for each in keypoints]
        ).T
        # ORB scales a level's pixel numbers by the nominal step, though the level's size was rounded.
        size, steps = np.array(padded.shape[::-1]), _STEP ** levels[:, None]
        centres = (cv2.KeyPoint.convert(keypoints) / steps + 0.5) * size / np.rint(size / steps)
        positions = ((centres - _MARGIN) / max(plane.shape)).clip(0, 1)
        kept = _evenly_ordered(positions, levels, strengths)[:points]
        words[:, : len(kept)] = bits[kept].view(np.uint64).T
        poses[:, : len(kept)] = np.rint(
            [*(positions[kept].T * 65535), levels[kept] + 1 + skipped, angles[kept]]
        )
    return np.concatenate([words.view(np.uint8).ravel(), poses.view(np.uint8).ravel()])


def _evenly_ordered(positions: np.ndarray, levels: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Indices of the strongest keypoint in each grid cell of each level, then of the second, and so on."""
    across = _CELLS / _STEP ** levels[:, None]
    cells = np.floor(positions * across) @ [1, _CELLS + 1] + levels * (_CELLS + 1) ** 2
    order = np.lexsort((-strengths, cells))
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return order[np.lexsort((-strengths[order], ranks))]
