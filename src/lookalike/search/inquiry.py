"""A query as questions for the ranker, and their one ranking."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from ..cores import available_cores
from ..errors import LookalikeError
from ..rerankers import Ranking
from .examples import Example
from .question import Question
from .ranker import SHORTLIST, best_frames
from .readers import check_readers, stale_notes
from .samples import Sample, stretched
from .series import Pair, grouped_units, pooled, units_of
from .terms import Terms, both


class Inquiry:
    """A query that holds a series asks a question for each of its sampled slices, and pools the rankings."""

    def __init__(self, terms: Terms, liked: list[Sample]) -> None:
        self.terms, self.catalogue, self.query = terms, terms.catalogue, terms.query
        self.ranker = terms.ranker if liked else None
        self.liked, unliked, query = liked, terms.unliked, terms.query
        self.notes = [*terms.notes, *(note for each in (*liked, *unliked) for note in each.notes)]
        examples = [example for each in liked for example in each.examples]
        turns = max((len(each.examples) for each in (*liked, *unliked)), default=1)
        self.files, allowed = terms.files, terms.allowed
        if terms.same:
            self.files = both(self.files, self._others(terms.same.codes))
            allowed = terms.frames_of(self.files)
        if turns > 1 or any(each.is_scan for each in liked):
            allowed = self._without_ancillary(allowed)
        self.units = units_of(self.catalogue, query.every_slice)
        if terms.groups and not query.every_slice:
            self.units = grouped_units(self.catalogue, terms.groups) if turns > 1 else None
        contents = set().union(*(each.contents for each in unliked))
        self.unwanted = set(self.units_at(np.array(list(contents), int)).tolist())
        shared = Question(
            (),
            (),
            query.any_orientation,
            terms.bonus,
            allowed,
            query.cutoff,
            query.exact,
            self.units,
            turns > 1,
        )
        self.questions = [
            replace(shared, liked=good, unliked=bad)
            for good, bad in zip(_by_turn(liked, turns, query.region), _by_turn(unliked, turns), strict=True)
        ]
        if self.ranker:
            asked = [each for question in self.questions for v in question.variants for each in v]
            check_readers(self.catalogue, self.ranker.method, asked, allowed)
            self.notes += stale_notes(self.catalogue, examples)
        self.pairs: dict[int, list[Pair]] = {}
        """Of the latest ranking; see `pooled`."""

    @property
    def question(self) -> Question:
        """For what all the questions share."""
        return self.questions[0]

    def units_at(self, frames: np.ndarray) -> np.ndarray:
        return self.catalogue.frames.contents(frames) if self.units is None else self.units[frames]

    def _without_ancillary(self, allowed: np.ndarray | None) -> np.ndarray | None:
        """Scouts, reports and blanks answer only a query that is one, or that leaves nothing else."""
        series = self.catalogue.slices.series()
        if not series or not series.ancillary.any() or self.query.every_slice:
            return allowed
        rest = both(allowed, self.catalogue.shown_frames() & ~series.ancillary)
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

    def narrow(self, allowed: np.ndarray) -> None:
        self.questions = [replace(each, allowed=both(each.allowed, allowed)) for each in self.questions]

    def rank(self, depth: int) -> Ranking:
        if self.ranker and len(self.questions) > 1:
            with ThreadPoolExecutor(available_cores()) as threads:
                rankings = list(
                    threads.map(partial(self.ranker.rank, k=max(depth, SHORTLIST)), self.questions)
                )
            units = [self.units_at(each.frames) for each in rankings]
            ranking, self.pairs = pooled(rankings, units, by_best=self.query.every_slice)
            return ranking
        if self.ranker:
            return self.ranker.rank(self.question, depth)
        return self._rank_described(self.question, depth)

    def _rank_described(self, question: Question, depth: int) -> Ranking:
        """By words and colours alone."""
        scores, allowed = question.bonus, both(question.allowed, self.catalogue.shown_frames())
        assert scores is not None
        distances = 1 - scores.astype(np.float64)
        if question.cutoff is not None:
            allowed = allowed & (distances <= question.cutoff)
        costs = np.where(allowed & (scores > 0), -scores, np.inf)
        _, frames = best_frames(
            self.catalogue, costs, self.catalogue.frames.tiebreaks(), slice(None), depth, self.units
        )
        return Ranking(frames, scores[frames], distances[frames], np.zeros(len(frames), int))

    def shares(self, ranking: Ranking) -> dict[str, np.ndarray]:
        """For a series, those of its best pair."""
        shares: dict[str, np.ndarray] = {}
        turns = np.array(
            [self.pairs[frame][0].turn if self.pairs else 0 for frame in ranking.frames.tolist()]
        )
        for turn in np.unique(turns) if self.ranker else ():
            assert self.ranker
            for name, part in self.ranker.explain(self.questions[turn], ranking.pick(turns == turn)).items():
                shares.setdefault(name, np.zeros(len(ranking)))[turns == turn] = part
        return shares | {name: part[ranking.frames] for name, part in self.terms.description.parts.items()}

    def why_nothing(self) -> str:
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


def _by_turn(samples: list[Sample], turns: int, region: Sequence[float] | None = None) -> list[list[Example]]:
    """For each turn, an example of each sample. The `region` is of the first, which is one picture."""
    columns = [stretched(each.examples, turns) for each in samples]
    if region is not None:
        columns[0] = [columns[0][0].cropped(region)] * turns
    return [[column[turn] for column in columns] for turn in range(turns)]
