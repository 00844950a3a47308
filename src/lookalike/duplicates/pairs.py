"""Which pairs of pictures are worth comparing, and how they might be aligned."""

import functools
from collections.abc import Iterator
from typing import IO

import cv2
import numpy as np

from ..catalogue import File
from ..descriptors.local import FEATURE_BYTES, features_of, match
from ..descriptors.planes import resized
from ..errors import UnreadableImage
from ..images import decode
from ..search.examples import bytes_of
from ..search.selection import unit
from .pixels import Edit, judge, warp

_SIDE, _POINTS, _GRID, _MINIATURE = 384, 400, 10, 64
_NEIGHBOURS, _LIKE_LAYOUTS, _MOST_JUDGED = 48, 6, 8
_MIN_INLIERS, _MIN_SHARE, _MIN_LAYOUT, _MIN_PROMISE = 8, 0.1, 0.7, 0.6
_EXACT_UP_TO = 20_000
_PAGE = 1024

_TURNS = [
    np.array(
        [[*(across * np.eye(2)[int(swap)]), across < 0], [*(down * np.eye(2)[1 - swap]), down < 0], [0, 0, 1]]
    )
    for swap in (0, 1)
    for across in (1, -1)
    for down in (1, -1)
]
"""The eight ways of laying the unit square on itself."""
_CELLS = np.stack([*((np.indices((_GRID, _GRID))[::-1].reshape(2, -1) + 0.5) / _GRID), np.ones(_GRID**2)])
_TURNED_LAYOUTS = np.array(
    [
        np.r_[np.argsort([1, _GRID] @ np.floor((turn @ _CELLS)[:2] * _GRID)), _GRID**2 + np.arange(4)]
        for turn in _TURNS
    ]
)
"""For each turn, the order in which to read a layout to get that of the turned picture."""

_SKETCH = np.dtype(
    [
        ("features", np.uint8, (2, FEATURE_BYTES * _POINTS)),  # of the picture, and of its mirror image
        ("layouts", np.float32, (2, _GRID**2 + 4)),  # of the whole, and of what its plain borders enclose
        ("miniature", np.uint8, (_MINIATURE, _MINIATURE)),
        ("boxes", np.int32, (2, 4)),
        ("area", np.int64),
    ]
)
SKETCH_BYTES = _SKETCH.itemsize


class Pictures:
    """A sketch of every picture, kept in `scratch` so that memory stays bounded. Pixels are read as needed."""

    def __init__(self, files: list[File], scratch: IO[bytes]) -> None:
        self.files = files
        self._sketches = np.memmap(scratch, _SKETCH, "w+", shape=len(files)).view(np.ndarray)
        self.decoded = functools.lru_cache(128)(lambda number: decode(bytes_of(files[number]), _SIDE))

    @property
    def areas(self) -> np.ndarray:
        """Each picture's number of pixels; 0 where the file could not be read."""
        return self._sketches["area"]

    def sketch(self, number: int) -> None:
        try:
            picture = self.decoded(number)
        except UnreadableImage:
            return
        plane = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
        boxes = [(0, 0, *plane.shape[::-1]), _inner_box(picture.pixels)]
        self._sketches[number] = (
            [features_of(each, _POINTS) for each in (plane, cv2.flip(plane, 1))],
            [_layout(picture.pixels[y : y + height, x : x + width]) for x, y, width, height in boxes],
            resized(plane, _MINIATURE, _MINIATURE),
            boxes,
            int(picture.metadata["width"]) * int(picture.metadata["height"]),
        )

    def candidates(self, points: np.ndarray) -> np.ndarray:
        """A row of pictures for each: its neighbours in the index, and those with its layout in any turn."""
        found = np.full((len(points), _NEIGHBOURS + _LIKE_LAYOUTS), -1, np.int32)
        layouts = self._sketches["layouts"]
        by_point, by_layout = _Finder(points), _Finder(layouts.reshape(2 * len(points), -1))
        for start in range(0, len(points), _PAGE):
            page = np.s_[start : start + _PAGE]
            found[page, :_NEIGHBOURS] = by_point.nearest(points[page], _NEIGHBOURS)[1]
            turned = layouts[page][:, :, _TURNED_LAYOUTS]
            scores, rows = by_layout.nearest(turned.reshape(-1, turned.shape[-1]), _LIKE_LAYOUTS)
            scores, rows = scores.reshape(len(turned), -1), rows.reshape(len(turned), -1) // 2
            for number, (own_scores, own_rows) in enumerate(zip(scores, rows, strict=True), start):
                ranked = own_rows[np.argsort(-own_scores, kind="stable")][: np.sum(own_scores >= _MIN_LAYOUT)]
                others = list(dict.fromkeys(ranked[ranked != number].tolist()))[:_LIKE_LAYOUTS]
                found[number, _NEIGHBOURS : _NEIGHBOURS + len(others)] = others
        return found

    def copies(self, number: int, candidates: np.ndarray) -> list[int]:
        """Those of a picture's candidates that are its copies. A pair that both list is left to the first."""
        row = np.unique(candidates[number])
        row = row[(row > number) | ((row >= 0) & (candidates[row] != number).all(axis=1) & (row != number))]
        guesses = [(other, found) for other in row.tolist() if (found := self._guesses(number, other))]
        guesses.sort(key=lambda each: -each[1][0][0])
        return [other for other, found in guesses[:_MOST_JUDGED] if self._first_fit(number, other, found)]

    def edit(self, number: int, other: int) -> Edit | None:
        """What turns one picture into the other; None if they are not copies."""
        return self._first_fit(number, other, self._guesses(number, other))

    def _first_fit(self, number: int, other: int, guesses: list[tuple[float, np.ndarray]]) -> Edit | None:
        try:
            edits = (judge(self.decoded(number), self.decoded(other), transform) for _, transform in guesses)
            return next(filter(None, edits), None)
        except UnreadableImage:
            return None

    def _guesses(self, number: int, other: int) -> list[tuple[float, np.ndarray]]:
        """Transforms that may lay one picture on the other, each with a promise up to 1, the best first."""
        one, two = self._sketches[number], self._sketches[other]
        if not one["area"] or not two["area"]:
            return []
        guesses = [
            (_promise(one, two, each), each) for each in (*_by_layout(one, two), *_by_features(one, two))
        ]
        return sorted((guess for guess in guesses if guess[0] >= _MIN_PROMISE), key=lambda guess: -guess[0])


