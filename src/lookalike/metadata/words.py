"""Ranked full-text search of captions and keywords, with synonyms."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.text import NEGATED, NEGATIONS, UNSPACED, tokens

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


def _term(text: str) -> Phrase:
    """Less a leading negation, which the next word bears already: non-contrast is `without contrast` too."""
    words = tokens(text)
    return tuple(words[1:] if len(words) > 1 and words[1].startswith(NEGATED) else words)


def _opposite(phrase: Phrase) -> Phrase:
    if phrase[0].startswith(NEGATED):
        return tuple(word.removeprefix(NEGATED) for word in phrase)
    return tuple(NEGATED + word for word in phrase)


def read_synonyms(given: Sequence[str]) -> list[set[Phrase]]:
    """The built-in groups and these: one group a line, its terms divided by commas, semicolons or tabs."""
    lines = [line for line in (*_IMAGING_TERMS.splitlines(), *given) if not line.lstrip().startswith("#")]
    return [set(filter(None, map(_term, re.split(r"[,;\t=|\uff0c\u3001\uff1b]", line)))) for line in lines]


def concepts(text: str, groups: Sequence[set[Phrase]]) -> dict[Phrase, set[Phrase]]:
    """The words of `text`, each with its synonyms; a known phrase counts as one word."""
    alike: dict[Phrase, set[Phrase]] = {}
    for group in groups:
        for phrase in group:
            alike.setdefault(phrase, set()).update(group)
    words, longest = tuple(tokens(text)), max(map(len, alike), default=1)

    def listed(phrase: Phrase) -> set[Phrase]:
        return alike.get(phrase) or alike.get((*phrase[:-1], phrase[-1].removesuffix("s")), set())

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
            found[phrase] = {phrase} | synonyms(phrase)
        start, covered = start + step, start + len(phrase)
    return {
        phrase: each for phrase, each in found.items() if not _FILLERS.fullmatch(" ".join(phrase))
    } or found


def text_scores(catalogue: Catalogue, text: str, synonyms: Sequence[str]) -> np.ndarray:
    """By file id, the BM25 score of its text. A word and its synonyms count as one term."""
    length, texts = catalogue.files.last_id() + 1, catalogue.fields.count_texts()

    def prominence(phrase: Phrase) -> np.ndarray:
        files, scores = catalogue.fields.match(" ".join(phrase))
        return np.bincount(files, scores, length)

    total, contradicted, previous = np.zeros(length), np.zeros(length, bool), np.zeros(length, bool)
    trailing = {word for before, word in pairwise(tokens(text)) if before[0] == word[0] == NEGATED}
    for typed, phrases in concepts(text, read_synonyms(synonyms)).items():
        best = np.max([prominence(phrase) for phrase in phrases], axis=0)
        opposite = np.max([prominence(_opposite(phrase)) for phrase in phrases], axis=0)
        if len(typed) > 1 and not UNSPACED.match(typed[0]):
            # Knowing "chest x-ray" as a phrase must not lose "x-ray of the chest".
            best = np.maximum(best, _APART * np.min([prominence((word,)) for word in typed], axis=0))
        if typed[0] in trailing:  # "no contrast CT" asks for a CT, in texts that deny the contrast.
            best = np.where(previous, np.maximum(best, opposite), best)
        previous = best > 0
        contradicted |= (opposite > 0) & ~previous
        count = int(np.count_nonzero(best))
        if not any(phrase[0].startswith(NEGATED) for phrase in phrases):
            best = np.where(previous, best, _DENIED * opposite)
        total += best * np.log1p((max(texts - count, 0) + 0.5) / (count + 0.5))
    return np.where(contradicted, _CONTRADICTED * total, total)
