"""JPEG, PNG, WebP, AVIF, JPEG 2000 and the other formats that Pillow decodes itself."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from .depth import flatten
from .limits import MAX_PIXELS, check_pixels, too_many_pixels
from .metadata import photo_fields, read_exif
from .picture import Picture, halvings

_Result = TypeVar("_Result")

_STRIP_PIXELS = 2**18
_past_pillows_limit = threading.Lock()


def read(data: bytes, kind: str, max_side: int | None) -> Picture:
    def attempt() -> Picture:
        with open_image(data, kind) as image:
            return from_file(image, data, max_side)

    return within_our_limit(attempt)


def open_image(data: bytes, kind: str) -> ImageFile:
    return Image.open(io.BytesIO(data), formats=[kind])


def within_our_limit(attempt: Callable[[], _Result]) -> _Result:
    try:
        return attempt()
    except Image.DecompressionBombError:
        pass
    with our_limit():
        return attempt()


@contextmanager
def our_limit() -> Iterator[None]:
    """Pillow's limit is global and, by default, lower than ours: it is raised only while such a file is read."""
    with _past_pillows_limit:
        usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2  # it refuses at twice this
        try:
            yield
        except Image.DecompressionBombError:
            raise too_many_pixels() from None
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def from_file(image: ImageFile, data: bytes, max_side: int | None) -> Picture:
    """The current frame of an image that was opened from `data`."""
    size = image.size
    check_pixels(*size)
    if image.format in ("JPEG", "MPO"):
        times = halvings(size, max_side)
        image.draft(None, (size[0] >> times, size[1] >> times))
        image.decodermaxblock = len(data)
        return _described(image, _samples(image, max_side), size)
    if image.format == "PNG" and data[24] == 16 and image.mode != "I;16" and image.tell() == 0:
        import imagecodecs  # Pillow keeps only the high byte, which is nearly 0 in 12-bit data

        return _described(image, flatten(imagecodecs.png_decode(data)), size)
    return from_image(image, max_side)


def from_image(image: Image.Image, max_side: int | None) -> Picture:
    check_pixels(*image.size)
    image.load()  # may change the size: icons choose one, and TIFF is turned upright
    return _described(image, _samples(image, max_side), image.size)


def _described(image: Image.Image, samples: np.ndarray, size: tuple[int, int]) -> Picture:
    orientation, dates = read_exif(image)
    fields = photo_fields(dates, image.info.get("xmp"))
    profile = None if image.mode == "LAB" else image.info.get("icc_profile")
    return Picture(samples, size, fields, profile, orientation)


def _samples(image: Image.Image, max_side: int | None) -> np.ndarray:
    if image.mode == "F" or image.mode.startswith("I"):
        deep = np.asarray(image)
        grey = flatten(deep)
        if (clear := image.info.get("transparency")) is not None:
            grey[deep == clear] = 255
        return grey
    factor = 2 ** halvings(image.size, max_side)
    if factor == 1:
        return np.asarray(_opaque(image))
    # Strip by strip, so that a large picture is never held twice.
    width, height = (side - side % factor for side in image.size)
    rows = factor * max(1, _STRIP_PIXELS // (width * factor))
    strips = (image.crop((0, top, width, min(top + rows, height))) for top in range(0, height, rows))
    return np.concatenate([np.asarray(_opaque(strip).reduce(factor)) for strip in strips])


def _opaque(image: Image.Image) -> Image.Image:
    """As L, RGB or CMYK, on white."""
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.mode != "LAB" and image.has_transparency_data:
        layer = image if image.mode == mode + "A" else image.convert(mode + "A")
        white = Image.new(mode, image.size, "white")
        white.paste(layer, mask=layer)
        return white
    return image if image.mode == mode else image.convert(mode)
