import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import SHARED, labelled_folder, needs_shared, save, scene
from PIL import Image, ImageOps
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info, threadpool_limits

import lookalike
from lookalike.methods import parse
from lookalike.rerankers import diffusion
from lookalike.vectors import lowest
from lookalike.vectors.projection import Projection

pytestmark = pytest.mark.usefixtures("inline_indexing")

METHODS = [
    "classic",
    "classic-embedding",
    "cedd",
    "lfcbirm",
    "ehd > cedd",
    "cld > diffusion",
    "embed(cedd, ehd)",
]


def paths_of(hits):
    return [hit.path for hit in hits]


def vectors(images, method):
    return np.array([lookalike.describe(image, method) for image in images], float)


@pytest.mark.parametrize("method", METHODS)
def test_an_image_finds_itself_first_and_scores_fall(collection, method, tmp_path):
    index, paths = collection
    for path in paths[::5]:
        # Other bytes, as the ranker puts an indexed query first whatever the distances say.
        query = save(tmp_path / "query.bmp", lookalike.read_image(path))
        hits = index.search(query, k=20, method=method)
        assert (hits[0].path, hits[0].distance) == (str(path), pytest.approx(0, abs=1e-3))
        assert paths_of(index.search(path, k=20, method=method)) == paths_of(hits)
        assert len(set(paths_of(hits))) == 20
        assert np.all(np.diff([hit.score for hit in hits]) <= 0)
        assert hits == index.search(query, k=20, method=method)
        assert paths_of(index.search(query, k=5, method=method)) == paths_of(hits)[:5]


def test_every_form_of_a_picture_gives_one_answer(collection):
    index, paths = collection
    with Image.open(paths[7]) as opened:
        forms = [str(paths[7]), paths[7].read_bytes(), opened, lookalike.read_image(paths[7]), [paths[7]]]
        hit = index.search(paths[7])[0]
        forms += [hit, np.int64(hit.id), np.array([hit.id]), io.BytesIO(forms[1]), iter([paths[7]])]
        answers = [paths_of(index.search(form)) for form in forms]
    assert answers == [paths_of(index.search(index.search(paths[7])[0].id))] * len(forms)


def test_a_lone_descriptor_ranks_by_the_chosen_distance(collection):
    index, paths = collection
    query = scene(999, kind=1)
    expected = cdist(vectors([query], "cedd"), vectors(paths, "cedd"), "canberra")[0]
    hits = index.search(query, k=1000, method="cedd", distance="canberra")
    assert [hit.distance for hit in hits] == pytest.approx(sorted(expected), rel=1e-5)
    assert {hit.path: hit.distance for hit in hits} == pytest.approx(
        dict(zip(map(str, paths), expected, strict=True))
    )
    with pytest.raises(lookalike.UsageError, match="lone descriptor"):
        index.search(query, method="classic", distance="l1")


def test_a_sum_divides_each_distance_by_a_typical_one(collection):
    index, paths = collection
    query, expected = scene(999, kind=2), 0
    for weight, name in ((2, "cedd"), (1, "csd(bins=32)")):
        stored = vectors(paths, name)
        expected += (
            weight * cdist(vectors([query], name), stored, "cityblock")[0] / pdist(stored, "cityblock").mean()
        )
    hits = index.search(query, k=48, method="2*cedd(distance=l1) + csd(bins=32)")
    # The index takes the typical distance from a sample of the pairs.
    assert [hit.distance for hit in hits] == pytest.approx(sorted(expected), rel=0.05)


def test_a_cascade_reorders_only_the_shortlist(collection, monkeypatch):
    index, _ = collection
    monkeypatch.setattr("lookalike.search.retrieve.SHORTLIST", 20)
    query = scene(999, kind=0)
    shortlist = paths_of(index.search(query, k=20, method="ehd"))
    expected = [path for path in paths_of(index.search(query, k=48, method="cedd")) if path in shortlist]
    assert paths_of(index.search(query, k=5, method="ehd > cedd")) == expected[:5]


