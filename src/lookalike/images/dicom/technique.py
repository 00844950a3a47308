"""How a DICOM picture was acquired.

Only numbers and words from fixed lists come out, so no header's free text can. No attribute whose value is kept is in
the table of those that may hold identity (PS3.15, E.1-1).
"""

import re
from contextlib import suppress

import numpy as np
from pydicom import Dataset

from ..metadata import Metadata, with_values
from ..slices import plane_of
from .header import for_frame, get, number, text

ANCILLARY = "localizer", "report"
_NUMBERS = {
    # The attribute, and the functional group in which an enhanced file keeps it.
    "slice_thickness": ("SliceThickness", "PixelMeasuresSequence"),
    "kvp": ("KVP", "CTXRayDetailsSequence"),
    "field_strength": ("MagneticFieldStrength", None),
    "repetition_time": ("RepetitionTime", "MRTimingAndRelatedParametersSequence"),
    "flip_angle": ("FlipAngle", "MRTimingAndRelatedParametersSequence"),
}
_IMAGE_TYPES = {
    "localizer": re.compile(r"LOCALI[SZ]ER|SCOUT|TOPOGRAM|SCANOGRAM|SURVIEW|^\W*SURVEY"),
    "report": re.compile(
        r"DOSE[ _]?(REPORT|INFO|RECORD|SUMMARY)|PATIENT PROTOCOL|CT_SOM\d PROT|EXAM SUMMARY|SCREEN SAVE"
    ),
}
_CROSS_SECTION = re.compile(
    r"\b(AXIAL|HELICAL|SPIRAL|VOLUME|REFORMATTED|MPR|MIP|TOMO|WHOLE BODY|DIFFUSION|MOSAIC)\b"
)
_NO_AGENT = "", "NO", "NONE", "N", "NA", "N/A", "0"


def technical_fields(header: Dataset, cover: int) -> Metadata:
    normal = normal_of(header, cover)
    numbers = {name: _positive(header, cover, *place) for name, place in _NUMBERS.items()}
    echo = _positive(header, cover, "EffectiveEchoTime", "MREchoSequence")
    side = text(header, "ImageLaterality") or text(header, "Laterality")
    return with_values(
        plane=None if normal is None else plane_of(normal),
        contrast=_contrast(header),
        image_type=_image_type(header),
        laterality=side if side in ("L", "R", "B") else None,
        echo_time=echo or _positive(header, cover, "EchoTime", None),
        **numbers,
    )


def position(header: Dataset, index: int, own: Dataset | None = None) -> float | None:
    """Millimetres along the slice's normal. `own` has its position, if that is not in the usual place."""
    with suppress(Exception):  # a malformed value costs no picture
        corner = get(own or for_frame(header, index, "PlanePositionSequence"), "ImagePositionPatient")
        if corner and (normal := normal_of(header, index)) is not None:
            along = float(normal @ np.array(corner, float))
            return round(along, 2) if np.isfinite(along) else None
    return number(header, "SliceLocation")


def normal_of(header: Dataset, index: int) -> np.ndarray | None:
    with suppress(Exception):
        cosines = get(for_frame(header, index, "PlaneOrientationSequence"), "ImageOrientationPatient")
        a, b, c, d, e, f = map(float, cosines)
        normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])  # np.cross takes ten times as long
        if 0.9 < normal @ normal < 1.1:
            return normal
    return None


def _positive(header: Dataset, index: int, keyword: str, group: str | None) -> float | None:
    with suppress(Exception):
        value = round(number(for_frame(header, index, group) if group else header, keyword) or 0, 3)
        if 0 < value < 100_000:
            return int(value) if value == int(value) else value
    return None


def _contrast(header: Dataset) -> str | None:
    """Whether the header records an agent. Which one is free text."""
    with suppress(Exception):
        named = text(header, "ContrastBolusAgent").upper() not in _NO_AGENT
        if named or get(header, "ContrastBolusAgentSequence") or number(header, "ContrastBolusVolume"):
            return "yes"
    return "no" if text(header, "Modality") in ("CT", "MR") else None


def _image_type(header: Dataset) -> str | None:
    stated = text(header, "ImageType").upper()
    if text(header, "Modality") in ("CT", "MR", "PT", "NM", "OT", "SC"):
        # Where Image Type does not say what a picture is, as on most MR scanners, the description may.
        is_stated = _CROSS_SECTION.search(stated)
        for words in stated, "" if is_stated else text(header, "SeriesDescription").upper():
            for name, pattern in _IMAGE_TYPES.items():
                if pattern.search(words):
                    return name
    return next((name for name in ("original", "derived") if name.upper() in stated), None)
