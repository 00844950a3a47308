"""`--text`: what captions say, joined with what the networks that read see."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..catalogue import Catalogue
from ..disk import PathLike
from ..errors import LookalikeError, NotIndexed, UsageError
from ..metadata.words import text_scores
from ..methods import Method, Single
from .examples import check_weights
from .spaces import open_space

MAX_LENGTH = 10_000
WORDS_WEIGHT = 0.5
"""What the best-fitting words add to a picture's score, on which an identical picture has 1."""


@dataclass(frozen=True)
class Fit:
    """How well the words fit, from 0 to 1 for the best."""

    frames: np.ndarray
    """By frame id."""
    files: np.ndarray | None
    """By file id, whether its text matches; None when a network scored every picture."""
    notes: list[str]


def fit_words(
    catalogue: Catalogue, text: str, methods: Sequence[Method], synonyms: PathLike | Sequence[str] | None
) -> Fit:
    """The mean of what captions say and what any indexed network among `methods` sees."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"The words may have at most {MAX_LENGTH:,} characters.")
    text = text.encode(errors="replace").decode()  # A command line can hold bytes that are not text.
    seen, notes = _seen(catalogue, text, methods)
    if seen is None and not catalogue.fields.has_words():
        raise LookalikeError(
            "The index has no text to search; load captions with `lookalike index --metadata TABLE`, "
            "or let a network read the pictures with `lookalike index --method siglip`."
        )
    files, contents = catalogue.files.shown().T
    by_file = text_scores(catalogue, text, _synonym_lines(synonyms))
    matching = by_file[files] > 0
    read, scores = np.zeros(catalogue.frames.length(), np.float32), by_file[files[matching]]
    np.maximum.at(read, contents[matching], (scores / scores.max(initial=0)).astype(np.float32))
    if seen is None:
        return Fit(catalogue.frames.spread(read), by_file > 0, notes)
    return Fit((seen + catalogue.frames.spread(read)) / 2 if len(scores) else seen, None, notes)


def _synonym_lines(synonyms: PathLike | Sequence[str] | None) -> Sequence[str]:
    if not synonyms:
        return []
    if not isinstance(synonyms, str | os.PathLike):
        return synonyms
    try:
        return Path(synonyms).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise LookalikeError(f"The encoding of {synonyms} is not UTF-8; save it as UTF-8.") from None
    except OSError as error:
        raise LookalikeError(f"Cannot read the synonyms in {synonyms}: {error.strerror}.") from None


def _seen(catalogue: Catalogue, text: str, methods: Sequence[Method]) -> tuple[np.ndarray | None, list[str]]:
    for descriptor in (each for method in methods for each in method.descriptors):
        if not descriptor.words:
            continue
        try:
            space = open_space(catalogue, Single(descriptor))
        except NotIndexed:
            continue
        if not space.count:
            continue
        check_weights(catalogue, descriptor)
        point = descriptor.words(text, **descriptor.parameters).astype(np.float32)[None]
        closeness = -space.distances(point, space.take(slice(None)))[0]
        # Cosines between words and pictures are small and crowded, so stretch the collection's range.
        low, high = closeness[space.usable].min(), closeness[space.usable].max()
        seen = np.where(space.usable, 1 + (closeness - high) / max(1.001 * (high - low), 1e-6), 0)
        lacking = np.count_nonzero(catalogue.files.shown_contents() > space.usable)
        notes = [f"{lacking:,} images lack {descriptor}; `lookalike index` fills it in."] if lacking else []
        return seen.astype(np.float32), notes
    return None, []
