"""Key slices. Neighbours in a long series are nearly identical, so a network encodes only some; the rest copy them."""

import numpy as np

from ..catalogue import Catalogue

_MIN_KEYS, _MAX_STEP = 24, 12
"""Keys are evenly spaced: at least so many, and at most so far apart."""
_MAX_DISTANCE = 0.5
"""A slice that is farther than this from every key is one too. Unrelated pictures are over 1 apart."""
_MIN_CONTRAST = 8
"""Grey levels of contrast; below it, differences are noise."""


def key_slices(catalogue: Catalogue, frames: np.ndarray) -> dict[int, int]:
    """The key slice of each of `frames` that is not a key itself, by frame id."""
    series = catalogue.slices.series() if len(frames) > _MIN_KEYS else None
    if not series:
        return {}
    frames = frames[series.of[frames] > 0]
    frames = frames[np.argsort(series.of[frames], kind="stable")]
    keys: dict[int, int] = {}
    for members in np.split(frames, np.flatnonzero(np.diff(series.of[frames])) + 1):
        if len(members) > _MIN_KEYS:
            keys |= _keys_of(catalogue, members)
    return keys


def _keys_of(catalogue: Catalogue, frames: np.ndarray) -> dict[int, int]:
    slices, tiebreaks = catalogue.slices.get(frames), catalogue.frames.tiebreaks()
    outlined = [frame for frame, each in slices.items() if each.outline]
    if not outlined:
        return {}
    outlined.sort(key=lambda frame: (slices[frame].position or 0, tiebreaks[frame]))
    keys = nearest_keys(np.stack([np.frombuffer(slices[frame].outline, np.uint8) for frame in outlined]))
    return {outlined[position]: outlined[key] for position, key in enumerate(keys) if key != position}


def nearest_keys(outlines: np.ndarray) -> np.ndarray:
    """The position of each row's nearest key. The distance is the sum of two terms.

    One is the difference of their outlines, over the row's contrast. Outlines miss texture, so the other is how
    much of the series lies between them.
    """
    rows, positions = outlines.astype(np.float32), np.arange(len(outlines))
    contrast = np.maximum(rows.std(axis=1), _MIN_CONTRAST) * np.sqrt(rows.shape[1])
    keys, distances = positions.copy(), np.full(len(rows), np.inf)

    def add(key: int) -> None:
        found = np.linalg.norm(rows - rows[key], axis=1) / contrast + np.abs(positions - key) / len(rows)
        keys[found < distances] = key
        np.minimum(distances, found, out=distances)

    for part in np.array_split(positions, min(len(rows), max(_MIN_KEYS, len(rows) // _MAX_STEP))):
        add(part[len(part) // 2])
    while distances.max() > _MAX_DISTANCE:
        add(int(distances.argmax()))
    return keys
