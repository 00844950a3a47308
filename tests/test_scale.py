"""FAISS takes over from the exact scan; here it is made to do so early."""

import json

import pytest
from helpers import save, scene
from imitations import count_list_searches

import lookalike
from lookalike.vectors import building, ivf

COUNT, KINDS = 26_000, 8
"""The lists are read only where over 21,600 rows are allowed, and a filter here leaves out one kind."""
METHOD = "embed(cld, moments)"


def picture(seed, kind=None):
    return scene(seed, 24, 24, kind)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for seed in range(COUNT):
        save(folder / "images" / f"kind{seed % KINDS}" / f"{seed}.bmp", picture(seed, seed % KINDS))
    with pytest.MonkeyPatch.context() as patch, lookalike.Index(folder / "index") as index:
        patch.setattr(ivf, "FROM_ROWS", 2000)
        patch.setattr(ivf, "MAX_UNLISTED", 20)
        index.add(folder / "images", METHOD)
        yield index, folder / "images"


@pytest.fixture
def list_searches(monkeypatch):
    return count_list_searches(monkeypatch)


def scores(hits):
    return {hit.path: pytest.approx(hit.score, abs=1e-5) for hit in hits}


def test_the_lists_find_what_the_exact_scan_does(large, list_searches):
    index, _ = large
    for seed in range(20):
        query = picture(90_000 + seed, seed % KINDS)
        quick, exact = (index.search(query, method=METHOD, exact=exact) for exact in (False, True))
        assert {hit.path: hit.score for hit in quick} == scores(exact)
    assert len(list_searches) == 20 and max(list_searches) < 1500


def test_a_filter_far_from_the_query_keeps_its_recall(large, list_searches):
    index, _ = large
    query = picture(90_000, kind=0)
    everything = index.search(query, k=COUNT // KINDS + 10, method=METHOD, exact=True)
    expected = [hit for hit in everything if "/kind0/" not in hit.path][:10]
    hits = index.search(query, method=METHOD, where="folder!=kind0")
    assert {hit.path: hit.score for hit in hits} == scores(expected)
    assert everything.index(expected[0]) > list_searches[0]  # Beyond all that the nearest lists proposed.


def test_new_images_are_found_at_once_without_a_rebuild(large, list_searches, monkeypatch):
    index, images = large
    monkeypatch.setattr(building, "EXACT_UP_TO", 2000)
    (rows,) = index.folder.rglob("rows-*.bin")
    before = rows.read_bytes()

    def lists():
        return json.loads(rows.with_name("manifest").read_text().partition(" ")[2])["arrays"]["lists"]

    for batch, listed in ((range(50_000, 50_005), False), (range(50_005, 50_030), True)):
        earlier = lists()
        paths = [save(images / f"{seed}.bmp", picture(seed)) for seed in batch]
        index.add()
        assert (lists() != earlier) == listed
        assert [index.search(lookalike.read_image(path))[0].path for path in paths] == list(map(str, paths))
    assert rows.read_bytes()[: len(before)] == before
    assert len(list_searches) == 30
    for seed in range(50_030, 50_830):  # With these, over 2% of the sample is new.
        save(images / f"{seed}.bmp", picture(seed))
    index.add()
    assert not rows.exists()
