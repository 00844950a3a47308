"""From an inquiry's ranking to the hits that a user is given."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..plots.tiles import Tile
from ..rerankers import Ranking
from .examples import Example
from .inquiry import Inquiry
from .placing import Placer
from .presenter import Presenter
from .results import Hit, Results
from .samples import evenly
from .series import matches, present_slices, series_sizes, slice_hits

_PAGE = 16
_DRAWN = 5
"""Of the slices of a series that is asked with."""


def list_results(inquiry: Inquiry) -> Results:
    hits, ranking = _best_hits(inquiry)
    _annotate(inquiry, hits, ranking)
    terms, notes = inquiry.terms, inquiry.notes
    terms.description.say_matches(hits)
    if not hits and (inquiry.ranker or not terms.description.matches_nothing(terms.allowed)):
        notes = [*notes, inquiry.why_nothing()]
    method = str(inquiry.ranker.method) if inquiry.ranker else terms.description.name
    return Results(
        hits, method, notes, (terms.description.heading, _query_tiles(inquiry)), inquiry.query.window
    )


def _best_hits(inquiry: Inquiry) -> tuple[list[Hit], Ranking]:
    """Deleted files, unliked ones and grouping thin a ranking out, so it looks deeper until k are left."""
    catalogue, k = inquiry.catalogue, min(inquiry.query.k, sys.maxsize)
    depth = min(k, catalogue.frames.length()) + len(inquiry.unwanted) + 8
    while True:
        ranking, presenter, gone = inquiry.rank(depth), Presenter(catalogue, inquiry.files), list[int]()
        found = list(itertools.islice(_hits(inquiry, presenter, ranking, gone), k))
        if gone:
            inquiry.narrow(present_slices(presenter, gone))
        elif len(found) == k or len(ranking) < depth:
            hits = presenter.with_metadata([hit for hit, _ in found])
            return hits, ranking.pick(np.array([place for _, place in found], int))
        else:
            depth = 4 * len(ranking)


def _hits(
    inquiry: Inquiry, presenter: Presenter, ranking: Ranking, gone: list[int]
) -> Iterator[tuple[Hit, int]]:
    """Each hit, with its place in the ranking. Slices that have left the disk are added to `gone`."""
    groups, contents = inquiry.terms.groups, inquiry.catalogue.frames.contents(ranking.frames)
    own_paths, taken = {example.path for each in inquiry.liked for example in each.examples}, set()
    series, units = inquiry.catalogue.slices.series(), inquiry.units_at(ranking.frames)
    for start in range(0, len(ranking), _PAGE):
        page = contents[start : start + _PAGE].tolist()
        files = inquiry.catalogue.files.of_contents(page)
        for place, content in enumerate(page, start):
            if units[place] in inquiry.unwanted:
                continue
            holders = sorted(files.get(content, []), key=lambda file: file.path not in own_paths)
            hits: Iterable[Hit] = presenter.hits(holders)
            if series and series.of[content] and inquiry.units is not None:
                hits = slice_hits(presenter, holders)[: None if inquiry.query.every_slice else 1]
                if not hits:
                    gone.append(content)
            for hit in hits:
                group = groups.of(hit.id) if groups else None
                if group is None or group not in taken:
                    taken.add(group)
                    yield hit, place


def _annotate(inquiry: Inquiry, hits: list[Hit], ranking: Ranking) -> None:
    catalogue, query, ranker, pairs = inquiry.catalogue, inquiry.query, inquiry.ranker, inquiry.pairs
    shares = inquiry.shares(ranking) if query.explain and hits else {}
    placers = [Placer(ranker, question, ranking) for question in inquiry.questions] if ranker else []
    numbers = catalogue.frames.numbers(ranking.frames)
    times = catalogue.frames.times(ranking.frames) if numbers else {}
    sizes = {} if query.every_slice else series_sizes(catalogue, ranking.frames)
    for place, (hit, frame) in enumerate(zip(hits, ranking.frames.tolist(), strict=True)):
        hit.score, hit.distance = float(ranking.scores[place]), max(0.0, float(ranking.distances[place]))
        hit.frame, hit.time, hit.slices = numbers.get(frame), times.get(frame), sizes.get(frame)
        if placers:
            placer = placers[pairs[frame][0].turn if pairs else 0]
            hit.region, hit.orientation = (
                placer.region(frame, ranking.variants[place]),
                placer.orientation(frame),
            )
        if hit.clip and hit.time is not None:  # The clip matched, and its still is shown.
            hit.frame = hit.time = hit.region = None
        if shares:
            hit.contributions = {name: float(share[place]) for name, share in shares.items()}
        if pairs and len(inquiry.liked[0].examples) > 1:
            asked = [question.liked[0] for question in inquiry.questions]
            hit.matches = matches(Presenter(catalogue, inquiry.files), hit, pairs[frame], asked)


def _query_tiles(inquiry: Inquiry) -> list[Tile]:
    tiles = [
        Tile(example.source, role, _name(example), None, example.number)
        for role, samples in (("like", inquiry.liked), ("unlike", inquiry.terms.unliked))
        for sample in samples
        for example in evenly(sample.examples, _DRAWN)
        if example.source is not None
    ]
    if inquiry.query.region is not None:
        x, y, width, height = map(round, inquiry.query.region)
        tiles[0] = replace(tiles[0], region=(x, y, width, height))
    return tiles


def _name(example: Example) -> str:
    name = os.path.basename(example.path or "")
    return name if example.number is None else f"{name}, frame {example.number}".removeprefix(", ")
