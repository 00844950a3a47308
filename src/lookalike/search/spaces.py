"""The vector space of one measuring stage: the collection's points, and the distances between them.

A *block* is some points of a space, as the space stores them. Similarity is 1 − distance ÷ the typical
distance, which for an embedding is simply the cosine.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..distances import measure
from ..methods import Embedding, Learned, Measure, Single, Sum, descriptors_of
from ..vectors import ExactScan, Matrix, Rows, matrix_of
from .examples import Example

Block = Any
TYPICAL_SAMPLE = 256


class Space(ABC):
    def __init__(self, tiebreaks: np.ndarray, shown: np.ndarray) -> None:
        self.tiebreaks = tiebreaks
        """By frame id; 0 for a frame that has no point here."""
        self.usable = shown & (tiebreaks > 0)
        """By frame id, whether it has a point here and a file that shows it."""

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.usable))

    @cached_property
    def typical(self) -> float:
        """The mean distance between two images, from a sample that depends on no query or file name."""
        rows = np.flatnonzero(self.usable)
        if len(rows) < 2:
            return 1.0
        rows = rows[
            np.argpartition(self.tiebreaks[rows], min(TYPICAL_SAMPLE, len(rows)) - 1)[:TYPICAL_SAMPLE]
        ]
        rows = rows[np.argsort(self.tiebreaks[rows], kind="stable")]
        table = self.distances(self.take(rows[:32]), self.take(rows))
        return float(table.sum(dtype=np.float64) / (table.size - len(table))) or 1.0

    def similarities(self, points: Block, block: Block) -> np.ndarray:
        return 1 - self.distances(points, block) / np.float32(self.typical)

    def candidates(
        self, queries: list[Block], count: int, allowed: np.ndarray, bonus: np.ndarray | None
    ) -> Rows:
        """Rows that very likely include the `count` best allowed ones for each query, with their bonus."""
        return ExactScan.rows(allowed)

    def blend(self, points: Block, weights: np.ndarray) -> tuple[Block, np.ndarray]:
        """The fewest points and weights that give the same weighted sum of similarities."""
        return points, weights

    @abstractmethod
    def take(self, rows: Rows) -> Block: ...

    @abstractmethod
    def transform(self, examples: Sequence[Example]) -> Block:
        """The examples as points of this space."""

    @abstractmethod
    def distances(self, points: Block, block: Block) -> np.ndarray:
        """Pairwise distances, of shape (len(points), len(block))."""

    @abstractmethod
    def contributions(self, examples: Sequence[Example], rows: np.ndarray) -> dict[str, np.ndarray]:
        """The similarities of examples to rows, split by descriptor into parts that sum to them."""


class SingleSpace(Space):
    def __init__(self, stage: Single, matrix: Matrix, shown: np.ndarray) -> None:
        super().__init__(matrix.tiebreaks, shown)
        self.stage, self._rows, self.codes = stage, matrix.rows, matrix.codes

    def take(self, rows: Rows) -> np.ndarray:
        return self._rows[rows]

    def transform(self, examples: Sequence[Example]) -> np.ndarray:
        descriptor = self.stage.descriptor
        first, *others = (example.vector(descriptor) for example in examples)
        if encoder := descriptor.region_encoder:
            # A mark is on the thing that was found, which is seldom its picture's main object.
            others = [encoder.focused(first, vector) for vector in others]
        return descriptor.comparable(np.stack([first, *others]))

    def distances(self, points: np.ndarray, block: np.ndarray) -> np.ndarray:
        scan = self.stage.distance or self.stage.descriptor.distance
        return np.stack([measure(scan, point, block) for point in points])

    def contributions(self, examples: Sequence[Example], rows: np.ndarray) -> dict[str, np.ndarray]:
        return {str(self.stage): self.similarities(self.transform(examples), self.take(rows))}


class EmbeddingSpace(Space):
    typical = 1.0

    def __init__(self, stage: Embedding, matrix: Matrix, shown: np.ndarray) -> None:
        super().__init__(matrix.tiebreaks, shown)
        self.stage, self._matrix = stage, matrix

    def take(self, rows: Rows) -> np.ndarray:
        return self._matrix.rows[rows]

    def _parts(self, examples: Sequence[Example]) -> np.ndarray:
        assert self._matrix.projection
        return self._matrix.projection.parts(
            {
                descriptor.key: np.stack([example.vector(descriptor) for example in examples])
                for descriptor in descriptors_of(self.stage)
            }
        )

    def transform(self, examples: Sequence[Example]) -> np.ndarray:
        return np.stack([self._point(example) for example in examples])

    def _point(self, example: Example) -> np.ndarray:
        if example.frame and self.tiebreaks[example.frame]:
            return self._matrix.rows[example.frame]
        if self.stage not in example.known:
            example.known[self.stage] = self._parts([example]).sum(axis=0)[0]
        return example.known[self.stage]

    def similarities(self, points: np.ndarray, block: np.ndarray) -> np.ndarray:
        return points @ block.T

    def distances(self, points: np.ndarray, block: np.ndarray) -> np.ndarray:
        return 1 - self.similarities(points, block)

    def blend(self, points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (weights @ points)[None], np.ones(1, np.float32)

    def candidates(
        self, queries: list[np.ndarray], count: int, allowed: np.ndarray, bonus: np.ndarray | None
    ) -> Rows:
        return self._matrix.index.search(np.concatenate(queries), count, allowed, bonus)

    def contributions(self, examples: Sequence[Example], rows: np.ndarray) -> dict[str, np.ndarray]:
        parts = self._parts(examples) @ self.take(rows).T
        return _summed([(str(term), part) for (_, term), part in zip(self.stage.terms, parts, strict=True)])


class LearnedSpace(EmbeddingSpace):
    def __init__(self, stage: Learned, matrix: Matrix, shown: np.ndarray, class_width: int) -> None:
        super().__init__(stage, matrix, shown)
        self._columns = {str(stage.base): np.s_[:, :-class_width], "labels": np.s_[:, -class_width:]}

    def contributions(self, examples: Sequence[Example], rows: np.ndarray) -> dict[str, np.ndarray]:
        points, block = self.transform(examples), self.take(rows)
        return {name: points[columns] @ block[columns].T for name, columns in self._columns.items()}


class SumSpace(Space):
    def __init__(self, terms: list[tuple[float, Space]], shown: np.ndarray) -> None:
        super().__init__(np.minimum.reduce([space.tiebreaks for _, space in terms]), shown)
        self._terms = terms
        self.typical = sum(weight for weight, _ in terms)

    def take(self, rows: Rows) -> list[Block]:
        return [space.take(rows) for _, space in self._terms]

    def transform(self, examples: Sequence[Example]) -> list[Block]:
        return [space.transform(examples) for _, space in self._terms]

    def distances(self, points: list[Block], block: list[Block]) -> np.ndarray:
        first, *others = (
            space.distances(own_points, own_block) * np.float32(weight / space.typical)
            for (weight, space), own_points, own_block in zip(self._terms, points, block, strict=True)
        )
        return sum(others, first)

    def contributions(self, examples: Sequence[Example], rows: np.ndarray) -> dict[str, np.ndarray]:
        return _summed(
            [
                (name, part * (weight / self.typical))
                for weight, space in self._terms
                for name, part in space.contributions(examples, rows).items()
            ]
        )


def open_space(catalogue: Catalogue, stage: Measure, learned: Space | None = None) -> Space:
    """The space of `stage` as of the catalogue's snapshot; the same object until something changes.

    `learned` stands in for the index's own learned space, as one with some labels held out does.
    """
    remember, shown = catalogue.database.remember, catalogue.shown_frames()
    if isinstance(stage, Sum):
        terms = [(weight, open_space(catalogue, term, learned)) for weight, term in stage.terms]
        return SumSpace(terms, shown) if learned else remember(tuple(terms), lambda: SumSpace(terms, shown))
    if learned and isinstance(stage, Learned):
        return learned
    matrix = matrix_of(catalogue, stage)
    if isinstance(stage, Learned):
        assert matrix.projection
        width = matrix.projection.arrays["class_axes"].shape[1]
        return remember((stage, matrix), lambda: LearnedSpace(stage, matrix, shown, width))
    if isinstance(stage, Single):
        return remember((stage, matrix), lambda: SingleSpace(stage, matrix, shown))
    return remember((stage, matrix), lambda: EmbeddingSpace(stage, matrix, shown))


def _summed(parts: list[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
    totals: dict[str, np.ndarray] = {}
    for name, part in parts:
        totals[name] = totals.get(name, 0) + part
    return totals
