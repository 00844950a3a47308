"""`--text`: a score for each frame, from BM25 on its captions and from a text-image network."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..catalogue import Catalogue
from ..descriptors.roles import TextEncoder
from ..disk import PathLike
from ..errors import LookalikeError, NotIndexed, UsageError
from ..metadata.text_files import text_of
from ..metadata.words import TextSearch
from ..methods import Method
from ..networks.checkpoints import SIGLIP
from ..totals import Totals
from ..vectors import Rows
from .advice import advise, lacking_notes, reads_words
from .examples import check_weights
from .spaces import SingleSpace, open_space
from .subquery import both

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


CANDIDATES, PER_HIT, _MOST_CANDIDATES = 2000, 20, 20_000
_SAMPLED = 2048


class Wanted(NamedTuple):
    """Of a search by words alone, which needs only the best pictures' scores."""

    k: int
    allowed: np.ndarray | None
    """By frame id."""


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
    is_partial: bool = False
    """Whether the network scored only candidates; the others have 0."""


@dataclass(frozen=True)
class _NetworkScores:
    log_odds: np.ndarray
    rescaled: np.ndarray
    is_partial: bool
    notes: list[str]


def score_text(
    catalogue: Catalogue,
    text: str,
    methods: Sequence[Method],
    synonyms: PathLike | Sequence[str] | None,
    totals: Totals,
    wanted: Wanted | None = None,
) -> TextScores:
    """The network is the first among `methods` that has a text encoder and is indexed."""
    text = _checked(text)
    search = TextSearch(catalogue, text, synonym_lines(synonyms), totals)
    contents = catalogue.files.contents()[search.files]
    matching = (search.found_scores > 0) & (contents > 0)
    contents, bm25 = contents[matching], search.found_scores[matching]

    def by_frame(values: np.ndarray) -> np.ndarray:
        best = np.zeros(catalogue.frames.length(), np.float32)
        np.maximum.at(best, contents, values.astype(np.float32))
        return catalogue.frames.spread(best)

    @cache
    def evidence() -> np.ndarray:
        """Only a network's scores need it."""
        return by_frame(_PER_BM25 * bm25 + _FOR_EVERY_WORD * search.found_coverage[matching] ** 3)

    network = _network_scores(catalogue, text, methods, totals, wanted, evidence)
    if totals.highest("has a network", network is not None) and network is None:  # Another index has.
        unseen = words_advice(catalogue, "In one of the indexes, words find only captions")
        network = _NetworkScores(
            np.full_like(evidence(), -np.inf), np.zeros_like(evidence()), False, [unseen]
        )
    if network is None and not totals.highest("has words", catalogue.fields.has_words()):
        ocr = "" if catalogue.ocr.is_on() else ", and the words that stand in pictures with --ocr"
        others = f". Captions come with --metadata TABLE{ocr}"
        raise LookalikeError(words_advice(catalogue, "The index has no text to search", others))
    best_text = totals.highest("best text", bm25.max(initial=0))
    relative = by_frame(bm25 / (best_text or 1))
    if network is None:
        return TextScores(by_frame(np.tanh(bm25)), relative, search.scores > 0, search, [])
    relative = (network.rescaled + relative) / 2 if best_text else network.rescaled
    # A picture that the network has not scored is still found by its text.
    prior = np.where(np.isinf(network.log_odds) & (evidence() > 0), _UNRELATED, network.log_odds)
    return TextScores(
        _probabilities(prior + evidence()), relative, None, search, network.notes, network.is_partial
    )


def search_texts(catalogue: Catalogue, text: str, synonyms: PathLike | Sequence[str] | None) -> TextSearch:
    """By the files' texts alone, whatever their pictures show."""
    return TextSearch(catalogue, _checked(text), synonym_lines(synonyms), Totals())


