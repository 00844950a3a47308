"""Local features, and the test of whether two pictures' features agree in their geometry.

A place is a complex number x + iy, in units of the picture's longer side, so it holds at any size. One picture
lies in another at `factor * place + shift`: the factor's length scales it, and its angle turns it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ..errors import require
from ..kernels import count_ones, frozen, kernel
from .planes import grey, scaled_to
from .registry import descriptor

FEATURE_BYTES = 40
_SIDE, _MARGIN, _PATCH, _LEVELS, _STEP = 384, 12, 27, 7, 2 ** (1 / 3)
_CELLS, _SURPLUS = 8, 3
_MAX_BITS = 64
"""Of 256, how many may differ between two views of one point."""
_SEEDS = 32
_REACH = 2.5 / _SIDE


class Match(NamedTuple):
    inliers: int
    """At how many distinct places the features agree."""
    share: float
    """Of the features where the pictures overlap, the share that agree. A common watermark gives little."""
    factor: complex
    shift: complex


@kernel
def _unpack(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Four rows of 64 bits; rows of x, y, level + 1 and angle; and how many of the columns are in use."""
    capacity = len(vector) // FEATURE_BYTES
    poses = vector[32 * capacity :].view(np.uint16).reshape(4, capacity)
    return (
        vector[: 32 * capacity].view(np.uint64).reshape(4, capacity),
        poses,
        int(np.count_nonzero(poses[2])),
    )


@kernel
def _mutual_nearest(bits: np.ndarray, count: int, others: np.ndarray, other_count: int) -> np.ndarray:
    """Pairs of features that are each other's nearest, the closest first: bits << 32 | one << 16 | other."""
    nearest, backward = np.empty(count, np.uint32), np.full(other_count, 0xFFFFFFFF, np.uint32)
    first, second, third, fourth = others[0], others[1], others[2], others[3]
    for i in range(count):
        a, b, c, d = bits[0, i], bits[1, i], bits[2, i], bits[3, i]
        least = np.uint32(0xFFFFFFFF)
        for j in range(other_count):
            gap = (
                count_ones(a ^ first[j])
                + count_ones(b ^ second[j])
                + count_ones(c ^ third[j])
                + count_ones(d ^ fourth[j])
            )
            # With the number in the low bits, a minimum needs no branch and uses vector instructions.
            high = np.uint32(gap << np.uint64(16))
            least = min(least, np.uint32(high | np.uint32(j)))
            backward[j] = min(backward[j], np.uint32(high | np.uint32(i)))
        nearest[i] = least
    pairs, found = np.empty(count, np.int64), 0
    for i in range(count):
        gap, j = divmod(int(nearest[i]), 1 << 16)
        if gap <= _MAX_BITS and backward[j] & 0xFFFF == i:
            pairs[found] = gap << 32 | i << 16 | j
            found += 1
    return np.sort(pairs[:found])


