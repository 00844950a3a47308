"""A whole search: choose the method, turn the query into a question, and list the files that answer it."""

import itertools
import logging
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..cores import available_cores
from ..errors import LookalikeError, require
from ..images import Window, parse_window
from ..metadata.filters import matching_files
from ..plots.tiles import Tile
from ..rerankers import Ranking
from .description import Description
from .examples import Example
from .placing import Placer, method_for
from .presenter import Presenter
from .query import Query, check_complete
from .question import Question
from .ranker import SHORTLIST, Ranker, best_frames, choose_ranker
from .results import Hit, Results
from .samples import Sample, Sampler, evenly, is_folder, stretched
from .series import Pair, grouped_units, matches, pooled, present_slices, series_sizes, slice_hits, units_of
from .sketches import SKETCH_NOTE, sketch_ranker
from .sources import with_source_first

_PAGE = 16
_DRAWN = 5
"""Of the slices of a series that is asked with."""
_log = logging.getLogger("lookalike")


def search(catalogue: Catalogue, query: Query) -> Results:
    check_complete(query)
    searcher = Searcher(catalogue, query, by_example=query.liked > 0)
    results = searcher.answer(query.images)
    for note in results.notes:
        _log.warning(note)
    return results


class Searcher:
    """All that a query asks but its images, worked out once."""

    def __init__(self, catalogue: Catalogue, query: Query, by_example: bool) -> None:
        self.catalogue, self.query, self.by_example = catalogue, query, by_example
        self.ranker: Ranker | None = None
        self.notes: list[str] = []
        if by_example or query.method:
            self.ranker, self.notes = choose_ranker(catalogue, method_for(catalogue, query), query.distance)
        self.files = matching_files(catalogue, query.where)
        """By file id, whether it may be listed."""
        self.description = self._describe()
        self.bonus = self.description.scores()
        self.allowed = self.frames_of(self.files)
        self.notes += self.description.notes(self.allowed)
        self.sampler = Sampler(catalogue, self.ranker.usable if self.ranker else None)
        self.unliked = self.sampler.of_images(query.unlike)
        self.groups = catalogue.fields.column(query.group_by) if query.group_by else None
        self.same = catalogue.fields.column(query.exclude_same) if query.exclude_same else None

    def _describe(self) -> Description:
        methods = [*([self.ranker.method] if self.ranker else []), *self.catalogue.kept_methods()]
        description = Description(self.catalogue, self.query, methods, alone=not self.by_example)
        if description.files is not None:
            self.files = _both(self.files, description.files)
        return description

    def frames_of(self, files: np.ndarray | None) -> np.ndarray | None:
        """From a mask by file id to one by frame id."""
        if files is None:
            return None
        ids, contents = self.catalogue.files.shown().T
        allowed = np.zeros(self.catalogue.frames.length(), bool)
        allowed[contents[files[ids]]] = True
        return self.catalogue.frames.spread(allowed)

    def answer(self, images: Sequence[Any]) -> Results:
        query, cropped = self.query, self.query.region is not None
        require(
            not (cropped and images and is_folder(images[0])),
            "A region is part of one picture, not of a folder.",
        )
        liked = self.sampler.of_images(images, whole_first=not cropped)
        if self.ranker and query.vector is not None:
            stage, width = self.ranker.method.first, self.ranker.first.width
            liked += [
                Sample([Example.from_vector(self.catalogue, row, stage, width)], set())
                for row in query.vector
            ]
        return _Search(self, liked).results()


