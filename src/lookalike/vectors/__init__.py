"""Matrices derived from the catalogue, and the search of them."""

from .indexes import ExactScan, Rows, VectorIndex, lowest
from .matrices import Matrix, clear, derive, matrix_of, settle

__all__ = ["ExactScan", "Matrix", "Rows", "VectorIndex", "clear", "derive", "lowest", "matrix_of", "settle"]
