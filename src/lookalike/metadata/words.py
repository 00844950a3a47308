"""Ranked full-text search of captions and keywords, with synonyms."""

import math
import re
import string
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.matching import texts_with
from ..catalogue.text import APOSTROPHE, NEGATED, NEGATIONS, UNSPACED, tokens
from ..totals import Totals
from .plurals import other_numbers

_APART = 0.7
"""What the words of a known phrase count for when they stand apart."""
_DENIED = 0.1
"""What a word counts for where the text denies it. Not nothing, as a negation's reach is only estimated."""
_CONTRADICTED = 0.5
"""What is left of a text's score when it says the opposite of one of the words."""

_IMAGING_TERMS = """
CT, computed tomography, computerized tomography, CAT scan
CTA, CT angiography, CT angiogram
MR, MRI, magnetic resonance, magnetic resonance imaging
MRA, MR angiography, MR angiogram
ultrasound, sonography, sonogram, ultrasonography
x-ray, xray, radiograph, plain film
CXR, chest x-ray, chest radiograph
PET scan, positron emission tomography
mammogram, mammography
DWI, diffusion weighted
FLAIR, fluid attenuated inversion recovery
axial, transverse, transaxial
chest, thorax, thoracic
abdomen, abdominal
pelvis, pelvic
kidney, renal
liver, hepatic
lung, pulmonary
heart, cardiac
brain, cerebral
spine, spinal
tumor, tumour, neoplasm
hemorrhage, haemorrhage, bleed
edema, oedema
non-contrast, unenhanced, precontrast, pre-contrast
"""
_FILLERS = re.compile("|".join(["an?|and|are|as|at|by|for|in|is|of|on|or|the|to|with", *NEGATIONS]))

Phrase = tuple[str, ...]
WordMatch = dict[str, Any]


@lru_cache(1024)
def _term(text: str) -> Phrase:
    """A term without its leading negation, which its next word is marked with: non-contrast is `without contrast`."""
    words = tokens(text)
    return tuple(words[1:] if len(words) > 1 and words[1].startswith(NEGATED) else words)


def _opposite(phrase: Phrase) -> Phrase:
    if phrase[0].startswith(NEGATED):
        return tuple(word.removeprefix(NEGATED) for word in phrase)
    return tuple(NEGATED + word for word in phrase)


def _numbers(phrase: Phrase) -> list[Phrase]:
    """The phrase, and the same with its last word in the plural or the singular."""
    word = phrase[-1].removeprefix(NEGATED)
    return [phrase, *((*phrase[:-1], phrase[-1].removesuffix(word) + other) for other in other_numbers(word))]


def read_synonyms(given: Sequence[str]) -> list[dict[Phrase, str]]:
    """The built-in groups and these, with each term's spelling: one group a line, divided by commas or the like."""
    lines = [line for line in (*_IMAGING_TERMS.splitlines(), *given) if not line.lstrip().startswith("#")]
    groups = (re.split(r"[,;\t=|\uff0c\u3001\uff1b]", line) for line in lines)
    return [{phrase: term.strip() for term in group if (phrase := _term(term))} for group in groups]


def concepts(text: str, groups: Sequence[set[Phrase]]) -> dict[Phrase, set[Phrase]]:
    """The words of `text`, each with its synonyms; a known phrase counts as one word."""
    alike: dict[Phrase, set[Phrase]] = {}
    # A name such as O'Brien is one word, with or without its apostrophe.
    names = [tuple(tokens(word)) for word in text.split() if APOSTROPHE.search(word)]
    for group in *groups, *({name, ("".join(name),)} for name in names if name[1:]):
        for phrase in group:
            alike.setdefault(phrase, set()).update(group)
    words, longest = tuple(tokens(text)), max(map(len, alike), default=1)

    def listed(phrase: Phrase) -> set[Phrase]:
        forms = *_numbers(phrase), (*phrase[:-1], phrase[-1].removesuffix("s"))
        return next(filter(None, map(alike.get, forms)), set())

    def synonyms(phrase: Phrase) -> set[Phrase]:
        if all(word.startswith(NEGATED) for word in phrase):
            return listed(phrase) | set(map(_opposite, listed(_opposite(phrase))))
        return listed(phrase)

    found: dict[Phrase, set[Phrase]] = {}
    start = covered = 0
    while start < len(words):
        ahead = words[start : start + max(longest, 2)]
        phrase = next((ahead[:n] for n in range(len(ahead), 0, -1) if synonyms(ahead[:n])), ahead[:1])
        step = len(phrase)
        if step == 1 and len(ahead) > 1 and all(map(UNSPACED.match, ahead[:2])):
            phrase = ahead[:2]  # Where no spaces show the words, overlapping pairs stand in for them.
        if start + len(phrase) > covered:
            found[phrase] = {form for each in (phrase, *synonyms(phrase)) for form in _numbers(each)}
        start, covered = start + step, start + len(phrase)
    return {
        phrase: each for phrase, each in found.items() if not _FILLERS.fullmatch(" ".join(phrase))
    } or found


