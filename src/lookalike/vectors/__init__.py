"""Matrices derived from the catalogue, and the search of them."""

from .indexes import ExactScan, Rows, VectorIndex, lowest
from .matrices import clear, derive, erase, matrix_of, settle
from .opened import Matrix

__all__ = [
    "ExactScan",
    "Matrix",
    "Rows",
    "VectorIndex",
    "clear",
    "derive",
    "erase",
    "lowest",
    "matrix_of",
    "settle",
]
