"""What places a picture in a series, and which slices say nothing about it."""

from typing import NamedTuple

import cv2
import numpy as np
import xxhash

from .metadata import Metadata

_OUTLINE_SIDE = 16
_FLAT = 2.0
"""A picture whose outline has a lower standard deviation, of 255, shows nothing."""
_NOISE = 0.3
"""Noise averages out, so that its outline keeps less than this share of its standard deviation."""
_PLANES = "sagittal", "coronal", "axial"
_ALIGNED = 0.8
"""The least cosine between a named plane's normal and its axis: 37°, as heads are often scanned tilted."""


class Slice(NamedTuple):
    """A frame of a DICOM file or a volume."""

    position: float | None = None
    """Millimetres along its normal."""
    ancillary: bool = False
    """Whether it is a scout, a report or blank, and so says nothing of what its series shows."""
    outline: bytes = b""

    def showing(self, pixels: np.ndarray) -> "Slice":
        """The slice with what its pixels add to its header."""
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        outline = _outline(grey)
        blank = outline.std() < max(_FLAT, _NOISE * cv2.meanStdDev(grey)[1].item())
        return Slice(self.position, self.ancillary or bool(blank), outline.tobytes())


def is_flat(pixels: np.ndarray) -> bool:
    return contrast_of(pixels) < _FLAT


def contrast_of(pixels: np.ndarray) -> float:
    """The standard deviation of a picture's outline, of 255, in the channel that has the highest."""
    return float(_outline(pixels).std(axis=(0, 1)).max())


def _outline(pixels: np.ndarray) -> np.ndarray:
    return cv2.resize(pixels, (_OUTLINE_SIDE, _OUTLINE_SIDE), interpolation=cv2.INTER_AREA)


def series_number(metadata: Metadata, digest: bytes) -> int:
    """A number that the slices of one series share. A file that names no series is one of its own."""
    # With the study, since some anonymisers give every series one UID.
    name = f"{metadata.get('study')} {metadata['series']}".encode() if "series" in metadata else digest
    return xxhash.xxh3_64_intdigest(name) >> 1


def plane_of(normal: np.ndarray) -> str:
    """The name of the plane that has this unit normal, in the patient's coordinates."""
    axis = int(np.abs(normal).argmax())
    return _PLANES[axis] if abs(normal[axis]) >= _ALIGNED else "oblique"
