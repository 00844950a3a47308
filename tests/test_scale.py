"""FAISS takes over from the exact scan; here it is made to do so early."""

import json

import pytest
from helpers import save, scene

import lookalike
from lookalike.vectors import building, ivf


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for seed in range(3000):
        save(folder / "images" / f"kind{seed % 30}" / f"{seed}.bmp", scene(seed, 24, 24, kind=seed % 30))
    with pytest.MonkeyPatch.context() as patch, lookalike.Index(folder / "index") as index:
        patch.setattr(ivf, "FROM_ROWS", 2000)
        patch.setattr(ivf, "MAX_UNLISTED", 20)
        index.add(folder / "images", "classic")
        yield index, folder / "images"


@pytest.fixture
def proposals(monkeypatch):
    sizes, propose = [], ivf.IvfIndex.search

    def counting(*arguments):
        rows = propose(*arguments)
        sizes.append(len(rows))
        return rows

    monkeypatch.setattr(ivf.IvfIndex, "search", counting)
    return sizes


def scores(hits):
    return {hit.path: pytest.approx(hit.score, abs=1e-5) for hit in hits}


def test_the_lists_find_what_the_exact_scan_does(large, proposals):
    index, _ = large
    for seed in range(20):
        query = scene(9000 + seed, 24, 24, kind=seed)
        quick, exact = (
            index.search(query, method="classic-embedding", exact=exact) for exact in (False, True)
        )
        assert {hit.path: hit.score for hit in quick} == scores(exact)
    assert len(proposals) == 20 and max(proposals) < 1500


def test_a_filter_far_from_the_query_keeps_its_recall(large):
    index, images = large
    query = scene(9000, 24, 24, kind=0)
    everything = index.search(query, k=3000, method="classic-embedding", exact=True)
    expected = [hit for hit in everything if "/kind7/" in hit.path][:10]
    hits = index.search(query, method="classic-embedding", where={"folder": images / "kind7"})
    assert {hit.path: hit.score for hit in hits} == scores(expected)


def test_new_images_are_found_at_once_without_a_rebuild(large, proposals, monkeypatch):
    index, images = large
    monkeypatch.setattr(building, "EXACT_UP_TO", 2000)
    (rows,) = index.folder.rglob("rows-*.bin")
    before = rows.read_bytes()

    def lists():
        return json.loads(rows.with_name("manifest").read_text().partition(" ")[2])["arrays"]["lists"]

    for batch, listed in ((range(5000, 5005), False), (range(5005, 5030), True)):
        earlier = lists()
        paths = [save(images / f"{seed}.bmp", scene(seed, 24, 24)) for seed in batch]
        index.add()
        assert (lists() != earlier) == listed
        assert [index.search(lookalike.read_image(path))[0].path for path in paths] == list(map(str, paths))
    assert rows.read_bytes()[: len(before)] == before
    assert len(proposals) == 30
    for seed in range(5030, 5070):  # With these, over 2% of the sample is new.
        save(images / f"{seed}.bmp", scene(seed, 24, 24))
    index.add()
    assert not rows.exists()
