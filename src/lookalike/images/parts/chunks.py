"""The parts of PNG, WebP and GIF files, each of which is a row of chunks."""

import re
import struct
import zlib

from ..annotations import iptc_text
from ..xmp import MAX_BYTES
from .annotations import iptc_parts, photoshop_parts, xmp_parts
from .common import CAPTION, OTHER, PROFILE, Parts, leftover, profile, resolution, unknown
from .tiff import exif_parts

_PNG_PICTURE = {b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"acTL", b"fcTL", b"fdAT"}
_PNG_BOOKKEEPING = {
    b"IEND": b"",
    b"sRGB": b".",
    b"tIME": b".{7}",
    b"bKGD": b".{1,6}",
    b"iDOT": b".{28}",  # where Apple's decoders may work side by side
    b"sBIT": b"\x08+",
    b"orNT": b"\x01",
    b"gAMA": b"\0\0\xb1[\x8e-\x90]",  # This and the next are sRGB's.
    b"cICP": b"\x01\x0d\0\x01",
}
_SRGB_CHROMATICITIES = (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
_PNG_BOOKKEEPING_TEXT = re.compile("Software|date:(create|modify|timestamp)")
_RAW_PROFILES = {
    "exif": exif_parts,
    "APP1": exif_parts,
    "xmp": xmp_parts,
    "iptc": lambda data: photoshop_parts(data) if data.startswith(b"8BIM") else iptc_parts(data),
    "8bim": photoshop_parts,
    "icc": profile,
}
_WEBP_NESTED = {b"EXIF": exif_parts, b"XMP ": xmp_parts, b"ICCP": profile}
_WEBP_PICTURE = {b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM"}
_GIF_BOOKKEEPING = re.compile(rb"(NETSCAPE2\.0|ANIMEXTS1\.0)\x01..|ImageMagickgamma=0\.4545\d*", re.DOTALL)


def png_parts(data: bytes) -> Parts:
    at, kind = 8, b""
    while kind != b"IEND" and at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        start, at = at + 8, at + 12 + length
        if kind not in _PNG_PICTURE:
            yield from _png_chunk_parts(kind, data[start : start + length])
    yield from leftover(data[at:])


def _png_chunk_parts(kind: bytes, body: bytes) -> Parts:
    name, _, rest = body.partition(b"\0")
    if kind == b"tEXt":
        yield from _png_text_parts(name, rest)
    elif kind == b"zTXt":
        yield from _png_text_parts(name, _inflated(rest[1:]))
    elif kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[2]  # after its language, and its name in that
        yield from _png_text_parts(name, _inflated(text) if rest[0] else text)
    elif kind == b"iCCP":
        yield from profile(_inflated(rest[1:]))
    elif kind == b"eXIf":
        yield from exif_parts(body)
    elif kind == b"pHYs":
        across, down, unit = struct.unpack(">IIB", body)
        yield from resolution(across, down, 0.0254 if unit else None)
    elif kind == b"cHRM":
        pairs = zip(struct.unpack(">8I", body), _SRGB_CHROMATICITIES, strict=True)
        if any(abs(own - usual) > 10 for own, usual in pairs):
            yield PROFILE, body
    elif kind not in _PNG_BOOKKEEPING or not re.fullmatch(_PNG_BOOKKEEPING[kind], body, re.DOTALL):
        yield from [(PROFILE, body)] if kind in (b"gAMA", b"cICP") else unknown(kind, body)


def _png_text_parts(keyword: bytes, text: bytes) -> Parts:
    name = keyword.decode("latin-1")
    if name == "XML:com.adobe.xmp":
        yield from xmp_parts(text)
    elif name.startswith("Raw profile type ") and (walk := _RAW_PROFILES.get(name.split()[-1])):
        yield from walk(bytes.fromhex(text.split(maxsplit=2)[2].decode()))
    elif name.lower() in ("comment", "description", "title"):
        yield CAPTION, iptc_text(text)
    elif not _PNG_BOOKKEEPING_TEXT.fullmatch(name):
        yield OTHER, f"{name} {iptc_text(text)}"


def _inflated(data: bytes) -> bytes:
    stream = zlib.decompressobj()
    text = stream.decompress(data, MAX_BYTES)
    if not stream.eof or stream.unused_data:
        raise ValueError("a chunk that is too long, or holds more than its text")
    return text


def webp_parts(data: bytes) -> Parts:
    end = 8 + int.from_bytes(data[4:8], "little")
    yield from _riff_parts(data[12:end])
    yield from leftover(data[end:])


def _riff_parts(data: bytes) -> Parts:
    at = 0
    while at + 8 <= len(data):
        kind, length = struct.unpack_from("<4sI", data, at)
        body, at = data[at + 8 : at + 8 + length], at + 8 + length + length % 2
        if kind == b"ANMF":
            yield from _riff_parts(body[16:])
        elif kind in _WEBP_NESTED:
            yield from _WEBP_NESTED[kind](body)
        elif kind not in _WEBP_PICTURE:
            yield from unknown(kind, body)
    yield from leftover(data[at:])


def gif_parts(data: bytes) -> Parts:
    def past_palette(at: int, flags: int) -> int:
        return at + (3 << (flags & 7) + 1 if flags & 0x80 else 0)

    def blocks(at: int) -> tuple[bytes, int]:
        pieces = []
        while length := data[at]:
            pieces.append(data[at + 1 : at + 1 + length])
            at += 1 + length
        return b"".join(pieces), at + 1

    at = past_palette(13, data[10])
    while data[at : at + 1] in (b",", b"!"):
        if data.startswith(b",", at):  # a frame
            at = blocks(past_palette(at + 10, data[at + 9]) + 1)[1]
            continue
        kind, (body, at) = data[at + 1], blocks(at + 2)
        if kind == 0xFE:
            yield CAPTION, iptc_text(body)
        elif not (kind == 0xF9 and len(body) == 4) and not _GIF_BOOKKEEPING.fullmatch(
            body
        ):  # a frame's timing
            yield from unknown(kind, body)
    yield from leftover(data[at:].removeprefix(b";"))
