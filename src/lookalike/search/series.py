"""Series in a ranking: what counts as one hit, and how the rankings of a query's slices become one."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..catalogue import Catalogue, File
from ..catalogue.fields import Column
from ..rerankers import Ranking
from .examples import Example
from .presenter import Presenter
from .results import Hit

MATCHES = 3
"""How many of a series' best matches a hit names."""


def units_of(catalogue: Catalogue, every_slice: bool) -> np.ndarray | None:
    """By frame id, a number that the frames of one hit share. None where each content is a hit."""
    if not (series := catalogue.slices.series()):
        return None

    def compute() -> np.ndarray:
        frames = np.arange(catalogue.frames.length())
        return np.where(
            series.of > 0, frames if every_slice else series.of, catalogue.frames.contents(frames)
        )

    return catalogue.database.remember(("units", every_slice), compute)


def grouped_units(catalogue: Catalogue, groups: Column) -> np.ndarray:
    """As `units_of`, where the files that share a field's value are one."""
    length, (files, contents) = catalogue.frames.length(), catalogue.files.shown().T
    codes, valued = np.full(length, -1), groups.codes[files] >= 0
    codes[contents[valued]] = groups.codes[files[valued]]
    codes, units = catalogue.frames.spread(codes), units_of(catalogue, False)
    return np.where(
        codes >= 0, length + codes, catalogue.frames.contents(np.arange(length)) if units is None else units
    )


class Pair(NamedTuple):
    """One of the query's slices, and the frame that it matched."""

    turn: int
    frame: int
    distance: float


def pooled(
    rankings: Sequence[Ranking], units: Sequence[np.ndarray], by_best: bool
) -> tuple[Ranking, dict[int, list[Pair]]]:
    """Each unit by its mean score in the `rankings`, which are of these `units`; or else `by_best` score.

    A unit is shown by its nearest frame. Under that frame's id, the second result has its best pairs.
    """
    turns = np.repeat(np.arange(len(rankings)), [len(each) for each in rankings])
    frames, scores, distances, variants = (
        np.concatenate([getattr(each, name) for each in rankings])
        for name in ("frames", "scores", "distances", "variants")
    )
    order = np.lexsort((-scores, distances))
    _, firsts, codes = np.unique(np.concatenate(units)[order], return_index=True, return_inverse=True)
    # A unit that a slice did not reach is as far from it as an unrelated one, or as its last.
    table = np.array([[each.scores.min(initial=0)] for each in rankings], float).repeat(len(firsts), axis=1)
    table[turns[order], codes] = scores[order]
    totals = table.max(axis=0) if by_best else table.mean(axis=0)
    ranked = np.lexsort((firsts, -totals))
    best = order[firsts[ranked]]
    shown, pairs = frames[order[firsts]].tolist(), dict[int, list[Pair]]()
    for place, code in zip(order.tolist(), codes.tolist(), strict=True):
        if len(found := pairs.setdefault(shown[code], [])) < MATCHES:
            found.append(Pair(int(turns[place]), int(frames[place]), max(0.0, float(distances[place]))))
    regions = {
        frame: region
        for frame, (top, *_) in pairs.items()
        if (region := rankings[top.turn].regions.get(frame))
    }
    return Ranking(frames[best], totals[ranked], distances[best], variants[best], regions), pairs


def matches(presenter: Presenter, hit: Hit, pairs: list[Pair], asked: list[Example]) -> list[dict[str, Any]]:
    """For `Hit.matches`. `asked` has the query's slice of each turn."""
    catalogue, frames = presenter.catalogue, np.array([pair.frame for pair in pairs])
    contents, numbers = catalogue.frames.contents(frames).tolist(), catalogue.frames.numbers(frames)
    files, found = catalogue.files.of_contents(contents), []
    for pair, content in zip(pairs, contents, strict=True):
        holders = sorted(
            files.get(content, []), key=lambda file: os.path.dirname(file.path) != os.path.dirname(hit.path)
        )
        for each in slice_hits(presenter, holders)[:1]:
            match = {
                "distance": pair.distance,
                "path": each.clip if each.clip and pair.frame in numbers else each.path,
                "frame": numbers.get(pair.frame),
                "query": asked[pair.turn].path,
                "query_frame": asked[pair.turn].number,
            }
            found.append({name: value for name, value in match.items() if value is not None})
    return found


def slice_hits(presenter: Presenter, files: Iterable[File]) -> list[Hit]:
    """As `presenter.hits`, which would give a file for only one of its slices."""
    return list(Presenter(presenter.catalogue, presenter.allowed).hits(files))


def present_slices(presenter: Presenter, gone: list[int]) -> np.ndarray:
    """By frame id, false for all that has left the disk of these contents' series, so that the rest can stand in."""
    catalogue, series = presenter.catalogue, presenter.catalogue.slices.series()
    assert series
    contents = np.flatnonzero(np.isin(series.of, series.of[gone]) & catalogue.files.shown_contents())
    present = np.ones(len(series.of), bool)
    for content, files in catalogue.files.of_contents(contents).items():
        present[content] = bool(slice_hits(presenter, files))
    present[gone] = False
    return catalogue.frames.spread(present)


def series_sizes(catalogue: Catalogue, frames: np.ndarray) -> dict[int, int]:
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
