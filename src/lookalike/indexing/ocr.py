"""A file's words and where they stand, as the workers read them."""

from collections.abc import Callable

import numpy as np

from ..catalogue.ocr import Lines
from ..images import Content, Decoded, decode, decode_frames
from ..networks.ocr.recognition import Word, read_lines

_SIDE, _SHORT_SIDE = 4096, 2048
"""Pictures are reduced to the first, unless that takes their shorter side far below the second."""


def read_pages(
    data: Content, numbers: tuple[int, ...], still_working: Callable[[], None] = lambda: None
) -> dict[int, Lines]:
    """The lines of these frames, or with none listed of the cover, by number."""
    pages = {}
    for decoded in decode_frames(data, _SIDE, only=numbers) if numbers else [decode(data, _SIDE)]:
        short, long = sorted(_size(decoded))
        if long > max(_SIDE, 3 * short):
            decoded = decode(data, long * _SHORT_SIDE // short, decoded.frame)
        lines = read_lines(decoded.pixels, still_working)
        pages[decoded.frame] = [[_placed(word, decoded) for word in line] for line in lines]
        still_working()
    return pages


def _size(decoded: Decoded) -> tuple[int, int]:
    return int(decoded.metadata["width"]), int(decoded.metadata["height"])


def _placed(word: Word, decoded: Decoded) -> tuple[str, int, int, int, int]:
    """With its box in the pixels of the full-size picture."""
    size = np.array(_size(decoded))
    corners = word.corners * size / decoded.pixels.shape[1::-1]
    start = np.floor(corners.min(axis=0)).clip(0, size - 1)
    stop = np.ceil(corners.max(axis=0)).clip(start + 1, size)
    x, y, width, height = map(int, [*start, *(stop - start)])
    return word.text, x, y, width, height
