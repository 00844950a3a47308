"""FAISS inverted lists that propose candidates in a large embedding, sparing the scan of every row."""

from typing import Any

import numpy as np

from .indexes import Rows

FROM_ROWS = 50_000
"""Below this, the exact scan takes about a millisecond."""
MAX_UNLISTED = 5_000
"""Newer rows are scanned exactly until there are this many."""

_PROBES = 48
_FEWEST, _MARGIN, _MOST = 900, 300, 1500
"""The codes are coarse, so more rows are proposed than are wanted. Past the most, the scan is as quick."""
_CHUNK = 65_536


def extended_lists(
    stored: np.ndarray | None, rows: np.ndarray, new: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """The bytes of the `stored` lists with the `new` rows added. `order` chooses the rows to train on."""
    import faiss

    if stored is None:
        count, width = int(np.sqrt(len(new))), rows.shape[1]
        codes = next(codes for codes in range(min(width, 64), 0, -1) if width % codes == 0)
        lists = faiss.index_factory(width, f"IVF{count},PQ{codes}x4fsr", faiss.METRIC_L2)
        lists.cp.min_points_per_centroid = 1
        lists.train(rows[new[np.argsort(order[new], kind="stable")[: 50 * count]]])
    else:
        lists = _read(stored)
    for start in range(0, len(new), _CHUNK):
        chunk = new[start : start + _CHUNK]
        lists.add_with_ids(rows[chunk], chunk)
    return faiss.serialize_index(lists)


def _read(stored: np.ndarray) -> Any:
    import faiss

    done = 0

    def read(size: int) -> bytes:  # `deserialize_index` would first copy all the bytes.
        nonlocal done
        done += size
        return stored[done - size : done].tobytes()

    return faiss.read_index(faiss.PyCallbackIOReader(read))


class IvfIndex:
    def __init__(self, stored: np.ndarray, unlisted: np.ndarray) -> None:
        self._lists, self._unlisted = _read(stored), unlisted

    def search(self, queries: np.ndarray, k: int, allowed: np.ndarray) -> Rows:
        import faiss

        count = max(_FEWEST, k + _MARGIN)
        if count > _MOST:
            return slice(None)
        settings = faiss.SearchParametersIVF(nprobe=max(_PROBES, _PROBES * count // 1000))
        faiss.omp_set_num_threads(1)  # For this thread only; waking others costs more than one query does.
        found = [self._lists.search(query[None], count, params=settings)[1][0] for query in queries]
        rows = np.unique(np.concatenate([*found, self._unlisted]))
        return rows[(rows >= 0) & (rows < len(allowed))]
