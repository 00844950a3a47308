"""Text and colour scores for each frame."""

import math
from collections.abc import Sequence

import numpy as np

from ..catalogue import Catalogue
from ..methods import Method
from ..totals import Totals
from .colours import read_colours, score_colours
from .ocr import locate_words
from .query import Query
from .results import Hit
from .text import TEXT_WEIGHT, TextScores, Wanted, score_text, words_advice

_GOOD_TEXT_SCORE = 0.03
_GOOD_COLOUR_SCORE = 0.05
"""Below these scores, a picture is unlikely to be what was asked for."""
_COLOURS_WEIGHT, _LEAST_COUNTED = 0.5, 0.01
"""What the best colour match adds to a picture's score, and the fraction of that match which adds nothing."""


class TextAndColour:
    def __init__(
        self,
        catalogue: Catalogue,
        query: Query,
        methods: Sequence[Method],
        alone: bool,
        totals: Totals,
        allowed: np.ndarray | None,
    ) -> None:
        """`alone` is whether the query has no examples, and `allowed` has the frames that pass its filter."""
        self._catalogue, self._alone, self._totals = catalogue, alone, totals
        self._words: TextScores | None = None
        self._colours: np.ndarray | None = None
        self._notes: list[str] = []
        self.parts: dict[str, np.ndarray] = {}
        """By frame id: the scores of the words and the colours or, beside examples, what each adds."""
        self.files: np.ndarray | None = None
        """By file id, whether it may be listed."""
        self._titles: list[str] = []
        colours = read_colours(query.colour)
        if query.words:
            wanted = Wanted(query.k, allowed) if alone and not colours and not query.exact else None
            text = score_text(catalogue, query.words, methods, query.synonyms, totals, wanted)
            self._add_words(text, bool(colours))
            self._titles.append(f"“{query.words}”")
        if colours:
            self._add_colours(*totals.once("colours", lambda: score_colours(catalogue, colours)))
            self._titles += map(str, colours)

    def _add_words(self, text: TextScores, coloured: bool) -> None:
        self._words = text
        self._notes += text.notes
        if not self._alone:
            self.parts["words"] = text.relative * np.float32(TEXT_WEIGHT)
        elif text.files is None:
            self.parts["words"] = text.scores
        else:
            self.files = text.files
            # A caption matches only the cover frame, unless the colours choose another.
            self.parts["words"] = text.scores * (coloured or self._catalogue.files.shown_contents())

    def _add_colours(self, scores: np.ndarray, notes: list[str]) -> None:
        self._colours = scores
        self._notes += notes
        if not self._alone:
            # By ratios, so that a white horse gains on a brown one though snow has far more white.
            best = self._totals.highest("best colours", scores.max(initial=0))
            relative = np.maximum(scores / max(best, _GOOD_COLOUR_SCORE), _LEAST_COUNTED)
            scores = _COLOURS_WEIGHT * (1 - np.log(relative) / math.log(_LEAST_COUNTED))
        self.parts["colours"] = scores

    @property
    def is_partial(self) -> bool:
        """Whether only candidates were scored. If they make too few hits, the search must be done exactly."""
        return bool(self._words and self._words.is_partial)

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
        """Whether only captions could be searched, and none of the `allowed` frames matches."""
        words = self._words
        return (
            words is not None and words.files is not None and not self._best("words", words.scores, allowed)
        )

    def notes(self, allowed: np.ndarray | None) -> list[str]:
        """Notes for the user: on missing vectors, and if no `allowed` frame matches well."""
        notes = list(self._notes)
        if self.matches_nothing(allowed):
            outcome = "" if self._alone else ", so they are left out"
            notes.append(words_advice(self._catalogue, f"No image matches the words{outcome}"))
        seen = self._words.scores if self._words and self._words.files is None else None
        for name, scores, least in (
            ("words", seen, _GOOD_TEXT_SCORE),
            ("colours", self._colours, _GOOD_COLOUR_SCORE),
        ):
            if scores is not None and 0 < self._best(name, scores, allowed) < least:
                notes.append(f"Nothing fits the {name} well.")
        return notes

    def add_matched_words(self, hits: list[Hit]) -> None:
        if self._words:
            matches = self._words.text.matches(hit.id for hit in hits)
            for hit in hits:
                hit.words = matches.get(hit.id)
                locate_words(self._catalogue, hit, leads=self._alone)

    def _best(self, name: str, scores: np.ndarray, allowed: np.ndarray | None) -> float:
        own = (scores if allowed is None else scores * allowed).max(initial=0)
        return self._totals.highest(("best allowed", name), own)
