"""A collection's vectors, for use outside the index."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..metadata.filters import Where, matching_files
from ..methods import Embedding, Measure, descriptors_of
from ..search.ranker import choose_ranker
from ..search.spaces import open_space

_PAGE = 4096


@dataclass(frozen=True, eq=False)
class Vectors:
    """A row for each indexed file, or for each of its frames. NumPy takes it as its `array`.

    Attributes
    ----------
    array : float32 array of shape (rows, width)
        An embedding's unit vectors, or else the values of the method's descriptors end to end.
    paths : list of str
        Each row's file, in the order of the paths.
    ids : int array of shape (rows,)
        Each row's file id.
    frames : list of int or None
        Each row's frame, in a file that has several.
    method : str

    Examples
    --------
    >>> vectors = index.vectors("cedd", where="folder=birds")
    >>> np.asarray(vectors).shape, os.path.basename(vectors.paths[0])
    ((6, 144), '0.png')
    """

    array: np.ndarray
    paths: list[str]
    ids: np.ndarray
    frames: list[int | None]
    method: str

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.array[rows]

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `array`."""
        return self.array.shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.array, dtype, copy=copy)


def collection_vectors(
    catalogue: Catalogue, method: str | None, where: Where | None, every_frame: bool
) -> Vectors:
    ranker, notes = choose_ranker(catalogue, method)
    for note in notes:
        logging.getLogger("lookalike").warning(note)
    allowed, numbered = matching_files(catalogue, where), catalogue.frames.numbered()
    inside: dict[int, list[int]] = {}
    if every_frame:
        for frame, content in zip(numbered.ids.tolist(), numbered.contents.tolist(), strict=True):
            inside.setdefault(content, []).append(frame)
    rows = [
        (file.path, file.id, frame)
        for file in catalogue.files.every()
        if allowed is None or allowed[file.id]
        for frame in inside.get(file.content, [file.content])
        if ranker.first.usable[frame]
    ]
    ids, frames = np.array([row[1:] for row in rows], np.int64).reshape(-1, 2).T
    numbers = catalogue.frames.numbers(frames)
    array = vectors_of(catalogue, ranker.method.first, frames)
    paths = [row[0] for row in rows]
    return Vectors(array, paths, ids, [numbers.get(frame) for frame in frames.tolist()], str(ranker.method))


def vectors_of(catalogue: Catalogue, stage: Measure, frames: np.ndarray) -> np.ndarray:
    """A float32 row for each of `frames`, all of which the stage's space holds."""
    if isinstance(stage, Embedding):
        return open_space(catalogue, stage).take(frames)
    tables = list(filter(None, map(catalogue.vectors.table, descriptors_of(stage))))
    widths = [catalogue.vectors.width(table) for table in tables]
    rows = np.empty((len(frames), sum(widths)), np.float32)
    for table, end, width in zip(tables, np.cumsum(widths), widths, strict=True):
        for start in range(0, len(frames), _PAGE):
            page = frames[start : start + _PAGE]
            held, values = catalogue.vectors.get(table, page)
            rows[start : start + _PAGE, end - width : end] = values[np.searchsorted(held, page)]
    return rows
