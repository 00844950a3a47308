"""How one picture lies on another.

A transform is a 3 × 3 matrix that takes a point of the first picture, in pixels from its corner, to the second.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ...images import shrink
from .features import TURNS
from .fingerprints import WHOLE, Fingerprint
from .resampling import lanczos

_MAX_BITS, _MAX_LAYOUT_BITS = 16, 12
_MOST_MATCHES, _MIN_INLIERS, _MOST_TURNS = 48, 4, 2
_FOLLOWED_SIDE = 384
_REACH = 0.015
"""How far, in units of the longer side, a feature may be from where the transform puts it."""


class Guess(NamedTuple):
    transform: np.ndarray
    exact: bool
    """Whether it lays corners on corners, and so needs no refining."""


class Aligned(NamedTuple):
    """Two pictures on the pixels of one of them."""

    first: np.ndarray
    second: np.ndarray
    valid: np.ndarray
    """255 where both have pixels."""


def guesses(first: Fingerprint, second: Fingerprint) -> Iterator[Guess]:
    """The transforms that are worth trying, the likeliest first."""
    fitted, boxes = fit_features(first, second), list(_box_transforms(first, second))
    reach, distances = _REACH * max(second.size), np.bitwise_count(first.layouts ^ second.layouts[:, :1])
    near = (
        []
        if fitted is None
        else [each for _, each in boxes if greatest_gap(each, fitted, first.size) < reach]
    )
    yield from (Guess(transform, True) for transform in near)
    alike = sorted(
        (each for each in boxes if distances[each[0]] <= _MAX_LAYOUT_BITS),
        key=lambda each: distances[each[0]],
    )
    whole, inner = ([transform for (box, _), transform in alike if box == which] for which in (0, 1))
    # Rows that repeat, as on a form, can mislead the features.
    yield from (Guess(transform, True) for transform in whole[: 1 if near else _MOST_TURNS])
    if fitted is not None:
        yield Guess(fitted, False)
    for transform in [] if near else inner[:_MOST_TURNS]:
        yield Guess(transform, True)
        yield Guess(transform, False)  # A picture's edge may merge with its frame.


def _box_transforms(first: Fingerprint, second: Fingerprint) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
    """Whole onto whole, and inner box onto inner box, in each turn."""
    for box, shares in enumerate([(WHOLE, WHOLE), (first.box, second.box)]):
        if box and min(first.box[2:].min(), second.box[2:].min()) == 1:
            return
        one, two = (
            np.rint(share * (each.size * 2)) for share, each in zip(shares, (first, second), strict=True)
        )
        source, target = np.linalg.inv(box_onto(*one)), box_onto(*two)
        for number, turn in enumerate(TURNS):
            yield (box, number), target @ turn @ source


def greatest_gap(transform: np.ndarray, other: np.ndarray, size: tuple[int, ...]) -> float:
    """How far apart, at most, two transforms put a corner of a picture of this size."""
    return float(
        np.abs((transform - other) @ [[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1] * 4]).max()
    )


def box_onto(x: float, y: float, width: float, height: float) -> np.ndarray:
    """The transform from the unit square onto a box."""
    return np.array([[width, 0, x], [0, height, y], [0, 0, 1]], float)


def poses(features: np.ndarray, mirrored: np.ndarray | bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Places and axes as complex numbers; where `mirrored`, those in the picture turned upside down."""
    place, axis = (features[name].astype(np.float32).view(np.complex64)[:, 0] for name in ("place", "axis"))
    return np.where(mirrored, place.conj(), place), np.where(mirrored, axis.conj(), axis)


