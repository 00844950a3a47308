"""What a DICOM header says: the allowed fields, the pixels' shape, and values for one frame."""

import math
from contextlib import suppress
from typing import Any

from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.multival import MultiValue

from ..limits import MAX_ASPECT
from ..metadata import Metadata, first_date, hash_identifier, with_values
from .codes import term

_HASHED = {"study": "StudyInstanceUID", "series": "SeriesInstanceUID", "accession": "AccessionNumber"}
_EVENTS = "Study", "Series", "Acquisition", "Content"
_SPACINGS = "PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio"


def get(dataset: Dataset, keyword: str) -> Any:
    """As `dataset.get`, which is several times slower for the many attributes that are absent."""
    tag, present = tag_for_keyword(keyword), dataset.keys()
    return dataset[tag].value if tag is not None and tag in present else None


def text(dataset: Dataset, keyword: str) -> str:
    with suppress(Exception):  # a malformed value costs no picture
        value = get(dataset, keyword)
        return "" if value is None else str(value).strip(" \0")
    return ""


def fields(header: Dataset) -> Metadata:
    def coded(field: str, keyword: str, group: str | None = None) -> str:
        with suppress(Exception):
            items = get(header, keyword) or (group and get(for_frame(header, 0, group), keyword))
            return term(field, items[0]) if items else ""
        return ""

    instance = text(header, "InstanceNumber")
    dates = (
        f"{day} {text(header, event + 'Time')}" for event in _EVENTS if (day := text(header, event + "Date"))
    )
    return with_values(
        date=first_date(dates) or first_date([text(header, "AcquisitionDateTime")]),
        instance=int(instance) if instance.removeprefix("-").isdecimal() and len(instance) <= 12 else None,
        modality=text(header, "Modality"),
        body_part=text(header, "BodyPartExamined")
        or coded("body_part", "AnatomicRegionSequence", "FrameAnatomySequence"),
        view=text(header, "ViewPosition") or coded("view", "ViewCodeSequence"),
        **{
            name: hash_identifier(value)
            for name, keyword in _HASHED.items()
            if (value := text(header, keyword))
        },
    )


def pixel_aspect(header: Dataset, index: int) -> float:
    """A pixel's height over its width."""
    measures = for_frame(header, index, "PixelMeasuresSequence")
    for keyword in _SPACINGS:
        with suppress(Exception):  # a malformed value costs no picture
            if pair := get(measures, keyword):
                aspect = float(pair[0]) / float(pair[1])
                if 1 / MAX_ASPECT <= aspect <= MAX_ASPECT:
                    return aspect
    return 1


def for_frame(header: Dataset, index: int, sequence: str) -> Dataset:
    """A frame's attributes. Enhanced multi-frame files keep them in groups, for each frame or for all."""
    for keyword, at in ("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0):
        groups = get(header, keyword) or ()
        if at < len(groups) and (items := get(groups[at], sequence)):
            return items[0]
    return header


def number(dataset: Dataset, keyword: str) -> float | None:
    """The first value, if it is a finite number."""
    with suppress(ValueError, TypeError, IndexError):
        value: Any = get(dataset, keyword)
        number = float(value[0] if isinstance(value, MultiValue) else value)
        return number if math.isfinite(number) else None
    return None
