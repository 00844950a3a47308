"""The `keypoints` stage: candidates whose local features agree with the query's go first."""

import cmath
import functools
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..catalogue import Catalogue, File
from ..descriptors import Descriptor
from ..descriptors.local import Match, corners, features_of, match
from ..descriptors.planes import grey
from ..errors import UnreadableImage
from ..images import decode
from ..indexing.pool import available_cores
from ..methods import Reranker
from .examples import Region, bytes_of
from .question import Question, Ranking
from .spaces import fitted

_MIN_SHARE = 0.12
_HALVINGS = 3
"""The query is also described at a half and a quarter of the size, as it may be a detail of the hit."""
_HALF_SURE = 20
"""So many inliers score halfway between the best unverified candidate and 1."""


def rerank(catalogue: Catalogue, question: Question, ranking: Ranking, stage: Reranker) -> Ranking:
    depth, needed = int(stage.settings["depth"]), int(stage.settings["inliers"])
    # The ranker adds the words' bonus after every stage, so what it has added so far is taken off.
    bonus = np.zeros(0) if question.bonus is None else question.bonus
    plain = ranking.scores - fitted(bonus, int(ranking.contents.max()) + 1)[ranking.contents]
    try:
        plane = grey(question.liked[0].pixels)
    except UnreadableImage:  # An offline query, which the first stage knew by its stored vectors.
        return replace(ranking, scores=plain)
    contents = ranking.contents[:depth].tolist()
    files = catalogue.files.of_contents(contents)
    views = [plane, plane[:, ::-1]] if question.any_orientation else [plane]
    found = _verify(
        catalogue, stage.descriptors[0], views, {each: files.get(each, []) for each in contents}, needed
    )

    floor = ranking.scores[~np.isin(ranking.contents, list(found))].max(initial=0)
    variants, regions = ranking.variants.copy(), dict(ranking.regions)
    for place, content in enumerate(contents):
        if content in found:
            fit, mirrored = found[content]
            plain[place] = floor + max(1 - floor, 1e-3) * fit.inliers / (fit.inliers + _HALF_SURE)
            regions[content] = _region(fit, plane.shape, *_full_size(catalogue, files[content][0]))
            if question.any_orientation:
                quarters = round(cmath.phase(fit.factor) / (math.pi / 2))
                variants[place] = 4 + quarters % 4 if mirrored else -quarters % 4
    return replace(ranking, variants=variants, regions=regions).rescored(plain)


def _verify(
    catalogue: Catalogue,
    descriptor: Descriptor,
    views: list[np.ndarray],
    files: dict[int, list[File]],
    needed: int,
) -> dict[int, tuple[Match, bool]]:
    """For each content that passes: the best match, and whether it is that of the mirrored query."""
    points = int(descriptor.parameters["points"])
    queries = [
        (features_of(view, points >> halvings, halvings), bool(mirrored))
        for mirrored, view in enumerate(views)
        for halvings in range(_HALVINGS)
    ]
    stored = {}
    if table := catalogue.vectors.table(descriptor):
        held, vectors = catalogue.vectors.get(table, list(files))
        stored = dict(zip(held.tolist(), vectors, strict=True))

    def best_match(content: int) -> tuple[Match, bool] | None:
        for file in files[content]:
            with suppress(UnreadableImage):
                vector = stored[content] if content in stored else _computed(descriptor, file)
                fits = [(match(query, vector), mirrored) for query, mirrored in queries]
                passed = [each for each in fits if each[0].inliers >= needed and each[0].share >= _MIN_SHARE]
                return max(passed, key=lambda each: each[0].inliers, default=None)
        return None

    with ThreadPoolExecutor(available_cores()) as threads:
        return {
            content: fit for content, fit in zip(files, threads.map(best_match, files), strict=True) if fit
        }


@functools.lru_cache(maxsize=600)
def _computed(descriptor: Descriptor, file: File) -> np.ndarray:
    """Remembered, since a refined search has much the same shortlist."""
    return descriptor(decode(bytes_of(file)).pixels)


def _full_size(catalogue: Catalogue, file: File) -> tuple[int, int]:
    """As the file gives it; a table of paintings, say, has a width and height of its own."""
    widths, heights = catalogue.database.remember(
        "full sizes", lambda: [catalogue.fields.own_column(name) for name in ("width", "height")]
    )
    return widths.of(file.id), heights.of(file.id)


def _region(fit: Match, shape: tuple[int, ...], width: int, height: int) -> Region:
    """The box around the query's outline, as far as it lies inside the hit."""
    outline = (fit.factor * corners(shape) + fit.shift) * max(width, height)
    xs, ys = np.rint(outline.real).clip(0, width), np.rint(outline.imag).clip(0, height)
    return int(xs.min()), int(ys.min()), int(np.ptp(xs)), int(np.ptp(ys))
