"""`--text`: ranked full-text search with synonyms, and the networks that read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import LookalikeError, UsageError
from ..methods import Method, Single
from ..store import NotIndexed, Store
from .examples import check_weights
from .spaces import fitted, open_space

MAX_LENGTH = 10_000

_IMAGING_TERMS = """
CT, computed tomography, computerized tomography, CAT scan
CTA, CT angiography, CT angiogram
MR, MRI, magnetic resonance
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
_FILLERS = {
    "a",
    "an",
    "and",
    "are",
    "as",
    "at",
    "by",
    "for",
    "in",
    "is",
    "of",
    "on",
    "or",
    "the",
    "to",
    "with",
}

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
    return tuple(re.findall(r"[^\W_]+", text.lower()))


def read_synonyms(file: Path | None) -> list[set[Phrase]]:
    """The built-in groups and a file's: one group a line, its terms divided by commas, semicolons or tabs."""
    try:
        text = _IMAGING_TERMS + (file.read_text(encoding="utf-8-sig") if file else "")
    except UnicodeDecodeError:
        raise LookalikeError(f"The encoding of {file} is not UTF-8; save it as UTF-8.") from None
    except OSError as error:
        raise LookalikeError(f"Cannot read the synonyms in {file}: {error.strerror}.") from None
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    return [set(filter(None, map(_tokens, re.split(r"[,;\t=]", line)))) for line in lines]


def concepts(text: str, groups: Sequence[set[Phrase]]) -> list[set[Phrase]]:
    """The words of `text`, each with its synonyms; a known phrase counts as one word."""
    alike: dict[Phrase, set[Phrase]] = {}
    for group in groups:
        for phrase in group:
            alike.setdefault(phrase, set()).update(group)
    tokens, longest = _tokens(text), max(map(len, alike), default=1)
    found: dict[Phrase, set[Phrase]] = {}
    while tokens:
        phrase = next((tokens[:n] for n in range(longest, 1, -1) if tokens[:n] in alike), tokens[:1])
        singular = (*phrase[:-1], phrase[-1].removesuffix("s"))
        found[phrase] = {phrase} | alike.get(phrase, alike.get(singular, set()))
        tokens = tokens[len(phrase) :]
    telling = [each for phrase, each in found.items() if len(phrase) > 1 or phrase[0] not in _FILLERS]
    return telling or list(found.values())


def fit_words(store: Store, text: str, methods: Sequence[Method], synonyms: Path | None) -> Fit:
    """The mean of what captions say and what any indexed network among `methods` sees."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"The words may have at most {MAX_LENGTH:,} characters.")
    length = store.files.last_content() + 1
    seen, notes = _seen(store, text, methods, length)
    if seen is None and not store.fields.has_words():
        raise LookalikeError(
            "The index has no text to search; load captions with `lookalike index --metadata TABLE`, "
            "or let a network read the pictures with `lookalike index --method siglip`."
        )
    by_file: dict[tuple[int, int], float] = {}
    for concept in concepts(text, read_synonyms(synonyms)):
        # A caption that has two names for one thing is no better than a caption that has one.
        matches: dict[tuple[int, int], float] = {}
        for phrase in concept:
            for file, content, score in store.fields.match(" ".join(phrase)):
                matches[file, content] = max(score, matches.get((file, content), 0))
        for key, score in matches.items():
            by_file[key] = by_file.get(key, 0) + score
    files, contents = np.array(list(by_file), np.int64).reshape(-1, 2).T
    read = np.zeros(max(length, contents.max(initial=0) + 1), np.float32)
    np.maximum.at(read, contents, np.array(list(by_file.values())) / max(by_file.values(), default=1))
    if seen is None:
        return Fit(read, np.bincount(files, minlength=1) > 0, notes)
    return Fit((seen + read[:length]) / 2 if by_file else seen, None, notes)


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
