"""The `keypoints` stage: candidates whose local features agree with the query's go first."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ..cores import available_cores
from ..descriptors import REGISTRY
from ..descriptors.planes import grey, scaled_to
from ..matching import orb
from ..matching.features import Features, match_features
from ..matching.orientations import inverse, nearest_orientation
from ..matching.transforms import Match, bounding_box, is_mirrored, rotation_of
from .registry import reranker
from .shortlist import Ranking, Shortlist, region_of

_FEATURES = "local-features"
_MIN_SHARE = 0.12
_HALVINGS = 3
"""The query is also described at a half and a quarter of the size, as it may be a detail of the hit."""
_HALF_SURE = 20
"""So many inliers score halfway between the best unverified candidate and 1."""
_MAX_TILT = 15
"""In degrees; a picture that is tilted more is in none of the eight orientations."""


@reranker("keypoints", {"depth": (1, 10_000), "inliers": (3, 1000)}, (_FEATURES,))
def rerank(shortlist: Shortlist, depth: int = 300, inliers: int = 7) -> Ranking:
    """Puts first the candidates that contain the query, or that it contains, and says where."""
    ranking = shortlist.ranking
    if (pixels := shortlist.query_pixels()) is None:
        return ranking
    plane, frames = grey(pixels), ranking.frames[:depth]
    found = _verify(shortlist, plane, frames, inliers)

    floor = ranking.scores[~np.isin(ranking.frames, list(found))].max(initial=0)
    scores, variants, bonus = ranking.scores.copy(), ranking.variants.copy(), shortlist.bonus(frames)
    regions, orientations = dict(ranking.regions), dict(ranking.orientations)
    for place, frame in enumerate(frames.tolist()):
        if frame in found:
            best, size = found[frame][0], shortlist.full_size(frame)
            confidence = best.inliers / (best.inliers + _HALF_SURE)
            scores[place] = floor + max(1 - floor, 1e-3) * confidence + bonus[place]
            box = bounding_box(plane.shape[::-1], [side / max(size) for side in size], best.transform)
            regions[frame] = region_of(box, size)
            if shortlist.any_orientation:
                variants[place] = inverse(nearest_orientation(best.transform))
                if _has_clear_orientation(*found[frame]):
                    orientations[frame] = int(variants[place])
    return replace(ranking, variants=variants, regions=regions, orientations=orientations).rescored(scores)


def _verify(
    shortlist: Shortlist, plane: np.ndarray, frames: np.ndarray, needed: int
) -> dict[int, list[Match]]:
    """Each frame's accepted matches, the best first. Transforms end in units of the frame's longer side."""
    descriptor = REGISTRY[_FEATURES]
    points, read = int(descriptor.parameters["points"]), shortlist.vector_reader(descriptor, frames)
    queries = [
        _query_features(plane, points, halvings, mirrored)
        for mirrored in ((False, True) if shortlist.any_orientation else (False,))
        for halvings in range(_HALVINGS)
    ]

    def accepted(frame: int) -> list[Match]:
        if (vector := read(frame)) is None:
            return []
        features = orb.unpack(vector)
        matches = filter(None, (match_features(query, features) for query in queries))
        passed = [each for each in matches if each.inliers >= needed and each.inlier_share >= _MIN_SHARE]
        return sorted(passed, key=lambda each: -each.inliers)

    with ThreadPoolExecutor(available_cores()) as threads:
        found = zip(frames.tolist(), threads.map(accepted, frames.tolist()), strict=True)
        return {frame: matches for frame, matches in found if matches}


def _query_features(plane: np.ndarray, points: int, halvings: int, mirrored: bool) -> Features:
    """ORB's codes do not survive mirroring, so mirrored ones are detected apart and moved back."""
    view = scaled_to(plane[:, ::-1] if mirrored else plane, orb.SIDE >> halvings)
    found = orb.unpack(orb.detect(view, points >> halvings), max(plane.shape))
    if not mirrored:
        return found
    moved = plane.shape[1] / found.side - found.points.conj()
    return found._replace(points=moved, axes=-found.axes.conj(), mirrored=~found.mirrored)


def _has_clear_orientation(best: Match, *others: Match) -> bool:
    """A nearly symmetric picture matches its mirror image too."""
    rivals = [each for each in others if is_mirrored(each.transform) != is_mirrored(best.transform)]
    tilt = abs((rotation_of(best.transform) + 45) % 90 - 45)
    return tilt <= _MAX_TILT and all(best.inliers >= 2 * rival.inliers for rival in rivals)
