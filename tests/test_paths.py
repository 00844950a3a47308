"""Names that users write for indexed paths, on any system."""

import ntpath
import os
from types import SimpleNamespace

import pytest

from lookalike.errors import LookalikeError
from lookalike.evaluation import trec
from lookalike.metadata.paths import PathFinder

DRIVES = [
    "C:\\Photos\\bus\\1.jpg",
    "C:\\Photos\\1.jpg",
    "D:\\Scans\\bus\\1.jpg",
    "\\\\nas\\share\\dino\\2.jpg",
]


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("d:/scans/BUS/1.JPG", [2]),
        ("Scans\\bus\\1", [2]),
        ("..\\Photos\\1.jpg", [1]),
        ("1.jpg", [1]),
        ("bus/1.jpg", [0, 2]),
        ("\\\\nas\\share\\dino\\2.jpg", [3]),
        ("Z:\\dino\\2.jpg", [3]),
        ("/mnt/scans/bus/1.jpg", [2]),
        ("/mnt/old/bus/1.jpg", [0, 2]),
        ("cat/2.jpg", None),
        ("us/1.jpg", None),
        ("", None),
    ],
)
def test_paths_on_several_drives(name, places):
    finder = PathFinder(DRIVES, "C:\\Tables", ["C:\\Photos", "D:\\Scans", "\\\\nas\\share\\"])
    assert finder.find([name]).get(name) == places


def test_a_whole_drive_as_the_root():
    finder = PathFinder(["E:\\a.jpg", "E:\\x\\a.jpg"], "C:\\", ["E:\\"])
    assert finder.find(["a.jpg", "F:\\x\\a.jpg"]) == {"a.jpg": [0], "F:\\x\\a.jpg": [1]}


def test_a_whole_name_beats_a_stem_and_a_uid_has_no_extension():
    finder = PathFinder(["/p/a.png", "/p/a", "/p/1.2.3", "/p/b.png", "/p/B.png"], "/p")
    assert finder.find(["A", "1.2", "B", "B.PNG"]) == {"A": [1], "B": [4], "B.PNG": [3, 4]}


def test_trec_names_on_several_drives(monkeypatch):
    monkeypatch.setattr(trec, "os", SimpleNamespace(path=ntpath, sep="\\", fsencode=os.fsencode))
    assert trec.identifiers(DRIVES[:2]) == ["bus/1.jpg", "1.jpg"]
    names = trec.Names(DRIVES)
    assert [names.find(name) for name in trec.identifiers(DRIVES)] == [0, 1, 2, 3]
    assert [names.find(name) for name in ("Scans/bus/1", "2", "other/bus/1.jpg")] == [2, 3, None]
    with pytest.raises(LookalikeError, match="could be"):
        names.find("bus/1.jpg")


def test_a_name_of_endless_folders_fits_nothing():
    assert PathFinder(["/p/a.png"], "/p", ["/p"]).find(["/x" * 1000 + "/a.png"]) == {}
