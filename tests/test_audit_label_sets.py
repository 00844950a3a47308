"""The audit of a detection set, and the splits that it goes by."""

import shutil
from pathlib import Path

import cv2
import pytest
from helpers import run, save, scene
from label_sets import LABELS, coco, write, write_pictures, write_yolo, yolo_text

import lookalike
from lookalike.learning.splits import splits_of

pytestmark = pytest.mark.usefixtures("inline_indexing")


def short(path):
    return "/".join(Path(path).parts[-2:])


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """A YOLO set with planted faults, each named after itself."""
    data = tmp_path_factory.mktemp("labelled") / "set"
    write_pictures(data)
    table, large = write_yolo(data), scene(50, 384, 256)
    table_box, moved = LABELS["train/2"], [("dining table", 0, 8, 24, 48)]
    for name, (pixels, boxes) in {
        "val/leak": (scene(0), LABELS["train/1"][::-1]),
        "train/fewer": (scene(0), LABELS["train/1"][:1]),
        "train/shifted": (scene(1), moved),
        "train/large": (large, table_box),
        "train/mirrored": (cv2.resize(large[:, ::-1], (288, 192)), [("dining table", 24, 8, 24, 48)]),
        "train/resized": (cv2.resize(large, (288, 192)), moved),
        "train/unlabelled": (scene(60), None),
        "train/orphan": (None, table_box),
        "train/classes": (None, []),
        "train/excluded": (scene(61), table_box),
    }.items():
        if pixels is not None:
            save(data / f"images/{name}.png", pixels)
        if boxes is not None:
            write(data / f"labels/{name}.txt", yolo_text(boxes))
    with lookalike.Index(data.parent / "index") as index:
        index.add(data, "classic", metadata=table, exclude="excluded.png", workers=1)
        yield index, data


def test_each_fault_of_a_detection_set_is_named(faulty):
    report = faulty[0].audit()
    assert report.labels is None and "mislabelled" not in report.checked
    assert report.notes[0].startswith("Images whose label has no object: 1.") and "class" not in str(
        report.notes
    )
    assert [(short(each.path), each.reason) for each in report["leaks"]] == [
        ("val/leak.png", "identical in val and train")
    ]
    assert {short(each.path): (short(each.match), each.reason) for each in report["conflicts"]} == {
        "train/fewer.png": ("train/1.png", "identical, with -1 chair, -1 dining table"),
        "train/shifted.png": ("train/2.png", "identical, with boxes in other places"),
        "train/resized.png": ("train/large.png", "edited copy, with boxes in other places"),
    }
    assert [short(each.path) for each in report["unlabelled"]] == ["train/unlabelled.png"]
    assert [(each.id, each.path) for each in report["orphans"]] == [
        (None, str(faulty[1] / "labels/train/orphan.txt"))
    ]
    assert faulty[0].audit(where="split=val", only="orphans,unlabelled").checked == ["unlabelled"]


def test_the_command_lists_draws_and_saves_them(faulty, tmp_path):
    files = "--sheet", tmp_path / "a.png", "--csv", tmp_path / "a.csv"
    done = run(
        "audit", "--index", faulty[1].parent / "index", "--only", "orphans,unlabelled", "--paths", *files
    )
    assert list(map(short, done.stdout.splitlines())) == ["train/orphan.txt", "train/unlabelled.png"]
    assert "orphans 1, unlabelled 1" in done.stderr and "orphan.txt" in files[3].read_text("utf-8-sig")
    assert files[1].stat().st_size


def test_orphans_are_sought_in_the_files_as_they_are_now(index, tmp_path):
    write_pictures(data := tmp_path / "set")
    index.add(data, "cld", workers=1)
    assert "without its data.yaml or COCO file" in index.audit(only="orphans").notes[0]
    document = coco("val", LABELS | {"val/2": LABELS["val/4"]})
    document["annotations"].append(document["annotations"][0] | {"image_id": 77})
    index.add(metadata=(table := write(data / "val.json", document)), workers=1)
    report = index.audit(only="orphans,unlabelled")
    assert [short(each.path) for each in report["orphans"]] == ["val/2.png", "val/val.json#image_id=77"]
    assert len(report["unlabelled"]) == 3
    write(table, coco("val"))
    (data / "images/val/4.png").unlink()
    assert [short(each.path) for each in index.audit(only="orphans")["orphans"]] == ["val/4.png"]
    table.unlink()
    assert "were not sought" in index.audit(only="orphans").notes[0]


def test_a_table_of_classes_has_orphans_and_gaps_too(index, tmp_path):
    write_pictures(data := tmp_path / "set")
    table = write(
        data / "images/kinds.csv", "file,kind\ntrain/1.png,a\ntrain/2.png,b\nval/1.png,\nval/9.png,a\n"
    )
    index.add(data, "cld", metadata=table, workers=1)
    report = index.audit("kind", only="orphans,unlabelled")
    assert [each.path for each in report["orphans"]] == [str(data / "images/val/9.png")]
    assert [short(each.path) for each in report["unlabelled"]] == ["train/3.png", "val/1.png", "val/4.png"]


@pytest.mark.parametrize(
    ("roots", "splits"),
    [
        (
            ["test"],
            {"test/train2017/a": "train", "test/Training/b": "train", "test/validation/test/a": "val"},
        ),
        (["a"], {"a/bus/1": None, "a/train/1": None, "a/test_tube/1": None, "a/car/1": None}),
        (["a"], {"a/x_train/1": "train", "a/x_test/1": "test", "a/fold2/1": "fold2", "a/dev_set/1": "dev"}),
        (["train", "valid"], {"train/test/1": "train", "valid/1": "val"}),
        (["test"], {"test/bus/1": None}),
    ],
)
def test_the_split_of_a_folder(index, tmp_path, roots, splits):
    for name in splits:
        save(tmp_path / f"{name}.png", scene(0))
    index.add([tmp_path / root for root in roots], "cld", workers=1)
    with index._reading() as catalogue:
        files = list(catalogue.files.every())
        found = splits_of(catalogue, files)
    assert {
        Path(file.path).relative_to(tmp_path).as_posix()[:-4]: found.get(file.id) for file in files
    } == splits


def test_a_copy_in_one_folder_is_named_though_its_label_or_its_archive_keeps_it(index, tmp_path):
    write_pictures(data := tmp_path / "set")
    write_yolo(data)
    for kind, suffix in ("images", "png"), ("labels", "txt"):
        shutil.copy(data / f"{kind}/val/1.{suffix}", data / f"{kind}/val/again.{suffix}")
    for name in "ab":
        save(tmp_path / f"packed/{name}.png", scene(70))
    packed = shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "packed")
    index.add([data, packed], "cld", metadata=data / "data.yaml", workers=1)
    assert [short(each.path) for each in index.audit(only="copies")["copies"]] == [
        "packed.zip/b.png",
        "val/again.png",
    ]


def test_shards_of_one_split_do_not_leak_and_a_field_comes_before_the_folder(index, tmp_path):
    save(tmp_path / "one/a.png", scene(0))
    for shard in ("train-00000", "train-00001"):
        shutil.make_archive(tmp_path / "set" / shard, "tar", tmp_path / "one")
    loose = save(tmp_path / "set/val/b.png", scene(0))
    index.add(tmp_path / "set", "cld", archives=True, workers=1)
    assert [each.path for each in index.audit(only="leaks")["leaks"]] == [str(loose)]
    index.add(metadata=write(tmp_path / "splits.csv", "file,split\nb.png,Training\n"), workers=1)
    assert not index.audit(only="leaks")["leaks"]
