"""The classifier against scikit-learn's, its folds, and the labels and groups that it is given."""

import shutil

import numpy as np
import pytest
from helpers import labelled_folder, save, save_frames, scene
from sklearn.kernel_ridge import KernelRidge

from lookalike import LookalikeError
from lookalike.distances import unit
from lookalike.learning import classifier
from lookalike.learning.classifier import FOLDS, CrossFit, assign_folds
from lookalike.learning.labels import find_groups, group_fields, read_labels
from lookalike.vectors import neighbours


def blobs(count, classes, noise, width=24, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(classes, size=count)
    points = rng.normal(size=(classes, width))[codes] + noise * rng.normal(size=(count, width))
    return unit(points.astype(np.float32)), codes


def test_held_out_scores_are_those_of_kernel_ridge_without_the_fold():
    points, codes = blobs(200, 4, 2)
    codes[::7] = -1
    folds = assign_folds(codes, np.arange(200) // 2)
    fit = CrossFit(points, codes, folds)
    for fold in range(FOLDS):
        taught = (folds != fold) & (codes >= 0)
        oracle = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.375).fit(
            points[taught], np.eye(4)[codes[taught]]
        )
        rows = np.flatnonzero(folds == fold)
        assert fit.scores(rows) == pytest.approx(oracle.predict(points[rows]), abs=5e-3)


def test_folds_keep_groups_whole_and_spread_each_class():
    codes, groups = np.repeat([0, 1, -1], 20), np.arange(60) // 4
    folds = assign_folds(codes, groups)
    assert (folds.reshape(-1, 4) == folds[::4, None]).all()
    assert set(folds[:20]) == set(folds[20:40]) == set(range(FOLDS))
    assert set(folds[40:]) == {-1}


def test_confidence_is_the_share_that_is_right_even_with_few_landmarks(monkeypatch):
    monkeypatch.setattr(classifier, "MAX_LANDMARKS", 100)
    points, codes = blobs(3000, 6, 3)
    fit = CrossFit(points[:1000], codes[:1000], assign_folds(codes[:1000], np.arange(1000)))
    found = fit.classifier.probabilities(points[1000:])
    right = found.argmax(axis=1) == codes[1000:]
    assert 0.5 < right.mean() < 0.9
    assert found.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.04)


def test_random_labels_of_copies_cannot_be_predicted_once_copies_share_a_fold():
    points, _ = blobs(150, 1, 100)
    points, codes = np.repeat(points, 3, axis=0), np.repeat(np.random.default_rng(1).integers(3, size=150), 3)
    apart, together = (
        CrossFit(points, codes, assign_folds(codes, groups))
        for groups in (np.random.default_rng(2).permutation(450), np.arange(450) // 3)
    )
    assert (apart.scores(np.arange(450)).argmax(axis=1) == codes).mean() > 0.85
    chances = together.calibration.probabilities(together.scores(np.arange(450)))
    assert (chances.argmax(axis=1) == codes).mean() < 0.45
    assert chances.max(axis=1).mean() < 0.45


@pytest.mark.parametrize("exact_up_to", [10_000, 100])
def test_close_neighbours_are_found(monkeypatch, exact_up_to):
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", exact_up_to)
    points, _ = blobs(2000, 400, 0.1)
    table = points @ points.T - 3 * np.eye(2000)
    cosines, rows = neighbours.nearest_neighbours(points, 3)
    close = table.max(axis=1) > 0.9
    assert (rows[:, 0] == table.argmax(axis=1))[close].mean() > 0.995
    assert cosines == pytest.approx(np.take_along_axis(table, rows, 1), abs=1e-5)
    assert neighbours.nearest_neighbours(points[:2], 3)[1].tolist() == [[1, -1, -1], [0, -1, -1]]


def labels_by_path(index, source=None):
    with index._reading() as catalogue:
        labels = read_labels(catalogue, source)
        names = [*labels.names, None]
        return {
            file.path: (names[labels.by_file[file.id]], names[labels.by_content[file.content]])
            for file in catalogue.files.every()
        }


def test_loose_unsorted_and_disputed_pictures_have_no_label(index, tmp_path):
    folder = tmp_path / "images"
    paths = labelled_folder(folder, 2, 3)
    loose, unsorted = save(folder / "a.png", scene(901)), save(folder / "Unsorted" / "b.png", scene(902))
    disputed = shutil.copy(paths[0], folder / "kind1" / "copy.png")
    unsorted_copy = shutil.copy(paths[1], unsorted.parent)
    inbox, more = save(tmp_path / "inbox/c.png", scene(903)), save(tmp_path / "kind1/d.png", scene(904))
    index.add([folder, inbox.parent, more.parent], "cld", workers=1)
    found = labels_by_path(index, "folder")
    assert (found[str(inbox)], found[str(more)]) == ((None, None), ("kind1", "kind1"))
    assert found[str(paths[2])] == ("kind0", "kind0")
    assert found[str(loose)] == found[str(unsorted)] == (None, None)
    assert found[str(disputed)] == ("kind1", None)
    assert found[unsorted_copy] == (None, "kind0")


def test_folders_that_are_parts_of_a_data_set_need_a_level(index, tmp_path):
    for seed, name in enumerate(["cat/train", "cat/test", "dog/train", "dog/test"]):
        save(tmp_path / "pets" / name / "a.png", scene(seed))
    index.add(tmp_path / "pets", "cld", workers=1)
    with pytest.raises(LookalikeError, match="folder:2"):
        labels_by_path(index)
    assert [label for label, _ in labels_by_path(index, "folder:2").values()] == ["cat", "cat", "dog", "dog"]


def test_groups_chain_cases_copies_and_frames(index, tmp_path):
    folder = tmp_path / "images"
    for number in range(30):
        save(folder / f"{number:02}.png", scene(number))
    save(folder / "30.jpg", scene(1), quality=95)
    save_frames(folder / "31.tif", [scene(40), scene(41)])
    (tmp_path / "cases.csv").write_text("file,case\n00.png,A\n01.png,A\n02.png,B\n")
    index.add(folder, "classic", metadata=tmp_path / "cases.csv", workers=1)
    vectors = index.vectors(frames=True, fitted=True)
    with index._reading() as catalogue:
        contents = [file.content for id in vectors.ids for file in catalogue.files.by_ids([int(id)])]
        frames = np.array(
            [catalogue.frames.find(*each) for each in zip(contents, vectors.frames, strict=True)]
        )
        groups = find_groups(catalogue, frames, vectors.array, group_fields(catalogue))
    together = [np.flatnonzero(groups == group).tolist() for group in np.flatnonzero(np.bincount(groups) > 1)]
    assert sorted(together) == [[0, 1, 30], [31, 32]]


@pytest.mark.parametrize("landmarks", [2048, 60])
def test_unlearning_rows_is_fitting_without_them(monkeypatch, landmarks):
    monkeypatch.setattr(classifier, "MAX_LANDMARKS", landmarks)
    points, codes = blobs(300, 4, 2)
    fit = CrossFit(points, codes, assign_folds(codes, np.arange(300)))
    rows = np.flatnonzero(fit.folds == 2)
    unlearnt = fit.without_rows(rows)(points)
    assert unlearnt == pytest.approx(fit.without_folds(2)(points), abs=2e-3)
    assert unlearnt[rows] != pytest.approx(fit.classifier.open_set_probabilities(points[rows]), abs=0.05)
