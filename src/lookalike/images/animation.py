"""GIF, APNG, WebP, AVIF, FLI and DCX: the formats in which Pillow finds frames."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from . import pillow
from .frames import Frames
from .limits import check_pixels, frames_in_reach
from .picture import Picture


@contextmanager
def open_frames(data: bytes, kind: str, max_side: int | None) -> Iterator[Frames]:
    image = pillow.within_our_limit(lambda: pillow.open_image(data, kind))

    def seek_and_read(number: int) -> Picture:
        image.seek(number)
        return pillow.from_file(image, data, max_side)

    def read(number: int) -> Picture:
        nonlocal image
        try:
            return seek_and_read(number)
        except Image.DecompressionBombError:
            with pillow.our_limit():  # from the start, as Pillow stopped in the middle of a frame
                image = pillow.open_image(data, kind)
                return seek_and_read(number)

    try:
        check_pixels(*image.size)
        if kind == "GIF":
            count, canvas = _measure_gif(data)
        else:
            count, canvas = getattr(image, "n_frames", 1), image.size
        if kind == "DCX":  # a fax's pages stand alone
            yield Frames(read, count)
        else:
            yield Frames(read, max(1, count), may_fade_in=True, reach=frames_in_reach(*canvas), lossy=True)
    finally:
        image.close()


def _measure_gif(data: bytes) -> tuple[int, tuple[int, int]]:
    """The number of frames, and the canvas that holds them all. Pillow's count is slow, and fails on damage."""
    width, height, flags = struct.unpack_from("<HHB", data, 6)
    count, at = 0, 13 + _palette_bytes(flags)
    try:
        while (block := data[at]) != ord(";"):
            if block == ord(","):
                count += 1
                left, top, across, down, flags = struct.unpack_from("<4HB", data, at + 1)
                width, height = max(width, left + across), max(height, top + down)
                at += 11 + _palette_bytes(flags)
            elif block == ord("!"):
                at += 2
            else:  # a stray byte
                at += 1
                continue
            while length := data[at]:
                at += length + 1
            at += 1
    except (IndexError, struct.error):
        pass  # it is cut off, which reading the last frame will show
    return count, (width, height)


def _palette_bytes(flags: int) -> int:
    return 6 << (flags & 7) if flags & 0x80 else 0
