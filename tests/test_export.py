"""Choosing pictures, and the formats that have a class for each. Real loaders read what is written."""

import gc
import io
import os
import shutil
import warnings

import numpy as np
import pyarrow.parquet as parquet
import pydicom
import pytest
import webdataset
from helpers import labelled_folder, run, save, save_frames, scene
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import lookalike
from lookalike import LookalikeError, UsageError
from lookalike.exchange import shards
from lookalike.exchange.names import Names

pytestmark = pytest.mark.usefixtures("inline_indexing")


def tree(folder):
    return {
        each.relative_to(folder).as_posix(): each.read_bytes() for each in folder.rglob("*") if each.is_file()
    }


def samples_in(*tars):
    """As the `webdataset` package reads and decodes them."""
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):  # It leaves its files open.
        found = list(webdataset.WebDataset(list(map(str, tars)), shardshuffle=False).decode("pil"))
        gc.collect(1)
    return {sample["__key__"]: sample for sample in found}


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return lambda kind, folder: datasets.load_dataset(
        kind, data_dir=str(folder), cache_dir=str(tmp_path / "cache")
    )


@pytest.fixture
def pets(index, tmp_path):
    """Two classes in three splits, in which each picture is called `0.jpg` or `1.jpg`."""
    root = tmp_path / "pets"
    for place, folder in enumerate(
        f"{split}/{name}" for split in ("train", "valid", "test") for name in ("cat", "dog")
    ):
        for number in range(2):
            save(root / folder / f"{number}.jpg", scene(10 * place + number, 160, 120), quality=95)
    index.add(root, "cld")
    return root


def id_of(index, path):
    return next(hit.id for hit in index.browse(where={"folder": path.parent}) if hit.path == str(path))


def test_folders_are_the_source_with_its_corrections(index, pets, tmp_path, load_dataset):
    before, out = tree(pets), tmp_path / "out"
    index.correct(id_of(index, pets / "test/dog/1.jpg"), "cat")
    assert index.export(out, format="folders") == 12
    expected = {name.replace("valid", "val"): data for name, data in before.items()}
    expected["test/cat/1-2.jpg"] = expected.pop("test/dog/1.jpg")
    assert (tree(out), tree(pets), sorted(os.listdir(out))) == (expected, before, ["test", "train", "val"])
    loaded = load_dataset("imagefolder", out)
    assert loaded["test"].features["label"].names == ["cat", "dog"]
    labels = {split: list(rows["label"]) for split, rows in loaded.items()}
    assert labels == {"train": [0, 0, 1, 1], "validation": [0, 0, 1, 1], "test": [0, 0, 0, 1]}


def test_the_command_takes_a_list_and_a_filter(index, pets, tmp_path):
    listed = f"{pets}/train/cat/0.jpg\0pets/test\0{pets}/valid/dog/1.jpg\0absent.jpg\0"
    done = run(
        *(
            "export",
            "out",
            "--format",
            "folders",
            "--from",
            "-",
            "--where",
            "folder~cat",
            "--index",
            index.folder,
        ),
        input=listed,
        cwd=tmp_path,
    )
    assert (done.stdout, "lacks: absent.jpg" in done.stderr) == ("Exported 3 images.\n", True)
    assert sorted(tree(tmp_path / "out")) == ["test/cat/0.jpg", "test/cat/1.jpg", "train/cat/0.jpg"]


def test_an_empty_list_exports_nothing(index, pets, tmp_path, caplog):
    assert index.export(tmp_path / "out", format="folders", paths=[]) == 0
    assert "list is empty" in caplog.text and not (tmp_path / "out").exists()
    with pytest.raises(LookalikeError, match=r"No path of the list .*absent\.jpg"):
        index.export(tmp_path / "out", format="folders", paths=["absent.jpg"])
    (tmp_path / "link").symlink_to(pets)
    assert index.export(tmp_path / "a.parquet", paths=tmp_path / "link/test", where="folder~dog") == 2


