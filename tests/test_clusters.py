"""k-means, Ward's tree, and what is written about them."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import labelled_folder, run, run_json, save, scene
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import BisectingKMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

from lookalike import LookalikeError, UsageError
from lookalike.clustering import clusters
from lookalike.clustering.divisive import divide
from lookalike.clustering.tree import ward
from lookalike.distances import unit

pytestmark = pytest.mark.usefixtures("inline_indexing")


def agreement(found):
    """The adjusted Rand index with the folders: 1 for the same division."""
    pairs = [(cluster.number, Path(path).parent.name) for cluster in found for path in cluster.paths]
    return adjusted_rand_score(*zip(*pairs, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_ward_agrees_with_scipy_and_weights_count_as_repeats(seed):
    rng = np.random.default_rng(seed)
    points, sizes = rng.normal(size=(60, 5)), rng.integers(1, 2 + 2 * seed, 60)
    tree, oracle = ward(points, sizes), linkage(points.repeat(sizes, axis=0), "ward")
    assert tree.heights == pytest.approx(oracle[-59:, 2])
    for count in (1, 2, 7, 60):
        labels = tree.cut(count)[:60].repeat(sizes)
        assert adjusted_rand_score(labels, fcluster(oracle, count, "maxclust")) == 1


def test_division_takes_the_widest_gap_first():
    leaves, tree = divide(np.array([[0.0], [1], [10], [14], [100]]), 5)
    assert [adjusted_rand_score(tree.cut(count)[leaves], parts) for count, parts in (
        (2, [0, 0, 0, 0, 1]), (3, [0, 0, 1, 1, 2]), (4, [0, 0, 1, 2, 3]), (5, [0, 1, 2, 3, 4])
    )] == [1] * 4  # fmt: skip
    assert tree.heights == pytest.approx(linkage([[0], [1], [10], [14], [100]], "ward")[:, 2])


@pytest.mark.parametrize("seed", range(3))
def test_division_is_nested_and_as_tight_as_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(12, 6)).repeat(20, axis=0) + rng.normal(0, 0.4, (240, 6))
    leaves, tree = divide(points, 240)
    coarse, fine = (tree.cut(count)[leaves] for count in (5, 12))
    assert len(set(leaves)) == 240 and len(set(zip(coarse, fine, strict=True))) == 12
    squares = sum(points[fine == each].var(axis=0).sum() * np.sum(fine == each) for each in set(fine))
    assert squares <= 1.1 * BisectingKMeans(12, n_init=3, random_state=0).fit(points).inertia_


def test_equal_points_can_be_divided():
    assert sorted(divide(np.ones((70, 3), np.float32), 70)[0]) == list(range(70))


def test_more_clusters_than_k_means_makes_are_made_by_division(collection, monkeypatch):
    for name in ("kmeans", "agglomerative"):
        monkeypatch.setitem(clusters.ALGORITHMS, name, clusters.ALGORITHMS[name]._replace(most=10))
    found = collection[0].cluster(48)
    assert (found.algorithm, [cluster.size for cluster in found]) == ("divisive", [1] * 48)


def test_the_default_number_has_the_best_silhouette():
    rng = np.random.default_rng(0)
    points = unit(rng.normal(size=(7, 8)).repeat(14, axis=0) + rng.normal(0, 0.5, (98, 8)))
    oracle = linkage(points, "ward")
    scores = {
        k: silhouette_score(points, fcluster(oracle, k, "maxclust"), metric="cosine") for k in range(3, 20)
    }
    assert clusters.best_cluster_count(points) == max(scores, key=scores.get)


@pytest.mark.parametrize("method", [None, "cedd + fcth + ehd + cld + csd(bins=32)"])
@pytest.mark.parametrize("algorithm", clusters.ALGORITHMS)
def test_kinds_are_recovered_the_same_way_each_time(collection, algorithm, method):
    index, paths = collection
    found = index.cluster(4, algorithm=algorithm, method=method)
    assert agreement(found) > 0.85
    assert sorted(path for cluster in found for path in cluster.paths) == sorted(map(str, paths))
    assert found == index.cluster(4, algorithm=algorithm, method=method)


def test_the_prototype_is_nearest_to_the_centre(collection):
    index, _ = collection
    found = index.cluster()
    assert len(found) == 4
    vectors = np.stack(
        [index.describe(path, "classic-embedding", fitted=True) for path in found.clusters[0].paths]
    )
    cosines = vectors @ unit(vectors.mean(axis=0))
    assert [member.score for member in found.clusters[0].members] == pytest.approx(cosines, abs=1e-3)
    assert cosines.argmax() == 0


def test_a_large_collection_gets_a_tree_over_prototypes(collection, monkeypatch, tmp_path):
    monkeypatch.setattr(clusters, "MAX_LEAVES", 20)
    found = collection[0].cluster(4, algorithm="agglomerative")
    assert len(found._tree.pairs) < 20 and agreement(found) > 0.85
    found.draw_dendrogram(tmp_path / "tree.png")


def test_filters_copies_and_deleted_files(index, tmp_path):
    paths = labelled_folder(tmp_path / "images", classes=2, each=3)
    copy = shutil.copy(paths[0], paths[0].with_name("copy.png"))
    index.add(tmp_path / "images", "classic")
    paths[1].unlink()
    found = index.cluster(2, where="folder=kind0")
    assert [cluster.paths for cluster in found] == [[str(paths[0]), str(copy)], [str(paths[2])]]
    with pytest.raises(LookalikeError, match="No image is left"):
        index.cluster(where="folder=nowhere")


@pytest.mark.parametrize("algorithm", clusters.ALGORITHMS)
@pytest.mark.parametrize("method", ["classic", "cedd"])
def test_one_picture_is_one_cluster(index, tmp_path, algorithm, method):
    path = save(tmp_path / "images" / "only.png", scene(1))
    index.add(path.parent, method)
    found = index.cluster(algorithm=algorithm)
    assert [cluster.paths for cluster in found] == [[str(path)]]
    if algorithm != "kmeans":
        found.draw_dendrogram(tmp_path / "tree.png")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clusters": 0}, "from 1"),
        ({"clusters": 49}, "48 different"),
        ({"algorithm": "x"}, "kmeans"),
        ({"clusters": 1001, "algorithm": "kmeans"}, "divisive"),
        ({"clusters": 1001}, "48 different"),
    ],
)
def test_wrong_calls_are_refused(collection, options, cause):
    with pytest.raises(UsageError, match=cause):
        collection[0].cluster(**options)


def test_the_command_line_writes_sheet_tree_and_table(collection, tmp_path):
    files = {name: tmp_path / f"{name}.png" for name in ("sheet", "dendrogram")} | {
        "csv": tmp_path / "all.csv"
    }
    options = [each for name, path in files.items() for each in (f"--{name}", path)]
    found = run_json("cluster", "-k", 4, *options, "--index", collection[0].folder)
    rows = list(csv.DictReader(files["csv"].read_text("utf-8-sig").splitlines()))
    assert [(int(row["cluster"]), row["path"]) for row in rows] == [
        (cluster["cluster"], member["path"]) for cluster in found for member in cluster["members"]
    ]
    assert [row["path"] for row in rows if row["prototype"] == "1"] == [c["prototype"]["path"] for c in found]
    for name in ("sheet", "dendrogram"):
        with Image.open(files[name]) as picture:
            assert picture.getcolors(1000) is None


def test_the_command_line_refuses_before_it_writes(collection, tmp_path):
    index, paths = collection
    before, target = paths[0].read_bytes(), tmp_path / "out.png"
    assert "destroy" in run("cluster", "--csv", paths[0], "--index", index.folder, status=2).stderr
    assert paths[0].read_bytes() == before
    for options in (["--algorithm", "kmeans"], ["--sheet", target]):
        run("cluster", "--dendrogram", target, *options, "--index", index.folder, status=2)
    assert not target.exists()
