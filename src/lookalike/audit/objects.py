"""How the boxes of two copies of a picture differ."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..metadata.boxes import Box, turned

_SLACK = 0.02
"""Of the picture's side. Two careful people draw one box about so alike."""
_NAMED = 4


def difference(ours: Sequence[Box], theirs: Sequence[Box], turns: Sequence[int]) -> str | None:
    """In words; None if they agree. `turns` are the EXIF orientations that may lead from our picture to theirs."""
    counts = Counter(box.name for box in ours)
    counts.subtract(box.name for box in theirs)
    if changes := [f"{count:+} {name}" for name, count in sorted(counts.items()) if count]:
        return f"with {', '.join(changes[:_NAMED])}{' and more' if changes[_NAMED:] else ''}"
    if not (ours and turns) or any(_agree([turned(box, turn) for box in ours], theirs) for turn in turns):
        return None
    return "with boxes in other places"


def _agree(ours: Sequence[Box], theirs: Sequence[Box]) -> bool:
    """Whether each box on either side has one like it on the other."""
    edges = np.array([(box.x, box.y, box.x + box.width, box.y + box.height) for box in theirs])
    names, met = np.array([box.name for box in theirs]), np.zeros(len(theirs), bool)
    for box in ours:
        gaps = np.abs(edges - (box.x, box.y, box.x + box.width, box.y + box.height))
        if not (alike := (gaps.max(axis=1) <= _SLACK) & (names == box.name)).any():
            return False
        met |= alike
    return bool(met.all())