class TextSearch:
    """BM25 over every file's text. A word and its synonyms count as one term."""

    def __init__(self, catalogue: Catalogue, text: str, synonyms: Sequence[str], totals: Totals) -> None:
        self._catalogue, self._text, self._totals = catalogue, text, totals
        groups = read_synonyms(synonyms)
        self._spellings = {phrase: spelling for group in groups for phrase, spelling in group.items()}
        self._concepts = concepts(text, [set(group) for group in groups])
        self._length = catalogue.files.last_id() + 1
        self.files, self.found_scores, self.found_coverage = self._score()
        """The files that have any of the words in some form, rising; the score of each, where 1 is that of a text
        of average length with each word once; and the share of the words, weighted by their IDF, that it has."""

    @cached_property
    def scores(self) -> np.ndarray:
        """The BM25 score, by file id."""
        every = np.zeros(self._length, np.float32)
        every[self.files] = self.found_scores
        return every

    def files_with_all(self) -> np.ndarray:
        """The ids of the files that have every word, and deny none."""
        return self.files[self.found_coverage > 1 - 1e-5]

    def _forms(self) -> set[Phrase]:
        phrases = {each for typed, alike in self._concepts.items() for each in (*alike, *_apart(typed))}
        return phrases | set(map(_opposite, phrases))

    def _score(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        postings = self._catalogue.postings
        found = self._totals.once(
            "postings", lambda: {phrase: postings.match(" ".join(phrase)) for phrase in self._forms()}
        )
        files, places = _union([files for files, _ in found.values()], self._length)
        places_of = dict(zip(found, places, strict=True))

        def prominence(phrase: Phrase) -> np.ndarray:
            scores = np.zeros(len(files), np.float32)
            scores[places_of[phrase]] = found[phrase][1]
            return scores

        total, covered = np.zeros((2, len(files)), np.float32)
        contradicted, previous = np.zeros((2, len(files)), bool)
        trailing = {word for before, word in pairwise(tokens(self._text)) if before[0] == word[0] == NEGATED}
        whole, texts = 0.0, self._totals.sum("texts", postings.count_texts())
        for typed, phrases in self._concepts.items():
            best = reduce(np.maximum, map(prominence, phrases))
            opposite = reduce(np.maximum, map(prominence, map(_opposite, phrases)))
            if words := _apart(typed):
                best = np.maximum(best, _APART * reduce(np.minimum, map(prominence, words)))
            if typed[0] in trailing:  # "no contrast CT" asks for a CT, in texts that deny the contrast.
                best = np.maximum(best, opposite * previous)
            previous = best > 0
            denied = (opposite > 0) & ~previous
            contradicted |= denied
            count = self._totals.sum(typed, int(np.count_nonzero(previous)))
            if not any(phrase[0].startswith(NEGATED) for phrase in phrases):
                best[denied] = _DENIED * opposite[denied]
            idf = math.log1p((max(texts - count, 0) + 0.5) / (count + 0.5))
            total += idf * best
            covered += np.float32(idf) * previous
            whole += idf
        total[contradicted] *= _CONTRADICTED
        return files, total / (whole or 1), covered / (whole or 1)

    def matches(self, files: Iterable[int]) -> dict[int, list[WordMatch]]:
        """For each of these files whose text matches: which word did, by which synonym, and in which field."""
        rows = self._catalogue.fields.texts(file for file in files if self.scores[file] > 0)
        if not rows:
            return {}
        holding = texts_with(map(" ".join, self._forms()), [text for _, _, text in rows])
        spellings = self._spellings | _spellings_in(self._text)
        found: dict[int, list[WordMatch]] = {}
        for typed, alike in self._concepts.items():
            for place, phrase, denied in _ways(typed, alike, holding):
                file, field, _ = rows[place]
                match: WordMatch = {"word": _spelled(typed, spellings), "field": field}
                if phrase != typed:
                    match["synonym"] = _spelled(phrase, spellings)
                if denied:
                    match["denied"] = True
                found.setdefault(file, []).append(match)
        return found


def _union(lists: list[np.ndarray], length: int) -> tuple[np.ndarray, list[np.ndarray | slice]]:
    """The union of sorted ids below `length`, and the places of each list in it."""
    if len(filled := [ids for ids in lists if len(ids)]) == 1:
        return filled[0], [slice(len(ids)) for ids in lists]
    is_in, places = np.zeros(length, bool), np.empty(length, np.int32)
    for ids in filled:
        is_in[ids] = True
    union = np.flatnonzero(is_in)
    places[union] = np.arange(len(union))
    return union, [places[ids] for ids in lists]


def _apart(typed: Phrase) -> list[Phrase]:
    """A phrase as single words, so that "chest x-ray" still finds "x-ray of the chest"."""
    return [(word,) for word in typed] if len(typed) > 1 and not UNSPACED.match(typed[0]) else []


def _ways(typed: Phrase, alike: set[Phrase], holding: dict[str, set[int]]) -> list[tuple[int, Phrase, bool]]:
    """For each text that has the word in some form: its place, the plainest such form, and whether it is denied."""
    phrases = [typed, *sorted(alike - {typed})]
    ways = [(holding[" ".join(phrase)], phrase, False) for phrase in phrases]
    if words := _apart(typed):
        ways.append((set.intersection(*(holding[word] for (word,) in words)), typed, False))
    if not any(phrase[0].startswith(NEGATED) for phrase in phrases):
        ways += [(holding[" ".join(_opposite(phrase))], phrase, True) for phrase in phrases]
    first = {place: (place, phrase, denied) for places, phrase, denied in reversed(ways) for place in places}
    return sorted(first.values())


def _spellings_in(text: str) -> dict[Phrase, str]:
    """Each run of up to three words, as it was typed."""
    words = [word.strip(string.punctuation) for word in text.split()]
    runs = (" ".join(words[start : start + n]) for n in (3, 2, 1) for start in range(len(words) - n + 1))
    return {_term(run): run for run in runs}


def _spelled(phrase: Phrase, spellings: dict[Phrase, str]) -> str:
    joined = ("" if UNSPACED.match(phrase[0]) else " ").join(word.removeprefix(NEGATED) for word in phrase)
    return spellings.get(phrase) or (f"no {joined}" if phrase[0].startswith(NEGATED) else joined)
