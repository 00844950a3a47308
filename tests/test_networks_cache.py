"""Getting a model, and keeping its graph."""

import errno
import logging
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import huggingface_hub.file_download
import numpy as np
import pytest
from helpers import save, scene
from tiny_models import write_dino

from lookalike.descriptors import REGISTRY
from lookalike.descriptors.neural import dino_network
from lookalike.errors import ModelUnavailable
from lookalike.networks import checkpoints, runtime, vnni

DINO = REGISTRY["dino"]


def identity():
    """As a new process would find it."""
    runtime.unload_networks()
    return DINO.identity()


def refusal():
    with pytest.raises(ModelUnavailable) as caught:
        identity()
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_MODELS", str(tmp_path / "modèles"))
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache é"))
    return write_dino(tmp_path / "modèles")


@pytest.fixture
def builds(caplog):
    """A function that counts how often the user was told that a graph is being built."""
    caplog.set_level(logging.INFO, "lookalike")
    return lambda: sum(message.startswith("Preparing") for message in caplog.messages)


def graph_file():
    return dino_network(**DINO.parameters).path


def test_a_graph_is_built_once(folder, builds):
    assert identity() == identity()
    assert builds() == 1


def test_identity_follows_the_weights_and_not_their_place(folder, tmp_path, monkeypatch):
    first, vector = identity(), DINO(scene(1))
    shutil.copytree(folder, tmp_path / "copy" / folder.name)
    monkeypatch.setenv("LOOKALIKE_MODELS", str(tmp_path / "copy"))
    assert identity() == first
    write_dino(tmp_path / "copy", seed=1)
    assert DINO.identity() != first
    assert not np.array_equal(DINO(scene(1)), vector)


def with_a_bit_flipped(content):
    """A record ends with the checksum of a file that only some processors read, so its start is hit."""
    at = 14 if content.startswith(b"{") else len(content) - 5
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "one bit": with_a_bit_flipped,
    "other JSON": lambda content: b"[]",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", [".onnx", ".json", ".layers.npy"])
def test_a_damaged_cache_is_rebuilt(folder, builds, suffix, damage, monkeypatch):
    if suffix == ".onnx":
        monkeypatch.setattr(vnni, "LANES", 0)
    elif suffix == ".layers.npy" and not vnni.LANES:
        pytest.skip("This processor has no VNNI, and does not read that file.")
    first, vector = identity(), DINO(scene(1))
    path = graph_file().with_suffix(suffix)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert identity() == first
    assert builds() == 2
    assert np.array_equal(DINO(scene(1)), vector)


def test_a_cache_emptied_under_a_running_process_is_rebuilt(folder):
    identity()
    shutil.rmtree(graph_file().parent)
    assert DINO(scene(1)).any()


