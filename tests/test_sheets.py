"""What is written under the pictures of a sheet."""

import pytest
from helpers import save, scene
from PIL import ImageDraw

import lookalike
from lookalike.plots.tiles import Tile, captions


@pytest.fixture
def written(monkeypatch):
    lines = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda pen, place, text, *_, **__: lines.append(text))
    return lines


@pytest.mark.parametrize(
    "paths, names",
    [
        (
            ["/p/birds/a.jpg", "/p/birds/b.jpg", "/p/boats/a.jpg"],
            ["birds/a.jpg", "birds/b.jpg", "boats/a.jpg"],
        ),
        (["/e/case1/ST/SE/1", "/e/case2/ST/SE/2"], ["case1/ST/SE/1", "case2/ST/SE/2"]),
        (["/a/x.jpg", "/b/a/x.jpg"], ["/a/x.jpg", "b/a/x.jpg"]),
    ],
)
def test_names_are_long_enough_to_tell_their_folders_apart(paths, names):
    assert captions([Tile(None, "1.", path=path) for path in paths]) == [["1.", name] for name in names]


def test_a_search_sheet_names_each_case_and_shows_the_fields_asked_for(index, tmp_path, written):
    for case in 1, 2:
        save(tmp_path / f"export/case{case}/SE1/IM0.png", scene(case))
    (tmp_path / "cases.csv").write_text("case,Diagnosis\ncase1,cyst\ncase2,\n")
    index.add(tmp_path / "export", "rgb", metadata=tmp_path / "cases.csv", workers=1)
    index.search(scene(1)).draw_sheet(tmp_path / "sheet.png", show="Diagnosis")
    assert [written[-4], written[-3], written[-1]] == ["cyst", "case1/SE1/IM0.png", "case2/SE1/IM0.png"]


def test_a_wrong_label_is_drawn_with_its_files_name(tmp_path):
    path = str(save(tmp_path / "cats/7.png", scene(1)))
    finding = lookalike.Finding(
        id=1, path=path, score=0.6, reason="", flagged=True, label="cat", suggested="dog"
    )
    assert captions(finding._tiles()) == [["60% → dog", "not cat?", "cats/7.png"]]
