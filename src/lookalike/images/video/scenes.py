"""Which of a video's frames are kept: those that show what the last one kept does not."""

import cv2
import numpy as np

from .. import limits

LOOK_EVERY = 0.16
"""Seconds."""
GLANCE_SIDE = 64
_CELLS = 16
_A_SECOND, _AT_ONCE = 2, 8
"""The most frames that are kept for each second, and how many can be saved up for a run of quick cuts."""
_STAGES = ((0, 0.6), (1, 0.3), (2, 0.1))
"""After so many seconds, a frame is kept if its cells differ on average by this share of the contrast."""
_LEAST_CONTRAST = 8
_DETAIL_AFTER, _DETAIL = 2, 12
"""After so many seconds, one cell that differs by this much of 255 is enough, as for a new line on a slide."""


class Sampler:
    """Chooses frames. It compares each with the last one kept, so that a slow pan or fade adds up."""

    def __init__(self, seconds: float) -> None:
        self._rate = min(_A_SECOND, (limits.MAX_KEPT_VIDEO_FRAMES - _AT_ONCE - 1) / max(seconds, 1))
        self._allowance, self._time = float(_AT_ONCE), 0.0
        self._kept: np.ndarray | None = None
        self._contrast = 0.0

    def keeps(self, glance: np.ndarray, start: float, end: float) -> bool:
        """`glance` is the frame in RGB, `GLANCE_SIDE` pixels square. It shows from `start` to `end`."""
        allowance = min(_AT_ONCE, self._allowance + (start - self._time) * self._rate)
        if allowance < 1:
            return False
        cells = cv2.resize(glance, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        # The second half of the allowance is for cuts, so that steady motion cannot use it up.
        waited = end - self._time if allowance > _AT_ONCE / 2 else 0
        if self._kept is not None and not self._differs(cells, self._kept, waited):
            return False
        self._kept, self._time, self._allowance = cells, start, allowance - 1
        self._contrast = max(_LEAST_CONTRAST, float(cv2.meanStdDev(cells)[1].mean()))
        return True

    def _differs(self, cells: np.ndarray, kept: np.ndarray, waited: float) -> bool:
        share = cv2.norm(cells, kept, cv2.NORM_L1) / cells.size / self._contrast
        if any(waited >= seconds and share > least for seconds, least in _STAGES):
            return True
        return waited >= _DETAIL_AFTER and cv2.norm(cells, kept, cv2.NORM_INF) > _DETAIL
