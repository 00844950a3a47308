"""What every decoder hands back, and the last steps that they share."""

from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from .colour import to_srgb
from .limits import check_pixels
from .metadata import Metadata
from .slices import Slice

# EXIF orientation: whether to transpose, then which way to flip (0 down, 1 across, -1 both).
_TURNS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray
    """Upright, contiguous uint8 RGB."""
    metadata: Metadata
    frame: int = 0
    """The frame's number, from 0 in the file's order."""
    slice: Slice | None = None
    """As far as the header tells; see `Slice.showing`."""
    time: float | None = None
    """Seconds into a video."""


@dataclass
class Picture:
    """A picture as it is stored, perhaps already reduced."""

    samples: np.ndarray
    """uint8: grey (two axes), RGB, or CMYK (four channels). With a ColourSpace, perhaps uint16."""
    size: tuple[int, int]
    """Width and height before any reduction."""
    metadata: Metadata = field(default_factory=dict)
    profile: object = None
    """ICC data or a ColourSpace."""
    orientation: Any = 1
    slice: Slice | None = None
    time: float | None = None

    def show(self, max_side: int | None, frame: int = 0) -> Decoded:
        """The picture upright, in sRGB. It is reduced first, so that colour and orientation cost little."""
        pixels = to_srgb(_reduce(self.samples, reduced_size(self.size, max_side)), self.profile)
        width, height = self.size
        transpose, flip = _TURNS.get(self.orientation, (False, None))
        if transpose:
            pixels, width, height = cv2.transpose(pixels), height, width
        if flip is not None:
            pixels = cv2.flip(pixels, flip)
        # Writable, or Numba would compile each kernel a second time.
        pixels = np.require(pixels, requirements=["C", "W"])
        return Decoded(
            pixels, {"width": width, "height": height, **self.metadata}, frame, self.slice, self.time
        )


def with_square_pixels(picture: Picture, aspect: float, max_side: int | None) -> Picture:
    """Stretched along its pixels' longer side. `aspect` is their height over their width."""
    if abs(aspect - 1) <= 0.01:
        return picture
    size = round(picture.size[0] / min(aspect, 1)), round(picture.size[1] * max(aspect, 1))
    check_pixels(*size)
    (width, height), samples = reduced_size(size, max_side), picture.samples
    # One side may shrink while the other grows.
    smaller = min(width, samples.shape[1]), min(height, samples.shape[0])
    samples = cv2.resize(cv2.resize(samples, smaller, interpolation=cv2.INTER_AREA), (width, height))
    return replace(picture, samples=samples, size=size)


def reduced_size(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    if max_side is None or max(size) <= max_side:
        return size
    scale = max_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def size_of(samples: np.ndarray) -> tuple[int, int]:
    return samples.shape[1], samples.shape[0]


def shrink(pixels: np.ndarray, max_side: int | None) -> np.ndarray:
    """Area-average down to a longer side of `max_side`. A picture that already fits is returned as it is."""
    size = reduced_size(size_of(pixels), max_side)
    return pixels if size == size_of(pixels) else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def halvings(size: tuple[int, int], max_side: int | None) -> int:
    """How often a picture can be halved on its way down. Each time drops an odd row, so slivers are not."""
    ratio = min(max(size) // max_side, min(size) // 32) if max_side else 1
    return max(0, ratio.bit_length() - 1)


def halve(samples: np.ndarray, max_side: int | None) -> np.ndarray:
    """Average 2 × 2 blocks while that leaves at least `max_side`, as scaled JPEG decoding does."""
    for _ in range(halvings(size_of(samples), max_side)):
        half = samples.shape[1] // 2, samples.shape[0] // 2
        samples = cv2.resize(samples[: 2 * half[1], : 2 * half[0]], half, interpolation=cv2.INTER_AREA)
    return samples


def _reduce(samples: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Halving, then a bilinear step that skips no pixel: ten times quicker than averaging by area."""
    samples = halve(samples, max(size))
    if size_of(samples) == size:
        return samples
    a_sliver = max(size_of(samples)) >= 2 * max(size)
    return cv2.resize(samples, size, interpolation=cv2.INTER_AREA if a_sliver else cv2.INTER_LINEAR)
