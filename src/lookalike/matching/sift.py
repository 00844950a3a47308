"""The SIFT detector (Lowe, 2004), with RootSIFT descriptors (Arandjelović and Zisserman, 2012) as 128-bit codes.

It survives perspective, blur and a change of light better than `orb.py` and `blobs.py`. Unlike OpenCV's, it does
not double the picture first, and it describes only the keypoints that it keeps.
"""

import functools
import math
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32, uint32

from ..kernels import frozen, summing_kernel
from .features import Features

KEY_BITS = 24
"""A code's first word begins with so many independent bits, the steadiest first, by which it can be filed."""

_LEVELS, _SIGMA = 3, 1.5
_STEP = 2 ** (1 / _LEVELS)
_BLURS = [
    cv2.getGaussianKernel(2 * math.ceil(3 * sigma) + 1, sigma, cv2.CV_32F)
    for sigma in (
        math.sqrt(_SIGMA**2 - 0.25),
        *(_SIGMA * _STEP ** np.arange(_LEVELS + 2) * math.sqrt(_STEP**2 - 1)),
    )
]
_FAINTEST, _MOST_ELONGATED, _BORDER, _SMALLEST_OCTAVE = 0.25, 12.0, 3, 14
_CELL = 20
"""Keypoints compete with those in a cell of so many pixels of their octave."""
_TOLERANCE = 0.01

_SAMPLES, _SPACING = 16, 0.85
"""A patch is so many samples wide, which lie so many of its keypoint's sigmas apart."""
_OFFSETS = (np.arange(_SAMPLES) - (_SAMPLES - 1) / 2) * _SPACING
_POOLING = (
    (1 - np.abs(_OFFSETS / 3 - np.arange(-1.5, 2)[:, None])).clip(0) * np.exp(-(_OFFSETS**2) / 72)
).astype(np.float32)
"""For each of a descriptor's four rows or columns of cells, the weight of each row or column of samples."""
_DIRECTIONS, _AROUND = 36, 10
_BELL = np.exp(-(((np.arange(_AROUND) - (_AROUND - 1) / 2) * _SPACING) ** 2) / 6).astype(np.float32)


class Keypoints(NamedTuple):
    """Positions and lengths are in pixels."""

    points: np.ndarray
    """Complex, shape (n,)."""
    axes: np.ndarray
    """Complex, shape (n,): each one's sigma and direction."""
    is_dark: np.ndarray
    descriptors: np.ndarray
    """RootSIFT, float32 of shape (n, 128). A dark blob's is that of its negative."""


def detect(plane: np.ndarray, count: int) -> tuple[Features, np.ndarray]:
    """At most `count` features of a grey picture, and how far each of their `KEY_BITS` is from flipping."""
    found, projection = keypoints(plane, count), _projection()
    values = found.descriptors @ projection[:-1] + projection[-1]
    values[:, 0] = np.where(found.is_dark, 9, -9)
    codes = np.packbits(values > 0, axis=1).view(">u8").T.astype(np.uint64, order="C")
    side = max(plane.shape)
    return as_features(codes, found.points / side, found.axes / side, side), np.abs(values[:, :KEY_BITS])


def as_features(codes: np.ndarray, points: np.ndarray, axes: np.ndarray, side: float) -> Features:
    return Features(codes, points, axes, np.zeros(len(points), bool), side, _TOLERANCE)


@functools.cache
def _projection() -> np.ndarray:
    """From a descriptor and a 1 to the values whose signs are its code. `scripts/sift_codes.py` writes it."""
    with (files(__package__) / "sift_codes.npy").open("rb") as file:
        return np.load(file).astype(np.float32)


def keypoints(plane: np.ndarray, count: int) -> Keypoints:
    """The strongest, but spread over places and sizes, so that a faint thing among bold ones has its share."""
    octaves = _scale_space(plane)
    blobs = [_blobs(levels) for levels in octaves]
    worth = [_worth(each) * 2 ** (0.75 * number) for number, each in enumerate(blobs)]
    least = np.sort(np.concatenate([[0], *worth]))[-count:][0]
    rows, descriptors = [np.zeros((0, 6))], [np.zeros((0, 128), np.float32)]
    for number, (levels, own, own_worth) in enumerate(zip(octaves, blobs, worth, strict=True)):
        own, own_worth = own[own_worth >= least], own_worth[own_worth >= least]
        sources, angles, described = _describe(levels, frozen(own))
        x, y, level, response = own[sources].T
        zoom = 2**number
        sigma = _SIGMA * _STEP**level * zoom
        rows.append(np.c_[x * zoom + 0.5, y * zoom + 0.5, sigma, angles, response, own_worth[sources]])
        descriptors.append(described)
    table = np.concatenate(rows)
    kept = np.argsort(-table[:, 5], kind="stable")[:count]
    x, y, sigma, angle, response, _ = table[kept].T
    return Keypoints(x + 1j * y, sigma * np.exp(1j * angle), response > 0, np.concatenate(descriptors)[kept])


