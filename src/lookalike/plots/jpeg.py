"""Pixels as a JPEG with no metadata."""

import io

import numpy as np
from PIL import Image


def to_jpeg(pixels: np.ndarray, quality: int) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()
