"""The frames of an open file, which of them are read, and which only repeat another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from . import limits
from .picture import Picture
from .windows import Window

_NOISE_SIGMA = 1.5  # pixels: dither and ringing cancel over this distance, and a stroke of a letter does not
_MAX_NOISE, _MAX_PEAK = 4, 28  # of 255, once blurred; dither and lossy codecs reach about 2 and 20 on photos


@dataclass
class Frames:
    """An open file's frames, as every decoder returns them."""

    read: Callable[[int], Picture]
    count: int = 1
    cover: int = 0
    """The frame that stands for the file."""
    reach: int | None = None
    """Where each frame builds on the one before: how many can be decoded within the limit."""
    lossy: bool = False
    """Whether one picture, stored twice, may come back with other noise."""
    cut_off: bool = False
    """Whether the file breaks off before frames that could not be counted."""
    read_through: Callable[[int, Window], Picture] | None = None
    """For scans: `read`, through another window than the file's own."""
    sampled: Callable[[], Iterable[int]] | None = None
    """The frames worth describing, in rising order, where the decoder knows better than an even spacing."""
    number_at: Callable[[float], int | None] | None = None
    """For videos: the frame that shows after so many seconds; None after the last."""

    @property
    def readable(self) -> int:
        return self.count if self.reach is None else min(self.count, self.reach)

    def others(self) -> Iterable[int]:
        """The frames to read after the cover: all, or as many as the limit allows, evenly spaced."""
        if self.sampled:
            return (number for number in self.sampled() if number != self.cover)
        if self.readable <= limits.MAX_FRAMES:
            return [number for number in range(self.readable) if number != self.cover]
        spaced = np.linspace(0, self.readable - 1, limits.MAX_FRAMES).round().astype(int)
        return np.delete(spaced, np.abs(spaced - self.cover).argmin()).tolist()


def is_repeat(a: np.ndarray, b: np.ndarray, lossy: bool) -> bool:
    """Whether two frames are equal or, if `lossy`, equal but for a codec's noise or dither."""
    if a.shape != b.shape or not lossy:
        return np.array_equal(a, b)
    change = cv2.GaussianBlur(cv2.subtract(a, b, dtype=cv2.CV_32F), (7, 7), _NOISE_SIGMA)
    noise = cv2.norm(change, cv2.NORM_L2) / change.size**0.5
    # Noise is faint and everywhere. A real change, however small, stands out from it.
    return noise <= _MAX_NOISE and cv2.norm(change, cv2.NORM_INF) <= min(4 + 14 * noise, _MAX_PEAK)
