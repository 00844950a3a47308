"""Decoding DICOM: transfer syntaxes, colour, and files that are refused."""

import io
import zlib

import imagecodecs
import numpy as np
import pydicom
import pytest
from dicom_files import DEEP, FULL_WINDOW, dataset, file, item, written
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space
from test_images import GREY, PICTURE, encoded, gap

from lookalike.errors import UnreadableImage
from lookalike.images import NotAPicture, could_be_image, decode, limits, read_image
from lookalike.images.dicom import decoder as dicom


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.ImplicitVRLittleEndian, None),
        (uid.ExplicitVRLittleEndian, None),
        (uid.ExplicitVRBigEndian, None),
        (uid.DeflatedExplicitVRLittleEndian, None),
        (uid.RLELossless, None),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k")),
        (uid.HTJ2KLossless, lambda frame: imagecodecs.htj2k_encode(frame, reversible=True)),
        (uid.JPEGLosslessSV1, lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=12)),
    ],
)
@pytest.mark.parametrize("signed", [False, True])
def test_lossless_syntaxes_give_the_middle_frame(syntax, encode, signed):
    shift = 2048 * signed
    stored = ((DEEP - shift) & 0xFFF).astype(">u2" if syntax == uid.ExplicitVRBigEndian else "<u2")
    data = dataset(
        *(stored[::-1].copy(), stored, stored[:, ::-1].copy()),
        syntax=uid.ExplicitVRLittleEndian if syntax == uid.RLELossless else syntax,
        encode=encode,
        BitsStored=12,
        PixelRepresentation=int(signed),
        WindowCenter=2040.5 - shift,
        WindowWidth=4081,
    )
    if syntax == uid.RLELossless:
        data.compress(syntax, encoding_plugin="pydicom")
    whole = written(data)
    assert gap(read_image(whole), GREY) == 0
    with pytest.raises(UnreadableImage, match="cut off"):
        decode(whole[:-200])


def test_only_the_middle_frame_is_decoded():
    frames = [b"junk", imagecodecs.jpegls_encode(GREY), b"junk"]
    data = file(GREY, GREY, GREY, syntax=uid.JPEGLSLossless, PixelData=encapsulate(frames))
    assert gap(read_image(data), GREY) == 0


def test_12_bit_jpeg():
    def encode(frame):
        return imagecodecs.jpeg8_encode(frame, level=95, bitspersample=12)

    data = file(DEEP, syntax=uid.JPEGExtended12Bit, encode=encode, BitsStored=12, **FULL_WINDOW)
    assert gap(read_image(data), GREY) < 2


def test_deflated_frames():
    data = file(GREY, syntax=uid.JPEGLSLossless, encode=lambda frame: zlib.compress(frame, wbits=-15))
    assert gap(read_image(data.replace(uid.JPEGLSLossless.encode(), b"1.2.840.10008.1.2.8.1\0")), GREY) == 0


def test_a_deflated_file_longer_than_the_first_look(monkeypatch):
    monkeypatch.setattr(dicom, "MAX_DEFLATED_HEADER", 1000)
    assert gap(read_image(file(GREY, syntax=uid.DeflatedExplicitVRLittleEndian)), GREY) == 0


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_no_preamble_and_no_transfer_syntax(implicit, little):
    data, stream = dataset(GREY), io.BytesIO()
    del data.file_meta
    pydicom.dcmwrite(stream, data, implicit_vr=implicit, little_endian=little)
    assert could_be_image("IM0001", stream.getvalue()[:512])
    assert gap(read_image(stream.getvalue()), GREY) == 0


def test_a_preamble_that_looks_like_tiff():
    assert decode(b"II*\0" + file(GREY)[4:]).metadata["format"] == "DICOM"


