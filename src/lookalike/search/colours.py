"""`--colour`: how much of each picture has the colours asked for, from the vectors that `classic` keeps."""

import functools
import numbers
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from PIL import ImageColor

from ..arguments import listed
from ..catalogue import Catalogue
from ..descriptors.histograms import hsv
from ..descriptors.sketch import cells_and_contrasts, coordinates, similarity
from ..descriptors.structure import linear_light
from ..errors import NotIndexed, UsageError, require
from .advice import advise, lacking_notes
from .spaces import open_space

Rgb: TypeAlias = tuple[int, int, int]
Colours: TypeAlias = str | Rgb | Sequence[str | Rgb] | Mapping[Any, float | None]

MAX_COLOURS = 16
_LEVELS = 16, 4, 4
"""The bins of `hsv` in hue, saturation and value."""
_STEPS = 4
_CHUNK = 1024


class Colour(NamedTuple):
    rgb: Rgb
    share: float | None
    """The fraction of the picture that is wanted; None for as much as possible."""

    def __str__(self) -> str:
        return "#{:02x}{:02x}{:02x}".format(*self.rgb) + (f" {self.share:.0%}" if self.share else "")


def read_colours(given: Colours) -> list[Colour]:
    """Parse and validate the colours of a `Query`."""
    pairs: list[tuple[Any, Any]]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [_split(each) for each in ([given] if _is_rgb(given) else listed(given))]
    require(len(pairs) <= MAX_COLOURS, f"Give at most {MAX_COLOURS} colours.")
    colours = [Colour(_rgb(name), _share(share)) for name, share in pairs]
    total = sum(colour.share or 0 for colour in colours)
    require(total <= 1.001, f"The colours' shares add up to {total:.0%}; they may have 100% at most.")
    require(
        total < 0.999 or all(colour.share for colour in colours),
        "The shares add up to 100%, which leaves nothing for the colours without one.",
    )
    return colours


def _split(colour: Any) -> tuple[Any, str | None]:
    if isinstance(colour, str) and (sign := re.search("[:=]", colour)):
        return colour[: sign.start()], colour[sign.end() :]
    return colour, None


def _is_rgb(colour: Any) -> bool:
    is_row = isinstance(colour, tuple | list) or (isinstance(colour, np.ndarray) and colour.ndim == 1)
    return is_row and len(colour) == 3 and all(isinstance(each, numbers.Integral) for each in colour)


def _rgb(colour: Any) -> Rgb:
    levels = colour
    if isinstance(colour, str):
        name = "".join(colour.split())
        with suppress(ValueError):  # A shell takes an unquoted # for a comment, so it may be left out.
            levels = ImageColor.getrgb(f"#{name}" if re.fullmatch("[0-9a-fA-F]{6}", name) else name)[:3]
    if not (_is_rgb(levels) and all(0 <= each <= 255 for each in levels)):
        raise UsageError(
            f"{colour!r:.60} is not a colour; give a CSS name, such as red, or hex, as in '#1e90ff'."
        )
    red, green, blue = map(int, levels)
    return red, green, blue


def _share(given: Any) -> float | None:
    if given is None:
        return None
    text = str(given).strip()
    try:
        share = float(text.removesuffix("%"))
    except ValueError:
        share = 0
    if share > 1 or text.endswith("%"):
        share /= 100
    require(
        0 < share <= 1, f"A colour's share is above 0 and at most 100%, as in red:30%, unlike {text!r:.60}."
    )
    return share


def score_colours(catalogue: Catalogue, colours: Sequence[Colour]) -> tuple[np.ndarray, list[str]]:
    """A colour score from 0 to 1 for each frame id; and notes on missing vectors."""
    try:
        histograms, layouts = (
            open_space(catalogue, catalogue.parse(name).first) for name in ("hsv", "sketch")
        )
    except NotIndexed:
        raise NotIndexed(
            advise(catalogue, "Search by colour needs the method classic", "method", "classic")
        ) from None
    rgb = np.array([colour.rgb for colour in colours], np.uint8)
    wanted = coordinates(linear_light()[rgb])
    bins = _bin_similarity(rgb, wanted)
    usable = histograms.usable & layouts.usable
    frames, scores = np.flatnonzero(usable), np.zeros(len(usable), np.float32)
    for start in range(0, len(frames), _CHUNK):
        rows = frames[start : start + _CHUNK]
        cells = cells_and_contrasts(layouts.take(rows))[0]
        # The histogram sees small patches but has coarse bins; the cells have exact colours but mix them.
        by_cells = _divided(np.stack([similarity(cells, colour) for colour in wanted])).mean(axis=2)
        scores[rows] = _score((bins @ histograms.take(rows).T + by_cells) / 2, colours)
    return scores, lacking_notes(catalogue, usable, "classic")


def _score(amounts: np.ndarray, colours: Sequence[Colour]) -> np.ndarray:
    """Scores from `amounts`, of shape (colours, pictures). A geometric mean, so no colour makes up for another."""
    given = [colour.share for colour in colours if colour.share]
    rest = (1 - sum(given)) / max(1, len(colours) - len(given))
    logs = []
    for amount, colour in zip(np.maximum(amounts, 1e-9), colours, strict=True):
        excess = np.log(amount) - np.log(colour.share or rest)
        logs.append(-np.abs(excess) if colour.share else np.minimum(excess, 0))
    return np.exp(np.mean(logs, axis=0))


def _divided(similarities: np.ndarray) -> np.ndarray:
    """Split a pixel that is similar to several colours (the first axis) among them, so that it counts once."""
    return similarities * (similarities.max(axis=0) / similarities.sum(axis=0))


def _bin_similarity(rgb: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The mean similarity of each colour to the pixels of each bin, with 1 for its own: (colours, bins)."""
    rows = []
    for colour, point in zip(rgb, points, strict=True):
        row = similarity(_bin_samples(), point).mean(axis=1)
        rows.append(np.minimum(1, row / row[hsv(colour[None, None], side=0).argmax()]))
    return _divided(np.stack(rows))


@functools.cache
def _bin_samples() -> np.ndarray:
    """(bins, samples, axes): the coordinates of colours spread evenly through each bin."""
    corners = np.indices(_LEVELS).reshape(3, -1).T
    offsets = (np.indices((_STEPS,) * 3).reshape(3, -1).T + 0.5) / _STEPS
    samples = (corners[:, None] + offsets) / _LEVELS
    samples[: _LEVELS[2], :, 1] /= 10  # Exact greys have the hue 0, and outnumber the palest reds by far.
    rgb = cv2.cvtColor((samples * (360, 1, 1)).astype(np.float32), cv2.COLOR_HSV2RGB)
    return coordinates(linear_light()[np.rint(255 * rgb).astype(np.uint8)])
