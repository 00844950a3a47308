"""JPEG, PNG, WebP, AVIF, JPEG 2000 and the other formats that Pillow decodes itself."""

import io
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from . import avif, jpeg
from .colour_spaces import ADOBE_RGB, from_codes, from_values
from .depth import GROUND_SAMPLE_SIDE, flatten, flatten_deep, ground_for
from .exif import Exif, read_exif
from .limits import MAX_PIXELS, check_pixels, cut_off, too_many_pixels
from .metadata import photo_fields
from .picture import Picture, halvings, size_of

_Result = TypeVar("_Result")

_STRIP_PIXELS = 2**18
_IPTC_RESOURCE, _XMP_RESOURCE = 1028, 1060  # Photoshop's
_past_pillows_limit = threading.Lock()


def read(data: bytes, kind: str, max_side: int | None) -> Picture:
    def attempt(content: bytes) -> Picture:
        with open_image(content, kind) as image:
            return from_file(image, content, max_side)

    if kind != "JPEG" or not jpeg.ends_in_zeros(data):  # which Pillow would take for the picture's data
        try:
            return within_our_limit(lambda: attempt(data))
        except OSError as error:
            if kind != "JPEG" or "truncated" not in str(error).lower():
                raise
    whole = jpeg.with_end_marker(data, _jpeg_digest)
    if whole is None:
        raise cut_off(kind)
    return within_our_limit(lambda: attempt(whole))


def _jpeg_digest(data: bytes) -> int:
    with within_our_limit(lambda: open_image(data, "JPEG")) as image:
        check_pixels(*image.size)
        return zlib.crc32(image.tobytes())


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
    """Raise Pillow's limit on pixels to ours. It is global, so it is raised only while such a file is read."""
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
        if times := halvings(size, max_side):
            image.draft(None, (size[0] >> times, size[1] >> times))
        image.decodermaxblock = len(data)
        return _described(image, _samples(image, max_side), size)
    if image.format == "PNG":
        return _png(image, data, max_side)
    if image.format == "AVIF":
        return _avif(image, data, max_side)
    return from_image(image, max_side)


def from_image(image: Image.Image, max_side: int | None) -> Picture:
    check_pixels(*image.size)
    image.load()  # may change the size: icons choose one, and TIFF is turned upright
    return _described(image, _samples(image, max_side), image.size)


def _avif(image: ImageFile, data: bytes, max_side: int | None) -> Picture:
    crop, colour, bits = avif.read_properties(data, image.size)
    if colour and colour.is_hdr and bits > 8 and not getattr(image, "is_animated", False):
        import imagecodecs  # Pillow gives 8 bits, which is too few for HDR

        left, top, right, bottom = crop or (0, 0, *image.size)
        samples = flatten_deep(imagecodecs.avif_decode(data, 0)[top:bottom, left:right], 2**bits - 1)
        picture = _described(image, samples, size_of(samples))
        picture.profile = colour
        return picture
    shown = image.crop(crop) if crop else image
    picture = _described(image, _samples(shown, max_side), shown.size)
    picture.profile = image.info.get("icc_profile") or colour
    return picture


def _png(image: ImageFile, data: bytes, max_side: int | None) -> Picture:
    codes = _png_colour_codes(data)
    colour = from_codes(codes[0], codes[1]) if codes else None
    if data[24] == 16 and image.tell() == 0 and (colour or image.mode != "I;16"):
        import imagecodecs  # Pillow keeps only the high byte, which is nearly 0 in 12-bit data

        deep = imagecodecs.png_decode(data)
        picture = _described(image, flatten_deep(deep, 65535) if colour else flatten(deep), image.size)
    else:
        picture = from_image(image, max_side)
    if codes:  # they outrank a profile
        picture.profile = colour
    return picture