@kernel
def _square(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@kernel
def _agreeing(table: np.ndarray, factor: complex, shift: complex, agree: np.ndarray) -> int:
    """Mark the pairs whose places, sizes and angles fit the transform."""
    reach, size, count = _REACH**2 * max(1.0, _square(factor)), _square(factor), 0
    for i in range(len(table)):
        source, target, hint = table[i, 0], table[i, 1], table[i, 2]
        agree[i] = _square(factor * source + shift - target) < reach and _square(hint - factor) < 0.25 * size
        count += agree[i]
    return count


@kernel
def _fit(table: np.ndarray, agree: np.ndarray) -> tuple[complex, complex]:
    """The least-squares transform of the marked pairs."""
    count, source, target, product, spread = 0, 0j, 0j, 0j, 0.0
    for i in range(len(table)):
        if agree[i]:
            count, source, target = count + 1, source + table[i, 0], target + table[i, 1]
            product += table[i, 1] * table[i, 0].conjugate()
            spread += _square(table[i, 0])
    factor = (product - target * source.conjugate() / count) / max(spread - _square(source) / count, 1e-12)
    return factor, (target - factor * source) / count


@kernel
def _within(poses: np.ndarray, others: np.ndarray, factor: complex, shift: complex) -> int:
    """How many features the transform puts inside the box around the other picture's."""
    left, right, top, bottom, count = others[0].min(), others[0].max(), others[1].min(), others[1].max(), 0
    for i in range(poses.shape[1]):
        place = factor * complex(poses[0, i], poses[1, i]) + 65535 * shift
        count += left <= place.real <= right and top <= place.imag <= bottom
    return count


@kernel
def _match(vector: np.ndarray, other: np.ndarray) -> tuple[int, float, complex, complex]:
    bits, poses, count = _unpack(vector)
    other_bits, other_poses, other_count = _unpack(other)
    pairs = _mutual_nearest(bits, count, other_bits, other_count)
    # For each pair: its two places, and the factor that its sizes and angles alone suggest.
    table = np.empty((len(pairs), 3), np.complex128)
    for row in range(len(pairs)):
        i, j = pairs[row] >> 16 & 0xFFFF, pairs[row] & 0xFFFF
        table[row, 0] = complex(poses[0, i], poses[1, i]) / 65535
        table[row, 1] = complex(other_poses[0, j], other_poses[1, j]) / 65535
        levels, turn = float(other_poses[2, j]) - poses[2, i], float(other_poses[3, j]) - poses[3, i]
        table[row, 2] = np.exp(complex(levels * np.log(_STEP), turn * np.pi / 180))
    # RANSAC without chance: every two of the closest pairs that suggest what they jointly imply are tried.
    most, factor, shift = 0, 0j, 0j
    agree = np.zeros(len(pairs), np.bool_)
    for i in range(min(len(pairs), _SEEDS)):
        for j in range(i):
            span = table[i, 0] - table[j, 0]
            if _square(span) > (4 * _REACH) ** 2:
                tried = (table[i, 1] - table[j, 1]) / span
                if max(_square(table[i, 2] - tried), _square(table[j, 2] - tried)) < 0.25 * _square(tried):
                    moved = table[i, 1] - tried * table[i, 0]
                    agreed = _agreeing(table, tried, moved, agree)
                    if agreed > most:
                        most, factor, shift = agreed, tried, moved
    for _ in range(3):
        if most < 3 or _agreeing(table, factor, shift, agree) < 3:
            return 0, 0.0, 0j, 0j
        factor, shift = _fit(table, agree)
    here = _within(poses[:, :count], other_poses[:, :other_count], factor, shift)
    there = _within(other_poses[:, :other_count], poses[:, :count], 1 / factor, -shift / factor)
    share = min(1.0, agree.sum() / max(1, min(here, there)))
    # One corner is found on several levels, and must count once.
    apart, distinct = (2 * _REACH) ** 2 * max(1.0, _square(factor)), 0
    for i in range(len(table)):
        for j in range(i if agree[i] else 0):
            agree[i] &= not (agree[j] and _square(table[i, 1] - table[j, 1]) < apart)
        distinct += agree[i]
    return distinct, share, factor, shift


def match(vector: np.ndarray, other: np.ndarray) -> Match:
    """Where the first picture lies in the second, from their `local-features`."""
    return Match(*_match(frozen(vector), frozen(other)))


def corners(shape: tuple[int, ...]) -> np.ndarray:
    """The places of the corners of a picture with this array shape."""
    height, width = shape[:2]
    return np.array([0, width, complex(width, height), complex(0, height)]) / max(height, width)


def _disagreement(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """1 where no features agree, a half where 10 do, and 0 for the very same features."""
    for place, row in enumerate(matrix):
        out[place] = 0 if np.array_equal(query, row) else 10 / (10 + _match(query, row)[0])


@descriptor(
    "local-features",
    size=lambda points: FEATURE_BYTES * points,
    dtype="uint8",
    distance=_disagreement,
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
    return features_of(grey(pixels), points)


def features_of(plane: np.ndarray, points: int, halvings: int = 0) -> np.ndarray:
    """The features of a grey picture. Each of `halvings` suits it to being half as large in the other."""
    side = _SIDE >> halvings
    plane = scaled_to(plane, side)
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
        places = ((centres - _MARGIN) / side).clip(0, 1)
        kept = _spread(places, levels, strengths)[:points]
        words[:, : len(kept)] = bits[kept].view(np.uint64).T
        poses[:, : len(kept)] = np.rint(
            [*(places[kept].T * 65535), levels[kept] + 1 + 3 * halvings, angles[kept]]
        )
    return np.concatenate([words.view(np.uint8).ravel(), poses.view(np.uint8).ravel()])


def _spread(places: np.ndarray, levels: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """The strongest of each level's every grid cell, then the second strongest, and so on."""
    across = _CELLS / _STEP ** levels[:, None]
    cells = np.floor(places * across) @ [1, _CELLS + 1] + levels * (_CELLS + 1) ** 2
    order = np.lexsort((-strengths, cells))
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return order[np.lexsort((-strengths[order], ranks))]
