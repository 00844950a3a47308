"""From any source to the decoder that its content calls for."""

import os
from importlib import import_module
from typing import TypeAlias

import numpy as np
from PIL import Image

from ..errors import UnreadableImage
from . import pillow
from .depth import flatten
from .limits import WORKING_SIDE, check_bytes, check_pixels, cut_off
from .picture import Decoded, Picture, size_of
from .quiet import quietly
from .signatures import HEAD_BYTES, identify

Source: TypeAlias = str | os.PathLike[str] | bytes | np.ndarray | Image.Image

# Imported when first needed, as their libraries are slow to load. Pillow reads all the rest.
_DECODERS = {"DICOM": ".dicom", "HEIF": ".heif", "RAW": ".raw", "TIFF": ".tiff"}


def decode(source: Source, max_side: int | None = WORKING_SIDE) -> Decoded:
    """The picture as a viewer shows it, at most `max_side` a side (None: full size), and its metadata.

    Raises UnreadableImage with a reason that does not repeat the path.
    """
    kind = "image"
    try:
        with quietly():
            if isinstance(source, np.ndarray):
                return _from_array(source).show(max_side)
            if isinstance(source, Image.Image) and not _only_opened(source):
                return pillow.from_image(source, max_side).show(max_side)
            data = _content(source)
            kind = _kind(data)
            picture = _from_bytes(data, kind, max_side)
            del data  # its memory can then serve the result
            picture.metadata.setdefault("format", kind)
            return picture.show(max_side)
    except UnreadableImage:
        raise
    except MemoryError as error:
        raise UnreadableImage("not enough memory to decode it; save a smaller copy") from error
    except Exception as error:  # decoders raise every kind; their words may quote the file, so are left out
        if isinstance(error, EOFError) or "truncated" in str(error).lower():
            raise cut_off(kind) from error
        raise UnreadableImage(
            f"the {kind} file is damaged, cut off, or of a kind that cannot be read; copy or save it again"
        ) from error


def read_image(source: Source, max_side: int | None = None) -> np.ndarray:
    """A path, bytes, array or PIL image as upright uint8 RGB as a viewer shows it; by default at full size."""
    try:
        return decode(source, max_side).pixels
    except UnreadableImage as error:
        if isinstance(source, str | os.PathLike):
            raise UnreadableImage(f"{os.fspath(source)}: {error}") from error
        raise


def _from_bytes(data: bytes, kind: str, max_side: int | None) -> Picture:
    if kind in _DECODERS:
        return import_module(_DECODERS[kind], __package__).read(data, max_side)
    return pillow.read(data, kind, max_side)


def _from_array(array: np.ndarray) -> Picture:
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not (shaped and array.size and array.dtype.kind in "buif"):
        raise UnreadableImage(
            f"an array of {array.dtype} with shape {array.shape} is not a picture; "
            "give numbers as height × width, with 3 or 4 channels last for colour"
        )
    check_pixels(*size_of(array))
    samples = flatten(np.asarray(array)).view()
    samples.flags.writeable = False  # so that the result is a copy, never the caller's own array
    return Picture(samples, size_of(array))


def _only_opened(image: Image.Image) -> bool:
    """Whether its file is all there is to it. It is then read as that file, and stays unloaded."""
    waiting = getattr(image, "tile", None) and getattr(image, "fp", None)
    return bool(waiting) and image.tell() == 0 and not getattr(image, "decoderconfig", None)


def _content(source: object) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        check_bytes(len(source))
        return bytes(source)
    if isinstance(source, Image.Image):
        stream = source.fp  # type: ignore[attr-defined]
        stream.seek(0)  # Pillow seeks for itself before it loads
        return stream.read()
    if not isinstance(source, str | os.PathLike):
        raise UnreadableImage(
            f"{type(source).__name__} is not a picture; give a path, bytes, an array or a PIL image"
        )
    try:
        with open(source, "rb", buffering=0) as file:
            head = file.read(HEAD_BYTES)
            _kind(head)  # a video is refused unread
            check_bytes(os.fstat(file.fileno()).st_size)
            if not file.seekable():
                return head + file.read()
            file.seek(0)
            return file.read()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise UnreadableImage(f"{cause.lower()}; give the path of a readable image file") from error


def _kind(data: bytes) -> str:
    if not data:
        raise UnreadableImage("the file is empty; copy it again")
    kind = identify(data)
    if kind is None:
        raise UnreadableImage("not an image in a known format; use JPEG, PNG, TIFF, HEIC, DICOM or the like")
    if kind == "JXL":
        raise UnreadableImage("JPEG XL is not supported; convert it to JPEG or PNG")
    return kind
