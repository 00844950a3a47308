"""Reading lines of text. Each is read small first, and at the network's full height only if that leaves doubt."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from .detection import find_lines
from .models import recogniser, run

_QUICK_HEIGHT, _FULL_HEIGHT = 32, 48
_QUICK_STRETCH = 1.15
"""The network gives a letter for every 8 columns at most, and narrow type needs more of them."""
_MAX_WIDTH = 6400
_SURE_LETTER = 0.85
"""A line with a character less probable than this is read again at full height."""
_HOPELESS, _LEGIBLE, _LIKELY, _SURE = 0.3, 0.7, 0.8, 0.9
"""Confidences of a line: the mean probability of its characters."""
_GAIN_BY_TURNING = 0.1
_TALL = 1.5
"""A box so much higher than wide holds a line that runs up or down."""


class Word(NamedTuple):
    text: str
    corners: np.ndarray


class _Reading(NamedTuple):
    text: str
    places: np.ndarray
    """Of each character's middle, as a share of the line's length."""
    confidences: np.ndarray
    corners: np.ndarray
    """Clockwise from the text's top left."""

    @property
    def confidence(self) -> float:
        return float(self.confidences.mean()) if self.text.strip() else 0

    @property
    def letters(self) -> int:
        return sum(map(str.isalnum, self.text))

    @property
    def is_plainly_text(self) -> bool:
        """Leaves and windows pass for a letter or two, so other lines count only beside one that is."""
        return self.letters > 1 and self.confidence >= (_LIKELY if self.letters > 3 else _SURE)

    def words(self) -> list[Word]:
        pitch = np.ptp(self.places) / (len(self.text) - 1) if self.text[1:] else 1
        top_left, top_right, _, bottom_left = self.corners
        words = []
        for word in re.finditer(r"\S+", self.text):
            ends = np.clip([self.places[word.start()] - pitch, self.places[word.end() - 1] + pitch], 0, 1)
            top = top_left + ends[:, None] * (top_right - top_left)
            words.append(Word(word[0], np.r_[top, top[::-1] + bottom_left - top_left]))
        return words


def read_lines(pixels: np.ndarray, still_working: Callable[[], None] = lambda: None) -> list[list[Word]]:
    """The words of each line, from the top."""
    readings = []

    def read(corners: np.ndarray, has_another_chance: bool) -> bool:
        reading = _best_reading(pixels, _level(corners))
        still_working()
        if is_kept := bool(reading.letters) and reading.confidence >= (
            _SURE if has_another_chance else _LEGIBLE
        ):
            readings.append(reading)
        return is_kept

    find_lines(pixels, read)
    if not any(each.is_plainly_text for each in readings):
        return []
    return [each.words() for each in sorted(readings, key=lambda each: each.corners[0, ::-1].tolist())]


def _level(corners: np.ndarray) -> np.ndarray:
    """The same corners, beginning with the edge that text most likely runs along."""
    edges = np.roll(corners, -1, axis=0) - corners
    lengths = np.hypot(*edges.T)
    first = int((edges[:, 0] / lengths).argmax())
    return np.roll(corners, -first - int(lengths[first - 1] >= _TALL * lengths[first]), axis=0)


def _best_reading(pixels: np.ndarray, corners: np.ndarray) -> _Reading:
    best = _read(pixels, corners, _QUICK_HEIGHT, _QUICK_STRETCH)
    if best.confidence < _SURE:
        turned = _read(pixels, np.roll(corners, 2, axis=0), _QUICK_HEIGHT, _QUICK_STRETCH)
        if turned.confidence > best.confidence + _GAIN_BY_TURNING and turned.letters > max(2, best.letters):
            best = turned
    if best.confidence < _HOPELESS or best.confidences.min() >= _SURE_LETTER:
        return best
    return _read(pixels, best.corners, _FULL_HEIGHT, 1)


def _read(pixels: np.ndarray, corners: np.ndarray, height: int, stretch: float) -> _Reading:
    length, thickness = np.hypot(*(corners[[1, 3]] - corners[0]).T)
    width = int(np.clip(8 * round(stretch * height * length / thickness / 8), 16, _MAX_WIDTH))
    # A warp skips pixels, so large type is cut out larger and then averaged down.
    factor = int(np.clip(thickness / height + 0.5, 1, 4))
    across, down = factor * width, factor * height
    target = np.array([[0, 0], [across, 0], [0, down]], np.float32)
    transform = cv2.getAffineTransform(corners[[0, 1, 3]].astype(np.float32) - 0.5, target - 0.5)
    line = cv2.warpAffine(
        pixels, transform, (across, down), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    steps = run(recogniser(height), cv2.resize(line, (width, height), interpolation=cv2.INTER_AREA))
    # CTC: a character begins at each step that differs from the last and is not the blank.
    codes = steps.argmax(axis=1)
    runs = np.flatnonzero(np.diff(codes, prepend=-1))
    peaks, written = np.maximum.reduceat(steps[np.arange(len(steps)), codes], runs), codes[runs] != 0
    text = "".join(_alphabet()[code] for code in codes[runs[written]])
    return _Reading(text, (runs[written] + 0.5) / len(steps), peaks[written], corners)


@functools.cache
def _alphabet() -> list[str]:
    """By the network's output. The first is CTC's blank."""
    characters = recogniser(_QUICK_HEIGHT).get_modelmeta().custom_metadata_map["character"]
    return ["", *characters.removesuffix("\n").split("\n"), " "]
