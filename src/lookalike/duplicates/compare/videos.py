"""Whether one video is a version of another: all of the shorter must be a stretch of the longer."""

import itertools
import math
from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple

import cv2
import numpy as np

from ...images import Decoded, decode_at
from .alignment import Aligned
from .edit import Edit
from .judge import Miss
from .pixels import frame_differences
from .storyboards import TICK, Storyboard, place

_MOMENTS, _SIDE = 8, 384
_IN_PART, _IN_WHOLE = (np.arange(-reach, reach, 1 / 60) for reach in (0.06, 1.5 * TICK))
"""Seconds around a moment. The two may differ in their rates, so the closest two frames are compared."""
_SHARPER = 0.02


class Video(NamedTuple):
    storyboard: Storyboard
    locate: Callable[[], str]
    """Gives its path, once the file is needed."""


def judge_videos(first: Video, second: Video) -> Edit | Miss:
    """What turns the first into the second."""
    cut = len(first.storyboard.codes) - len(second.storyboard.codes)
    if cut < 0:
        verdict = judge_videos(second, first)
        return verdict.reversed() if isinstance(verdict, Edit) else verdict
    if not (placement := place(second.storyboard, first.storyboard)):
        return Miss.UNRELATED
    # In each stretch, the tick that fits worst.
    ticks = np.flatnonzero(second.storyboard.codes[:, 0])
    stretches = np.array_split(ticks, min(_MOMENTS, max(1, len(ticks) // 4)))
    moments = TICK * (np.array([each[placement.gaps[each].argmax()] for each in stretches]) + 0.5)
    found = []
    with (
        closing(_around(first, moments + TICK * placement.offset, _IN_WHOLE)) as wholes,
        closing(_around(second, moments, _IN_PART)) as parts,
    ):
        for ones, others in zip(wholes, parts, strict=False):
            if not (each := frame_differences(_closest(ones, others))):
                return Miss.DIFFERENT
            found.append(each)
    if not found:
        return Miss.DIFFERENT
    one, other = (
        math.prod(int(each[0].metadata[side]) for side in ("width", "height")) for each in (ones, others)
    )
    sharpening = float(np.median([each.sharpening for each in found]))
    return Edit(
        zoom=(other / one) ** 0.5,
        trimmed=int(cut > 1),
        finer=(sharpening > _SHARPER) - (sharpening < -_SHARPER),
        sampled=True,
        start=TICK * max(0, placement.offset),
        noise=float(np.median([each.noise for each in found])),
    )


def _around(video: Video, moments: np.ndarray, steps: np.ndarray) -> Generator[list[Decoded], None, None]:
    """The frames around each moment."""
    with closing(decode_at(video.locate(), _SIDE, np.add.outer(moments, steps).ravel())) as frames:
        while near := {each.frame: each for each in itertools.islice(frames, len(steps))}:
            yield list(near.values())


def _closest(ones: list[Decoded], others: list[Decoded]) -> Aligned:
    """The two frames that are most alike, at a size that both can fill."""
    height, width = map(min, ones[0].pixels.shape[:2], others[0].pixels.shape[:2])
    sized = (
        [cv2.resize(each.pixels, (width, height), interpolation=cv2.INTER_AREA) for each in frames]
        for frames in (ones, others)
    )
    one, other = min(itertools.product(*sized), key=lambda pair: cv2.norm(pair[0], pair[1]))
    return Aligned(one, other, np.full((height, width), 255, np.uint8))