def test_copies_and_leaks_are_left_out(index, pets, tmp_path, caplog):
    def smaller(source, target):
        Image.open(pets / source).resize((120, 90)).save(pets / target, quality=90)

    smaller("train/cat/0.jpg", "test/cat/leak.jpg")  # The worse copy stays, as it is the test's.
    shutil.copy(pets / "valid/dog/0.jpg", pets / "train/dog/leak.jpg")
    shutil.copy(pets / "test/dog/0.jpg", pets / "valid/dog/leak.jpg")
    smaller("train/dog/1.jpg", "train/dog/0-small.jpg")
    (pets / "train/cat/link.jpg").hardlink_to(pets / "test/cat/1.jpg")
    index.add()
    gone = {
        "train/cat/0.jpg",
        "train/dog/leak.jpg",
        "valid/dog/leak.jpg",
        "train/dog/0-small.jpg",
        "train/cat/link.jpg",
    }
    staying = sorted(set(tree(pets)) - gone)
    index.export(tmp_path / "all", format="folders", without_copies=True)
    assert sorted(tree(tmp_path / "all")) == [name.replace("valid", "val") for name in staying]
    assert "4 images that a test or val split has too" in caplog.text
    assert "1 image of which a copy is kept" in caplog.text
    index.export(tmp_path / "train.parquet", paths=pets / "train", without_copies=True)
    paths = parquet.read_table(tmp_path / "train.parquet")["path"].to_pylist()
    assert paths == [str(pets / name) for name in staying if name.startswith("train")]
    # A copy whose better twin is not chosen is the one to keep.
    assert (
        index.export(tmp_path / "a.parquet", paths=pets / "train/dog/0-small.jpg", without_copies=True) == 1
    )
    save(pets / "test/cat/leak.jpg", scene(999))
    with pytest.raises(LookalikeError, match=r"leak\.jpg cannot be found while it is changed"):
        index.export(tmp_path / "train", format="folders", paths=pets / "train", without_copies=True)


def test_of_copies_with_other_labels_the_corrected_or_commonest_stays(index, tmp_path, caplog):
    first = save(tmp_path / "set/cat/a.png", scene(1))
    for name in ("dog/b.png", "dog/c.png"):
        save(tmp_path / "set" / name, scene(1))
    index.add(tmp_path / "set", "cld")
    index.export(tmp_path / "voted", format="folders", without_copies=True)
    assert os.listdir(tmp_path / "voted") == ["dog"] and "have other labels" in caplog.text
    caplog.clear()
    index.correct(id_of(index, first), "fox")
    index.export(tmp_path / "corrected", format="folders", without_copies=True)
    assert list(tree(tmp_path / "corrected")) == ["fox/a.png"] and "other labels" not in caplog.text


def test_shards_are_bounded_and_loaders_read_them(index, pets, tmp_path, load_dataset, monkeypatch):
    save(pets / "train/cat/v1.2.png", scene(99))
    save(pets / "train/loose.jpg", scene(98))
    rows = [
        f"{name},{name.split('/')[1]},,," for name in tree(pets) if name.count("/") == 2 and "v1" not in name
    ]
    rows += [f"v1.2.png,Émeu,Ein Émeu,3,{pets}/train/cat/v1.2.png"]
    (tmp_path / "t.csv").write_text("\n".join(["file,label,caption,grade,origin", *rows]))
    index.add(metadata=tmp_path / "t.csv", key="file")
    monkeypatch.setattr(shards, "MOST_SAMPLES", 4)
    out = tmp_path / "out"
    assert index.export(out, format="webdataset") == 14
    assert sorted(os.listdir(out)) == [
        "test-000000.tar",
        "train-000000.tar",
        "train-000001.tar",
        "val-000000.tar",
    ]
    assert not any(str(tmp_path).encode() in data for data in tree(out).values())
    train = samples_in(*out.glob("train*"))
    odd = train["v1_2"]
    assert (odd["cls"], odd["txt"], odd["json"]) == (2, "Ein Émeu", {"label": "Émeu", "grade": "3"})
    assert np.array_equal(odd["jpg"], scene(99))
    assert sorted(sample["cls"] for sample in train.values()) == [-1, 0, 0, 1, 1, 2]
    loaded = load_dataset("webdataset", out)
    assert {split: len(rows) for split, rows in loaded.items()} == {"train": 6, "validation": 4, "test": 4}
    row = next(row for row in loaded["train"] if row["cls"] == 2)
    assert (row["jpg"].size, row["txt"], row["json"]) == ((96, 64), "Ein Émeu", odd["json"])
    monkeypatch.setattr(shards, "MOST_BYTES", 1)
    index.export(tmp_path / "dogs", format="webdataset", where="label=dog")
    assert len(os.listdir(tmp_path / "dogs")) == 6
    assert {sample["cls"] for sample in samples_in(*(tmp_path / "dogs").iterdir()).values()} == {1}


