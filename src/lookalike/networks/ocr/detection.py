"""Finding lines of text: in the whole picture at half the scale, then at full scale where that leaves doubt.

The detector is a DBNet. It gives each pixel's probability of lying in a line's kernel, the line shrunk on all sides.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from .models import detector, run

_SHORT_SIDE = 736, 1536
_MAX_ENLARGEMENT, _MAX_PIXELS = 3, 32_000_000
"""Full scale brings the shorter side into that range, within these limits."""
_STRIDE = 32
_STRIP, _OVERLAP = 1_200_000, 64
"""More pixels than this go through the detector in strips, as it needs about 300 bytes for each."""
_KERNEL, _HINT = 0.3, 0.03
"""The probabilities that make a kernel, and that call for a second look."""
_LINE, _PLAIN = 0.5, 0.75
"""The mean probability of a kernel that counts, at full and at half scale."""
_PLAIN_THICKNESS, _LARGE = 6, 25
"""Of a kernel at half scale. A large one gains nothing from full scale."""
_MARGIN = 48, 16
"""Pixels at half scale, across and down, that are looked at again around a hint."""
_BLANK, _INK = 8, 64
"""Differences in grey within 5 pixels."""
_EDGE, _ROUNDS = 4, 3
"""A line so near a window's edge may go on beyond it; windows are tried so many times."""
_UNCLIP = 1.4

_Window = tuple[int, int, int, int]
"""Left, top, right and bottom."""


class _Kernel(NamedTuple):
    centre: tuple[float, float]
    size: tuple[float, float]
    angle: float
    score: float

    def corners(self) -> np.ndarray:
        """Those of its line."""
        width, height = self.size
        grown = _UNCLIP * width * height / (width + height)
        return cv2.boxPoints((self.centre, (width + grown, height + grown), self.angle)) + 0.5


def find_lines(pixels: np.ndarray, read: Callable[[np.ndarray, bool], bool]) -> None:
    """Call `read` with each line's four corners, clockwise, and with whether it could be looked at more closely.

    It returns whether it has kept the line. If not, that place may be offered again.
    """
    size = np.array(pixels.shape[1::-1])
    short = min(max(size.min(), _SHORT_SIDE[0]), _SHORT_SIDE[1])
    scale = min(short / size.min(), _MAX_ENLARGEMENT, math.sqrt(_MAX_PIXELS / size.prod()))
    coarse = np.maximum(np.round(size * scale / 2 / _STRIDE), 1).astype(int) * _STRIDE
    small = _resized(pixels, coarse)
    probabilities = _probabilities(small)
    settled = np.zeros(probabilities.shape, np.uint8)
    for kernel in _kernels(probabilities):
        is_small = min(kernel.size) < _LARGE
        is_plain = kernel.score >= (_PLAIN if is_small else _LINE) and min(kernel.size) >= _PLAIN_THICKNESS
        if is_plain and read(kernel.corners() * size / coarse, is_small):
            cv2.fillConvexPoly(settled, kernel.corners().astype(np.int32), 1)
    hints = (_hints(small, probabilities) & (settled == 0)).view(np.uint8)
    if hints.any():
        for line in _lines_near(hints, settled, _resized(pixels, 2 * coarse)):
            read(line * size / coarse, False)