def fit_features(
    first: Fingerprint, second: Fingerprint, min_inliers: int = _MIN_INLIERS
) -> np.ndarray | None:
    """The similarity transform that most of the matching features agree on."""
    if min(len(first.features), len(second.features)) < min_inliers:
        return None
    table = np.bitwise_count(first.features["code"][:, None] ^ second.features["code"])
    distances = table.min(axis=1)
    rows = np.argsort(distances, kind="stable")[: min(_MOST_MATCHES, np.sum(distances <= _MAX_BITS))]
    if len(rows) < min_inliers:
        return None
    one, two = first.features[rows], second.features[table[rows].argmin(axis=1)]
    mirrored = one["mirrored"] != two["mirrored"]
    (sources, axes), (targets, other_axes) = poses(one, mirrored), poses(two)
    # Each match alone gives a rough transform, whose error grows with the distance from it.
    factors, spans = other_axes / axes, targets - targets[:, None]
    misses = np.abs(factors[:, None] * (sources - sources[:, None]) - spans)
    agreeing = (misses < _REACH + 0.15 * np.abs(spans)) & (mirrored == mirrored[:, None])
    agreeing &= np.abs(factors / factors[:, None] - 1) < 0.3
    seed = agreeing.sum(axis=1).argmax()
    inliers = agreeing[seed]
    for reach in (3 * _REACH, _REACH, _REACH):
        if len(np.unique(targets[inliers])) < min_inliers:
            return None
        source, target = sources[inliers] - sources[inliers].mean(), targets[inliers]
        factor = np.vdot(source, target) / max(np.vdot(source, source).real, 1e-9)
        shift = (target - factor * sources[inliers]).mean()
        inliers = (np.abs(factor * sources + shift - targets) < reach) & (mirrored == mirrored[seed])
    if not 0.1 < abs(factor) < 10:
        return None
    moved = np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]]
    )
    flip = np.diag([1, -1 if mirrored[seed] else 1, 1])
    return _from_centre(second.size) @ moved @ flip @ np.linalg.inv(_from_centre(first.size))


def _from_centre(size: tuple[int, int]) -> np.ndarray:
    return box_onto(size[0] / 2, size[1] / 2, max(size), max(size))


def zoom_of(transform: np.ndarray) -> float:
    return math.sqrt(abs(transform[0, 0] * transform[1, 1] - transform[0, 1] * transform[1, 0]))


def overlap(first: tuple[int, int], second: tuple[int, int], transform: np.ndarray) -> tuple[float, float]:
    """The share of each picture, of these sizes, that the other covers."""
    square = np.array([[0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 1]])
    moved = (np.linalg.inv(box_onto(0, 0, *second)) @ transform @ box_onto(0, 0, *first) @ square)[:2].T
    outlines = [np.ascontiguousarray(each, np.float32) for each in (moved, square[:2].T)]
    # Enlarged a little, as OpenCV may find no intersection where edges coincide.
    shared = cv2.intersectConvexConvex(outlines[0], (outlines[1] - 0.5) * 1.00002 + 0.5)[0]
    return shared / cv2.contourArea(outlines[0]), shared


def warp(image: np.ndarray, transform: np.ndarray, shape: tuple[int, ...], border: int) -> np.ndarray:
    """OpenCV counts from the first pixel's centre, not from its corner."""
    matrix = transform[:2].copy()
    matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    if image.shape[:2] == shape[:2] and np.abs(matrix - np.eye(2, 3)).max() < 1e-6:
        return image
    return cv2.warpAffine(image, matrix, (shape[1], shape[0]), flags=cv2.INTER_LINEAR, borderMode=border)


def footprint(source: tuple[int, ...], target: tuple[int, ...], transform: np.ndarray) -> np.ndarray:
    """255 for the pixels of a picture with the shape `target` that one with the shape `source` covers."""
    covered = warp(np.full(source[:2], 255, np.uint8), transform, target, cv2.BORDER_CONSTANT)
    return cv2.threshold(covered, 127, 255, cv2.THRESH_BINARY)[1]


