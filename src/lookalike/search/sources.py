"""Lifting the picture that the query was cut from, or is a turned copy of, when no method is named.

Looking at a candidate's pixels means reading its file, so the stored vectors first say which few are worth it.
"""

from collections.abc import Iterator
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
_FEW, _MANY = 3, 100
_CHEAP_LOAD, _LOAD_A_TRY = 1_000_000, 350_000
_MIN_CONTAINED, _SAME_COLOURS = 0.95, 0.85
_MIN_PROMISE, _MIN_COSTLY_PROMISE, _NEAR_BEST = 1.0, 1.15, 0.1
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
        if tried >= _FEW and any(each.fit >= _SURE_FIT for each in found.values()):
            break
        if picture := small_picture(holders(ranker.catalogue, np.array([frame]))[frame]):
            template = template or Template(question.liked[0].pixels)
            if placement := template.place_in(picture.pixels):
                found[frame] = placement
    return found


def _suspects(ranker: Ranker, question: Question, ranking: Ranking) -> Iterator[int]:
    """The frames that are worth reading, the likeliest first. The smaller the query, the more there are."""
    catalogue, example = ranker.catalogue, question.liked[0]
    ranking = ranking.pick(np.flatnonzero(ranking.frames[:SHORTLIST] != (question.own or 0)))
    if not len(ranking):
        return
    area = area_of(catalogue, example.frame) if example.frame else int(np.prod(example.size))
    usual = sorted(area_of(catalogue, frame) for frame in ranking.frames[:_FEW].tolist())
    share = min(1.0, area / usual[len(usual) // 2])
    tries = _tries(ranker, example, share)
    if not tries:
        return
    contained, likely, same = _colour_evidence(catalogue, example, ranking.frames)
    promise = 1 - ranking.distances / ranker.first.typical + likely
    promise[contained < _MIN_CONTAINED] = 0
    best, budget = promise.max(), max(_CHEAP_LOAD, tries * _LOAD_A_TRY)
    for tried, place in enumerate(np.argsort(-promise, kind="stable")[:tries].tolist()):
        if promise[place] < max(_MIN_PROMISE, best - _NEAR_BEST / share):
            return
        frame = int(ranking.frames[place])
        load = load_of(catalogue, frame)
        if load <= min(budget, _CHEAP_LOAD):
            budget -= load
            yield frame
        elif (
            tried < _FEW
            and load <= MAX_LOAD
            and promise[place] >= max(_MIN_COSTLY_PROMISE, best - _NEAR_BEST)
        ):
            is_turned = tried == 0 and place > 0 and same[place] >= _SAME_COLOURS
            if is_turned or area <= _SMALLER * area_of(catalogue, frame):
                yield frame


def _tries(ranker: Ranker, example: Example, share: float) -> int:
    """A query of the usual size gets as many as take a fraction of the time that describing it did."""
    if example.frame:
        return 1 if share <= _SMALLER else 0
    if share <= _SMALLER:
        return int(np.clip(share**-2, _FEW, _MANY))
    return _FEW if any(descriptor.weights for descriptor in ranker.method.descriptors) else 0


def _colour_evidence(catalogue: Catalogue, example: Example, frames: np.ndarray) -> np.ndarray:
    """How much of the query's colours each frame has room for, were the query 4%, 25% or all of it.

    Cropping and turning add no colours. Where no histogram is stored, nothing speaks against a frame.
    """
    descriptor, evidence = REGISTRY["hsv"], np.ones((3, len(frames)))
    if table := catalogue.vectors.table(descriptor):
        held, histograms = catalogue.vectors.get(table, frames)
        if len(held) == len(frames):
            own = example.vector(descriptor).astype(np.float32)
            theirs = histograms[:, own > 0].astype(np.float32)[np.searchsorted(held, frames)]
            for row, part in enumerate((0.04, 0.25, 1)):
                evidence[row] = np.minimum(own[own > 0], theirs / part).sum(axis=1)
    return evidence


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