def _scale_space(plane: np.ndarray) -> list[np.ndarray]:
    """For each octave, its ever more blurred levels."""
    octaves, first = [], cv2.sepFilter2D(plane, cv2.CV_32F, _BLURS[0], _BLURS[0])
    while min(first.shape) >= _SMALLEST_OCTAVE:
        levels = np.empty((_LEVELS + 3, *first.shape), np.float32)
        levels[0] = first
        for level, blur in enumerate(_BLURS[1:]):
            cv2.sepFilter2D(levels[level], -1, blur, blur, levels[level + 1])
        octaves.append(frozen(levels))
        first = levels[_LEVELS, ::2, ::2]
    return octaves


def _worth(blobs: np.ndarray) -> np.ndarray:
    """Each blob's strength, lowered by the stronger ones in its cell."""
    strengths, cells = np.sqrt(np.abs(blobs[:, 3])), (blobs[:, :2] // _CELL) @ [1, 2**16]
    order, ranks = np.lexsort((-strengths, cells)), np.empty(len(blobs))
    ranks[order] = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return strengths * _STEP ** (0.75 * blobs[:, 2]) / (1 + 0.5 * ranks)


@summing_kernel
def _blobs(levels: np.ndarray) -> np.ndarray:
    """(x, y, level, response) of each extremum of the differences of Gaussians that lies on no edge."""
    _, height, width = levels.shape
    found, count = np.empty((height * width // 16 + 1, 4), float32), 0
    rows, peaks = np.empty((3, width), float32), np.zeros(width, np.bool_)
    for level in range(1, _LEVELS + 1):
        for y in range(_BORDER - 2, height - _BORDER):
            above, here, below = rows[(y + 1) % 3], rows[(y + 2) % 3], rows[y % 3]
            more, less = levels[level + 1, y + 1], levels[level, y + 1]
            for x in range(width):
                below[x] = more[x] - less[x]
            if y < _BORDER:
                continue
            # Without branches, this pass uses vector instructions, and leaves few pixels for the next.
            for x in range(width - 2):
                a, b, c, d = above[x], above[x + 1], above[x + 2], here[x]
                e, f, g, h = here[x + 2], below[x], below[x + 1], below[x + 2]
                high, low = (
                    max(a, b, c, d, e, f, g, h, float32(_FAINTEST)),
                    min(a, b, c, d, e, f, g, h, float32(-_FAINTEST)),
                )
                peaks[x + 1] = (here[x + 1] > high) | (here[x + 1] < low)
            for x in range(_BORDER, width - _BORDER):
                if not peaks[x] or count == len(found):
                    continue
                value = here[x]
                finer = levels[level, y, x] - levels[level - 1, y, x]
                coarser = levels[level + 2, y, x] - levels[level + 1, y, x]
                if (value - finer) * value <= 0 or (value - coarser) * value <= 0:
                    continue
                xx, yy = here[x + 1] + here[x - 1] - 2 * value, below[x] + above[x] - 2 * value
                xy = (below[x + 1] - below[x - 1] - above[x + 1] + above[x - 1]) / 4
                determinant = xx * yy - xy * xy
                if (xx + yy) ** 2 * _MOST_ELONGATED >= (_MOST_ELONGATED + 1) ** 2 * determinant:
                    continue
                across, down = (here[x + 1] - here[x - 1]) / 2, (below[x] - above[x]) / 2
                found[count, 0] = x + min(1, max(-1, (xy * down - yy * across) / determinant))
                found[count, 1] = y + min(1, max(-1, (xy * across - xx * down) / determinant))
                found[count, 2] = level + (finer - coarser) / (2 * (finer + coarser - 2 * value))
                found[count, 3] = value
                count += 1
    return found[:count]


@summing_kernel
def _describe(levels: np.ndarray, blobs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each main direction of each blob, at most two: the blob's row, the angle and the descriptor."""
    sources, angles = np.empty(2 * len(blobs), np.int64), np.empty(2 * len(blobs))
    out, count = np.empty((2 * len(blobs), 128), float32), 0
    around, patch = (
        np.empty((_AROUND + 2, _AROUND + 2), float32),
        np.empty((_SAMPLES + 2, _SAMPLES + 2), float32),
    )
    votes, bins, pooled = (
        np.empty(_DIRECTIONS + 8),
        np.empty((8, _SAMPLES), float32),
        np.empty((4, 8 * _SAMPLES), float32),
    )
    for row in range(len(blobs)):
        x, y, level, response = blobs[row, 0], blobs[row, 1], blobs[row, 2], blobs[row, 3]
        plane, step = levels[int(level + 0.5)], _SPACING * _SIGMA * _STEP**level
        sign = float32(-1 if response > 0 else 1)
        _sample(plane, x, y, float32(step), float32(0), sign, around)
        for angle in _directions(around, votes):
            if not np.isnan(angle):
                _sample(
                    plane, x, y, float32(step * math.cos(angle)), float32(step * math.sin(angle)), sign, patch
                )
                _histograms(patch, bins, pooled, out[count])
                sources[count], angles[count] = row, angle
                count += 1
    return sources[:count], angles[:count], out[:count]


@summing_kernel
def _sample(
    plane: np.ndarray, x: float, y: float, dx: float, dy: float, sign: float, out: np.ndarray
) -> None:
    """Fill a square grid around (x, y), whose rows run in steps of (dx, dy). The picture's edges are drawn out."""
    half, one = float32(len(out) - 1) / float32(2), uint32(1)
    right, bottom = float32(plane.shape[1] - 1.01), float32(plane.shape[0] - 1.01)
    for row in range(len(out)):
        for column in range(len(out)):
            u, v = float32(column) - half, float32(row) - half
            at_x = min(right, max(float32(0), x + u * dx - v * dy))
            at_y = min(bottom, max(float32(0), y + u * dy + v * dx))
            left, top = uint32(at_x), uint32(at_y)
            across, down = at_x - float32(left), at_y - float32(top)
            upper = plane[top, left] + across * (plane[top, left + one] - plane[top, left])
            lower = plane[top + one, left] + across * (plane[top + one, left + one] - plane[top + one, left])
            out[row, column] = sign * (upper + down * (lower - upper))


@summing_kernel
def _directions(around: np.ndarray, votes: np.ndarray) -> tuple[float, float]:
    """The angles of the commonest gradient, and of a second that is nearly as common; NaN for none."""
    votes[:] = 0
    for row in range(_AROUND):
        for column in range(_AROUND):
            across = around[row + 1, column + 2] - around[row + 1, column]
            down = around[row + 2, column + 1] - around[row, column + 1]
            # An arctangent to a quarter of a degree, in eighths of a turn.
            ratio = min(abs(across), abs(down)) / (max(abs(across), abs(down)) + 1e-9)
            turn = ratio * (1.3476 - 0.3476 * ratio)
            turn = 2 - turn if abs(down) > abs(across) else turn
            turn = 4 - turn if across < 0 else turn
            place = (8 - turn if down < 0 else turn) * (_DIRECTIONS / 8)
            weight, low = math.sqrt(across * across + down * down) * _BELL[row] * _BELL[column], int(place)
            votes[4 + low % _DIRECTIONS] += weight * (low + 1 - place)
            votes[4 + (low + 1) % _DIRECTIONS] += weight * (place - low)
    for i in range(4):
        votes[i], votes[_DIRECTIONS + 4 + i] = votes[_DIRECTIONS + i], votes[4 + i]
    for i in range(_DIRECTIONS + 2):  # Smoothed, and moved down by three.
        votes[i] = (
            votes[i]
            + votes[i + 6]
            + 3 * (votes[i + 1] + votes[i + 5])
            + 5 * (votes[i + 2] + votes[i + 4])
            + 6 * votes[i + 3]
        )
    best, second, angle, other = 0.0, 0.0, np.nan, np.nan
    for i in range(_DIRECTIONS):
        before, peak, after = votes[i], votes[i + 1], votes[i + 2]
        if peak > before and peak >= after and peak > second:
            second, other = (
                peak,
                (i + (before - after) / (2 * (before + after - 2 * peak))) * 2 * np.pi / _DIRECTIONS,
            )
            if second > best:
                best, second, angle, other = second, best, other, angle
    return angle, other if second > 0.8 * best else np.nan


@summing_kernel
def _histograms(patch: np.ndarray, bins: np.ndarray, pooled: np.ndarray, out: np.ndarray) -> None:
    """The patch's gradients in 4 × 4 cells and 8 directions, as RootSIFT."""
    zero, diagonal, flat = float32(0), float32(2**0.5), bins.ravel()
    pooled[:] = 0
    for row in range(_SAMPLES):
        for i in range(_SAMPLES):
            # A gradient is the sum of its parts along the nearest axis and the nearest diagonal.
            x, y = patch[row + 1, i + 2] - patch[row + 1, i], patch[row + 2, i + 1] - patch[row, i + 1]
            bins[0, i], bins[1, i] = max(zero, x - abs(y)), diagonal * max(zero, min(x, y))
            bins[2, i], bins[3, i] = max(zero, y - abs(x)), diagonal * max(zero, min(-x, y))
            bins[4, i], bins[5, i] = max(zero, -x - abs(y)), diagonal * max(zero, min(-x, -y))
            bins[6, i], bins[7, i] = max(zero, -y - abs(x)), diagonal * max(zero, min(x, -y))
        for cell in range(4):
            weight = _POOLING[cell, row]
            for i in range(8 * _SAMPLES):
                pooled[cell, i] += weight * flat[i]
    squares, total = zero, float32(1e-9)
    for i in range(128):
        value, sums, weights = zero, pooled[i >> 5, (i & 7) * _SAMPLES :], _POOLING[i >> 3 & 3]
        for column in range(_SAMPLES):
            value += sums[column] * weights[column]
        out[i] = value
        squares += value * value
    for i in range(128):
        out[i] = min(out[i], float32(0.2) * math.sqrt(squares))
        total += out[i]
    for i in range(128):
        out[i] = math.sqrt(out[i] / total)
