"""Grey-level and colour co-occurrence matrices, and a Gaussian mixture of tiles' correlations."""

import numpy as np

from ..errors import require
from ..kernels import frozen, kernel
from .histograms import check_side, quantised, shares
from .mixture import fit_mixture
from .planes import grey, scaled_to
from .registry import descriptor

STATISTICS = ("contrast", "dissimilarity", "homogeneity", "energy", "entropy", "correlation")
DENSITY_POINTS = 128
ADDED_VARIANCE = 1e-4
"""Regularises each component's variance, so that one on identical values shows between the density's points."""
_DIRECTIONS = 4
_DENSITY_FLOOR = 1e-6


def _padded(planes: np.ndarray, levels: int, gap: int) -> np.ndarray:
    """Padded left, right and below with the unused value `levels`, so counting needs no bounds checks."""
    *stack, height, width = planes.shape
    padded = np.full((*stack, height + gap, width + 2 * gap), levels, np.uint16)
    padded[..., :height, gap:-gap] = planes
    return frozen(padded)


@kernel
def _pair_counts(padded: np.ndarray, levels: int, gap: int) -> np.ndarray:
    """`[direction, a, b]`: how often b lies right of, below right of, below and below left of a."""
    counts = np.zeros((_DIRECTIONS, levels + 1, levels + 1), np.int32)
    for y in range(len(padded) - gap):
        here, right = padded[y, gap:], padded[y, 2 * gap :]
        below_left, below, below_right = padded[y + gap], padded[y + gap, gap:], padded[y + gap, 2 * gap :]
        # One pass over four matrices: an increment need not wait for the one before.
        for x in range(len(right)):
            value = here[x]
            counts[0, value, right[x]] += 1
            counts[1, value, below_right[x]] += 1
            counts[2, value, below[x]] += 1
            counts[3, value, below_left[x]] += 1
    return counts[:, :levels, :levels]


@kernel
def _summarise(matrix: np.ndarray, out: np.ndarray) -> None:
    """`STATISTICS` of the matrix plus its transpose, divided by their sum. No pairs count as flat."""
    pairs = contrast = dissimilarity = homogeneity = squares = entropy = total = powers = 0.0
    for i in range(len(matrix)):
        for j in range(i + 1):
            count = float(matrix[i, j] + matrix[j, i])
            if count:
                both = count if i == j else 2 * count  # This cell and its mirror image.
                pairs += both
                contrast += both * (i - j) ** 2
                dissimilarity += both * (i - j)
                homogeneity += both / (1 + (i - j) ** 2)
                squares += both * count
                entropy += both * np.log(count)
                total += both * (i + j) / 2
                powers += both * (i * i + j * j) / 2
    if pairs == 0:
        pairs = homogeneity = squares = 1.0
    variance = powers / pairs - (total / pairs) ** 2
    out[0], out[1], out[2] = contrast / pairs, dissimilarity / pairs, homogeneity / pairs
    out[3] = np.sqrt(squares) / pairs
    out[4] = np.log(pairs) - entropy / pairs if squares < pairs * pairs else 0.0
    out[5] = 1 - contrast / pairs / (2 * variance) if contrast else 1.0


@kernel
def _summarise_tiles(tiles: np.ndarray, levels: int, gap: int, out: np.ndarray) -> None:
    for tile in range(len(tiles)):
        matrices = _pair_counts(tiles[tile], levels, gap)
        for direction in range(_DIRECTIONS):
            _summarise(matrices[direction], out[tile, direction])


def _statistics(tiles: np.ndarray, levels: int, gap: int) -> np.ndarray:
    """For a stack of grey tiles: tile × direction × `STATISTICS`."""
    out = np.empty((len(tiles), _DIRECTIONS, len(STATISTICS)))
    _summarise_tiles(_padded(tiles * np.uint16(levels) >> 8, levels, gap), levels, gap, out)
    return out


def _check_pairs(levels: int, gap: int, max_levels: int) -> None:
    require(2 <= levels <= max_levels, f"levels must be 2 to {max_levels}, not {levels}.")
    require(1 <= gap <= 64, f"gap must be 1 to 64 pixels, not {gap}.")


