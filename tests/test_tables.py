"""Which images a table's rows name, and what loading it again does."""

import os
import shutil
import unicodedata

import numpy as np
import pytest
from dicom_files import file as dicom_file
from helpers import run, run_json, save, scene

from lookalike.errors import LookalikeError, UsageError

pytestmark = pytest.mark.usefixtures("inline_indexing")

ACCESSIONS = {"one": "ACC77120031", "two": "ACC77120032"}
STUDIES = {"one": "1.2.840.99.5551", "two": "1.2.840.99.5552"}


class Shelf:
    """A folder of generated pictures, its index, and tables beside it."""

    def __init__(self, index, folder):
        self.index, self.home, self.root = index, folder, folder / "photos"

    def fill(self, *names):
        for seed, name in enumerate(names):
            save(self.root / name, scene(seed, 32, 32), format="PNG")
        self.update()
        return self

    def update(self):
        return self.index.add(self.root, "cld", workers=1)

    def load(self, text, name="table.csv", **options):
        (self.home / name).write_text(text, encoding="utf-8", newline="")
        return self.index.add(metadata=self.home / name, workers=1, **options).table

    def hits(self, **options):
        found = self.index.search(**({"images": scene(0)} | options), k=100)
        return {os.path.relpath(hit.path, self.root): hit for hit in found}

    def field(self, name):
        return {path: hit.metadata[name] for path, hit in self.hits().items() if name in hit.metadata}

    def bytes_kept(self):
        self.index.close()
        return b"".join(path.read_bytes() for path in self.index.folder.rglob("*") if path.is_file())


@pytest.fixture
def shelf(index, tmp_path):
    return Shelf(index, tmp_path)


@pytest.fixture
def pacs(shelf):
    """Two cases, whose files have the same names."""
    for seed, (case, name) in enumerate((case, name) for case in STUDIES for name in ("IM0001", "IM0002")):
        (shelf.root / case).mkdir(parents=True, exist_ok=True)
        pixels = np.ascontiguousarray(scene(seed)[..., 0])
        data = dicom_file(pixels, AccessionNumber=ACCESSIONS[case], StudyInstanceUID=STUDIES[case])
        (shelf.root / case / name).write_bytes(data)
    shelf.update()
    return shelf


def numbers(rows):
    return [row["row"] for row in rows]


def test_every_way_to_name_a_file(shelf):
    shelf.fill("trip/café.png", "trip/other.png", "home/third.png")
    (shelf.home / "link").symlink_to(shelf.root)
    for spelling in [
        "photos/trip/café.png",
        "./trip/café.png",
        f"{shelf.root}/trip/café.png",
        f"{shelf.home}/link/trip/café.png",
        "D:\\Old Name\\TRIP\\CAFÉ.PNG",
        "/Volumes/disk/photos/trip/café.png",
        unicodedata.normalize("NFD", "café.png"),
        "café",
        "trip\\café",
    ]:
        report = shelf.load(f"note,which\n{len(spelling)} letters,{spelling}\n")
        assert (report.key, report.images, report.columns) == ("which", 1, ["note"])
        assert shelf.field("note") == {"trip/café.png": f"{len(spelling)} letters"}


def test_a_stem_names_both_a_raw_file_and_its_jpeg(shelf):
    shelf.fill("shot.dng", "shot.jpg")
    assert shelf.load("photo,note\nshot,dawn\n").images == 2


def test_one_column_may_mix_files_stems_and_folders(shelf):
    shelf.fill("a/x.png", "a/y.png", "b/z.png", "b/w.png")
    shelf.load("path,note\na/x.png,1\ny,2\nb/,3\n")
    assert shelf.field("note") == {"a/x.png": "1", "a/y.png": "2", "b/z.png": "3", "b/w.png": "3"}


def test_rows_that_match_nothing_or_several_are_reported_and_not_applied(shelf):
    shelf.fill("a/x.png", "b/x.png", "b/y.png", "b/z.png", "b/z.jpg")
    report = shelf.load("file,note\nx.png,1\n\ny.png,2\ngone.png,3\nc/y.png,4\nz,5\n,6\n")
    assert shelf.field("note") == {"b/y.png": "2"}
    assert report.ambiguous == [{"row": 2, "value": "x.png"}, {"row": 7, "value": "z"}]
    assert numbers(report.unmatched) == [5, 6, 8]


def test_the_exact_spelling_and_the_whole_relative_path_win(shelf):
    shelf.fill("x.png", "sub/x.png", "a.png", "A.png")
    if len(shelf.index) < 4:
        pytest.skip("the file system ignores letter case")
    shelf.load("file,note\nx.png,top\nA.png,upper\n")
    assert shelf.field("note") == {"x.png": "top", "A.png": "upper"}