class _Search:
    """A query that holds a series asks a question for each of its sampled slices, and pools the rankings."""

    def __init__(self, searcher: Searcher, liked: list[Sample]) -> None:
        self.searcher, self.catalogue, self.query = searcher, searcher.catalogue, searcher.query
        self.ranker = searcher.ranker if liked else None
        self.liked, unliked, query = liked, searcher.unliked, searcher.query
        self.notes = [*searcher.notes, *(note for each in (*liked, *unliked) for note in each.notes)]
        examples = [example for each in liked for example in each.examples]
        if self.ranker and (ranker := sketch_ranker(self.ranker, query, examples)):
            self.notes.append(SKETCH_NOTE.format(shlex.quote(str(self.ranker.method))))
            self.ranker = ranker
        turns = max((len(each.examples) for each in (*liked, *unliked)), default=1)
        self.files, allowed = searcher.files, searcher.allowed
        if searcher.same:
            self.files = _both(self.files, self._others(searcher.same.codes))
            allowed = searcher.frames_of(self.files)
        if turns > 1 or any(each.is_scan for each in liked):
            allowed = self._without_ancillary(allowed)
        self.units = units_of(self.catalogue, query.every_slice)
        if searcher.groups and not query.every_slice:
            self.units = grouped_units(self.catalogue, searcher.groups) if turns > 1 else None
        contents = set().union(*(each.contents for each in unliked))
        self.unwanted = set(self._units(np.array(list(contents), int)).tolist())
        self.questions = []
        for turn in range(turns):
            good, bad = (
                [stretched(each.examples, turns)[turn] for each in side] for side in (liked, unliked)
            )
            if query.region is not None:
                good[0] = good[0].cropped(query.region)
            self.questions.append(
                Question(
                    good,
                    bad,
                    query.any_orientation,
                    searcher.bonus,
                    allowed,
                    query.cutoff,
                    query.exact,
                    self.units,
                )
            )
        self.pairs: dict[int, list[Pair]] = {}
        """Of the latest ranking; see `pooled`."""

    @property
    def question(self) -> Question:
        """For what all the questions share."""
        return self.questions[0]

    def _units(self, frames: np.ndarray) -> np.ndarray:
        return self.catalogue.frames.contents(frames) if self.units is None else self.units[frames]

    def _without_ancillary(self, allowed: np.ndarray | None) -> np.ndarray | None:
        """Scouts, reports and blanks answer only a query that is one, or that leaves nothing else."""
        series = self.catalogue.slices.series()
        if not series or not series.ancillary.any() or self.query.every_slice:
            return allowed
        rest = _both(allowed, self.catalogue.shown_frames() & ~series.ancillary)
        return rest if rest.any() and not any(each.ancillary for each in self.liked) else allowed

    def _others(self, codes: np.ndarray) -> np.ndarray:
        """By file id, whether its value differs from those of the query's files."""
        name = self.query.exclude_same
        own = self.catalogue.files.of_contents(set().union(*(each.contents for each in self.liked)))
        if not own:
            raise LookalikeError(
                f"The query is not in the index, so its {name} is unknown; use --where {name}!=..."
            )
        ids = [file.id for files in own.values() for file in files]
        if (codes[ids] < 0).all():
            self.notes.append(f"The query has no {name}, so only the query itself is left out.")
        others = ~np.isin(codes, np.setdiff1d(codes[ids], [-1]))
        others[ids] = False
        return others

    def _rank(self, depth: int) -> Ranking:
        if self.ranker and len(self.questions) > 1:
            with ThreadPoolExecutor(available_cores()) as threads:
                rankings = list(
                    threads.map(partial(self.ranker.rank, k=max(depth, SHORTLIST)), self.questions)
                )
            units = [self._units(each.frames) for each in rankings]
            ranking, self.pairs = pooled(rankings, units, by_best=self.query.every_slice)
            return ranking
        if self.ranker and (self.query.method or self.query.distance):
            return self.ranker.rank(self.question, depth)
        if self.ranker:
            ranking = self.ranker.rank(self.question, max(depth, SHORTLIST))
            return with_source_first(self.ranker, self.question, ranking)
        return self._rank_described(self.question, depth)

    def _rank_described(self, question: Question, depth: int) -> Ranking:
        """By words and colours alone."""
        scores, allowed = question.bonus, _both(question.allowed, self.catalogue.shown_frames())
        assert scores is not None
        distances = 1 - scores.astype(np.float64)
        if question.cutoff is not None:
            allowed = allowed & (distances <= question.cutoff)
        costs = np.where(allowed & (scores > 0), -scores, np.inf)
        _, frames = best_frames(
            self.catalogue, costs, self.catalogue.frames.tiebreaks(), slice(None), depth, self.units
        )
        return Ranking(frames, scores[frames], distances[frames], np.zeros(len(frames), int))

    def results(self) -> Results:
        # Deleted files, unliked ones and grouping thin the ranking out, so look deeper until k are left.
        k = min(self.query.k, sys.maxsize)
        depth = min(k, self.catalogue.frames.length()) + len(self.unwanted) + 8
        while True:
            ranking, presenter = self._rank(depth), Presenter(self.catalogue, self.files)
            gone: list[int] = []
            found = list(itertools.islice(self._hits(presenter, ranking, gone), k))
            if gone:
                present = present_slices(presenter, gone)
                self.questions = [
                    replace(each, allowed=_both(each.allowed, present)) for each in self.questions
                ]
                continue
            if len(found) == k or len(ranking) < depth:
                break
            depth = 4 * len(ranking)
        hits = presenter.with_metadata([hit for hit, _ in found])
        self._annotate(hits, ranking.pick(np.array([place for _, place in found], int)))
        description, window = self.searcher.description, parse_window(self.query.window)
        description.say_matches(hits)
        if not hits and (self.ranker or not description.matches_nothing(self.searcher.allowed)):
            self.notes.append(self._why_nothing())
        method = str(self.ranker.method) if self.ranker else description.name
        return Results(hits, method, self.notes, self._asked(window), window)

    def _hits(self, presenter: Presenter, ranking: Ranking, gone: list[int]) -> Iterator[tuple[Hit, int]]:
        """Each hit, with its place in the ranking. Slices that have left the disk are added to `gone`."""
        groups, contents = self.searcher.groups, self.catalogue.frames.contents(ranking.frames)
        own_paths, taken = {example.path for each in self.liked for example in each.examples}, set()
        series, units = self.catalogue.slices.series(), self._units(ranking.frames)
        for start in range(0, len(ranking), _PAGE):
            page = contents[start : start + _PAGE].tolist()
            files = self.catalogue.files.of_contents(page)
            for place, content in enumerate(page, start):
                if units[place] in self.unwanted:
                    continue
                holders = sorted(files.get(content, []), key=lambda file: file.path not in own_paths)
                hits: Iterable[Hit] = presenter.hits(holders)
                if series and series.of[content] and self.units is not None:
                    hits = slice_hits(presenter, holders)[: None if self.query.every_slice else 1]
                    if not hits:
                        gone.append(content)
                for hit in hits:
                    group = groups.of(hit.id) if groups else None
                    if group is None or group not in taken:
                        taken.add(group)
                        yield hit, place

    def _annotate(self, hits: list[Hit], ranking: Ranking) -> None:
        shares = self._shares(ranking) if self.query.explain and hits else {}
        placers = [Placer(self.ranker, each, ranking) for each in self.questions] if self.ranker else []
        numbers = self.catalogue.frames.numbers(ranking.frames)
        times = self.catalogue.frames.times(ranking.frames) if numbers else {}
        sizes = {} if self.query.every_slice else series_sizes(self.catalogue, ranking.frames)
        presenter = Presenter(self.catalogue, self.files)
        for place, (hit, frame) in enumerate(zip(hits, ranking.frames.tolist(), strict=True)):
            hit.score, hit.frame, hit.slices = (
                float(ranking.scores[place]),
                numbers.get(frame),
                sizes.get(frame),
            )
            hit.time, hit.distance = times.get(frame), max(0.0, float(ranking.distances[place]))
            if self.ranker:
                placer = placers[self.pairs[frame][0].turn if self.pairs else 0]
                hit.region = placer.region(frame, ranking.variants[place])
                hit.orientation = placer.orientation(frame)
            if hit.clip and hit.time is not None:  # The clip matched, and its still is shown.
                hit.frame = hit.time = hit.region = None
            if shares:
                hit.contributions = {name: float(share[place]) for name, share in shares.items()}
            if self.pairs and len(self.liked[0].examples) > 1:
                hit.matches = matches(
                    presenter, hit, self.pairs[frame], [each.liked[0] for each in self.questions]
                )

    def _shares(self, ranking: Ranking) -> dict[str, np.ndarray]:
        """For a series, those of its best pair."""
        shares: dict[str, np.ndarray] = {}
        turns = np.array(
            [self.pairs[frame][0].turn if self.pairs else 0 for frame in ranking.frames.tolist()]
        )
        for turn in np.unique(turns) if self.ranker else ():
            assert self.ranker
            for name, part in self.ranker.explain(self.questions[turn], ranking.pick(turns == turn)).items():
                shares.setdefault(name, np.zeros(len(ranking)))[turns == turn] = part
        return shares | {name: part[ranking.frames] for name, part in self.searcher.description.parts.items()}

    def _asked(self, window: Window | None) -> tuple[str, Sequence[Tile]]:
        """The query, as the head of a sheet."""
        tiles = [
            Tile(example.source, role, _name(example), None, example.number, window)
            for role, samples in (("like", self.liked), ("unlike", self.searcher.unliked))
            for sample in samples
            for example in evenly(sample.examples, _DRAWN)
            if example.source is not None
        ]
        if self.query.region is not None:
            x, y, width, height = map(round, self.query.region)
            tiles[0] = replace(tiles[0], region=(x, y, width, height))
        return self.searcher.description.heading, tiles

    def _why_nothing(self) -> str:
        if self.question.cutoff is not None:
            rank = self.ranker.rank if self.ranker else self._rank_described
            open_ended = (rank(replace(each, cutoff=None), 1) for each in self.questions)
            if (nearest := min(each.distances.min(initial=np.inf) for each in open_ended)) < np.inf:
                return (
                    f"Nothing is as close as {self.question.cutoff:g}; the nearest image is at {nearest:.4g}."
                )
        if not self.catalogue.files.shown_contents().any():
            return "The index holds no images."
        return "No image matches." if self.files is not None else "No image that still exists matches."


def _name(example: Example) -> str:
    name = os.path.basename(example.path or "")
    return name if example.number is None else f"{name}, frame {example.number}".removeprefix(", ")


def _both(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    return second if first is None else first & second
