"""The frames of an open file, which of them are read, and which only repeat another."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from . import limits
from .picture import Picture
from .slices import contrast_of
from .windows import Window

_NOISE_SIGMA = 1.5  # pixels: dither and ringing cancel over this distance, and a stroke of a letter does not
_MAX_NOISE, _MAX_PEAK = 4, 28  # of 255, once blurred; dither and lossy codecs reach about 2 and 20 on photos
_LATER_COVERS = 0.2, 0.35, 0.5, 0.75, 1
"""As shares of a film's length."""
_BLANK_CONTRAST, _PLAIN_CONTRAST, _GAIN = 3, 32, 1.3
_GLANCE_SIDE = 64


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
    may_fade_in: bool = False
    """Whether it is a film, whose `cover` gives way to a later frame if it shows little."""

    @property
    def readable(self) -> int:
        return self.count if self.reach is None else min(self.count, self.reach)

    def settle_cover(self) -> None:
        """In a film, look further on for as long as the picture is blank, or is faint and still gaining."""
        if not self.may_fade_in or self.readable == 1:
            return
        self.may_fade_in = False
        with suppress(Exception):  # Reading the frame itself will say what is wrong with it.
            best = _contrast(self.read(self.cover))
            if best >= _PLAIN_CONTRAST:
                return
            later = {int(share * (self.readable - 1)) for share in _LATER_COVERS}
            for number in sorted(number for number in later if number > self.cover):
                if (contrast := _contrast(self.read(number))) > _GAIN * best + _BLANK_CONTRAST:
                    self.cover, best = number, contrast
                elif best > _BLANK_CONTRAST:
                    return

    def others(self) -> Iterable[int]:
        """The frames to read after the cover: all, or as many as the limit allows, evenly spaced."""
        if self.sampled:
            return (number for number in self.sampled() if number != self.cover)
        if self.readable <= limits.MAX_FRAMES:
            return [number for number in range(self.readable) if number != self.cover]
        spaced = np.linspace(0, self.readable - 1, limits.MAX_FRAMES).round().astype(int)
        return np.delete(spaced, np.abs(spaced - self.cover).argmin()).tolist()


def _contrast(picture: Picture) -> float:
    return contrast_of(picture.show(_GLANCE_SIDE).pixels)


def is_repeat(a: np.ndarray, b: np.ndarray, lossy: bool) -> bool:
    """Whether two frames are equal or, if `lossy`, equal but for a codec's noise or dither."""
    if a.shape != b.shape or not lossy:
        return np.array_equal(a, b)
    change = cv2.GaussianBlur(cv2.subtract(a, b, dtype=cv2.CV_32F), (7, 7), _NOISE_SIGMA)
    noise = cv2.norm(change, cv2.NORM_L2) / change.size**0.5
    # Noise is faint and everywhere. A real change, however small, stands out from it.
    return noise <= _MAX_NOISE and cv2.norm(change, cv2.NORM_INF) <= min(4 + 14 * noise, _MAX_PEAK)