def test_another_cases_file_of_the_same_name_is_not_taken(shelf):
    shelf.fill("IM1.png", "IM2.png", "IM3.png")
    other = save(shelf.home / "unindexed" / "IM3.png", scene(99))
    report = shelf.load(f"file,note\nD:\\out\\photos\\IM1.png,ours\nD:\\out\\case9\\IM2.png,no\n{other},no\n")
    assert shelf.field("note") == {"IM1.png": "ours"}
    assert numbers(report.unmatched) == [3, 4]


def test_a_row_for_each_case(pacs):
    report = pacs.load("Case,Diagnosis\nONE,pneumonia\ntwo,fracture\nthree,absent\n")
    assert (report.images, numbers(report.unmatched), report.text_columns) == (4, [4], ["diagnosis"])
    assert set(pacs.hits(images=None, text="fracture")) == {"two/IM0001", "two/IM0002"}
    assert set(pacs.hits(images=pacs.root / "one/IM0001", exclude_same="case")) == {
        "two/IM0001",
        "two/IM0002",
    }


def test_repeated_names_need_their_folder(pacs):
    text = "case,file,note\none,IM0001,a\none,IM0002,b\ntwo,IM0001,c\ntwo,IM0002,d\n"
    with pytest.raises(LookalikeError, match="--key FOLDER,FILE"):
        pacs.load(text, key="file")
    assert pacs.load(text, key="case,file") == pacs.load(text)
    assert pacs.field("note") == {"one/IM0001": "a", "one/IM0002": "b", "two/IM0001": "c", "two/IM0002": "d"}


@pytest.mark.parametrize(
    ("name", "identifiers"), [("accession", ACCESSIONS), ("study", STUDIES), ("ref", STUDIES)]
)
def test_identifiers_match_by_hash_and_are_not_kept(pacs, name, identifiers):
    report = pacs.load(f"{name},finding\n {identifiers['two'].lower()} ,cyst\n")
    assert report.columns == ["finding"]
    assert pacs.field("finding") == {"two/IM0001": "cyst", "two/IM0002": "cyst"}
    assert set(pacs.hits(where={"accession": ACCESSIONS["two"]})) == {"two/IM0001", "two/IM0002"}
    assert set(pacs.hits(where=f"study={STUDIES['one']}")) == {"one/IM0001", "one/IM0002"}
    assert identifiers["two"].lower().encode() not in pacs.bytes_kept().lower()


def test_other_columns_neither_leak_nor_override_identifiers(pacs):
    study = pacs.field("study")["one/IM0001"]
    pacs.load(f"file,order,study,height\none/IM0001,{ACCESSIONS['one']},CT chest,180\n")
    metadata = pacs.hits()["one/IM0001"].metadata
    assert (metadata["study"], metadata["table_study"]) == (study, "CT chest")
    assert (metadata["height"], metadata["table_height"]) == (64, "180")
    assert b"77120031" not in pacs.bytes_kept()


def test_the_file_column_beats_a_label_that_names_folders(shelf):
    shelf.fill("cat/a.png", "cat/b.png", "dog/c.png", "dog/d.png")
    assert shelf.load("label,which,note\ncat,a.png,1\ndog,c.png,2\n").key == "which"
    assert shelf.field("note") == {"cat/a.png": "1", "dog/c.png": "2"}
    with pytest.raises(LookalikeError, match=r"label matches, but the files in which.*--key"):
        shelf.load("label,which,note\ncat,a.jpg,1\ndog,c.jpg,2\n")


def test_small_numbers_are_no_key_by_chance(shelf):
    shelf.fill("1.png", "2.png", "3.png")
    assert shelf.load("id,file,grade\n1,3.png,2\n2,1.png,3\n3,2.png,1\n").key == "file"
    with pytest.raises(LookalikeError, match=r"small numbers.*--key"):
        shelf.load("patient,grade\nAnn,2\nBo,3\n")
    assert shelf.load("grade,image\n2,1\n3,2\n").key == "image"
    shelf.load("nr,grade\n3,1\n", key="NR")
    assert shelf.field("grade") == {"3.png": "1"}


def test_an_absent_case_number_is_not_a_file(shelf):
    shelf.fill("1/5.png", "2/6.png", "2/7.png")
    assert numbers(shelf.load("case,note\n1,a\n2,b\n7,c\n").unmatched) == [4]
    assert shelf.field("note") == {"1/5.png": "a", "2/6.png": "b", "2/7.png": "b"}


def test_two_columns_of_different_files_are_ambiguous(shelf):
    shelf.fill("a.png", "b.png")
    with pytest.raises(LookalikeError, match="before and after match different images"):
        shelf.load("before,after,note\na.png,b.png,x\n")


def test_conflicting_rows_are_not_merged(shelf, caplog):
    shelf.fill("a.png", "b.png", "case/c.png", "case/d.png")
    report = shelf.load("path,note\na.png,x\nA.PNG,y\nb.png,z\nb.png,z\ncase,all\nc.png,own\n")
    assert shelf.field("note") == {"b.png": "z", "case/d.png": "all"}
    assert numbers(report.conflicting) == [2, 3, 6, 7]
    assert "Rows 2 (a.png), 3 (A.PNG)" in caplog.text


