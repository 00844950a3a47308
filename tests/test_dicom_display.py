"""From DICOM's stored values to what is shown, on values that can be checked by hand."""

import cv2
import numpy as np
import pytest
from dicom_files import DEEP, FULL_WINDOW, dataset, file, item, written
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_windowing
from test_images import GREY, gap

from lookalike.images import (
    decode,
    read_image,
    shrink,
)


def shown(row, dtype="i2", **fields):
    return read_image(file(np.array([row], dtype), **fields))[0, :, 0].tolist()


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


def test_a_large_frame_is_reduced():
    decoded = decode(file(np.kron(DEEP, np.ones((23, 23), np.uint16)), **FULL_WINDOW))
    assert (decoded.metadata["width"], decoded.metadata["height"]) == (2208, 1472)
    assert gap(decoded.pixels, decode(np.kron(GREY, np.ones((23, 23), np.uint8))).pixels) < 0.5
