"""DICOM, on generated files with values that can be checked by hand."""

import io
import zlib

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_windowing, convert_color_space
from test_images import GREY, PICTURE, encoded, gap

from lookalike.errors import UnreadableImage
from lookalike.images import (
    NotAPicture,
    could_be_image,
    decode,
    dicom,
    hash_identifier,
    limits,
    read_image,
    shrink,
)

DEEP = GREY.astype(np.uint16) * 16
FULL_WINDOW = {"WindowCenter": 2040.5, "WindowWidth": 4081}


def item(**fields):
    result = Dataset()
    result.update(fields)
    return result


def dataset(*frames, syntax=uid.ExplicitVRLittleEndian, encode=None, **fields):
    first = frames[0]
    result = item(
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        SOPInstanceUID="1.2.3",
        Rows=first.shape[0],
        Columns=first.shape[1],
        NumberOfFrames=len(frames),
        SamplesPerPixel=3 if first.ndim == 3 else 1,
        PlanarConfiguration=0,
        PhotometricInterpretation="RGB" if first.ndim == 3 else "MONOCHROME2",
        BitsAllocated=8 * first.itemsize,
        BitsStored=8 * first.itemsize,
        PixelRepresentation=int(first.dtype.kind == "i"),
    )
    keyword = {"f4": "FloatPixelData", "f8": "DoubleFloatPixelData"}.get(first.dtype.str[1:], "PixelData")
    stored = [bytes(encode(frame)) if encode else frame.tobytes() for frame in frames]
    result.update({keyword: encapsulate(stored) if encode else b"".join(stored), **fields})
    result.file_meta = FileMetaDataset()
    result.file_meta.TransferSyntaxUID = syntax
    return result


def written(data):
    stream = io.BytesIO()
    pydicom.dcmwrite(stream, data, enforce_file_format=True)
    return stream.getvalue()


def file(*frames, **options):
    return written(dataset(*frames, **options))


def shown(row, dtype="i2", **fields):
    return read_image(file(np.array([row], dtype), **fields))[0, :, 0].tolist()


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
    monkeypatch.setattr(dicom, "_MAX_DEFLATED_HEADER", 1000)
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


@pytest.mark.parametrize(
    ("syntax", "dtype"), [(uid.ExplicitVRLittleEndian, "<u2"), (uid.ExplicitVRBigEndian, ">u2")]
)
def test_palette(syntax, dtype):
    fields = {"PhotometricInterpretation": "PALETTE COLOR"}
    for colour, table in ("Red", [0xFF00, 0]), ("Green", [0, 0x6400]), ("Blue", [0, 0]):
        fields[f"{colour}PaletteColorLookupTableDescriptor"] = [2, 5, 16]
        fields[f"{colour}PaletteColorLookupTableData"] = np.array(table, dtype).tobytes()
    pixels = read_image(file(np.array([[0, 5, 6, 9]], dtype), syntax=syntax, **fields))
    assert pixels.tolist() == [[[254, 0, 0]] * 2 + [[0, 100, 0]] * 2]


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
@pytest.mark.parametrize("slope", [1, 0.5, -2])
def test_rescale_then_window_agree_with_pydicom(function, slope):
    stored = np.arange(-600, 600, dtype=np.int16).reshape(30, 40)
    window = {"WindowCenter": [40, 900], "WindowWidth": [90, 10], "VOILUTFunction": function}
    data = dataset(stored, RescaleSlope=slope, RescaleIntercept=-100, **window)
    ends = [-32768 * slope - 100, 32767 * slope - 100]
    expected = (apply_windowing(apply_modality_lut(stored, data), data) - ends[0]) / (ends[1] - ends[0]) * 255
    assert np.abs(read_image(written(data))[..., 0] - expected).max() < 0.51


