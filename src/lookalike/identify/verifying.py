"""Whether a photo shows a candidate. Features say where it would lie, and then the pixels there must agree.

Features alone would take a picture for any other with its frame, logo or caption.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..matching import sift
from ..matching.homography import fit_homography, is_plausible
from ..matching.transforms import Match, box_transform, outline
from .references import Reference, grey_at

SIDE = 1600
"""Photos are decoded at no more than this."""
_AREA, _FEATURES = 800_000, 3000
_NOISE = 0.7
"""In grey levels; fainter detail is not stretched."""
_LEAST_SEEN = 0.15
_WORTH_ALIGNING, _WELL_ALIGNED = 10, 0.8
_SHARED_AREA, _SHARED_EVIDENCE = 0.6, 0.2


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
    to_picture, tiny = box_transform(0, 0, *reference.size), reference.tiny.astype(np.float32)
    view, seen = photo.view(match.transform @ to_picture, len(tiny))
    if seen.mean() < _LEAST_SEEN:
        return None
    match = match._replace(correlation=_correlation(tiny, view, seen))
    # A few features place a picture only roughly.
    if match.inliers >= _WORTH_ALIGNING and match.correlation < _WELL_ALIGNED:
        transform = match.transform @ to_picture @ _alignment(tiny, view) @ np.linalg.inv(to_picture)
        if is_plausible(transform, reference.size):
            view, seen = photo.view(transform @ to_picture, len(tiny))
            if (correlation := _correlation(tiny, view, seen)) > match.correlation:
                return match._replace(transform=transform, correlation=correlation)
    return match


def _alignment(tiny: np.ndarray, view: np.ndarray) -> np.ndarray:
    """The homography of the unit square that best lays the one on the other, by ECC (Evangelidis and Psarakis)."""
    details = [each - cv2.GaussianBlur(each, (0, 0), 4) for each in (tiny, view)]
    own, other = (each / np.sqrt(cv2.GaussianBlur(each**2, (0, 0), 4) + _NOISE**2) for each in details)
    matrix, to_pixels = np.eye(3, dtype=np.float32), box_transform(-0.5, -0.5, *tiny.shape)
    try:
        cv2.findTransformECC(own, other, matrix, cv2.MOTION_HOMOGRAPHY, (cv2.TERM_CRITERIA_COUNT, 12, 0))
    except cv2.error:  # They are not alike.
        return np.eye(3)
    return np.linalg.inv(to_pixels) @ matrix @ to_pixels


def _correlation(tiny: np.ndarray, view: np.ndarray, seen: np.ndarray) -> float:
    """The middle counts most, since frames and margins are what different pictures share."""
    window = np.sin(np.pi * (np.arange(len(view)) + 0.5) / len(view)) ** 2
    weights, own, other = np.outer(window, window) * seen, _detail(tiny), _detail(view)
    energy = math.sqrt(np.sum(weights * own**2) * np.sum(weights * other**2))
    return float(np.sum(weights * own * other) / max(energy, 1e-9))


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


def winners(found: Sequence[tuple[Match, np.ndarray]]) -> list[int]:
    """The places of those (match, outline) that do not lie where an earlier one does."""
    kept: list[int] = []
    for place, own in enumerate(found):
        if not any(_are_rivals(*own, *found[other]) for other in kept):
            kept.append(place)
    return kept


def _are_rivals(one: Match, corners: np.ndarray, other: Match, other_corners: np.ndarray) -> bool:
    """A picture in front of another is no rival, since the hidden one has no evidence there."""
    own, others = corners.astype(np.float32), other_corners.astype(np.float32)
    # Enlarged a little, as OpenCV may find no intersection where edges coincide.
    shared = cv2.intersectConvexConvex(own, others + 1e-3 * (others - others.mean(axis=0)))[0]
    if shared > _SHARED_AREA * max(cv2.contourArea(own), cv2.contourArea(others)):
        return True
    for_one, for_other = _inliers_within(one, others), _inliers_within(other, own)
    # A chance fit to a corner covers a small share of the true picture's evidence, but more than it has itself.
    enough = min(_SHARED_EVIDENCE * other.inliers, one.inliers)
    return for_one > _SHARED_EVIDENCE * one.inliers and for_other > enough


def _inliers_within(match: Match, corners: np.ndarray) -> int:
    return sum(cv2.pointPolygonTest(corners, point, False) > 0 for point in match.points)
