"""`--text`: ranked full-text search with synonyms, and the networks that read."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import LookalikeError, UsageError
from ..methods import Method, Single
from ..store import NotIndexed, Store
from ..store.fields import UNSPACED, searchable
from .examples import check_weights
from .spaces import fitted, open_space

MAX_LENGTH = 10_000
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


@dataclass(frozen=True)
class Fit:
    """How well the words fit, from 0 to 1 for the best."""

    contents: np.ndarray
    """By content id."""
    files: np.ndarray | None
    """By file id, whether its text matches; None when a network scored every picture."""
    notes: list[str]


def _tokens(text: str) -> Phrase:
    # Marks belong to their word, as the vowels of Indian scripts do; `\w` would divide it there.
    return tuple("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in searchable(text)).split())


def read_synonyms(file: Path | None) -> list[set[Phrase]]:
    """The built-in groups and a file's: one group a line, its terms divided by commas, semicolons or tabs."""
    try:
        text = _IMAGING_TERMS + (file.read_text(encoding="utf-8-sig") if file else "")
    except UnicodeDecodeError:
        raise LookalikeError(f"The encoding of {file} is not UTF-8; save it as UTF-8.") from None
    except OSError as error:
        raise LookalikeError(f"Cannot read the synonyms in {file}: {error.strerror}.") from None
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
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


def _read(store: Store, text: str, synonyms: Path | None) -> np.ndarray:
    """By file id, the BM25 score of its text. A word and its synonyms count as one term."""
    length, texts = store.files.last_id() + 1, store.fields.count_texts()

    def prominence(phrase: Phrase) -> np.ndarray:
        files, scores = store.fields.match(" ".join(phrase))
        return fitted(np.bincount(files, scores, length), length)

    total = np.zeros(length)
    for typed, phrases in concepts(text, read_synonyms(synonyms)).items():
        best = np.max([prominence(phrase) for phrase in phrases], axis=0)
        if len(typed) > 1 and not UNSPACED.match(typed[0]):
            # Knowing "chest x-ray" as a phrase must not lose "x-ray of the chest".
            best = np.maximum(best, _APART * np.min([prominence((word,)) for word in typed], axis=0))
        count = int(np.count_nonzero(best))
        total += best * np.log1p((max(texts - count, 0) + 0.5) / (count + 0.5))
    return total


def fit_words(store: Store, text: str, methods: Sequence[Method], synonyms: Path | None) -> Fit:
    """The mean of what captions say and what any indexed network among `methods` sees."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"The words may have at most {MAX_LENGTH:,} characters.")
    text = text.encode(errors="replace").decode()  # A command line can hold bytes that are not text.
    length = store.files.last_content() + 1
    seen, notes = _seen(store, text, methods, length)
    if seen is None and not store.fields.has_words():
        raise LookalikeError(
            "The index has no text to search; load captions with `lookalike index --metadata TABLE`, "
            "or let a network read the pictures with `lookalike index --method siglip`."
        )
    files, contents = store.files.shown().T
    by_file = _read(store, text, synonyms)
    matching = by_file[files] > 0
    read = np.zeros(max(length, contents.max(initial=0) + 1), np.float32)
    scores = by_file[files[matching]]
    np.maximum.at(read, contents[matching], (scores / scores.max(initial=0)).astype(np.float32))
    if seen is None:
        return Fit(read, by_file > 0, notes)
    return Fit((seen + read[:length]) / 2 if len(scores) else seen, None, notes)


def _seen(
    store: Store, text: str, methods: Sequence[Method], length: int
) -> tuple[np.ndarray | None, list[str]]:
    for descriptor in (each for method in methods for each in method.descriptors):
        if not descriptor.words:
            continue
        try:
            space = open_space(store, Single(descriptor))
        except NotIndexed:
            continue
        if not space.count:
            continue
        check_weights(store, descriptor)
        point = descriptor.words(text, **descriptor.parameters).astype(np.float32)[None]
        closeness = -space.distances(point, space.take(slice(None)))[0]
        # Cosines between words and pictures are small and crowded, so stretch the collection's range.
        low, high = closeness[space.usable].min(), closeness[space.usable].max()
        seen = np.where(space.usable, 1 + (closeness - high) / max(1.001 * (high - low), 1e-6), 0)
        lacking = int(np.count_nonzero(store.files.shown_contents())) - space.count
        notes = [f"{lacking:,} images lack {descriptor}; `lookalike index` fills it in."] if lacking else []
        return fitted(seen.astype(np.float32), length), notes
    return None, []