def test_inversion_comes_last_and_once():
    window = {"WindowCenter": 128, "WindowWidth": 256}
    assert shown([-5, 55, 999], **window) == [0, 55, 255]
    for fields in (
        {"PhotometricInterpretation": "MONOCHROME1"},
        {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
    ):
        assert shown([-5, 55, 999], **window, **fields) == [255, 200, 0]


def test_lookup_tables():
    def table(first, bits, values):
        lut = item()
        lut.add_new("LUTDescriptor", "US", [len(values), first, bits])
        lut.add_new("LUTData", "OW", np.uint16(values).tobytes())
        return [lut]

    modality, voi = table(10, 16, [302, 300, 301]), table(300, 8, [7, 80, 200])
    assert shown([0, 11, 12, 900], "u2", ModalityLUTSequence=modality, VOILUTSequence=voi) == [200, 7, 80, 80]


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_the_sign_of_a_voi_tables_first_value_follows_the_rescale(syntax):
    def through(row, dtype, first, **fields):
        lut = item()
        lut.add_new("LUTDescriptor", "US", [3, first % 65536, 8])
        lut.add_new("LUTData", "OW", np.uint16([7, 80, 200]).tobytes())
        return shown(row, dtype, syntax=syntax, VOILUTSequence=[lut], RescaleSlope=1, **fields)

    assert through([24, 25, 26], "u2", -1000, RescaleIntercept=-1024) == [7, 80, 200]
    assert through([-9, -8, -7], "i2", -9, RescaleIntercept=0) == [7, 80, 200]
    assert through([40000, 40001, 40002], "u2", 40000, RescaleIntercept=0) == [7, 80, 200]
    assert through([7232, 7233, 7234], "i2", 40000, RescaleIntercept=32768) == [7, 80, 200]


def test_a_range_of_padding_values():
    row = [-2000, -1800, -1500, 100, 120, 200]
    for value, limit in (-2000, -1500), (-1500, -2000):
        assert shown(row, PixelPaddingValue=value, PixelPaddingRangeLimit=limit) == [0, 0, 0, 0, 51, 255]
    floats = {"FloatPixelPaddingValue": -2000.0, "FloatPixelPaddingRangeLimit": -1500.0}
    assert shown(row, "f4", **floats) == [0, 0, 0, 0, 51, 255]


@pytest.mark.parametrize(
    ("fields", "size"),
    [
        ({"PixelSpacing": [2, 1]}, (96, 128)),
        ({"PixelSpacing": [0.2, 0.6]}, (288, 64)),
        ({"PixelAspectRatio": [3, 2]}, (96, 96)),
        ({"ImagerPixelSpacing": [1, 2]}, (192, 64)),
        (
            {"SharedFunctionalGroupsSequence": [item(PixelMeasuresSequence=[item(PixelSpacing=[2, 1])])]},
            (96, 128),
        ),
        ({"PixelSpacing": [1, 1], "PixelAspectRatio": [3, 2]}, (96, 64)),
        ({"PixelSpacing": [1.001, 1]}, (96, 64)),
        ({"PixelSpacing": [1, 0], "PixelAspectRatio": [5000, 1]}, (96, 64)),
    ],
)
def test_pixels_that_are_not_square(fields, size):
    data, right = file(GREY, **fields), cv2.resize(GREY, size)
    assert gap(read_image(data), right) == 0
    small = decode(data, 48)
    assert (small.metadata["width"], small.metadata["height"]) == size
    assert gap(small.pixels, shrink(right, 48)) < 2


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


def code(value, scheme="SCT", meaning="Test Name"):
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


@pytest.mark.parametrize(
    ("anatomy", "view", "terms"),
    [
        (code("816094009"), code("272479007"), ("CHEST", "PA")),
        (code("T-D3000", "SRT"), code("R-10206", "SRT"), ("CHEST", "AP")),
        (code("T-04000", "SNM3"), code("R-10226", "SNM3"), ("BREAST", "MLO")),
        (code("122496007"), code("399067008"), ("LSPINE", "LATERAL")),
        (code("17", "99LOCAL", "Knee"), code("3", "99LOCAL", "antero-posterior"), ("KNEE", "AP")),
        (code("17", "99LOCAL", "Knee of Test Name"), code("Test Name", "SCT"), (None, None)),
        ([item()], [], (None, None)),
    ],
)
def test_anatomy_and_view_from_codes_and_never_from_free_text(anatomy, view, terms):
    found = decode(file(GREY, AnatomicRegionSequence=anatomy, ViewCodeSequence=view)).metadata
    assert (found.get("body_part"), found.get("view")) == terms


def test_anatomy_in_an_enhanced_file_and_beside_the_plain_field():
    groups = [item(FrameAnatomySequence=[item(AnatomicRegionSequence=code("12738006"))])]
    assert decode(file(GREY, SharedFunctionalGroupsSequence=groups)).metadata["body_part"] == "BRAIN"
    both = file(GREY, BodyPartExamined="HEAD", AnatomicRegionSequence=code("12738006"))
    assert decode(both).metadata["body_part"] == "HEAD"


def test_enhanced_files_keep_their_transforms_in_groups():
    shared = item(PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=0)])
    each = [item(FrameVOILUTSequence=[item(WindowCenter=c, WindowWidth=256)]) for c in (0, 128, 0)]
    frames = [np.int16([[10, 100]])] * 3
    data = file(*frames, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=each)
    assert read_image(data)[0, :, 0].tolist() == [20, 200]


