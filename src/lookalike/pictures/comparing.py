"""Single pictures under any method. Sums and embeddings take their scale from an indexed collection."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..descriptors import Descriptor
from ..distances import measure
from ..errors import NotIndexed
from ..images import Source, read_image
from ..methods import Embedding, Method, Single, descriptors_of, parse
from ..search.examples import Example
from ..search.query import Frame
from ..search.results import Hit
from ..search.spaces import Space, open_space
from .describing import vector_by
from .fidelity import fidelity


def vector_of(image: Any, text: str, catalogue: Catalogue | None) -> np.ndarray:
    """A descriptor's or an embedding's vector; for a sum, those of its descriptors end to end."""
    method = catalogue.parse_new(text) if catalogue else parse(text)
    if isinstance(method.first, Embedding):
        catalogue, space = _space(method, catalogue)
        return space.locate([Example.of(catalogue, image)])[0]
    return np.concatenate([_raw(image, descriptor, catalogue) for descriptor in descriptors_of(method.first)])


def _raw(image: Any, descriptor: Descriptor, catalogue: Catalogue | None) -> np.ndarray:
    needs_index = not descriptor.computable or isinstance(image, Hit | Frame | int | np.integer)
    if catalogue and needs_index:
        return Example.of(catalogue, image).vector(descriptor)
    return vector_by(descriptor, image)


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
    query, other = (space.locate([Example.of(catalogue, image)]) for image in (first, second))
    return max(0.0, float(space.distances(query, other)[0, 0]))


def _space(method: Method, catalogue: Catalogue | None) -> tuple[Catalogue, Space]:
    held = catalogue and all(map(catalogue.vectors.table, descriptors_of(method.first)))
    if not catalogue or not held or not (space := open_space(catalogue, method.first)).count:
        raise NotIndexed(
            f"{method} takes its scale from a collection; give --index with an index that holds it, "
            "or choose a lone descriptor such as cedd."
        )
    return catalogue, space