def test_a_cutoff_applies_to_the_first_stage_and_says_when_nothing_is_close(collection):
    index, _ = collection
    query = scene(999, kind=0)
    plain = index.search(query, method="ehd")
    assert set(paths_of(index.search(query, method="ehd > cedd", cutoff=plain[2].distance))) == set(
        paths_of(plain[:3])
    )
    nothing = index.search(query, method="ehd", cutoff=plain[0].distance / 2)
    assert nothing == []
    assert f"nearest image is at {plain[0].distance:.4g}" in nothing.notes[0]


@pytest.mark.parametrize("method", ["classic-embedding", "lfcbirm"])
def test_contributions_add_up_to_the_score(collection, method):
    index, paths = collection
    for hit in index.search([scene(999, kind=3), paths[40]], unlike=paths[0], method=method, explain=True):
        assert len(hit.contributions) >= 3
        assert sum(hit.contributions.values()) == pytest.approx(hit.score, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_feedback_moves_results_towards_the_liked_and_from_the_unliked(collection, method):
    index, paths = collection

    def place(kind, **options):
        marked = set(map(str, paths[:4] + paths[12:16]))
        found = [
            path for path in paths_of(index.search(k=48, method=method, **options)) if path not in marked
        ]
        return np.mean([found.index(str(path)) for path in paths[12 * kind + 4 : 12 * kind + 12]])

    assert place(1, images=[paths[0], *paths[12:16]]) < place(1, images=paths[0])
    both = [paths[0], paths[12]]
    assert place(1, images=both, unlike=paths[13:16]) > place(1, images=both, unlike=paths[1:4])
    assert str(paths[13]) not in paths_of(index.search(both, unlike=paths[13], k=48, method=method))


@pytest.mark.parametrize(
    ("turn", "name"),
    [
        (lambda image: image, "upright"),
        (ImageOps.mirror, "mirrored"),
        (ImageOps.flip, "flipped upside down"),
        (lambda image: image.rotate(180), "turned 180°"),
        (lambda image: image.rotate(-90, expand=True), "turned 90° clockwise"),
        (lambda image: image.rotate(90, expand=True), "turned 90° anticlockwise"),
        (lambda image: ImageOps.mirror(image).rotate(-90, expand=True), "mirrored, turned 90° clockwise"),
        (lambda image: ImageOps.mirror(image).rotate(90, expand=True), "mirrored, turned 90° anticlockwise"),
    ],
)
def test_a_turned_copy_matches_and_the_hit_says_how(collection, turn, name):
    index, paths = collection
    query = turn(Image.fromarray(lookalike.read_image(paths[20])))
    for method in ("classic", "ehd > cld"):
        hit = index.search(query, any_orientation=True, method=method)[0]
        assert (hit.path, hit.orientation) == (str(paths[20]), name)
        assert hit.distance == pytest.approx(0, abs=1e-3)


def test_a_region_is_cut_from_the_full_size_picture(collection):
    index, paths = collection
    collage = scene(5, 1500, 1100)
    collage[700:764, 1300:1396] = lookalike.read_image(paths[30])
    hit = index.search(collage, region=(1300, 700, 96, 64))[0]
    assert (hit.path, hit.distance) == (str(paths[30]), pytest.approx(0, abs=1e-3))
    with pytest.raises(lookalike.UsageError, match="1500 × 1100"):
        index.search(collage, region=(1450, 0, 96, 64))


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"images": None},
        {"images": 10**30},
        {"cutoff": float("nan")},
        {"region": (1, 2)},
        {"images": b"no"},
    ],
)
def test_a_wrong_question_is_refused(collection, options):
    with pytest.raises(lookalike.LookalikeError):
        collection[0].search(**{"images": scene(1)} | options)


def test_names_never_reach_a_ranking(tmp_path):
    """Also where nearly everything ties."""
    answers = []
    for name, order in (("forwards", 1), ("backwards", -1)):
        for place, seed in enumerate(range(140)[::order]):
            save(tmp_path / name / f"{place % 7}" / f"{place:03}.png", scene(seed, 32, 32))
        with lookalike.Index(tmp_path / f"{name}.index") as index:
            index.add(tmp_path / name, ["classic", "cedd"])
            hits = index.search(scene(999), k=30) + index.search(
                scene(999), method="cedd", distance="chebyshev"
            )
        answers.append([lookalike.read_image(hit.path).tobytes() for hit in hits])
    assert answers[0] == answers[1]


