"""Recipes and their little syntax."""

from .stages import Embedding, Measure, Method, Reranker, Single, Stage, Sum, descriptors_of
from .syntax import parse, with_implied

__all__ = [
    "Embedding",
    "Measure",
    "Method",
    "Reranker",
    "Single",
    "Stage",
    "Sum",
    "descriptors_of",
    "parse",
    "with_implied",
]
