"""Users' own models, as far as they need no torch: ONNX files, the syntax, identities, and the hub's files."""

import importlib.util
import json
import os
import shutil
from functools import partial
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import onnx
import pytest
from helpers import labelled_folder, save, scene
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper
from onnx_models import mixing, write_graph, write_linear
from PIL import Image
from serving import serving

import lookalike
from lookalike import LookalikeError, ModelUnavailable, UsageError
from lookalike.catalogue import sole_writer
from lookalike.descriptors.registry import Location
from lookalike.indexing.ray_devices import Allocation, allocations
from lookalike.methods import parse
from lookalike.networks import hub_files, onnx_files

QUERY = scene(7, kind=1)
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unit(vector):
    return pytest.approx(np.ravel(vector) / np.linalg.norm(vector), abs=2e-3)


def linear_vector(pixels, seed):
    small = np.asarray(Image.fromarray(pixels).resize((8, 8), Image.Resampling.BICUBIC))
    return unit(((small / 255 - MEAN) / STD).transpose(2, 0, 1).ravel() @ mixing(seed))


def cast(path, shape, dtype=TensorProto.FLOAT, then="Flatten"):
    nodes = [
        helper.make_node("Cast", ["pictures"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node(then, ["floats"], ["out"]),
    ]
    return write_graph(path, nodes, shape, dtype=dtype)


def test_the_graph_gets_pictures_as_it_declares_them(tmp_path):
    pixels, plain = scene(1, 6, 4), "mean=0, std=1"
    first = pixels.transpose(2, 0, 1) / 255

    def through(options, *arguments, **keywords):
        return lookalike.describe(
            pixels, f"onnx({cast(tmp_path / 'm.onnx', *arguments, **keywords)}, {options})"
        )

    assert through(plain, [1, 3, 4, 6]) == unit(first)
    assert through(plain, [5, 3, 4, 6], TensorProto.FLOAT16) == unit(first)
    assert through(plain, ["n", 4, 6, 3]) == unit(pixels)
    assert through("order=bgr", ["n", 4, 6, 3], TensorProto.UINT8) == unit(pixels[..., ::-1])
    assert through('mean="0.1, 0.2, 0.9", std="1,2,4"', [1, 4, 6, 3]) == unit(
        (pixels / 255 - [0.1, 0.2, 0.9]) / [1, 2, 4]
    )
    assert through(plain, [1, 1, 4, 6]) == unit(np.rint(pixels @ [0.299, 0.587, 0.114]))
    assert through(f"side=4, crop=1, {plain}", ["n", 3, "h", "w"]) == unit(first[..., 1:5])
    assert through(plain, [1, 3, 4, 6], then="Identity") == unit(first.mean(axis=(1, 2)))


@pytest.mark.parametrize(
    ("shape", "order"),
    [([1, 3, 7, 7], [0, 2, 3, 1]), ([1, 7, 7, 3], [0, 3, 1, 2]), ([1, 3, 4, 6], [0, 2, 3, 1])],
)
def test_a_map_may_be_laid_out_otherwise_than_the_input(tmp_path, shape, order):
    write_graph(
        tmp_path / "m.onnx", [helper.make_node("Transpose", ["pictures"], ["out"], perm=order)], shape
    )
    pixels = scene(1, *[side for side in shape[1:] if side != 3][::-1])
    assert lookalike.describe(pixels, "onnx(m.onnx, mean=0, std=1)") == unit(pixels.mean(axis=(0, 1)))


def test_stored_vectors_of_another_length_are_not_compared(index, tmp_path):
    write_graph(tmp_path / "m.onnx", [helper.make_node("Identity", ["pictures"], ["out"])], [1, 3, 8, 8])
    index.add(save(tmp_path / "images/a.png", scene(1)).parent, "onnx(m.onnx)", workers=1)
    with sole_writer(index.folder) as catalogue, catalogue.database.writing():
        for table in catalogue.vectors.tables().values():
            catalogue.database.query(f"UPDATE {table.name} SET data = zeroblob(2 * length(data))")
    with pytest.raises(lookalike.LookalikeError, match="now gives 3 values, and the index holds 6"):
        index.search(scene(2))


def test_the_output_and_its_pooling_can_be_chosen(tmp_path):
    nodes = [
        helper.make_node("Flatten", ["pictures"], ["Logits"]),
        helper.make_node("Reshape", ["pictures", "shape"], ["last_hidden_state"]),
    ]
    outputs = "Logits", "last_hidden_state"
    write_graph(tmp_path / "m.onnx", nodes, [1, 4, 6, 3], {"shape": np.array([1, 24, 3])}, outputs=outputs)
    pixels = scene(1, 6, 4)
    for options, expected in (
        ("", pixels[0, 0]),
        ("pool=mean", pixels.mean(axis=(0, 1))),
        ('output="Logits"', pixels),
    ):
        assert lookalike.describe(pixels, f"onnx(m.onnx, mean=0, std=1, {options})") == unit(expected)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text("ab /,()\"'=+>*\\é.", min_size=1, max_size=12))
def test_any_path_survives_being_spelled(name):
    path = os.path.abspath(f"x{name}x")
    method = parse(f"embed( 2*onnx ( {Location(path).spelling()} ,mean=0.50),  hsv) > diffusion")
    descriptor = method.descriptors[0]
    assert descriptor.location == path
    for text in method.text, str(method.first), str(descriptor), descriptor.key:
        assert parse(text).descriptors[0].key == descriptor.key


def test_a_location_is_a_folder_if_there_is_one_and_else_a_name(tmp_path):
    (tmp_path / "models/Mine").mkdir(parents=True)
    assert parse("hub(models/Mine)").text == f"hub({tmp_path / 'models/Mine'})"
    assert parse("HUB(model='google/ViT-1.5')").descriptors[0].location == "google/ViT-1.5"
    assert parse("onnx(my  net.onnx)").descriptors[0].location == str(tmp_path / "my  net.onnx")


@pytest.mark.parametrize(
    "method",
    [
        "onnx",
        'hub("")',
        'hub(revision=a, model="b/c")',
        'hub(a/b, model="c/d")',
        'cedd("a")',
        'csd(bins="32")',
        'onnx(m.onnx, mean="1,2")',
        "onnx(m.onnx, std=0)",
        "onnx(m.onnx, crop=3)",
        "onnx(m.onnx, side=99999)",
    ],
)
def test_a_wrong_call_is_refused(method):
    with pytest.raises(UsageError):
        parse(method)


def test_a_model_that_cannot_work_stops_the_run_before_it_starts(tmp_path, index):
    labelled_folder(tmp_path / "images", 1, 1)
    (tmp_path / "text.onnx").write_text("no model")
    (tmp_path / "folder.onnx").mkdir()
    cast(tmp_path / "sound.onnx", [1, 100])
    write_linear(tmp_path / "good.onnx")
    custom = helper.make_node("Run", ["pictures"], ["out"], domain="their.library")
    write_graph(tmp_path / "custom.onnx", [custom], [1, 3, 8, 8])
    write_linear(tmp_path / "alone.onnx", data_file="gone.data")
    prying = onnx.load(tmp_path / "alone.onnx", load_external_data=False)
    prying.graph.initializer[0].external_data[0].value = "../gone.data"
    (tmp_path / "images/prying.onnx").write_bytes(prying.SerializeToString())
    os.remove("gone.data")
    for arguments, reason in {
        "absent.onnx": "No such file",
        "text.onnx": "not ONNX",
        "folder.onnx": "not a file",
        "sound.onnx": "one batch of pictures",
        "custom.onnx": "Cannot use",
        "alone.onnx": "gone.data",
        "images/prying.onnx": "outside its folder",
        "good.onnx, side=16": "8 × 8",
        "good.onnx, output=other": "no output other",
    }.items():
        with pytest.raises(ModelUnavailable, match=reason):
            index.add("images", f"onnx({arguments})")
    assert not index.folder.exists()


def test_swapped_weights_never_mix_with_old_vectors(tmp_path, index):
    paths = labelled_folder(tmp_path / "images", 2, 3)
    model = write_linear(tmp_path / "m.onnx", 0, "weights.data")
    index.add("images", "onnx(m.onnx)", workers=1)
    before, graph = index.search(QUERY), model.read_bytes()

    model.write_text("damaged")
    with pytest.raises(ModelUnavailable):
        index.add()
    cast(model, [1, 100])
    with pytest.raises(ModelUnavailable):
        index.add()
    write_linear(model, 0, "weights.data")
    assert index.search(QUERY) == before

    write_linear(model, 1, "weights.data")
    assert model.read_bytes() == graph
    with pytest.raises(ModelUnavailable, match="other weights"):
        index.search(QUERY)
    index.add(workers=1)
    stored = index.describe(index.search(paths[0], k=1)[0], "onnx(m.onnx)")
    assert stored == linear_vector(np.asarray(Image.open(paths[0])), 1)


def test_a_swap_during_a_run_stops_it(tmp_path, index):
    labelled_folder(tmp_path / "images", 1, 3)
    model = write_linear(tmp_path / "m.onnx")

    def swap(step, *_):
        if step == "Indexing":
            write_linear(model, 1)

    with pytest.raises(ModelUnavailable, match="changed during the run"):
        index.add("images", "onnx(m.onnx)", workers=1, progress=swap)
    assert len(index) == 0


def test_a_model_gets_what_neural_gets_and_keeps_it_when_moved(tmp_path, index, monkeypatch):
    labelled_folder(tmp_path / "images", 3, 8)
    write_linear(tmp_path / "old/m.onnx")
    method = "embed(onnx({}/m.onnx), 0.35*classic-embedding) > diffusion"
    index.add("images", method.format("old"), workers=1)
    assert index.info()["default_method"] == method.format(tmp_path / "old")
    assert not index.info()["text"]
    assert index.evaluate("onnx(old/m.onnx)", k=3)["onnx(old/m.onnx)"]["queries"] == 24
    index.learn(method="onnx(old/m.onnx)")
    monkeypatch.chdir("images")
    before = [index.search(QUERY, method=each) for each in (None, "learned")]

    shutil.move(tmp_path / "old", tmp_path / "new")
    with pytest.raises(ModelUnavailable, match="new path"):
        index.search(QUERY)
    steps = []
    index.add(method=method.format("../new"), progress=lambda step, *_: steps.append(step))
    assert set(steps) <= {"Looking for files"}
    assert [index.search(QUERY, method=each) for each in (None, "learned")] == before
    assert "old" not in json.dumps(index.info()["methods"]).replace(str(tmp_path), "")
    index.remove(method=[method.format("../new"), "learned"])
    assert index.info()["methods"] == []


def test_no_request_can_name_a_new_model(tmp_path, index, monkeypatch):
    labelled_folder(tmp_path / "images", 2, 3)
    held, other = write_linear(tmp_path / "held.onnx"), write_linear(tmp_path / "other.onnx", 1)
    index.add("images", ["onnx(held.onnx)", "hsv"], workers=1)
    opened, stamp_of = [], onnx_files.stamp_of
    monkeypatch.setattr(onnx_files, "stamp_of", lambda paths: opened.extend(paths) or stamp_of(paths))
    monkeypatch.setattr(hub_files, "require_extra", opened.append)
    new = [f"onnx({other})", "onnx(other.onnx)", "onnx(held.onnx, order=bgr)", "hub(a/b)", "hub(images)"]
    with serving(index) as client:
        upload = client.post("/api/uploads", content=(tmp_path / "images/kind0/00.png").read_bytes() + b" ")
        search = "/api/search", {"image": upload.json()["id"]}
        assert client.get(search[0], params=search[1] | {"method": f"onnx({held})"}).status_code == 200
        assert set(opened) == {held}
        opened.clear()
        routes = (
            search,
            ("/api/search", {"text": "a"}),
            ("/api/clusters", {}),
            ("/api/duplicates", {"similar": True}),
        )
        for route, options in routes:
            for method in *new, f"hsv + onnx({other})", "hsv > hub(a/b)":
                reply = client.get(route, params=options | {"method": method})
                assert "does not hold" in reply.text
                assert str(tmp_path) not in reply.text or str(tmp_path) in method or "held" in method
    assert opened == []


def test_without_the_extra_nothing_is_begun(tmp_path, index, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "torch" else find_spec(name)
    )
    for options in {"device": "cuda"}, {"method": "hub(timm/resnet18.a1_in1k)"}:
        with pytest.raises(LookalikeError, match=r'pip install "\.\[torch\]"'):
            index.add(tmp_path, **options)
    with pytest.raises(UsageError, match="cuda, cuda:N, mps or cpu"):
        index.add(tmp_path, device="gpu")
    assert not index.folder.exists()


def test_a_name_is_downloaded_once_and_without_its_code(tmp_path, monkeypatch):
    listed = [
        "config.json",
        "model.safetensors",
        "pytorch_model.bin",
        "modeling.py",
        "vocab.txt",
        "a/vocab.txt",
    ]
    siblings = [SimpleNamespace(rfilename=name, size=1) for name in listed]

    def download(name, file, revision):
        path = tmp_path / "hub" / revision / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"model_type": "vit"}')
        return str(path)

    def offline(*_, **__):
        raise ConnectionError("no connection")

    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LOOKALIKE_MODELS", raising=False)
    monkeypatch.setattr(hub_files, "require_extra", lambda _: None)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(
        huggingface_hub, "model_info", lambda *_, **__: SimpleNamespace(sha="c1", siblings=siblings)
    )
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    identity = hub_files.hub_files("lab/model", "main").identity
    assert sorted(os.listdir("hub/c1")) == ["config.json", "model.safetensors", "vocab.txt"]

    monkeypatch.setattr(huggingface_hub, "model_info", offline)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    assert hub_files.hub_files("lab/model", "main").identity == identity
    with pytest.raises(ModelUnavailable, match="no connection"):
        hub_files.hub_files("lab/other", "main")
    shutil.copytree("hub/c1", "models/model")
    monkeypatch.setenv("LOOKALIKE_MODELS", "models")
    assert hub_files.hub_files("lab/model", "main").identity == identity
    (tmp_path / "models/model/preprocessor_config.json").write_text("{}")
    assert hub_files.hub_files("lab/model", "main").identity != identity


