"""The eight orientations. Each is a number: its clockwise quarter turns, plus 4 if it mirrors first."""

import numpy as np

from .transforms import is_mirrored, rotation_of

_QUARTER_TURN = np.array([[0, -1, 1], [1, 0, 0], [0, 0, 1]])
_MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]])

SQUARE_TRANSFORMS = [
    np.linalg.matrix_power(_QUARTER_TURN, turns) @ first
    for first in (np.eye(3), _MIRROR)
    for turns in range(4)
]
"""Each orientation as a transform of the unit square."""


def oriented(pixels: np.ndarray, orientation: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if orientation >= 4 else pixels, -orientation))


def inverse(orientation: int) -> int:
    return orientation if orientation >= 4 else -orientation % 4


def nearest_orientation(transform: np.ndarray) -> int:
    return round(rotation_of(transform) / 90) % 4 + 4 * is_mirrored(transform)
