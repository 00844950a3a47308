"""The structure of a JPEG stream, and whether one that lacks its end marker is whole."""

import random
import re
from collections.abc import Callable, Iterator

FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB, 0xF7}
SCAN = 0xDA
_PROGRESSIVE = 0xC2, 0xCA
_END = b"\xff\xd9"
_PADDING = bytes(3)
_MARKER = re.compile(rb"\xff[^\0\x01\xd0-\xd8\xff]")  # not stuffing, padding or a restart


def spans(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each marker, with where its segment starts and ends. The end marker is the last."""
    at = 2
    while match := _MARKER.search(data, at):
        at = match.end() + (0 if match[0] == _END else int.from_bytes(data[match.end() : match.end() + 2]))
        yield match[0][1], match.start(), at
        if match[0] == _END:
            return


def segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker with its content, up to the end marker."""
    return ((marker, data[start + 4 : end]) for marker, start, end in spans(data) if marker != _END[1])


def ends_in_zeros(data: bytes) -> bool:
    """Whether zeros follow the last scan in place of the end marker, as after a copy that was broken off."""
    return data.endswith(_PADDING) and data.find(bytes([0xFF, SCAN]), max(0, data.rfind(_END))) >= 0


def with_end_marker(data: bytes, digest: Callable[[bytes], object]) -> bytes | None:
    """The stream with its end marker, if nothing else is missing. `digest` sums up what a stream decodes to.

    libjpeg makes up whatever is missing, without a word. But a whole picture is the same whatever follows it.
    """
    body = data.removesuffix(b"\xff")
    if data.endswith(_PADDING):
        body = data.rstrip(b"\0")
        if body.endswith(b"\xff"):  # in a scan, a zero always follows
            body += b"\0"
    if not _has_every_scan(body):
        return None
    noise = random.Random(0).randbytes(512).replace(b"\xff", b"")
    continued = body + noise + b"".join(bytes([0xFF, restart]) + noise for restart in range(0xD0, 0xD8))
    return body + _END if digest(body + _END) == digest(continued + _END) else None


def _has_every_scan(data: bytes) -> bool:
    """Whether a scan has begun for the last bit of each coefficient of each component."""
    missing: dict[int, set[int]] = {}
    progressive = False
    for marker, content in segments(data):
        if marker in FRAME_MARKERS:
            missing = {component: set(range(64)) for component in content[6::3]}
            progressive = marker in _PROGRESSIVE
        elif marker == SCAN and content and len(content) == 2 * content[0] + 4:
            first, last, bits = content[-3:] if progressive else (0, 63, 0)
            if bits & 0x0F == 0:
                for component in content[1:-3:2]:
                    missing.get(component, set()).difference_update(range(first, last + 1))
    return bool(missing) and not any(missing.values())
