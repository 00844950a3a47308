"""Decoding a path, bytes, an array or a PIL image, with the decoder for its format."""

import io
import itertools
import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from PIL import Image

from ..errors import UnreadableImage
from ..storage import open_file, read_head, storage_for
from . import pillow
from .depth import flatten
from .frames import Frames, is_repeat
from .limits import (
    MAX_FILE_BYTES,
    MAX_STREAMED_BYTES,
    WORKING_SIDE,
    check_bytes,
    check_pixels,
    check_video_extra,
    cut_off,
    no_video,
    out_of_memory,
)
from .picture import Decoded, Picture, size_of
from .quiet import quietly
from .signatures import GZIP, HEAD_BYTES, STREAMED, VIDEO_DEMUXERS, identify
from .video.containers import lacks_video
from .windows import GivenWindow, Window, parse_window

Source: TypeAlias = str | os.PathLike[str] | bytes | np.ndarray | Image.Image
Content: TypeAlias = bytes | str
"""A file's bytes or, for a format that is streamed, its path."""

# Imported when first needed, as their libraries are slow to load. Pillow reads all the rest, as stills.
_DECODERS = {"DICOM": ".dicom.decoder", "HEIF": ".heif", "JXL": ".jpeg_xl", "RAW": ".raw", "TIFF": ".tiff"}
_DECODERS |= {"NIFTI": ".nifti"} | dict.fromkeys(VIDEO_DEMUXERS, ".video.decoder")
_DECODERS |= dict.fromkeys(["AVIF", "DCX", "FLI", "GIF", "PNG", "WEBP"], ".animation")
_NO_PNG_FILTER = 19, 8
"""`IMWRITE_PNG_FILTER` and its `_NONE`, for which OpenCV 4.11 has no names."""
_EXTENSIONS = {
    "DICOM": "dcm",
    "HEIF": "heic",
    "JPEG": "jpg",
    "JPEG2000": "jp2",
    "NIFTI": "nii",
    "TIFF": "tif",
}


def read_image(
    source: Source, max_side: int | None = None, frame: int | None = None, *, window: GivenWindow = None
) -> np.ndarray:
    """Read a picture as a viewer shows it: upright, in sRGB, with transparency on white.

    Parameters
    ----------
    source : path, bytes, ndarray or PIL image
        A file in any format that Lookalike reads, or its content. An array is height × width, with 3 or 4
        channels last for colour. A PIL image that was loaded or moved to another frame is taken as it is.
    max_side : int, optional
        Reduce the picture until neither side is longer than this. By default it has its full size.
    frame : int, optional
        The page or frame, from 0 in the file's order. By default the one that stands for the file: the
        first, but a HEIF file's primary image, a scan's middle frame and a key frame early in a video.
        A video or animation that fades in has a later one.
    window : str or (centre, width), optional
        For grey DICOM and NIfTI. "lung", "bone", "brain" and "soft tissue" apply to CT alone, and "neutral"
        is how searches see a scan. By default the file's own.

    Returns
    -------
    pixels : ndarray of uint8, shape (height, width, 3)
        Red, green and blue, in a new array.

    Raises
    ------
    UnreadableImage
        If the source holds no picture, is damaged or too large, or has no such frame.

    Examples
    --------
    >>> import io
    >>> from PIL import Image
    >>> from lookalike import read_image
    >>> red, blue = (Image.new("RGB", (60, 40), colour) for colour in ("red", "blue"))
    >>> file = io.BytesIO()
    >>> red.save(file, "GIF", save_all=True, append_images=[blue])
    >>> read_image(file.getvalue(), max_side=30).shape
    (20, 30, 3)
    >>> read_image(file.getvalue(), frame=1)[0, 0].tolist()
    [0, 0, 255]
    """
    try:
        return decode(source, max_side, frame, parse_window(window)).pixels
    except UnreadableImage as error:
        if isinstance(source, str | os.PathLike):
            raise type(error)(f"{os.fspath(source)}: {error}") from error
        raise


def decode(
    source: Source,
    max_side: int | None = WORKING_SIDE,
    frame: int | None = None,
    window: Window | None = None,
) -> Decoded:
    """As `read_image`, with the metadata and the frame's number. Its errors do not repeat the path."""
    if _is_pixels(source):
        with _decoding("image"):
            _check_frame(frame or 0, 1, 1)
            if isinstance(source, np.ndarray):
                return _from_array(source).show(max_side)
            return pillow.from_image(source, max_side).show(max_side)
    data = _content(source)
    kind = _kind(data)
    with _decoding(kind):
        with _open_frames(data, kind, max_side) as frames:
            if frame is None:
                frames.settle_cover()
            number = frames.cover if frame is None else frame
            picture = _read(frames, number, kind, window)
        del data, frames  # their memory can then serve the result
        return picture.show(max_side, number)