def _hints(pixels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Where there may be small text."""
    contrast = cv2.morphologyEx(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, np.ones((5, 5)))
    faint, ink, square = probabilities > _HINT, contrast >= _INK, np.ones((_LARGE, _LARGE))
    # Lacking text, the detector takes the subject for a huge letter. Fine print looks the same, but is all ink.
    huge = cv2.dilate(cv2.erode(faint.view(np.uint8), square, iterations=2), square, iterations=3)
    all_ink = cv2.blur(ink.astype(np.float32), square.shape) > 0.8
    # On a blank ground it sees faint lines, and may miss a lone small word.
    _, marks, boxes, _ = cv2.connectedComponentsWithStats((contrast >= _BLANK).view(np.uint8))
    _, _, width, height, area = boxes.T
    is_word = (height >= 6) & (height <= 16) & (width > height) & (area > 0.6 * width * height)
    return (marks > 0) & (faint & ((huge == 0) | all_ink) | is_word[marks] & ink)


def _lines_near(hints: np.ndarray, settled: np.ndarray, fine: np.ndarray) -> list[np.ndarray]:
    """The lines in windows around the hints. All but `fine` are at half scale."""

    @functools.cache
    def lines_in(left: int, top: int, right: int, bottom: int) -> list[np.ndarray]:
        kernels = _kernels(_probabilities(fine[2 * top : 2 * bottom, 2 * left : 2 * right]))
        lines = (kernel.corners() / 2 + (left, top) for kernel in kernels if kernel.score >= _LINE)
        middles = ((line, line.mean(axis=0).astype(int)) for line in lines)
        return [line for line, (x, y) in middles if not settled[min(y, bottom - 1), min(x, right - 1)]]

    margin = np.ones((2 * _MARGIN[1] + 1, 2 * _MARGIN[0] + 1))
    for growth in range(1, _ROUNDS + 1):
        found = [(line, each) for each in _windows(cv2.dilate(hints, margin)) for line in lines_in(*each)]
        for line, window in found:
            if _is_cut_off(line, window, hints.shape):
                longer = line + growth * (line - line.mean(axis=0))
                cv2.fillConvexPoly(hints, longer.astype(np.int32), 1)
    return [line for line, _ in found]


def _is_cut_off(line: np.ndarray, window: _Window, shape: tuple[int, ...]) -> bool:
    thickness, length = sorted(np.hypot(*(line[[1, 3]] - line[0]).T))
    gaps = np.r_[line.min(axis=0) - window[:2], window[2:] - line.max(axis=0)]
    is_inner = np.not_equal(window, (0, 0, *shape[::-1]))
    return thickness < min(length / 2, 2 * _LARGE) and bool((gaps[is_inner] < _EDGE).any())


def _resized(pixels: np.ndarray, size: np.ndarray) -> np.ndarray:
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(pixels, size.tolist())


def _windows(mask: np.ndarray) -> list[_Window]:
    """Rectangles that cover the mask and do not touch, on a grid of half the stride."""
    cell = _STRIDE // 2
    grid = mask.reshape(len(mask) // cell, cell, -1, cell).max(axis=(1, 3))
    while True:
        boxes = cv2.connectedComponentsWithStats(grid)[2][1:].tolist()
        if all(width * height == area for _, _, width, height, area in boxes):
            return [(cell * x, cell * y, cell * (x + w), cell * (y + h)) for x, y, w, h, _ in boxes]
        for x, y, width, height, _ in boxes:
            grid[y : y + height, x : x + width] = 1


def _probabilities(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    if width > 4 * height:
        return np.hstack(
            [run(detector(), pixels[:, wide])[0][:, own] for wide, own in _strips(width, height)]
        )
    return np.vstack([run(detector(), pixels[high])[0][own] for high, own in _strips(height, width)])


def _strips(length: int, breadth: int) -> Iterator[tuple[slice, slice]]:
    """Each strip with its overlap, and the part of that which is its own."""
    step = _STRIDE * math.ceil(length / _STRIDE / math.ceil(length * breadth / _STRIP))
    for start in range(0, length, step):
        first = max(0, start - _OVERLAP)
        yield slice(first, start + step + _OVERLAP), slice(start - first, start - first + step)


def _kernels(probabilities: np.ndarray) -> Iterator[_Kernel]:
    mask = (probabilities > _KERNEL).view(np.uint8)
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (width, height), angle = cv2.minAreaRect(contour)
        if min(width, height) >= 2:
            left, top, across, down = cv2.boundingRect(contour)
            inside = np.zeros((down, across), np.uint8)
            cv2.fillPoly(inside, [contour], 1, offset=(-left, -top))
            score = cv2.mean(probabilities[top : top + down, left : left + across], inside)[0]
            yield _Kernel((x, y), (width + 1, height + 1), angle, score)
