"""The networks' place in indexing and search, with tiny stand-in models."""

import os

import pytest
from helpers import labelled_folder, run, run_json, save, scene
from tiny_models import write_models

import lookalike


@pytest.fixture
def images(tmp_path):
    labelled_folder(tmp_path / "images")
    return tmp_path / "images"


def test_neural_is_the_default_and_brings_classic(tiny_models, index, images):
    index.add(images)
    assert [method["name"] for method in index.info()["methods"]] == ["neural", "classic"]
    hits = index.search(lookalike.read_image(images / "kind1/02.png"))
    assert (hits.method, hits.notes, hits[0].path) == ("neural", [], str(images / "kind1/02.png"))
    assert hits[0].distance == pytest.approx(0, abs=1e-4)


def test_without_the_model_classic_is_indexed_and_a_later_run_fills_in(tiny_models, images, tmp_path):
    offline = {"env": os.environ | {"LOOKALIKE_MODELS": "", "LOOKALIKE_CACHE": str(tmp_path / "cache")}}
    offline["env"] |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    query = images / "kind0/00.png"
    assert "without the network" in run("index", images, **offline).stderr
    found = run("search", query, "-k", 99, **offline)
    assert "Using classic" in found.stderr
    assert len(found.stdout.splitlines()) == 1 + 18
    assert "lookalike index" in run("search", query, "--method", "neural", status=1).stderr
    assert run_json("index")["unchanged"] == 18
    assert run("search", query).stderr == ""
    save(images / "late.png", scene(5))
    run("index", **offline)
    assert len(run_json("search", query, "-k", 99)) == 19
    assert "1 images lack neural" in run("search", query, "--method", "neural").stderr


def test_words_come_beside_the_default_method(tiny_models, index, images):
    assert next(index.watch(images, words=True, workers=1)).added == 18
    assert {"neural", "siglip", "classic"} <= {method["name"] for method in index.info()["methods"]}
    assert index.search(images / "kind1/02.png").method == "neural-best"  # Both networks are all it needs.
    assert len(index.search(text="red bus")) == 10


def test_a_method_asked_by_name_fails_without_its_model(images, tmp_path, monkeypatch):
    env = {"LOOKALIKE_MODELS": "", "LOOKALIKE_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    env["HF_HUB_CACHE"] = str(tmp_path / "hub")
    said = run("index", images, "--method", "cld", "--words", status=1, env=os.environ | env).stderr
    assert said.index("google/siglip-base-patch16-224 (813 MB)") < said.index("Error: Cannot download")
    assert said.count("Cannot download") == 1
    monkeypatch.setenv("LOOKALIKE_MODELS", str(tmp_path / "none"))
    with lookalike.Index() as index:
        assert len(index.search(images / "kind0/00.png", k=99)) == 18
        assert index.add(workers=1).unchanged == 18  # It was not asked for this time.
        with pytest.raises(lookalike.ModelUnavailable, match="dinov2-small"):
            index.add(method="neural", workers=1)


def test_classic_can_be_searched_while_the_network_catches_up(tiny_models, index, images, monkeypatch):
    monkeypatch.setattr("lookalike.indexing.run.ONE_PASS_UP_TO", 5)
    seen = []

    def search(step, done, total):
        if step == "Running the network" and done < total:
            with lookalike.Index(index.folder) as reader:
                hits = reader.search(images / "kind0/00.png", k=99)
            seen.append((hits.method, len(hits)))

    index.add(images, workers=1, progress=search)
    assert set(seen) == {("classic", 18)}
    assert index.search(scene(1)).method == "neural"


def test_large_files_are_decoded_once_and_described_as_in_one_pass(
    tiny_models, index, images, tmp_path, monkeypatch
):
    for path in images.glob("kind1/*"):
        path.write_bytes(path.read_bytes() + bytes(500_000))
    with lookalike.Index(tmp_path / "one pass") as other:
        other.add(images, workers=1)
        expected = {hit.path: hit.distance for hit in other.search(scene(1), method="dino", k=99)}
    monkeypatch.setattr("lookalike.indexing.run.ONE_PASS_UP_TO", 5)
    totals = {}
    index.add(images, workers=1, progress=lambda step, _, total: totals.update({step: total}))
    assert (totals["Indexing"], totals["Running the network"], len(expected)) == (18, 12, 18)
    assert {hit.path: hit.distance for hit in index.search(scene(1), method="dino", k=99)} == pytest.approx(
        expected
    )


def test_vectors_of_different_weights_never_mix(tiny_models, index, images, tmp_path, monkeypatch):
    index.add(images)
    write_models(tmp_path / "other", seed=1)
    monkeypatch.setenv("LOOKALIKE_MODELS", str(tmp_path / "other"))
    query = lookalike.read_image(images / "kind0/00.png")
    with pytest.raises(lookalike.LookalikeError, match="other weights"):
        index.search(query)
    index.add()
    assert index.search(query, method="dino")[0].distance == pytest.approx(0, abs=1e-4)
