"""Places in a plane for unit vectors: neighbours attract and random pairs repel, as in LargeVis and UMAP.

Tang, Liu, Zhang and Mei, 2016; McInnes, Healy and Melville, 2018.
"""

import numpy as np

from ..kernels import frozen, summing_kernel
from ..progress import Progress
from ..vectors.neighbours import nearest_neighbours

_STEP = "Laying out the map"
_NEIGHBOURS, _REPELLED = 12, 6
_FEWEST_EPOCHS, _MOST_EPOCHS, _VISITS = 150, 600, 15_000_000
_EVENNESS, _SLICES, _SLICE_STEP, _GOLDEN_ANGLE = 0.5, 60, 0.3, 2.399963
_SAMPLE, _START_SPREAD, _LONGEST_STEP = 5000, 4.0, 4.0


def lay_out(points: np.ndarray, progress: Progress) -> np.ndarray:
    """A row of x and y for each, from 0 to 1. The same points in the same order get the same places."""
    if len(points) < 3:
        return np.array(
            [[0.25, 0.5], [0.75, 0.5]] if len(points) == 2 else [[0.5, 0.5]] * len(points)
        ).reshape(-1, 2)
    progress(_STEP, 0, None)
    neighbours = nearest_neighbours(points, min(_NEIGHBOURS, max(2, len(points) // 4)))[1]
    places, neighbours = _principal_plane(points), frozen(neighbours, np.int32)
    epochs = int(np.clip(_VISITS // len(points), _FEWEST_EPOCHS, _MOST_EPOCHS))
    for epoch in range(epochs):
        _move(places, neighbours, 1 - epoch / epochs, epoch)
        progress(_STEP, epoch + 1, epochs)
    places = _in_unit_square(places)
    return _in_unit_square(_EVENNESS * _evened(places) + (1 - _EVENNESS) * places)


def _in_unit_square(places: np.ndarray) -> np.ndarray:
    centred = places - (places.min(axis=0) + places.max(axis=0)) / 2
    return centred / max(2 * np.abs(centred).max(), 1e-6) + 0.5


def _evened(places: np.ndarray) -> np.ndarray:
    """Spread evenly over the square by sliced optimal transport, as tight islands leave no room for thumbnails."""
    places, even = places.copy(), np.random.default_rng(0).random(places.shape, np.float32)
    for angle in np.arange(_SLICES) * _GOLDEN_ANGLE:
        way = np.array([np.cos(angle), np.sin(angle)], np.float32)
        along = places @ way
        order = np.argsort(along)
        places[order] += _SLICE_STEP * np.outer(np.sort(even @ way) - along[order], way)
    return places


def _principal_plane(points: np.ndarray) -> np.ndarray:
    """Starting from there keeps the arrangement of the large groups."""
    mean = points.mean(axis=0)
    axes = np.linalg.svd(points[:_SAMPLE] - mean, full_matrices=False)[2][
        [0, -1 if points.shape[1] < 2 else 1]
    ]
    places = points @ axes.T - mean @ axes.T
    jitter = np.random.default_rng(0).normal(0, 0.01, places.shape)
    return (places * _START_SPREAD / max(places.std(), 1e-6) + jitter).astype(np.float32)


@summing_kernel
def _move(places: np.ndarray, neighbours: np.ndarray, rate: float, seed: int) -> None:
    """Each point is drawn to two of its neighbours, mostly near ones, and pushed away from some random points."""
    count, state = len(places), np.uint64(2 * seed + 1) * np.uint64(0x9E3779B97F4A7C15)
    for point in range(count):
        x, y = places[point, 0], places[point, 1]
        for turn in range(2 * (1 + _REPELLED)):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            lot, attracts = (state >> np.uint64(11)) / 2.0**53, turn % (1 + _REPELLED) == 0
            other = neighbours[point, int(lot * lot * neighbours.shape[1])] if attracts else int(lot * count)
            if other < 0 or other == point:
                continue
            across, down = x - places[other, 0], y - places[other, 1]
            square = across * across + down * down
            force = -2 / (1 + square) if attracts else 2 / ((0.01 + square) * (1 + square))
            step_x = rate * min(_LONGEST_STEP, max(-_LONGEST_STEP, force * across))
            step_y = rate * min(_LONGEST_STEP, max(-_LONGEST_STEP, force * down))
            x, y = x + step_x, y + step_y
            if attracts:
                places[other, 0] -= step_x
                places[other, 1] -= step_y
        places[point, 0], places[point, 1] = x, y
