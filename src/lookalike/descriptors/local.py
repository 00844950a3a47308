"""The `local-features` descriptor: ORB keypoints, compared by geometric matching."""

import numpy as np

from ..errors import require
from ..matching import orb
from ..matching.features import match_features
from .planes import grey, scaled_to
from .registry import descriptor


def _inlier_distance(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """1 without inliers, a half with 10, and 0 for the very same features."""
    features = orb.unpack(query)
    for number, row in enumerate(matrix):
        match = match_features(features, orb.unpack(row))
        out[number] = 0 if np.array_equal(query, row) else 10 / (10 + (match.inliers if match else 0))


@descriptor(
    "local-features",
    size=lambda points: orb.FEATURE_BYTES * points,
    dtype="uint8",
    distance=_inlier_distance,
    family="local",
    citation="Rublee, Rabaud, Konolige and Bradski (2011), ORB: an efficient alternative to SIFT or SURF",
    check=lambda points: require(16 <= points <= 4096, "local-features: points must be from 16 to 4096."),
)
def local_features(pixels: np.ndarray, points: int = 1024) -> np.ndarray:
    """ORB keypoints spread over the picture, compared by how many agree in their geometry.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    points : int, 16 to 4096
        The most keypoints to keep.

    Returns
    -------
    uint8 array of shape (40 * points,)
        For each keypoint, 256 bits and its x, y, pyramid level and angle, packed in planes; zeros where
        there are fewer keypoints.

    Examples
    --------
    >>> flat = lookalike.describe(np.zeros((64, 64), np.uint8), "local-features(points=16)")
    >>> flat.shape, bool(flat.any())  # It has no corners.
    ((640,), False)
    """
    return orb.detect(scaled_to(grey(pixels), orb.SIDE), points)
