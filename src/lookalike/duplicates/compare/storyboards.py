"""What is kept of each video, so that its copies can be found and aligned in time without decoding it again."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ...images import decode_at
from ...matching.blobs import layout_codes
from .fingerprints import WHOLE

TICK = 0.25
"""Seconds."""
_SIDE, _CELLS = 96, 10
_ROW = np.dtype([("codes", "<u8", 2), ("cells", "u1", _CELLS**2)])
_SLACK = 2
"""Ticks by which a copy may jut out at either end."""
_FLAT, _NOISE = 6, 4
"""In grey levels: the range of a blank frame's cells, and how far a copy's lie from their source's on average."""


class Storyboard(NamedTuple):
    """A row for each tick of a video."""

    codes: np.ndarray
    """The layout codes of the frame, and of its change in the last second, which tells a still camera's takes apart.

    Each is 0 where there is nothing to see.
    """
    cells: np.ndarray
    """The mean grey of each cell of a grid."""

    @classmethod
    def from_bytes(cls, data: bytes) -> "Storyboard":
        rows = np.frombuffer(data, _ROW)
        return cls(rows["codes"], rows["cells"])


def storyboard_bytes(path: str, on_read: Callable[[], None]) -> bytes:
    """`on_read` is called for each tick."""

    def rows() -> Iterator[tuple[list[int], np.ndarray]]:
        recent = deque[np.ndarray](maxlen=round(1 / TICK) + 1)
        for decoded in decode_at(path, _SIDE, itertools.count(TICK / 2, TICK)):
            on_read()
            grey = cv2.cvtColor(decoded.pixels, cv2.COLOR_RGB2GRAY)
            cells = cv2.resize(grey, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
            recent.append(cells.astype(np.float32))
            yield [_code(recent[-1]), _code(recent[-1] - recent[0])], cells.ravel()

    return np.fromiter(rows(), _ROW).tobytes()


def _code(cells: np.ndarray) -> int:
    return int(layout_codes(cells, WHOLE)[0]) if np.ptp(cells) > _FLAT else 0


class Placement(NamedTuple):
    """Where one video lies in another."""

    offset: int
    """The tick of the whole at which the part begins."""
    gaps: np.ndarray
    """For each tick of the part, how far it is from the whole's, as a share of what is allowed."""


def place(part: Storyboard, whole: Storyboard) -> Placement | None:
    """None unless the part is like a stretch of the whole from its start to its end."""
    if not part.codes[:, 0].any():
        return None
    one, other = (
        each.cells - each.cells.mean(axis=1, keepdims=True, dtype=np.float32) for each in (part, whole)
    )
    other = np.pad(other, ((_SLACK + 1,) * 2, (0, 0)), "edge")
    start = int(cv2.matchTemplate(other[1:-1], one, cv2.TM_SQDIFF).argmin())
    before, during, after = (other[start + step :][: len(one)] for step in range(3))
    # A copy's ticks fall between the whole's, and so differ by part of what moves from one to the next.
    motion = np.maximum(_gaps(before, during), _gaps(during, after))
    gaps = np.min([_gaps(one, each) for each in (before, during, after)], axis=0) / (_NOISE + motion)
    # A flash can fall on the tick of only one.
    return None if ((gaps[1:] > 1) & (gaps[:-1] > 1)).any() else Placement(start - _SLACK, gaps)


def _gaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(one - other).mean(axis=1)
