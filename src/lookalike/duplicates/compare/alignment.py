"""The transforms under which one picture may be a copy of another, and the two on one pixel grid."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ...matching.orientations import SQUARE_TRANSFORMS
from ...matching.refine import refine
from ...matching.transforms import box_transform, corner_distance, footprint, overlap, scale_of, warp
from .fingerprints import WHOLE, Fingerprint
from .resampling import lanczos

_MAX_LAYOUT_BITS, _MIN_INLIERS, _MOST_TURNS = 12, 4, 2
_NEAR = 0.015
"""Two transforms agree if they put the corners within this share of the longer side."""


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
    fitted, boxes = first.match(second, _MIN_INLIERS), list(_box_transforms(first, second))
    reach, distances = _NEAR * max(second.size), np.bitwise_count(first.layouts ^ second.layouts[:, :1])
    near = (
        []
        if fitted is None
        else [each for _, each in boxes if corner_distance(each, fitted.transform, first.size) < reach]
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
        yield Guess(fitted.transform, False)
    for transform in [] if near else inner[:_MOST_TURNS]:
        yield Guess(transform, True)
        yield Guess(transform, False)  # A picture's edge may merge with its frame.


def _box_transforms(first: Fingerprint, second: Fingerprint) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
    """Whole onto whole, and inner box onto inner box, in each orientation."""
    for box, shares in enumerate([(WHOLE, WHOLE), (first.box, second.box)]):
        if box and min(first.box[2:].min(), second.box[2:].min()) == 1:
            return
        one, two = (
            np.rint(share * (each.size * 2)) for share, each in zip(shares, (first, second), strict=True)
        )
        source, target = np.linalg.inv(box_transform(*one)), box_transform(*two)
        for number, turn in enumerate(SQUARE_TRANSFORMS):
            yield (box, number), target @ turn @ source


def aligned(first: np.ndarray, second: np.ndarray, transform: np.ndarray) -> Aligned:
    """Both pictures on the pixel grid of the coarser one."""
    if scale_of(transform) < 1 - 1e-6:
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
    return Aligned(first, warp(second, back, first.shape), valid)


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
    """Refined on RGB pixels, and rounded to whole pixels if it is nearly a plain crop or frame."""
    if scale_of(transform) < 1 - 1e-6:
        return np.linalg.inv(refined(second, first, np.linalg.inv(transform)))
    one, other = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (first, second))
    transform, size = refine(one, other, transform), one.shape[::-1]
    centre, exact = np.array([size[0] / 2, size[1] / 2, 1]), np.rint(transform)
    exact[:, 2] += np.rint((transform - exact) @ centre)
    return exact if corner_distance(exact, transform, size) < 0.4 else transform
