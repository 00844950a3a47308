"""What each step of a ranking is for, on vectors laid out by hand."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import save, scene
from sklearn.kernel_ridge import KernelRidge

import lookalike

WIDTH, FILES = 900, 800
AXES = np.eye(WIDTH)


def unit(vector):
    return vector / np.linalg.norm(vector)


CHAIN = [unit(AXES[start : start + 16].sum(axis=0)) for start in range(30)]
"""Each has a cosine of 15/16 with the next, and of 0 with the sixteenth on."""
QUERY = CHAIN[0]


def cluster(count, to_query, tightness, axis):
    """Points with this cosine to the query, and about `tightness` to each other. They use axes from `axis` on."""
    centre = to_query * QUERY + np.sqrt(tightness - to_query**2) * AXES[axis]
    return [centre + np.sqrt(1 - tightness) * own for own in AXES[axis + 1 : axis + 1 + count]]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranking")
    paths = [str(save(folder / f"images/{number}.bmp", scene(number, 8, 8))) for number in range(FILES)]
    (folder / "table.csv").write_text(
        "file,place,caption\n"
        + "".join(f"{number}.bmp,{number},{'heron' if number == 40 else 'gull'}\n" for number in range(FILES))
    )
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "images", "moments", metadata=folder / "table.csv")
        yield index, paths


@pytest.fixture
def laid_out(files, tmp_path):
    """Gives the first files these vectors, and the rest unrelated ones. Returns a search that lists places."""
    index, paths = files

    def lay_out(points):
        rest = np.random.default_rng(0).standard_normal((FILES - len(points), WIDTH))
        rest[:, :500] = 0
        pq.write_table(pa.table({"path": paths, "v": [*points, *rest]}), tmp_path / "v.parquet")
        index.import_vectors(tmp_path / "v.parquet", "v")

        def search(method, k, images=None, **options):
            options |= {} if images else {"vector": QUERY}
            return [paths.index(hit.path) for hit in index.search(images, k, method=method, **options)]

        return search

    return lay_out


def test_diffusion_follows_a_chain_past_a_nearer_stranger(laid_out):
    search = laid_out([*CHAIN[1:], *cluster(20, 0.3, 0.9, 100)])
    assert search("v", 11) == list(range(11)) and search("v", 12)[11] >= 29
    assert max(search("v > diffusion", 15)) < 29


def test_a_filter_takes_images_out_of_the_graph(laid_out):
    search = laid_out([*CHAIN[1:], *cluster(20, 0.3, 0.9, 100)])
    assert min(search("v > diffusion", 10, where="place>=12")) >= 29


def test_a_crowd_of_copies_comes_first_and_does_not_stop_the_diffusion(laid_out):
    search = laid_out([*CHAIN[1:], *cluster(20, 0.3, 0.9, 100), *cluster(290, 0.99, 0.985, 130)])
    places = search("v > diffusion", 305)
    assert sorted(places[:290]) == list(range(49, 339))
    assert max(places[290:]) < 29


def test_the_best_match_stays_ahead_of_a_tight_cluster(laid_out):
    loner = 0.8 * QUERY + 0.6 * AXES[99]
    search = laid_out([loner, *cluster(9, 0.79, 0.93, 100)])
    assert search("v > diffusion", 1) == [0]


def test_marks_are_weighed_by_ridge_regression(files, laid_out):
    index, paths = files
    points = np.array([unit(each) for each in np.random.default_rng(1).random((60, 20)) ** 4])
    laid_out(np.pad(points, ((0, 0), (0, WIDTH - 20))))
    hits = index.search(paths[:2], FILES, unlike=paths[2:4], method="v")
    lone = index.search(paths[0], 2, method="v")[1]
    similarities = 1 - (1 - points @ points[:4].T) * (1 - lone.score) / lone.distance
    expected = (
        KernelRidge(0.5, kernel="precomputed")
        .fit(similarities[:4], [1, 1, -0.05, -0.05])
        .predict(similarities)
    )
    scores = {hit.path: hit.score for hit in hits}
    assert np.corrcoef([scores[path] for path in paths[4:60]], expected[4:])[0, 1] == pytest.approx(
        1, abs=1e-5
    )


def test_diffusion_leads_away_from_an_unliked_example(files, laid_out):
    search, paths = laid_out([QUERY, *cluster(6, 0.6, 0.9, 100), *cluster(6, 0.55, 0.9, 120)]), files[1]
    assert max(search("v > diffusion", 7, paths[0])) == 6
    assert min(search("v > diffusion", 7, paths[0], unlike=paths[1])[1:]) == 7


def test_words_lift_a_picture_from_far_down_but_not_above_the_query_itself(files, laid_out):
    search = laid_out([*cluster(40, 0.4, 0.9, 100), *cluster(1, 0.1, 0.9, 200)])
    assert search("v", 1, text="heron") == [40]
    search = laid_out([QUERY, *cluster(40, 0.9, 0.9, 100)])
    assert search("v", 2, files[1][0], text="heron") == [0, 40]
