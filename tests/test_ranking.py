"""What each step of a ranking is for, on vectors laid out by hand."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import save, scene
from sklearn.kernel_ridge import KernelRidge

import lookalike
from lookalike.rerankers.feedback import penalties, weigh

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


def test_a_few_odd_neighbours_do_not_lead_away_from_a_tight_cluster(laid_out):
    odd = cluster(3, 0.4, 0.45, 100)
    strays = [0.1 * QUERY + 0.5 * AXES[100] + np.sqrt(0.74) * own for own in AXES[110:122]]
    search = laid_out([*cluster(18, 0.3, 0.9, 200), *odd, *strays])
    assert sum(place < 18 for place in search("v", 10)) == 7
    assert sum(place < 18 for place in search("v > diffusion", 10)) == 7


def test_with_no_clusters_to_follow_diffusion_keeps_most_of_the_first_ten(files, laid_out):
    points = np.random.default_rng(0).standard_normal((300, 100))
    search = laid_out(np.pad(points, ((0, 0), (0, WIDTH - 100))))
    kept = [
        len(set(search("v", 11, path)[1:]) & set(search("v > diffusion", 11, path))) for path in files[1][:30]
    ]
    assert min(kept) >= 7 and np.median(kept) == 8


def test_a_cluster_past_the_solved_nodes_does_not_borrow_the_scores_of_the_best(laid_out):
    best, middling = cluster(12, 0.8, 0.8, 100), cluster(190, 0.25, 0.3, 120)
    # These are nearer to the best than to the middling, but far nearer to each other.
    far = [
        0.2 * QUERY + 0.3 * AXES[100] + np.sqrt(0.77) * AXES[400] + np.sqrt(0.1) * own
        for own in AXES[401:431]
    ]
    assert max(laid_out([*best, *middling, *far])("v > diffusion", 40)) < 202


def test_liked_examples_are_weighed_by_ridge_regression(files, laid_out):
    index, paths = files
    points = np.array([unit(each) for each in np.random.default_rng(1).random((60, 20)) ** 4])
    laid_out(np.pad(points, ((0, 0), (0, WIDTH - 20))))
    hits = index.search(paths[:4], FILES, method="v")
    lone = index.search(paths[0], 2, method="v")[1]
    similarities = 1 - (1 - points @ points[:4].T) * (1 - lone.score) / lone.distance
    expected = KernelRidge(0.5, kernel="precomputed").fit(similarities[:4], [1] * 4).predict(similarities)
    scores = {hit.path: hit.score for hit in hits}
    assert np.corrcoef([scores[path] for path in paths[4:60]], expected[4:])[0, 1] == pytest.approx(
        1, abs=1e-5
    )


def test_unliked_examples_weigh_as_in_the_regression_up_to_a_limit():
    def kernel(across):
        among = np.full((6, 6), across)
        among[:4, :4] = among[4:, 4:] = 0.8
        return among + 0.2 * np.eye(6)

    free = KernelRidge(0.5, kernel="precomputed").fit(kernel(0.2), [1] * 4 + [0] * 2).dual_coef_
    assert unit(weigh(kernel(0.2), 4, 0.5, 0)) == pytest.approx(unit(free), abs=1e-6)
    free = KernelRidge(0.5, kernel="precomputed").fit(kernel(0.7), [1] * 4 + [0] * 2).dual_coef_
    limited = weigh(kernel(0.7), 4, 0.5, 0)
    assert free[4:].sum() / free[:4].sum() < -0.6 < limited[4:].sum() / limited[:4].sum() < -0.3
    assert weigh(kernel(0.7)[3:, 3:], 1, 0.5, 0) == pytest.approx([1, 0, 0])


def test_many_unliked_examples_push_even_against_a_lone_query():
    among = np.full((17, 17), 0.5) + 0.5 * np.eye(17)
    free = KernelRidge(0.5, kernel="precomputed").fit(among, [1] + [0] * 16).dual_coef_
    assert unit(weigh(among, 1, 0.5, 0)) == pytest.approx(unit(free), abs=1e-6)


def test_only_what_is_nearer_to_an_unliked_example_than_to_a_liked_one_is_penalised():
    among = np.array([[1, 0.2], [0.2, 1]])
    to_liked, to_unliked = [0.2, 0.0, 0.7, 0.0, 0.9], [1.0, 0.6, 0.6, 0.15, 1.0]
    expected = [1, (0.4 / 0.8) ** 3, 0, 0, (0.1 / 0.5) ** 3]
    assert penalties(np.array([to_liked, to_unliked]), among, 1) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["v", "v > diffusion"])
def test_a_bad_mark_does_not_push_away_what_it_shares_with_the_right_answers(files, laid_out, method):
    right = cluster(10, 0.6, 0.85, 100)
    wrong = 0.7 * QUERY + 0.4 * AXES[100] + np.sqrt(0.35) * AXES[99]
    search, paths = laid_out([QUERY, wrong, *right, *cluster(10, 0.55, 0.85, 120)]), files[1]
    assert sorted(search(method, 12, paths[0])) == list(range(12))
    assert sorted(search(method, 11, paths[0], unlike=paths[1])) == [0, *range(2, 12)]


@pytest.mark.parametrize("method", ["v", "v > diffusion"])
@pytest.mark.parametrize("seed", range(3))
def test_bad_marks_leave_the_order_of_all_that_is_nearer_to_the_query(files, laid_out, method, seed):
    rng, paths = np.random.default_rng(seed), files[1]
    points = 1 + rng.standard_normal((8, 20))[rng.integers(8, size=150)] + rng.standard_normal((150, 20))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    search = laid_out(np.pad(points, ((0, 0), (0, WIDTH - 20))))
    before = search(method, 150, paths[0])
    bad = before[8:30:8]
    after = search(method, 150, paths[0], unlike=[paths[each] for each in bad])
    clear = set(np.flatnonzero(points @ points[0] > (points @ points[bad].T).max(axis=1))) & set(before)
    assert len(clear) > 5 and after != [each for each in before if each not in bad]
    assert [each for each in after if each in clear] == [each for each in before if each in clear]


@pytest.mark.parametrize("method", ["v", "v > diffusion"])
def test_one_bad_mark_clears_a_crowd_that_fills_the_shortlist(files, laid_out, method):
    search, paths = laid_out([QUERY, *cluster(10, 0.4, 0.8, 20), *cluster(400, 0.5, 0.94, 40)]), files[1]
    assert min(search(method, 11, paths[0])[1:]) > 10
    assert sorted(search(method, 11, paths[0], unlike=paths[11])) == list(range(11))


def test_diffusion_leads_away_from_an_unliked_example(files, laid_out):
    search, paths = laid_out([QUERY, *cluster(6, 0.6, 0.9, 100), *cluster(6, 0.55, 0.9, 120)]), files[1]
    assert max(search("v > diffusion", 7, paths[0])) == 6
    assert min(search("v > diffusion", 7, paths[0], unlike=paths[1])[1:]) == 7


def test_words_lift_a_picture_from_far_down_but_not_above_the_query_itself(files, laid_out):
    search = laid_out([*cluster(40, 0.4, 0.9, 100), *cluster(1, 0.1, 0.9, 200)])
    assert search("v", 1, text="heron") == [40]
    search = laid_out([QUERY, *cluster(40, 0.9, 0.9, 100)])
    assert search("v", 2, files[1][0], text="heron") == [0, 40]
