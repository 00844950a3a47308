"""YOLO and COCO, as `export` writes them."""

import json

import pytest
import yaml
from helpers import save, scene
from pycocotools.coco import COCO

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")

CATEGORIES = {1: "person", 3: "no", 7: "gull: é", 90: "unused"}
TRIANGLE = [20, 10, 120, 10, 20, 60]
CROWD = {"size": [100, 200], "counts": [100, 300, 19_600]}
OBJECTS = {
    "train/a.jpg": [
        {"category_id": 7, "bbox": [20, 10, 100, 50], "segmentation": [TRIANGLE]},
        {"category_id": 1, "bbox": [150.5, 50, 49.5, 50]},
    ],
    "train/A.png": [
        {"category_id": 3, "bbox": [0, 0, 50, 25]},
        {"category_id": 1, "bbox": [1, 0, 3, 100], "iscrowd": 1, "segmentation": CROWD},
    ],
    "train/empty.jpg": [],
    "val/b.jpg": [{"category_id": 3, "bbox": [100, 50, 101, 25]}],
}


@pytest.fixture
def source(index, tmp_path):
    """A COCO set of pictures of 200 × 100, and one that it does not list."""
    for seed, name in enumerate([*OBJECTS, "train/unlisted.jpg"]):
        save(tmp_path / "set" / name, scene(seed, 200, 100))
    images = [{"id": id, "file_name": name, "width": 200, "height": 100} for id, name in enumerate(OBJECTS)]
    objects = [each | {"image_id": id} for id, own in enumerate(OBJECTS.values()) for each in own]
    coco = {
        "images": images,
        "annotations": [each | {"id": id} for id, each in enumerate(objects)],
        "categories": [{"id": id, "name": name} for id, name in CATEGORIES.items()],
    }
    (tmp_path / "set/all.json").write_text(json.dumps(coco))
    index.add(tmp_path / "set", "cld", metadata=tmp_path / "set/all.json")
    return tmp_path / "set"


def texts(folder):
    return {each.relative_to(folder).as_posix(): each.read_text() for each in folder.rglob("*.txt")}


def objects_in(file):
    """By picture, the name and box of each object, as pycocotools reads them."""
    coco = COCO(file)
    return {
        image["file_name"]: [
            (coco.cats[each["category_id"]]["name"], each["bbox"]) for each in coco.imgToAnns[id]
        ]
        for id, image in coco.imgs.items()
    }


def exported_again(folder, labels, format):
    out = folder.with_name(f"{folder.name}-{format}")
    with lookalike.Index(out.with_suffix(".index")) as index:
        index.add(folder, "cld", archives=format != "yolo", metadata=labels and folder / labels)
        index.export(out, format=format)
    return out


def test_coco_to_yolo_and_back(index, source, tmp_path, caplog):
    assert index.export(tmp_path / "first", format="yolo") == 4
    assert "1 image without labels" in caplog.text and "crowds (1), the outlines" in caplog.text
    out = (tmp_path / "first").rename(tmp_path / "moved")
    assert yaml.safe_load((out / "data.yaml").read_bytes()) == {
        "train": "images/train",
        "val": "images/val",
        "names": {0: "person", 1: "no", 2: "gull: é", 3: "unused"},
    }
    assert texts(out) == {
        "labels/train/A.txt": "1 0.125 0.125 0.25 0.25\n",
        "labels/train/a-2.txt": "2 0.35 0.35 0.5 0.5\n0 0.87625 0.75 0.2475 0.5\n",
        "labels/train/empty.txt": "",
        "labels/val/b.txt": "1 0.75 0.625 0.5 0.25\n",
    }
    assert (out / "images/train/a-2.jpg").read_bytes() == (source / "train/a.jpg").read_bytes()
    assert objects_in(exported_again(out, "data.yaml", "coco") / "annotations/instances_train.json") == {
        "A.png": [("no", [0, 0, 50, 25])],
        "a-2.jpg": [("gull: é", [20, 10, 100, 50]), ("person", [150.5, 50, 49.5, 50])],
        "empty.jpg": [],
    }
    again = exported_again(out, "data.yaml", "yolo")
    assert (texts(again), (again / "data.yaml").read_bytes()) == (
        texts(out),
        (out / "data.yaml").read_bytes(),
    )


def test_coco_keeps_ids_outlines_and_crowds(index, source, tmp_path):
    index.export(out := tmp_path / "out", format="coco", paths=source / "train")
    coco = COCO(out / "annotations/instances_train.json")
    assert {id: each["name"] for id, each in coco.cats.items()} == CATEGORIES
    assert all((out / "images/train" / image["file_name"]).is_file() for image in coco.imgs.values())
    [gull], [crowd] = (coco.loadAnns(ids) for ids in (coco.getAnnIds(catIds=7), coco.getAnnIds(iscrowd=True)))
    assert (gull["segmentation"], gull["area"]) == ([TRIANGLE], 2500)
    assert (crowd["segmentation"], crowd["area"]) == (CROWD, 300)
    assert sorted(coco.anns) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("row", "settings"),
    [("2 0.1 0.1 0.6 0.1 0.1 0.6\n", {}), ("1 0.5 0.5 0.4 0.2 0.4 0.5 2 0 0 0\n", {"kpt_shape": [2, 3]})],
    ids=["outlines", "poses"],
)
def test_yolo_keeps_its_rows_and_gets_the_keys_that_it_needs(tmp_path, row, settings, caplog):
    save(tmp_path / "set/images/train/a.jpg", scene(1))
    (tmp_path / "set/labels/train").mkdir(parents=True)
    (tmp_path / "set/labels/train/a.txt").write_text(row)
    settings = settings | {"train": "images/train", "names": {0: "z", 1: "y", 2: "x"}}
    (tmp_path / "set/data.yaml").write_text(yaml.safe_dump(settings))
    out = exported_again(tmp_path / "set", "data.yaml", "yolo")
    assert texts(out) == {"labels/train/a.txt": row}
    assert yaml.safe_load((out / "data.yaml").read_bytes()) == settings | {"val": "images/train"}
    assert "validates on train" in caplog.text


def test_boxes_go_through_shards(index, source, tmp_path):
    index.export(tmp_path / "direct", format="coco")
    index.export(tmp_path / "shards", format="webdataset")
    through = exported_again(tmp_path / "shards", None, "coco")
    for name in "annotations/instances_train.json", "annotations/instances_val.json":
        assert objects_in(through / name) == objects_in(tmp_path / "direct" / name)


def test_labels_that_were_edited_since_loading_are_not_exported(index, source, tmp_path):
    (source / "all.json").write_text((source / "all.json").read_text().replace("100, 50, 101", "10, 50, 10"))
    with pytest.raises(lookalike.LookalikeError, match=r"all\.json have changed"):
        index.export(tmp_path / "out", format="yolo")
    index.add()
    index.export(tmp_path / "out", format="yolo")
    assert texts(tmp_path / "out")["labels/val/b.txt"] == "1 0.075 0.625 0.05 0.25\n"
