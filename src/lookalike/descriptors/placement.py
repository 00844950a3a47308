"""Whether one picture is a crop or a turned copy of another, and where it lies, judged by their pixels.

It needs no corners and is several times as quick as local features, but knows only quarter turns and unchanged
colours. Windows of every size are compared by the mean colours of a few cells, and the best is aligned exactly.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32, uint32

from ..kernels import frozen, summing_kernel
from .planes import grey
from .registry import Box

_COARSE, _FINE = 4, 8
"""Cells along a window's side: while all windows are tried, and while the best are moved."""
_SMALLEST, _LADDER, _STRIDE = 0.17, 0.87, 1 / 8
"""Windows shrink by the ladder's factor to this share of the largest, and move by this share of their size."""
_STARTS, _ALIGNED = 24, 3
_NOISE = 3.0
"""Levels by which a codec may move a cell's mean."""
_MAX_COARSE_ERROR, _MAX_FINE_ERROR = 0.6, 0.12
_DETAIL_SIDE, _MIN_SIDE = 48, 12
_MIN_FIT = 0.9
_WHOLE_SIDE, _MIN_WHOLE_FIT, _SAME_FIT = 48, 0.9, 0.995


class Placement(NamedTuple):
    fit: float
    """The correlation of the two pictures' gradients there."""
    orientation: int
    """Clockwise quarter turns that make the query of that part, plus 4 if it was mirrored first."""
    box: Box

    @property
    def is_whole(self) -> bool:
        return min(self.box[2:]) > 0.97


@summing_kernel
def _cell_means(table: np.ndarray, x: float, y: float, width: float, height: float, out: np.ndarray) -> None:
    """The mean colours of a window's cells, from the picture's summed-area table."""
    # Unsigned indices spare Numba its test for negative ones, which would double the time.
    wide, high, bottom = width / len(out), height / len(out), uint32(y + 0.5)
    for row in range(len(out)):
        top, bottom, right = bottom, uint32(y + high * (row + 1) + 0.5), uint32(x + 0.5)
        for column in range(len(out)):
            left, right = right, uint32(x + wide * (column + 1) + 0.5)
            share = float32(1) / (float32(bottom - top) * float32(right - left))
            for c in range(3):
                total = table[bottom, right, c] - table[bottom, left, c] - table[top, right, c]
                out[row, column, c] = float32(total + table[top, left, c]) * share


@summing_kernel
def _error(cells: np.ndarray, wanted: np.ndarray, row: int) -> float32:
    """The mean squared difference from a row of `wanted`."""
    total = float32(0)
    for i in range(cells.size):
        gap = cells.flat[i] - wanted[row, i]
        total += gap * gap
    return total / cells.size


@summing_kernel
def _scan(
    table: np.ndarray, sizes: np.ndarray, mean: np.ndarray, reach: float, wanted: np.ndarray, out: np.ndarray
) -> int:
    """Fill `out` with (error, orientation, x, y, width, height) for each window near `mean` in colour.

    `sizes` has (quarter turns, width, height), and `wanted` the query's cells in each orientation.
    """
    whole, cells = np.empty((1, 1, 3), float32), np.empty((_COARSE, _COARSE, 3), float32)
    count = 0
    for size in range(len(sizes)):
        quarters, width, height = int(sizes[size, 0]), sizes[size, 1], sizes[size, 2]
        free_x, free_y = table.shape[1] - 1 - width, table.shape[0] - 1 - height
        across, down = int(free_x / width / _STRIDE + 0.9), int(free_y / height / _STRIDE + 0.9)
        for row in range(down + 1):
            for column in range(across + 1):
                x, y = free_x * column / max(across, 1), free_y * row / max(down, 1)
                _cell_means(table, x, y, width, height, whole)
                if count < len(out) and _error(whole, mean, 0) < reach:
                    _cell_means(table, x, y, width, height, cells)
                    for orientation in range(quarters, 8, 2):
                        error = _error(cells, wanted, orientation)
                        if orientation == quarters or error < out[count, 0]:
                            out[count, 0], out[count, 1] = error, orientation
                    out[count, 2], out[count, 3], out[count, 4], out[count, 5] = x, y, width, height
                    count += 1
    return count


