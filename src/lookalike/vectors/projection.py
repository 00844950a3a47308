"""An embedding fitted to a collection: centre, scale and weight each block, then whitened PCA."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..methods import Embedding, Single

Raw = Mapping[str, np.ndarray]
"""Stored vectors, one a row, by descriptor key."""

SAMPLE_SIZE = 4096
_CENTRE_FROM = 16
_PCA_ABOVE = 128
_TINY = 1e-12


@dataclass(frozen=True)
class Projection:
    embedding: Embedding
    arrays: Mapping[str, np.ndarray]
    """Means, scales and axes; a nested embedding's are under its block's number."""
    prefix: str = ""

    @classmethod
    def fit(cls, embedding: Embedding, sample: Raw, prefix: str = "") -> "Projection":
        arrays: dict[str, np.ndarray] = {}
        fitted = cls(embedding, arrays, prefix)
        blocks = []
        for place, (weight, term) in enumerate(embedding.terms):
            if isinstance(term, Embedding):
                arrays |= cls.fit(term, sample, f"{prefix}{place}.").arrays
            block = fitted._block(place, sample)
            mean = block.mean(axis=0)
            centred = block - mean
            energy, spread = (np.einsum("ij,ij->i", each, each).mean() for each in (block, centred))
            # With few images, or all alike, there is no collection whose mean would say anything.
            if len(block) < _CENTRE_FROM or spread <= 1e-6 * energy:
                mean, spread, centred = np.zeros_like(mean), energy, block
            scale = np.array(weight / np.sqrt(spread or 1), np.float32)
            arrays[f"{prefix}mean{place}"], arrays[f"{prefix}scale{place}"] = mean, scale
            blocks.append(centred * scale)
        joined = np.hstack(blocks)
        if len(joined) > _PCA_ABOVE:
            axes, strengths = _principal_axes(joined, embedding.size)
            # The floor stops axes along which the sample hardly varies from being blown up.
            relative = np.maximum(strengths / max(strengths[0], _TINY), 0.01)
            arrays[f"{prefix}axes"] = np.ascontiguousarray(axes * relative**-embedding.whiten, np.float32)
        return fitted

    def _block(self, place: int, raw: Raw) -> np.ndarray:
        _, term = self.embedding.terms[place]
        if not isinstance(term, Single):
            return Projection(term, self.arrays, f"{self.prefix}{place}.")(raw)
        block = term.descriptor.comparable(raw[term.descriptor.key]).astype(np.float32, copy=False)
        return np.sqrt(block.clip(0)) if term.descriptor.histogram else block

    def _blocks(self, raw: Raw) -> list[np.ndarray]:
        return [
            (self._block(place, raw) - self.arrays[f"{self.prefix}mean{place}"])
            * self.arrays[f"{self.prefix}scale{place}"]
            for place in range(len(self.embedding.terms))
        ]

    def parts(self, raw: Raw) -> np.ndarray:
        """What each block adds to the unit vectors: (blocks, images, width), summing to them."""
        return self._parts(self._blocks(raw))

    def with_remoteness(self, raw: Raw) -> tuple[np.ndarray, np.ndarray]:
        """The unit vectors, and what they have lost: each image's squared distance from the collection's mean."""
        blocks = self._blocks(raw)
        return self._parts(blocks).sum(axis=0), np.sum([np.vecdot(each, each) for each in blocks], axis=0)

    def _parts(self, blocks: list[np.ndarray]) -> np.ndarray:
        ends = np.cumsum([block.shape[1] for block in blocks])
        axes = self.arrays.get(f"{self.prefix}axes")
        parts = np.zeros(
            (len(blocks), len(blocks[0]), ends[-1] if axes is None else axes.shape[1]), np.float32
        )
        for part, block, end in zip(parts, blocks, ends, strict=True):
            span = slice(end - block.shape[1], end)
            if axes is None:
                part[:, span] = block
            else:
                np.matmul(block, axes[span], out=part)
        parts /= np.maximum(np.linalg.norm(parts.sum(axis=0), axis=1, keepdims=True), _TINY)
        return parts

    def __call__(self, raw: Raw) -> np.ndarray:
        return self.parts(raw).sum(axis=0)


def _principal_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The strongest axes, as columns, and their singular values (Halko et al., 2011; seeded)."""
    width = min(count + 32, *rows.shape)
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], width), np.float32)
    for _ in range(3):
        basis, _ = np.linalg.qr(rows.T @ (rows @ basis))
    reduced = (rows @ basis).astype(np.float64)
    energies, turns = np.linalg.eigh(reduced.T @ reduced)
    return basis @ turns[:, ::-1][:, :count], np.sqrt(energies[::-1][:count].clip(0))
