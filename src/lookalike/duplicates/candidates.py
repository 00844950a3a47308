"""Which pairs of pictures are worth comparing: those whose features have nearly the same codes.

All codes are sorted, in several rotations of their bits, and each is held against the few that follow it
(Charikar, 2002). The work for each picture is the same however many there are, and however alike.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..matching.blobs import FEATURE, poses
from .compare.fingerprints import Fingerprint
from .compare.storyboards import Storyboard

PATIENCE = 3
"""After so many of its candidates have proved different, a picture's less likely ones are not read."""

_ROTATIONS, _WINDOW, _MAX_BITS = (0, 8, 16, 24), 5, 10
_SLICE = 2**17
_MOST = 8
_SPAN, _SHORTLIST, _MAX_CELL_GAP = 1024, 48, 12
_LIKELY, _SURE = 1e4, 1e6
"""The weights of votes that come before any number of matching features."""


def find_candidates(fingerprints: Sequence[Fingerprint], queries: int = 0) -> np.ndarray:
    """For each fingerprint, a row of the likeliest others, the best first and padded with −1.

    With `queries`, so many fingerprints at the end are held against the rest only, each as if it were alone.
    """
    count = len(fingerprints)
    features = np.frombuffer(b"".join(each.features.data for each in fingerprints), FEATURE)
    owners = np.repeat(np.arange(count, dtype=np.int32), [len(each.features) for each in fingerprints])
    layouts = np.array([each.layouts for each in fingerprints], np.uint64).reshape(count, 2, 8)
    distinct = np.ones((count, 2, 8), bool)
    distinct[:, 1] = layouts[:, 1] != layouts[:, 0]
    first_query = count - queries if queries else None
    votes = [
        _feature_votes(features, owners, first_query),
        _code_votes(layouts[distinct], np.nonzero(distinct)[0], first_query, _MAX_BITS, 1),
    ]
    # However crowded their neighbourhood, files that show the same pixels, or name the same instant, meet.
    for keys in ([each.pixel_hash for each in fingerprints], [_shot_key(each) for each in fingerprints]):
        codes = np.array(keys, np.uint64)
        votes.append(_code_votes(codes[codes > 0], np.flatnonzero(codes), first_query, 0, _SURE))
    crowded = _ranked(count, votes)[:, PATIENCE] >= 0
    return _ranked(count, [*votes, _cell_votes(fingerprints, crowded, first_query)])


def find_video_candidates(storyboards: Sequence[Storyboard], queries: int = 0) -> np.ndarray:
    """As `find_candidates`, by the codes of all ticks."""
    count, codes = len(storyboards), [np.unique(each.codes[each.codes > 0]) for each in storyboards]
    owners = np.repeat(np.arange(count, dtype=np.int32), [len(each) for each in codes])
    every = np.concatenate([np.zeros(0, np.uint64), *codes])
    return _ranked(count, [_code_votes(every, owners, count - queries if queries else None, _MAX_BITS, 1)])