def test_names_from_a_table_stay_inside_the_target(index, tmp_path):
    labels = ["../x", "a/b", "a_b", "..", "NUL", str(tmp_path / "escaped"), "é" * 200]
    for number in range(len(labels)):
        save(tmp_path / f"set/{number}/A.png", scene(number))
    rows = [f"{number}/A.png,{label},../../{label}" for number, label in enumerate(labels)]
    (tmp_path / "t.csv").write_text("\n".join(["file,label,split", *rows]))
    index.add(tmp_path / "set", "cld", metadata=tmp_path / "t.csv", key="file")
    for format, depth in ("folders", 2), ("webdataset", 0):
        index.export(tmp_path / "deep/er" / format, format=format)
        written = tree(tmp_path / "deep/er" / format)
        assert [name.count("/") for name in written] == [depth] * len(labels)
    assert len(tree(tmp_path / "deep")) == 2 * len(labels)
    assert {"a_b", "a_b-2", "_x", "_", "_NUL"} < {each.name for each in tmp_path.glob("deep/er/folders/*/*")}


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("aA-2./\\ \0é", max_size=4), max_size=12))
def test_no_two_names_clash(texts):
    names = Names()
    given_out = [names.new(text) for text in texts]
    assert len({name.casefold() for name in given_out}) == len(texts)
    assert all(name and name == name.strip(". ") and not set(name) & set("/\\\0") for name in given_out)


def test_scans_become_pictures_that_name_nobody(index, tmp_path):
    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.PatientName, scan.StudyDate = pydicom.uid.CTImageStorage, "Doe^Jane", "20240301"
    scan.StudyInstanceUID, scan.Modality = "1.2.3.777", "CT"
    scan.set_pixel_data(scene(1)[..., 0].astype(np.uint16), "MONOCHROME2", 12)
    (source := tmp_path / "set/Doe/Doe_1.2.3.777.dcm").parent.mkdir(parents=True)
    scan.save_as(source, enforce_file_format=True)
    save_frames(tmp_path / "set/other/a.gif", [scene(2), scene(3)])
    save(tmp_path / "set/other/b.dat", scene(4), format="PNG")
    (tmp_path / "t.csv").write_text(f"file,patient_id\n{source.name},Doe77")
    index.add(tmp_path / "set", "cld", metadata=tmp_path / "t.csv", key="file")
    with pytest.raises(LookalikeError, match="named after patients"):
        index.export(tmp_path / "out", format="folders")
    index.export(tmp_path / "out", format="webdataset")
    data = (tmp_path / "out/train-000000.tar").read_bytes()
    assert not any(secret in data for secret in (b"Doe", b"1.2.3.777", b"1_2_3_777", b"2024-03"))
    index.export(tmp_path / "a.parquet")
    digest = parquet.read_table(tmp_path / "a.parquet")["digest"][0].as_py()
    found = samples_in(tmp_path / "out/train-000000.tar")
    assert set(found) == {digest, "a", "b_dat"} and found[digest]["json"]["modality"] == "CT"
    assert np.array_equal(found[digest]["png"], lookalike.read_image(source))
    assert np.array_equal(
        found["a"]["png"], Image.open(io.BytesIO((tmp_path / "set/other/a.gif").read_bytes())).convert("RGB")
    )


def test_files_that_changed_underneath(index, pets, tmp_path, caplog):
    (pets / "test/cat/0.jpg").unlink()
    os.utime(pets / "test/cat/1.jpg", (1, 1))
    assert index.export(tmp_path / "fewer", format="folders") == 11
    assert f"1 image deleted since indexing: {pets}/test/cat/0.jpg" in caplog.text
    save(pets / "valid/dog/1.jpg", scene(999))
    with pytest.raises(LookalikeError, match=r"dog/1\.jpg: it has changed"):
        index.export(tmp_path / "out", format="webdataset")
    pets.rename(tmp_path / "unplugged")
    with pytest.raises(LookalikeError, match="offline"):
        index.export(tmp_path / "out", format="folders")
    assert not (tmp_path / "out").exists()


