"""`hub(...)` and `--device`, on the CPU. They need the torch extra, which `make test-torch` installs."""

import importlib.util
import json
import shlex
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from helpers import labelled_folder, run, save, save_frames, scene
from packaging.version import Version
from PIL import Image
from ray_cluster import Cluster
from safetensors.numpy import load_file, save_file
from test_docs import NEED_TORCH, desk  # noqa: F401
from typer.testing import CliRunner

import lookalike
from lookalike import ModelUnavailable
from lookalike.cli.app import app
from lookalike.descriptors import neural
from lookalike.networks.hub_files import hub_files
from lookalike.networks.torch_process import call

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "transformers", "timm"))),
    reason="the torch extra is not installed; `make test-torch` runs these",
)
PICTURES = [scene(1, 150, 97), scene(2, 64, 201), scene(3, 20, 20)]
FED_BY_WORKERS = {
    "classifier": True,
    "convolutions": True,
    "clip": True,
    "siglip": True,
    "timm": True,
    "timm swin": True,
    "any shape": False,
    "timm grey": False,
}


def in_torch(function, *arguments):
    return call("torch_models", function, *arguments)


def cosines(first, second):
    first, second = np.array(first, float), np.array(second, float)
    return np.vecdot(first, second) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)


def stored(index, paths, method):
    ids = {entry.path: entry.id for entry in index.browse(limit=1000)}
    return np.array([index.describe(ids[str(path)], method) for path in paths])


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind in FED_BY_WORKERS:
        in_torch("write", folder / kind, kind)
    return folder


@pytest.mark.parametrize("kind", FED_BY_WORKERS)
def test_a_model_gives_what_its_own_library_does(models, kind):
    if (models / kind / "pytorch_model.bin").exists() and Version(version("torch")) < Version("2.10"):
        with pytest.raises(lookalike.ModelUnavailable, match="could run code from pytorch_model"):
            lookalike.describe(PICTURES[0], f"hub({models / kind})")
        return
    ours = [lookalike.describe(pixels, f"hub({models / kind})") for pixels in PICTURES]
    theirs = np.array([in_torch("vector", models / kind, kind, pixels) for pixels in PICTURES])
    theirs /= np.linalg.norm(theirs, axis=1, keepdims=True)
    # A random network's vectors are all much alike, so the error is judged against their differences.
    assert np.linalg.norm(ours - theirs, axis=1).max() < 0.05 * np.linalg.norm(theirs[0] - theirs[1])
    assert bool(hub_files(str(models / kind), "main").ask("resize_crop")) == FED_BY_WORKERS[kind]
    assert in_torch("on_a_device_without_data", models / kind, kind, None, PICTURES) == ("meta", 3, False)
    assert "torch" not in sys.modules


