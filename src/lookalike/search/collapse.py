"""Step 4, collapse: from rankings of frames to hits, one for each file, series, group, or RAW or Live pair."""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..rerankers import Ranking
from ..storage import look_ahead
from .files import FileResolver
from .plan import Plan
from .query import Query
from .results import Hit
from .samples import Sample
from .spaces import Space
from .subquery import Subquery, both

_MATCHES = 3
"""How many of a series' best matches a hit names."""
_PAGE = 16


class Match(NamedTuple):
    """A frame that one of several subqueries found."""

    subquery: int
    frame: int
    distance: float


class Collapsed(NamedTuple):
    hits: list[Hit]
    """At most k, without scores or fields."""
    ranking: Ranking
    """The frame and score of each hit."""
    matches: dict[int, list[Match]]
    """If several rankings were pooled: by each hit's frame, its best matches."""
    depth: int
    """How many keys were ranked."""
    gone: list[int]
    """The contents of slices that stood for their series, and have left the disk."""


def collapse(plan: Plan, rankings: Sequence[Ranking]) -> Collapsed:
    if len(rankings) == 1:
        return hits_of(plan, rankings[0], {})
    assert plan.ranker
    keys = [plan.keys_of(each.frames) for each in rankings]
    shares = partial(shares_of, plan) if is_video(plan.liked) else None
    return hits_of(plan, *merged(plan.query, plan.subqueries, plan.ranker.first, rankings, keys, shares))


def is_video(liked: Sequence[Sample]) -> bool:
    return len(liked) == 1 and liked[0].scenes > 0


def merged(
    query: Query,
    subqueries: Sequence[Subquery],
    space: Space,
    rankings: Sequence[Ranking],
    keys: Sequence[np.ndarray],
    shares: Callable[[np.ndarray], np.ndarray] | None,
) -> tuple[Ranking, dict[int, list[Match]]]:
    """The subqueries' rankings, `pooled`. A query that is a video has `shares`."""
    if not shares:
        return pooled(rankings, keys, query.every_slice)
    rankings = list(map(partial(_with_first_stage, space), subqueries, rankings))
    return pooled(rankings, keys, query.every_slice, shares)


def hits_of(plan: Plan, ranking: Ranking, matches: dict[int, list[Match]]) -> Collapsed:
    gone: list[int] = []
    found = list(itertools.islice(_hits(plan, ranking, gone), min(plan.query.k, sys.maxsize)))
    places = np.array([place for _, place in found], int)
    return Collapsed([hit for hit, _ in found], ranking.pick(places), matches, len(ranking), gone)


def _with_first_stage(space: Space, subquery: Subquery, ranking: Ranking) -> Ranking:
    """Diffusion scores a like frame nearly as high as the very same one, so the first stage gets half a say."""
    plain = subquery.with_bonus(ranking.frames, 1 - ranking.distances / space.typical)
    return replace(ranking, scores=(ranking.scores + plain) / 2)


def shares_of(plan: Plan, frames: np.ndarray) -> np.ndarray:
    """For each frame's file, the share of the query's video that it can show: less if it is a shorter video.

    So one that is all the query's footage comes before one that has only the same intro.
    """
    every, contents = plan.catalogue.frames.numbered().contents, plan.catalogue.frames.contents(frames)
    counts = np.searchsorted(every, contents, "right") - np.searchsorted(every, contents)
    is_timed = np.isin(frames, list(plan.catalogue.frames.times(frames)))
    return np.where(is_timed, np.minimum(counts / plan.liked[0].scenes, 1), 1)


