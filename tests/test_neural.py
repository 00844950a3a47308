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


def test_classic_can_be_searched_while_the_network_catches_up(tiny_models, index, images, monkeypatch):
    monkeypatch.setattr("lookalike.indexing.run._ONE_PASS_UP_TO", 5)
    seen = []

    def search(step, done, total):
        if step == "Running the network" and done < total:
            with lookalike.Index(index.folder) as reader:
                hits = reader.search(images / "kind0/00.png", k=99)
            seen.append((hits.method, len(hits)))

    index.add(images, workers=1, progress=search)
    assert set(seen) == {("classic", 18)}
    assert index.search(scene(1)).method == "neural"


def test_vectors_of_different_weights_never_mix(tiny_models, index, images, tmp_path, monkeypatch):
    index.add(images)
    write_models(tmp_path / "other", seed=1)
    monkeypatch.setenv("LOOKALIKE_MODELS", str(tmp_path / "other"))
    query = lookalike.read_image(images / "kind0/00.png")
    with pytest.raises(lookalike.LookalikeError, match="other weights"):
        index.search(query)
    index.add()
    assert index.search(query, method="dino")[0].distance == pytest.approx(0, abs=1e-4)
