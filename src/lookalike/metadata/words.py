"""Ranked full-text search of captions and keywords, with synonyms."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.fields import UNSPACED, searchable

_APART = 0.7
"""What the words of a known phrase count for when they stand apart."""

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
"""
_FILLERS = re.compile("an?|and|are|as|at|by|for|in|is|of|on|or|the|to|with")

Phrase = tuple[str, ...]


def _tokens(text: str) -> Phrase:
    # Marks belong to their word, as the vowels of Indian scripts do; `\w` would divide it there.
    return tuple("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in searchable(text)).split())


def read_synonyms(given: Sequence[str]) -> list[set[Phrase]]:
    """The built-in groups and these: one group a line, its terms divided by commas, semicolons or tabs."""
    lines = [line for line in (*_IMAGING_TERMS.splitlines(), *given) if not line.lstrip().startswith("#")]
    return [set(filter(None, map(_tokens, re.split(r"[,;\t=|\uff0c\u3001\uff1b]", line)))) for line in lines]


def concepts(text: str, groups: Sequence[set[Phrase]]) -> dict[Phrase, set[Phrase]]:
    """The words of `text`, each with its synonyms; a known phrase counts as one word."""
    alike: dict[Phrase, set[Phrase]] = {}
    for group in groups:
        for phrase in group:
            alike.setdefault(phrase, set()).update(group)
    tokens, longest = _tokens(text), max(map(len, alike), default=1)

    def synonyms(phrase: Phrase) -> set[Phrase]:
        return alike.get(phrase) or alike.get((*phrase[:-1], phrase[-1].removesuffix("s")), set())

    found: dict[Phrase, set[Phrase]] = {}
    start = covered = 0
    while start < len(tokens):
        ahead = tokens[start : start + max(longest, 2)]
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

    total = np.zeros(length)
    for typed, phrases in concepts(text, read_synonyms(synonyms)).items():
        best = np.max([prominence(phrase) for phrase in phrases], axis=0)
        if len(typed) > 1 and not UNSPACED.match(typed[0]):
            # Knowing "chest x-ray" as a phrase must not lose "x-ray of the chest".
            best = np.maximum(best, _APART * np.min([prominence((word,)) for word in typed], axis=0))
        count = int(np.count_nonzero(best))
        total += best * np.log1p((max(texts - count, 0) + 0.5) / (count + 0.5))
    return total
