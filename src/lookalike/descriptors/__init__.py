"""Pure functions from pixels to a vector. Importing a module of this package registers its descriptors."""

from . import (
    colour,
    cooccurrence,
    dominant,
    fuzzy,
    histograms,
    local,
    models,
    mpeg7_colours,
    mpeg7_grids,
    neural,
    objects,
    reduction,
    reduction_kmeans,
    shape,
    sketch,
    structure,
    texture,
)
from .registry import REGISTRY, Descriptor

__all__ = [
    "REGISTRY",
    "Descriptor",
    "colour",
    "cooccurrence",
    "dominant",
    "fuzzy",
    "histograms",
    "local",
    "models",
    "mpeg7_colours",
    "mpeg7_grids",
    "neural",
    "objects",
    "reduction",
    "reduction_kmeans",
    "shape",
    "sketch",
    "structure",
    "texture",
]
