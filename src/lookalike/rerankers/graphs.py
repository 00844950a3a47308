"""Nearest-neighbour graphs of a few hundred pictures, and similarities that follow them."""

import cv2
import numpy as np

_RIDGE = 0.02
_LAPACK_FROM = 100
"""Under this many rows OpenCV inverts by a routine of its own, which past half as many is the slower."""
_TINY = 1e-12


def _links(similarities: np.ndarray, neighbours: int) -> np.ndarray:
    """Each row's `neighbours` highest similarities, to the fourth power; 0 for the rest, and for negative ones.

    The rows' own pictures are the last columns, and are not linked to themselves.
    """
    links, (rows, columns) = similarities.astype(np.float32), similarities.shape
    np.fill_diagonal(links[:, columns - rows :], 0)
    links *= links >= np.sort(links, axis=1)[:, max(0, columns - neighbours), None].clip(0)
    links *= links
    links *= links
    return links


def graph_of(similarities: np.ndarray, neighbours: int) -> np.ndarray:
    """The symmetric weights of the links between each picture and its nearest others."""
    links = _links(similarities, neighbours)
    return cv2.add(links, cv2.transpose(links))


def nearest_kernel(similarities: np.ndarray) -> np.ndarray:
    """The nearest positive semi-definite matrix. Some distances give negative eigenvalues, as do orientations."""
    energies, axes = np.linalg.eigh((similarities + similarities.T).astype(np.float64) / 2)
    return axes * energies.clip(0) @ axes.T


def smooth(similarities: np.ndarray, graph: np.ndarray) -> np.ndarray:
    """Similarities K that discount the ways in which linked pictures differ: (K⁻¹ + L)⁻¹, as cosines.

    L is the graph's Laplacian, divided by its mean degree.
    """
    system = _inverse(_plus_diagonal(similarities.astype(np.float32), _RIDGE))
    if not system[0, 0]:
        system = _inverse(_plus_diagonal(nearest_kernel(similarities).astype(np.float32), _RIDGE))
    degrees = graph.sum(axis=1)
    strength = np.float32(1 / max(degrees.mean(), _TINY))
    system -= strength * graph
    kernel = _inverse(_plus_diagonal(system, strength * degrees))
    scale = 1 / np.sqrt(np.maximum(kernel.diagonal(), _TINY))
    kernel *= scale
    kernel *= scale[:, None]
    return kernel


def diffuse(graph: np.ndarray, sources: int, alpha: float) -> np.ndarray:
    """The cosines between the first `sources` rows of (I − αS)⁻¹ and all its rows; S is the normalised graph."""
    scale = 1 / np.sqrt(np.maximum(graph.sum(axis=1), _TINY))
    system = graph * (np.float32(-alpha) * scale)
    system *= scale[:, None]
    spread = _inverse(_plus_diagonal(system, 1))
    lengths = np.sqrt(np.einsum("ij,ij->i", spread, spread))
    return spread[:sources] @ spread.T / lengths / lengths[:sources, None]


def attachment(graph: np.ndarray, sources: int) -> np.ndarray:
    """How near each of the first `sources` is to its neighbours, as a share of how near they are to theirs."""
    degrees, linked = graph.sum(axis=1), graph[:sources] > 0
    return (degrees[:sources] * linked.sum(axis=1) / np.maximum(linked @ degrees, _TINY)) ** 0.25


def extend(scores: np.ndarray, similarities: np.ndarray, neighbours: int) -> np.ndarray:
    """Scores for further pictures: the weighted mean of their neighbours', in which each other count as 0.

    `similarities` has a row for each of them, and columns for the scored pictures and then for themselves.
    """
    links = _links(similarities, neighbours)
    return links[:, : len(scores)] @ scores / np.maximum(links.sum(axis=1), _TINY)


def _plus_diagonal(matrix: np.ndarray, amount: float | np.ndarray) -> np.ndarray:
    np.fill_diagonal(matrix, matrix.diagonal() + amount)
    return matrix


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a positive definite matrix, and zeros for any other. Five times as fast as NumPy's."""
    size = len(matrix)
    if _LAPACK_FROM // 2 < size < _LAPACK_FROM:
        padded = np.eye(_LAPACK_FROM, dtype=np.float32)
        padded[:size, :size] = matrix
        return _inverse(padded)[:size, :size]
    return cv2.invert(matrix, flags=cv2.DECOMP_CHOLESKY)[1]
