"""`--text`: a score for each frame, from BM25 on its captions and from a text-image network."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..catalogue import Catalogue
from ..descriptors.roles import TextEncoder
from ..disk import PathLike
from ..errors import LookalikeError, NotIndexed, UsageError
from ..metadata.text_files import text_of
from ..metadata.words import TextSearch
from ..methods import Method
from ..networks.checkpoints import SIGLIP
from .advice import advise, lacking_notes, reads_words
from .examples import check_weights
from .spaces import open_space

MAX_LENGTH = 10_000
TEXT_WEIGHT = 0.5
"""What the best text match adds to a picture's score, on a scale where an identical picture has 1."""
_PROMPTS = "{}", "a photo of a {}"
"""Networks were trained on captions, and a bare noun is a poor one. The mean of both ranks better than either."""
_UNRELATED, _PER_BM25, _FOR_EVERY_WORD = -14, 12, 8
"""Log-odds: a network's for an unrelated picture, and what a text adds. So the keyword "Anna" makes any picture
a match for that word, while the keyword "red" does not lift a rose above a red bus."""
_LINEAR_UP_TO = 4
"""Log-odds beyond this grow slowly, or the best scores would all round to 1."""


@dataclass(frozen=True)
class TextScores:
    scores: np.ndarray
    """By frame id, from 0 to 1, on the same scale for every query."""
    relative: np.ndarray
    """By frame id, from 0 to 1 for the best: what is added to a picture's similarity."""
    files: np.ndarray | None
    """By file id, whether its text matches; None when a network scored every picture."""
    text: TextSearch
    notes: list[str]


@dataclass(frozen=True)
class _NetworkScores:
    log_odds: np.ndarray
    rescaled: np.ndarray
    notes: list[str]


def score_text(
    catalogue: Catalogue, text: str, methods: Sequence[Method], synonyms: PathLike | Sequence[str] | None
) -> TextScores:
    """The network is the first among `methods` that has a text encoder and is indexed."""
    text = _checked(text)
    network = _network_scores(catalogue, text, methods)
    if network is None and not catalogue.fields.has_words():
        ocr = "" if catalogue.ocr.is_on() else ", and the words that stand in pictures with --ocr"
        others = f". Captions come with --metadata TABLE{ocr}"
        raise LookalikeError(words_advice(catalogue, "The index has no text to search", others))
    search = TextSearch(catalogue, text, _synonym_lines(synonyms))
    contents = catalogue.files.contents()[search.files]
    matching = (search.found_scores > 0) & (contents > 0)
    contents, bm25 = contents[matching], search.found_scores[matching]

    def by_frame(values: np.ndarray) -> np.ndarray:
        best = np.zeros(catalogue.frames.length(), np.float32)
        np.maximum.at(best, contents, values.astype(np.float32))
        return catalogue.frames.spread(best)

    relative = by_frame(bm25 / bm25.max(initial=0))
    if network is None:
        return TextScores(by_frame(np.tanh(bm25)), relative, search.scores > 0, search, [])
    evidence = by_frame(_PER_BM25 * bm25 + _FOR_EVERY_WORD * search.found_coverage[matching] ** 3)
    relative = (network.rescaled + relative) / 2 if len(bm25) else network.rescaled
    # A picture that the network has not seen yet is still found by its text.
    prior = np.where(np.isinf(network.log_odds) & (evidence > 0), _UNRELATED, network.log_odds)
    return TextScores(_probabilities(prior + evidence), relative, None, search, network.notes)


def search_texts(catalogue: Catalogue, text: str, synonyms: PathLike | Sequence[str] | None) -> TextSearch:
    """By the files' texts alone, whatever their pictures show."""
    return TextSearch(catalogue, _checked(text), _synonym_lines(synonyms))


def _checked(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise UsageError(f"The words may have at most {MAX_LENGTH:,} characters.")
    return text.encode(errors="replace").decode()  # A command line can hold bytes that are not text.


def _probabilities(log_odds: np.ndarray) -> np.ndarray:
    compressed = np.minimum(log_odds, _LINEAR_UP_TO) + np.log1p(np.maximum(log_odds - _LINEAR_UP_TO, 0))
    return np.exp(-np.logaddexp(0, -compressed))


def words_advice(catalogue: Catalogue, cause: str, also: str = "") -> str:
    return advise(catalogue, cause, "words", SIGLIP.megabytes, also)


def _synonym_lines(synonyms: PathLike | Sequence[str] | None) -> Sequence[str]:
    if not synonyms:
        return []
    if not isinstance(synonyms, str | os.PathLike):
        return synonyms
    try:
        return text_of(Path(synonyms).read_bytes(), synonyms).splitlines()
    except OSError as error:
        raise LookalikeError(f"Cannot read the synonyms in {synonyms}: {error.strerror}.") from None


def text_vectors(encoder: TextEncoder, text: str) -> np.ndarray:
    """A row for each prompt. A picture's score is the mean of its cosines with them."""
    return np.array([encoder.encode_text(each.format(text)) for each in _PROMPTS], np.float32)


def _network_scores(catalogue: Catalogue, text: str, methods: Sequence[Method]) -> _NetworkScores | None:
    for descriptor in (each for method in methods for each in method.descriptors):
        encoder = descriptor.text_encoder
        if not (encoder and reads_words(catalogue, descriptor)):
            continue
        try:
            space = open_space(catalogue, catalogue.parse(str(descriptor)).first)
        except NotIndexed:
            continue
        if not space.count:
            continue
        check_weights(catalogue, descriptor)
        cosines = 1 - space.distances(text_vectors(encoder, text), space.take(slice(None))).mean(axis=0)
        scale, bias = encoder.calibration()
        if bias is None:
            # CLIP-style models learn no bias, so their odds are relative to the collection's average picture.
            bias = np.log(space.count) - np.logaddexp.reduce(scale * cosines[space.usable].astype(float))
        log_odds = np.where(space.usable, scale * cosines + bias, -np.inf).astype(np.float32)
        # Cosines between words and pictures are small and crowded, so rescale the collection's range to 0–1.
        low, high = cosines[space.usable].min(), cosines[space.usable].max()
        rescaled = np.where(space.usable, 1 + (cosines - high) / max(1.001 * (high - low), 1e-6), 0)
        notes = lacking_notes(catalogue, space.usable, str(descriptor))
        return _NetworkScores(log_odds, rescaled.astype(np.float32), notes)
    return None
