"""Whether a file that was overwritten holds an edit of its picture, or another picture."""

from functools import cached_property

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.vectors import VectorTable

_SAMPLE = 64
_EDITED = 0.5
"""How far an edit may be from its original, as a share of how far pictures of the collection usually are."""
_RETAGGED = 0.05
"""The same, where the two files name different moments or series."""
_ALONE = 0.2
"""With no other picture to go by, the usual distance is taken as this share of the vector's own sum."""


class Edits:
    """Judges by the vectors that the index has anyway, since the former file can no longer be read."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    @cached_property
    def _others(self) -> list[tuple[VectorTable, np.ndarray, np.ndarray]]:
        shown = np.flatnonzero(self._catalogue.files.shown_contents())
        sample, vectors = shown[:: len(shown) // _SAMPLE + 1], self._catalogue.vectors
        return [(table, *vectors.get(table, sample)) for table in vectors.tables().values()]

    def is_edit(self, former: int, content: int) -> bool:
        old, new = map(self._catalogue.files.own_metadata, (former, content))
        if "T" in old.get("date", "") and old["date"] == new.get("date") and "series" not in old:
            return True  # Taken in the same second, however it was cropped or toned since.
        disagree = any(old[name] != new[name] for name in ("date", "series") if name in old and name in new)
        return self._share(former, content) <= (_RETAGGED if disagree else _EDITED)

    def _share(self, former: int, content: int) -> float:
        """The median over the descriptors; 0 if there is nothing to compare with."""
        shares = []
        for table, ids, others in self._others:
            found, pair = self._catalogue.vectors.get(table, [former, content])
            others = others[~np.isin(ids, found)]
            if len(found) == 2:
                first, second = pair.astype(np.float64)
                usual = _ALONE * np.abs(first).sum()
                if len(others):
                    usual = np.median([np.abs(others - each).sum(axis=1) for each in (first, second)])
                if usual > 0:
                    shares.append(np.abs(first - second).sum() / usual)
        return float(np.median(shares)) if shares else 0.0
