"""Matching two pictures' local features, and fitting a similarity transform to the matches.

Points are complex numbers x + iy, so a similarity is `factor * point + shift`, with the conjugate of the point
if it mirrors.
"""

from typing import NamedTuple

import numpy as np

from ..kernels import count_ones, frozen, kernel
from .transforms import Match

_MAX_BITS_PER_WORD = 16
_SEEDS, _MIN_INLIERS = 32, 3


class Features(NamedTuple):
    """A picture's n features, from any detector. Lengths are in units of its longer side."""

    codes: np.ndarray
    """Binary descriptors: uint64 of shape (words, n)."""
    points: np.ndarray
    """Complex, shape (n,), from the top left corner."""
    axes: np.ndarray
    """Complex, shape (n,): each patch's size and direction."""
    mirrored: np.ndarray
    """Boolean, shape (n,): whether the code is that of the patch's mirror image."""
    side: float
    """The longer side, in the pixels that transforms are to count."""
    tolerance: float
    """How far the detector may put a point from its true position."""


def match_features(first: Features, second: Features) -> Match | None:
    """The similarity transform that most matches fit, if at least three do. Both must be of one detector."""
    one, other = match_codes(first.codes, second.codes)
    inliers, share, factor, shift, mirrors = _fit(one, other, first[1:4], second[1:4], second.tolerance)
    if not inliers:
        return None
    factor, shift, sign = factor * second.side / first.side, shift * second.side, -1 if mirrors else 1
    rows = [factor.real, -sign * factor.imag, shift.real], [factor.imag, sign * factor.real, shift.imag]
    return Match(np.array([*rows, [0, 0, 1]]), inliers, share)


