"""An embedding fitted to a collection: centre, scale and weight each block, then whitened PCA."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..methods import Embedding, Single

RawVectors = Mapping[str, np.ndarray]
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
    def fit(cls, embedding: Embedding, sample: RawVectors, prefix: str = "") -> "Projection":
        arrays: dict[str, np.ndarray] = {}
        fitted = cls(embedding, arrays, prefix)
        blocks = []
        for position, (weight, term) in enumerate(embedding.terms):
            if isinstance(term, Embedding):
                arrays |= cls.fit(term, sample, f"{prefix}{position}.").arrays
            block = fitted._block(position, sample)
            mean = block.mean(axis=0)
            centred = block - mean
            energy, spread = (np.einsum("ij,ij->i", each, each).mean() for each in (block, centred))
            # With few images, or all alike, the mean is not meaningful, so they are not centred.
            if len(block) < _CENTRE_FROM or spread <= 1e-6 * energy:
                mean, spread, centred = np.zeros_like(mean), energy, block
            scale = np.array(weight / np.sqrt(spread or 1), np.float32)
            arrays[f"{prefix}mean{position}"], arrays[f"{prefix}scale{position}"] = mean, scale
            blocks.append(centred * scale)
        joined = np.hstack(blocks)
        if len(joined) > _PCA_ABOVE:
            axes, singular_values = _principal_axes(joined, embedding.size)
            # The floor stops axes along which the sample hardly varies from being blown up.
            relative = np.maximum(singular_values / max(singular_values[0], _TINY), 0.01)
            arrays[f"{prefix}axes"] = np.ascontiguousarray(axes * relative**-embedding.whiten, np.float32)
        return fitted

    @property
    def width(self) -> int:
        if (axes := self.arrays.get(f"{self.prefix}axes")) is not None:
            return axes.shape[1]
        return sum(
            len(self.arrays[f"{self.prefix}mean{place}"]) for place in range(len(self.embedding.terms))
        )

    def _block(self, position: int, raw: RawVectors) -> np.ndarray:
        _, term = self.embedding.terms[position]
        if not isinstance(term, Single):
            return Projection(term, self.arrays, f"{self.prefix}{position}.").transform(raw)
        block = term.descriptor.comparable(raw[term.descriptor.key]).astype(np.float32, copy=False)
        return np.sqrt(block.clip(0)) if term.descriptor.histogram else block

    def _blocks(self, raw: RawVectors) -> list[np.ndarray]:
        return [
            (self._block(position, raw) - self.arrays[f"{self.prefix}mean{position}"])
            * self.arrays[f"{self.prefix}scale{position}"]
            for position in range(len(self.embedding.terms))
        ]

    def parts(self, raw: RawVectors) -> np.ndarray:
        """Each block's contribution, of shape (blocks, images, width). They sum to `transform`'s result."""
        return self._parts(self._blocks(raw))

    def transform_with_offsets(self, raw: RawVectors) -> tuple[np.ndarray, np.ndarray]:
        """The unit vectors, and each image's squared distance from the collection's mean before normalising."""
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

    def transform(self, raw: RawVectors) -> np.ndarray:
        """Unit vectors, of shape (images, width)."""
        return self.parts(raw).sum(axis=0)


def _principal_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Randomised SVD (Halko et al., 2011; seeded): the principal axes, as columns, and their singular values."""
    width = min(count + 32, *rows.shape)
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], width), np.float32)
    for _ in range(3):
        basis, _ = np.linalg.qr(rows.T @ (rows @ basis))
    reduced = (rows @ basis).astype(np.float64)
    eigenvalues, eigenvectors = np.linalg.eigh(reduced.T @ reduced)
    return basis @ eigenvectors[:, ::-1][:, :count], np.sqrt(eigenvalues[::-1][:count].clip(0))
