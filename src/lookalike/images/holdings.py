"""What a file holds besides the picture that it shows, so that no file is given up for one that holds less.

Holdings map a hash of each item to plain words for its kind. Whatever is not known to be mere bookkeeping
counts, and what cannot be understood equals only itself.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import xxhash
from PIL import ExifTags, Image, ImageSequence, IptcImagePlugin

from .identity import dicom_header, exif_tags, header_of
from .metadata import Metadata
from .quiet import quietly

Holdings = dict[str, str]
_Items = Iterator[tuple[str, object]]

CAMERA, SENSOR, DICOM, DEPTH, TRANSPARENCY = (
    "camera data",
    "sensor data",
    "DICOM data",
    "extra bit depth",
    "transparency",
)
_KEYWORDS, _CAPTION, _RATING, _PLACE, _OTHER = (
    "keywords",
    "a caption",
    "a rating",
    "a GPS position",
    "other metadata",
)
_UNDERSTOOD = {"JPEG", "PNG", "WEBP", "GIF", "TIFF", "HEIF", "AVIF", "BMP", "DIB", "PPM", "QOI", "TGA", "PCX"}
_MIN_TRAILER = 64

_TAGS = ExifTags.Base
_WORDS: dict[int, str] = {
    _TAGS.XPKeywords: _KEYWORDS,
    _TAGS.Rating: _RATING,
    **dict.fromkeys(
        [_TAGS.ImageDescription, _TAGS.UserComment, _TAGS.XPTitle, _TAGS.XPComment, _TAGS.XPSubject], _CAPTION
    ),
    **dict.fromkeys([_TAGS.Make, _TAGS.Model], CAMERA),
    **dict.fromkeys([_TAGS.Artist, _TAGS.DocumentName, _TAGS.PageName], _OTHER),
}
_BOOKKEEPING_TAGS = {
    *range(254, 348),  # how a TIFF is laid out, and when and by what it was written
    *range(512, 533),  # how its JPEG data are
    *(_TAGS.XMLPacket, _TAGS.InterColorProfile, _TAGS.ExifOffset, _TAGS.ExifInteroperabilityOffset),
    *(_TAGS.ExifVersion, _TAGS.FlashPixVersion, _TAGS.ComponentsConfiguration, _TAGS.CompressedBitsPerPixel),
    *(
        _TAGS.ColorSpace,
        _TAGS.ExifImageWidth,
        _TAGS.ExifImageHeight,
        _TAGS.RatingPercent,
        0xEA1C,
        0xEA1D,
    ),  # padding
    *range(_TAGS.OffsetTime, _TAGS.OffsetTimeDigitized + 1),  # The capture time is compared as an instant.
    *range(_TAGS.SubsecTime, _TAGS.SubsecTimeDigitized + 1),
    *(_TAGS.DateTimeOriginal, _TAGS.DateTimeDigitized),
}
_XMP_WORDS = {
    "subject": _KEYWORDS,
    "hierarchicalSubject": _KEYWORDS,
    "description": _CAPTION,
    "title": _CAPTION,
    "Rating": _RATING,
}
_XMP_BOOKKEEPING = re.compile(
    r"\{http://ns\.adobe\.com/(xap/1\.0/mm/|tiff/1\.0/|xmp/note/)\}|\}(about|format|CreatorTool|ModifyDate|MetadataDate"
    r"|ColorMode|ICCProfile|LegacyIPTCDigest|Pixel[XY]Dimension|ColorSpace|ExifVersion|NativeDigest)$"
)
_XMP_PACKET = re.compile(rb"<((?:\w{1,16}:)?RDF)[\s>].*?</\1\s*>", re.DOTALL)
_ENCODERS = re.compile(
    r'CREATOR: gd-jpeg|Lavc\d|Created with GIMP|File written by Adobe|\{"shape": \[[\d, ]+\]\}$'
)
_PNG_BOOKKEEPING = re.compile(r"Software$|date:|XML:com\.adobe\.xmp$|Raw profile type (exif|icc)$")


def read_holdings(data: bytes, metadata: Metadata) -> Holdings:
    """`metadata` is what decoding the file gave."""
    kind, whole = str(metadata["format"]), xxhash.xxh3_128_hexdigest(data)
    items: list[tuple[str, object]] = []
    try:
        with quietly():
            for item in _dicom_items(data) if kind == "DICOM" else _items(data, kind, metadata):
                items.append(item)
    except Exception:  # libraries raise every kind
        items.append(("data that cannot be read", whole))
    if kind == "RAW":
        items.append((SENSOR, whole))
    elif kind not in _UNDERSTOOD and kind != "DICOM":
        items.append((f"{kind} data", whole))
    return hashed(items)


def sidecar_holdings(data: bytes) -> Holdings:
    """What cannot be read as XMP equals only itself, unless it is empty or one bare element."""
    with suppress(SyntaxError):
        if _XMP_PACKET.search(data) or re.fullmatch(rb"\s*(<[\w:]+/>\s*)?", data):
            return hashed(list(_xmp_items(data)))
    return hashed([("a sidecar", data)])


def hashed(items: list[tuple[str, object]]) -> Holdings:
    """Words are the same in whichever standard they are written. A rating of 0 is none."""
    holdings = {}
    for label, value in items:
        values = [value]
        if isinstance(value, str):
            text = " ".join(value.replace("\0", " ").split())
            values = (
                [word.strip() for word in re.split("[;|]", text.casefold())] if label == _KEYWORDS else [text]
            )
        for each in values:
            if each != "" and (label, each) != (_RATING, "0") and not _ENCODERS.match(str(each)[:80]):
                holdings[xxhash.xxh3_64_hexdigest(ascii((label, each)).encode())] = label
    return holdings


def _items(data: bytes, kind: str, metadata: Metadata) -> _Items:
    image = header_of(data)
    for label, name in (_KEYWORDS, "keywords"), (_CAPTION, "caption"), (_RATING, "rating"):
        yield label, str(metadata.get(name, ""))
    if 0 < len(date := str(metadata.get("date", ""))) <= len("2000-01-01"):
        yield "a date", date
    yield from _exif_items(exif_tags(data))
    if kind == "RAW":
        return
    if kind == "JPEG":
        yield from _jpeg_items(data, image)
    else:
        yield from _sample_items(data, kind, image)
    if kind == "PNG":
        texts = getattr(image, "text", {})
        yield from (
            (_OTHER, f"{name} {text}") for name, text in texts.items() if not _PNG_BOOKKEEPING.match(name)
        )
        yield from _trailer(data, data.rfind(b"IEND\xaeB`\x82") + 8)
    if kind in ("HEIF", "AVIF") and (clip := data.find(b"mpvd")) > 0:
        yield from _trailer(data, clip)
    if image.info.get("depth_images") or image.info.get("aux"):
        yield "a depth or gain map", xxhash.xxh3_128_hexdigest(data)
    xmp = image.info.get("xmp") or b""
    yield from _xmp_items(xmp.encode() if isinstance(xmp, str) else xmp)
    yield _CAPTION, _text(image.info.get("comment", ""))
    if (profile := image.info.get("icc_profile")) and b"sRGB" not in profile.replace(b"\0", b""):
        yield "a colour profile", profile
    if image.mode == "CMYK":
        yield "CMYK values", xxhash.xxh3_128_hexdigest(image.tobytes())


def _exif_items(tags: dict[int, Any]) -> _Items:
    for tag, value in tags.items():
        if tag == ExifTags.IFD.GPSInfo:
            entries = value.items() if isinstance(value, dict) else ()
            yield from (
                (_PLACE, (number, repr(entry))) for number, entry in entries if number
            )  # 0 is a version
        elif tag in _WORDS:
            if _TAGS.XPTitle <= tag <= _TAGS.XPSubject and isinstance(value, bytes | tuple):
                value = bytes(value).decode("utf-16-le", "replace")
            elif tag == _TAGS.UserComment and isinstance(value, bytes):
                value = value.removeprefix(b"ASCII\0")
            yield _WORDS[tag], _text(value)
        elif tag == _TAGS.MakerNote:
            yield "a maker's note", True  # Editors move it, which rewrites its offsets.
        elif tag not in _BOOKKEEPING_TAGS:
            yield _OTHER, (tag, repr(value))


def _text(value: object) -> str:
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
        return value.decode("latin-1")
    return str(value)


def _xmp_items(data: bytes) -> _Items:
    from xml.etree import ElementTree

    # From the root on, as a DOCTYPE could declare entities.
    packet = re.search(rb"<(\w{1,16}:x[am]pmeta)[\s>].*</\1\s*>", data, re.DOTALL) or _XMP_PACKET.search(data)
    if not packet:
        return
    root = ElementTree.fromstring(packet[0].decode(errors="replace"))
    for description in next(root.iterfind(".//{*}RDF"), root):
        properties = [(name, [value]) for name, value in description.attrib.items()]
        for element in description:
            stated = [
                value for each in element.iter() for name, value in each.items() if not name.endswith("}lang")
            ]
            properties.append((element.tag, [*element.itertext(), *stated]))
        for name, values in properties:
            if label := _XMP_WORDS.get(name.rpartition("}")[2]):
                yield from ((label, value) for value in values)
            elif not _XMP_BOOKKEEPING.search(name) and "".join(values).strip():
                yield _PLACE if "}GPS" in name else _OTHER, " ".join([name, *values])


def _jpeg_items(data: bytes, image: Any) -> _Items:
    for (record, number), values in (IptcImagePlugin.getiptcinfo(image) or {}).items():
        for value in values if isinstance(values, list) else [values]:
            if record == 2 and number in (5, 25, 120):
                yield _KEYWORDS if number == 25 else _CAPTION, _text(value or "")
            elif record == 2 and number:
                yield _OTHER, (number, value)
    for marker, content in image.applist:
        if marker == "COM":
            yield _CAPTION, _text(content)
        elif marker == "APP11" or content.startswith(b"http://ns.adobe.com/xmp/extension/"):
            yield _OTHER, content  # content credentials, or a depth map
    # Past the segments, in which a thumbnail has an end marker of its own.
    at = 2
    while data[at] == 0xFF and data[at + 1] != 0xDA:
        at += 1 if data[at + 1] == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4])
    if (end := data.find(b"\xff\xd9", at)) > 0:
        yield from _trailer(data, end + 2)


def _trailer(data: bytes, start: int) -> _Items:
    """A motion photo's clip, a gain map, or a second view."""
    if len(rest := data[start:].strip(b"\0\xff")) >= _MIN_TRAILER:
        yield "a clip" if b"ftyp" in rest else "data after the picture", xxhash.xxh3_128_hexdigest(rest)