def decode_frames(
    data: Content,
    max_side: int | None = WORKING_SIDE,
    *,
    only: Collection[int] | None = None,
    repeats: bool = False,
    window: Window | None = None,
    on_read: Callable[[], None] | None = None,
) -> Iterator[Decoded]:
    """Decode a file's frames one at a time: the cover first, then the others in the file's order.

    Parameters
    ----------
    data : bytes or path
    max_side, window
        As for `decode`. Repeats are judged at this size.
    only : collection of int, optional
        Just these frames, repeats or not. By default all, `MAX_FRAMES` evenly spaced ones, or a video's scenes.
    repeats : bool
        Keep the frames that equal the cover or the last one kept, but for a codec's noise or dither.
    on_read : callable, optional
        Called as a streamed file is read, since much of a video may pass without a frame.

    Yields
    ------
    decoded : Decoded
        What `decode(data, max_side, decoded.frame)` gives.

    Raises
    ------
    UnreadableImage
        Before any frame if the cover is unreadable. If another is, then after all that can be read.
    """
    data = _content(data)
    kind = _kind(data)
    with ExitStack() as stack:
        with _decoding(kind):
            frames = stack.enter_context(_open_frames(data, kind, max_side, on_read))
            frames.settle_cover()
        if only is None:
            numbers: Iterable[int] = itertools.chain([frames.cover], _others(frames, kind))
        else:
            numbers = sorted(set(only), key=lambda number: (number != frames.cover, number))
        skipping = only is None and not repeats and frames.count > 1
        kept: list[np.ndarray] = []  # the cover, and the latest after it
        failure = None
        for number in numbers:
            try:
                with _decoding(kind):
                    decoded = _read(frames, number, kind, window).show(max_side, number)
            except UnreadableImage as error:
                if number == frames.cover:
                    raise
                failure = failure or f"frame {number} cannot be read: {error}"
                if frames.reach is not None and number > 0:  # the rest build on it
                    break
                continue
            if skipping:
                if any(is_repeat(decoded.pixels, earlier, frames.lossy) for earlier in kept):
                    continue
                kept[1:] = [decoded.pixels.copy()]  # the caller may draw on its own
            yield decoded
        if frames.cut_off and only is None:
            failure = failure or f"frame {frames.count} cannot be read: {cut_off(kind)}"
        if failure:
            raise UnreadableImage(failure)


def decode_at(path: str, max_side: int, times: Iterable[float]) -> Generator[Decoded, None, None]:
    """The frame that a video shows at each of these seconds, until one lies past its end."""
    kind, decoded = _kind(path), None
    with ExitStack() as stack:
        with _decoding(kind):
            frames = stack.enter_context(_open_frames(path, kind, max_side))
        for time in times:
            if not frames.number_at or (number := frames.number_at(time)) is None:
                return
            if not decoded or decoded.frame != number:
                with _decoding(kind):
                    decoded = _read(frames, number, kind, None).show(max_side, number)
            yield decoded


def file_bytes(source: object) -> bytes:
    """A picture as a file's content. Pixels become a PNG of what `read_image` gives."""
    if _is_pixels(source):
        import cv2  # Its PNG encoder is several times as fast as Pillow's.

        pixels = cv2.cvtColor(decode(source, None).pixels, cv2.COLOR_RGB2BGR)
        # Compressing a small picture would take longer than describing it.
        plain = (
            [cv2.IMWRITE_PNG_COMPRESSION, 0, *_NO_PNG_FILTER] if pixels.size <= 3 * WORKING_SIDE**2 else []
        )
        return cv2.imencode(".png", pixels, plain)[1].tobytes()
    data = _content(source, whole=True)
    assert isinstance(data, bytes)
    return data


def extension_of(data: bytes) -> str:
    """The usual one for this content's format, without the dot."""
    kind = _kind(data)
    return "nii.gz" if data.startswith(GZIP) else _EXTENSIONS.get(kind, kind.lower())


def detached(source: object) -> Source:
    """The same picture, safe to decode later: a generator may go on to close its file, or reuse its array or image."""
    if _is_pixels(source):
        with _decoding("image"):
            return source.copy()
    return source if isinstance(source, str | os.PathLike) else _content(source)


