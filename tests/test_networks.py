"""The networks against transformers, and the promises about their vectors."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import scene
from network_reference import DINO_SIDES, EMBEDDED_TEXTS, REFERENCE, TEXTS, picture
from test_descriptor_contract import check_contract
from tiny_models import use_tiny_models

from lookalike.descriptors import REGISTRY, neural
from lookalike.errors import ModelUnavailable, UsageError
from lookalike.networks import graph, runtime, tokenization, vnni

NAMES = ["dino", "dino-patches", "siglip-image"]
with np.load(REFERENCE) as file:
    EXPECTED = dict(file)


def cosine(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.fixture
def tiny(monkeypatch, tmp_path_factory):
    use_tiny_models(monkeypatch, tmp_path_factory.getbasetemp())


@pytest.fixture
def published(monkeypatch):
    monkeypatch.delenv("LOOKALIKE_MODELS", raising=False)
    yield
    runtime.unload_networks()  # Float graphs of SigLIP hold hundreds of megabytes.
    tokenization.tokenizer.cache_clear()


@pytest.fixture
def unloaded():
    """Networks are loaded under this test's settings, and not kept for others."""
    runtime.unload_networks()
    yield
    runtime.unload_networks()


@pytest.fixture(params=["tiny", "published"])
def kind(request):
    request.getfixturevalue(request.param)
    return request.param


def ready(name, **settings):
    descriptor = REGISTRY[name].using(**settings)
    try:
        descriptor.identity()
    except ModelUnavailable as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip(str(error))
    return descriptor


@pytest.mark.parametrize("side", DINO_SIDES)
@pytest.mark.parametrize(("precision", "least"), [("float32", 0.99999), ("int8", 0.99)])
def test_dino_matches_transformers(kind, side, precision, least):
    for name in "dino", "dino-patches":
        found = ready(name, side=side, precision=precision)(picture(side))
        expected = EXPECTED[f"{kind} {name} {side}"]
        assert cosine(found, expected) > least
        assert np.linalg.norm(found.astype(float)) == pytest.approx(
            np.linalg.norm(expected.astype(float)), 0.03
        )


@pytest.mark.parametrize(("precision", "least"), [("float32", 0.99999), ("int8", 0.99)])
def test_both_towers_of_siglip_match_transformers(kind, precision, least):
    siglip = ready("siglip-image", precision=precision)
    assert cosine(siglip(picture(224)), EXPECTED[f"{kind} siglip-image 224"]) > least
    for text, expected in zip(TEXTS[:EMBEDDED_TEXTS], EXPECTED[f"{kind} words"], strict=True):
        assert cosine(siglip.text_encoder.encode_text(text), expected) > least


def test_without_vnni_the_whole_graph_matches_transformers(kind, unloaded, monkeypatch):
    monkeypatch.setattr(vnni, "LANES", 0)
    monkeypatch.delattr(runtime.fused, "Workspace")
    assert cosine(ready("dino")(picture(210)), EXPECTED[f"{kind} dino 210"]) > 0.99
    assert cosine(ready("siglip-image")(picture(224)), EXPECTED[f"{kind} siglip-image 224"]) > 0.99


