"""The pictures that are to be grouped: their files, and a unit vector for each."""

import logging
from dataclasses import dataclass

import numpy as np

from ..catalogue import Catalogue
from ..metadata.filters import Where, matching_files
from .presenter import Presenter
from .ranker import choose_ranker
from .results import Hit
from .spaces import EmbeddingSpace, Space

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
    ranker, notes = choose_ranker(catalogue, method)
    for note in notes:
        logging.getLogger("lookalike").warning(note)
    space, presenter = ranker.first, Presenter(catalogue, matching_files(catalogue, where))
    shown: dict[int, list[Hit]] = {}
    usable = np.flatnonzero(space.usable & catalogue.files.shown_contents())
    for start in range(0, len(usable), _PAGE):
        pages = catalogue.files.of_contents(usable[start : start + _PAGE])
        for content, files in pages.items():
            for hit in presenter.hits(files):
                # A RAW file is shown as its JPEG, which has a content of its own.
                own = catalogue.files.by_ids([hit.id])[0].content if hit.raw else content
                shown.setdefault(own, []).append(hit)
    contents = np.array(sorted(shown), np.int64)
    contents = contents[space.usable[contents]]
    contents = contents[np.argsort(space.tiebreaks[contents], kind="stable")]
    return Selection(
        str(ranker.method), contents, [shown[each] for each in contents], _points(space, contents), notes
    )


def _points(space: Space, contents: np.ndarray) -> np.ndarray:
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


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-12))
