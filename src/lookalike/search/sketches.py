"""Telling a swatch or a rough painting from other queries. Networks see little in one but its outline."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..catalogue import Catalogue
from ..descriptors import REGISTRY
from ..descriptors.planes import resized
from ..errors import ModelUnavailable, UnreadableImage
from ..vectors import lowest
from .examples import Example
from .query import Query
from .question import Question
from .ranker import Ranker
from .sources import has_source

SKETCH_NOTE = (
    "The query is a swatch or a painting, so its colours are sought; --method {} compares it as usual."
)
_METHOD = "sketch"
_SIDES = 96, 128
"""At the first, noise and JPEG's ripples have faded; at the second, a brush's edges stand apart."""
_GRAIN = 3
_ROUGH_SHARE = 0.02
_PLAIN_SPREAD, _PAINTED_SPREAD = 3, 12
_SAMPLED = 12
_KIND, _CLOSE = 5, 0.33
"""So many pictures within this share of the typical distance are of the query's kind."""
_TELLING_COUNT = 50
"""In a smaller collection, too much is close."""


def sketch_ranker(usual: Ranker, query: Query, examples: Sequence[Example]) -> Ranker | None:
    """The ranker for these examples, if they ask for their colours and the query leaves the choice open."""
    catalogue = usual.catalogue
    chosen = (query.method, query.distance, query.vector, query.region)
    if any(each is not None for each in chosen):
        return None
    if not usual.first.count or not catalogue.vectors.table(REGISTRY[_METHOD]):
        return None
    if not all(_is_sketch(usual, example) for example in examples) or has_source(usual, examples):
        return None
    ranker = Ranker(catalogue, catalogue.parse(_METHOD))
    return ranker if ranker.left_out <= usual.left_out else None


def _is_sketch(usual: Ranker, example: Example) -> bool:
    if example.frame:  # Only as a swatch, which its stored vector rules out without reading the file.
        cells = example.vector(REGISTRY[_METHOD]).astype(np.float32).reshape(-1, 3)
        if np.ptp(cells, axis=0).max() > 1:
            return False
    try:
        kind = kind_of(example.pixels)
    except UnreadableImage:
        return False  # An offline picture is searched by its vectors, and any other fails again there.
    if kind != "painting":
        return kind == "swatch"
    catalogue = usual.catalogue
    holds_drawings = catalogue.database.remember("holds drawings", lambda: _holds_drawings(catalogue))
    return not (holds_drawings or _has_its_kind(usual, example))


def _has_its_kind(usual: Ranker, example: Example) -> bool:
    """Whether the usual method finds several close matches, as for a smooth photograph among its like."""
    if usual.first.count < _TELLING_COUNT:
        return False
    try:
        distances = usual.rank(Question([example]), _KIND).distances
    except ModelUnavailable:
        return False
    return int(np.count_nonzero(distances < _CLOSE * usual.first.typical)) >= _KIND


def kind_of(pixels: np.ndarray) -> str:
    """`swatch`, `painting` (areas of colour), `drawing` (lines or grey shapes) or `photograph`."""
    small = _reduced(pixels, _SIDES[0])
    if _is_rough(small) and _is_rough(_reduced(pixels, _SIDES[1])):
        return "photograph"
    areas = cv2.medianBlur(small, 7)
    spread = areas.reshape(-1, 3).std(axis=0).max()
    lines = cv2.absdiff(small, areas).max(axis=2).astype(np.float32)
    if spread < _PAINTED_SPREAD:
        if np.mean(lines > 4 * _GRAIN) > 0.001:
            return "drawing"
        if spread < _PLAIN_SPREAD:
            return "swatch"
    elif np.sqrt(np.square(lines).mean()) > 0.6 * spread:
        return "drawing"
    return "painting" if np.mean(np.ptp(areas, axis=2) > 16) > 0.02 else "drawing"


def _reduced(pixels: np.ndarray, side: int) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = min(1, side / max(height, width))
    return resized(pixels, max(1, round(width * scale)), max(1, round(height * scale)))


def _is_rough(pixels: np.ndarray) -> bool:
    """Whether some part has texture. A median filter removes that, and leaves edges and gradients alone."""
    red, green, blue = cv2.split(cv2.absdiff(pixels, cv2.medianBlur(pixels, 3)))
    grainy = np.maximum(np.maximum(red, green), blue) > _GRAIN
    density = cv2.blur(grainy.astype(np.float32), (7, 7))
    return bool(np.mean(density > 0.4) > _ROUGH_SHARE or density.max() > 0.8)


def _holds_drawings(catalogue: Catalogue) -> bool:
    """Whether a third of the pictures are flat too, as among icons, where a painting is an ordinary query."""
    shown, tiebreaks = catalogue.files.shown_contents(), catalogue.frames.tiebreaks()
    sample = lowest(np.where(shown, tiebreaks, np.inf), tiebreaks, _SAMPLED)
    flat = []
    for files in catalogue.files.of_contents(sample).values():
        try:
            flat.append(kind_of(Example.indexed(catalogue, files[0]).pixels) != "photograph")
        except UnreadableImage:
            continue
    return 3 * sum(flat) >= max(1, len(flat))
