"""A window changes how a scan is shown, and never what it matches. Also the technical fields."""

import numpy as np
import pytest
from dicom_files import file, item
from helpers import run, scene
from scans import AXIAL, CORONAL, SAGITTAL, body, ct, write_series
from serving import serving

from lookalike import UsageError, describe, read_image
from lookalike.images import decode

pytestmark = pytest.mark.usefixtures("inline_indexing")

SLICE = body(1)[0]
LUNG, BRAIN = {"WindowCenter": -600, "WindowWidth": 1500}, {"WindowCenter": 40, "WindowWidth": 80}


@pytest.mark.parametrize("modality", ["CT", "MR", "DX"])
def test_the_saved_window_does_not_change_a_vector(modality):
    saved = [
        ct(SLICE, Modality=modality, **window)
        for window in ({}, LUNG, BRAIN, LUNG | {"VOILUTFunction": "SIGMOID"})
    ]
    assert not np.array_equal(read_image(saved[1]), read_image(saved[2]))
    assert len({describe(each, "hsv").tobytes() for each in saved}) == 1


def test_the_same_pixels_under_another_window_are_at_no_distance(index, tmp_path):
    paths = write_series(tmp_path / "scans", body(1), 1, **BRAIN)
    index.add(tmp_path / "scans", "classic")
    (hit,) = index.search(ct(SLICE, series=2, **LUNG))
    assert (hit.path, hit.distance) == (str(paths[0]), pytest.approx(0, abs=1e-5))
    assert index.compare(paths[0], ct(SLICE, **LUNG), "cedd")["distances"] == {"cedd": 0}


def test_searches_tell_lung_soft_tissue_brain_and_bone_apart():
    units = np.array([[-1000, -850, -700, -100, 25, 40, 60, 400, 1000]], np.int16)
    assert (np.diff(read_image(ct(units), window="neutral")[0, :, 0].astype(int)) >= 7).all()


@pytest.mark.parametrize(
    ("window", "ends"),
    [
        ("lung", (-1350, 150)),
        ("Bone", (-500, 1300)),
        ("brain", (0, 80)),
        *((name, (-160, 240)) for name in ("soft tissue", "soft-tissue", "soft_tissue", "soft")),
        ("-100, 50", (-125, -75)),
        ((10, 20), (0, 20)),
    ],
)
def test_a_window_maps_its_range_to_the_greys(window, ends):
    expected = np.interp(SLICE, ends, (0, 255))
    assert np.abs(read_image(ct(SLICE, **BRAIN), window=window)[..., 0] - expected).max() <= 0.51


def test_named_windows_leave_all_but_ct_alone():
    for data in ct(SLICE, Modality="MR", **BRAIN), file(scene(1)), file(scene(1)[..., 0], Modality="CT"):
        assert np.array_equal(read_image(data, window="lung"), read_image(data))


@pytest.mark.parametrize("window", ["liver", "40", "40,0", "40,-5", "nan,4", "1,2,3", 5, ""])
def test_a_wrong_window_is_refused_with_the_choices(window):
    with pytest.raises(UsageError, match="lung, bone, brain, soft tissue"):
        read_image(ct(SLICE), window=window)


def test_sheets_and_thumbnails_take_a_window(index, tmp_path):
    (path,) = write_series(tmp_path / "scans", [SLICE], 1, **BRAIN)
    index.add(tmp_path / "scans", "cld")
    air = []
    for window in ("brain", "-1000,100"):
        run("search", path, "--window", window, "--sheet", tmp_path / "sheet.png", "--index", index.folder)
        air.append(read_image(tmp_path / "sheet.png")[[55, 365], 18, 0].tolist())
    assert air == [[0, 0], [pytest.approx(128, abs=1)] * 2]
    for draw in index.cluster().draw_sheet, index.subset(1).draw_sheet, index.audit(top=1).draw_sheet:
        draw(tmp_path / "sheet.png", "-1000,100")
        assert read_image(tmp_path / "sheet.png")[55, 18, 0] == pytest.approx(128, abs=1)
    assert "soft tissue" in run("cluster", "--window", "liver", status=2).stderr
    with serving(index) as client:
        pictures = [client.get("/api/images/1/thumbnail", params=each) for each in ({"window": "lung"}, {})]
        assert [read_image(each.content)[0, 0, 0] for each in pictures] == pytest.approx([60, 0], abs=8)
        assert client.get("/api/images/1/thumbnail?window=liver").status_code == 400


def fields(**header):
    return decode(ct(SLICE, **header)).metadata


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({"ImageOrientationPatient": AXIAL}, {"plane": "axial", "contrast": "no"}),
        ({"ImageOrientationPatient": CORONAL}, {"plane": "coronal"}),
        ({"ImageOrientationPatient": SAGITTAL}, {"plane": "sagittal"}),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0.94, -0.342]}, {"plane": "axial"}),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0.707, -0.707]}, {"plane": "oblique"}),
        (
            {"ImageOrientationPatient": [0] * 6, "SliceThickness": ""},
            {"plane": None, "slice_thickness": None},
        ),
        ({"SliceThickness": "1.250", "KVP": "120.0"}, {"slice_thickness": 1.25, "kvp": 120}),
        (
            {"RepetitionTime": 500, "EchoTime": 15, "MagneticFieldStrength": 1.5},
            {"repetition_time": 500, "echo_time": 15, "field_strength": 1.5},
        ),
        ({"ContrastBolusAgent": "Iohexol"}, {"contrast": "yes"}),
        ({"ContrastBolusAgent": "None"}, {"contrast": "no"}),
        ({"ContrastBolusAgent": "", "ContrastBolusVolume": 80}, {"contrast": "yes"}),
        ({"Modality": "DX", "ImageLaterality": "L"}, {"contrast": None, "laterality": "L"}),
        ({"Modality": "DX", "SeriesDescription": "Skeletal survey"}, {"image_type": None}),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, {"image_type": "localizer"}),
        ({"SeriesDescription": "Skeletal Survey"}, {"image_type": None}),
        ({"Modality": "MR", "SeriesDescription": "SURVEY_MST"}, {"image_type": "localizer"}),
        (
            {"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"], "SeriesDescription": "Survey, from scout"},
            {"image_type": "original"},
        ),
        (
            {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"], "SeriesDescription": "Scout"},
            {"image_type": "report"},
        ),
        ({"SeriesDescription": "Topogram 0.6"}, {"image_type": "localizer"}),
        ({"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, {"image_type": "report"}),
        ({"ImageType": ["DERIVED", "SECONDARY", "MPR"]}, {"image_type": "derived"}),
        (
            {
                "SharedFunctionalGroupsSequence": [
                    item(
                        PixelMeasuresSequence=[item(SliceThickness=4)],
                        PlaneOrientationSequence=[item(ImageOrientationPatient=CORONAL)],
                    )
                ]
            },
            {"slice_thickness": 4, "plane": "coronal"},
        ),
    ],
)
def test_technical_fields(header, expected):
    found = fields(**header)
    assert {name: found.get(name) for name in expected} == expected


def test_no_free_text_reaches_a_technical_field():
    names = "ContrastBolusAgent SeriesDescription ImageType Laterality ImageLaterality ProtocolName ConvolutionKernel"
    found = fields(**dict.fromkeys(names.split(), "SECRET"))
    assert found["contrast"] == "yes" and "SECRET" not in str(found).upper()