@pytest.mark.parametrize("name", ["table.csv", "table v2.csv"])
def test_a_corrected_table_replaces_the_old_one(shelf, monkeypatch, name):
    shelf.fill("a.png", "b.png", "c.png")
    shelf.load("file,caption,patient\na.png,tumour,Quixote\nb.png,cyst,Quixote\nc.png,polyp,Quixote\n")
    monkeypatch.setattr("lookalike.indexing.batch.decode_frames", lambda data: pytest.fail("decoded again"))
    shelf.load("file,caption\na.png,abscess\nb.png,\n", name)
    assert (shelf.field("caption"), shelf.field("patient")) == ({"a.png": "abscess"}, {})
    assert list(shelf.hits(images=None, text="tumour cyst polyp Quixote abscess")) == ["a.png"]
    assert b"quixot" not in shelf.bytes_kept().lower()


def test_tables_about_other_columns_or_images_add_up(shelf):
    shelf.fill("a.png", "b.png", "c.png", "d.png")
    shelf.load("file,case,caption\na.png,1,x\nb.png,1,y\nc.png,2,z\n", "first.csv")
    shelf.load("file,case,grade\na.png,1,4\nb.png,1,5\n", "grades.csv")
    shelf.load("file,case,caption\nd.png,3,w\n", "more.csv")
    assert shelf.field("caption") == {"a.png": "x", "b.png": "y", "c.png": "z", "d.png": "w"}
    assert shelf.field("grade") == {"a.png": "4", "b.png": "5"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,note\nabsent.png,new\n", "No row"),
        ("accession,note\n1.23457E+15,new\n", "rounded"),
        ("file,note\na.png,x\na.png,y\n", "different things"),
        ("file,note\n", "no table"),
    ],
)
def test_a_table_that_applies_to_nothing_loses_nothing(shelf, text, cause):
    shelf.fill("a.png").load("file,note\na.png,kept\n")
    with pytest.raises(LookalikeError, match=cause):
        shelf.load(text)
    assert shelf.field("note") == {"a.png": "kept"}


def test_choosing_columns(shelf):
    shelf.fill("a.png")
    text = "file,Patient Name,Caption,label,size\na.png,Ann,cyst,T2,5\n"
    assert shelf.load(text).text_columns == ["patient_name", "caption", "label"]
    report = shelf.load(text, columns=["LABEL"], text_columns=["caption"])
    assert (report.columns, report.text_columns) == (["caption", "label"], ["caption"])
    assert [bool(shelf.hits(images=None, text=word)) for word in ("cyst", "T2", "Ann")] == [
        True,
        False,
        False,
    ]
    for options in ({"columns": ["nope"]}, {"text_columns": ["nope"]}, {"key": "nope"}):
        with pytest.raises(UsageError, match="no column 'nope'; it has file, patient_name"):
            shelf.load(text, **options)


def test_cells_follow_a_moved_file(shelf):
    shelf.fill("old/a.png", "b.png").load("file,caption\na.png,heron\nb.png,gull\n")
    shutil.move(shelf.root / "old/a.png", shelf.root / "renamed.png")
    shelf.update()
    assert list(shelf.hits(images=None, text="heron", where="caption=heron")) == ["renamed.png"]
    shelf.load("file,caption\nb.png,tern\n")
    assert shelf.field("caption") == {"b.png": "tern"}


def test_the_command_line(shelf):
    shelf.fill("a.png", "b.png")
    table, where = shelf.home / "t.csv", ("--index", shelf.index.folder)
    table.write_text("file;caption;kind\na.png;a renal cyst;CT\ngone.png;x;y\n")
    assert "Row 3" in run("index", "--metadata", table, *where).stderr
    [hit] = run_json("search", "--text", "kidney", "--where", "kind=ct", "--vote", "kind", *where)
    assert (hit["metadata"]["caption"], hit["vote"]) == ("a renal cyst", {"CT": 1})


def test_accession_numbers_that_a_spreadsheet_stripped_of_zeros_match_and_are_not_kept(shelf):
    shelf.root.mkdir()
    for seed, (name, number) in enumerate({"a": "0077120031", "b": "0077120032", "c": "077120032"}.items()):
        pixels = np.ascontiguousarray(scene(seed)[..., 0])
        (shelf.root / f"{name}.dcm").write_bytes(dicom_file(pixels, AccessionNumber=number))
    shelf.update()
    report = shelf.load("accession,finding\n77120031,cyst\n77120032,mass\n")
    assert (shelf.field("finding"), numbers(report.ambiguous)) == ({"a.dcm": "cyst"}, [3])
    report = shelf.load("file,accession,finding\na.dcm,77120031,cyst\nb.dcm,77120032,mass\n")
    assert report.columns == ["finding"]
    assert b"7712003" not in shelf.bytes_kept()