def test_a_raw_file_and_its_jpeg_are_one_picture(index, tmp_path):
    labelled_folder(tmp_path / "images", classes=1)
    jpeg = save(tmp_path / "images/shot.JPG", scene(50))
    raw = save(tmp_path / "images/shot.cr2", scene(50), format="PNG")  # Pairing goes by name alone.
    index.add(tmp_path / "images", "cld")
    for query in (raw, jpeg):
        hits = index.search(query)
        assert (len(hits), hits[0].path, hits[0].raw) == (7, str(jpeg), str(raw))


def test_the_projection_is_whitened_pca_of_weighted_blocks():
    rng = np.random.default_rng(0)
    hidden = rng.standard_normal((200, 12)) * 0.7 ** np.arange(12)
    embedding = parse("embed(hsv, 0.5*layout, size=8)").first
    keys = [term.descriptor.key for _, term in embedding.terms]
    shares, colours = (
        np.exp(hidden @ rng.standard_normal((12, 256)) / 9),
        hidden @ rng.standard_normal((12, 108)),
    )
    blocks = [block - block.mean(axis=0) for block in (np.sqrt(shares), colours)]
    blocks = [block / np.sqrt(np.square(block).sum(axis=1).mean()) for block in blocks]
    pca = PCA(8, svd_solver="full")
    expected = pca.fit_transform(np.hstack([blocks[0], 0.5 * blocks[1]])) * pca.singular_values_**-0.35
    raw = dict(zip(keys, (shares.astype("f"), colours.astype("f")), strict=True))
    found = Projection.fit(embedding, raw).transform(raw)
    assert 1 - found @ found.T == pytest.approx(cdist(expected, expected, "cosine"), abs=1e-3)


@pytest.mark.parametrize("count", [1, 2, 20])
def test_tiny_and_uniform_collections_still_rank(index, tmp_path, count):
    for width in range(count):
        save(tmp_path / f"images/{width}.png", np.zeros((20, 20 + width, 3), np.uint8))
    index.add(tmp_path / "images", ["classic", "lfcbirm"])
    for method in ("classic", "lfcbirm"):
        hits = index.search(tmp_path / "images/0.png", k=50, method=method)
        assert (len(hits), hits[0].path) == (count, str(tmp_path / "images/0.png"))
        assert np.isfinite([hit.score for hit in hits + index.search(scene(1), method=method)]).all()


def test_near_copies_fold_into_the_best_earlier_leader():
    alike = np.eye(4)
    alike[0, 1] = alike[1, 0] = alike[1, 2] = alike[2, 1] = alike[2, 3] = alike[3, 2] = 0.96
    assert diffusion.leaders(alike, 0.95).tolist() == [0, 0, 2, 2]


@pytest.mark.parametrize("seed", range(20))
def test_selection_equals_a_full_sort(seed):
    rng = np.random.default_rng(seed)
    size, count = rng.integers(1, 5000), rng.integers(1, 400)
    costs = np.where(rng.random(size) < rng.random(), np.inf, rng.integers(0, 50, size)).astype("f")
    tiebreaks = rng.permutation(size)
    expected = sorted(
        (cost, tiebreak, place) for place, (cost, tiebreak) in enumerate(zip(costs, tiebreaks, strict=True))
    )
    assert lowest(costs, tiebreaks, count).tolist() == [
        place for cost, _, place in expected[:count] if cost < np.inf
    ]


@needs_shared
def test_classic_reaches_its_precision_on_corel(index):
    index.add(SHARED / "data/corel1k", "classic")
    assert index.evaluate()["classic"]["P@10"] > 0.875


def test_threads_get_the_same_answers_and_leave_blas_as_it_was(collection):
    index, paths = collection
    expected = [index.search(path) for path in paths]
    with threadpool_limits(2), ThreadPoolExecutor(8) as threads:
        before = threadpool_info()
        assert list(threads.map(index.search, paths)) == expected
        assert threadpool_info() == before