def test_processes_that_start_together_build_once(folder):
    script = """
import logging, numpy
from lookalike.descriptors import REGISTRY
logging.basicConfig(level=logging.INFO)
print(REGISTRY["dino"](numpy.zeros((9, 9, 3), "uint8")).tolist())
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    children = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    outputs, messages = zip(*(child.communicate() for child in children), strict=True)
    assert [child.returncode for child in children] == [0, 0, 0], messages
    assert len(set(outputs)) == 1
    assert "".join(messages).count("Preparing") == 1


def test_a_missing_local_file_is_named(folder):
    (folder / "config.json").unlink()
    assert str(folder / "config.json") in refusal() and "LOOKALIKE_MODELS" in refusal()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_broken_local_file_is_refused(folder, name):
    (folder / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    assert str(folder) in refusal()


def test_another_size_of_the_model_is_refused(folder):
    write_dino(folder.parent, width=96)
    assert "96 values" in refusal()


def test_an_unwritable_cache_names_the_remedy(folder, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(folder / "config.json"))
    assert "LOOKALIKE_CACHE" in refusal()


def failing_with(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_full_cache_names_the_remedy_and_keeps_no_half_file(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", failing_with(errno.ENOSPC))
        assert "No space left" in refusal() and "LOOKALIKE_CACHE" in refusal()
    assert {path.suffix for path in (folder.parents[1] / "cache é/networks").iterdir()} <= {".lock"}
    assert DINO(scene(1)).any()


def test_a_read_only_cache_serves_the_graphs_that_it_has(folder, monkeypatch):
    first = identity()
    monkeypatch.setattr(os, "open", failing_with(errno.EROFS))
    assert identity() == first
    with pytest.raises(ModelUnavailable, match=r"Read-only.*LOOKALIKE_CACHE"):
        DINO.using(side=28)(scene(1))


@pytest.mark.parametrize(("builder", "user"), [(0, vnni.LANES), (vnni.LANES, 0)])
def test_a_cache_serves_processors_of_the_other_kind(folder, builds, monkeypatch, builder, user):
    monkeypatch.setattr(vnni, "LANES", builder)
    first, vector = identity(), DINO(scene(1))
    monkeypatch.setattr(vnni, "LANES", user)
    assert identity() == first
    assert np.corrcoef(DINO(scene(1)), vector)[0, 1] > 0.999
    assert builds() == 1


class Hub(BaseHTTPRequestHandler):
    """Serves `server.folder` as the hub serves a repository."""

    def do_HEAD(self):
        self.server.requests.append(self.command)
        path = self.server.folder / self.path.rpartition("/")[2]
        content = path.read_bytes() if path.is_file() else b""
        self.send_response(self.server.status if content else 404)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", checkpoints.checksum(path) if content else "none")
        self.send_header("X-Repo-Commit", checkpoints.DINO.revision)
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.status, server.requests = folder, 200, []
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    address = f"http://127.0.0.1:{server.server_port}"
    for name, value in {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
    }.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    # Older versions of the client copy the template when they are imported.
    template = huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE
    monkeypatch.setattr(huggingface_hub.file_download, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    assert huggingface_hub.hf_hub_url("a/b", "c").startswith(address)
    for name in checkpoints.DINO.files:
        monkeypatch.setitem(checkpoints.DINO.checksums, name, checkpoints.checksum(folder / name))
    monkeypatch.delenv("LOOKALIKE_MODELS")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # From 1.0 the client keeps one session, with the proxy settings that it found first.
    close_session = getattr(huggingface_hub, "close_session", lambda: None)
    close_session()
    yield server
    close_session()
    server.shutdown()
    server.server_close()


def test_a_download_happens_once_and_equals_a_local_copy(hub, folder, monkeypatch, caplog):
    caplog.set_level("INFO", "lookalike")
    downloaded = identity()
    assert "Downloading facebook/dinov2-small (88 MB)" in caplog.text
    hub.requests.clear()
    assert identity() == downloaded
    assert DINO.using(side=28)(scene(1)).any()
    assert not hub.requests
    monkeypatch.setenv("LOOKALIKE_MODELS", str(folder.parent))
    assert identity() == downloaded


def test_a_run_is_told_how_far_a_download_has_got(hub, folder, index, tmp_path, inline_indexing):
    told, megabytes = [], round((folder / checkpoints.WEIGHTS).stat().st_size / 1e6)
    index.add(
        save(tmp_path / "images/a.png", scene(1)).parent, "dino", progress=lambda *step: told.append(step)
    )
    downloads = [step[1:] for step in told if step[0] == "Downloading dinov2-small (MB)"]
    assert megabytes > 1 and (downloads[0], downloads[-1]) == ((0, 88), (megabytes, 88))


def test_a_cached_graph_outlives_the_download(hub, tmp_path):
    first = identity()
    shutil.rmtree(tmp_path / "hub")
    hub.status = 503
    assert identity() == first


def test_a_download_damaged_on_disk_is_fetched_again(hub, tmp_path):
    first = identity()
    shutil.rmtree(os.environ["LOOKALIKE_CACHE"])
    next((tmp_path / "hub").rglob("model.safetensors")).write_bytes(b"rubbish")
    assert identity() == first


def test_an_unwritable_hub_cache_names_the_remedy(hub, tmp_path):
    (tmp_path / "hub").touch()
    assert f"{tmp_path / 'hub'} (" in refusal() and "Set HF_HUB_CACHE" in refusal()


def test_an_unreadable_download_blames_the_hub_cache(hub, monkeypatch):
    identity()
    shutil.rmtree(os.environ["LOOKALIKE_CACHE"])
    monkeypatch.setattr(checkpoints, "checksum", failing_with(errno.EACCES))
    assert "Set HF_HUB_CACHE" in refusal()


def test_other_bytes_than_the_published_ones_are_refused(hub, folder):
    write_dino(folder.parent, seed=1)
    assert "damaged" in refusal()


def test_a_failing_hub_is_asked_once_and_a_later_call_recovers(hub):
    hub.status = 503
    assert "LOOKALIKE_MODELS=DIR" in refusal()
    assert hub.requests == ["HEAD"]
    hub.status = 200
    assert DINO(scene(1)).any()


def test_a_silent_hub_is_given_up_on(hub, monkeypatch):
    monkeypatch.setattr(checkpoints, "TIMEOUT_SECONDS", 0.05)
    hub.shutdown()
    assert "Cannot download facebook/dinov2-small" in refusal()
