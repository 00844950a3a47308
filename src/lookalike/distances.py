"""Distances from one query to every row of a matrix."""

from collections.abc import Callable

import numpy as np
from numpy import float32, int32

from .errors import UsageError
from .kernels import frozen, summing_kernel

Scan = Callable[[np.ndarray, np.ndarray, np.ndarray], None]
"""`scan(query, matrix, out)` fills `out[i]` with the distance to row i. Both inputs are read-only,
contiguous and of one type: uint8 or float32."""

_TINY = float32(1e-30)
_KL_FLOOR = 1e-10


def unit(rows: np.ndarray) -> np.ndarray:
    """Each row scaled to length 1; a row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-12))


@summing_kernel
def l1(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Sum of absolute differences."""
    for i in range(len(matrix)):
        row = matrix[i]
        whole, real = int32(0), float32(0)
        for j in range(len(query)):
            if matrix.itemsize == 1:  # Decided at compile time; bytes have an instruction for this.
                whole = int32(whole + int32(abs(int32(int32(row[j]) - int32(query[j])))))
            else:
                real += abs(float32(row[j]) - float32(query[j]))
        out[i] = real + whole


@summing_kernel
def mse(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Mean of squared differences."""
    for i in range(len(matrix)):
        row, total = matrix[i], float32(0)
        for j in range(len(query)):
            gap = float32(row[j]) - float32(query[j])
            total += gap * gap
        out[i] = total / len(query)


def l2(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Euclidean distance."""
    mse(query, matrix, out)
    np.sqrt(out * len(query), out=out)


@summing_kernel
def chebyshev(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Largest absolute difference."""
    for i in range(len(matrix)):
        row, largest = matrix[i], float32(0)
        for j in range(len(query)):
            largest = max(largest, abs(float32(row[j]) - float32(query[j])))
        out[i] = largest


@summing_kernel
def canberra(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Sum of |x − y| / (|x| + |y|), where 0/0 counts as 0."""
    for i in range(len(matrix)):
        row, total = matrix[i], float32(0)
        for j in range(len(query)):
            x, y = float32(row[j]), float32(query[j])
            total += abs(x - y) / max(abs(x) + abs(y), _TINY)
        out[i] = total


@summing_kernel
def chi_square(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Sum of (x − y)² / (|x| + |y|), where 0/0 counts as 0."""
    for i in range(len(matrix)):
        row, total = matrix[i], float32(0)
        for j in range(len(query)):
            x, y = float32(row[j]), float32(query[j])
            total += (x - y) * (x - y) / max(abs(x) + abs(y), _TINY)
        out[i] = total


@summing_kernel
def _products(query: np.ndarray, row: np.ndarray) -> tuple[float, float, float]:
    """row · query, row · row and the row's sum."""
    cross, square, total = float32(0), float32(0), float32(0)
    for j in range(len(query)):
        x = float32(row[j])
        cross += x * float32(query[j])
        square += x * x
        total += x
    return np.float64(cross), np.float64(square), np.float64(total)


@summing_kernel
def cosine(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """1 − cosine of the angle; 0 between two zero vectors, 1 between one and any other."""
    _, query_square, _ = _products(query, query)
    for i in range(len(matrix)):
        cross, square, _ = _products(query, matrix[i])
        lengths = np.sqrt(square * query_square)
        out[i] = max(0.0, 1 - cross / lengths) if lengths > 0 else square != query_square


@summing_kernel
def tanimoto(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """100 (1 − x·y / (x·x + y·y − x·y)) on vectors divided by their sums."""
    _, query_square, query_total = _products(query, query)
    for i in range(len(matrix)):
        cross, square, total = _products(query, matrix[i])
        if total == 0 or query_total == 0:
            out[i] = 100 * (total != query_total)
        else:
            shared = cross * total * query_total
            squares = square * query_total * query_total + query_square * total * total
            out[i] = max(0.0, 100 * (1 - shared / (squares - shared)))


@summing_kernel
def intersection(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """1 − the mass that two histograms share, over the mass of the heavier."""
    for i in range(len(matrix)):
        row, shared, mass, query_mass = matrix[i], float32(0), float32(0), float32(0)
        for j in range(len(query)):
            x, y = float32(row[j]), float32(query[j])
            shared += abs(x) + abs(y) - abs(x - y)  # Twice min(x, y), and defined for signed values too.
            mass += abs(x)
            query_mass += abs(y)
        heavier = 2 * max(mass, query_mass)
        out[i] = max(0.0, 1 - shared / heavier) if heavier > 0 else 0.0


def kl(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Kullback-Leibler divergence KL(stored ‖ query), on vectors floored and divided by their sums."""

    def shares(values: np.ndarray) -> np.ndarray:
        floored = np.maximum(values, _KL_FLOOR, dtype=float32)
        return floored / floored.sum(axis=-1, keepdims=True)

    # NumPy's logarithm is vectorised and Numba's is not; chunks keep the temporaries in cache.
    for start in range(0, len(matrix), 1024):
        stored = shares(matrix[start : start + 1024])
        out[start : start + 1024] = np.einsum("ij,ij->i", stored, np.log(stored / shares(query))).clip(0)


DISTANCES: dict[str, Scan] = {
    scan.__name__.replace("_", "-"): scan
    for scan in (l1, l2, mse, chebyshev, canberra, chi_square, cosine, intersection, kl, tanimoto)
}
_ALIASES = {
    "sad": "l1",
    "manhattan": "l1",
    "euclidean": "l2",
    "chi2": "chi-square",
    "chisquare": "chi-square",
}


def find(name: str) -> Scan:
    key = name.strip().lower().replace("_", "-")
    try:
        return DISTANCES[_ALIASES.get(key, key)]
    except KeyError:
        raise UsageError(f"Unknown distance {name!r}; choose from {', '.join(DISTANCES)}.") from None


def measure(scan: Scan | str, query: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The float32 distances from `query` to each row of `matrix`."""
    if matrix.shape[1:] != query.shape:
        raise UsageError(f"Vectors of {query.size} and {matrix.shape[-1]} values cannot be compared.")
    dtype = np.uint8 if query.dtype == matrix.dtype == np.uint8 else float32
    out = np.empty(len(matrix), float32)
    (find(scan) if isinstance(scan, str) else scan)(frozen(query, dtype), frozen(matrix, dtype), out)
    return out
