"""The audit of an indexed data set."""

import csv
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import SHARED, labelled_folder, needs_shared, run, run_json, save, scene
from PIL import Image

import lookalike
from lookalike import LookalikeError, UsageError
from lookalike.audit import measures, pixels
from lookalike.catalogue.verdicts import Verdicts
from lookalike.duplicates.content_cache import _VERSION

pytestmark = pytest.mark.usefixtures("inline_indexing")

COPIES = "leaks,conflicts,copies"


def names(findings):
    return [Path(finding.path).stem for finding in findings]


def stamps(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*.*")}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Three kinds in train/ and test/, and one planted fault of each kind, named after it."""
    folder = tmp_path_factory.mktemp("faulty")
    images = folder / "images"
    train = labelled_folder(images / "train", classes=3, each=14)
    for kind in range(3):
        save(images / f"test/kind{kind}/t.png", scene(900 + kind, kind=kind))
    picture = [scene(950 + number, kind=0) for number in range(5)]
    for name, planted in {
        "mislabelled": scene(940, kind=1),
        "blurry": cv2.GaussianBlur(picture[0], (0, 0), 3),
        "dark": picture[1] // 6,
        "overexposed": 255 - (255 - picture[2]) // 5,
        "blank": np.full_like(picture[3], 120),
        "odd_sized": scene(954, 400, 40, kind=0),
    }.items():
        save(images / f"train/kind0/{name}.png", planted)
    save(images / "test/kind1/leaks.jpg", lookalike.read_image(train[15]), quality=95)
    shutil.copy(train[30], images / "train/kind1/conflicts.png")
    shutil.copy(train[3], images / "train/kind0/copies.png")
    with lookalike.Index(folder / "index") as index:
        index.add(images, "classic", workers=1)
        yield index, images


def test_each_planted_fault_is_named_and_no_file_changes(faulty):
    index, images = faulty
    before, report = stamps(images), index.audit()
    assert stamps(images) == before
    assert (report.images, report.labels) == (54, "folder")
    assert report.checked == [kind for kind in report.TITLES if kind not in ("orphans", "unlabelled")]
    for kind in (*pixels.KINDS, "leaks", "conflicts", "copies"):
        assert names(report[kind]) == [kind]
    wrong = {Path(each.path).stem: (each.label, each.suggested) for each in report["mislabelled"]}
    assert wrong["mislabelled"] == ("kind0", "kind1") and wrong["conflicts"] == ("kind1", "kind2")
    assert wrong.keys() <= report.keys()
    assert report["leaks"][0].match == str(images / "train/kind1/01.png")
    assert report["leaks"][0].reason == "edited copy in test and train"
    assert (report["conflicts"][0].label, report["conflicts"][0].match_label) == ("kind1", "kind2")


def test_a_clean_set_has_nothing_flagged_and_top_lists_the_worst_all_the_same(collection):
    index, _ = collection
    assert not any(index.audit().values())
    report = index.audit(top=3, only=["mislabelled,blurry", "odd-sized"])
    assert report.checked == ["mislabelled", "blurry", "odd_sized"] and not report["dark"]
    for kind in report.checked:
        scores = [finding.score for finding in report[kind] if not finding.flagged]
        assert len(scores) == 3 and scores == sorted(scores, reverse=True)


def test_what_was_learnt_from_the_labels_has_no_say(faulty, tmp_path):
    with lookalike.Index(shutil.copytree(faulty[0].folder, tmp_path / "index")) as index:
        before, chosen = index.audit(only="mislabelled,outliers", top=9), index.subset(9)
        index.learn()
        assert index.info()["default_method"] == "learned"
        assert index.audit(only="mislabelled,outliers", top=9) == before and index.subset(9) == chosen
        with pytest.raises(UsageError, match="cannot judge"):
            index.audit(method="learned")


def test_where_chooses_the_files_but_their_copies_are_sought_everywhere(faulty):
    report = faulty[0].audit(where=f"folder={faulty[1] / 'test'}")
    assert report.images == 4
    assert {kind: names(found) for kind, found in report.items() if found} == {"leaks": ["leaks"]}


def test_a_stranger_is_an_outlier(index, tmp_path):
    for number in range(30):
        save(tmp_path / f"images/{number}.png", scene(number, kind=0))
    save(tmp_path / "images/stranger.png", scene(50, kind=1))
    index.add(tmp_path / "images", "classic", workers=1)
    assert names(index.audit(only="outliers", top=1)["outliers"]) == ["stranger"]


def test_outliers_are_judged_by_a_networks_own_vectors(index, tmp_path, tiny_models):
    labelled_folder(tmp_path / "images", classes=2, each=8)
    index.add(tmp_path / "images", "neural", workers=1)
    vectors = index.vectors("dino")
    points = vectors.array / np.linalg.norm(vectors.array, axis=1, keepdims=True)
    distances = np.sort(1 - points @ points.T)[:, 1:4].mean(axis=1)
    assert index.audit(only="outliers", top=1)["outliers"][0].path == vectors.paths[distances.argmax()]


def test_labels_splits_and_cases_come_from_a_table_with_gaps(index, tmp_path):
    paths = labelled_folder(tmp_path / "images", classes=2, each=12)
    shutil.copy(paths[5], again := paths[5].with_name("again.png"))
    rows = [[path, path.parent.name, "train", f"c{number // 2}"] for number, path in enumerate(paths)]
    rows[0][1], rows[2][1], rows[7][1], rows[13][2] = "kind1", "", "=lonely", "val"
    with open(table := tmp_path / "table.csv", "w", newline="") as file:
        csv.writer(file).writerows([["file", "Kind", "split", "case"], *rows, [again, "kind0", "val", ""]])
    index.add(tmp_path / "images", "classic", metadata=table, workers=1)
    report = index.audit("Kind")
    assert [(each.path, each.suggested) for each in report["mislabelled"]] == [(str(paths[0]), "kind0")]
    assert names(report["leaks"]) == ["again"] and not report["copies"]
    assert report.notes == [
        "Values of case that lie in several splits: 1, such as c6.",
        "Images with no label: 1; `lookalike label` suggests some.",
        "Classes of one picture or case, which cannot be checked: '=lonely'.",
    ]
    assert b",'=lonely," in index.audit("kind", top=30, only="dark").as_csv()
    assert not index.audit(only="leaks", splits="kind")["leaks"]


def test_links_leak_and_only_folders_that_differ_are_splits(index, tmp_path):
    data = tmp_path / "dev" / "data"
    first = save(data / "train/train/a.png", scene(1))
    second = save(data / "train/bus/b.png", scene(2))
    (data / "val/bus").mkdir(parents=True)
    os.link(second, data / "val/bus/linked.png")
    shutil.copy(first, data / "train/bus/moved.png")
    shutil.copy(second, save(tmp_path / "backup/c.png", scene(3)).with_name("kept.png"))
    index.add([data, tmp_path / "backup"], "cld", workers=1)
    report = index.audit(only=COPIES)
    assert [(Path(each.path).stem, each.match) for each in report["leaks"]] == [("linked", str(second))]
    assert (names(report["conflicts"]), names(report["copies"])) == (["moved"], ["kept"])
    assert set(names(index.audit(only="copies")["copies"])) == {"kept", "linked", "moved"}


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ("{number}.png", "every label is 'images'"),
        ("unlabelled/{number}.png", "no image has one"),
        ("{number}/a.png", "two classes of several"),
        ("{parity}/{split}/{number}.png", "--labels folder:2"),
    ],
)
def test_without_usable_labels_the_rest_is_reported(index, tmp_path, layout, cause):
    for number in range(12):
        name = layout.format(number=number, parity=number % 2, split=("train", "test")[number // 6])
        save(tmp_path / "images" / name, scene(number) // (1 if number else 8))
    index.add(tmp_path / "images", "classic", workers=1)
    report = index.audit()
    assert len(report["dark"]) == 1 and report["mislabelled"] == [] and "mislabelled" not in report.checked
    assert cause in " ".join(report.notes)


def test_a_class_with_no_look_of_its_own_is_named_and_not_flagged(index, tmp_path):
    labelled_folder(tmp_path / "images", classes=4, each=15)
    for kind in range(4):
        save(tmp_path / f"images/misc/{kind}.png", scene(700 + kind, kind=kind))
    index.add(tmp_path / "images", "classic", workers=1)
    report = index.audit(only="mislabelled")
    assert not report["mislabelled"] and report.notes[0].endswith("not flagged: 'misc'.")


def test_limits_follow_the_set_and_one_picture_can_be_judged(index, tmp_path):
    save(tmp_path / "night/0.png", scene(0) // 5)
    index.add(tmp_path / "night", "cld", workers=1)
    assert names(index.audit()["dark"]) == ["0"]
    for number in range(1, 10):
        save(tmp_path / f"night/{number}.png", scene(number) // 5)
    index.add(workers=1)
    assert not any(index.audit(only=pixels.KINDS).values())


def test_a_volume_is_checked_only_for_copies(index, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    save(tmp_path / "images/test/picture.png", scene(0))
    voxels = np.stack([scene(seed)[..., 0] for seed in range(5)], axis=2)
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), tmp_path / "images/test/scan.nii")
    shutil.copytree(tmp_path / "images/test", tmp_path / "images/train")
    index.add(tmp_path / "images", "cld", workers=1)
    report = index.audit()
    assert names(report["leaks"]) == ["picture", "scan"]
    assert "Videos and volumes, whose pixels are not checked: 1." in report.notes
    report.draw_sheet(tmp_path / "sheet.png")


def test_measures_are_kept_and_go_with_the_picture(index, tmp_path, monkeypatch):
    paths = [save(tmp_path / f"images/{number}.png", scene(number) // 8) for number in range(3)]
    index.add(tmp_path / "images", "cld", workers=1)
    keys = [(lookalike.disk.digest_of(path.read_bytes()), measures.NAME) for path in paths]
    assert len(index.audit()["dark"]) == 3
    monkeypatch.setattr(measures, "decode", None)
    paths[0].unlink()
    save(paths[1], scene(9))
    report = index.audit(only="dark")
    assert names(report["dark"]) == ["2"] and "1 file that is changed" in report.notes[0]
    index.remove(paths[0])
    store = Verdicts(index.folder, _VERSION)
    assert set(store.load(keys)) == set(keys[1:])
    store.close()
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(LookalikeError, match=r"No image is left.*offline"):
        index.audit()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"only": "fuzzy"}, "choose from mislabelled"),
        ({"top": 0}, "1 or more"),
        ({"labels": "species"}, "No image has a field"),
        ({"splits": "part"}, "No image has a field"),
    ],
)
def test_wrong_calls_are_refused(collection, options, cause):
    with pytest.raises(UsageError, match=cause):
        collection[0].audit(**options)


def test_the_command_line_gives_a_table_json_csv_paths_and_a_sheet(faulty, tmp_path):
    index, images = faulty
    report, where = index.audit(), ("--index", index.folder)
    files = "--csv", tmp_path / "audit.csv", "--sheet", tmp_path / "audit.png"
    assert run_json("audit", *files, *where) == report.as_dict()
    rows = csv.DictReader(files[1].read_text("utf-8-sig").splitlines())
    assert [(row["kind"], row["path"]) for row in rows] == [
        (kind, finding.path) for kind, found in report.items() for finding in found
    ]
    with Image.open(files[3]) as sheet:
        assert sheet.getcolors(1000) is None
    table = run("audit", *where)
    assert all(finding.path in table.stdout for found in report.values() for finding in found)
    assert "Checked 54 images: mislabelled" in table.stderr
    assert run("audit", "--only", "leaks", "--paths", *where).stdout == f"{images}/test/kind1/leaks.jpg\n"
    assert "destroy" in run("audit", "--csv", images / "train/kind0/00.png", *where, status=2).stderr


@needs_shared
@pytest.mark.parametrize("name", ["medical", "shapes", "corel1k"])
def test_few_real_pictures_are_flagged(index, tmp_path, name):
    for number, path in enumerate(sorted((SHARED / "data" / name).glob("*/*"))[::12]):
        (tmp_path / "images").mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / f"images/{number}{path.suffix}")
    index.add(tmp_path / "images", "cld", workers=1)
    assert sum(map(len, index.audit(only=list(pixels.FAULTS)).values())) < 0.03 * len(index)
