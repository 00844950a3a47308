"""The `find-source` stage: the pictures that the query was cut from, or is a turned copy of, go first.

Verifying a candidate means reading its file, so the stored vectors first say which few are worth it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..descriptors import REGISTRY
from ..errors import UnreadableImage
from ..matching.orientations import inverse, nearest_orientation
from ..matching.template import Template
from ..matching.transforms import Match, bounding_box
from .registry import reranker
from .shortlist import MAX_READ_COST, Ranking, Region, Shortlist, region_of

NAME = "find-source"
_DEPTH = 300
_SMALLER = 0.6
"""A query with at most this share of a picture's pixels looks like a crop of it."""
_NEIGHBOURS = 5
_FEW, _MANY = 3, 100
_CHEAP_READ, _MEAN_READ = 1_000_000, 350_000
"""Read costs: the most for a file that is read on slight evidence, and the mean for a search's files."""
_SMALLEST_CROP, _USUAL_CROP = 0.04, 0.25
_ALL_COLOURS, _SAME_COLOURS = 0.95, 0.85
"""Shares of the query's colours; a codec moves some to other bins."""
_MIN_PRIORITY, _MIN_COSTLY_PRIORITY, _NEAR_BEST = 0.75, 1.15, 0.1
"""A candidate's priority is its similarity, plus the share of the query's colours that a usual crop could have."""
_SURE_CORRELATION = 0.97
_WHOLE = 0.97
"""A query that spans more of both sides of a picture is a copy of it, and gets no region."""


@reranker(NAME, {})
def rerank(shortlist: Shortlist) -> Ranking:
    """Puts first the pictures that the query is a crop or a turned copy of, and says where and how."""
    if shortlist.is_lone_picture:
        with suppress(UnreadableImage):  # The query is indexed, and its file is offline.
            found, regions = _verified(shortlist)
            if found:
                return _lifted(shortlist, found, regions)
    return shortlist.ranking


def _verified(shortlist: Shortlist) -> tuple[dict[int, Match], dict[int, Region]]:
    """By frame id, the matches in the candidates that contain the query, and the regions of those it is a crop of."""
    template, found, regions = None, dict[int, Match](), {}
    for tried, frame in enumerate(_candidates(shortlist)):
        if (pixels := shortlist.query_pixels()) is None:
            break
        template = template or Template(pixels)
        is_sure = any(each.correlation >= _SURE_CORRELATION for each in found.values())
        if template.is_blank or (tried >= _FEW and is_sure):
            break
        picture = shortlist.small_picture(frame)
        if picture is not None and (match := template.locate(picture)):
            found[frame] = match
            box = bounding_box(pixels.shape[1::-1], picture.shape[1::-1], match.transform)
            if min(box[2:]) <= _WHOLE:
                regions[frame] = region_of(box, shortlist.full_size(frame))
    return found, regions


def _candidates(shortlist: Shortlist) -> Iterator[int]:
    """The frames to verify, the likeliest first. The smaller the query, the more there are."""
    ranking = shortlist.ranking
    ranking = ranking.pick(np.flatnonzero(ranking.frames[:_DEPTH] != (shortlist.own or 0)))
    if not len(ranking):
        return
    area = shortlist.query_area()
    shortlist.look_ahead(ranking.frames[:_NEIGHBOURS])

    def is_larger(frame: int) -> bool:
        return area <= _SMALLER * shortlist.area(frame)

    # The second largest of its neighbours, as other crops are like a crop, and one large picture says little.
    usual = sorted(map(shortlist.area, ranking.frames[:_NEIGHBOURS].tolist()))
    share = min(1.0, area / usual[-2 if len(usual) == _NEIGHBOURS else -1])
    if not (tries := _tries(shortlist, share)):
        return
    possible, likely, unenlarged, same = _shared_colours(
        shortlist, ranking.frames, (_SMALLEST_CROP, _USUAL_CROP, 0.7 * share, 1)
    )
    priority = np.where(possible >= _ALL_COLOURS, shortlist.first_similarities(ranking) + likely, 0)
    order, best = np.argsort(-priority, kind="stable"), priority.max()
    order = order[priority[order] >= max(_MIN_PRIORITY, best - _NEAR_BEST / share)]
    # The search goes deep because the query is small, so the rest must be large enough to hold it at its own size.
    order = np.r_[order[:_FEW], order[_FEW:][unenlarged[order[_FEW:]] >= _ALL_COLOURS]]
    if shortlist.own:
        order = order[:_NEIGHBOURS]
        order = order[[is_larger(frame) for frame in ranking.frames[order].tolist()]]
        # Reading the hit that is next already would take as long as this whole search, and move nothing.
        if len(order) and order[0] == 0:
            return
    shortlist.look_ahead(ranking.frames[order[:tries]])
    budget = max(_CHEAP_READ, tries * _MEAN_READ)
    for tried, place in enumerate(order[:tries].tolist()):
        frame = int(ranking.frames[place])
        cost = shortlist.read_cost(frame)
        if cost <= min(budget, _CHEAP_READ):
            budget -= cost
            yield frame
        elif tried < _FEW and cost <= MAX_READ_COST:
            is_likely = priority[place] >= max(_MIN_COSTLY_PRIORITY, best - _NEAR_BEST)
            may_be_turned = tried == 0 and place > 0 and same[place] >= _SAME_COLOURS
            if is_likely and (may_be_turned or is_larger(frame)):
                yield frame


def _tries(shortlist: Shortlist, share: float) -> int:
    """How many files to read. A query of the usual size gets as many as take less time than describing it did."""
    if shortlist.own:
        return _FEW if share <= _SMALLER else 0
    if share <= _SMALLER:
        return min(round(_FEW / share**2), _MANY)
    return _FEW if shortlist.has_network else 0


def _shared_colours(shortlist: Shortlist, frames: np.ndarray, parts: Sequence[float]) -> np.ndarray:
    """(parts, frames): the share of the query's colours that the frame could hold, were the query that part of it.

    Cropping and turning add no colours. Where no histograms are stored, nothing speaks against a frame.
    """
    descriptor = REGISTRY["hsv"]
    if (histograms := shortlist.stored_vectors(descriptor, frames)) is None:
        return np.ones((len(parts), len(frames)))
    own = shortlist.query_vector(descriptor).astype(np.float32)
    theirs = histograms[:, own > 0].astype(np.float32)
    return np.array([np.minimum(own[own > 0], theirs / part).sum(axis=1) for part in parts])


def _lifted(shortlist: Shortlist, found: dict[int, Match], regions: dict[int, Region]) -> Ranking:
    """The ranking with the found frames first, after an indexed query, and with scores to match."""
    ranking = shortlist.ranking
    frames, is_own = ranking.frames.tolist(), ranking.frames == (shortlist.own or 0)
    fits = np.array([found[frame].correlation if frame in found else 0 for frame in frames])
    order = np.lexsort((-fits, ~is_own))
    floor = ranking.scores[(fits == 0) & ~is_own].max(initial=0)
    scores = np.where(ranking.scores > floor, ranking.scores, floor + max(1 - floor, 1e-3) * fits / 2)
    scores = np.where((fits > 0) | is_own, scores, ranking.scores)[order]
    orientations = {frame: inverse(nearest_orientation(each.transform)) for frame, each in found.items()}
    return replace(
        ranking.pick(order),
        scores=np.maximum.accumulate(scores[::-1])[::-1],
        regions=ranking.regions | regions,
        orientations=ranking.orientations | orientations,
    )