def _checked(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise UsageError(f"The words may have at most {MAX_LENGTH:,} characters.")
    return text.encode(errors="replace").decode()  # A command line can hold bytes that are not text.


def _probabilities(log_odds: np.ndarray) -> np.ndarray:
    scores, known = np.zeros_like(log_odds), log_odds > -np.inf
    compressed = np.minimum(log_odds[known], _LINEAR_UP_TO) + np.log1p(
        np.maximum(log_odds[known] - _LINEAR_UP_TO, 0)
    )
    scores[known] = np.exp(-np.logaddexp(0, -compressed))
    return scores


def words_advice(catalogue: Catalogue, cause: str, also: str = "") -> str:
    return advise(catalogue, cause, "words", SIGLIP.megabytes, also)


def synonym_lines(synonyms: PathLike | Sequence[str] | None) -> Sequence[str]:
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


def _network_scores(
    catalogue: Catalogue,
    text: str,
    methods: Sequence[Method],
    totals: Totals,
    wanted: Wanted | None,
    evidence: Callable[[], np.ndarray],
) -> _NetworkScores | None:
    for descriptor in (each for method in methods for each in method.descriptors):
        encoder = descriptor.text_encoder
        if not (encoder and reads_words(catalogue, descriptor)):
            continue
        try:
            space = open_space(catalogue, catalogue.parse(str(descriptor)).first)
        except NotIndexed:
            continue
        if space.count:
            assert isinstance(space, SingleSpace)
            check_weights(catalogue, descriptor)
            cosines = totals.once(
                ("cosines", wanted is None), partial(_cosines, space, encoder, text, wanted, evidence())
            )
            notes = lacking_notes(catalogue, space.usable, str(descriptor))
            scores = _calibrated(space, cosines, encoder, totals)
            return _NetworkScores(*scores, cosines.is_partial, notes)
    return None


class _Cosines(NamedTuple):
    frames: np.ndarray
    values: np.ndarray
    others: np.ndarray
    """Those of a sample of the frames that are left out."""
    is_partial: bool = False
    """Whether any allowed frame is left out."""


def _cosines(
    space: SingleSpace, encoder: TextEncoder, text: str, wanted: Wanted | None, evidence: np.ndarray
) -> _Cosines:
    """Of every frame; or of those that FAISS proposes, and those whose own texts give the most `evidence`."""
    vectors, count = text_vectors(encoder, text), max(CANDIDATES, PER_HIT * wanted.k if wanted else 0)

    def of(rows: Rows) -> np.ndarray:
        return 1 - space.distances(vectors, space.take(rows)).mean(axis=0)

    if not (wanted and space.codes and count <= _MOST_CANDIDATES):
        return _Cosines(np.flatnonzero(space.usable), of(slice(None))[space.usable], np.zeros(0))
    allowed = both(wanted.allowed, space.usable)
    if len(captioned := np.flatnonzero(allowed & (evidence > 0))) > count:
        # Among many that have the words, the pictures decide.
        best = captioned[np.argpartition(evidence[captioned], -count)[-count:]]
        captioned = np.union1d(best, space.codes.nearest(vectors, count, allowed & (evidence > 0)))
    frames = np.union1d(space.codes.nearest(vectors, count, allowed), captioned)
    sample = (
        np.arange(0, len(allowed), len(allowed) // _SAMPLED + 1)
        if encoder.calibration()[1] is None
        else frames[:0]
    )
    others = np.setdiff1d(sample[space.usable[sample]], frames)
    return _Cosines(frames, of(frames), of(others), len(frames) < int(np.count_nonzero(allowed)))


def _calibrated(
    space: SingleSpace, cosines: _Cosines, encoder: TextEncoder, totals: Totals
) -> tuple[np.ndarray, np.ndarray]:
    """By frame id, the log-odds, and the cosines rescaled."""
    (scale, bias), (frames, values, others, _), name = encoder.calibration(), cosines, str(space.stage)
    if bias is None:
        # CLIP-style models learn no bias, so their odds are relative to the collection's average picture.
        own, rest = (float(np.exp(scale * each.astype(float)).sum()) for each in (values, others))
        odds = totals.sum((name, "odds"), own + rest * (space.count - len(frames)) / max(len(others), 1))
        bias = float(np.log(totals.sum((name, "pictures"), space.count) / (odds or 1)))
    log_odds, rescaled = (
        np.full(len(space.usable), -np.inf, np.float32),
        np.zeros(len(space.usable), np.float32),
    )
    log_odds[frames] = scale * values + bias
    # Cosines between words and pictures are small and crowded, so rescale the collection's range to 0–1.
    low = -totals.highest((name, "low"), -values.min(initial=1))
    high = totals.highest((name, "high"), values.max(initial=-1))
    rescaled[frames] = 1 + (values - high) / max(1.001 * (high - low), 1e-6)
    return log_odds, rescaled