def aligned(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> Aligned:
    """On the pixels of the coarser picture."""
    if zoom_of(transform) < 1 - 1e-6:
        two, one, valid = aligned(second, first, np.linalg.inv(transform))
        return Aligned(one, two, valid)
    stretch = np.hypot(*transform[:2, :2].T)
    size = np.maximum(np.rint(second.shape[1::-1] / stretch), 1).astype(int)
    back = np.linalg.inv(np.diag([*(size / second.shape[1::-1]), 1]) @ transform)
    if tuple(size) != second.shape[1::-1]:
        second = _reduced_like(first, second, size.tolist(), back)
    valid = footprint(second.shape, first.shape, back)
    if min(valid.shape) > 40 and min(overlap(first.shape[1::-1], tuple(size), np.linalg.inv(back))) < 0.999:
        # The outermost pixels mix with a frame, or with nothing.
        valid = cv2.erode(valid, np.ones((11, 11), np.uint8), borderValue=0)
    return Aligned(first, warp(second, back, first.shape, cv2.BORDER_REPLICATE), valid)


def _reduced_like(model: np.ndarray, image: np.ndarray, size: list[int], onto: np.ndarray) -> np.ndarray:
    """By Lanczos's filter, or one that is clearly closer to the model, so that only a codec's noise is left."""
    averaged = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    # Codecs blur colour, so only the grey needs the costly filter.
    sharp = lanczos(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), *size)
    lift = cv2.subtract(sharp, cv2.cvtColor(averaged, cv2.COLOR_RGB2GRAY), dtype=cv2.CV_16S)
    best = cv2.add(averaged, cv2.merge([lift] * 3), dtype=cv2.CV_8U)
    if best.shape != model.shape or np.abs(onto - np.eye(3)).max() > 1e-6:
        return best
    filters = cv2.INTER_LINEAR, cv2.INTER_NEAREST_EXACT
    others = [averaged, *(cv2.resize(image, size, interpolation=each) for each in filters)]
    rival = min(others, key=lambda each: cv2.norm(each, model))
    return rival if cv2.norm(rival, model) < 0.8 * cv2.norm(best, model) else best


def refined(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Corrected to a fraction of a pixel, by following the pictures' corners (Lucas and Kanade)."""
    if zoom_of(transform) < 1 - 1e-6:
        return np.linalg.inv(refined(second, first, np.linalg.inv(transform)))
    planes = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (first, second)]
    if max(first.shape) > 2 * _FOLLOWED_SIDE:
        small = shrink(planes[0], _FOLLOWED_SIDE)
        grow = box_onto(0, 0, first.shape[1] / small.shape[1], first.shape[0] / small.shape[0])
        transform = _followed(small, planes[1], transform @ grow) @ np.linalg.inv(grow)
    return _snapped(_followed(planes[0], planes[1], transform), first.shape[1::-1])


def _followed(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> np.ndarray:
    if zoom_of(transform) > 1.2:
        second = cv2.GaussianBlur(second, (0, 0), 0.4 * zoom_of(transform))
    back = np.linalg.inv(transform)
    two, valid = (
        warp(second, back, first.shape, cv2.BORDER_REPLICATE),
        footprint(second.shape, first.shape, back),
    )
    x, y, width, height = cv2.boundingRect(valid)
    if min(width, height) < 24:
        return transform
    # Without their broad shading, which a tone curve changes.
    one, two = (cv2.addWeighted(each, 1, cv2.blur(each, (15, 15)), -1, 128) for each in (first, two))
    steps = np.linspace(0.08, 0.92, 7)
    points = (
        np.stack(np.meshgrid(x + width * steps, y + height * steps), -1).reshape(-1, 2).astype(np.float32)
    )
    window = (min(max(15, min(width, height) // 12), 63),) * 2
    found, followed, _ = cv2.calcOpticalFlowPyrLK(one, two, points, points.copy(), winSize=window, maxLevel=1)
    kept = followed.ravel() > 0
    if kept.sum() < 4:
        return transform
    matrix, _ = cv2.estimateAffinePartial2D(points[kept] + 0.5, found[kept] + 0.5, ransacReprojThreshold=0.6)
    if matrix is None or not 0.9 < zoom_of(matrix) < 1.1:
        return transform
    return transform @ np.vstack([matrix, [0, 0, 1]])


def _snapped(transform: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Whole pixels onto whole pixels, as a plain crop or frame lays them, if that is what it nearly does."""
    centre, exact = np.array([size[0] / 2, size[1] / 2, 1]), np.rint(transform)
    exact[:, 2] += np.rint((transform - exact) @ centre)
    return exact if greatest_gap(exact, transform, size) < 0.4 else transform
