"""The `keypoints` stage: candidates whose local features agree with the query's go first."""

import cmath
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ..cores import available_cores
from ..descriptors import REGISTRY
from ..descriptors.local import Match, corners, features_of, match
from ..descriptors.planes import grey
from .registry import reranker
from .shortlist import Ranking, Region, Shortlist

_FEATURES = "local-features"
_MIN_SHARE = 0.12
_HALVINGS = 3
"""The query is also described at a half and a quarter of the size, as it may be a detail of the hit."""
_HALF_SURE = 20
"""So many inliers score halfway between the best unverified candidate and 1."""
_MAX_TILT = 1 / 6
"""In quarter turns; a picture that is tilted more is in none of the eight orientations."""


@reranker("keypoints", {"depth": (1, 10_000), "inliers": (3, 1000)}, (_FEATURES,))
def rerank(shortlist: Shortlist, depth: int = 300, inliers: int = 7) -> Ranking:
    """Puts first the candidates that contain the query, or that it contains, and says where."""
    ranking = shortlist.ranking
    if (pixels := shortlist.query_pixels()) is None:
        return ranking
    plane, frames = grey(pixels), ranking.frames[:depth]
    found = _verify(
        shortlist, [plane, plane[:, ::-1]] if shortlist.any_orientation else [plane], frames, inliers
    )

    floor = ranking.scores[~np.isin(ranking.frames, list(found))].max(initial=0)
    scores, variants, bonus = ranking.scores.copy(), ranking.variants.copy(), shortlist.bonus(frames)
    regions, orientations = dict(ranking.regions), dict(ranking.orientations)
    for place, frame in enumerate(frames.tolist()):
        if frame in found:
            (fit, mirrored), *others = found[frame]
            sureness = fit.inliers / (fit.inliers + _HALF_SURE)
            scores[place] = floor + max(1 - floor, 1e-3) * sureness + bonus[place]
            regions[frame] = _region(fit, plane.shape, *shortlist.full_size(frame))
            if shortlist.any_orientation:
                turns = cmath.phase(fit.factor) / (math.pi / 2)
                variants[place] = 4 + round(turns) % 4 if mirrored else -round(turns) % 4
                # A nearly symmetric picture matches its mirror image too.
                rival = max((other.inliers for other, side in others if side != mirrored), default=0)
                if abs(turns - round(turns)) <= _MAX_TILT and fit.inliers >= 2 * rival:
                    orientations[frame] = int(variants[place])
    return replace(ranking, variants=variants, regions=regions, orientations=orientations).rescored(scores)


def _verify(
    shortlist: Shortlist, views: list[np.ndarray], frames: np.ndarray, needed: int
) -> dict[int, list[tuple[Match, bool]]]:
    """For each frame that passes: its matches, the best first, and whether each is that of the mirrored query."""
    descriptor = REGISTRY[_FEATURES]
    points, read = int(descriptor.parameters["points"]), shortlist.vector_reader(descriptor, frames)
    queries = [
        (features_of(view, points >> halvings, halvings), bool(mirrored))
        for mirrored, view in enumerate(views)
        for halvings in range(_HALVINGS)
    ]

    def matches(frame: int) -> list[tuple[Match, bool]]:
        if (vector := read(frame)) is None:
            return []
        fits = [(match(query, vector), mirrored) for query, mirrored in queries]
        passed = [each for each in fits if each[0].inliers >= needed and each[0].share >= _MIN_SHARE]
        return sorted(passed, key=lambda each: -each[0].inliers)

    with ThreadPoolExecutor(available_cores()) as threads:
        fits = zip(frames.tolist(), threads.map(matches, frames.tolist()), strict=True)
        return {frame: fit for frame, fit in fits if fit}


def _region(fit: Match, shape: tuple[int, ...], width: int, height: int) -> Region:
    """The box around the query's outline, as far as it lies inside the hit."""
    outline = (fit.factor * corners(shape) + fit.shift) * max(width, height)
    xs, ys = np.rint(outline.real).clip(0, width), np.rint(outline.imag).clip(0, height)
    return int(xs.min()), int(ys.min()), int(np.ptp(xs)), int(np.ptp(ys))