def pooled(
    rankings: Sequence[Ranking],
    keys: Sequence[np.ndarray],
    by_best: bool,
    shares: Callable[[np.ndarray], np.ndarray] = np.ones_like,
) -> tuple[Ranking, dict[int, list[Match]]]:
    """One ranking of the `keys` that the `rankings` hold, by their mean score or else their best.

    A key is shown by its nearest frame. Under that frame's id, the second result has its best matches.
    From those frames, `shares` says what share of each key's scores, the best ones, make its mean.
    """
    subqueries = np.repeat(np.arange(len(rankings)), [len(each) for each in rankings])
    frames, scores, distances, variants = (
        np.concatenate([getattr(each, name) for each in rankings])
        for name in ("frames", "scores", "distances", "variants")
    )
    order = np.lexsort((-scores, distances))
    _, firsts, codes = np.unique(np.concatenate(keys)[order], return_index=True, return_inverse=True)
    # A key that a slice did not reach is as far from it as an unrelated one, or as its last.
    table = np.array([[each.scores.min(initial=0)] for each in rankings], float).repeat(len(firsts), axis=1)
    table[subqueries[order], codes] = scores[order]
    counted = np.maximum(
        1, np.rint((0 if by_best else len(rankings)) * shares(frames[order[firsts]]))
    ).astype(int)
    totals = np.sort(table, axis=0)[::-1].cumsum(axis=0)[counted - 1, np.arange(len(firsts))] / counted
    ranked = np.lexsort((firsts, -totals))
    best = order[firsts[ranked]]
    shown, matches = frames[order[firsts]].tolist(), dict[int, list[Match]]()
    for place, code in zip(order.tolist(), codes.tolist(), strict=True):
        if len(found := matches.setdefault(shown[code], [])) < _MATCHES:
            found.append(Match(int(subqueries[place]), int(frames[place]), max(0.0, float(distances[place]))))
    regions = {
        frame: region
        for frame, (top, *_) in matches.items()
        if (region := rankings[top.subquery].regions.get(frame))
    }
    return Ranking(frames[best], totals[ranked], distances[best], variants[best], regions), matches


def _hits(plan: Plan, ranking: Ranking, gone: list[int]) -> Iterator[tuple[Hit, int]]:
    """Each hit, with its place in the ranking. Slices that have left the disk are added to `gone`."""
    catalogue, resolver = plan.catalogue, FileResolver(plan.catalogue, plan.files)
    contents, keys = catalogue.frames.contents(ranking.frames), plan.keys_of(ranking.frames)
    own_paths = {example.path for each in plan.liked for example in each.examples}
    series, unliked, listed_groups = catalogue.slices.series(), plan.unliked_keys, set()
    for start in range(0, len(ranking), _PAGE):
        page = contents[start : start + _PAGE].tolist()
        files = catalogue.files.of_contents(page)
        look_ahead(file.path for each in files.values() for file in each)
        for place, content in enumerate(page, start):
            if keys[place] in unliked:
                continue
            copies = sorted(files.get(content, []), key=lambda file: file.path not in own_paths)
            hits: Iterable[Hit] = resolver.hits(copies)
            if series and series.of[content] and plan.keys is not None:
                hits = resolver.slice_hits(copies)[: None if plan.query.every_slice else 1]
                if not hits:
                    gone.append(content)
            for hit in hits:
                group = plan.groups.of(hit.id) if plan.groups else None
                if group is None or group not in listed_groups:
                    listed_groups.add(group)
                    yield hit, place


def without_gone(plan: Plan, gone: list[int]) -> Plan:
    """The plan without the slices of these contents' series that have left the disk, so that others stand in."""
    catalogue, series = plan.catalogue, plan.catalogue.slices.series()
    assert series
    contents = np.flatnonzero(np.isin(series.of, series.of[gone]) & catalogue.files.shown_contents())
    resolver, present = FileResolver(catalogue, plan.files), np.ones(len(series.of), bool)
    for content, files in catalogue.files.of_contents(contents).items():
        present[content] = bool(resolver.slice_hits(files))
    present[gone] = False
    allowed = both(plan.subqueries[0].allowed, catalogue.frames.spread(present))
    return replace(plan, subqueries=[replace(each, allowed=allowed) for each in plan.subqueries])
