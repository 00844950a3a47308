"""Values that a picture, as it is shown, leaves out."""

import io
from collections.abc import Iterator

import numpy as np
import xxhash
from PIL import Image, ImageSequence

from ..identity import header_of
from .common import DEPTH, TRANSPARENCY, Parts

_MOST_EDGES, _MOST_RAMPS = 0.25, 0.1


def is_label_image(pixels: np.ndarray) -> bool:
    """Whether it is made of flat areas with hard edges, as a mask is. Its values then name things.

    A drawing or a screen has flat areas too, but its edges are smoothed into ramps.
    """
    slopes = np.sign(np.diff(np.atleast_3d(pixels[:: max(1, len(pixels) // 256)]).astype(np.int16), axis=1))
    edges, ramps = slopes.any(axis=2), (slopes[:, 1:] * slopes[:, :-1] > 0).any(axis=2)
    return bool(edges.sum() <= _MOST_EDGES * edges.size and ramps.sum() <= _MOST_RAMPS * edges.sum())


def sample_parts(data: bytes, kind: str) -> Parts:
    image = header_of(data)
    if image.mode == "CMYK":
        yield "CMYK values", image.tobytes()
    if image.mode in ("P", "PA") and is_label_image(indices := np.asarray(image)):
        yield "palette indices", indices.tobytes()
    deep, clear = xxhash.xxh3_128(), xxhash.xxh3_128()
    found, durations = set(), []
    for samples in _stored_samples(data, kind, image):
        if samples.itemsize > 1 or (samples.ndim > 2 and samples.shape[-1] > 4):
            found.add(DEPTH)
        elif samples.ndim > 2 and samples.shape[-1] in (2, 4) and samples[..., -1].min() < 255:
            found.add(TRANSPARENCY)
        deep.update(np.ascontiguousarray(samples, samples.dtype.newbyteorder("=")).data)
    if kind not in ("TIFF", "HEIF", "JPEG") and (
        image.has_transparency_data or getattr(image, "is_animated", False)
    ):
        for frame in ImageSequence.Iterator(image):
            samples = np.asarray(frame.convert("RGBA"))
            durations.append(round(frame.info.get("duration", 0)))
            clear.update(np.ascontiguousarray(samples).data)
            if samples[..., 3].min() < 255:
                found.add(TRANSPARENCY)
    yield from ((label, deep.hexdigest() + clear.hexdigest()) for label in found)
    if len(durations) > 1:
        yield "its own timing", durations


def _stored_samples(data: bytes, kind: str, image: Image.Image) -> Iterator[np.ndarray]:
    """For the formats whose values Pillow may narrow, or does not read."""
    if kind == "TIFF":
        import tifffile

        with tifffile.TiffFile(io.BytesIO(data), _multifile=False) as file:
            yield from (page.asarray(maxworkers=1) for page in file.pages)
    elif kind == "HEIF":
        import pillow_heif

        images = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
        yield from (np.asarray(each) for each in images if each.mode != "RGB")
    elif kind == "AVIF" or (kind == "PNG" and data[24] == 16):
        import imagecodecs

        decoded = imagecodecs.avif_decode(data) if kind == "AVIF" else imagecodecs.png_decode(data)
        yield from decoded if decoded.ndim == 4 else [decoded]
    elif kind == "PPM" and (
        image.mode not in ("1", "L", "RGB") or len(data) > 4 * image.width * image.height + 99
    ):
        yield np.frombuffer(data, np.uint16, len(data) // 2)
