"""Which folders give the classes."""

import pytest
from helpers import save, scene

from lookalike.errors import LookalikeError
from lookalike.learning.folder_labels import refuse_ambiguous_folders


def indexed(index, root, folders):
    for number, folder in enumerate(folders.split() * 2):
        save(root / folder / f"{number}.png", scene(number, 32, 32))
    index.add(root, "cld", workers=1)


def classes(index, **options):
    return {name: each["queries"] for name, each in index.evaluate(**options)["cld"]["classes"].items()}


def test_splits_within_classes_stop_and_the_remedy_works(index, tmp_path):
    indexed(index, tmp_path / "set", "bus/train bus/test dino/train dino/test")
    tests = [tmp_path / "set/bus/test", tmp_path / "set/dino/test"]
    for options in ({}, {"queries": tests}):
        with pytest.raises(LookalikeError, match=r"would be one class.*--labels folder:2"):
            index.evaluate(**options)
    assert classes(index, labels="folder:2") == {"bus": 4, "dino": 4}
    assert classes(index, labels="folder:2", queries=tests) == {"bus": 2, "dino": 2}
    assert classes(index, labels="folder") == {"train": 4, "test": 4}


def test_classes_within_splits_need_no_option(index, tmp_path):
    indexed(index, tmp_path / "set", "train/bus train/dino test/bus test/dino")
    assert classes(index) == {"bus": 4, "dino": 4}
    assert classes(index, queries=tmp_path / "set/test") == {"bus": 2, "dino": 2}


@pytest.mark.parametrize(
    ("folders", "level"),
    [
        ("bus dino train", None),
        ("bullet_train freight_train test_tube", None),
        ("animals/cat animals/dog things/bus", None),
        ("Training/bus Training/train val2017/bus val2017/train", None),
        ("seg_train/seg_train/sea seg_test/seg_test/sea", None),
        ("train/bus/images train/dino/images", 2),
        ("train/bus/images test/dino/images", 2),
        ("bus/train/images bus/test/images dino/train/images", 3),
        ("2023/bus 2024/bus 2024/dino", 2),
        ("bus/train dino/test", 2),
        ("train test", 2),
    ],
)
def test_layouts(folders, level):
    paths = [f"/data/{folder}/1.png" for folder in folders.split()]
    if level is None:
        assert refuse_ambiguous_folders(paths) is None
    else:
        with pytest.raises(LookalikeError, match=f"--labels folder:{level}"):
            refuse_ambiguous_folders(paths)
