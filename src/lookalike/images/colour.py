"""Grey, RGB and CMYK samples to sRGB."""

import io
import re
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image

from .colour_spaces import ColourSpace, convert, from_codes

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_MODES = {1: "L", 3: "RGB", 4: "CMYK"}


def to_srgb(samples: np.ndarray, profile: object) -> np.ndarray:
    """`samples` are grey (two axes), RGB, or CMYK (four channels). `profile` is ICC data or a ColourSpace."""
    mode = _MODES[1 if samples.ndim == 2 else samples.shape[2]]
    space = _hdr_space(profile) if isinstance(profile, bytes) else profile
    if isinstance(space, ColourSpace) and mode != "CMYK":
        return convert(samples, space)
    if isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        return np.asarray(transform.apply(_as_image(samples, mode)))
    if mode == "CMYK":
        return np.asarray(_as_image(samples, mode).convert("RGB"))
    return cv2.cvtColor(samples, cv2.COLOR_GRAY2RGB) if mode == "L" else samples


@lru_cache(maxsize=32)
def _hdr_space(profile: bytes) -> ColourSpace | None:
    """The HDR colour space that a profile names in a tag, which LittleCMS passes over."""
    codes = re.search(rb"cicp\0{4}(.)(.)\0[\0\1]", profile, re.DOTALL)
    space = from_codes(ord(codes[1]), ord(codes[2])) if codes else None
    return space if space and space.is_hdr else None


def _as_image(samples: np.ndarray, mode: str) -> Image.Image:
    return Image.frombytes(mode, samples.shape[1::-1], np.ascontiguousarray(samples).data)


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """The profile's transform to sRGB; None if it is sRGB in effect, or so broken that viewers ignore it."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = _as_image(np.random.default_rng(0).integers(0, 256, (1, 512, len(mode)), np.uint8), mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).mean() > 0.5 else None
