"""The parts of a DICOM file: every element but those that say how its values are stored."""

import io
import struct

from pydicom import Dataset, uid
from pydicom.filereader import read_dataset, read_preamble

from ..dicom.decoder import parse
from .common import DICOM, Parts, leftover, unknown

_FIELDS = "other DICOM fields"
_BOOKKEEPING = {"PlanarConfiguration", "ExtendedOffsetTable", "ExtendedOffsetTableLengths"}
_LAST_TRANSFER_ELEMENT = 0x00020018
"""Up to here, the file's own header names the transfer syntax and the programs that sent and wrote it."""
_UNDEFINED_LENGTH, _END_OF_ITEMS, _PADDING = b"\xff" * 4, b"\xfe\xff\xdd\xe0", b"\xfc\xff\xfc\xff"


def dicom_parts(data: bytes) -> Parts:
    yield DICOM, True
    header, pixels = parse(data)
    yield from _element_parts(header, ())
    stream = io.BytesIO(data)
    yield from leftover(read_preamble(stream, force=True) or b"")
    for element in read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2):
        if element.tag > _LAST_TRANSFER_ELEMENT:
            yield _FIELDS, (int(element.tag), repr(element.value))
    end = pixels.start
    if pixels.data.endswith(_UNDEFINED_LENGTH, 0, end):
        while not pixels.data.startswith(_END_OF_ITEMS, end):
            end += 8 + struct.unpack_from("<I", pixels.data, end + 4)[0]
        end += 8
    else:
        samples = 2 if header.get("PhotometricInterpretation") == "YBR_FULL_422" else header.SamplesPerPixel
        end += (pixels.frames * header.Rows * header.Columns * samples * header.BitsAllocated + 7) // 8
    rest = pixels.data[end:].lstrip(b"\0")
    if rest.startswith(_PADDING):
        yield from leftover(rest[8 if pixels.syntax == uid.ImplicitVRLittleEndian else 12 :])
    elif rest:
        yield from unknown(None, rest)


def _element_parts(dataset: Dataset, place: tuple[int, ...]) -> Parts:
    for element in dataset:
        if element.VR == "SQ":
            for number, item in enumerate(element.value):
                yield from _element_parts(item, (*place, int(element.tag), number))
        elif element.tag.element and element.keyword not in _BOOKKEEPING:
            yield _FIELDS, (*place, int(element.tag), repr(element.value))