def match_codes(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of mutual nearest codes, shape (words, n), that differ in at most a quarter of their bits.

    The closest come first. Each picture has fewer than 65,536 codes.
    """
    # A tuple's length is part of its type, so the loop over the words is unrolled.
    keys = np.sort(_mutual_nearest(tuple(frozen(first)), tuple(frozen(second))))
    return keys >> 16 & 0xFFFF, keys & 0xFFFF


def near_codes(first: np.ndarray, second: np.ndarray, bits_per_word: int) -> tuple[np.ndarray, np.ndarray]:
    """As `match_codes`, but every pair within a distance. Geometry can then choose where a pattern repeats."""
    keys = np.sort(_within(tuple(frozen(first)), tuple(frozen(second)), bits_per_word * len(first)))
    return keys >> 16 & 0xFFFF, keys & 0xFFFF


@kernel
def _within(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...], limit: int) -> np.ndarray:
    """Keys like those of `_mutual_nearest`."""
    keys, found = np.empty(len(first[0]) * len(second[0]), np.int64), 0
    code, bits = np.empty(len(first), np.uint64), np.empty(len(second[0]), np.int64)
    for i in range(len(first[0])):
        for word in range(len(first)):
            code[word] = first[word][i]
        for j in range(len(bits)):
            total = np.uint64(0)
            for word in range(len(first)):
                total += count_ones(code[word] ^ second[word][j])
            bits[j] = total
        for j in range(len(bits)):
            if bits[j] <= limit:
                keys[found] = bits[j] << 32 | i << 16 | j
                found += 1
    return keys[:found]


@kernel
def _mutual_nearest(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]) -> np.ndarray:
    """A key for each match: distance << 32 | first index << 16 | second index."""
    count, other_count = len(first[0]), len(second[0])
    nearest, backward = np.empty(count, np.uint32), np.full(other_count, 0xFFFFFFFF, np.uint32)
    code = np.empty(len(first), np.uint64)
    for i in range(count):
        for word in range(len(first)):
            code[word] = first[word][i]
        least = np.uint32(0xFFFFFFFF)
        for j in range(other_count):
            bits = np.uint64(0)
            for word in range(len(first)):
                bits += count_ones(code[word] ^ second[word][j])
            # With the index in the low bits, a minimum needs no branch and uses vector instructions.
            high = np.uint32(bits << np.uint64(16))
            least = min(least, np.uint32(high | np.uint32(j)))
            backward[j] = min(backward[j], np.uint32(high | np.uint32(i)))
        nearest[i] = least
    keys, found = np.empty(count, np.int64), 0
    for i in range(count):
        distance, j = divmod(int(nearest[i]), 1 << 16)
        if distance <= _MAX_BITS_PER_WORD * len(first) and backward[j] & 0xFFFF == i:
            keys[found] = distance << 32 | i << 16 | j
            found += 1
    return keys[:found]


@kernel
def _fit(
    one: np.ndarray,
    other: np.ndarray,
    first: tuple[np.ndarray, ...],
    second: tuple[np.ndarray, ...],
    tolerance: float,
) -> tuple[int, float, complex, complex, bool]:
    """(inliers, their share, factor, shift, whether it mirrors), from each picture's points, axes and mirrored."""
    # A row for each match: its source, its target, and the factor that its axes alone suggest.
    matches, mirrored = np.empty((len(one), 3), np.complex128), np.empty(len(one), np.bool_)
    for row in range(len(one)):
        i, j = one[row], other[row]
        source, axis, mirrored[row] = first[0][i], first[1][i], first[2][i] != second[2][j]
        if mirrored[row]:
            source, axis = source.conjugate(), axis.conjugate()
        matches[row, 0], matches[row, 1], matches[row, 2] = source, second[0][j], second[1][j] / axis
    factor, shift, mirrors = _ransac(matches, mirrored, tolerance)
    fits, eligible = np.zeros(len(one), np.bool_), mirrored == mirrors
    for _ in range(3):
        if _mark_inliers(matches, eligible, factor, shift, tolerance, fits) < _MIN_INLIERS:
            return 0, 0.0, 0j, 0j, False
        factor, shift = _least_squares(matches, fits)
    if factor == 0:  # All the inliers are one point.
        return 0, 0.0, 0j, 0j, False
    sources = np.conj(first[0]) if mirrors else first[0]
    here = _count_inside(sources, second[0], factor, shift)
    there = _count_inside(second[0], sources, 1 / factor, -shift / factor)
    share = min(1.0, fits.sum() / max(1, min(here, there)))
    # One corner is found at several scales, and must count once.
    apart, distinct = (2 * tolerance) ** 2 * max(1.0, _square(factor)), 0
    for i in range(len(matches)):
        for j in range(i if fits[i] else 0):
            fits[i] &= not (fits[j] and _square(matches[i, 1] - matches[j, 1]) < apart)
        distinct += fits[i]
    return distinct, share, factor, shift, mirrors


@kernel
def _ransac(matches: np.ndarray, mirrored: np.ndarray, tolerance: float) -> tuple[complex, complex, bool]:
    """The best of the transforms that two of the closest matches give. All are tried, so it is repeatable."""
    most, best, fits = 0, (0j, 0j, False), np.zeros(len(matches), np.bool_)
    for i in range(min(len(matches), _SEEDS)):
        eligible = mirrored == mirrored[i]
        for j in range(i):
            span = matches[i, 0] - matches[j, 0]
            if eligible[j] and _square(span) > (4 * tolerance) ** 2:
                factor = (matches[i, 1] - matches[j, 1]) / span
                if _is_near(matches[i, 2], factor) and _is_near(matches[j, 2], factor):
                    shift = matches[i, 1] - factor * matches[i, 0]
                    count = _mark_inliers(matches, eligible, factor, shift, tolerance, fits)
                    if count > most:
                        most, best = count, (factor, shift, mirrored[i])
    return best


@kernel
def _mark_inliers(
    matches: np.ndarray,
    eligible: np.ndarray,
    factor: complex,
    shift: complex,
    tolerance: float,
    out: np.ndarray,
) -> int:
    """Mark and count the matches whose points and axes fit the transform."""
    limit, count = tolerance**2 * max(1.0, _square(factor)), 0
    for i in range(len(matches)):
        error = _square(factor * matches[i, 0] + shift - matches[i, 1])
        out[i] = error < limit and eligible[i] and _is_near(matches[i, 2], factor)
        count += out[i]
    return count


@kernel
def _least_squares(matches: np.ndarray, fits: np.ndarray) -> tuple[complex, complex]:
    count, source, target, product, spread = 0, 0j, 0j, 0j, 0.0
    for i in range(len(matches)):
        if fits[i]:
            count, source, target = count + 1, source + matches[i, 0], target + matches[i, 1]
            product += matches[i, 1] * matches[i, 0].conjugate()
            spread += _square(matches[i, 0])
    factor = (product - target * source.conjugate() / count) / max(spread - _square(source) / count, 1e-12)
    return factor, (target - factor * source) / count


@kernel
def _count_inside(points: np.ndarray, others: np.ndarray, factor: complex, shift: complex) -> int:
    """How many points the transform puts inside the bounding box of the others."""
    left, top, right, bottom, count = np.inf, np.inf, -np.inf, -np.inf, 0
    for other in others:
        left, right = min(left, other.real), max(right, other.real)
        top, bottom = min(top, other.imag), max(bottom, other.imag)
    for point in points:
        moved = factor * point + shift
        count += left <= moved.real <= right and top <= moved.imag <= bottom
    return count


@kernel
def _is_near(suggested: complex, factor: complex) -> bool:
    return _square(suggested - factor) < 0.25 * _square(factor)


@kernel
def _square(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag
