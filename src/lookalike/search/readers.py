"""Keeping apart the vectors that different versions of the decoders gave.

Older decoders showed a scan through its own window, so its vectors are far from those that it gets today.
Nearly all other pictures come out as they did. `lookalike index` brings both kinds up to date.
"""

from collections.abc import Sequence

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.files import COMPARABLE_READER
from ..errors import LookalikeError
from ..methods import Method
from .advice import advise
from .examples import Example


def _stale_contents(catalogue: Catalogue) -> np.ndarray:
    return catalogue.database.remember(
        "stale contents", lambda: catalogue.files.outdated_contents(COMPARABLE_READER)
    )


def stale_scans(catalogue: Catalogue) -> np.ndarray | None:
    """By frame id, whether it is a scan that older decoders read; None if there is none."""

    def find() -> np.ndarray | None:
        if not len(contents := _stale_contents(catalogue)) or not (series := catalogue.slices.series()):
            return None
        stale = np.zeros(catalogue.frames.length(), bool)
        stale[contents] = True
        stale = catalogue.frames.spread(stale) & (series.of > 0)
        return stale if stale.any() else None

    return catalogue.database.remember("stale scans", find)


def check_readers(
    catalogue: Catalogue, method: Method, examples: Sequence[Example], allowed: np.ndarray | None = None
) -> None:
    """Refuse to compare a scan with the `allowed` frames if another reader gave some of their scans."""
    stale, series = stale_scans(catalogue), catalogue.slices.series()
    if stale is None or series is None or not any(each.computable for each in method.descriptors):
        return
    scans = catalogue.shown_frames() & (series.of > 0)
    for example in examples:
        # A vector does not say what it is of.
        if example.is_vector or (series.of[example.frame] if example.frame else example.decoded.slice):
            is_stale = bool(example.frame and stale[example.frame])
            others = scans & (stale != is_stale)
            if (others if allowed is None else others & allowed).any():
                cause = f"An older version described {np.count_nonzero(stale):,} of the index's scans in another way"
                cause += ", so this query cannot be compared"
                raise LookalikeError(advise(catalogue, cause, also=" with their files in reach"))


def stale_notes(catalogue: Catalogue, examples: Sequence[Example]) -> list[str]:
    """A note if a new picture is to be compared with pictures that older decoders read."""
    if all(example.frame for example in examples) or not (count := len(_stale_contents(catalogue))):
        return []
    return [advise(catalogue, f"An older version read {count:,} images, and some may rank too low")]
