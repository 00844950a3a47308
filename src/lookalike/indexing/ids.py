"""Sets of ids, as arrays in rising order."""

from collections.abc import Iterable

import numpy as np


def union(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.unique(np.concatenate([np.zeros(0, np.int64), *arrays]))


def contains(ids: np.ndarray, wanted: int) -> bool:
    place = ids.searchsorted(wanted)
    return bool(place < len(ids) and ids[place] == wanted)
