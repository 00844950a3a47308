"""The parts of a HEIF or AVIF file: its boxes, and the items that they describe."""

import io
import re
from collections import defaultdict

from ..boxes import boxes, find, headers_in
from .annotations import xmp_parts
from .common import CLIP, Parts, Span, gaps, leftover, profile, unknown
from .tiff import exif_parts

_STRUCTURE = {b"hdlr", b"dinf", b"pitm", b"iloc", b"iinf", b"iref", b"idat"}
_CODING_PROPERTIES = {
    b"hvcC",
    b"av1C",
    b"ispe",
    b"pixi",
    b"irot",
    b"imir",
    b"clap",
    b"auxC",
    b"colr",
    b"pasp",
}
_ALPHA = re.compile(rb"auxiliary:alpha|hevc:2015:auxid:1\0")


def heif_parts(data: bytes) -> Parts:
    spans: list[Span] = []
    for kind, start, body, end in headers_in(data):
        if end > len(data):
            break
        # What the items leave of these is told at the end.
        spans.append((start, body if kind in (b"mdat", b"free", b"skip") else end))
        if kind == b"meta":
            yield from _meta_parts(data, memoryview(data)[body + 4 : end], spans)
        elif kind == b"moov":
            yield CLIP, data
        elif kind not in (b"ftyp", b"mdat", b"free", b"skip"):
            yield from unknown(kind, data[body:end])
    yield from gaps(data, spans)


def _meta_parts(data: bytes, meta: memoryview, spans: list[Span]) -> Parts:
    for kind, body, _ in boxes(meta):
        if kind == b"iprp":
            yield from _property_parts(body)
        elif kind not in _STRUCTURE:
            yield from leftover(body) if kind == b"free" else unknown(kind, body)
    inline, inline_spans = find(meta, b"idat"), list[Span]()
    picture, extents = _picture_items(meta), _extents(find(meta, b"iloc"))
    for item, kind in _item_kinds(find(meta, b"iinf")).items():
        is_inline, pieces = extents.get(item, (False, []))
        source = inline if is_inline else data
        pieces = [(start, end if end > start else len(source)) for start, end in pieces]
        (inline_spans if is_inline else spans).extend(pieces)
        if item in picture:
            continue
        content = b"".join(source[start:end] for start, end in pieces)
        if kind.startswith(b"Exif"):
            yield from exif_parts(content[4 + int.from_bytes(content[:4]) :])
        elif kind.startswith(b"mime") and b"application/rdf+xml" in kind:
            yield from xmp_parts(content)
        elif kind[:4] in (b"hvc1", b"av01", b"grid", b"jpeg", b"tmap"):
            yield "a second picture, such as a depth or gain map", content
        else:
            yield from unknown(kind, content)
    yield from gaps(inline, inline_spans)


def _property_parts(properties: memoryview) -> Parts:
    for kind, body, _ in boxes(properties):
        if kind not in (b"ipco", b"ipma"):
            yield from unknown(kind, body)
    for kind, body, _ in boxes(find(properties, b"ipco")):
        if kind == b"colr" and body[:4] != b"nclx":
            yield from profile(body[4:])
        elif kind not in _CODING_PROPERTIES:
            yield from unknown(kind, body)


def _item_kinds(table: memoryview) -> dict[int, bytes]:
    """By item, its type and whatever follows that, such as its name and media type."""
    kinds = {}
    for _, body, _ in boxes(table[8 if table[0] else 6 :]):
        end = 8 if body[0] > 2 else 6
        kinds[int.from_bytes(body[4:end])] = bytes(body[end + 2 :])
    return kinds


def _picture_items(meta: memoryview) -> set[int]:
    """The primary image with its tiles, its thumbnails and, if that is its only auxiliary image, its alpha."""
    references, below = find(meta, b"iref"), defaultdict[int, list[int]](list)
    width = 4 if references and references[0] else 2
    auxiliaries = [body for kind, body, _ in boxes(find(meta, b"iprp", b"ipco")) if kind == b"auxC"]
    only_alpha = all(_ALPHA.search(body) for body in auxiliaries)
    for kind, body, _ in boxes(references[4:]):
        source = int.from_bytes(body[:width])
        for target in (int.from_bytes(body[at : at + width]) for at in range(width + 2, len(body), width)):
            if kind == b"dimg":
                below[source].append(target)
            elif kind == b"thmb" or (kind == b"auxl" and only_alpha):
                below[target].append(source)
    found, ahead = set[int](), [int.from_bytes(find(meta, b"pitm")[4:])]
    while ahead:
        found.add(item := ahead.pop())
        ahead += below.pop(item, [])
    return found


def _extents(table: memoryview) -> dict[int, tuple[bool, list[Span]]]:
    """By item, whether it lies in the box `idat` and not in the file at large, and where."""
    stream, version = io.BytesIO(table[6:]), table[0]

    def number(size: int) -> int:
        if len(digits := stream.read(size)) < size:
            raise ValueError("the table is cut off")
        return int.from_bytes(digits)

    (offset_size, length_size), (base_size, index_size) = divmod(table[4], 16), divmod(table[5], 16)
    extents, id_size = {}, 4 if version == 2 else 2
    for _ in range(number(id_size)):
        item, method, _, base = number(id_size), number(2 if version else 0), number(2), number(base_size)
        pieces = []
        for _ in range(number(2)):
            number(index_size if version else 0)
            start = base + number(offset_size)
            pieces.append((start, start + number(length_size)))
        extents[item] = method & 15 == 1, pieces
    return extents