@pytest.mark.parametrize("side", [28, 112, 210])
def test_a_class_token_is_the_same_alone_and_in_any_company(kind, side):
    ready("dino", side=side)
    network, pictures = neural.dino_network(side, "int8"), [scene(seed, side, side) for seed in range(3)]
    rows = network.encode(pictures)
    assert rows.shape == (3, 3 + (side // 14) ** 2, 384)
    assert np.array_equal(network.begin(pictures[::-1])(True), rows[::-1, :1])
    assert np.array_equal(network.encode(pictures[2:]), rows[2:])


def test_words_are_tokenised_as_transformers_does(published):
    ready("siglip-image")
    for text, expected in zip(TEXTS, EXPECTED["tokens"], strict=True):
        assert (
            tokenization.token_ids(neural.siglip_text_network("int8"), text)[0].tolist() == expected.tolist()
        ), text


def test_words_find_the_picture_that_they_describe(published):
    siglip = ready("siglip-image")
    colours = {"red": (220, 20, 20), "green": (20, 180, 20), "blue": (20, 20, 220)}
    vectors = {name: siglip(np.full((50, 50, 3), colour, np.uint8)) for name, colour in colours.items()}
    for name in colours:
        asked = siglip.text_encoder.encode_text(f"plain {name}")
        assert max(vectors, key=lambda each: cosine(asked, vectors[each])) == name


@pytest.mark.parametrize(
    "text", ["", "\0", "\udcff bus", "東京🙂", "</s><pad>", "bus " * 50_000], ids=range(6)
)
def test_any_text_gives_a_vector(tiny, text):
    vector = REGISTRY["siglip-image"].text_encoder.encode_text(text)
    assert vector.shape == (768,) and np.isfinite(vector).all()


@pytest.mark.parametrize("name", NAMES)
def test_contract(tiny, name):
    check_contract(REGISTRY[name])


def test_the_two_dino_descriptors_share_one_pass(tiny, monkeypatch):
    runs, run = [], runtime.Network.begin
    monkeypatch.setattr(runtime.Network, "begin", lambda *call: runs.append(call) or run(*call))
    pixels, memo = scene(1), {}
    assert not np.array_equal(REGISTRY["dino"](pixels, memo), REGISTRY["dino-patches"](pixels, memo))
    assert len(runs) == 1


@pytest.mark.parametrize("name", ["dino", "siglip-image"])
def test_vectors_do_not_depend_on_threads(kind, name, unloaded, monkeypatch):
    pictures = [scene(seed, 300, 200) for seed in range(3)]
    results = []
    for threads in 1, 3, 8:
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        runtime.unload_networks()
        with ThreadPoolExecutor(threads) as pool:
            results.append(list(pool.map(ready(name), pictures)))
        network = neural.dino_network(210, "int8") if name == "dino" else neural.siglip_network("int8")
        session = getattr(network.session, "stem", network.session)
        assert session.get_session_options().intra_op_num_threads == threads
    assert all(np.array_equal(results[0], other) for other in results[1:])


@pytest.mark.parametrize("settings", [{"side": 200}, {"side": 0}, {"side": 1400}, {"precision": "int4"}])
def test_bad_parameters_are_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        REGISTRY["dino"].using(**settings)


def test_quantised_weights_cannot_saturate_16_bits():
    weight = np.random.default_rng(0).standard_t(3, (64, 500))
    weight[:, 0], weight[:, 1] = 0, 1
    levels, scale = graph.quantise(weight)
    assert 255 * np.abs(levels.astype(int)).reshape(32, 2, -1).sum(axis=1).max() < 2**15
    assert (np.abs(levels * scale - weight) <= scale * 0.5001).all()


def test_rotation_keeps_lengths_and_means_and_flattens_spikes():
    rotation = graph.rotation_matrix(384)
    assert np.allclose(rotation @ rotation.T, np.eye(384))
    assert np.allclose(np.ones(384) @ rotation, 1)
    assert np.abs(rotation).max() < 0.25


def test_a_cached_network_needs_no_builder_and_leaves_no_trace(tiny, tmp_path):
    REGISTRY["dino"](scene(1))
    script = """
import sys, numpy
from lookalike.descriptors import REGISTRY
assert not {"onnxruntime", "tokenizers"} & set(sys.modules)
REGISTRY["dino"](numpy.zeros((9, 9, 3), "uint8"))
assert not {"onnx", "huggingface_hub", "safetensors", "tokenizers"} & set(sys.modules)
"""
    # ONNX Runtime's telemetry would leave a device identifier under these folders.
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)
    assert not list(tmp_path.rglob("Microsoft"))
