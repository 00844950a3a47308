"""Lifting the picture that the query was cut from, or is a turned copy of, when no method is named.

Looking at a candidate's pixels means reading its file, so the stored vectors first say which few are worth it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..catalogue import Catalogue
from ..descriptors import REGISTRY
from ..descriptors.placement import Placement, Template
from ..errors import UnreadableImage
from ..rerankers import Ranking
from .examples import Example
from .placing import MAX_LOAD, area_of, load_of, region_of
from .question import Question
from .ranker import SHORTLIST, Ranker
from .shortlists import holders, small_picture

_SMALLER = 0.6
"""A query with at most this share of a picture's pixels looks like a crop of it."""
_NEIGHBOURS = 5
_FEW, _MANY = 3, 100
_CHEAP_LOAD, _LOAD_A_TRY = 1_000_000, 350_000
"""See `load_of`: the most for a file that is read on slight evidence, and the mean for a search's files."""
_SMALLEST_CROP, _USUAL_CROP = 0.04, 0.25
_ALL_COLOURS, _SAME_COLOURS = 0.95, 0.85
"""Shares of the query's colours; a codec moves some to other bins."""
_MIN_PROMISE, _MIN_COSTLY_PROMISE, _NEAR_BEST = 0.75, 1.15, 0.1
"""A candidate's promise is its similarity, plus the share of the query's colours that a usual crop could have."""
_SURE_FIT = 0.97


def with_source_first(ranker: Ranker, question: Question, ranking: Ranking) -> Ranking:
    """The ranking with the pictures that are seen to hold the query first, and with where and how they do."""
    example, *others = *question.liked, *question.unliked
    if others or example.is_vector or (example.cut and question.own):
        return ranking
    with suppress(UnreadableImage):  # The query is indexed, and its file is offline.
        if found := _verified(ranker, question, ranking):
            return _lifted(ranker.catalogue, ranking, found, question.own)
    return ranking


def _verified(ranker: Ranker, question: Question, ranking: Ranking) -> dict[int, Placement]:
    template, found = None, dict[int, Placement]()
    for tried, frame in enumerate(_suspects(ranker, question, ranking)):
        template = template or Template(question.liked[0].pixels)
        if template.is_blank or (tried >= _FEW and any(each.fit >= _SURE_FIT for each in found.values())):
            break
        picture = small_picture(holders(ranker.catalogue, np.array([frame]))[frame])
        if picture and (placement := template.place_in(picture.pixels)):
            found[frame] = placement
    return found


def _suspects(ranker: Ranker, question: Question, ranking: Ranking) -> Iterator[int]:
    """The frames that are worth reading, the likeliest first. The smaller the query, the more there are."""
    catalogue, example = ranker.catalogue, question.liked[0]
    ranking = ranking.pick(np.flatnonzero(ranking.frames[:SHORTLIST] != (question.own or 0)))
    if not len(ranking):
        return
    area = area_of(catalogue, example.frame) if example.frame else int(np.prod(example.size))

    def is_larger(frame: int) -> bool:
        return area <= _SMALLER * area_of(catalogue, frame)

    # The second largest of its neighbours, as other crops are like a crop, and one large picture says little.
    usual = sorted(area_of(catalogue, frame) for frame in ranking.frames[:_NEIGHBOURS].tolist())
    share = min(1.0, area / usual[-2 if len(usual) == _NEIGHBOURS else -1])
    if not (tries := _tries(ranker, example, share)):
        return
    possible, likely, unenlarged, same = _colour_room(
        catalogue, example, ranking.frames, (_SMALLEST_CROP, _USUAL_CROP, 0.7 * share, 1)
    )
    promise = np.where(possible >= _ALL_COLOURS, 1 - ranking.distances / ranker.first.typical + likely, 0)
    order, best = np.argsort(-promise, kind="stable"), promise.max()
    order = order[promise[order] >= max(_MIN_PROMISE, best - _NEAR_BEST / share)]
    # The search goes deep because the query is small, so the rest must be large enough to hold it at its own size.
    order = np.r_[order[:_FEW], order[_FEW:][unenlarged[order[_FEW:]] >= _ALL_COLOURS]]
    if example.frame:
        order = order[:_NEIGHBOURS]
        order = order[[is_larger(frame) for frame in ranking.frames[order].tolist()]]
        # Reading the hit that is next already would take as long as this whole search, and move nothing.
        if len(order) and order[0] == 0:
            return
    budget = max(_CHEAP_LOAD, tries * _LOAD_A_TRY)
    for tried, place in enumerate(order[:tries].tolist()):
        frame = int(ranking.frames[place])
        load = load_of(catalogue, frame)
        if load <= min(budget, _CHEAP_LOAD):
            budget -= load
            yield frame
        elif tried < _FEW and load <= MAX_LOAD:
            is_promising = promise[place] >= max(_MIN_COSTLY_PROMISE, best - _NEAR_BEST)
            may_be_turned = tried == 0 and place > 0 and same[place] >= _SAME_COLOURS
            if is_promising and (may_be_turned or is_larger(frame)):
                yield frame


def _tries(ranker: Ranker, example: Example, share: float) -> int:
    """A query of the usual size gets as many as take a fraction of the time that describing it did."""
    if example.frame:
        return _FEW if share <= _SMALLER else 0
    if share <= _SMALLER:
        return min(round(_FEW / share**2), _MANY)
    return _FEW if any(descriptor.weights for descriptor in ranker.method.descriptors) else 0


def _colour_room(
    catalogue: Catalogue, example: Example, frames: np.ndarray, parts: Sequence[float]
) -> np.ndarray:
    """How much of the query's colours each frame could hold, were the query each of these `parts` of it.

    Cropping and turning add no colours. Where no histograms are stored, nothing speaks against a frame.
    """
    descriptor = REGISTRY["hsv"]
    if table := catalogue.vectors.table(descriptor):
        held, histograms = catalogue.vectors.get(table, frames)
        if len(held) == len(frames):
            own = example.vector(descriptor).astype(np.float32)
            theirs = histograms[:, own > 0].astype(np.float32)[np.searchsorted(held, frames)]
            return np.array([np.minimum(own[own > 0], theirs / part).sum(axis=1) for part in parts])
    return np.ones((len(parts), len(frames)))


def _lifted(catalogue: Catalogue, ranking: Ranking, found: dict[int, Placement], own: int | None) -> Ranking:
    frames, is_own = ranking.frames.tolist(), ranking.frames == (own or 0)
    fits = np.array([found[frame].fit if frame in found else 0 for frame in frames])
    order = np.lexsort((-fits, ~is_own))
    floor = ranking.scores[(fits == 0) & ~is_own].max(initial=0)
    scores = np.where(ranking.scores > floor, ranking.scores, floor + max(1 - floor, 1e-3) * fits / 2)
    scores = np.where((fits > 0) | is_own, scores, ranking.scores)[order]
    regions = {
        frame: region_of(catalogue, frame, each.box) for frame, each in found.items() if not each.is_whole
    }
    return replace(
        ranking.pick(order),
        scores=np.maximum.accumulate(scores[::-1])[::-1],
        regions=ranking.regions | regions,
        orientations=ranking.orientations | {frame: each.orientation for frame, each in found.items()},
    )
