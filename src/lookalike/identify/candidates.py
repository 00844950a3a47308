"""The frames that a photo may show: those whose features vote for one place, size and direction in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..catalogue.inverted import Segment
from ..kernels import kernel
from ..matching.features import Features
from .references import axes_of
from .segments import nearest

_MOST, _LEADERS, _FALLOFF = 200, 24, 24.0


class Candidate(NamedTuple):
    frame: int
    votes: float
    transform: np.ndarray
    """A rough similarity from the picture, in units of its longer side, to the photo's pixels."""


def find_candidates(
    segments: Sequence[Segment], features: Features, margins: np.ndarray, allowed: np.ndarray
) -> list[Candidate]:
    """The likeliest first. `allowed` is by frame id."""
    places, distances, frames, poses = nearest(segments, features.codes, margins, allowed)
    if not len(places):
        return []
    # A vote counts for less where another picture has a nearer code, as that of a common pattern will.
    weights = np.exp(
        (distances[np.searchsorted(places, places)] - distances) / 6 - (distances / _FALLOFF) ** 2
    )
    sources, targets = (poses[:, 0] + 0.5 + 1j * (poses[:, 1] + 0.5)) / 256, features.points[places]
    factors = features.axes[places] / axes_of(poses[:, 2], poses[:, 3])
    order = np.lexsort((-weights, frames))
    listed, starts = np.unique(frames[order], return_index=True)
    votes, similarities = _consensus(
        np.r_[starts, len(order)], np.c_[sources, targets, factors][order], weights[order]
    )
    candidates = []
    for row in np.argsort(-votes, kind="stable")[: min(_MOST, np.count_nonzero(votes))].tolist():
        factor, shift = similarities[row] * features.side
        rows = [factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]
        candidates.append(Candidate(int(listed[row]), float(votes[row]), np.array(rows)))
    return candidates


@kernel
def _consensus(starts: np.ndarray, matches: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame's run of (source, target, factor), the most weight that agrees, and on which factor and shift.

    A lone match has no votes, and each part of the picture votes once.
    """
    votes, similarities = np.zeros(len(starts) - 1), np.zeros((len(starts) - 1, 2), np.complex128)
    voted = np.full((25, 25), -1)
    for run in range(len(votes)):
        for leader in range(starts[run], min(starts[run + 1], starts[run] + _LEADERS)):
            source, target, factor = matches[leader, 0], matches[leader, 1], matches[leader, 2]
            count, total, sources, targets, factors = 0, 0.0, 0j, 0j, 0j
            for i in range(starts[run], starts[run + 1]):
                span, error = matches[i, 0] - source, matches[i, 2] / factor - 1
                if error.real**2 + error.imag**2 > 0.16:
                    continue
                cell = int(24 * matches[i, 0].real), int(24 * matches[i, 0].imag)
                if voted[cell] != leader and abs((matches[i, 1] - target) / factor - span) < 0.02 + 0.3 * abs(
                    span
                ):
                    voted[cell], count, total = leader, count + 1, total + weights[i]
                    sources, targets, factors = (
                        sources + matches[i, 0],
                        targets + matches[i, 1],
                        factors + matches[i, 2],
                    )
            if count > 1 and total > votes[run]:
                votes[run], similarities[run, 0] = total, factors / count
                similarities[run, 1] = (targets - factors / count * sources) / count
    return votes, similarities
