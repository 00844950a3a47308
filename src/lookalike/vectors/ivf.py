"""FAISS inverted lists that propose candidates in a large embedding, sparing the scan of every row."""

from functools import cached_property
from typing import Any

import numpy as np

from ..kernels import frozen, kernel, summing_kernel
from .indexes import ExactScan, Rows

FROM_ROWS = 50_000
"""Below this, the exact scan takes about a millisecond."""
MAX_UNLISTED = 5_000
"""Newer rows are scanned exactly until there are this many."""

_PROBES = 48
_FEWEST, _MARGIN, _MOST = 900, 300, 1500
"""The codes are coarse, so more rows are proposed than are wanted. Past the most, the scan is as quick."""
_ENOUGH, _SPARE = 0.6, 10
"""A filter needs no more if it allows this share of what the lists propose, or so many times what is wanted."""
_MEASURED, _REACHED = 24, 120
"""Under a filter or a bonus, for each row that is proposed: the rows that are measured, or whose codes are read."""
_AT_HAND = 30
"""If so many of the nearest rows are wanted, the best are not far, and half of that work is enough."""
_MOST_PROBES = 300
_STRIDE = 61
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
    """A filter or a bonus may favour rows far from the query, which the nearest lists do not hold.

    Where a filter allows many rows of each list, more lists are read. Where it allows few, and for a bonus, the
    rows are ordered by their list's centre and their own bonus, and the first are measured.
    """

    def __init__(self, stored: np.ndarray, rows: np.ndarray, unlisted: np.ndarray) -> None:
        self._lists, self._rows, self._unlisted = _read(stored), frozen(rows), unlisted

    def search(
        self, queries: np.ndarray, k: int, allowed: np.ndarray, bonus: np.ndarray | None = None
    ) -> Rows:
        count = max(_FEWEST, k + _MARGIN)
        if count > _MOST:
            return ExactScan.rows(allowed)
        allowed, queries = frozen(allowed), frozen(queries, np.float32)
        few = _if_few(allowed, count)
        found = [self._unlisted[self._unlisted < len(allowed)]]
        for query in queries:
            if few is not None:
                found.append(self._best(query, few, bonus, count))
                continue
            rows = self._nearest(query, count, max(_PROBES, _PROBES * count // 1000))
            rows = rows[rows < len(allowed)]
            found.append(near := rows[allowed[rows]])
            is_enough = len(near) >= min(_ENOUGH * count, _SPARE * k)
            if bonus is not None or not is_enough:
                wanted = near if bonus is None else near[bonus[near] >= bonus.max() / 2]
                effort = count // 2 if len(wanted) >= _AT_HAND else count
                further = self._further(query, allowed, bonus, effort, is_enough)
                found.append(self._best(query, further, bonus, count))
        rows = np.unique(np.concatenate(found))
        return rows[allowed[rows]]

    def _further(
        self,
        query: np.ndarray,
        allowed: np.ndarray,
        bonus: np.ndarray | None,
        count: int,
        only_favoured: bool,
    ) -> np.ndarray:
        """The rows to measure besides the nearest."""
        rows = None
        if bonus is None:
            rows = self._filtered(query, allowed, count)
        elif only_favoured:
            rows = _if_few(allowed & (bonus > 0), count)
        return self._promising(query, allowed, bonus, count) if rows is None else rows

    def _nearest(self, query: np.ndarray, count: int, probes: int, **selectors: Any) -> np.ndarray:
        """By their codes."""
        import faiss

        faiss.omp_set_num_threads(1)  # For this thread only; waking others costs more than one query does.
        settings = faiss.SearchParametersIVF(nprobe=probes, **selectors)
        (rows,) = self._lists.search(query[None], count, params=settings)[1]
        return rows[rows >= 0]

    def _filtered(self, query: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray | None:
        """From the nearest lists that have allowed rows; None if those are too thinly spread to be worth it."""
        import faiss

        sizes = np.zeros(len(self._centres) + 1, np.int64)
        _count_allowed(self._homes, allowed, sizes)
        order = np.argsort(np.vecdot(self._centres, self._centres - 2 * query))
        order = order[sizes[order] > 0][:_MOST_PROBES]
        reached = np.cumsum(sizes[order])
        if not len(order) or reached[-1] < 1.5 * _MEASURED * count:
            return None
        order, bits = (
            order[: np.searchsorted(reached, _REACHED * count) + 1],
            np.packbits(allowed, bitorder="little"),
        )
        rows, lists = faiss.IDSelectorBitmap(bits), faiss.IDSelectorBatch(order)
        among = faiss.SearchParameters(sel=lists)
        # Far from the query, the codes tell rows apart less well.
        return self._nearest(query, 3 * count, len(order), sel=rows, quantizer_params=among)

    def _promising(
        self, query: np.ndarray, allowed: np.ndarray, bonus: np.ndarray | None, count: int
    ) -> np.ndarray:
        """The allowed rows whose list's centre is nearest to the query, less their bonus."""
        promises, homes = np.append(self._centres @ query, np.float32(-np.inf)), self._homes[: len(allowed)]
        sample = _STRIDE * np.flatnonzero(allowed[::_STRIDE])
        sampled = promises[homes[sample]] + (0 if bonus is None else bonus[sample])
        wanted = _MEASURED * count // _STRIDE
        least = np.partition(sampled, -wanted)[-wanted] if len(sample) > wanted else np.float32(-np.inf)
        chosen = np.empty(len(allowed), bool)
        _reaching(least, promises, homes, bonus if bonus is None else frozen(bonus, np.float32), chosen)
        return np.flatnonzero(chosen & allowed)

    def _best(self, query: np.ndarray, rows: np.ndarray, bonus: np.ndarray | None, count: int) -> np.ndarray:
        if len(rows) <= count:
            return rows
        scores = np.empty(len(rows), np.float32)
        _products(query, self._rows, rows, scores)
        if bonus is not None:
            scores += bonus[rows]
        return rows[scores >= np.partition(scores, -count)[-count]]

    @cached_property
    def _centres(self) -> np.ndarray:
        return self._lists.quantizer.reconstruct_n(0, self._lists.nlist)

    @cached_property
    def _homes(self) -> np.ndarray:
        """By row, its list; one past the last for a row that is in none."""
        import faiss

        lists = self._lists.invlists
        homes = np.full(len(self._rows), lists.nlist, np.min_scalar_type(max(lists.nlist, 2**16 - 1)))
        for home in range(lists.nlist):
            if size := lists.list_size(home):
                rows = faiss.rev_swig_ptr(lists.get_ids(home), size)
                homes[rows[rows < len(homes)]] = home
        return homes


def _if_few(mask: np.ndarray, count: int) -> np.ndarray | None:
    return np.flatnonzero(mask) if np.count_nonzero(mask) <= _MEASURED * count else None


@kernel
def _count_allowed(homes: np.ndarray, allowed: np.ndarray, sizes: np.ndarray) -> None:
    for row in range(len(allowed)):
        sizes[homes[row]] += allowed[row]


@kernel
def _reaching(
    least: np.float32, promises: np.ndarray, homes: np.ndarray, bonus: np.ndarray | None, chosen: np.ndarray
) -> None:
    for row in range(len(chosen)):
        promise = promises[homes[row]]
        if bonus is not None:
            promise += bonus[row]
        chosen[row] = promise >= least


@summing_kernel
def _products(query: np.ndarray, matrix: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`matrix[rows] @ query`, without the copy."""
    for place in range(len(rows)):
        row, total = matrix[rows[place]], np.float32(0)
        for axis in range(len(query)):
            total += row[axis] * query[axis]
        out[place] = total