def _png_colour_codes(data: bytes) -> bytes:
    """The cICP chunk, which Pillow passes over."""
    at = 8
    while (name := data[at + 4 : at + 8]) not in (b"IDAT", b""):
        if name == b"cICP":
            return data[at + 8 : at + 12]
        at += 12 + int.from_bytes(data[at : at + 4])
    return b""


def _described(image: Image.Image, samples: np.ndarray, size: tuple[int, int]) -> Picture:
    info, orientation = image.info, None
    with suppress(Exception):  # Pillow also looks in XMP, but gives up at the first damaged entry
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    resources = info.get("photoshop") or {code: data for code, _, data in getattr(image, "resources", ())}
    exif = read_exif(info.get("exif") or _raw_profile(image, "exif"))
    xmp = info.get("xmp") or resources.get(_XMP_RESOURCE) or _raw_profile(image, "xmp")
    iptc = resources.get(_IPTC_RESOURCE) or _raw_profile(image, "iptc")
    if orientation is None and image.format != "AVIF":  # whose turn is not EXIF's to say
        orientation = exif.orientation
    return Picture(samples, size, photo_fields(exif, xmp, iptc), _profile(image, exif), orientation)


def _raw_profile(image: Image.Image, name: str) -> bytes:
    """Metadata that ImageMagick or ExifTool put in a PNG's text: a name, a length, then hexadecimal digits."""
    if text := image.info.get("Raw profile type " + name):
        with suppress(ValueError, IndexError):
            return bytes.fromhex(text.split(maxsplit=2)[2])
    return b""


def _profile(image: Image.Image, exif: Exif) -> object:
    info = image.info
    if image.mode == "LAB" or ("srgb" in info and "icc_profile" not in info):
        return None
    if profile := info.get("icc_profile"):
        return profile
    if isinstance(gamma := info.get("gamma"), float) and gamma > 0:  # a PNG's
        chromaticities = info.get("chromaticity")
        return from_values(chromaticities if isinstance(chromaticities, tuple) else None, 1 / gamma)
    return ADOBE_RGB if exif.adobe_rgb else None


def _samples(image: Image.Image, max_side: int | None) -> np.ndarray:
    if image.mode == "F" or image.mode.startswith("I"):
        deep = np.asarray(image)
        grey = flatten(deep)
        if (clear := image.info.get("transparency")) is not None:
            return flatten(np.dstack([grey, np.where(deep == clear, np.uint8(0), np.uint8(255))]))
        return grey
    factor, ground = 2 ** halvings(image.size, max_side), _ground(image)
    if factor == 1:
        return np.asarray(_opaque(image, ground))
    # Strip by strip, so that a large picture is never held twice.
    width, height = (side - side % factor for side in image.size)
    rows = factor * max(1, _STRIP_PIXELS // (width * factor))
    strips = (image.crop((0, top, width, min(top + rows, height))) for top in range(0, height, rows))
    return np.concatenate([np.asarray(_opaque(strip, ground).reduce(factor)) for strip in strips])


def _ground(image: Image.Image) -> int | None:
    """The grey level to put behind it; None if it is opaque."""
    if image.mode == "LAB" or not image.has_transparency_data:
        return None
    size = min(image.width, GROUND_SAMPLE_SIDE), min(image.height, GROUND_SAMPLE_SIDE)
    sample = image.resize(size, Image.Resampling.NEAREST)
    layers = np.asarray(sample.convert("LA" if image.mode == "La" else "RGBA"))
    return ground_for(layers[..., 0] if image.mode == "La" else layers[..., :3], layers[..., -1])


def _opaque(image: Image.Image, ground: int | None) -> Image.Image:
    """The image on that ground, as L, RGB or CMYK."""
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "CMYK" if image.mode == "CMYK" else "RGB"
    if ground is not None:
        layer = image if image.mode == mode + "A" else image.convert(mode + "A")
        flat = Image.new(mode, image.size, (ground,) * len(mode))
        flat.paste(layer, mask=layer)
        return flat
    return image if image.mode == mode else image.convert(mode)