def test_an_interrupted_export_does_not_look_finished(index, pets, tmp_path):
    (out := tmp_path / "out").mkdir()

    def interrupt(step, done, total):
        if done == 5:
            assert os.listdir(out) == [".unfinished"]
            with pytest.raises(UsageError, match="under way or was cut short"):
                index.export(out, format="folders")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.export(out, format="folders", progress=interrupt)
    assert os.listdir(out) == []


def test_what_makes_no_sense_is_refused(index, pets, tmp_path):
    before, out = sorted(tmp_path.glob("[!t]*/**/*")), tmp_path / "out"
    (tmp_path / "link").symlink_to(pets)
    for message, target, options in [
        ("give a --format", out, {}),
        ("no format 'voc'", out, {"format": "voc"}),
        ("--labels needs a --format", tmp_path / "a.parquet", {"labels": "folder"}),
        ("choose vectors", out, {"format": "folders", "method": "cld"}),
        ("choose vectors", out, {"format": "folders", "fitted": True}),
        ("has boxes", out, {"format": "yolo"}),
        ("each box has its own", out, {"format": "coco", "labels": "folder"}),
        ("No image has a field 'breed'", out, {"format": "webdataset", "labels": "breed"}),
        ("is in use", pets, {"format": "folders"}),
        ("in the indexed folder", tmp_path / "link/out", {"format": "folders"}),
        ("Export to this machine", "elsewhere://bucket/out", {"format": "folders"}),
    ]:
        with pytest.raises(LookalikeError, match=message):
            index.export(target, **options)
    (tmp_path / "link").unlink()
    assert sorted(tmp_path.glob("[!t]*/**/*")) == before and not out.exists()


@pytest.mark.parametrize("folders", [["all"], ["train", "val"], ["train/images", "val/images"]])
def test_folders_that_are_no_classes(index, tmp_path, folders, caplog):
    for number, folder in enumerate(folders):
        save(tmp_path / "set" / folder / "a.png", scene(number))
    index.add(tmp_path / "set", "cld")
    with pytest.raises(LookalikeError, match="--labels COLUMN"):
        index.export(tmp_path / "out", format="folders")
    index.export(tmp_path / "out", format="webdataset")
    assert "No classes are written" in caplog.text
    assert not any("cls" in sample for sample in samples_in(*(tmp_path / "out").iterdir()).values())


def test_shards_that_are_indexed_give_the_same_shards(index, pets, tmp_path):
    rows = [
        f"{name},{7 if 'cat' in name else 3},{name.split('/')[1]},It is {name}.,0.5" for name in tree(pets)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["file,cls,label,caption,weight", *rows]))
    index.add(metadata=tmp_path / "t.csv", key="file")
    index.export(first := tmp_path / "first", format="webdataset")
    with lookalike.Index(tmp_path / "again.index") as again:
        again.add(first, "cld", archives=True)
        [hit] = again.browse(where=["caption=It is test/dog/1.jpg.", "cls=3", "label=dog", "weight=0.5"])
        assert hit.path.startswith(str(first / "test-000000.tar"))
        again.export(tmp_path / "second", format="webdataset")
        again.export(tmp_path / "folders", format="folders", paths=hit.path)
        shutil.copytree(first, tmp_path / "kept")
        shard = first / "test-000000.tar"
        shard.write_bytes(shard.read_bytes().replace(b'"dog"', b'"fox"'))
        with pytest.raises(LookalikeError, match="its container has changed"):
            again.export(tmp_path / "stale", format="folders")
    assert tree(tmp_path / "second") == tree(tmp_path / "kept")
    assert list(tree(tmp_path / "folders").values()) == [(pets / "test/dog/1.jpg").read_bytes()]


def test_members_and_keyed_pictures_are_exported(index, tmp_path):
    paths = labelled_folder(tmp_path / "loose", classes=2, each=2)
    index.add(shutil.make_archive(tmp_path / "set", "zip", tmp_path / "loose"), "cld")
    index.export(tmp_path / "members", format="folders")
    assert tree(tmp_path / "members") == tree(tmp_path / "loose")
    index.put("../sku/1.5", paths[0].read_bytes(), {"label": "shoe"})
    index.put("b", scene(7), {"label": "hat"})
    listed = [hit.path for hit in index.browse(where="label=shoe")]
    index.export(tmp_path / "keyed", format="folders", paths=list(map(str, listed)))
    assert tree(tmp_path / "keyed") == {"shoe/1.5.png": paths[0].read_bytes()}
    assert index.export(tmp_path / "all", format="webdataset", without_copies=True) == 5
