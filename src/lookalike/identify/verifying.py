"""Whether a photo shows a candidate. Features say where it would lie, and then the pixels there must agree.

Features alone would take a picture for any other with its frame, logo or caption.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..matching import sift
from ..matching.homography import fit_homography
from ..matching.transforms import Match, box_transform, outline
from .references import Reference, grey_at

SIDE = 1600
"""Photos are decoded at no more than this."""
_AREA, _FEATURES = 800_000, 3000
_NOISE = 0.7
"""In grey levels; fainter detail is not stretched."""
_LEAST_SEEN = 0.15
_RIVALRY = 0.5


class Photo:
    def __init__(self, pixels: np.ndarray) -> None:
        plane = grey_at(pixels, _AREA)
        self.size = plane.shape[::-1]
        self.features, self.margins = sift.detect(plane, _FEATURES)
        self._pyramid = [plane]
        while min(self._pyramid[-1].shape) > 32:
            self._pyramid.append(cv2.pyrDown(self._pyramid[-1]))

    def view(self, transform: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """What lies where the unit square is mapped, as a square of floats; and how much of each pixel is seen."""
        extent = math.sqrt(cv2.contourArea(outline(transform, (1, 1)).astype(np.float32)))
        level = min(len(self._pyramid) - 1, int(math.log2(max(1, extent / (2 * side)))))
        # OpenCV counts from the first pixel's centre, and each halving keeps that pixel in its place.
        matrix = box_transform(*[-0.5 / 2**level] * 2, *[1 / 2**level] * 2) @ transform
        matrix = matrix @ box_transform(*[0.5 / (3 * side)] * 2, *[1 / (3 * side)] * 2)
        plane, flags = self._pyramid[level], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view, seen = (
            cv2.warpPerspective(each, matrix, (3 * side, 3 * side), flags=flags, borderMode=border)
            for each, border in ((plane, cv2.BORDER_REPLICATE), (np.ones_like(plane), cv2.BORDER_CONSTANT))
        )
        view, seen = (
            cv2.resize(each.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
            for each in (view, seen)
        )
        return view, seen


def examine(photo: Photo, reference: Reference, start: np.ndarray) -> Match | None:
    """The best fit near `start`, with its evidence, if there is any."""
    match = fit_homography(reference.features(), photo.features, start, reference.size)
    if match is None:
        return None
    view, seen = photo.view(match.transform @ box_transform(0, 0, *reference.size), len(reference.tiny))
    if seen.mean() < _LEAST_SEEN:
        return None
    # The middle counts most, since frames and margins are what different pictures share.
    window = np.sin(np.pi * (np.arange(len(view)) + 0.5) / len(view)) ** 2
    weights = np.outer(window, window) * seen
    own, other = _detail(reference.tiny.astype(np.float32)), _detail(view)
    energy = math.sqrt(np.sum(weights * own**2) * np.sum(weights * other**2))
    return match._replace(correlation=float(np.sum(weights * own * other) / max(energy, 1e-9)))


def _detail(plane: np.ndarray) -> np.ndarray:
    """Both gradients at an even contrast, so that neither light nor a few bold edges decide."""
    gradients = np.array([cv2.Sobel(plane, -1, 1, 0, scale=1 / 8), cv2.Sobel(plane, -1, 0, 1, scale=1 / 8)])
    # Level and upright lines, such as a frame's or the horizon, are in too many pictures to prove anything.
    gradients -= [cv2.blur(gradients[0], (1, 7)), cv2.blur(gradients[1], (7, 1))]
    power = cv2.GaussianBlur(np.sum(gradients**2, axis=0), (0, 0), 2)
    return gradients / np.sqrt(power + _NOISE**2)


def is_proof(match: Match) -> bool:
    """The fewer features fit, the better the pixels must agree."""
    return match.correlation >= 0.28 + 3 / match.inliers


def winners(outlines: Sequence[np.ndarray]) -> list[int]:
    """The places of those that do not lie where an earlier one does."""
    corners, kept = [each.astype(np.float32) for each in outlines], list[int]()
    for place, own in enumerate(corners):
        if not any(_are_rivals(own, corners[other]) for other in kept):
            kept.append(place)
    return kept


def _are_rivals(one: np.ndarray, other: np.ndarray) -> bool:
    """A small picture in front of a large one, or inside it, is no rival."""
    # Enlarged a little, as OpenCV may find no intersection where edges coincide.
    shared = cv2.intersectConvexConvex(one, other + 1e-3 * (other - other.mean(axis=0)))[0]
    return shared > _RIVALRY * max(cv2.contourArea(one), cv2.contourArea(other))