def _others(frames: Frames, kind: str) -> Iterator[int]:
    """Choosing a video's frames decodes it, and so can fail."""
    numbers = iter(frames.others())
    while True:
        with _decoding(kind):
            number = next(numbers, None)
        if number is None:
            return
        yield number


@contextmanager
def _decoding(kind: str) -> Iterator[None]:
    """Keep the libraries quiet, and turn whatever they raise into a reason."""
    try:
        with quietly():
            yield
    except UnreadableImage:
        raise
    except MemoryError as error:
        raise out_of_memory() from error
    except Exception as error:  # decoders raise every kind; their words may quote the file, so are left out
        if isinstance(error, EOFError) or "truncated" in str(error).lower():
            raise cut_off(kind) from error
        raise UnreadableImage(
            f"the {kind} file is damaged, cut off, or of a kind that cannot be read; copy or save it again"
        ) from error


@contextmanager
def _open_frames(
    data: Content, kind: str, max_side: int | None, on_read: Callable[[], None] | None = None
) -> Iterator[Frames]:
    with ExitStack() as stack:
        given: Any = data
        if kind in STREAMED:
            file = open_file(data, on_read) if isinstance(data, str) else io.BytesIO(data)
            given = stack.enter_context(file)
        if kind in VIDEO_DEMUXERS:
            if lacks_video(given):
                raise no_video()
            check_video_extra()
        if kind in _DECODERS:
            yield stack.enter_context(
                import_module(_DECODERS[kind], __package__).open_frames(given, kind, max_side)
            )
        else:
            yield Frames(lambda _: pillow.read(given, kind, max_side))


def _read(frames: Frames, number: int, kind: str, window: Window | None) -> Picture:
    _check_frame(number, frames.count, frames.readable)
    number = int(number)
    picture = frames.read_through(number, window) if window and frames.read_through else frames.read(number)
    count = {"frames": frames.count} if frames.count > 1 else {}
    picture.metadata = {"format": kind, **picture.metadata, **count}
    return picture


def _check_frame(number: int, count: int, readable: int) -> None:
    if not isinstance(number, int | np.integer) or not 0 <= number < count:
        choice = "it has only frame 0" if count == 1 else f"give a number from 0 to {count - 1}"
        raise UnreadableImage(f"there is no frame {number!s}; {choice}")
    if number >= readable:
        raise UnreadableImage(f"too long: only its first {readable:,} frames are read; save it in parts")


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


def _is_pixels(source: object) -> TypeGuard[np.ndarray | Image.Image]:
    return isinstance(source, np.ndarray) or (isinstance(source, Image.Image) and not _only_opened(source))


def _only_opened(image: Image.Image) -> bool:
    """Whether its file is all there is to it. It is then read as that file, and stays unloaded."""
    waiting = getattr(image, "tile", None) and getattr(image, "fp", None)
    return bool(waiting) and image.tell() == 0 and not getattr(image, "decoderconfig", None)


def _content(source: object, whole: bool = False) -> Content:
    """With `whole`, a video or volume is read into memory too."""
    if isinstance(source, io.IOBase):
        with _decoding("image"):
            source = source.read()
    if isinstance(source, bytes | bytearray | memoryview):
        check_bytes(len(source))
        return bytes(source)
    if isinstance(source, Image.Image):
        stream = source.fp  # type: ignore[attr-defined]
        with _decoding("image"):
            stream.seek(0)  # Pillow seeks for itself before it loads
            return stream.read()
    if not isinstance(source, str | os.PathLike):
        raise UnreadableImage(
            f"{type(source).__name__} is not a picture; give a path, bytes, an array or a PIL image"
        )
    path = os.fsdecode(source)
    storage = storage_for(path)
    try:
        with storage.open(path) as file:
            head = file.read(HEAD_BYTES)
            streamed = _kind(head) in STREAMED and not whole
            check_bytes(storage.fstat(file).size, MAX_STREAMED_BYTES if streamed else MAX_FILE_BYTES)
            if not file.seekable():
                return head + file.read()
            if streamed:
                return path
            file.seek(0)
            return file.read()
    except MemoryError as error:
        raise out_of_memory() from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise UnreadableImage(f"{cause.lower()}; give the path of a readable image file") from error


def _kind(data: Content) -> str:
    if isinstance(data, str):
        with _decoding("image"):
            data, _ = read_head(data, HEAD_BYTES)
    if not data:
        raise UnreadableImage("the file is empty; copy it again")
    kind = identify(data)
    if kind is None:
        raise UnreadableImage("not an image in a known format; use JPEG, PNG, TIFF, HEIC, DICOM or the like")
    return kind
