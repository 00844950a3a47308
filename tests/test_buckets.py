"""Buckets, on a real S3 server; and other addresses that fsspec opens."""

import errno
import functools
import http.server
import os
import subprocess
import sys
import threading
import time

import pytest
from buckets import SECRET, SeaweedFS, relay, settings
from containers import hugging_face, pack, pictures, png
from helpers import run, run_json, save, scene
from test_docs import PAGES, blocks, execute

import lookalike
from lookalike import storage
from lookalike.storage import outages, registry

PICTURES = pictures()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with SeaweedFS(tmp_path_factory.mktemp("seaweed")) as started:
        yield started


@pytest.fixture
def bucket(server, tmp_path, monkeypatch):
    """The relay through which this process and its children reach the server."""
    with relay(server.port) as found:
        for name, value in settings(found.port, tmp_path).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(registry, "_BY_SERVER", {})
        yield found


def downloads(bucket):
    found, bucket.requests[:] = (
        [each for each in bucket.requests if each.startswith("GET") and "?" not in each],
        [],
    )
    return len(found)


def test_objects_are_indexed_and_followed_by_their_etags(server, bucket, index, tmp_path, inline_indexing):
    server.upload(
        "loose", {f"set/{name}": data for name, data in PICTURES.items()} | {"settle/a.png": png(1)}
    )
    server.upload("loose", {"set/kind0/a b+ü#?.png": png(2), "set/kind0/copy.png": PICTURES["kind0/00.png"]})
    assert index.add("s3://loose/set/", "classic") == lookalike.Report(added=20)
    assert downloads(bucket) == 20
    server.upload("loose", {"set/kind1/00.png": PICTURES["kind1/00.png"], "set/kind1/01.png": png(900)})
    server.client.delete_object(Bucket="loose", Key="set/kind2/00.png")
    assert index.add() == lookalike.Report(updated=1, unchanged=18, missing=1)
    assert downloads(bucket) == 1

    hits = index.search("s3://loose/set/kind0/a b+ü#?.png", k=2, where="folder=s3://loose/set/kind0")
    assert hits[0].path == "s3://loose/set/kind0/a b+ü#?.png"
    assert hits.copy_to(tmp_path / "out")[0].read_bytes() == png(2)
    assert lookalike.read_image(index.thumbnail(hits[0].id)).shape == (64, 96, 3)
    groups = index.duplicates(move_to=tmp_path / "spare")
    assert (len(groups), groups.moves.moved) == (1, [])
    assert (
        index.audit().images,
        index.learn().classes,
        index.evaluate("classic", k=5)["classic"]["queries"],
    ) == (
        19,
        3,
        19,
    )
    assert index.add(paths=["s3://loose/settle/a.png", "s3://loose/settle/b.png"]).added == 1
    assert run_json("compare", "s3://loose/set/kind0/copy.png", "s3://loose/set/kind0/00.png")["mse"] == 0
    assert not [
        file for file in index.folder.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ]


@pytest.mark.parametrize("name", ["set.zip", "set.tar", "set.parquet"])
def test_a_container_in_a_bucket_is_read_by_ranges(server, bucket, index, tmp_path, inline_indexing, name):
    large = {f"kind0/{n}.png": png(n) + os.urandom(100_000) for n in range(40)}
    path = (hugging_face if name == "set.parquet" else pack)(tmp_path / name, large)
    server.upload("packed", {f"{name}-folder/{name}": path.read_bytes()})
    assert index.add(f"s3://packed/{name}-folder", "cld", archives=True).added == 40
    assert 0 < downloads(bucket) < 80
    assert index.add().unchanged == 40
    assert downloads(bucket) == 0
    bucket.bytes = 0
    script = (
        "import sys, lookalike; index = lookalike.Index(sys.argv[1]); index.thumbnail(index.browse()[20].id)"
    )
    subprocess.run([sys.executable, "-c", script, index.folder], check=True)
    assert 100_000 < bucket.bytes < path.stat().st_size / 2


def test_wrong_credentials_and_addresses_are_named_without_any_secret(server, bucket, monkeypatch, index):
    server.upload("guarded", {"a.png": png(1)})
    with pytest.raises(lookalike.LookalikeError, match="There is no folder s3://absent/set"):
        index.add("s3://absent/set")
    for url in (
        f"s3://curator:{SECRET}@guarded",
        f"http://127.0.0.1:{bucket.port}/a.zip?X-Amz-Signature={SECRET}",
    ):
        with pytest.raises(lookalike.UsageError, match="password or a signature") as raised:
            index.add(url)
        assert SECRET not in str(raised.value)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-and-secret")
    refusal = run("index", "s3://guarded", status=1).stderr
    assert refusal == "Error: Cannot read s3://guarded: The server denies access with these credentials.\n"


