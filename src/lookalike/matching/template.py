"""Template matching: finding a crop or a turned copy by its pixels.

It needs no corners and is several times as quick as local features, but knows only quarter turns and unchanged
colours. Windows of every size are compared by the mean colours of a few cells, and the best are refined.
"""

import cv2
import numpy as np
from numpy import float32, uint32
from numpy.linalg import inv

from ..kernels import frozen, summing_kernel
from .orientations import SQUARE_TRANSFORMS, inverse, nearest_orientation, oriented
from .refine import refine
from .transforms import Match, Size, box_transform, warp

_COARSE, _FINE = 4, 8
"""Cells along a window's side: while all windows are tried, and while the best are moved."""
_SMALLEST, _LADDER, _STRIDE = 0.17, 0.87, 1 / 8
"""Windows shrink by the ladder's factor to this share of the largest, and move by this share of their size."""
_STARTS, _ALIGNED = 24, 3
_NOISE = 3.0
"""Levels by which a codec may move a cell's mean."""
_MAX_COARSE_ERROR, _MAX_FINE_ERROR = 0.6, 0.12
_DETAIL_SIDE, _MIN_SIDE = 48, 12
_MIN_CORRELATION = 0.9
_WHOLE_SIDE, _MIN_WHOLE_FIT, _SAME_FIT = 48, 0.9, 0.995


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


def _upright_views(pixels: np.ndarray) -> list[np.ndarray]:
    """For each orientation, the picture that it would turn into this one."""
    return [oriented(pixels, inverse(orientation)) for orientation in range(8)]


class Template:
    """A query's uint8 RGB pixels, prepared for matching against many pictures."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels = pixels
        fine = _resized(pixels, _FINE, _FINE).astype(float32)
        coarse = _resized(fine, _COARSE, _COARSE)
        self._mean = fine.mean(axis=(0, 1))
        self._coarse, self._fine = (
            np.array([view.ravel() for view in _upright_views(cells)]) for cells in (coarse, fine)
        )
        self._coarse_spread, self._spread = (float(np.mean((c - self._mean) ** 2)) for c in (coarse, fine))
        self.is_blank = min(pixels.shape[:2]) < _MIN_SIDE or self._spread < 1
        """Whether it shows too little to be found anywhere."""

    def locate(self, pixels: np.ndarray) -> Match | None:
        """The transform into an RGB picture of at most 2,048 pixels a side, if that contains the query."""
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
            if found := self._verify(_grey(pixels), int(best[1]), *best[2:]):
                return found
            apart = np.abs(windows[:, 2:] - best[2:]).max(axis=1) > _STRIDE * best[4:].max()
            windows = windows[apart | (windows[:, 1] != best[1])]
        return None

    def orientation_to(self, pixels: np.ndarray) -> int | None:
        """The orientation that turns a picture into the query, if either contains the other."""
        if inside := self.locate(pixels):
            return inverse(nearest_orientation(inside.transform))
        if around := Template(pixels).locate(self._pixels):
            return nearest_orientation(around.transform)
        return _whole_orientation(self._pixels, pixels)

    def _sizes(self, height: int, width: int) -> np.ndarray:
        """(quarter turns, width, height) of the windows to try in a picture of this size."""
        shares = _LADDER ** np.arange(round(np.log(_SMALLEST) / np.log(_LADDER)) + 1)
        sizes = []
        for quarters, (high, wide) in enumerate([self._pixels.shape[:2], self._pixels.shape[1::-1]]):
            scales = min(width / wide, height / high) * shares
            sizes += [(quarters, wide * s, high * s) for s in scales if min(wide, high) * s >= _MIN_SIDE]
        return np.array(sizes)

    def _verify(self, plane: np.ndarray, orientation: int, *window: float) -> Match | None:
        """Refine a window (x, y, width, height), and correlate its gradients with the query's."""
        zoom = min(0.5, _DETAIL_SIDE / (window[2] * window[3]) ** 0.5)
        # Optical flow needs twice the size at which the correlation ignores a codec's noise.
        own, fine, to_fine = self._at_scale(plane, orientation, window[2:], 2 * zoom)
        view = oriented(own, inverse(orientation))
        to_view = box_transform(0, 0, *view.shape[::-1])
        start = to_fine @ box_transform(*window) @ inv(to_view)
        from_square = inv(to_fine) @ refine(view, fine, start) @ to_view

        own, small, to_small = self._at_scale(plane, orientation, window[2:], zoom)
        views = _upright_views(own)
        shape = views[orientation].shape
        edges = _gradients(
            warp(small, box_transform(0, 0, *shape[::-1]) @ inv(to_small @ from_square), shape)
        )
        # A nearly symmetric part looks the same in several orientations until now.
        fits = np.array([_gradients(each) @ edges if each.shape == shape else 0 for each in views])
        if fits.max() < _MIN_CORRELATION:
            return None
        chosen = _first_best(fits)
        to_query = box_transform(0, 0, *self._pixels.shape[1::-1]) @ SQUARE_TRANSFORMS[chosen]
        return Match(from_square @ inv(to_query), correlation=float(fits[chosen]))

    def _at_scale(
        self, plane: np.ndarray, orientation: int, window: Size, zoom: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The grey query at a zoomed window's size, the zoomed plane, and the transform that zooms it."""
        size = np.maximum(np.rint(np.multiply(window, zoom)), _MIN_SIDE // 2)
        own = _resized(_grey(self._pixels), *(size[::-1] if orientation % 2 else size))
        zoomed = _resized(plane, *(max(1, round(side * zoom)) for side in plane.shape[::-1]))
        return own, zoomed, box_transform(0, 0, *np.divide(zoomed.shape, plane.shape)[::-1])


def _whole_orientation(query: np.ndarray, pixels: np.ndarray) -> int | None:
    """The orientation in which the query is this whole picture, if it plainly is. Its tones may have changed."""
    own, other = (_resized(each, _WHOLE_SIDE, _WHOLE_SIDE).astype(float32) for each in (query, pixels))
    own, other = (_unit(each - each.mean(axis=(0, 1))) for each in (own, other))
    fits = np.array([np.vdot(view, other) for view in _upright_views(own)])
    # Squashed to squares, a picture's turns may look alike though their shapes differ.
    wide, other_wide = (np.log(each.shape[1] / each.shape[0]) for each in (query, pixels))
    fits[np.abs(np.array([wide, -wide] * 4) - other_wide) > 0.2] = 0
    second, best = np.sort(fits)[-2:]
    is_clear = best >= _SAME_FIT or (best >= _MIN_WHOLE_FIT and 1 - second > 4 * (1 - best))
    return _first_best(fits) if is_clear else None


def _first_best(fits: np.ndarray) -> int:
    """The first orientation that fits about as well as the best, since a symmetric picture fits in several."""
    return int(np.argmax(1 - fits <= 1.05 * (1 - fits.max()) + 1e-5))


def _unit(values: np.ndarray) -> np.ndarray:
    return values / max(float(np.linalg.norm(values)), 1e-6)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.resize(image, (int(width), int(height)), interpolation=cv2.INTER_AREA)


def _gradients(plane: np.ndarray) -> np.ndarray:
    """Both derivatives, less their means, as one unit vector."""
    both = [each[1:-1, 1:-1].ravel().astype(float32) for each in cv2.spatialGradient(plane)]
    return _unit(np.concatenate([each - each.mean() for each in both]))