def test_colour():
    ybr = convert_color_space(PICTURE, "RGB", "YBR_FULL")
    pairs = np.dstack([ybr[:, ::2, 0], ybr[:, 1::2, 0], ybr[:, ::2, 1:]])
    jpeg = {"syntax": uid.JPEGBaseline8Bit, "encode": imagecodecs.jpeg8_encode}
    rle = dataset(PICTURE)
    rle.compress(uid.RLELossless, encoding_plugin="pydicom")
    for data, tolerance in (
        (file(PICTURE), 0),
        (written(rle), 0),
        (file(PICTURE.astype(np.uint16) * 257), 0),
        (file(PICTURE, PlanarConfiguration=1, PixelData=np.moveaxis(PICTURE, 2, 0).tobytes()), 0),
        (file(ybr, PhotometricInterpretation="YBR_FULL"), 1),
        (file(ybr, PhotometricInterpretation="YBR_FULL_422", PixelData=pairs.tobytes()), 4),
        (file(PICTURE, PhotometricInterpretation="YBR_FULL_422", **jpeg), 5),
        (file(PICTURE, PhotometricInterpretation="RGB", **jpeg), 5),  # the header is wrong, as is common
    ):
        assert gap(read_image(data), PICTURE) <= tolerance


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_ycbcr_frames_that_are_labelled_rgb_and_have_no_marker(subsampling):
    def bare(frame):
        data = encoded(frame, "JPEG", subsampling=subsampling, quality=95)
        assert data[6:10] == b"JFIF"
        return data[:2] + data[20:]

    scan = np.dstack([GREY] * 3)
    scan[:20], scan[40:50, 40:50] = 0, (220, 40, 0)
    for picture in scan, scan * 0:
        assert gap(read_image(file(picture, syntax=uid.JPEGBaseline8Bit, encode=bare)), picture) < 3
    if subsampling == "4:4:4":  # and where the label is right
        unconverted = bare(Image.frombytes("YCbCr", (96, 64), scan.tobytes()))
        assert (
            gap(read_image(file(scan, syntax=uid.JPEGBaseline8Bit, encode=lambda _: unconverted)), scan) < 3
        )


def test_overlay_bits_are_dropped():
    assert gap(read_image(file(DEEP | 0x8000, BitsStored=12, **FULL_WINDOW)), GREY) == 0


@pytest.mark.parametrize(
    ("sop_class", "reason"),
    [
        (uid.BasicTextSRStorage, r"no picture \(Basic Text SR\)"),
        (uid.MediaStorageDirectoryStorage, r"no picture \(Media Storage Directory\)"),
        (uid.CTImageStorage, "no picture: it is cut off or its pixels were removed"),
    ],
)
def test_files_without_pixels(sop_class, reason, tmp_path):
    data = item(SOPClassUID=sop_class, SOPInstanceUID="1.2.3", PatientName="Test^Name")
    data.file_meta = dataset(GREY).file_meta
    (path := tmp_path / "file").write_bytes(written(data))
    with pytest.raises(UnreadableImage, match=reason) as refusal:
        read_image(path)
    assert isinstance(refusal.value, NotAPicture) == ("removed" not in reason)
    with pytest.raises(UnreadableImage, match="is cut off before") as refusal:
        decode(written(data)[:-3])
    assert not isinstance(refusal.value, NotAPicture)


def test_a_dicomdir_with_icons_is_no_picture():
    icon = dataset(GREY)
    del icon.file_meta
    data = item(SOPClassUID=uid.MediaStorageDirectoryStorage, SOPInstanceUID="1.2.3")
    data.DirectoryRecordSequence = [item(IconImageSequence=[icon])]
    data.file_meta = dataset(GREY).file_meta
    with pytest.raises(NotAPicture):
        decode(written(data))


def test_a_syntax_that_is_not_read_is_refused_by_name():
    with pytest.raises(UnreadableImage, match="SMPTE ST 2110"):
        decode(file(GREY, syntax=uid.SMPTEST211020UncompressedProgressiveActiveVideo, encode=bytes))


def test_the_pixel_limit_holds_for_header_and_stream(monkeypatch):
    with pytest.raises(UnreadableImage, match="too large"):
        decode(file(GREY, Rows=60000, Columns=60000))
    monkeypatch.setattr(limits, "MAX_PIXELS", 100)
    for syntax, encode in (
        (uid.JPEG2000, imagecodecs.jpeg2k_encode),
        (uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode),
    ):
        with pytest.raises(UnreadableImage, match="too large"):
            decode(file(GREY, syntax=syntax, encode=encode, Rows=2, Columns=2))
