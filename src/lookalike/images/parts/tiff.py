"""The parts of a TIFF file, and of an EXIF block, which is laid out as one."""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from PIL.ExifTags import IFD, Base

from ..annotations import iptc_text
from ..metadata import first_date
from .annotations import iptc_parts, photoshop_parts, xmp_parts
from .common import (
    CAMERA,
    CAPTION,
    DATE,
    HARMLESS,
    KEYWORDS,
    OTHER,
    PLACE,
    PROFILE,
    RATING,
    Parts,
    Span,
    gaps,
    profile,
    resolution,
    unknown,
)

_TYPES = "B s H I 2I b s h i 2i f d I"
_FORMATS = dict(enumerate(_TYPES.split(), 1)) | {16: "Q", 17: "q", 18: "Q", 129: "s"}
_MAX_DIRECTORIES = 100_000

_WORDS: dict[int, str] = {
    Base.XPKeywords: KEYWORDS,
    Base.Rating: RATING,
    **dict.fromkeys([Base.ImageDescription, Base.UserComment, Base.XPTitle, Base.XPComment], CAPTION),
    Base.XPSubject: CAPTION,
    **dict.fromkeys([Base.Make, Base.Model], CAMERA),
}
_NESTED: dict[int, Callable[[bytes], Parts]] = {
    Base.XMLPacket: xmp_parts,
    Base.IPTCNAA: iptc_parts,
    Base.ImageResources: photoshop_parts,
    Base.InterColorProfile: profile,
}
_SAMPLES = {
    Base.StripOffsets: Base.StripByteCounts,
    Base.TileOffsets: Base.TileByteCounts,
    Base.JpegIFOffset: Base.JpegIFByteCount,
}
_TIMES = Base.DateTimeOriginal, Base.DateTimeDigitized, Base.DateTime
_LAYOUT = """NewSubfileType SubfileType ImageWidth ImageLength BitsPerSample Compression PhotometricInterpretation
    Thresholding FillOrder Orientation SamplesPerPixel RowsPerStrip PlanarConfiguration T4Options T6Options
    PageNumber Predictor ColorMap TileWidth TileLength ExtraSamples SampleFormat JPEGTables JPEGProc
    YCbCrCoefficients YCbCrSubSampling YCbCrPositioning ReferenceBlackWhite XResolution YResolution ResolutionUnit
    Software ExifVersion FlashPixVersion ComponentsConfiguration CompressedBitsPerPixel ColorSpace ExifImageWidth
    ExifImageHeight RatingPercent OffsetTime OffsetTimeOriginal OffsetTimeDigitized SubsecTime SubsecTimeOriginal
    SubsecTimeDigitized"""
_BOOKKEEPING = {
    *(Base[name] for name in _LAYOUT.split()),
    *_SAMPLES,
    *_SAMPLES.values(),
    *_TIMES,
    *(IFD.Exif, IFD.GPSInfo, IFD.Interop),
    0xEA1D,  # By how much Windows has moved the maker's note.
}
_WINDOWS_PADDING = 0xEA1C
_SRGB: dict[int, tuple[float, ...]] = {
    Base.WhitePoint: (0.3127, 0.329),
    Base.PrimaryChromaticities: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
}
_INTEROPERABILITY = {1: (b"R98", b"THM"), 2: None, 0x1000: None, 0x1001: None, 0x1002: None}
"""Its harmless entries, with the values that make them so."""


class _Entry(NamedTuple):
    raw: bytes
    code: str
    """The byte order and type, as `struct` spells them."""

    @property
    def is_text(self) -> bool:
        return self.code[1] in "sB"

    @property
    def numbers(self) -> list[float]:
        return [
            each[0] / (each[1] or 1) if each[1:] else each[0]
            for each in struct.iter_unpack(self.code.replace("s", "B"), self.raw)
        ]

    @property
    def text(self) -> str:
        return iptc_text(self.raw).strip("\0 ") if self.is_text else " ".join(map(str, self.numbers))


Directory = dict[int, _Entry]


class _Reader:
    """Notes the spans that it has read, so that what is left can be told."""

    def __init__(self, data: bytes) -> None:
        self.data, self.order = data, {b"II": "<", b"MM": ">"}[data[:2]]
        self._count, self._offset = ("Q", "Q") if b"+" in data[2:4] else ("H", "I")
        self._width, self._visited = struct.calcsize(self._offset), set[int]()
        self.spans: list[Span] = [(0, 2 * self._width)]
        self.odd: list[bytes] = []
        """Entries of an unknown type, and second ones for a tag."""
        self.first = self._number(self._offset, self._width)

    def _number(self, code: str, at: int) -> int:
        return struct.unpack_from(self.order + code, self.data, at)[0]

    def directory(self, start: int) -> tuple[Directory, int]:
        """Its entries by tag, and where the next directory is."""
        if start in self._visited or len(self._visited) > _MAX_DIRECTORIES:
            raise ValueError("directories in a loop")
        self._visited.add(start)
        entries, layout = Directory(), f"{self.order}HH{self._offset}{self._width}s"
        first = start + struct.calcsize(self._count)
        end = first + struct.calcsize(layout) * self._number(self._count, start)
        for tag, kind, count, field in struct.iter_unpack(layout, self.data[first:end]):
            if kind not in _FORMATS or tag in entries:
                self.odd.append(struct.pack(layout, tag, kind, count, field))
                continue
            code = self.order + _FORMATS[kind]
            size = count * struct.calcsize(code)
            if size > self._width:
                (at,) = struct.unpack(self.order + self._offset, field)
                self.spans.append((at, at + size))
                field = self.data[at : at + size]
            entries[tag] = _Entry(field[:size], code)
        self.spans.append((start, end + self._width))
        for offsets, lengths in _SAMPLES.items():
            if offsets in entries and lengths in entries:
                pieces = zip(entries[offsets].numbers, entries[lengths].numbers, strict=True)
                self.spans += [(int(at), int(at + length)) for at, length in pieces]
        return entries, self._number(self._offset, end) if end + self._width <= len(self.data) else 0

    def chain(self) -> Iterator[Directory]:
        start = self.first
        while start:
            entries, start = self.directory(start)
            yield entries

    def below(self, entries: Directory, tag: int) -> Directory:
        start = int(entries[tag].numbers[0]) if tag in entries else 0
        return self.directory(start)[0] if start else {}


