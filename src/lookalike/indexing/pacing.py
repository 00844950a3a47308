"""How often a run commits. Each commit outdates all that searches have worked out, so a long run makes few."""

import time
from collections.abc import Iterator

from .batch import Outcome

_SECONDS = 2.0
_SHARE_OF_THE_RUN = 0.25
"""So a run's first pictures show at once, and a kill never loses much of it."""
_FRAMES = 1500
"""Few enough to be written before the workers run out of the work that is queued for them."""


def paced(batches: Iterator[list[Outcome]]) -> Iterator[list[Outcome]]:
    """The same outcomes, in fewer batches."""
    start = last = time.monotonic()
    gathered: list[Outcome] = []
    frames = 0
    for outcomes in batches:
        gathered += outcomes
        frames += sum(len(each.frames) for each in outcomes)
        now = time.monotonic()
        if frames >= _FRAMES or now - last >= min(_SECONDS, _SHARE_OF_THE_RUN * (now - start)):
            yield gathered
            gathered, frames, last = [], 0, now
    if gathered:
        yield gathered
