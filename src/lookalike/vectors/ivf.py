"""FAISS inverted lists that propose candidates in a large embedding, sparing the scan of every row."""

from pathlib import Path
from typing import Any

import numpy as np

FROM_ROWS = 50_000
"""Below this, the exact scan takes about a millisecond."""
MAX_UNLISTED = 5_000
"""Newer rows are scanned exactly until there are this many."""

_PROBES = 48
_CHUNK = 65_536


def write_lists(file: Path, rows: np.ndarray, new: np.ndarray, marks: np.ndarray) -> None:
    """Add the rows numbered `new` to the lists in `file`, training them first if there are none."""
    import faiss

    if file.exists():
        lists = _read(file)
    else:
        count, width = int(np.sqrt(len(new))), rows.shape[1]
        codes = next(codes for codes in range(min(width, 64), 0, -1) if width % codes == 0)
        lists = faiss.index_factory(width, f"IVF{count},PQ{codes}x4fsr", faiss.METRIC_L2)
        lists.cp.min_points_per_centroid = 1
        lists.train(rows[np.sort(new[np.argsort(marks[new], kind="stable")[: 50 * count]])])
    for start in range(0, len(new), _CHUNK):
        chunk = new[start : start + _CHUNK]
        lists.add_with_ids(rows[chunk], chunk)
    with file.open("wb") as out:
        faiss.write_index(lists, faiss.PyCallbackIOWriter(out.write))


def _read(file: Path) -> Any:
    import faiss

    with file.open("rb") as source:
        return faiss.read_index(faiss.PyCallbackIOReader(source.read))


class IvfIndex:
    def __init__(self, file: Path, unlisted: np.ndarray) -> None:
        self._lists, self._unlisted = _read(file), unlisted

    def propose(self, points: np.ndarray, count: int) -> np.ndarray:
        """About `count` rows near each point, and every row that the lists do not hold yet."""
        import faiss

        settings = faiss.SearchParametersIVF(nprobe=max(_PROBES, _PROBES * count // 1000))
        faiss.omp_set_num_threads(1)  # For this thread only; waking others costs more than one query does.
        found = [self._lists.search(point[None], count, params=settings)[1][0] for point in points]
        rows = np.unique(np.concatenate([*found, self._unlisted]))
        return rows[rows >= 0]
