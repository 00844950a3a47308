"""Which stored vectors are a frame's own.

A slice of a long series may hold its key slice's network vector, and a scan may hold an older reader's.
"""

from collections import defaultdict
from functools import partial

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.vectors import VectorTable
from ..indexing.key_slices import key_slices
from ..methods import Measure, descriptors_of
from ..search.readers import stale_scans


def are_own(catalogue: Catalogue, stage: Measure, frames: np.ndarray) -> np.ndarray:
    """For each of `frames`, whether describing it again would give the vectors that `stage` reads."""
    own, series = np.ones(len(frames), bool), catalogue.slices.series()
    if not series:
        return own
    stale, remember = stale_scans(catalogue), catalogue.database.remember
    for descriptor in descriptors_of(stage):
        if descriptor.computable and stale is not None:
            own &= ~stale[frames]
        if descriptor.network and (table := catalogue.vectors.table(descriptor)):
            members = remember("series' frames", partial(_members, series.of))
            borrowed = [
                frame
                for each in set(series.of[frames].tolist()) - {0}
                for frame in remember(
                    ("borrowed", table, each), partial(_borrowed, catalogue, table, members[each])
                )
            ]
            own &= ~np.isin(frames, borrowed)
    return own


def _members(series: np.ndarray) -> dict[int, list[int]]:
    members = defaultdict[int, list[int]](list)
    for frame in np.flatnonzero(series).tolist():
        members[int(series[frame])].append(frame)
    return members


def _borrowed(catalogue: Catalogue, table: VectorTable, series: list[int]) -> list[int]:
    """The slices of one series that may hold another's vector.

    The catalogue does not record them, so the keys are chosen again. If the series has since grown or shrunk,
    that choice does not fit the vectors, and any slice that shares its vector with another picture is in doubt.
    """
    held, rows = catalogue.vectors.get(table, series)
    vectors = {frame: row.tobytes() for frame, row in zip(held.tolist(), rows, strict=True)}
    if len(set(vectors.values())) == len(vectors):
        return []
    keys = key_slices(catalogue, held)
    if any(vectors[frame] != vectors[key] for frame, key in keys.items()):
        keys = {}
    rest, pictures = catalogue.slices.get(vectors.keys() - keys.keys()), defaultdict[bytes, set[bytes]](set)
    for frame, each in rest.items():
        pictures[vectors[frame]].add(each.outline)
    return [*keys, *(frame for frame in rest if len(pictures[vectors[frame]]) > 1)]
