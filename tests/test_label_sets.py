"""`--metadata` with COCO, YOLO, JSON Lines and Parquet."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import run, save, scene
from label_sets import CLASSES, LABELS, coco, labels_in, write, write_pictures, write_yolo
from memory_storage import MemoryStorage
from PIL import Image, ImageOps

import lookalike
from lookalike import Box, LookalikeError, storage
from lookalike.metadata.boxes import classes_of, fields_of_record, turned
from lookalike.metadata.tables import record_files
from lookalike.metadata.tables.extending import extend_table
from lookalike.metadata.tables.yolo_lines import parse_lines

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def data(tmp_path):
    write_pictures(tmp_path / "set")
    return tmp_path / "set"


def load(index, folder, table, **options):
    return index.add(folder, "cld", metadata=table, workers=1, **options).table


def found(index, where):
    return sorted("/".join(Path(hit.path).with_suffix("").parts[-2:]) for hit in index.browse(where=where))


def classes(index):
    with index._reading() as catalogue:
        return classes_of(catalogue)


def records(split):
    return [
        {
            "file_name": f"{name.split('/')[1]}.png",
            "objects": {"bbox": [list(box[1:]) for box in boxes], "category": [box[0] for box in boxes]},
        }
        for name, boxes in LABELS.items()
        if name.startswith(split)
    ]


def as_yolo(data):
    return [write_yolo(data)]


def as_coco(data):
    return [
        write(data / f"annotations/instances_{split}2017.json", coco(split)) for split in ("train", "val")
    ]


def as_roboflow_coco(data):
    return [write(data / f"images/{split}/_annotations.coco.json", coco(split)) for split in ("train", "val")]


def as_image_folder(data):
    texts = {split: "\ufeff" + "\r\n\r\n".join(map(json.dumps, records(split))) for split in ("train", "val")}
    return [write(data / f"images/{split}/metadata.jsonl", text) for split, text in texts.items()]


def as_parquet(data):
    for split in ("train", "val"):
        pq.write_table(pa.Table.from_pylist(records(split)), data / f"{split}-00000-of-00001.parquet")
    return sorted(data.glob("*.parquet"))


@pytest.mark.parametrize("tables", [as_yolo, as_coco, as_roboflow_coco, as_image_folder, as_parquet])
def test_each_format_gives_the_same_splits_objects_and_boxes(index, data, tables):
    for table in tables(data):
        report = load(index, data, table)
        assert sorted(report.columns) == ["objects", "split"] and not report.unmatched + report.ambiguous
    assert labels_in(index) == LABELS
    assert found(index, "split=val") == ["val/1", "val/4"]
    assert found(index, "objects=Chair") == ["train/1", "val/4"] and not found(index, "objects=table")
    assert found(index, "objects=") == ["train/3"]
    assert index.values("objects", as_filters=True) == {"dining table": 3, "chair": 2}
    # Boxes are no field, and a split is no word.
    assert index.info()["fields"] == ["format", "height", "objects", "split", "width"]
    hits = index.search(text="chair")
    assert len(hits) == 2 and b"0.25" not in hits.as_csv() and not index.search(text="train width")
    assert set(hits[0].metadata) == {"format", "width", "height", "objects", "split"}


def test_classes_keep_their_numbers_and_boxes_follow_moves_and_leave_with_their_table(index, data):
    load(index, data, yolo := write_yolo(data))
    assert classes(index) == list(enumerate(CLASSES))
    os.rename(data / "images/val/4.png", data / "images/val/5.png")
    index.add(workers=1)
    assert labels_in(index)["val/5"] == LABELS["val/4"]
    index.remove(yolo)
    assert labels_in(index) == {} and classes(index) == []
    load(index, data, as_coco(data)[0])
    assert classes(index) == [(1, "chair"), (11, "unused"), (21, "dining table")]


def test_a_column_called_boxes_is_a_field_as_any_other(index, data):
    load(index, data, write_yolo(data))
    load(index, data, write(data / "stock.csv", "file,Boxes,box list\ntrain/1.png,12,a\ntrain/2.png,3,b\n"))
    assert found(index, "boxes>5") == found(index, "box list=a") == ["train/1"] and labels_in(index) == LABELS


def test_a_picture_that_one_split_lacks_is_not_taken_from_another(index, data):
    val = write(data / "annotations/instances_val.json", coco("val"))
    with pytest.raises(LookalikeError, match="match no indexed image of the split val"):
        load(index, data / "images/train", val)
    (data / "images/val/1.png").unlink()
    assert [row["value"] for row in load(index, data, val).unmatched] == ["1.png"]
    assert labels_in(index) == {"val/4": LABELS["val/4"]}


def test_all_pictures_may_lie_in_one_splits_folder_and_a_folder_called_test_is_no_split(index, tmp_path):
    for name in "14":
        save(tmp_path / f"test/train/{name}.png", scene(int(name)))
    load(index, tmp_path / "test", write(tmp_path / "test/val.json", coco("val")))
    assert found(index, "split=val") == ["train/1", "train/4"]
    assert load(index, None, write(tmp_path / "test/all.json", coco("val"))).columns == ["objects"]


def test_coco_keeps_outlines_crowds_and_poses_and_captions_add_to_them(index, data, caplog):
    from pycocotools import mask as masks
    from pycocotools.coco import COCO

    crowd = masks.encode(np.asfortranarray(np.pad(np.ones((8, 12), np.uint8), ((16, 40), (24, 60)))))
    rle, document = crowd | {"counts": crowd["counts"].decode()}, coco("train")
    first, second, third, _ = document["annotations"]
    first |= {"segmentation": [[24, 16, 72, 16, 48, 48]], "keypoints": [48, 32, 2, 0, 0, 0], "bbox": None}
    second |= {"segmentation": rle, "iscrowd": 1, "bbox": masks.toBbox(crowd).tolist()}
    third["bbox"] = list(map(str, third["bbox"]))
    third["category_id"], document["annotations"][3]["bbox"] = 99, [1, 2, "wide", 4]
    path = write(data / "instances_train.json", document)
    load(index, data, path)
    assert "2.png (annotation 4 has a bbox" in caplog.text and "train/2" not in labels_in(index)
    said = [
        {"id": number, "image_id": 0, "caption": text} for number, text in enumerate(["A heron.", "A lake."])
    ]
    load(
        index, data, write(data / "captions_train.json", {"images": document["images"], "annotations": said})
    )
    [hit] = index.search(text="lake")
    outlined, many, unknown = index.image(hit.id).boxes
    assert outlined == Box(
        "chair",
        0.25,
        0.25,
        0.5,
        0.5,
        False,
        [[0.25, 0.25, 0.75, 0.25, 0.5, 0.75]],
        None,
        [0.5, 0.5, 2, 0, 0, 0],
    )
    assert (
        many == Box("dining table", 0.25, 0.25, 0.125, 0.125, crowd=True, mask=rle) and unknown.name == "99"
    )
    assert len(COCO(path).getAnnIds(0)) == 3 and hit.metadata["caption"] == "A heron.\nA lake."


@pytest.mark.parametrize("stored", [True, False])
def test_coco_boxes_follow_exif_if_the_sizes_show_that_they_were_drawn_on_the_stored_pixels(
    index, tmp_path, stored
):
    pixels, images, annotations, wanted = np.zeros((64, 96, 3), np.uint8), [], [], {}
    pixels[8:24, 12:48] = 255
    for turn in range(1, 9):
        (exif := Image.Exif())[0x0112] = turn
        path = save(tmp_path / f"set/{turn}.png", pixels, exif=exif)
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
            drawn = image if stored else upright
            (x, y, right, bottom), (width, height) = drawn.getbbox(), drawn.size
        images.append({"id": turn, "file_name": path.name, "width": width, "height": height})
        annotations.append({"image_id": turn, "category_id": 1, "bbox": [x, y, right - x, bottom - y]})
        x, y, right, bottom = upright.getbbox()
        wanted[f"set/{turn}"] = [("1", x, y, right - x, bottom - y)]
    load(
        index, tmp_path / "set", write(tmp_path / "coco.json", {"images": images, "annotations": annotations})
    )
    assert labels_in(index) == wanted


def test_an_outline_and_a_pose_turn_with_their_box():
    box = Box("a", 0.1, 0.2, 0.3, 0.4, polygons=[[0.1, 0.2, 0.4, 0.6]], keypoints=[0.1, 0.2, 2])
    assert turned(box, 6) == Box(
        "a", 0.4, 0.1, 0.4, 0.3, polygons=[[0.8, 0.1, 0.4, 0.4]], keypoints=[0.8, 0.1, 2]
    )


@pytest.mark.parametrize("bbox", [[48, 32, 90, 60], [0.5, 0.5, 0.2, 0.2]])
def test_boxes_in_another_convention_are_left_out_and_their_objects_stay(index, data, bbox, caplog):
    record = {"file_name": "train/1.png", "objects": [{"bbox": bbox, "label": "cat"}]}
    load(index, data, write(data / "boxes.json", [record]))
    assert (
        "do not fit" in caplog.text and labels_in(index) == {} and found(index, "objects=cat") == ["train/1"]
    )


@pytest.mark.parametrize(
    "paths",
    [
        "train: ../images/train\nval: ../images/val",
        "path: /content/drive/set\ntrain: images/train\nvalid: [images/val/, images/absent]",
        "path: ../datasets/set\ntrain: train.txt\nval: lists/val.txt",
        "train: C:\\Users\\me\\set\\images\\train\nval: set/images/val\ndownload: raise SystemExit",
    ],
)
def test_yolo_paths_as_people_write_them(index, data, paths):
    write_yolo(data)
    write(data / "train.txt", "".join(f"./images/train/{name}.png\r\n" for name in "123"))
    write(data / "lists/val.txt", f"/elsewhere/set/images/val/1.png\n\n{data / 'images/val/4.png'}")
    load(index, data, write(data / "data.yaml", f"{paths}\nnames:\n  0: chair\n  2: dining table\n  3: no"))
    assert labels_in(index) == LABELS and found(index, "split=val") == ["val/1", "val/4"]
    assert classes(index)[-1] == (3, "no")


def test_yolo_tells_a_missing_label_from_an_empty_one_and_names_a_faulty_one(index, data, caplog):
    write_yolo(data)
    (data / "labels/train/2.txt").unlink()
    write(data / "labels/val/1.txt", "0 0.5 0.5 0.1 0.1\n0 48 32 10 10\n")
    load(index, data, write(data / "data.yaml", "train: images\nval: images/val\nnc: 3"))
    assert {name: len(boxes) for name, boxes in labels_in(index).items()} == {
        "train/1": 3,
        "train/3": 0,
        "val/4": 1,
    }
    assert "1.txt, whose line 2 has coordinates that are not fractions" in caplog.text
    assert "in two splits count for the first: 2" in caplog.text and len(found(index, "split=train")) == 5


@pytest.mark.parametrize(
    ("line", "pose", "extras"),
    [
        ("\ufeff0.0\t0.5 0.4 0.2 0.4 0.93\r\n", None, {}),
        ("0 0.4 0.2 0.6 0.2 0.5 0.6", None, {"polygons": [[0.4, 0.2, 0.6, 0.2, 0.5, 0.6]]}),
        ("0 0.5 0.2 0.6 0.4 0.5 0.6 0.4 0.4", None, {"polygons": [[0.5, 0.2, 0.6, 0.4, 0.5, 0.6, 0.4, 0.4]]}),
        ("0 0.5 0.4 0.2 0.4 0.5 0.3 1 0 0 0", (2, 3), {"keypoints": [0.5, 0.3, 1, 0, 0, 0]}),
        ("0 0.5 0.4 0.2 0.4 0.5 0.3 0 0", (2, 2), {"keypoints": [0.5, 0.3, 2, 0, 0, 0]}),
    ],
)
def test_each_kind_of_yolo_line_gives_its_box(line, pose, extras):
    assert parse_lines(line.encode(), {0: "a"}, pose) == [Box("a", 0.4, 0.2, 0.2, 0.4, **extras)]


@pytest.mark.parametrize(
    "line", ["1 .5 .5 .1 .1", "0 .5 .5 .1", "0 0,5 0,5 0,1 0,1", "0 nan .5 .1 .1", "inf 0 0 0 0"]
)
def test_a_faulty_yolo_line_is_named(line):
    with pytest.raises(ValueError, match="line 2"):
        parse_lines(f"\n{line}".encode(), {0: "a"}, None)


def test_a_run_loads_labels_that_were_mended_and_a_later_table_still_wins(index, data, caplog):
    (table := data / "link.yaml").symlink_to(shutil.move(write_yolo(data), data.parent / "blob"))
    load(index, data, table)
    load(index, None, write(data / "splits.csv", "file,split\ntrain/2.png,test\n"))
    write(data / "labels/train/2.txt", "")
    assert "have changed since" in index.audit(only="leaks").notes[0]
    index.add(workers=1)
    assert labels_in(index) == LABELS | {"train/2": []} and found(index, "split=test") == ["train/2"]
    assert not index.audit(only="leaks").notes
    write(table, "train: [")
    index.add(workers=1)
    assert "keeps the earlier labels" in caplog.text and len(labels_in(index)) == 5


def test_the_rows_of_a_parquet_container_give_their_boxes(index, data):
    for name, bbox in ("sides", [48, 8, 24, 48]), ("corners", [48, 8, 72, 56]):
        image = {"bytes": (data / "images/train/2.png").read_bytes(), "path": f"{name}/2.png"}
        row = {"image": image, "objects": {"bbox": [bbox], "category": ["dining table"]}}
        pq.write_table(pa.Table.from_pylist([row]), path := data / f"{name}.parquet")
        index.add(path, "cld", workers=1)
    assert (
        labels_in(index) == {"sides/2": LABELS["train/2"]} and len(found(index, "objects=dining table")) == 2
    )


def test_a_picture_that_arrives_later_gets_its_boxes(index, data):
    late = shutil.move(data / "images/val/4.png", data.parent)
    load(index, data, table := write_yolo(data))
    shutil.move(late, data / "images/val")
    index.add(workers=1)
    with index._writing() as catalogue:
        assert extend_table(catalogue, str(table), [5]) == 1
    assert labels_in(index) == LABELS


@pytest.mark.parametrize("place", ["zip", "server"])
@pytest.mark.parametrize("tables", [as_yolo, as_coco, as_parquet])
def test_a_set_is_read_where_it_lives(index, data, place, tables):
    names, server = [table.relative_to(data).as_posix() for table in tables(data)], MemoryStorage()
    if place == "zip" and tables is as_parquet:
        names = [table.relative_to(data).as_posix() for table in as_image_folder(data)]
    top = shutil.make_archive(data, "zip", data) if place == "zip" else "memory://bucket/set"
    for path in data.rglob("*.*"):
        server.put(f"memory://bucket/set/{path.relative_to(data).as_posix()}", path.read_bytes())
    shutil.rmtree(data)
    with storage.registered("memory", server):
        for name in names:
            load(index, top, f"{top}/{name}")
        assert labels_in(index) == LABELS and found(index, "split=val") == ["val/1", "val/4"]
        assert index.audit(only="orphans").checked == ["orphans"]
        index.remove([f"{top}/{name}" for name in names])
        assert labels_in(index) == {} and len(index) == 5


def test_a_label_file_sends_us_to_no_other_server(index, data):
    other = MemoryStorage()
    other.put("memory://other/val.txt", b"images/val/1.png")
    write_yolo(data)
    with storage.registered("memory", other):
        load(
            index, data, write(data / "data.yaml", "train: images/train\nval: memory://other/val.txt\nnc: 3")
        )
    assert not other.opened and not found(index, "split=val")


def test_parquet_as_hugging_face_writes_it_has_class_names_and_its_pictures_are_not_fields(index, data):
    import datasets

    label = datasets.ClassLabel(names=list(CLASSES))
    objects = {
        "bbox": datasets.List(datasets.List(datasets.Value("float32"))),
        "category": datasets.List(label),
    }
    features = datasets.Features(
        image=datasets.Image(), label=label, score=datasets.Value("float64"), objects=objects
    )
    row = {"label": 2, "score": 1.234, "objects": {"bbox": [[48, 8, 24, 48]], "category": [2]}}
    row["image"] = {"bytes": b"not read", "path": "2.png"}
    datasets.Dataset.from_list([row], features).to_parquet(data / "labels.parquet")
    assert sorted(load(index, data, data / "labels.parquet").columns) == ["label", "objects", "score"]
    assert found(index, ["label=dining table", "score<2"]) == ["train/2"]
    assert labels_in(index) == {"train/2": LABELS["train/2"]} and classes(index) == list(enumerate(CLASSES))


def test_json_lines_are_a_table_like_any_other(index, data):
    lines = [
        {
            "case": "val",
            "text": "A heron",
            "shot": {"day": "2024-03-25T13:05:00Z"},
            "tags": ["a", "b"],
            "name": "Ann",
        },
        {"case": "nowhere", "text": None},
    ]
    table = write(data / "cases.jsonl", "\n".join(map(json.dumps, lines)))
    assert load(index, data, table, columns="text,shot_day,tags").unmatched == [
        {"row": 2, "value": "nowhere"}
    ]
    assert found(index, ["shot_day>=2024-03", "tags=a; b"]) == ["val/1", "val/4"]
    assert len(index.search(text="heron")) == 2 and "name" not in load(index, None, table).columns


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"images": [{"id": 1, "file_name": "a', "not valid JSON"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        ("a.json", '{"shapes": []}', "neither a COCO file"),
        ("a.json", '{"images": ["a.png"]}', "not a list of objects"),
        ("a.json", '{"images": [{"id": 1}]}', "Image 1 of .* has no file_name"),
        ("a.json", '{"images": [{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}]}', "have the id 1"),
        ("a.jsonl", '{"file": "a"}\n{"file": ', "Line 2 of"),
        ("a.jsonl", '{"file": "a"}\n3', "Row 2 of .* is no object"),
        ("a.jsonl", '{"file": "a", "objects": {"bbox": [[1, 2]]}}', "not four numbers"),
        ("a.jsonl", "", "holds no records"),
        pytest.param("a.jsonl", " " * 200_001, "larger than the limit", id="large"),
        ("a.parquet", "file,label", "no Parquet file"),
        ("a.yaml", "train: [a\nval: b", "not valid YAML at line 2"),
        ("a.yaml", "train: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a.yaml", "train: images", "needs `names`"),
        ("a.yaml", "names: [a]", "names no folder"),
        ("a.yaml", "train: &a [*a]\nnames: [a]", "not valid YAML|must be a folder"),
        ("a.yaml", "train: a\nnames: [a]\nkpt_shape: 17", "kpt_shape"),
    ],
)
def test_a_bad_file_stops_the_run_before_it_starts(index, tmp_path, monkeypatch, name, text, cause):
    monkeypatch.setattr(record_files, "MAX_BYTES", 200_000)
    with pytest.raises(LookalikeError, match=cause):
        load(index, tmp_path, write(tmp_path / name, text))


def test_only_a_list_of_sound_boxes_in_a_sidecar_is_taken_for_boxes():
    box = Box("a", 0, 0.25, 0.5, 0.5, polygons=[[0, 0, 1, 1]])
    assert fields_of_record({"boxes": [box.as_dict()]})["objects"] == "a"
    assert list(fields_of_record({"boxes": []}).values()) == ["[]"]
    for other in (None, "", 3, [[1, 2, 3, 4]], [{"name": "a"}], [box.as_dict() | {"x": float("nan")}]):
        assert fields_of_record({"boxes": other}) == {}


def test_the_command_says_what_it_loaded(data, tmp_path):
    done = run("index", data, "--metadata", write_yolo(data), "--method", "cld", "--index", tmp_path / "i")
    assert "describes 5 images: objects, split." in done.stdout + done.stderr
    with lookalike.Index(tmp_path / "i") as index:
        assert labels_in(index) == LABELS