def exif_parts(data: bytes) -> Parts:
    return tiff_parts(data.removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0"), is_exif=True)


def tiff_parts(data: bytes, is_exif: bool = False) -> Parts:
    """In EXIF, the second directory is a thumbnail's."""
    reader = _Reader(data)
    for page, entries in enumerate(reader.chain()):
        camera = reader.below(entries, IFD.Exif)
        for tag, entry in reader.below(entries, IFD.GPSInfo).items():
            if tag:  # 0 is a version.
                yield PLACE, (tag, entry.text)
        for tag, entry in reader.below(camera, IFD.Interop).items():
            if tag not in _INTEROPERABILITY:
                yield from unknown(tag, entry.raw)
            elif (usual := _INTEROPERABILITY[tag]) and entry.raw[:3] not in usual:
                yield PROFILE, entry.text
        for directory in entries, camera:
            for tag, entry in directory.items():
                yield from _entry_parts(tag, entry, reader.order)
        if is_exif and page:
            continue
        yield from _dates(entries | camera)
        if Base.XResolution in entries:
            across, down = (entries.get(tag, entries[Base.XResolution]).numbers[0] for tag in (282, 283))
            unit = entries[Base.ResolutionUnit].numbers[0] if Base.ResolutionUnit in entries else 2
            yield from resolution(across, down, {2: 1, 3: 2.54, 4: 25.4, 5: 25400}.get(int(unit)))
    for odd in reader.odd:
        yield from unknown(None, odd)
    # Pillow writes each page as a file of its own, with a header, at the next multiple of 16 bytes.
    starts = (end + -end % 16 for _, end in reader.spans)
    yield from gaps(data, reader.spans + [(at, at + 8) for at in starts if data.startswith(data[:4], at)])


def _entry_parts(tag: int, entry: _Entry, order: str) -> Parts:
    if tag in _NESTED:
        yield from _NESTED[tag](entry.raw)
    elif Base.XPTitle <= tag <= Base.XPSubject:
        yield _WORDS.get(tag, OTHER), entry.raw.decode("utf-16-le", "replace")
    elif tag in _WORDS:
        yield _WORDS[tag], entry.text.removeprefix("ASCII") if tag == Base.UserComment else entry.text
    elif tag == Base.MakerNote:
        yield "a maker's note", _without_offsets(entry.raw, order)
    elif tag == _WINDOWS_PADDING:
        yield from gaps(entry.raw, [(0, 6)])
    elif tag in _SRGB and tuple(round(each, 4) for each in entry.numbers) == _SRGB[tag]:
        return
    elif tag not in _BOOKKEEPING and not (entry.code[1] == "s" and not entry.raw.strip(b"\0 ")):
        yield OTHER, (tag, entry.raw.rstrip(b"\0") if entry.is_text else entry.numbers)


def _dates(entries: Directory) -> Parts:
    """The capture time is compared as an instant. Beside it, `DateTime` only says when the file was saved."""
    taken, digitised, saved = (entries[tag].text if tag in entries else "" for tag in _TIMES)
    is_known = first_date([taken]) is not None
    for text, counts in (taken, not is_known), (digitised, digitised != taken), (saved, not is_known):
        if text.strip("0: "):
            yield DATE if counts else HARMLESS, text


def _without_offsets(note: bytes, order: str) -> bytes:
    """An editor that moves a maker's note rewrites the offsets in its directory, which follows the maker's name."""
    for start in range(0, 20, 2):
        count = int.from_bytes(note[start : start + 2], "little" if order == "<" else "big")
        end = start + 2 + 12 * count
        if count < 2 or end > len(note):
            continue
        entries = list(struct.iter_unpack(order + "HHI4s", note[start + 2 : end]))
        if all(kind in _FORMATS for _, kind, _, _ in entries):
            fixed = [
                entry if entry[2] * struct.calcsize(_FORMATS[entry[1]]) <= 4 else entry[:3]
                for entry in entries
            ]
            return note[:start] + repr(fixed).encode() + note[end:]
    return note