def _promise(one: np.void, two: np.void, transform: np.ndarray) -> float:
    """How well the miniatures' details agree once aligned, up to 1. It spares reading most files again."""
    first, second = (_onto(each["boxes"][0] / _MINIATURE) for each in (one, two))
    moved = np.linalg.inv(second) @ transform @ first
    if abs(np.linalg.det(moved)) > 1:
        one, two, moved = two, one, np.linalg.inv(moved)
    shape = (_MINIATURE, _MINIATURE)
    valid = (
        cv2.erode(
            warp(np.full(shape, 255, np.uint8), moved, shape, cv2.BORDER_CONSTANT), np.ones((7, 7), np.uint8)
        )
        > 127
    )
    planes = warp(one["miniature"], moved, shape, cv2.BORDER_REPLICATE), two["miniature"]
    x, y = (_relief(cv2.blur(plane.astype(np.float32), (2, 2)), 5)[valid] for plane in planes)
    # The floor lets pictures that have no detail pass.
    return float(1 - np.square(x - y).sum() / (x @ x + y @ y + len(x) / 2 + 1))


def _relief(plane: np.ndarray, reach: int) -> np.ndarray:
    """How each value differs from those around it, damped so that a stamp weighs little."""
    steps = plane - cv2.blur(plane, (reach, reach))
    return steps / np.sqrt(np.abs(steps) + 2)


def _by_layout(one: np.void, two: np.void) -> Iterator[np.ndarray]:
    """Box onto box, which needs no texture and is exact."""
    scores = np.einsum("btv,bv->bt", one["layouts"][:, _TURNED_LAYOUTS], two["layouts"])
    if scores.max() < _MIN_LAYOUT:
        return
    for box in range(1 if all(np.array_equal(*each["boxes"]) for each in (one, two)) else 2):
        turn = int(np.argmax(scores[box] >= scores[box].max() - 1e-3))
        if scores[box, turn] >= _MIN_LAYOUT:
            yield _onto(two["boxes"][box]) @ _TURNS[turn] @ np.linalg.inv(_onto(one["boxes"][box]))


def _by_features(one: np.void, two: np.void) -> Iterator[np.ndarray]:
    width, side, other_side = one["boxes"][0, 2], one["boxes"][0].max(), two["boxes"][0].max()
    for mirrored, features in enumerate(one["features"]):
        fit = match(features, two["features"][0])
        if fit.inliers >= _MIN_INLIERS and fit.share >= _MIN_SHARE:
            factor, shift = fit.factor * other_side / side, fit.shift * other_side
            transform = np.array(
                [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]]
            )
            yield transform @ [[-1, 0, width], [0, 1, 0], [0, 0, 1]] if mirrored else transform


def _onto(box: np.ndarray) -> np.ndarray:
    """The transform from the unit square onto a box."""
    x, y, width, height = box
    return np.array([[width, 0, x], [0, height, y], [0, 0, 1]], float)


def _inner_box(pixels: np.ndarray) -> tuple[int, int, int, int]:
    """What is left once plain borders are taken off, a frame around a margin included."""
    left, top, (height, width) = 0, 0, pixels.shape[:2]
    for _ in range(3):
        part = pixels[top : top + height, left : left + width]
        corner = part[min(1, height - 1), min(1, width - 1)].astype(float)
        marked = cv2.inRange(part, corner - 28, corner + 28) == 0
        columns, rows = (np.flatnonzero(marked.mean(axis=axis) > 0.1) for axis in (0, 1))
        if min(len(columns), len(rows)) < 8:
            break
        left, top, width, height = left + columns[0], top + rows[0], np.ptp(columns) + 1, np.ptp(rows) + 1
    return left, top, width, height


def _layout(pixels: np.ndarray) -> np.ndarray:
    """The relief of a coarse grid; then the mean colour, which counts only where there is nothing else."""
    cells = resized(pixels, _GRID, _GRID).astype(np.float32)
    return unit(np.r_[_relief(cells.mean(axis=2), 3).ravel(), cells.mean(axis=(0, 1)) / 64 - 2, 2])


class _Finder:
    """Nearest neighbours by cosine: exact for few rows, and through a graph for many."""

    def __init__(self, rows: np.ndarray) -> None:
        import faiss

        kind = "Flat" if len(rows) <= _EXACT_UP_TO else "HNSW24,SQfp16"
        self._index = faiss.index_factory(rows.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
        if kind != "Flat":
            self._index.hnsw.efSearch = 64
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # Several would build a different graph each time.
        self._index.add(np.ascontiguousarray(rows))
        faiss.omp_set_num_threads(threads)

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        return self._index.search(np.ascontiguousarray(queries), count)