@summing_kernel
def _descend(table: np.ndarray, wanted: np.ndarray, windows: np.ndarray) -> None:
    """Move and scale each of `_scan`'s windows, in ever smaller steps, for as long as its error falls."""
    cells = np.empty((_FINE, _FINE, 3), float32)
    right, bottom = table.shape[1] - 1, table.shape[0] - 1
    for window in windows:
        window[0], step = np.inf, _STRIDE / 2
        while step > _STRIDE / 10:
            before = window[0]
            for move in range(0 if before == np.inf else 1, 7):
                sign, kind = 1 - 2 * (move % 2), (move + 1) // 2
                grown = min(1 + sign * step * (kind == 3), right / window[4], bottom / window[5])
                width, height = window[4] * grown, window[5] * grown
                x = window[2] + window[4] * (sign * step * (kind == 1) + (1 - grown) / 2)
                y = window[3] + window[5] * (sign * step * (kind == 2) + (1 - grown) / 2)
                x, y = max(0.0, min(x, right - width)), max(0.0, min(y, bottom - height))
                if min(width, height) >= _MIN_SIDE:
                    _cell_means(table, x, y, width, height, cells)
                    error = _error(cells, wanted, int(window[1]))
                    if error < window[0]:
                        window[0], window[2], window[3], window[4], window[5] = error, x, y, width, height
            if window[0] >= 0.9 * before:
                step /= 2


