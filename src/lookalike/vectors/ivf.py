"""A FAISS IVF-PQ index that selects candidates in a large embedding, instead of a scan of every row."""

from functools import cached_property
from typing import Any

import numpy as np

from ..kernels import frozen, kernel, summing_kernel
from .indexes import ExactScan, Rows

FROM_ROWS = 50_000
"""Below this, the exact scan takes about a millisecond."""
MAX_UNLISTED = 5_000
"""Newer rows are scanned exactly until there are this many."""

_NPROBE = 48
_MIN_CANDIDATES, _MARGIN, _MAX_CANDIDATES = 900, 300, 1500
"""PQ codes are coarse, so more than k candidates are taken. Past the maximum, the exact scan is as quick."""
_ENOUGH, _SPARE = 0.6, 10
"""No more candidates are needed if a filter keeps this fraction of them, or this many times k."""
_SCORED_PER_CANDIDATE, _CODES_PER_CANDIDATE = 24, 120
"""With a filter or a bonus: the rows that are scored exactly, and the PQ codes that are scanned."""
_GOOD_NEIGHBOURS = 30
"""If this many of the nearest rows pass the filter and have a high bonus, half of that work is enough."""
_MAX_NPROBE = 300
_STRIDE = 61
CHUNK = 65_536


def extended_lists(
    stored: np.ndarray | None, rows: np.ndarray, new: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """The serialised index `stored` with the `new` rows added. If None, one is trained on the first by `order`."""
    import faiss

    if stored is None:
        count, width = int(np.sqrt(len(new))), rows.shape[1]
        codes = next(codes for codes in range(min(width, 64), 0, -1) if width % codes == 0)
        lists = faiss.index_factory(width, f"IVF{count},PQ{codes}x4fsr", faiss.METRIC_L2)
        lists.cp.min_points_per_centroid = 1
        lists.train(rows[new[np.argsort(order[new], kind="stable")[: 50 * count]]])
    else:
        lists = read_lists(stored)
    for start in range(0, len(new), CHUNK):
        chunk = new[start : start + CHUNK]
        lists.add_with_ids(rows[chunk], chunk)
    return faiss.serialize_index(lists)


def lists_without(stored: np.ndarray, rows: np.ndarray) -> np.ndarray:
    import faiss

    lists = read_lists(stored)
    lists.remove_ids(rows)
    # FAISS leaves a removed code in the unused end of its list's last block.
    blocks, blank = faiss.downcast_InvertedLists(lists.invlists), np.zeros(lists.code_size, np.uint8)
    for number in range(lists.nlist):
        whole, rest = divmod(blocks.list_size(number), blocks.n_per_block)
        if rest:
            codes = faiss.rev_swig_ptr(blocks.get_codes(number), (whole + 1) * blocks.block_size)
            for place in range(rest, blocks.n_per_block):
                blocks.packer.pack_1(blank, place, codes[None, -blocks.block_size :])
    return faiss.serialize_index(lists)


def read_lists(stored: np.ndarray) -> Any:
    import faiss

    done = 0

    def read(size: int) -> bytes:  # `deserialize_index` would first copy all the bytes.
        nonlocal done
        done += size
        return stored[done - size : done].tobytes()

    return faiss.read_index(faiss.PyCallbackIOReader(read))


class IvfIndex:
    """Approximate search under a filter and a bonus.

    Either may favour rows far from the query, which the nearest lists do not hold.

    Where a filter allows many rows of each list, more lists are probed. Where it allows few, and for a bonus, the
    rows are ordered by their centroid's score plus their own bonus, and the first are scored exactly.
    """

    def __init__(self, stored: np.ndarray, rows: np.ndarray, unlisted: np.ndarray) -> None:
        self._lists, self._rows, self._unlisted = read_lists(stored), frozen(rows), unlisted

    def add_unlisted(self, rows: np.ndarray) -> None:
        self._unlisted = np.r_[self._unlisted, rows]

    def search(
        self, queries: np.ndarray, k: int, allowed: np.ndarray, bonus: np.ndarray | None = None
    ) -> Rows:
        count = max(_MIN_CANDIDATES, k + _MARGIN)
        if count > _MAX_CANDIDATES:
            return ExactScan.rows(allowed)
        allowed, queries = frozen(allowed), frozen(queries, np.float32)
        few = _if_few(allowed, count)
        unlisted = self._unlisted
        found = [unlisted[unlisted < len(allowed)]]
        for query in queries:
            if few is not None:
                found.append(self._top_exact(query, few, bonus, count))
                continue
            rows = self._search_lists(query, count, max(_NPROBE, _NPROBE * count // 1000))
            rows = rows[rows < len(allowed)]
            found.append(near := rows[allowed[rows]])
            is_enough = len(near) >= min(_ENOUGH * count, _SPARE * k)
            if bonus is not None or not is_enough:
                wanted = near if bonus is None else near[bonus[near] >= bonus.max() / 2]
                effort = count // 2 if len(wanted) >= _GOOD_NEIGHBOURS else count
                extra = self._extra_candidates(query, allowed, bonus, effort, is_enough)
                found.append(self._top_exact(query, extra, bonus, count))
        rows = np.unique(np.concatenate(found))
        return rows[allowed[rows]]

    def _extra_candidates(
        self,
        query: np.ndarray,
        allowed: np.ndarray,
        bonus: np.ndarray | None,
        count: int,
        only_favoured: bool,
    ) -> np.ndarray:
        """The rows to score besides those of the nearest lists."""
        rows = None
        if bonus is None:
            rows = self._search_filtered(query, allowed, count)
        elif only_favoured:
            rows = _if_few(allowed & (bonus > 0), count)
        return self._by_centroid_score(query, allowed, bonus, count) if rows is None else rows

    def _search_lists(self, query: np.ndarray, count: int, nprobe: int, **selectors: Any) -> np.ndarray:
        """The `count` nearest rows by their PQ codes."""
        import faiss

        faiss.omp_set_num_threads(1)  # For this thread only; waking others costs more than one query does.
        settings = faiss.SearchParametersIVF(nprobe=nprobe, **selectors)
        (rows,) = self._lists.search(query[None], count, params=settings)[1]
        return rows[rows >= 0]

    def _search_filtered(self, query: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray | None:
        """Candidates from the nearest lists that have allowed rows; None if those rows are too sparse."""
        import faiss

        sizes = np.zeros(len(self._centroids) + 1, np.int64)
        _count_allowed(self._assignments, allowed, sizes)
        order = np.argsort(np.vecdot(self._centroids, self._centroids - 2 * query))
        order = order[sizes[order] > 0][:_MAX_NPROBE]
        reached = np.cumsum(sizes[order])
        if not len(order) or reached[-1] < 1.5 * _SCORED_PER_CANDIDATE * count:
            return None
        order, bits = (
            order[: np.searchsorted(reached, _CODES_PER_CANDIDATE * count) + 1],
            np.packbits(allowed, bitorder="little"),
        )
        rows, lists = faiss.IDSelectorBitmap(bits), faiss.IDSelectorBatch(order)
        coarse = faiss.SearchParameters(sel=lists)
        # Far from the query, the codes tell rows apart less well.
        return self._search_lists(query, 3 * count, len(order), sel=rows, quantizer_params=coarse)

    def _by_centroid_score(
        self, query: np.ndarray, allowed: np.ndarray, bonus: np.ndarray | None, count: int
    ) -> np.ndarray:
        """The allowed rows with the highest sum of their centroid's score and their bonus."""
        centroid_scores, assignments = (
            np.append(self._centroids @ query, np.float32(-np.inf)),
            self._assignments[: len(allowed)],
        )
        sample = _STRIDE * np.flatnonzero(allowed[::_STRIDE])
        sampled = centroid_scores[assignments[sample]] + (0 if bonus is None else bonus[sample])
        wanted = _SCORED_PER_CANDIDATE * count // _STRIDE
        threshold = np.partition(sampled, -wanted)[-wanted] if len(sample) > wanted else np.float32(-np.inf)
        chosen = np.empty(len(allowed), bool)
        _mark_at_least(
            threshold,
            centroid_scores,
            assignments,
            bonus if bonus is None else frozen(bonus, np.float32),
            chosen,
        )
        return np.flatnonzero(chosen & allowed)

    def _top_exact(
        self, query: np.ndarray, rows: np.ndarray, bonus: np.ndarray | None, count: int
    ) -> np.ndarray:
        if len(rows) <= count:
            return rows
        scores = np.empty(len(rows), np.float32)
        _products(query, self._rows, rows, scores)
        if bonus is not None:
            scores += bonus[rows]
        return rows[scores >= np.partition(scores, -count)[-count]]

    @cached_property
    def _centroids(self) -> np.ndarray:
        return self._lists.quantizer.reconstruct_n(0, self._lists.nlist)

    @cached_property
    def _assignments(self) -> np.ndarray:
        """By row, its list; one past the last for a row that is in none."""
        import faiss

        lists = self._lists.invlists
        assignments = np.full(len(self._rows), lists.nlist, np.min_scalar_type(max(lists.nlist, 2**16 - 1)))
        for list_id in range(lists.nlist):
            if size := lists.list_size(list_id):
                rows = faiss.rev_swig_ptr(lists.get_ids(list_id), size)
                assignments[rows[rows < len(assignments)]] = list_id
        return assignments


def _if_few(mask: np.ndarray, count: int) -> np.ndarray | None:
    return np.flatnonzero(mask) if np.count_nonzero(mask) <= _SCORED_PER_CANDIDATE * count else None


@kernel
def _count_allowed(assignments: np.ndarray, allowed: np.ndarray, sizes: np.ndarray) -> None:
    for row in range(len(allowed)):
        sizes[assignments[row]] += allowed[row]


@kernel
def _mark_at_least(
    threshold: np.float32,
    centroid_scores: np.ndarray,
    assignments: np.ndarray,
    bonus: np.ndarray | None,
    chosen: np.ndarray,
) -> None:
    for row in range(len(chosen)):
        score = centroid_scores[assignments[row]]
        if bonus is not None:
            score += bonus[row]
        chosen[row] = score >= threshold


@summing_kernel
def _products(query: np.ndarray, matrix: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`matrix[rows] @ query`, without the copy."""
    for position in range(len(rows)):
        row, total = matrix[rows[position]], np.float32(0)
        for axis in range(len(query)):
            total += row[axis] * query[axis]
        out[position] = total
