"""The diverse subset."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import labelled_folder, run, run_json, save, scene
from PIL import Image

from lookalike import LookalikeError, UsageError
from lookalike.clustering import subset
from lookalike.distances import unit


def traversal(points):
    batches = list(subset.farthest_first(points))
    return [np.concatenate(part) for part in zip(*batches, strict=True)]


def test_points_on_a_circle():
    angles = np.radians([0, 10, 20, 90, 170])
    order, distances = traversal(np.c_[np.cos(angles), np.sin(angles)].astype(np.float32))
    assert order.tolist() == [2, 4, 3, 0, 1]
    assert distances == pytest.approx(1 - np.cos(np.radians([180, 150, 70, 20, 10])), abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_batches_give_the_order_of_one_pick_at_a_time(seed, monkeypatch):
    monkeypatch.setattr(subset, "POOL_SIZE", 2 + 9 * seed)
    monkeypatch.setattr(subset, "BLOCK_SIZE", 37)
    rng = np.random.default_rng(seed)
    points = unit(rng.normal(size=(20, 8)).repeat(10, axis=0) + rng.normal(0, 0.4, (200, 8)))
    expected = [int(np.argmax(points @ points.sum(axis=0)))]
    while len(expected) < 200:
        expected.append(int((points @ points[expected].T).max(axis=1).argmin()))
    assert traversal(points.astype(np.float32))[0].tolist() == expected


@pytest.mark.parametrize("value", [0, 0.5])
def test_equal_points_are_each_given_once(value, monkeypatch):
    monkeypatch.setattr(subset, "POOL_SIZE", 8)
    assert sorted(traversal(np.full((100, 4), value, np.float32))[0]) == list(range(100))


@pytest.mark.parametrize("method", [None, "cedd + fcth + ehd + cld + csd(bins=32)"])
def test_every_kind_is_met_before_any_is_met_twice(collection, method):
    chosen = collection[0].subset(4, method=method)
    assert len({Path(hit.path).parent for hit in chosen}) == 4


def test_copies_count_once_and_deleted_files_not_at_all(index, tmp_path):
    paths = labelled_folder(tmp_path / "images", classes=2, each=3)
    shutil.copy(paths[0], paths[0].with_name("copy.png"))
    resaved = save(paths[2].with_suffix(".jpg"), scene(2, kind=0), quality=98)
    index.add(tmp_path / "images", "classic")
    paths[1].unlink()
    chosen = index.subset(100)
    assert {hit.path for hit in chosen} == set(map(str, [*paths, resaved])) - {str(paths[1])}
    assert Path(chosen[-1].path) in (paths[2], resaved)
    assert chosen.notes == ["There are only 6 different pictures, so all are chosen."]
    assert {Path(hit.path).parent.name for hit in index.subset(3, where="folder=kind1")} == {"kind1"}
    with pytest.raises(LookalikeError, match="No image is left"):
        index.subset(1, where="folder=nowhere")
    with pytest.raises(UsageError, match="at least 1"):
        index.subset(0)


def test_the_command_line_prints_copies_and_draws(collection, tmp_path):
    index, paths = collection
    chosen, sheet, table = index.subset(9), tmp_path / "sheet.png", tmp_path / "subset.csv"
    options = "--copy-to", tmp_path / "out", "--sheet", sheet, "--csv", table, "--index", index.folder
    assert run("subset", 9, "--paths", *options).stdout.splitlines() == [hit.path for hit in chosen]
    copies = {path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert copies == {Path(hit.path).read_bytes() for hit in chosen}
    assert len(table.read_text().splitlines()) == 10
    with Image.open(sheet) as picture:
        assert picture.getcolors(1000) is None
    listed = run_json("subset", 9, "--index", index.folder)
    assert [hit["id"] for hit in listed] == [hit.id for hit in chosen]
    assert "destroy" in run("subset", 9, "--sheet", paths[0], "--index", index.folder, status=2).stderr
