"""A perceptual colour space for named and painted colours, and the `sketch` distance over `layout` in it."""

import numpy as np
from numpy import float32

from .registry import REGISTRY, View, descriptor
from .structure import RGB_TO_XYZ, layout

# Ottosson, A perceptual color space for image processing, 2020. In CIE Lab, pure blue is nearer purple than sky.
_LINEAR_TO_LMS = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ],
    float32,
)
_LMS_TO_OKLAB = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ],
    float32,
)
_FLARE = 0.004
"""Stray light, without which the darkest tones would be far from black."""
_HUES = [0, 70, 110, 125, 142, 195, 360], [0, 70, 95, 130, 155, 195, 360]
"""Oklab's hue angles and ours, which move yellow towards gold and away from grass."""
AXES = 4
_FAINT = 3
"""The contrast, in CIE Lab, of a layout that is nearly plain."""
_CHUNK = 1024


def coordinates(linear: np.ndarray) -> np.ndarray:
    """From linear RGB to `AXES` numbers, in which colours up to about 1 apart go by one name.

    They are lightness, the hue as a point on a ring that shrinks towards grey, and chroma. Chroma is capped,
    and the lightness of vivid colours, as few things in a photograph come near a pure yellow or blue.
    """
    oklab = np.cbrt((np.maximum(linear, 0) + _FLARE) @ _LINEAR_TO_LMS.T) @ _LMS_TO_OKLAB.T
    lightness, a, b = np.moveaxis(oklab, -1, 0)
    chroma, hue = np.hypot(a, b), np.radians(np.interp(np.degrees(np.arctan2(b, a)) % 360, *_HUES))
    ring = 3.2 * np.tanh(chroma / 0.09)
    lightness = np.minimum(lightness, 1 - 0.6 * chroma)
    axes = lightness / 0.26, ring * np.cos(hue), ring * np.sin(hue), np.minimum(chroma, 0.18) / 0.12
    return np.stack(axes, axis=-1).astype(float32)


def similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The similarity of two colours' `coordinates`: 1 for the same colour, ½ at a distance of 1, and soon nearly 0."""
    gaps = first - second
    return 1 / (1 + np.square(np.einsum("...i,...i->...", gaps, gaps)))


def _linear_of_lab(lab: np.ndarray) -> np.ndarray:
    compressed = (lab[..., :1] + 16) / 116 + lab[..., [1, 0, 2]] * np.array([1 / 500, 0, -1 / 200], float32)
    xyz = np.where(compressed > 6 / 29, compressed**3, (compressed - 16 / 116) / 7.787)
    to_xyz = np.array(RGB_TO_XYZ, float32)
    return xyz @ np.linalg.inv(to_xyz.T / to_xyz.sum(axis=1))


def _expand(stored: np.ndarray, **_: int) -> np.ndarray:
    """Each cell's `coordinates`; then the cells less their mean, scaled so that a product is a correlation."""
    lab = stored.astype(float32).reshape(len(stored), -1, 3)
    contrasts = (lab - lab.mean(axis=1, keepdims=True)).reshape(len(stored), -1)
    contrasts /= np.sqrt(np.square(contrasts).sum(axis=1, keepdims=True) + _FAINT**2 * contrasts.shape[1])
    return np.hstack([coordinates(_linear_of_lab(lab)).reshape(len(stored), -1), contrasts])


def cells_and_contrasts(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two parts of rows as `sketch` compares them: (rows, cells, AXES) and (rows, 3 × cells)."""
    cells = rows.shape[1] // (AXES + 3)
    return rows[:, : AXES * cells].reshape(len(rows), cells, AXES), rows[:, AXES * cells :]


def _distance(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    (painted,), (contrast,) = cells_and_contrasts(query[None])
    alike = similarity(painted[:, None], painted)
    areas = alike.sum(axis=0)
    weights = areas**-0.5 / (areas**-0.5).sum()  # A small patch counts for more than its area.
    for start in range(0, len(matrix), _CHUNK):
        cells, contrasts = cells_and_contrasts(matrix[start : start + _CHUNK])
        # The match of each painted colour over its own area. In a geometric mean, none makes up for another.
        colours = np.exp(np.log(similarity(cells, painted) @ (alike / areas)) @ weights)
        pattern = np.minimum((1 + contrasts @ contrast) / (1 + contrast @ contrast), 1)
        out[start : start + _CHUNK] = np.maximum(1 - np.sqrt(colours) * pattern, 0)


@descriptor(
    "sketch",
    size=REGISTRY["layout"].size,
    dtype=REGISTRY["layout"].dtype,
    version=REGISTRY["layout"].version,
    check=REGISTRY["layout"].check,
    view=View(_expand, source="layout"),
    distance=_distance,
    citation="Ottosson, A perceptual color space for image processing, 2020",
    family="colour",
)
def sketch(pixels: np.ndarray, grid: int = 6, side: int = 256) -> np.ndarray:
    """The vector of `layout`, compared as a swatch or a rough painting is with a photograph.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    grid : int, 1 to 32
        Cells along each side.
    side : int, 0 to 4096
        The longer side is first scaled to this many pixels; 0 keeps the size.

    Returns
    -------
    float16 array of shape (3 * grid**2,)
        L*, a* and b* of each cell in reading order.

    Examples
    --------
    >>> lookalike.describe(np.zeros((9, 9), np.uint8), "sketch(grid=1)").tolist()
    [0.0, 0.0, 0.0]
    """
    return layout(pixels, grid, side)