def test_windows_that_are_odd_or_absent():
    assert shown([4, 5], WindowCenter=5, WindowWidth=1) == [0, 255]
    for window in {}, {"WindowCenter": 5, "WindowWidth": 0}, {"WindowCenter": 9000, "WindowWidth": 10}:
        assert shown([100, 120, 200], **window) == [0, 51, 255]
    for dtype in "f4", "f8":
        assert shown([-1, np.nan, -0.6, 1], dtype) == [0, 0, 51, 255]
    assert shown([100, 120, 200], "u1") == [100, 120, 200]
    assert shown([0, 1], "u1") == [0, 255]
    assert shown([-2000, 100, 120, 200], PixelPaddingValue=-2000) == [0, 0, 51, 255]
    assert shown([-3024, -1024, -824, -24], Modality="CT") == [0, 0, 51, 255]


def test_the_automatic_window_ignores_outliers():
    marked = DEEP.copy()
    marked[0, :5] = 60000
    assert gap(read_image(file(marked)), read_image(file(DEEP))) < 2


def test_overlay_bits_are_dropped():
    assert gap(read_image(file(DEEP | 0x8000, BitsStored=12, **FULL_WINDOW)), GREY) == 0


def test_a_large_frame_is_reduced():
    decoded = decode(file(np.kron(DEEP, np.ones((23, 23), np.uint16)), **FULL_WINDOW))
    assert (decoded.metadata["width"], decoded.metadata["height"]) == (2208, 1472)
    assert gap(decoded.pixels, decode(np.kron(GREY, np.ones((23, 23), np.uint8))).pixels) < 0.5


def test_only_allowed_fields_are_taken():
    private = {"PatientName": "Test^Name", "PatientID": "ID77", "PatientBirthDate": "19500101"}
    identifiers = {"StudyInstanceUID": "1.2.345", "SeriesInstanceUID": "1.2.6", "AccessionNumber": "Acc17"}
    data = file(
        GREY,
        Modality="CR",
        BodyPartExamined="CHEST",
        ViewPosition="PA",
        StudyDate="20200517",
        StudyTime="080910.25",
        InstanceNumber=0,
        **private,
        **identifiers,
    )
    assert decode(data).metadata == {
        "width": 96,
        "height": 64,
        "format": "DICOM",
        "date": "2020-05-17T08:09:10",
        "modality": "CR",
        "body_part": "CHEST",
        "view": "PA",
        "instance": 0,
        "study": hash_identifier("1.2.345"),
        "series": hash_identifier("1.2.6"),
        "accession": hash_identifier("ACC17"),
    }
    sparse = decode(file(GREY, AccessionNumber="", Modality="", StudyDate="", ContentDate="20010203"))
    assert sparse.metadata == {"width": 96, "height": 64, "format": "DICOM", "date": "2001-02-03"}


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


def test_video_is_refused_by_name():
    with pytest.raises(UnreadableImage, match="MPEG2"):
        decode(file(GREY, syntax=uid.MPEG2MPML, encode=bytes))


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
