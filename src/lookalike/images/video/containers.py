"""What a video's container tells without PyAV, in a few small reads: whether it holds a video, and all of it."""

import io
import itertools
import re
import struct
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

from ..boxes import Header, headers
from ..signatures import HEAD_BYTES, identify

_MAX_PARTS = 1_000_000
_TAIL_BYTES = 2**17
_BLANK = bytes(2**13)
_ASF_FILE = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_ASF_AUDIO = uuid.UUID("F8699E40-5B4D-11CF-A8FD-00805F5C442B").bytes_le
_ASF_VIDEO = uuid.UUID("BC19EFC0-5B4D-11CF-A8FD-00805F5C442B").bytes_le


def lacks_video(file: BinaryIO) -> bool:
    """Whether it is plainly a container of something else, such as music. Cover art is no video."""
    head = _read(file, 0, HEAD_BYTES)
    kind = identify(head)
    if kind in ("MP4", "MOV"):
        return head[8:11] in (b"M4A", b"M4B", b"M4P") or _lacks_video_track(file)
    if kind in ("MKV", "WEBM"):
        return set(re.findall(rb"\x86[\x81-\xa0]([AV])_[A-Z]", head)) == {b"A"}
    return kind == "WMV" and _ASF_AUDIO in head and _ASF_VIDEO not in head


def is_cut_off(file: BinaryIO) -> bool:
    """Whether the file ends before its container says that it does."""
    check = _CHECKS.get(identify(_read(file, 0, HEAD_BYTES)) or "")
    try:
        return check is not None and check(file, file.seek(0, io.SEEK_END))
    except (struct.error, IndexError):
        return True


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(count)


def _ends_blank(file: BinaryIO, size: int) -> bool:
    """Whether the file ends in zeros.

    As a download does that was given its full size first. Some demuxers would stop there without a word.
    """
    return _read(file, max(0, size - len(_BLANK)), len(_BLANK)) == _BLANK


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[Header]:
    return headers(partial(_read, file), start, end)


def _bodies(file: BinaryIO, start: int, end: int, kind: bytes, *inner: bytes) -> Iterator[int]:
    """Where the body of each box along a path of kinds starts."""
    for found, _, body, stop in _boxes(file, start, end):
        if found == kind:
            yield from _bodies(file, body, min(stop, end), *inner) if inner else [body]


def _lacks_video_track(file: BinaryIO) -> bool:
    size = file.seek(0, io.SEEK_END)
    for kind, _, body, end in _boxes(file, 0, size):
        if kind == b"moov":
            handlers = _bodies(file, body, min(end, size), b"trak", b"mdia", b"hdlr")
            tracks = {_read(file, start + 8, 4) for start in handlers}
            return end <= size and bool(tracks) and b"vide" not in tracks
    return any(_bodies(file, 0, size, b"meta"))  # still images, of a brand that is not read


def _boxes_are_cut(file: BinaryIO, size: int) -> bool:
    # Only these three count, as cameras append data of their own that are no boxes.
    boxes = [(kind, end) for kind, _, _, end in _boxes(file, 0, size) if kind in (b"moov", b"moof", b"mdat")]
    kinds = [kind for kind, _ in boxes]
    return not {b"moov", b"mdat"} <= set(kinds) or kinds[-1] == b"moof" or boxes[-1][1] > size


def _matroska_is_cut(file: BinaryIO, size: int) -> bool:
    """Whether the last element is incomplete.

    An element is an id, a length and a body. A live recording leaves the outer ones' lengths open.
    """
    if _ends_blank(file, size):
        return True
    start = 0
    for _ in range(_MAX_PARTS):
        header = _read(file, start, 12)
        id_bytes = 9 - header[0].bit_length()
        length_bytes = 9 - header[id_bytes].bit_length()
        open_ended = 2 ** (7 * length_bytes) - 1
        length = int.from_bytes(header[id_bytes : id_bytes + length_bytes]) & open_ended
        start += id_bytes + length_bytes + (0 if length == open_ended else length)
        is_whole_segment = header.startswith(b"\x18\x53\x80\x67") and length != open_ended
        if start >= size or is_whole_segment:
            break
    return start > size


def _avi_is_cut(file: BinaryIO, size: int) -> bool:
    """Whether the last RIFF chunk is incomplete. Past 1 GiB, further ones follow the first."""
    end = 0
    while (header := _read(file, end + end % 2, 8)).startswith(b"RIFF"):
        (length,) = struct.unpack("<I", header[4:])
        if length == 2**32 - 1:  # written to a pipe
            return False
        end += end % 2 + 8 + length
    return end > size


def _asf_is_cut(file: BinaryIO, size: int) -> bool:
    head = _read(file, 0, _TAIL_BYTES)
    return _ASF_FILE in head and struct.unpack_from("<Q", head, head.index(_ASF_FILE) + 40)[0] > size


def _flv_is_cut(file: BinaryIO, size: int) -> bool:
    """Whether the last tag is incomplete. Each states its length at both ends."""
    length = int.from_bytes(_read(file, size - 4, 4))
    return length > size - 4 or int.from_bytes(_read(file, size - 3 - length, 3)) + 11 != length


def _transport_is_cut(file: BinaryIO, size: int) -> bool:
    """Whether the last packet is incomplete. Camcorders put four bytes before each.

    A capture that starts in mid-packet may end so too.
    """
    head = _read(file, 0, 5 * 192)
    lengths = [length for length in (188, 192) if head[length - 188 :: length].startswith(b"GGGGG")]
    return _ends_blank(file, size) or any(size % length for length in lengths)


def _program_is_cut(file: BinaryIO, size: int) -> bool:
    """Whether the packets of the last pack run past the end. A bare stream has no packs, and so no sign."""
    tail = _read(file, max(0, size - _TAIL_BYTES), _TAIL_BYTES)
    end = tail.rfind(b"\0\0\x01\xba")
    packets = re.compile(rb"\0\0\x01[\xbb-\xef](..)", re.DOTALL)
    for count in itertools.count() if end >= 0 else ():
        if not (packet := packets.search(tail, end)):
            return count == 0 or end > len(tail)
        end = packet.end() + int.from_bytes(packet[1])
    return False


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "MP4": _boxes_are_cut,
    "MOV": _boxes_are_cut,
    "MKV": _matroska_is_cut,
    "WEBM": _matroska_is_cut,
    "AVI": _avi_is_cut,
    "WMV": _asf_is_cut,
    "FLV": _flv_is_cut,
    "MTS": _transport_is_cut,
    "MPEG": _program_is_cut,
}
