"""A whole search: choose the method, turn the query into a question, and list the files that answer it."""

import itertools
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..catalogue import Catalogue
from ..errors import LookalikeError
from ..metadata.filters import matching_files
from ..plots.tiles import Tile
from ..rerankers import Ranking
from .examples import ORIENTATIONS, Example
from .presenter import Presenter
from .query import Query, check_complete
from .question import Question
from .ranker import Ranker, best_frames, choose_ranker
from .results import Hit, Results
from .words import WORDS_WEIGHT, fit_words

_PAGE = 16
_log = logging.getLogger("lookalike")


def search(catalogue: Catalogue, query: Query) -> Results:
    check_complete(query)
    searcher = Searcher(catalogue, query, by_example=query.liked > 0)
    results = searcher.answer([Example.of(catalogue, image) for image in query.images])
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
            self.ranker, self.notes = choose_ranker(catalogue, query.method, query.distance)
        self.files = matching_files(catalogue, query.where)
        """By file id, whether it may be listed."""
        self.bonus = self._words() if query.words else None
        self.allowed = self.frames_of(self.files)
        self.unliked = [Example.of(catalogue, image) for image in query.unlike]
        self.groups = catalogue.fields.column(query.group_by) if query.group_by else None
        self.same = catalogue.fields.column(query.exclude_same) if query.exclude_same else None

    def _words(self) -> np.ndarray:
        methods = [*([self.ranker.method] if self.ranker else []), *self.catalogue.kept_methods()]
        fit = fit_words(self.catalogue, self.query.words, methods, self.query.synonyms)
        self.notes += fit.notes
        if self.by_example:
            if not fit.frames.any():
                self.notes.append("No image matches the words; ranking by picture alone.")
            return fit.frames * np.float32(WORDS_WEIGHT)
        if fit.files is not None:
            self.files = _both(self.files, fit.files)
            return (
                fit.frames * self.catalogue.files.shown_contents()
            )  # A caption is of no frame but the cover.
        return fit.frames

    def frames_of(self, files: np.ndarray | None) -> np.ndarray | None:
        """From a mask by file id to one by frame id."""
        if files is None:
            return None
        ids, contents = self.catalogue.files.shown().T
        allowed = np.zeros(self.catalogue.frames.length(), bool)
        allowed[contents[files[ids]]] = True
        return self.catalogue.frames.spread(allowed)

    def answer(self, liked: list[Example]) -> Results:
        if self.ranker and self.query.vector is not None:
            stage, width = self.ranker.method.first, self.ranker.first.width
            liked = [
                *liked,
                *(Example.from_vector(self.catalogue, row, stage, width) for row in self.query.vector),
            ]
        return _Search(self, liked).results()