def turned_back(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """What gives `pixels` when it is put in that orientation."""
    upright = np.rot90(pixels, orientation % 4)
    return np.ascontiguousarray(upright[:, ::-1] if orientation >= 4 else upright)


class Template:
    """A query's uint8 RGB pixels, made ready to be sought in many pictures."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels = pixels
        fine = _resized(pixels, _FINE, _FINE).astype(float32)
        coarse = _resized(fine, _COARSE, _COARSE)
        self._mean = fine.mean(axis=(0, 1))
        self._coarse, self._fine = (
            np.array([turned_back(cells, orientation).ravel() for orientation in range(8)])
            for cells in (coarse, fine)
        )
        self._coarse_spread, self._spread = (float(np.mean((c - self._mean) ** 2)) for c in (coarse, fine))
        self.is_blank = min(pixels.shape[:2]) < _MIN_SIDE or self._spread < 1
        """Whether it shows too little to be found anywhere."""

    def place_in(self, pixels: np.ndarray) -> Placement | None:
        """Where it lies in a picture of at most 2,048 pixels a side, if it does."""
        if self.is_blank or not len(sizes := self._sizes(*pixels.shape[:2])):
            return None
        table, windows = frozen(cv2.integral(pixels)), np.empty((20_000, 6))
        reach = _NOISE**2 + 0.1 * self._spread
        windows = windows[: _scan(table, sizes, self._mean[None], reach, self._coarse, windows)]
        windows = windows[windows[:, 0] < _NOISE**2 + _MAX_COARSE_ERROR * self._coarse_spread]
        windows = windows[np.argsort(windows[:, 0], kind="stable")[:_STARTS]]
        _descend(table, self._fine, windows)
        windows = windows[windows[:, 0] < _NOISE**2 + _MAX_FINE_ERROR * self._spread]
        for _ in range(_ALIGNED):
            if not len(windows):
                break
            best = windows[windows[:, 0].argmin()]
            if found := self._aligned(grey(pixels), int(best[1]), *best[2:]):
                return found
            apart = np.abs(windows[:, 2:] - best[2:]).max(axis=1) > _STRIDE * best[4:].max()
            windows = windows[apart | (windows[:, 1] != best[1])]
        return None

    def orientation_to(self, pixels: np.ndarray) -> int | None:
        """What turns a picture into the query, if one is seen to be the other or a part of it."""
        if inside := self.place_in(pixels):
            return inside.orientation
        if around := Template(pixels).place_in(self._pixels):
            # Whatever mirrors undoes itself.
            return around.orientation if around.orientation >= 4 else -around.orientation % 4
        return _whole_orientation(self._pixels, pixels)

    def _sizes(self, height: int, width: int) -> np.ndarray:
        """(quarter turns, width, height) of the windows to try in a picture of this size."""
        shares = _LADDER ** np.arange(round(np.log(_SMALLEST) / np.log(_LADDER)) + 1)
        sizes = []
        for quarters, (high, wide) in enumerate([self._pixels.shape[:2], self._pixels.shape[1::-1]]):
            scales = min(width / wide, height / high) * shares
            sizes += [(quarters, wide * s, high * s) for s in scales if min(wide, high) * s >= _MIN_SIDE]
        return np.array(sizes)

    def _aligned(
        self, plane: np.ndarray, orientation: int, x: float, y: float, width: float, height: float
    ) -> Placement | None:
        """The window, corrected to a fraction of a pixel (Evangelidis and Psarakis, 2008), if it then fits."""
        zoom = min(0.5, _DETAIL_SIDE / (width * height) ** 0.5)
        small = _resized(plane, max(1, round(plane.shape[1] * zoom)), max(1, round(plane.shape[0] * zoom)))
        zooms = np.divide(small.shape[::-1], plane.shape[::-1])
        size = np.maximum(np.rint(zooms * (width, height)), _MIN_SIDE // 2).astype(int)
        own = _resized(grey(self._pixels), *(size[::-1] if orientation % 2 else size))
        scales = zooms * (width, height) / size
        warp: np.ndarray = np.c_[np.diag(scales), zooms * (x, y) + scales / 2 - 0.5].astype(float32)
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3
        everywhere = np.ones_like(small)
        try:
            _, warp = cv2.findTransformECC(
                turned_back(own, orientation), small, warp, cv2.MOTION_AFFINE, until, everywhere, 3
            )
        except cv2.error:  # How it says that they have nothing in common.
            return None
        if np.abs(warp[:, :2] / warp[0, 0] * scales[0] / scales - np.eye(2)).max() > 0.05:
            return None
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        part = cv2.warpAffine(small, warp, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        # A nearly symmetric part looks the same in several orientations until now.
        views, edges = [turned_back(own, each) for each in range(8)], _gradients(part)
        fits = np.array([_gradients(each) @ edges if each.shape == part.shape else 0 for each in views])
        if fits.max() < _MIN_FIT:
            return None
        chosen = _plainest_best(fits)
        start, end = (warp @ [[-0.5, size[0] - 0.5], [-0.5, size[1] - 0.5], [1, 1]] + 0.5).T
        start, end = ((corner / small.shape[::-1]).clip(0, 1) for corner in (start, end))
        return Placement(float(fits[chosen]), chosen, (*start.tolist(), *(end - start).tolist()))


def _whole_orientation(query: np.ndarray, pixels: np.ndarray) -> int | None:
    """The orientation in which the query is this whole picture, if it plainly is. Its tones may have changed."""
    own, other = (_resized(each, _WHOLE_SIDE, _WHOLE_SIDE).astype(float32) for each in (query, pixels))
    own, other = (_unit(each - each.mean(axis=(0, 1))) for each in (own, other))
    fits = np.array([np.vdot(turned_back(own, each), other) for each in range(8)])
    # Squashed to squares, a picture's turns may look alike though their shapes differ.
    wide, other_wide = (np.log(each.shape[1] / each.shape[0]) for each in (query, pixels))
    fits[np.abs(np.array([wide, -wide] * 4) - other_wide) > 0.2] = 0
    second, best = np.sort(fits)[-2:]
    is_clear = best >= _SAME_FIT or (best >= _MIN_WHOLE_FIT and 1 - second > 4 * (1 - best))
    return _plainest_best(fits) if is_clear else None


def _plainest_best(fits: np.ndarray) -> int:
    """A symmetric picture fits in several orientations, and the first of them says the least."""
    return int(np.argmax(1 - fits <= 1.05 * (1 - fits.max()) + 1e-5))


def _unit(values: np.ndarray) -> np.ndarray:
    return values / max(float(np.linalg.norm(values)), 1e-6)


def _resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.resize(image, (int(width), int(height)), interpolation=cv2.INTER_AREA)


def _gradients(plane: np.ndarray) -> np.ndarray:
    """Both derivatives, less their means, as one unit vector."""
    both = [each[1:-1, 1:-1].ravel().astype(float32) for each in cv2.spatialGradient(plane)]
    return _unit(np.concatenate([each - each.mean() for each in both]))
