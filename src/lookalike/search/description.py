"""What a query says rather than shows: its words and its colours, as one score for each frame."""

import math
from collections.abc import Sequence

import numpy as np

from ..catalogue import Catalogue
from ..methods import Method
from .colours import fit_colours, read_colours
from .query import Query
from .results import Hit
from .words import WORDS_WEIGHT, Fit, fit_words, words_advice

_WORDS_FIT = 0.03
_COLOURS_FIT = 0.05
"""Below these scores, a picture is unlikely to be what was asked for."""
_COLOURS_WEIGHT, _LEAST_COUNTED = 0.5, 0.01
"""What the best-fitting colours add to a picture's score, and the share of their fit that adds nothing."""


class Description:
    def __init__(self, catalogue: Catalogue, query: Query, methods: Sequence[Method], alone: bool) -> None:
        """`alone` is whether the query has no examples."""
        self._catalogue, self._alone = catalogue, alone
        self._words: Fit | None = None
        self._colours: np.ndarray | None = None
        self._notes: list[str] = []
        self.parts: dict[str, np.ndarray] = {}
        """By frame id: the scores of the words and the colours or, beside examples, what each adds."""
        self.files: np.ndarray | None = None
        """By file id, whether it may be listed."""
        self._titles: list[str] = []
        colours = read_colours(query.colour)
        if query.words:
            self._add_words(fit_words(catalogue, query.words, methods, query.synonyms), bool(colours))
            self._titles.append(f"“{query.words}”")
        if colours:
            self._add_colours(*fit_colours(catalogue, colours))
            self._titles += map(str, colours)

    def _add_words(self, fit: Fit, coloured: bool) -> None:
        self._words = fit
        self._notes += fit.notes
        if not self._alone:
            self.parts["words"] = fit.frames * np.float32(WORDS_WEIGHT)
        elif fit.files is None:
            self.parts["words"] = fit.scores
        else:
            self.files = fit.files
            # A caption is of no frame but the cover, unless the colours choose one.
            self.parts["words"] = fit.scores * (coloured or self._catalogue.files.shown_contents())

    def _add_colours(self, scores: np.ndarray, notes: list[str]) -> None:
        self._colours = scores
        self._notes += notes
        if not self._alone:
            # By ratios, so that a white horse gains on a brown one though snow has far more white.
            relative = np.maximum(scores / max(scores.max(initial=0), _COLOURS_FIT), _LEAST_COUNTED)
            scores = _COLOURS_WEIGHT * (1 - np.log(relative) / math.log(_LEAST_COUNTED))
        self.parts["colours"] = scores

    @property
    def name(self) -> str:
        return " + ".join(self.parts)

    @property
    def heading(self) -> str:
        return f"Query: {', '.join(self._titles)}" if self._titles else "Query"

    def scores(self) -> np.ndarray | None:
        """By frame id: the geometric mean of the parts or, beside examples, their sum."""
        if len(self.parts) < 2:
            return next(iter(self.parts.values()), None)
        parts = np.array(list(self.parts.values()))
        return (parts ** np.float32(1 / len(parts))).prod(axis=0) if self._alone else parts.sum(axis=0)

    def matches_nothing(self, allowed: np.ndarray | None) -> bool:
        """Whether the words could be sought only in texts, and none of the `allowed` frames has them."""
        words = self._words
        return words is not None and words.files is not None and not _best(words.scores, allowed)

    def notes(self, allowed: np.ndarray | None) -> list[str]:
        """What is lacking, and whether nothing among the `allowed` frames fits."""
        notes = list(self._notes)
        if self.matches_nothing(allowed):
            outcome = "" if self._alone else "; ranking without them"
            notes.append(f"No image matches the words{outcome}. {words_advice(self._catalogue)}")
        seen = self._words.scores if self._words and self._words.files is None else None
        for name, scores, least in ("words", seen, _WORDS_FIT), ("colours", self._colours, _COLOURS_FIT):
            if scores is not None and 0 < (best := _best(scores, allowed)) < least:
                notes.append(f"Nothing fits the {name} well: the best image scores only {best:.2g} for them.")
        return notes

    def say_matches(self, hits: list[Hit]) -> None:
        if self._words:
            matches = self._words.text.matches(hit.id for hit in hits)
            for hit in hits:
                hit.words = matches.get(hit.id)


def _best(scores: np.ndarray, allowed: np.ndarray | None) -> float:
    return float((scores if allowed is None else scores * allowed).max(initial=0))