def test_batches_give_each_picture_its_own_vector_and_words_find_them(models, tmp_path, index):
    pictures = [scene(seed, 40 + 8 * (seed // 3), 48) for seed in range(11)] + [scene(0, 60, 3)]
    paths = [save(tmp_path / f"images/{number:02}.png", each) for number, each in enumerate(pictures)]
    methods = [f"hub({models / kind})" for kind in ("any shape", "clip", "siglip")]
    index.add(tmp_path / "images", methods[0], workers=1)
    assert not index.info()["text"]
    index.add(method=methods[1:], workers=1)
    assert index.info()["text"]
    for method in methods:
        alone = [lookalike.describe(each, method) for each in pictures]
        assert stored(index, paths, method) == pytest.approx(np.array(alone), abs=2e-3)

    index.remove(paths.pop())
    texts = "red bus", "a photo of a red bus"
    for kind, method in zip(("clip", "siglip"), methods[1:], strict=True):
        logits = in_torch(
            "logits", models / kind, texts, pictures[:-1], kind == "siglip" and "max_length"
        ).mean(axis=0)
        odds = np.exp(logits) / (np.exp(logits).mean() if kind == "clip" else 1)
        scores = {hit.path: hit.score for hit in index.search(text="red bus", method=method, k=20)}
        assert [scores[str(path)] for path in paths] == pytest.approx(odds / (1 + odds), abs=0.003)


def test_an_encoder_gives_a_models_rows_and_words(models, tmp_path, monkeypatch):
    paths = [save(tmp_path / f"{number}.png", each) for number, each in enumerate(PICTURES)]
    encoder = lookalike.Encoder(f"hub({models / 'clip'})")
    rows, (words,) = encoder.transform(PICTURES), encoder.transform_text("red bus")
    logits = in_torch("logits", models / "clip", ("red bus", "a photo of a red bus"), PICTURES, False)
    assert cosines(rows @ words, logits.mean(axis=0)) > 0.999
    monkeypatch.setattr("lookalike.encoding.describing._TORCH_WORKERS_ABOVE", 1)
    assert encoder.transform(paths) == pytest.approx(rows, abs=2e-3)
    with pytest.raises(lookalike.UsageError, match="cannot turn words"):
        lookalike.Encoder(f"hub({models / 'timm'})").transform_text("red bus")


def test_swapped_weights_are_noticed(tmp_path, index):
    (path,) = labelled_folder(tmp_path / "images", 1, 1)
    folder, method = tmp_path / "model", f"hub({tmp_path / 'model'})"
    in_torch("write", folder, "clip", 1)
    index.add(tmp_path / "images", method, workers=1)
    in_torch("write", folder, "clip", 2)
    for query in {"images": PICTURES[0]}, {"text": "bus"}:
        with pytest.raises(ModelUnavailable, match="other weights"):
            index.search(**query)
    index.add(workers=1)
    expected = in_torch("vector", folder, "clip", np.asarray(Image.open(path)))
    assert cosines(stored(index, [path], method), expected) > 0.999


def test_no_code_of_a_model_is_run_and_no_weight_is_made_up(models, tmp_path):
    sign, expected = tmp_path / "ran", lookalike.describe(PICTURES[0], f"hub({models / 'classifier'})")

    def copy(name, **settings):
        folder = Path(shutil.copytree(models / "classifier", tmp_path / name))
        (folder / "own.py").write_text(f"import os\nos.mkdir({str(sign)!r})\n")
        classes = dict.fromkeys(("AutoConfig", "AutoModel", "AutoImageProcessor"), "own.Own")
        for file, more in (folder / "config.json", settings), (folder / "preprocessor_config.json", {}):
            file.write_text(json.dumps(json.loads(file.read_text()) | {"auto_map": classes} | more))
        return folder

    kernels = dict.fromkeys(("attn_implementation", "_attn_implementation_internal"), "their/kernel")
    assert np.array_equal(lookalike.describe(PICTURES[0], f"hub({copy('known', **kernels)})"), expected)
    pickled, partial = copy("pickled"), copy("partial")
    (pickled / "model.safetensors").unlink()
    in_torch("write_running_pickle", pickled / "pytorch_model.bin", sign)
    weights = load_file(partial / "model.safetensors")
    save_file(
        {name: each for name, each in weights.items() if "cls_" not in name}, partial / "model.safetensors"
    )
    for folder, reason in (
        (copy("own", model_type="own"), "never run"),
        (pickled, "run code"),
        (partial, "random"),
    ):
        with pytest.raises(ModelUnavailable, match=reason):
            lookalike.describe(PICTURES[0], f"hub({folder})")
    assert not sign.exists()


def test_the_built_in_networks_agree_with_the_cpus(tmp_path, index, tiny_models, monkeypatch):
    paths = labelled_folder(tmp_path / "images", 2, 6)
    pages = [scene(seed) for seed in range(50, 60)]
    save_frames(tmp_path / "images/pages.tif", pages)
    (tmp_path / "images/broken.jpg").write_bytes(b"\xff\xd8\xff")
    sizes, on_device = [], neural.encode_on_device
    monkeypatch.setattr(
        neural, "encode_on_device", lambda *given: sizes.append(len(given[1])) or on_device(*given)
    )
    report = index.add(tmp_path / "images", ["neural", "objects"], words=True, device="cpu", workers=1)
    assert (report.added, len(report.skipped)) == (13, 1)
    assert (sum(sizes), max(sizes)) == (2 * 22, 8)  # `dino` and `dino-objects` share a pass.

    monkeypatch.delattr(neural, "encode_on_device")  # A search needs no torch.
    for method in "dino", "siglip-image":
        assert (
            cosines(stored(index, paths, method), [lookalike.describe(p, method) for p in paths]).min() > 0.99
        )
    for method in "dino", "siglip", "dino-objects":
        assert index.search(pages[7], k=1, method=method)[0].frame == 7


def test_the_graphs_hold_in_half_precision_and_on_another_device(tiny_models):
    for network in neural.dino_network(56, "float32"), neural.siglip_network("float32"):
        pictures = [neural.squashed(each, network.tower.size) for each in PICTURES[:2]]
        rows, in_half = in_torch("in_half_precision", network.path, pictures)
        assert in_half
        assert cosines(rows, network.encode(pictures)).min() > 0.9999
        assert in_torch("on_a_device_without_data", None, "", network.path, pictures) == ("meta", 2, False)


def test_overflow_and_a_full_memory_are_survived():
    levels = [1, 2, 3, 4, 255, 5, 6, 7]
    assert in_torch("through_a_fragile_network", levels) == (True, [600 * level for level in levels])


def test_a_device_that_is_not_there_is_refused_before_the_run(tmp_path, index):
    with pytest.raises(ModelUnavailable, match="no device cuda:99"):
        index.add(tmp_path, device="cuda:99")
    assert not index.folder.exists()


def test_the_manuals_examples_run(models, desk, tmp_path_factory, monkeypatch):  # noqa: F811
    monkeypatch.chdir(desk)
    shutil.copytree(models / "classifier", "models/chest-xray")
    for kind, name in ("timm", "resnet50.a1_in1k"), ("siglip", "siglip2-base-patch16-224"):
        shutil.copytree(models / kind, desk / "models" / name)
    tiny = tmp_path_factory.getbasetemp() / "tiny-models"
    monkeypatch.setenv("LOOKALIKE_MODELS", str(shutil.copytree(tiny, "models", dirs_exist_ok=True)))
    page = (Path(__file__).parents[1] / "docs/models.md").read_text()
    blocks = [each.partition("```")[0] for each in page.split("```sh\n")[1:]]
    lines = [
        line for block in blocks if any(each in block for each in NEED_TORCH) for line in block.splitlines()
    ]
    commands = [
        line.replace("cuda", "cpu") for line in lines if line.startswith("lookalike") and "--ray" not in line
    ]
    assert len(commands) > 5
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command, comments=True)[1:])
        assert result.exit_code == 0, (command, result.exception)


def test_a_clusters_nodes_feed_their_own_devices(tmp_path, index, tiny_models):
    paths = labelled_folder(tmp_path / "images", 2, 20)
    with Cluster() as cluster:
        options = (
            "index",
            tmp_path / "images",
            "--method",
            "dino",
            "--index",
            index.folder,
            "--ray",
            cluster.address,
        )
        assert "No node" in run(*options, "--device", "cuda", env=cluster.env, status=1).stderr
        run(*options, "--device", "cpu", env=cluster.env, timeout=240)
    exact = [lookalike.describe(path, "dino(precision=float32)") for path in paths]
    # int8, which the workers would have used, differs by far more.
    assert stored(index, paths, "dino") == pytest.approx(np.array(exact), abs=4e-3)
