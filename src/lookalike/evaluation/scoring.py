"""Asking every query of every method, one query at a time."""

import logging
import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from ..arguments import listed
from ..catalogue import Catalogue
from ..catalogue.fields import field_name
from ..errors import LookalikeError, UnreadableImage
from ..indexing.outputs import check_output
from ..learning.holding_out import HeldOutSpace
from ..learning.training import Request, Training
from ..progress import no_progress
from ..search.pipeline import rank_all
from ..search.ranker import Ranker, choose_ranker
from ..search.readers import check_readers
from ..search.subquery import Subquery
from ..search.text import TEXT_WEIGHT, score_text
from ..totals import Totals
from . import trec
from .collection import Collection, Trial
from .measures import TRAPEZOID
from .options import EvaluationOptions
from .results import Evaluation, Tally

_NOTHING = trec.Ranked(np.zeros(0, int), np.zeros(0))


def evaluate(catalogue: Catalogue, methods: list[str], options: EvaluationOptions) -> Evaluation:
    """Each method's measures, under its name as typed."""
    evaluation = _Evaluator(catalogue, methods, options).run()
    for note in evaluation.notes:
        logging.getLogger("lookalike").warning(note)
    return evaluation


class _Evaluator:
    def __init__(self, catalogue: Catalogue, methods: list[str], options: EvaluationOptions) -> None:
        self.catalogue, self.options, self.notes = catalogue, options, list[str]()
        self.rankers = self._choose(methods)
        self.held_out = (
            self._hold_out() if any(each.method.is_learned for each in self.rankers.values()) else None
        )
        self.texts = catalogue.fields.column(options.text_column) if options.text_column else None
        self.methods = [*(ranker.method for ranker in self.rankers.values()), *catalogue.kept_methods()]
        # Methods are compared on the images that all of them can rank.
        usable = catalogue.files.shown_contents()
        for ranker in self.rankers.values():
            usable = usable & ranker.usable
        self.collection = Collection(catalogue, options, usable, self.notes)
        if self.texts:
            self.collection.refuse_searched_labels(self.texts)
        self.runs = {os.fspath(path): self.collection.reader.run(path) for path in listed(options.runs)}
        if clash := self.runs.keys() & self.rankers.keys():
            raise LookalikeError(
                f"{min(clash)} names both a method and a run; write the run as ./{min(clash)}."
            )

    def _choose(self, methods: list[str]) -> dict[str, Ranker]:
        distances, rankers = listed(self.options.distance), {}
        default: list[str | None] = [] if listed(self.options.runs) else [None]
        for method in methods or default:
            for distance in distances or [None]:
                ranker, notes = choose_ranker(self.catalogue, method, distance)
                rankers[method if method and len(distances) < 2 else str(ranker.method)] = ranker
                self.notes += notes
        return rankers

    def _hold_out(self) -> HeldOutSpace:
        """Have every method that labels reach rank in a space that can hide a query's."""
        request = Request(**self.catalogue.models.request() or {})
        request = request._replace(exclude_same=[*request.exclude_same, *listed(self.options.exclude_same)])
        training = Training(self.catalogue, request, as_writer=False)
        space = HeldOutSpace(training, self.catalogue.models.arrays("class_weight")["class_weight"].item())
        self.rankers = {
            name: Ranker(self.catalogue, each.method, space) for name, each in self.rankers.items()
        }
        self.notes.append(
            "learned is cross-validated: each query is held out of the learning, with its "
            f"{' and '.join(['copies', *training.fields])}."
        )
        return space

    def run(self) -> Evaluation:
        options, collection = self.options, self.collection
        progress, total = options.progress or no_progress, len(collection.asked)
        tally = Tally([*self.rankers, *self.runs], options.ranks, total, len(collection.files))
        unanswered = dict.fromkeys(self.runs, 0)
        with self._writer() or nullcontext() as writer:
            for done, trial in enumerate(collection.trials()):
                progress("Evaluating", done, total)
                try:
                    rankings = self._rank(trial)
                except UnreadableImage as error:
                    self.notes.append(f"Skipped {error}")
                    continue
                for name, run in self.runs.items():
                    unanswered[name] += trial.place not in run and bool(trial.relevant.any())
                    rankings[name] = run.get(trial.place, _NOTHING)
                rankings = {name: ranked.among(trial.counted) for name, ranked in rankings.items()}
                tally.add(trial, list(rankings.values()))
                if writer:
                    writer.judgements(trial.place, trec.Judged(np.flatnonzero(trial.relevant), trial.ignored))
                    for name in self.rankers:
                        writer.ranking(name, trial.place, rankings[name])
        progress("Evaluating", total, total)
        if not tally.queries:
            skipped = next(note for note in reversed(self.notes) if note.startswith("Skipped"))
            raise LookalikeError(f"No query could be read. {skipped}")
        for name, count in unanswered.items():
            if count:
                self.notes.append(f"Queries that {name} does not answer score 0: {count:,} of {total:,}.")
        if options.ranks[-1] > tally.fewest_candidates:
            self.notes.append(
                f"Some queries have only {tally.fewest_candidates:,} candidates; precision still divides by k, "
                "as in trec_eval."
            )
        evaluation = tally.summary(options.seed, self.notes)
        evaluation.counts_query = collection.counts_query
        if collection.is_oxford:
            evaluation.main_measure = TRAPEZOID
        return evaluation

    def _rank(self, trial: Trial) -> dict[str, trec.Ranked]:
        """Each method's order of the files, by the very steps that rank a search."""
        if not trial.searched.any():
            return dict.fromkeys(self.rankers, _NOTHING)
        subquery = Subquery(
            [trial.query.example(self.catalogue)],
            bonus=self._words(trial),
            allowed=self.catalogue.frames.spread(self.collection.contents(trial.searched)),
            exact=True,
        )
        for ranker in self.rankers.values():
            check_readers(self.catalogue, ranker.method, subquery.liked, subquery.allowed)
        depth = self.options.ranks[-1] + 1  # One more, for the query itself.
        whole = None if trial.query.box else trial.query.file
        with self.held_out.hiding(subquery.liked[0]) if self.held_out else nullcontext():
            return {
                name: self.collection.files_of(*rank_all(ranker, subquery, depth), whole)
                for name, ranker in self.rankers.items()
            }

    def _words(self, trial: Trial) -> np.ndarray | None:
        text = (
            trial.query.value(field_name(self.options.text_column or ""), self.texts) if self.texts else None
        )
        if text is None or not str(text).strip():
            return None
        scores = score_text(self.catalogue, str(text), self.methods, self.options.synonyms, Totals())
        self.notes += [note for note in scores.notes if note not in self.notes]
        return scores.relative * np.float32(TEXT_WEIGHT)

    def _writer(self) -> trec.Writer | None:
        options, collection = self.options, self.collection
        if not options.write_trec:
            return None
        return trec.Writer(
            Path(options.write_trec),
            list(self.rankers),
            collection.query_names,
            collection.image_names,
            lambda path: check_output(self.catalogue, path, options.inputs),
        )