@descriptor(
    "glcm",
    size=len(STATISTICS) * _DIRECTIONS,
    distance="canberra",
    citation="Haralick, Shanmugam and Dinstein, Textural features for image classification, 1973",
    family="texture",
    check=lambda levels, gap: _check_pairs(levels, gap, 256),
)
def glcm(pixels: np.ndarray, levels: int = 32, gap: int = 1) -> np.ndarray:
    """Six statistics of the grey-level co-occurrence matrix, each at 0°, 45°, 90° and 135°.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : int, 2 to 256
        Equal grey levels.
    gap : int, 1 to 64
        Pixels from one member of a pair to the other.

    Returns
    -------
    float32 array of shape (24,)
        Contrast, dissimilarity, homogeneity, energy, entropy and correlation, each in the four directions.

    Examples
    --------
    >>> vertical_stripes = np.tile(np.uint8([0, 255]), (4, 2))
    >>> lookalike.describe(vertical_stripes, "glcm(levels=2)")[:4].tolist()  # No contrast at 90°.
    [1.0, 1.0, 0.0, 1.0]
    """
    return _statistics(grey(pixels)[None], levels, gap)[0].T


def tile_correlations(plane: np.ndarray, tile: int, levels: int, gap: int) -> np.ndarray:
    """The correlation in each direction of each whole tile. A side shorter than `tile` makes one row."""
    height, width = (min(tile, side) for side in plane.shape)
    rows, columns = plane.shape[0] // height, plane.shape[1] // width
    grid = plane[: rows * height, : columns * width].reshape(rows, height, columns, width)
    tiles = grid.swapaxes(1, 2).reshape(-1, height, width)
    return _statistics(tiles, levels, gap)[..., STATISTICS.index("correlation")].ravel()


def _check_mixture(tile: int, levels: int, gap: int, components: int) -> None:
    _check_pairs(levels, gap, 64)
    require(max(4, gap + 1) <= tile <= 512, f"tile must be 4 to 512 pixels and more than gap, not {tile}.")
    require(1 <= components <= 16, f"glcm-gmm takes 1 to 16 components, not {components}.")


@descriptor(
    "glcm-gmm",
    size=DENSITY_POINTS,
    distance="kl",
    citation="Ramu and Mahalakshmi, An efficient image retrieval system using GLCM features and "
    "Kullback-Leibler divergence, 2020",
    family="texture",
    histogram=True,
    check=_check_mixture,
)
def glcm_gmm(
    pixels: np.ndarray, tile: int = 32, levels: int = 16, gap: int = 1, components: int = 3
) -> np.ndarray:
    """Density over [−1, 1] of a Gaussian mixture fitted to the GLCM correlations of tiles.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    tile : int, 4 to 512
        Side of a tile in pixels; more than `gap`.
    levels : int, 2 to 64
        Equal grey levels.
    gap : int
        Pixels from one member of a pair to the other: 1 to 64.
    components : int, 1 to 16
        Gaussians in the mixture.

    Returns
    -------
    float32 array of shape (128,)
        The density at evenly spaced correlations from −1 to 1, scaled to a sum of 1.

    Examples
    --------
    >>> flat = np.zeros((32, 32), np.uint8)  # Its correlation counts as 1.
    >>> int(lookalike.describe(flat, "glcm-gmm").argmax())
    127
    """
    mixture = fit_mixture(tile_correlations(grey(pixels), tile, levels, gap), components, ADDED_VARIANCE)
    return shares(np.maximum(shares(mixture.density(np.linspace(-1, 1, DENSITY_POINTS))), _DENSITY_FLOOR))


def _check_cooccurrence(levels: int, gap: int, side: int) -> None:
    _check_pairs(levels, gap, 4)
    check_side(side)


@descriptor(
    "cooccurrence",
    size=lambda levels, gap, side: levels**3 * (levels**3 + 1) // 2,
    dtype="float16",
    distance="l1",
    citation="Kovalev and Volmer, Color co-occurrence descriptors for querying-by-example, 1998",
    family="texture",
    check=_check_cooccurrence,
)
def cooccurrence(pixels: np.ndarray, levels: int = 3, gap: int = 1, side: int = 256) -> np.ndarray:
    """The root of the share of each unordered pair of RGB colours among neighbouring pixels.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : int, 2 to 4
        Equal levels of each channel, which make n = levels**3 colours.
    gap : int, 1 to 64
        Pixels from one member of a pair to the other.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (n * (n + 1) / 2,)
        The upper triangle of the colours' co-occurrence matrix, row by row.

    Examples
    --------
    >>> vector = lookalike.describe(np.uint8([[0, 255]]), "cooccurrence(levels=2, side=0)")
    >>> vector[:8].tolist()  # Black, beside each colour from black to white.
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    """
    colours = quantised(scaled_to(pixels, side), levels, levels, levels)
    matrix = _pair_counts(_padded(colours, levels**3, gap), levels**3, gap).sum(axis=0)
    # Square roots stop pairs of equal colours, by far the commonest, from dominating the distance.
    return np.sqrt(shares((matrix + np.triu(matrix.T, 1))[np.triu_indices(levels**3)]))
