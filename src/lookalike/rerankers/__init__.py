"""Stages that reorder a shortlist, in one registry. Importing a module of this package registers its own."""

from . import diffusion, find_source, keypoints
from .registry import RERANKERS, RerankerKind
from .shortlist import Ranking, Region, Shortlist

__all__ = [
    "RERANKERS",
    "Ranking",
    "Region",
    "RerankerKind",
    "Shortlist",
    "diffusion",
    "find_source",
    "keypoints",
]
