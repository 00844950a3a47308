"""Step 5, present: from hits to results, with their scores, fields, regions and reasons."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..plots.tiles import Tile
from ..rerankers import Ranking
from .collapse import Collapsed, Match
from .examples import Example
from .files import FileResolver
from .localise import Localiser
from .plan import Plan
from .query import Query
from .results import Hit, Results
from .retrieve import retrieve
from .samples import Sample, evenly
from .scorer import Scorer

_DRAWN = 5
"""How many slices of a query's series a sheet shows."""


def present(plan: Plan, collapsed: Collapsed) -> Results:
    hits, text_and_colour = described_hits(plan, collapsed), plan.text_and_colour
    method = str(plan.ranker.method) if plan.ranker else text_and_colour.name
    notes = plan.notes if hits else [*plan.notes, *why_nothing(plan, _nearest(plan))]
    tiles = query_tiles(plan.query, plan.liked, plan.unliked)
    return Results(hits, method, notes, (text_and_colour.heading, tiles), plan.query.window)


def described_hits(plan: Plan, collapsed: Collapsed) -> list[Hit]:
    FileResolver(plan.catalogue).with_metadata(collapsed.hits)
    _annotate(plan, collapsed)
    plan.text_and_colour.add_matched_words(collapsed.hits)
    return collapsed.hits


def _annotate(plan: Plan, collapsed: Collapsed) -> None:
    catalogue, query, ranking, matches = plan.catalogue, plan.query, collapsed.ranking, collapsed.matches
    frames = ranking.frames.tolist()
    found_by = np.array([matches[frame][0].subquery if matches else 0 for frame in frames], int)
    contributions = _contributions(plan, ranking, found_by) if query.explain else {}
    localisers = [Localiser(plan.ranker, each, ranking) for each in plan.subqueries] if plan.ranker else []
    numbers = catalogue.frames.numbers(ranking.frames)
    times = catalogue.frames.times(ranking.frames) if numbers else {}
    sizes = {} if query.every_slice else _series_sizes(catalogue, ranking.frames)
    for place, (hit, frame) in enumerate(zip(collapsed.hits, frames, strict=True)):
        hit.score, hit.distance = float(ranking.scores[place]), max(0.0, float(ranking.distances[place]))
        hit.frame, hit.time, hit.slices = numbers.get(frame), times.get(frame), sizes.get(frame)
        if localisers:
            hit.region = localisers[found_by[place]].region(frame, ranking.variants[place])
            hit.orientation = localisers[found_by[place]].orientation(frame)
        if hit.clip and hit.time is not None:  # The clip matched, and its still is shown.
            hit.frame = hit.time = hit.region = None
        if contributions:
            hit.contributions = {name: float(each[place]) for name, each in contributions.items()}
        if matches and len(plan.liked[0].examples) > 1:
            hit.matches = _match_records(plan, hit, matches[frame])


def _contributions(plan: Plan, ranking: Ranking, found_by: np.ndarray) -> dict[str, np.ndarray]:
    """What each descriptor, the text and the colours add to each frame's score, in the subquery that found it."""
    found: dict[str, np.ndarray] = {}
    for number in np.unique(found_by):
        chosen = found_by == number
        for space in plan.ranker.spaces.values() if plan.ranker else ():
            scorer = Scorer(space, plan.subqueries[number])
            for name, part in scorer.contributions(ranking.frames[chosen], ranking.variants[chosen]).items():
                found.setdefault(name, np.zeros(len(ranking)))[chosen] = part
    return found | {name: part[ranking.frames] for name, part in plan.text_and_colour.parts.items()}


def _series_sizes(catalogue: Catalogue, frames: np.ndarray) -> dict[int, int]:
    """For those of `frames` that are one of several slices, how many their series has."""
    if not (series := catalogue.slices.series()):
        return {}
    sizes = catalogue.database.remember(
        "series' sizes", lambda: np.bincount(series.of[catalogue.shown_frames()], minlength=len(series.of))
    )
    return {
        frame: int(sizes[own])
        for frame, own in zip(frames.tolist(), series.of[frames], strict=True)
        if own and sizes[own] > 1
    }


def _match_records(plan: Plan, hit: Hit, matches: list[Match]) -> list[dict[str, Any]]:
    """For `Hit.matches`."""
    catalogue, frames = plan.catalogue, np.array([match.frame for match in matches])
    contents, numbers = catalogue.frames.contents(frames).tolist(), catalogue.frames.numbers(frames)
    files, folder, records = catalogue.files.of_contents(contents), os.path.dirname(hit.path), []
    for match, content in zip(matches, contents, strict=True):
        copies = sorted(files.get(content, []), key=lambda file: os.path.dirname(file.path) != folder)
        example = plan.subqueries[match.subquery].liked[0]
        for each in FileResolver(catalogue, plan.files).slice_hits(copies)[:1]:
            record = {
                "distance": match.distance,
                "path": each.clip if each.clip and match.frame in numbers else each.path,
                "frame": numbers.get(match.frame),
                "query": example.path,
                "query_frame": example.number,
            }
            records.append({name: value for name, value in record.items() if value is not None})
    return records


def _nearest(plan: Plan) -> float:
    """The distance of the nearest image, if a cut-off may have kept it out."""
    if plan.query.cutoff is None:
        return np.inf
    uncut = (retrieve(plan.catalogue, plan.ranker, replace(each, cutoff=None), 1) for each in plan.subqueries)
    return min(each.ranking.distances.min(initial=np.inf) for each in uncut)


def why_nothing(plan: Plan, nearest: float) -> list[str]:
    """A note on why there is no hit, unless the plan has one already."""
    catalogue, cutoff = plan.catalogue, plan.query.cutoff
    if not plan.ranker and plan.text_and_colour.matches_nothing(plan.subqueries[0].allowed):
        return []
    if cutoff is not None and nearest < np.inf:
        return [f"Nothing is as close as {cutoff:g}; the nearest image is at {nearest:.4g}."]
    if not catalogue.files.shown_contents().any():
        return ["The index holds no images."]
    return ["No image matches." if plan.files is not None else "No image that still exists matches."]


def query_tiles(query: Query, liked: list[Sample], unliked: list[Sample]) -> list[Tile]:
    tiles = [
        Tile(example.source, role, _name(example), None, example.number)
        for role, samples in (("like", liked), ("unlike", unliked))
        for sample in samples
        for example in evenly(sample.examples, _DRAWN)
        if example.source is not None
    ]
    if query.region is not None:
        x, y, width, height = map(round, query.region)
        tiles[0] = replace(tiles[0], region=(x, y, width, height))
    return tiles


def _name(example: Example) -> str:
    name = os.path.basename(example.path or "")
    return name if example.number is None else f"{name}, frame {example.number}".removeprefix(", ")