def test_a_run_outlasts_a_killed_server_and_an_unreachable_bucket_is_offline(server, bucket, tmp_path):
    server.upload("many", {f"{n}.png": png(n, width=24, height=16) for n in range(1100)})
    command = [sys.executable, "-m", "lookalike", "index", "s3://many", "--method", "cld", "--workers", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while len(bucket.requests) < 300 and process.poll() is None:
            time.sleep(0.01)
        server.kill()
        assert process.poll() is None
        with lookalike.Index() as index:
            assert len(index) < 1100
            report = index.search(png(5, width=24, height=16), k=3)
            assert [hit.offline for hit in report] == [True] * 3
        server.start()
        assert process.communicate(timeout=120)[0].startswith(
            "1,100 added, 0 updated, 0 unchanged, 0 missing, 0 skip"
        )
    assert any("continuation-token" in each for each in bucket.requests)

    nowhere = os.environ | settings(9, tmp_path)
    report = run_json("index", "--prune", env=nowhere)
    assert (report["offline"], report["pruned"]) == (["s3://many"], 0)
    assert run_json("index")["unchanged"] == 1100


def test_the_manuals_examples(server, bucket, tmp_path, tiny_models):
    street = {"data.yaml": b"train: images/train\nval: images/val\nnames: [bus, car]"}
    for name, seed in {
        "train/a": 1,
        "train/b": 2,
        "train/b2": 2,
        "train/leak": 3,
        "val/c": 3,
        "val/d": 4,
    }.items():
        street |= {
            f"images/{name}.png": png(seed),
            f"labels/{name}.txt": f"{seed % 2} 0.5 0.5 0.25 0.25\n".encode(),
        }
    server.upload("sets", {f"street/{name}": data for name, data in street.items()} | {"birds/a.png": png(5)})
    pack(tmp_path / "set.zip", {"a.png": png(6)})
    pack(tmp_path / "shards/0.tar", {"a.png": png(7)})
    save(tmp_path / "card/a.jpg", scene(8))
    for page in PAGES:
        for text in (text for _, text in blocks(page) if "s3://" in text):
            execute(["bash", "-e", "-o", "pipefail", "-c", text], tmp_path)
    assert len(lookalike.Index()) == 4
    labels = {
        str(file.relative_to(tmp_path / "clean/labels")): file for file in tmp_path.glob("clean/labels/*/*")
    }
    assert sorted(labels) == ["train/a.txt", "train/b.txt", "val/c.txt", "val/d.txt"]
    assert list(map(float, labels["val/c.txt"].read_text().split())) == [1, 0.5, 0.5, 0.25, 0.25]
    assert (tmp_path / "clean/images/val/d.png").read_bytes() == png(4)


def test_a_web_server_is_read_through_fsspec(tmp_path, index, inline_indexing, monkeypatch):
    pack(tmp_path / "site/set.zip", PICTURES)
    (tmp_path / "site/a.png").write_bytes(png(1))
    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            address = f"http://127.0.0.1:{site.server_port}"
            assert index.add(address, "cld", archives=True) == lookalike.Report(added=19)
            assert index.search(PICTURES["kind1/02.png"])[0].path == f"{address}/set.zip/kind1/02.png"
        finally:
            site.shutdown()


def test_a_file_address_is_a_local_path_and_an_unknown_one_is_refused(tmp_path, index):
    assert storage.resolve((tmp_path / "a b").as_uri()) == str(tmp_path / "a b")
    with pytest.raises(lookalike.LookalikeError, match="s4:// is no known kind of address"):
        index.add("s4://bucket")


class Clock:
    now = 1000.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def test_only_what_may_yet_succeed_is_repeated_and_a_dead_server_costs_little(monkeypatch):
    monkeypatch.setattr(outages, "time", clock := Clock())
    connection, asked = outages.Connection(), []

    def failing(error, until):
        asked.append(clock.now)
        if clock.now < until:
            raise error
        return "answer"

    def cause(error):
        with pytest.raises(OSError) as raised:
            connection.ask(lambda: failing(error, 10**9))
        assert "secret" not in str(raised.value)
        return raised.value.errno

    assert [cause(FileNotFoundError("secret")), cause(PermissionError("secret"))] == [
        errno.ENOENT,
        errno.EACCES,
    ]
    assert len(asked) == 2
    with outages.patiently():
        assert connection.ask(lambda: failing(TimeoutError(), 1050)) == "answer"
    start = clock.now
    assert {cause(RuntimeError("secret")) for _ in range(100)} == {errno.EHOSTUNREACH}
    assert clock.now - start < 1
    assert sum(moment >= start for moment in asked[-10:]) < 6
    clock.sleep(3)
    assert connection.ask(lambda: "back") == "back"
