"""FAISS codes of a network's picture vectors, which select the candidates for a search by words.

Words lie far from every picture, so no list is near them. All the codes are read, at 1 bit for each value.
"""

from typing import Any

import numpy as np

from .ivf import CHUNK, read_lists

_LISTS, _TRAINED_ON = 64, 16_384
"""The lists' centroids only leave less for the codes to say."""
_VALUES_PER_CODE = 4


def extended_codes(
    stored: np.ndarray | None, rows: np.ndarray, new: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """As `extended_lists`."""
    import faiss

    if stored is None:
        width = rows.shape[1]
        codes = next(codes for codes in range(-(-width // _VALUES_PER_CODE), width + 1) if width % codes == 0)
        lists = faiss.index_factory(width, f"IVF{_LISTS},PQ{codes}x4fsr", faiss.METRIC_INNER_PRODUCT)
        lists.cp.min_points_per_centroid, lists.cp.spherical = 1, False
        lists.train(_unit(rows[np.sort(new[np.argsort(order[new], kind="stable")[:_TRAINED_ON]])]))
    else:
        lists = read_lists(stored)
    for start in range(0, len(new), CHUNK // 4):
        chunk = new[start : start + CHUNK // 4]
        lists.add_with_ids(_unit(rows[chunk]), chunk)
    return faiss.serialize_index(lists)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


class Codes:
    def __init__(self, stored: np.ndarray, unlisted: np.ndarray) -> None:
        self._stored, self._unlisted = stored, unlisted
        self._lists: Any = None

    def add_unlisted(self, rows: np.ndarray) -> None:
        self._unlisted = np.r_[self._unlisted, rows]

    def nearest(self, queries: np.ndarray, count: int, allowed: np.ndarray) -> np.ndarray:
        """The allowed rows, rising, whose mean cosine with the `queries` seems among the `count` highest."""
        import faiss

        self._lists = self._lists or read_lists(self._stored)  # A search by a picture has no use for them.
        faiss.omp_set_num_threads(1)
        bits = np.packbits(allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(bits)
        settings = faiss.SearchParametersIVF(nprobe=self._lists.nlist, sel=selector)
        (rows,) = self._lists.search(_unit(queries).mean(axis=0, keepdims=True), count, params=settings)[1]
        rows = np.r_[rows[rows >= 0], self._unlisted]
        rows = rows[rows < len(allowed)]
        return np.unique(rows[allowed[rows]])