def _cell_votes(
    fingerprints: Sequence[Fingerprint], crowded: np.ndarray, first_query: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Forms, screens and frames share nearly all their features. Among them, a copy has the nearest cells."""
    greys = np.array([each.cells.sum() for each in fingerprints])
    order, rows = np.argsort(greys[:first_query], kind="stable"), np.flatnonzero(crowded)
    rows = rows[rows >= (first_query or 0)]
    # Each is held against the same number of pictures, those that are about as bright.
    spans = np.searchsorted(greys[order], greys[rows]) // _SPAN
    pairs, weights = [np.zeros(0, np.int64)], [np.zeros(0)]
    for span in np.unique(spans):
        others = order[max(0, span - 2) * _SPAN : (span + 3) * _SPAN]
        centre = fingerprints[others[len(others) // 2]].cells.astype(np.float32)
        theirs = np.array([fingerprints[each].cells for each in others]) - centre
        for ones in np.array_split(rows[spans == span], np.sum(spans == span) // _SPAN + 1):
            ours = np.array([fingerprints[each].cells for each in ones]) - centre
            gaps = np.vecdot(theirs, theirs) - 2 * ours @ theirs.T
            # Saving changes all cells a little, and an entry changes a few by much; so the worst cell decides.
            shortlists = np.argpartition(gaps, min(_SHORTLIST, len(others) - 1), axis=1)[:, :_SHORTLIST]
            worst = np.array(
                [np.abs(theirs[row] - own).max(axis=1) for row, own in zip(shortlists, ours, strict=True)]
            )
            worst[others[shortlists] == ones[:, None]] = np.inf
            for column in np.argsort(worst, axis=1, kind="stable").T[:2]:
                nearest, gap = (
                    others[shortlists[np.arange(len(ones)), column]],
                    worst[np.arange(len(ones)), column],
                )
                pairs.append(
                    (np.minimum(ones, nearest) << 32 | np.maximum(ones, nearest))[gap <= _MAX_CELL_GAP]
                )
                weights.append(_LIKELY / (gap[gap <= _MAX_CELL_GAP] + 1))
    return np.concatenate(pairs), np.concatenate(weights)


def _shot_key(fingerprint: Fingerprint) -> int:
    clock, fraction, zone, instance = fingerprint.shot
    if instance is not None:
        return int(instance[:16], 16)
    return 0 if clock is None or fraction is None else 1000 * (clock - (zone or 0)) + round(1000 * fraction)


def _matches(
    codes: np.ndarray, owners: np.ndarray, first_query: int | None, max_bits: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows of codes that are close, and a weight for each match: more if it is closer, less in a crowd."""
    split = len(codes) if first_query is None else int(np.searchsorted(owners, first_query))
    for bits in _ROTATIONS if max_bits else (0,):
        keys = codes << np.uint64(bits) | codes >> np.uint64(-bits % 64)
        order = _sorting(keys[:split])
        ordered = keys[order]
        rows, keys = (order, ordered) if first_query is None else (np.arange(split, len(codes)), keys[split:])
        for start in range(0, len(rows) if split else 0, _SLICE):
            part = np.s_[start : start + _SLICE]
            if first_query is None:
                others = start + np.arange(len(rows[part])) + np.arange(1, _WINDOW + 1)[:, None]
            else:
                others = np.searchsorted(ordered, keys[part]) + np.arange(-_WINDOW, _WINDOW)[:, None]
            gaps = np.bitwise_count(ordered.take(others, mode="wrap") ^ keys[part])
            close = gaps <= max_bits
            step, place = np.divmod(np.flatnonzero(close), gaps.shape[1])
            weights = 2.0 ** (gaps[step, place] / -2) / close[:, place].sum(axis=0)
            one, other = rows[part][place], order.take(others[step, place], mode="wrap")
            apart = owners[one] != owners[other]
            yield np.minimum(one, other)[apart], np.maximum(one, other)[apart], weights[apart]


def _sorting(keys: np.ndarray) -> np.ndarray:
    """Like a stable argsort by the upper 36 bits or more, and several times quicker."""
    low = np.uint64(2 ** len(keys).bit_length() - 1)
    packed = keys & ~low | np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    return (packed & low).view(np.int64)


def _summed(keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys and their total weights. `np.unique` would need more memory."""
    order = np.argsort(keys, kind="stable")
    keys, weights = keys[order], weights[order]
    del order
    firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]][: len(keys)])
    return keys[firsts], np.add.reduceat(weights, firsts)


def _collected(matches: Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> tuple[np.ndarray, ...]:
    """Each match once."""
    found = [(np.zeros(0, np.int64), np.zeros(0, np.float32))]
    found += [(one << 32 | other, weights.astype(np.float32)) for one, other, weights in matches]
    keys, weights = map(np.concatenate, zip(*found, strict=True))
    del found
    keys, weights = _summed(keys, weights)
    return (keys >> 32).astype(np.uint32), keys.astype(np.uint32), weights


def _code_votes(
    codes: np.ndarray, owners: np.ndarray, first_query: int | None, max_bits: int, worth: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of pictures, as one << 32 | other, and their weights."""
    one, other, weights = _collected(_matches(codes, owners, first_query, max_bits))
    return owners[one].astype(np.int64) << 32 | owners[other], worth * weights


def _feature_votes(
    features: np.ndarray, owners: np.ndarray, first_query: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Codes also meet by chance, so a match counts only if another of the same pictures agrees with it."""
    one, other, weights = _collected(_matches(features["code"], owners, first_query, _MAX_BITS))
    pairs = owners[one].astype(np.int64) << 32 | owners[other]
    order = np.argsort(pairs, kind="stable")
    agreed = np.zeros(len(pairs), bool)
    for step in (1, 2):
        followed = np.flatnonzero(pairs[order[step:]] == pairs[order[:-step]])
        for start in range(0, len(followed), _SLICE):
            rows = followed[start : start + _SLICE]
            match, following = order[rows], order[rows + step]
            agreed[match] |= _agree(
                *(features[each[at]] for at in (match, following) for each in (one, other))
            )
    return pairs[agreed], weights[agreed]


def _agree(
    source: np.ndarray, target: np.ndarray, next_source: np.ndarray, next_target: np.ndarray
) -> np.ndarray:
    """Whether the transform that each match implies also carries the next one, which lies elsewhere."""
    mirrored = source["mirrored"] != target["mirrored"]
    start, axis, end, next_axis = (
        np.where(mirrored, each.conj(), each) for each in (*poses(source), *poses(next_source))
    )
    (other_start, other_axis), (other_end, next_other_axis) = poses(target), poses(next_target)
    factor, span = other_axis / axis, other_end - other_start
    return (
        (mirrored == (next_source["mirrored"] != next_target["mirrored"]))
        & (np.abs(span) > 0.5 * np.abs(other_axis))
        & (np.abs(factor * (end - start) - span) < 0.2 * np.abs(span))
        & (np.abs(factor * next_axis / next_other_axis - 1) < 0.25)
    )


def _ranked(count: int, votes: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    pairs, weights = _summed(*map(np.concatenate, zip(*votes, strict=True)))
    one, other = np.r_[pairs >> 32, pairs & 0xFFFFFFFF], np.r_[pairs & 0xFFFFFFFF, pairs >> 32]
    order = np.lexsort((-np.tile(weights, 2), one))
    one, other = one[order], other[order]
    ranks = np.arange(len(one)) - np.searchsorted(one, one)
    table = np.full((count, _MOST), -1, np.int32)
    table[one[ranks < _MOST], ranks[ranks < _MOST]] = other[ranks < _MOST]
    return table
