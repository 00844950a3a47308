"""Methods: their stages, their syntax and the named recipes."""

from .stages import (
    Embedding,
    Learned,
    Measure,
    Method,
    Reranker,
    Single,
    Stage,
    Sum,
    descriptors_of,
    summands,
)
from .syntax import parse, with_implied

__all__ = [
    "Embedding",
    "Learned",
    "Measure",
    "Method",
    "Reranker",
    "Single",
    "Stage",
    "Sum",
    "descriptors_of",
    "parse",
    "summands",
    "with_implied",
]