@pytest.mark.parametrize(
    ("name", "files", "branch", "architecture"),
    [
        ("lab/model", ["config.json", "model.safetensors"], "main", "own"),
        ("lab/model", ["config.json", "model.safetensors"], None, "own"),  # As we download it.
        ("timm/resnet18.a1_in1k", ["model.safetensors"], "main", "resnet18"),  # As timm does.
        ("lab/model", ["config.json", "model.safetensors"], "other", None),
        ("lab/model", ["config.json"], "main", None),
    ],
)
def test_offline_a_model_is_found_in_the_hubs_cache(tmp_path, monkeypatch, name, files, branch, architecture):
    repository, commit = tmp_path / "hub" / f"models--{name.replace('/', '--')}", "c" * 40
    for folder in "refs", f"snapshots/{commit}":
        (repository / folder).mkdir(parents=True)
    for file in files:
        (repository / "snapshots" / commit / file).write_text('{"architecture": "own"}')
    if branch:
        (repository / "refs" / branch).write_text(commit)
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LOOKALIKE_MODELS", raising=False)
    monkeypatch.setattr(hub_files, "require_extra", lambda _: None)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(
        huggingface_hub, "scan_cache_dir", partial(huggingface_hub.scan_cache_dir, tmp_path / "hub")
    )
    if architecture:
        assert hub_files.hub_files(name, "main").config["architecture"] == architecture
    else:
        with pytest.raises(ModelUnavailable, match="cannot be downloaded"):
            hub_files.hub_files(name, "main")


def test_each_gpu_of_a_cluster_gets_a_share_of_its_nodes_cores():
    nodes = [
        {"NodeID": "head", "Alive": True, "Resources": {}},
        {"NodeID": "plain", "Alive": True, "Resources": {"CPU": 4.0}},
        {"NodeID": "two", "Alive": True, "Resources": {"CPU": 17.0, "GPU": 2.0}},
        {"NodeID": "lost", "Alive": False, "Resources": {"CPU": 8.0, "GPU": 1.0}},
    ]
    assert allocations(nodes, "cuda") == [Allocation("two", 8, 1)] * 2
    assert allocations(nodes, "cpu") == [Allocation("plain", 4, 0), Allocation("two", 17, 0)]
