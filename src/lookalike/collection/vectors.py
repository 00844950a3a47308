"""A collection's vectors, for use outside the index."""

import itertools
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..errors import require
from ..metadata.filters import Where, matching_files
from ..methods import Embedding, Measure, descriptors_of
from ..search.ranker import choose_ranker
from ..search.spaces import open_space
from ..vectors.unfitted import rows_of, width_of
from .borrowed import are_own

_PAGE = 4096


@dataclass(frozen=True, eq=False)
class Vectors:
    """A row for each indexed file, or for each of its frames. NumPy takes it as its `array`.

    Attributes
    ----------
    array : float32 array of shape (rows, width)
        For an embedding, unit vectors; else the values of the method's descriptors end to end. Unless
        `fitted` was asked for, a row depends only on its picture.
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
    catalogue: Catalogue, method: str | None, where: Where | None, every_frame: bool, fitted: bool
) -> Vectors:
    ranker, notes = choose_ranker(catalogue, method)
    for note in notes:
        logging.getLogger("lookalike").warning(note)
    stage = ranker.method.first
    check_fitted(stage, fitted)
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
    own = are_own(catalogue, stage, frames)
    warn_of_left_out(int(np.count_nonzero(~own)), str(ranker.method))
    ids, frames, paths = ids[own], frames[own], [row[0] for row in itertools.compress(rows, own)]
    numbers, array = catalogue.frames.numbers(frames), vectors_of(catalogue, stage, frames, fitted)
    return Vectors(array, paths, ids, [numbers.get(frame) for frame in frames.tolist()], str(ranker.method))


def check_fitted(stage: Measure, fitted: bool) -> None:
    require(not fitted or isinstance(stage, Embedding), f"Only an embedding is fitted, and {stage} is none.")


def warn_of_left_out(count: int, name: str) -> None:
    if count:
        logging.getLogger("lookalike").warning(
            f"{count:,} slices get no vector of {name}, as the index holds a key slice's or an older version's "
            "for them; `describe` computes a slice's own."
        )


def vectors_of(catalogue: Catalogue, stage: Measure, frames: np.ndarray, fitted: bool = False) -> np.ndarray:
    """A float32 row for each of `frames`, all of which have the stage's vectors stored."""
    if fitted:
        return open_space(catalogue, stage).take(frames)
    tables = list(filter(None, map(catalogue.vectors.table, descriptors_of(stage))))
    widths, identities = (
        list(map(catalogue.vectors.width, tables)),
        {each.key: each.weights for each in tables},
    )
    rows = np.empty(
        (len(frames), width_of(widths) if isinstance(stage, Embedding) else sum(widths)), np.float32
    )
    for start in range(0, len(frames), _PAGE):
        page, raw = frames[start : start + _PAGE], {}
        for table in tables:
            held, values = catalogue.vectors.get(table, page)
            raw[table.key] = values[np.searchsorted(held, page)]
        rows[start : start + _PAGE] = rows_of(stage, raw, identities)
    return rows
