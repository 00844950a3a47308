"""Which fields of a DICOM header are taken."""

import pytest
from dicom_files import file, item
from test_images import GREY

from lookalike.images import (
    decode,
    hash_identifier,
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
