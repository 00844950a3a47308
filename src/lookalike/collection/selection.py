"""The pictures that are to be grouped: their files, and a unit vector for each."""

import logging
from dataclasses import dataclass

import numpy as np

from ..catalogue import Catalogue
from ..distances import unit
from ..metadata.companions import shot_name
from ..metadata.filters import Where, matching_files
from ..search.files import FileResolver, may_have_a_still
from ..search.ranker import choose_ranker
from ..search.results import Hit
from ..search.spaces import EmbeddingSpace, Space

_PAGE = 4096
_LANDMARKS, _AXES = 256, 64


@dataclass(frozen=True)
class Selection:
    method: str
    contents: np.ndarray
    """In an order that neither names nor the order of indexing affect."""
    files: list[list[Hit]]
    """For each content, the files that still hold it. A RAW file and its JPEG count once."""
    points: np.ndarray
    """Of each content's cover frame."""
    notes: list[str]


def select(catalogue: Catalogue, method: str | None, where: Where | None) -> Selection:
    ranker, notes = choose_ranker(catalogue, method, learned=False)  # It would only find the labels again.
    for note in notes:
        logging.getLogger("lookalike").warning(note)
    space, shown = ranker.first, files_on_disk(catalogue, matching_files(catalogue, where))
    contents = np.array(sorted(shown), np.int64)
    contents = contents[space.usable[contents]]
    contents = contents[np.argsort(space.tiebreaks[contents], kind="stable")]
    files = [shown[each] for each in contents.tolist()]
    return Selection(str(ranker.method), contents, files, points_of(space, contents), notes)


def files_on_disk(catalogue: Catalogue, allowed: np.ndarray | None) -> dict[int, list[Hit]]:
    """By content, the allowed files that still hold it, in the order of their paths."""
    resolver, shown = FileResolver(catalogue, allowed), dict[int, list[Hit]]()
    files = [file for file in catalogue.files.every() if allowed is None or allowed[file.id]]
    stems = {shot_name(file.path) for file in files if may_have_a_still(file)}
    for file in files:
        if stems and shot_name(file.path) in stems:
            for hit in resolver.hits([file]):
                # A RAW file or a clip is shown as its JPEG, which has a content of its own.
                shown.setdefault(catalogue.files.by_ids([hit.id])[0].content, []).append(hit)
        elif (offline := resolver.is_offline(file)) is not None:  # Looking for a partner would take longer.
            shown.setdefault(file.content, []).append(resolver.bare_hit(file, offline))
    return shown


def points_of(space: Space, contents: np.ndarray) -> np.ndarray:
    """An embedding's own vectors; for any other measure, vectors with nearly its distances (landmark MDS)."""
    if isinstance(space, EmbeddingSpace):
        return np.ascontiguousarray(space.take(contents), np.float32)
    if not len(contents):
        return np.zeros((0, 1), np.float32)
    landmarks = space.take(contents[:_LANDMARKS])
    table = space.similarities(landmarks, landmarks).astype(np.float64)
    means = table.mean(axis=1)
    energies, axes = np.linalg.eigh((table + table.T) / 2 - means - means[:, None] + means.mean())
    energies, axes = energies[-_AXES:], axes[:, -_AXES:]
    axes = axes * (energies > 1e-6) / np.sqrt(energies.clip(1e-6))
    points = np.empty((len(contents), axes.shape[1]), np.float32)
    for start in range(0, len(contents), _PAGE):
        block = space.take(contents[start : start + _PAGE])
        points[start : start + _PAGE] = (space.similarities(landmarks, block).T - means) @ axes
    return unit(points)
