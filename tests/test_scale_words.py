"""In a large index, FAISS proposes the pictures that words find. Here it is made to do so early."""

import shutil

import numpy as np
import pytest
from imitations import count_list_searches

import lookalike
from lookalike.catalogue import sole_writer
from lookalike.catalogue.files import Root
from lookalike.descriptors import REGISTRY
from lookalike.disk import digest_of
from lookalike.vectors import ivf

COUNT = 3000


@pytest.fixture
def large(index, tiny_models, monkeypatch):
    """Its entries are offline, and have seeded vectors that lie in a cone, as a network's do."""
    monkeypatch.setattr(ivf, "FROM_ROWS", 1000)
    monkeypatch.setattr(ivf, "MAX_UNLISTED", 100)
    monkeypatch.setattr("lookalike.search.text.CANDIDATES", 200)
    descriptor, rng, ids = REGISTRY["siglip-image"], np.random.default_rng(0), range(1, COUNT + 1)
    rows = rng.normal(size=(COUNT, 40)) @ rng.normal(size=(40, 768)) + rng.normal(0, 8, 768)
    rows *= rng.uniform(0.5, 2, (COUNT, 1))
    with sole_writer(index.folder, create=True) as catalogue, catalogue.database.writing():
        catalogue.vectors.keep_methods(["siglip-image"])
        catalogue.files.set_roots({"/absent": Root([], True)})
        fields = [{"shelf": id % 50, "caption": "a bus" if id % 5 == 0 else "a cat"} for id in ids]
        catalogue.files.add_contents([(digest_of(b"%d" % id), 0, fields[id - 1]) for id in ids])
        catalogue.files.put((f"/absent/{id}.jpg", "0 0 0", id) for id in ids)
        catalogue.fields.index_words(ids)
        table = catalogue.vectors.prepare(descriptor, descriptor.identity())
        catalogue.vectors.put(
            table, [(id, row.astype(np.float16).tobytes()) for id, row in zip(ids, rows, strict=True)]
        )
    return index


def test_the_codes_find_what_the_exact_scan_does(large, monkeypatch):
    searches = count_list_searches(monkeypatch)
    for options in (
        {"text": "red"},
        {"text": "horse", "where": "shelf<20"},
        {"text": "blue bus"},
        {"text": "red", "where": "shelf=1"},
    ):
        before = len(searches)
        quick, exact = (large.search(exact=exact, **options) for exact in (False, True))
        assert len(searches) > before and len(quick) == 10
        assert [(hit.path, hit.score) for hit in quick] == [
            (hit.path, pytest.approx(hit.score, rel=1e-3)) for hit in exact
        ]
    assert set(searches) == {200}


def test_too_few_candidates_are_made_up_for(large, monkeypatch, tmp_path):
    monkeypatch.setattr("lookalike.search.text.CANDIDATES", 1)
    monkeypatch.setattr("lookalike.search.text.PER_HIT", 1)
    assert len(large.search(text="red", group_by="shelf", k=50)) == 50
    with lookalike.Index([large.folder, shutil.copytree(large.folder, tmp_path / "copy")]) as both:
        assert len(both.search(text="red", group_by="shelf", k=50)) == 50


def test_a_new_picture_is_found_and_a_deleted_one_leaves_the_codes(large):
    best = large.search(text="red", k=1)[0]
    large.put("new", np.zeros((20, 20, 3), np.uint8))
    assert large.search(text="red", where="folder=key://")[0].key == "new"
    large.remove(best.path)
    assert large.search(text="red") == large.search(text="red", exact=True)
    assert best.path not in [hit.path for hit in large.search(text="red")]
