"""Key slices. A long series' neighbours are nearly one picture, so a network describes only some, for them all."""

import numpy as np

from ..catalogue import Catalogue

LONG_SERIES = 32
"""A series with more slices than this has key slices."""
_REACH = 0.2
"""How far a slice's outline may be from its key's, as a share of its own contrast."""


class KeySlices:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._known: dict[int, dict[int, int]] = {}

    def of(self, frames: np.ndarray) -> dict[int, int]:
        """For those of `frames` that another slice stands for, that slice."""
        series = self._catalogue.slices.series() if len(frames) else None
        if not series:
            return {}
        members = np.flatnonzero(
            self._catalogue.shown_frames() & (series.of > 0) & np.isin(series.of, series.of[frames])
        )
        members = members[np.argsort(series.of[members], kind="stable")]
        keys: dict[int, int] = {}
        for each in np.split(members, np.flatnonzero(np.diff(series.of[members])) + 1):
            if len(each) > LONG_SERIES:
                if each[0] not in self._known:
                    self._known[each[0]] = self._choose(each)
                keys |= self._known[each[0]]
        return {frame: keys[frame] for frame in frames.tolist() if keys.get(frame, frame) != frame}

    def _choose(self, frames: np.ndarray) -> dict[int, int]:
        slices, tiebreaks = self._catalogue.slices.get(frames), self._catalogue.frames.tiebreaks()
        outlined = [frame for frame, each in slices.items() if each.outline]
        if not outlined:
            return {}
        outlined.sort(key=lambda frame: (slices[frame].position or 0, tiebreaks[frame]))
        outlines = np.stack([np.frombuffer(slices[frame].outline, np.uint8) for frame in outlined])
        return {frame: outlined[key] for frame, key in zip(outlined, nearest_keys(outlines), strict=True)}


def nearest_keys(outlines: np.ndarray) -> np.ndarray:
    """Each row's key. A row becomes a key when no earlier key is within its reach."""
    rows = outlines.astype(np.float32)
    reach = _REACH * np.maximum(rows.std(axis=1), 8) * np.sqrt(rows.shape[1])
    keys, distances = np.zeros(len(rows), int), np.full(len(rows), np.inf)
    for place, row in enumerate(rows):
        if distances[place] > reach[place]:
            found = np.linalg.norm(rows - row, axis=1)
            keys[found < distances] = place
            distances = np.minimum(distances, found)
    return keys
