"""Vectors and distances of single pictures under any method.

The distances of sums and embeddings take their scale from a collection."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..collection.borrowed import are_own
from ..collection.vectors import check_fitted
from ..descriptors import Descriptor
from ..distances import measure
from ..errors import NotIndexed
from ..images import NEUTRAL, WORKING_SIDE, Source, read_image
from ..methods import Embedding, Measure, Method, Single, descriptors_of, parse
from ..search.examples import Example
from ..search.query import Frame
from ..search.results import Hit
from ..search.spaces import Space, open_space
from ..vectors.unfitted import encode
from .describing import vector_by
from .fidelity import fidelity


def vector_of(image: Any, text: str, catalogue: Catalogue | None, fitted: bool) -> np.ndarray:
    """The picture's row of `Index.vectors`, but for a lone descriptor in the type that is stored."""
    method = catalogue.parse_new(text) if catalogue else parse(text)
    stage, descriptors = method.first, descriptors_of(method.first)
    check_fitted(stage, fitted)
    if fitted:
        catalogue, space = _space(method, catalogue)
        return space.transform([_example(catalogue, stage, image)])[0]
    if not isinstance(stage, Embedding):
        return np.concatenate([_raw(image, descriptor, catalogue) for descriptor in descriptors])
    identities = {}
    if catalogue:
        example = _example(catalogue, stage, image)
        raw = {each.key: example.vector(each)[None] for each in descriptors}
        identities = {
            table.key: table.weights for table in filter(None, map(catalogue.vectors.table, descriptors))
        }
    else:
        pixels, planes = read_image(image, WORKING_SIDE, window=NEUTRAL), dict[Hashable, Any]()
        raw = {each.key: each(pixels, planes)[None] for each in descriptors}
    identities |= {each.key: each.identity() for each in descriptors if each.key not in identities}
    return encode(stage, raw, identities)[0]


def _raw(image: Any, descriptor: Descriptor, catalogue: Catalogue | None) -> np.ndarray:
    needs_index = not descriptor.computable or isinstance(image, Hit | Frame | int | np.integer)
    if catalogue and needs_index:
        return _example(catalogue, Single(descriptor), image).vector(descriptor)
    return vector_by(descriptor, image)


def _example(catalogue: Catalogue, stage: Measure, image: Any) -> Example:
    """The image as an example. It is described from its pixels if its stored vectors are a key slice's."""
    example = Example.of(catalogue, image)
    if example.frame and not are_own(catalogue, stage, np.array([example.frame]))[0]:
        example.frame = None
    return example


def compare(
    first: Source, second: Source, methods: Sequence[str], distance: str | None, catalogue: Catalogue | None
) -> dict[str, Any]:
    parsed = [
        (catalogue.parse_new(text) if catalogue else parse(text)).with_distance(distance) for text in methods
    ]
    found: dict[str, Any] = asdict(fidelity(read_image(first), read_image(second)))
    found["distances"] = {method.text: _distance(method, first, second, catalogue) for method in parsed}
    return found


def _distance(method: Method, first: Source, second: Source, catalogue: Catalogue | None) -> float:
    """The first stage's distance, as `search` reports it."""
    if isinstance(stage := method.first, Single):
        descriptor = stage.descriptor
        rows = descriptor.comparable(
            np.stack([_raw(image, descriptor, catalogue) for image in (first, second)])
        )
        return float(measure(stage.distance or descriptor.distance, rows[0], rows[1:])[0])
    catalogue, space = _space(method, catalogue)
    query, other = (space.transform([_example(catalogue, stage, image)]) for image in (first, second))
    return max(0.0, float(space.distances(query, other)[0, 0]))


def _space(method: Method, catalogue: Catalogue | None) -> tuple[Catalogue, Space]:
    held = catalogue and all(map(catalogue.vectors.table, descriptors_of(method.first)))
    if not catalogue or not held or not (space := open_space(catalogue, method.first)).count:
        raise NotIndexed(
            f"{method} takes its scale from a collection; give --index with an index that holds it, "
            "or choose a lone descriptor such as cedd."
        )
    return catalogue, space