def _sample_items(data: bytes, kind: str, image: Image.Image) -> _Items:
    """Values that the picture, as it is shown, leaves out."""
    deep, clear = xxhash.xxh3_128(), xxhash.xxh3_128()
    found, durations = set(), []
    for samples in _stored_samples(data, kind, image):
        if samples.itemsize > 1 or (samples.ndim > 2 and samples.shape[-1] > 4):
            found.add(DEPTH)
        elif samples.ndim > 2 and samples.shape[-1] in (2, 4) and samples[..., -1].min() < 255:
            found.add(TRANSPARENCY)
        deep.update(np.ascontiguousarray(samples, samples.dtype.newbyteorder("=")).data)
    if kind not in ("TIFF", "HEIF") and (image.has_transparency_data or getattr(image, "is_animated", False)):
        for frame in ImageSequence.Iterator(image):
            samples = np.asarray(frame.convert("RGBA"))
            durations.append(round(frame.info.get("duration", 0)))
            clear.update(np.ascontiguousarray(samples).data)
            if samples[..., 3].min() < 255:
                found.add(TRANSPARENCY)
    yield from ((label, deep.hexdigest() + clear.hexdigest()) for label in found)
    if len(durations) > 1:
        yield "its own timing", durations


def _stored_samples(data: bytes, kind: str, image: Image.Image) -> Iterator[np.ndarray]:
    """For the formats whose values Pillow may narrow, or does not read."""
    if kind == "TIFF":
        import tifffile

        with tifffile.TiffFile(io.BytesIO(data), _multifile=False) as file:
            yield from (page.asarray(maxworkers=1) for page in file.pages)
    elif kind == "HEIF":
        import pillow_heif

        images = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
        yield from (np.asarray(each) for each in images if each.mode != "RGB")
    elif kind == "AVIF" or (kind == "PNG" and data[24] == 16):
        import imagecodecs

        decoded = imagecodecs.avif_decode(data) if kind == "AVIF" else imagecodecs.png_decode(data)
        yield from decoded if decoded.ndim == 4 else [decoded]
    elif kind == "PPM" and (
        image.mode not in ("1", "L", "RGB") or len(data) > 4 * image.width * image.height + 99
    ):
        yield np.frombuffer(data, np.uint16, len(data) // 2)


def _dicom_items(data: bytes) -> _Items:
    """Every element but those that say how the values are compressed."""
    yield DICOM, True
    for element in dicom_header(data).iterall():
        if element.VR != "SQ" and element.tag.element and element.keyword != "PlanarConfiguration":
            yield "other DICOM fields", (int(element.tag), repr(element.value))
