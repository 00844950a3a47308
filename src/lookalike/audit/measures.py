"""What the image checks measure of a picture. It runs in worker processes too, so it imports nothing of the index."""

import cv2
import numpy as np

from ..images import decode

NAME = b"audit measures 1"
"""What they are kept under. Raise the number with any change to them."""
MEASURES = np.dtype(
    [(name, "<f4") for name in ("width", "height", "highlight", "shadow", "contrast", "sharpness")]
)

_SIDE, _REACH = 128, 4
_DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)
_FOURTH_POWERS = np.arange(256.0) ** 4


def measure(data: bytes) -> bytes:
    """A record of `MEASURES`, of the file's cover reduced to 128 pixels."""
    picture = decode(data, _SIDE)
    grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
    red, green, blue = cv2.split(picture.pixels)
    size = picture.metadata["width"], picture.metadata["height"]
    highlight, shadow = (
        _highlight(cv2.max(cv2.max(red, green), blue)),
        255 - _highlight(cv2.bitwise_not(grey)),
    )
    return np.array(
        (*size, highlight, shadow, _contrast(picture.pixels), _sharpness(grey)), MEASURES
    ).tobytes()


def _counts(values: np.ndarray) -> np.ndarray:
    return cv2.calcHist([values], [0], None, [256], [0, 256]).ravel()


def _top_percent(counts: np.ndarray) -> int:
    """The 99th percentile."""
    totals = counts.cumsum()
    return int(totals.searchsorted(0.99 * totals[-1]))


def _highlight(plane: np.ndarray) -> int:
    """The level of the highlights.

    A black ground does not count, so that a small scan or a thin shape on one is not dark.
    """
    counts = _counts(plane)
    counts[:2] = 0
    return _top_percent(counts)


def _steps(pixels: np.ndarray, down: int, across: int) -> np.ndarray:
    """How much each pixel differs from the one so far away; nothing, if the picture is too small."""
    height, width = pixels.shape[0] - down, pixels.shape[1] - abs(across)
    if min(height, width) < 1:
        return np.zeros((1, 1), np.uint8)
    here, there = max(0, -across), max(0, across)
    return cv2.absdiff(pixels[:height, here : here + width], pixels[down:, there : there + width])


def _contrast(pixels: np.ndarray) -> int:
    """The strong steps in any colour, at a distance at which noise and shading are slight."""
    smooth = cv2.blur(pixels, (2, 2))
    steps = (_steps(smooth, *step) for step in ((0, _REACH), (_REACH, 0)))
    return max(_top_percent(_counts(each.reshape(len(each), -1))) for each in steps)


def _sharpness(grey: np.ndarray) -> float:
    """How much of a step over four pixels is made in one: from 0.25 for a ramp, through 0.71 for a clean edge.

    Fourth powers let the strongest edges decide, so a soft background does no harm. The weakest direction counts,
    so shake does.
    """

    def strength(down: int, across: int) -> float:
        counts = _counts(_steps(grey, down, across))
        return float(counts @ _FOURTH_POWERS / counts.sum()) ** 0.25

    pairs = [
        (strength(down, across), strength(_REACH * down, _REACH * across)) for down, across in _DIRECTIONS
    ]
    # Along stripes there is no edge to judge.
    least = 0.1 * max(far for _, far in pairs)
    return min((near / far for near, far in pairs if far > least), default=1.0)
