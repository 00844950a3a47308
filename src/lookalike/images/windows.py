"""Windows: which of a scan's values become black, and which white."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..errors import UsageError
from .depth import robust_range, stretch

AIR = -1024
"""In Hounsfield units; anything lower is padding outside the scanned circle."""
_CT_BANDS = [(-1000, -160, 0.2), (-160, 240, 0.5), (0, 80, 0.15), (240, 1500, 0.15)]
"""Lung, soft tissue, brain and bone in Hounsfield units, and each one's share of the greys."""


class Window(NamedTuple):
    centre: float
    width: float
    ct_only: bool = False
    """Whether it is in Hounsfield units, so that other pictures keep their own."""


NEUTRAL = Window(0, 0)
"""How searches see a scan: by its values alone, whatever window it was saved with."""
NAMED = {
    "lung": Window(-600, 1500, True),
    "bone": Window(400, 1800, True),
    "brain": Window(40, 80, True),
    "soft tissue": Window(40, 400, True),
    "neutral": NEUTRAL,
}
GivenWindow = str | Sequence[float] | None


def parse_window(given: GivenWindow) -> Window | None:
    """From a name, "CENTRE,WIDTH" or a pair of numbers."""
    if given is None or isinstance(given, Window):
        return given
    if isinstance(given, str):
        letters = re.sub(r"[\s_-]", "", given.lower())
        for name, window in NAMED.items():
            if letters in (name.replace(" ", ""), name.split()[0]):
                return window
    try:
        centre, width = map(float, given.replace("−", "-").split(",") if isinstance(given, str) else given)
        if math.isfinite(centre + width) and width > 0:
            return Window(centre, width)
    except (TypeError, ValueError):
        pass
    raise UsageError(
        f"A window is {', '.join(NAMED)}, or a centre and a width above 0 such as 40,400; unlike {given!r}."
    )


class Values(NamedTuple):
    """The modality's values are `stored * slope + intercept`."""

    stored: np.ndarray
    slope: float = 1
    intercept: float = 0

    def between(self, black: float, white: float) -> np.ndarray:
        """As uint8 grey."""
        return stretch(
            self.stored, (black - self.intercept) / self.slope, (white - self.intercept) / self.slope
        )

    def scaled(self, low: float, high: float) -> tuple[float, float]:
        """A range of stored values as one of the modality's."""
        ends = low * self.slope + self.intercept, high * self.slope + self.intercept
        return min(ends), max(ends)

    def through(self, window: Window | None, hounsfield: bool) -> np.ndarray | None:
        """None where the window leaves the choice to the file, or to the range of its values."""
        if window is NEUTRAL:
            return self._all_tissues() if hounsfield else None
        if window is None or (window.ct_only and not hounsfield):
            return None
        return self.between(window.centre - window.width / 2, window.centre + window.width / 2)

    def _all_tissues(self) -> np.ndarray:
        grey: np.ndarray = np.zeros(self.stored.shape, np.uint8)
        for black, white, share in _CT_BANDS:
            grey = cv2.addWeighted(grey, 1, self.between(black, white), share, 0)
        return grey


def automatic_range(frame: np.ndarray, sampled: np.ndarray, eight_bits: bool) -> tuple[float, float]:
    """Black and white in stored values, for a frame with no window. `sampled` are some of its values."""
    low, high = robust_range(sampled, 0.005)
    if eight_bits and (high >= 64 or low == high > 1):
        return 0, 255  # made for display already
    if low == high:  # a few marks on a plain ground
        return robust_range(frame[np.isfinite(frame)], 0)
    return low, high


def widened(own: tuple[float, float], cover: tuple[float, float] | None) -> tuple[float, float]:
    """A frame keeps the range that it would have as a file of its own, unless that would blow up mere noise."""
    if cover and own[1] - own[0] < (cover[1] - cover[0]) / 4:
        return min(own[0], cover[0]), max(own[1], cover[1])
    return own
