"""Camera RAW, on generated DNG files."""

import io
import sys

import cv2
import numpy as np
import pytest
import tifffile
from test_images import PICTURE, XMP, gap, tiff

from lookalike.errors import UnreadableImage
from lookalike.images import decode, read_image

SCENE = cv2.resize(PICTURE, (1200, 800))
XYZ_TO_SRGB = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]


def dng(preview, orientation=1, version=True):
    """As cameras lay it out: a preview first, and the sensor's mosaic in a sub-directory."""
    linear = np.uint16((SCENE / 255) ** 2.2 * 65535)
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    tags = [
        (271, "s", 0, "Generated"),
        (272, "s", 0, "Camera"),
        (274, "H", 1, orientation),
        (700, "B", len(XMP), XMP),
        (36867, "s", 0, "2021:03:04 05:06:07"),
        (50721, "2i", 9, [part for value in XYZ_TO_SRGB for part in (value, 10000)]),
        (50728, "2I", 3, [1] * 6),
        *[(50706, "B", 4, (1, 4, 0, 0))] * version,
    ]
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as file:
        layout = {"compression": "jpeg", "rowsperstrip": len(preview), "subifds": 1, "subfiletype": 1}
        file.write(preview, extratags=tags, metadata=None, **layout)
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        file.write(mosaic, photometric="cfa", extratags=pattern, metadata=None)
    return stream.getvalue()


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_the_sensor_data_are_developed_when_the_preview_is_a_thumbnail(orientation, turns):
    pytest.importorskip("rawpy")
    decoded = decode(dng(~SCENE[::10, ::10], orientation))
    upright = np.rot90(SCENE, turns)
    assert np.corrcoef(decoded.pixels.ravel(), decode(upright).pixels.ravel())[0, 1] > 0.98
    assert decoded.metadata == {
        "width": upright.shape[1],
        "height": upright.shape[0],
        "format": "RAW",
        "date": "2021-03-04T05:06:07",
        "keywords": "café; black & white",
        "rating": 4,
    }


def test_a_large_preview_is_used():
    pytest.importorskip("rawpy")
    data = dng(~SCENE[::2, ::2], orientation=6)
    assert gap(decode(data).pixels, decode(np.rot90(~SCENE, -1)).pixels) < 3
    assert np.corrcoef(read_image(data).ravel(), np.rot90(SCENE, -1).ravel())[0, 1] > 0.98


def test_a_cut_off_raw_is_not_read_as_its_thumbnail(capfd):
    data = dng(SCENE[::10, ::10])
    with pytest.raises(UnreadableImage, match="RAW file is cut off"):
        decode(data[: len(data) // 2])
    assert capfd.readouterr() == ("", "")


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    thumbnail = SCENE[::10, ::10]
    for data in (
        dng(thumbnail),
        dng(thumbnail, version=False),
        b"II*\0\x10\0\0\0CR\2\0" + bytes(99),
        b"\0\0\0\x18ftypcrx " + bytes(99),
        b"FUJIFILMCCD-RAW " + bytes(99),
    ):
        with pytest.raises(UnreadableImage, match=r"lookalike\[raw\]"):
            decode(data)
    assert decode(tiff(PICTURE, extratags=[(271, "s", 0, "A scanner")])).metadata["format"] == "TIFF"
