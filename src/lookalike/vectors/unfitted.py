"""An embedding's vector of one picture, before any fit: it depends on no collection, so users can keep it.

A row has each descriptor's values as a block, then a scale for each block, then a signature:

- A block and its scale together have the length of the descriptor's weight, so that cosines between rows
  are meaningful. Dividing the block by its scale gives the descriptor's values back.
- The signature is the sum of the scales, times two numbers that name the descriptors, versions and weights.

Both are ratios, so a multiple or a sum of rows is decoded as correctly as one row is.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import xxhash

from ..descriptors.registry import Descriptor, Location
from ..methods import Embedding, Measure, Single, descriptors_of
from .projection import RawVectors

_SCALE = 1 / 16
"""Small enough to leave cosines alone, and large enough to survive being stored as float16."""
_SIGNATURE, _TOLERANCE = 2, 2e-3


def width_of(widths: Sequence[int]) -> int:
    """The length of a row, given those of the descriptors' vectors."""
    return sum(widths) + len(widths) + _SIGNATURE


def rows_of(stage: Measure, raw: RawVectors, identities: Mapping[str, str]) -> np.ndarray:
    """The float32 rows that users get. For any stage but an embedding, the descriptors' values end to end."""
    if isinstance(stage, Embedding):
        return encode(stage, raw, identities)
    return np.hstack([raw[each.key] for each in descriptors_of(stage)], dtype=np.float32)


def encode(embedding: Embedding, raw: RawVectors, identities: Mapping[str, str]) -> np.ndarray:
    """A float32 unit row for each picture. `identities` has each descriptor's weights, by key."""
    shares, blocks, scales = _shares(embedding), [], []
    for descriptor in descriptors_of(embedding):
        block = raw[descriptor.key].astype(np.float64)
        block = np.sqrt(block.clip(0)) if descriptor.histogram else block
        factor = np.sqrt(shares[descriptor.key] / (np.vecdot(block, block) + _SCALE**2))[:, None]
        blocks.append(factor * block)
        scales.append(factor * _SCALE)
    rows = np.hstack([*blocks, *scales, np.sum(scales, axis=0) * _signature(embedding, identities)])
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def decode(
    embedding: Embedding, row: np.ndarray, widths: Sequence[int], identities: Mapping[str, str]
) -> dict[str, np.ndarray] | None:
    """Each descriptor's vector, by key; None unless `row` is one of `encode`'s, or a positive sum of them."""
    if len(row) != width_of(widths):
        return None
    *blocks, scales, signature = np.split(row.astype(np.float64), np.cumsum([*widths, len(widths)]))
    expected = scales.sum() * _signature(embedding, identities)
    if scales.min() <= 0 or np.abs(signature / expected - 1).max() > _TOLERANCE:
        return None
    vectors = {}
    for descriptor, block, scale in zip(descriptors_of(embedding), blocks, scales, strict=True):
        values = block * (_SCALE / scale)
        if descriptor.histogram:
            if values.min() < 0:
                return None
            values = np.square(values)
        vectors[descriptor.key] = descriptor.stored(
            np.rint(values) if descriptor.dtype == "uint8" else values
        )
    return vectors


def _shares(embedding: Embedding) -> dict[str, float]:
    """By descriptor key, its share of a row's squared length."""
    shares, total = defaultdict[str, float](float), sum(weight**2 for weight, _ in embedding.terms)
    for weight, term in embedding.terms:
        for key, share in ({term.descriptor.key: 1.0} if isinstance(term, Single) else _shares(term)).items():
            shares[key] += share * weight**2 / total
    return shares


def identity_of(descriptor: Descriptor, weights: str) -> str:
    """All that its values depend on. Saved rows are refused if this changes, so it leaves out where a model lies."""
    settings = [
        f"{name}={value}"
        for name, value in sorted(descriptor.stored_parameters.items())
        if not isinstance(value, Location)
    ]
    return " ".join([descriptor.stored_name, *settings, str(descriptor.version), weights])


def _signature(embedding: Embedding, identities: Mapping[str, str]) -> np.ndarray:
    """Numbers from ¼ to 1."""
    names = [identity_of(each, identities[each.key]) for each in descriptors_of(embedding)]
    digest = xxhash.xxh3_64_digest(" ".join(names).encode())
    return 0.25 + 0.75 * np.frombuffer(digest, "<u4") / 2**32
