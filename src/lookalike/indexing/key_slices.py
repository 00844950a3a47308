"""Key slices. A long series' neighbours are nearly one picture, so a network describes only some, for them all."""

import numpy as np

from ..catalogue import Catalogue

_FEWEST, _STEP = 24, 12
"""Keys are evenly spaced: at least so many, and at most so far apart."""
_REACH = 0.5
"""A slice that is farther than this from every key is one too. Unrelated pictures are over 1 apart."""
_FAINTEST = 8
"""Grey levels of contrast; below it, differences are noise."""


def key_slices(catalogue: Catalogue, frames: np.ndarray) -> dict[int, int]:
    """For those of `frames` that another of them can stand for, that one."""
    series = catalogue.slices.series() if len(frames) > _FEWEST else None
    if not series:
        return {}
    frames = frames[series.of[frames] > 0]
    frames = frames[np.argsort(series.of[frames], kind="stable")]
    keys: dict[int, int] = {}
    for members in np.split(frames, np.flatnonzero(np.diff(series.of[frames])) + 1):
        if len(members) > _FEWEST:
            keys |= _keys_of(catalogue, members)
    return keys


def _keys_of(catalogue: Catalogue, frames: np.ndarray) -> dict[int, int]:
    slices, tiebreaks = catalogue.slices.get(frames), catalogue.frames.tiebreaks()
    outlined = [frame for frame, each in slices.items() if each.outline]
    if not outlined:
        return {}
    outlined.sort(key=lambda frame: (slices[frame].position or 0, tiebreaks[frame]))
    keys = nearest_keys(np.stack([np.frombuffer(slices[frame].outline, np.uint8) for frame in outlined]))
    return {outlined[place]: outlined[key] for place, key in enumerate(keys) if key != place}


def nearest_keys(outlines: np.ndarray) -> np.ndarray:
    """The place of each row's key. How far they are apart is the sum of two shares.

    One is the difference of their outlines, over the row's contrast. Outlines miss texture, so the other is how
    much of the series lies between them.
    """
    rows, places = outlines.astype(np.float32), np.arange(len(outlines))
    contrast = np.maximum(rows.std(axis=1), _FAINTEST) * np.sqrt(rows.shape[1])
    keys, distances = places.copy(), np.full(len(rows), np.inf)

    def add(key: int) -> None:
        found = np.linalg.norm(rows - rows[key], axis=1) / contrast + np.abs(places - key) / len(rows)
        keys[found < distances] = key
        np.minimum(distances, found, out=distances)

    for part in np.array_split(places, min(len(rows), max(_FEWEST, len(rows) // _STEP))):
        add(part[len(part) // 2])
    while distances.max() > _REACH:
        add(int(distances.argmax()))
    return keys
