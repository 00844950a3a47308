"""The parts of XMP, IPTC and Photoshop's resources, in whichever container they lie."""

import re
import struct

from ..annotations import iptc_datasets, iptc_text
from ..xmp import DC, EXIF, LIGHTROOM, PHOTOSHOP, RDF, TIFF, XMP, read_packet
from .common import CAPTION, KEYWORDS, OTHER, PLACE, RATING, Parts, leftover, profile, resolution, unknown

_XMP_WORDS = {
    DC + "subject": KEYWORDS,
    LIGHTROOM + "hierarchicalSubject": KEYWORDS,
    DC + "description": CAPTION,
    DC + "title": CAPTION,
    TIFF + "ImageDescription": CAPTION,
    XMP + "Rating": RATING,
}
_XMP_BOOKKEEPING = {
    namespace + name
    for namespace, names in {
        RDF: "about",
        DC: "format",
        XMP: "CreatorTool ModifyDate MetadataDate",
        PHOTOSHOP: "ColorMode ICCProfile LegacyIPTCDigest",
        EXIF: "PixelXDimension PixelYDimension ColorSpace ExifVersion NativeDigest",
        TIFF: "ImageWidth ImageLength BitsPerSample Compression PhotometricInterpretation SamplesPerPixel "
        "PlanarConfiguration YCbCrSubSampling YCbCrPositioning ResolutionUnit Software NativeDigest",
        "{http://ns.adobe.com/xap/1.0/mm/}": "DocumentID InstanceID OriginalDocumentID DerivedFrom History",
        "{http://ns.adobe.com/xmp/note/}": "HasExtendedXMP",
    }.items()
    for name in names.split()
}
_XMP_DEFAULTS = {TIFF + "Orientation": "[01]"} | dict.fromkeys(
    [TIFF + "XResolution", TIFF + "YResolution"], r"(72|96)(0*)(/1\2)?"
)
_XMP_WRAPPING = re.compile(rb"<\?(xpacket|xml) [^>]*\?>|<[\w:]+/>|\xef\xbb\xbf")

_IPTC_WORDS = {(2, 5): CAPTION, (2, 25): KEYWORDS, (2, 120): CAPTION}
_IPTC_BOOKKEEPING = {(1, 0), (1, 90), (2, 0)}  # versions, and the character set

_RESOLUTION, _IPTC, _PROFILE, _SLICES, _XMP = 1005, 1028, 1039, 1050, 1060
_PHOTOSHOP_BOOKKEEPING = {
    *(1010, 1011, 1012, 1013, 1014, 1015, 1016, 1062, 1071, 1082, 1083, 10000),  # how it was last printed
    *(1024, 1026, 1037, 1044, 1049, 1069, 1072),  # the state of layers that are gone
    *(1030, 1033, 1036, 1041, 1057, 1061),  # JPEG quality, thumbnails, versions and a checksum
}
_PHOTOSHOP_DEFAULTS = {
    1032: re.compile(rb".{12}\0{4}", re.DOTALL),  # no guides
    1034: re.compile(rb"\0*"),  # not marked as copyrighted
    1054: re.compile(rb"\0*"),  # no links
    1064: re.compile(rb".{4}\x3f\xf0\0{6}", re.DOTALL),  # square pixels
}


def xmp_parts(data: bytes) -> Parts:
    packet = read_packet(data)
    yield from leftover(_XMP_WRAPPING.sub(b"", data[: packet.start] + data[packet.end :]))
    for name, values, fields in packet.properties:
        if label := _XMP_WORDS.get(name):
            yield from ((label, text) for _, text in fields)
        elif name in _XMP_DEFAULTS and re.fullmatch(_XMP_DEFAULTS[name], "".join(values).strip()):
            continue
        elif name not in _XMP_BOOKKEEPING and any(text.strip() for _, text in fields):
            yield PLACE if name.startswith(EXIF + "GPS") else OTHER, f"{name} {fields}"


def iptc_parts(data: bytes) -> Parts:
    end = 0
    for record, number, value, after in iptc_datasets(data):
        end = after
        if label := _IPTC_WORDS.get((record, number)):
            yield label, iptc_text(value)
        elif (record, number) not in _IPTC_BOOKKEEPING:
            yield OTHER, (record, number, value)
    yield from leftover(data[end:])


def photoshop_parts(data: bytes) -> Parts:
    at = 0
    while data.startswith(b"8BIM", at):
        number, name_length = struct.unpack_from(">HB", data, at + 4)
        start = at + 6 + (name_length + 2) // 2 * 2 + 4
        body = data[start : start + int.from_bytes(data[start - 4 : start])]
        at = start + len(body) + len(body) % 2
        if number == _IPTC:
            yield from iptc_parts(body)
        elif number == _XMP:
            yield from xmp_parts(body)
        elif number == _PROFILE:
            yield from profile(body)
        elif number == _RESOLUTION:
            across, down = struct.unpack(">I4xI4x", body)
            yield from resolution(across / 2**16, down / 2**16, 1)
        elif 2000 <= number <= 2999:
            yield "a clipping path", (number, body)
        elif not _is_bookkeeping(number, body):
            yield from unknown(number, body)
    yield from leftover(data[at:])


def _is_bookkeeping(number: int, body: bytes) -> bool:
    if number == _SLICES:  # Their count follows a name. One slice is the whole picture.
        return body.startswith(b"\0\0\0\1", 24 + 2 * int.from_bytes(body[20:24]))
    return number in _PHOTOSHOP_BOOKKEEPING or bool(
        number in _PHOTOSHOP_DEFAULTS and _PHOTOSHOP_DEFAULTS[number].fullmatch(body)
    )