class _Search:
    def __init__(self, searcher: Searcher, liked: list[Example]) -> None:
        self.searcher, self.catalogue, self.query = searcher, searcher.catalogue, searcher.query
        self.ranker = searcher.ranker if liked else None
        self.liked, self.notes = liked, list(searcher.notes)
        self.unwanted = {example.content for example in searcher.unliked}
        self.files, allowed = searcher.files, searcher.allowed
        if searcher.same:
            self.files = _both(self.files, self._others(searcher.same.codes))
            allowed = searcher.frames_of(self.files)
        query = self.query
        if query.region is not None:
            liked = [liked[0].cropped(query.region), *liked[1:]]
        self.question = Question(
            liked, searcher.unliked, query.any_orientation, searcher.bonus, allowed, query.cutoff, query.exact
        )

    def _others(self, codes: np.ndarray) -> np.ndarray:
        """By file id, whether its value differs from those of the query's files."""
        name = self.query.exclude_same
        own = self.catalogue.files.of_contents([example.content for example in self.liked if example.content])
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
        if self.ranker:
            return self.ranker.rank(self.question, depth)
        scores, allowed = self.question.bonus, _both(self.question.allowed, self.catalogue.shown_frames())
        assert scores is not None
        costs = np.where(allowed & (scores > 0), -scores, np.inf)
        _, frames = best_frames(self.catalogue, costs, self.catalogue.frames.tiebreaks(), slice(None), depth)
        return Ranking(frames, scores[frames], np.full(len(frames), np.nan), np.zeros(len(frames), int))

    def results(self) -> Results:
        # Deleted files, unliked ones and grouping thin the ranking out, so look deeper until k are left.
        k = min(self.query.k, sys.maxsize)
        depth = min(k, self.catalogue.frames.length()) + len(self.unwanted) + 8
        while True:
            ranking, presenter = self._rank(depth), Presenter(self.catalogue, self.files)
            found = list(itertools.islice(self._hits(presenter, ranking), k))
            if len(found) == k or len(ranking) < depth:
                break
            depth = 4 * len(ranking)
        hits = presenter.with_metadata([hit for hit, _ in found])
        self._annotate(hits, ranking.pick(np.array([place for _, place in found], int)))
        if not hits:
            self.notes.append(self._why_nothing())
        return Results(hits, str(self.ranker.method) if self.ranker else "words", self.notes, self._asked())

    def _hits(self, presenter: Presenter, ranking: Ranking) -> Iterator[tuple[Hit, int]]:
        """Each hit, with its place in the ranking."""
        groups, contents = self.searcher.groups, self.catalogue.frames.contents(ranking.frames)
        own_paths, taken = {example.path for example in self.question.liked}, set()
        for start in range(0, len(ranking), _PAGE):
            page = contents[start : start + _PAGE].tolist()
            files = self.catalogue.files.of_contents(set(page) - self.unwanted)
            for place, content in enumerate(page, start):
                for hit in presenter.hits(
                    sorted(files.get(content, []), key=lambda f: f.path not in own_paths)
                ):
                    group = groups.of(hit.id) if groups else None
                    if group is None or group not in taken:
                        taken.add(group)
                        yield hit, place

    def _annotate(self, hits: list[Hit], ranking: Ranking) -> None:
        question, shares = self.question, {}
        if self.query.explain and hits:
            shares = self.ranker.explain(question, ranking) if self.ranker else {}
            if question.bonus is not None:
                shares["words"] = question.bonus[ranking.frames]
        numbers = self.catalogue.frames.numbers(ranking.frames)
        times = self.catalogue.frames.times(ranking.frames) if numbers else {}
        for place, (hit, frame) in enumerate(zip(hits, ranking.frames.tolist(), strict=True)):
            hit.score, hit.frame = float(ranking.scores[place]), numbers.get(frame)
            hit.region, hit.time = ranking.regions.get(frame), times.get(frame)
            if self.ranker:
                hit.distance = max(0.0, float(ranking.distances[place]))
            if question.any_orientation:
                hit.orientation = list(ORIENTATIONS)[ranking.variants[place]]
            if shares:
                hit.contributions = {name: float(share[place]) for name, share in shares.items()}

    def _asked(self) -> tuple[str, Sequence[Tile]]:
        """The query, as the head of a sheet."""
        roles = [("like", example) for example in self.liked] + [
            ("unlike", each) for each in self.searcher.unliked
        ]
        tiles = [
            Tile(example.source, role, os.path.basename(example.path or ""), None, example.number)
            for role, example in roles
            if example.source is not None
        ]
        if self.query.region is not None:
            x, y, width, height = map(round, self.query.region)
            tiles[0] = replace(tiles[0], region=(x, y, width, height))
        return f"Query: “{self.query.words}”" if self.query.words else "Query", tiles

    def _why_nothing(self) -> str:
        if self.ranker and self.question.cutoff is not None:
            open_ended = self.ranker.rank(replace(self.question, cutoff=None), 1)
            if len(open_ended):
                nearest = open_ended.distances.min()
                return (
                    f"Nothing is as close as {self.question.cutoff:g}; the nearest image is at {nearest:.4g}."
                )
        if not self.catalogue.files.shown_contents().any():
            return "The index holds no images."
        return "No image matches." if self.files is not None else "No image that still exists matches."


def _both(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    return second if first is None else first & second
