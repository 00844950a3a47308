"""Shards on a real Ray cluster of two nodes. What a search of several parts answers is in `test_joined.py`."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from helpers import run, run_json, save, scene
from ray_cluster import SECOND, Cluster
from serving import client_of, eventually

import lookalike
from lookalike.catalogue.shards import Share
from lookalike.indexing.shares import takes

COUNT = 120


@contextmanager
def started(cluster, *arguments):
    command = [sys.executable, "-m", "lookalike", *map(str, arguments)]
    # A shell starts a background job with SIGINT ignored, and its programs inherit that.
    options = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "env": cluster.env}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def actors(cluster, kind):
    """The process ids of the cluster's actors of one class, which Ray names after it."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            id = int(file.parent.name)
            if file.read_bytes().startswith(b"ray::" + kind) and os.getsid(id) == cluster.keeper.pid:
                found.append(id)
    return found


def counting(decodes):
    counts = []
    return lambda: counts.append(decodes()) or sum(counts)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc, and a second loopback address")
def test_shards_outlast_stops_and_kills_and_rank_as_one_index(tmp_path, decodes, inline_indexing):
    images, sharded = tmp_path / "images", ("--index", tmp_path / "sharded")
    for seed in range(COUNT):
        save(images / f"kind{seed % 3}/{seed}.png", scene(seed, 48, 32, seed % 3))
    shutil.copy(images / "kind0/0.png", images / "again.png")
    for seed in range(200, 206):
        save(images / f"private/{seed}.png", scene(seed, 48, 32))
    table = tmp_path / "table.csv"
    table.write_text("\n".join(["file,shelf", *(f"{seed}.png,{seed % 5}" for seed in range(COUNT + 1))]))
    query, methods = (
        save(tmp_path / "query.png", scene(999, 48, 32, 1)),
        ("--method", "classic", "--method", "spy(pause=0.1)"),
    )
    with Cluster() as cluster:
        making = "index", images, *methods, "--metadata", table, "--exclude", "private", *sharded, "--json"
        described = counting(decodes)
        with started(cluster, *making, "--shards", 2, "--ray", cluster.address) as process:
            eventually(lambda: described() > 40)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        eventually(lambda: not actors(cluster, b"ShardWriter"))
        kept = {}
        for folder in sorted(sharded[1].glob("shard-*")):
            with lookalike.Index(folder) as shard:  # Each is an ordinary index.
                kept[folder] = len(shard)
        assert 0 < sum(kept.values()) < COUNT

        described = counting(decodes)
        with started(cluster, *making) as process:
            eventually(lambda: described() > 20)
            os.kill(actors(cluster, b"ShardWriter")[0], signal.SIGKILL)
            report = json.loads(process.communicate(timeout=240)[0])
        assert (report["unchanged"], report["added"]) == (sum(kept.values()), COUNT + 1 - sum(kept.values()))
        assert report["table"]["images"] == COUNT
        assert [row["value"] for row in report["table"]["unmatched"]] == [f"{COUNT}.png"]

        # One shard's disk is lost, and a file of the other changes.
        place = int(takes(Share(0, 2), "1.png"))
        with lookalike.Index(sharded[1] / f"shard-{place + 1}") as shard:
            lost, before = len(shard), shard.info()
        shutil.rmtree(shard.folder)
        decodes()
        save(images / "kind1/1.png", scene(1001, 48, 32, 1))
        report = run_json("index", *sharded, env=cluster.env)
        assert (report["updated"], report["unchanged"], report["added"]) == (1, COUNT - lost, lost)
        assert decodes() == 1 + lost

        with shard:
            assert shard.info() | {"bytes": 0} == before | {"bytes": 0}

        with lookalike.Index(tmp_path / "single") as single:
            single.add(images, "classic", exclude="private")
            expected = [hit.path for hit in single.search(query)]
        with (
            started(cluster, "serve", "--port", 0, *sharded) as server,
            client_of(server.stdout.readline().strip()) as client,
        ):

            def search():
                return client.post("/api/search", content=query.read_bytes())

            def paths():
                return [hit["path"] for hit in search().json().get("hits", [])]

            assert paths() == expected
            (group,) = client.get("/api/duplicates").json()["groups"]
            assert group["paths"] == [str(images / "again.png"), str(images / "kind0/0.png")]
            assert len({copy["id"] % 2 for copy in group["copies"]}) == 2  # They lie in different shards.

            os.kill(actors(cluster, b"ShardSearcher")[0], signal.SIGKILL)
            assert (search().status_code, eventually(paths)) == (503, expected)

            cluster.kill_second_node()
            reply = search()
            assert reply.status_code == 503 and f" of 2 (on {SECOND}) is away" in reply.json()["detail"]
            eventually(lambda: "not in the cluster" in search().json()["detail"])
            partial = run("search", query, "--partial", "--json", *sharded, env=cluster.env)
            assert f"(on {SECOND}) is away, so its pictures are left out" in partial.stderr
            assert len({hit["index"] for hit in json.loads(partial.stdout)}) == 1
            cluster.start_second_node()
            assert eventually(paths) == expected

    with lookalike.Index(sharded[1]) as index:
        for call in (index.cluster, lambda: index.remove(images), lambda: index.put("key", query)):
            with pytest.raises(lookalike.UsageError, match="one shard at a time"):
                call()
        with pytest.raises(lookalike.UsageError, match="has 2 shards"):
            index.add(shards=3)


def test_a_shard_takes_only_its_share_of_files_lists_and_containers(tmp_path, inline_indexing):
    paths = [save(tmp_path / f"images/{seed}.png", scene(seed, 24, 24)) for seed in range(20)]
    singles = [save(tmp_path / f"loose/{seed}.png", scene(seed, 24, 24)) for seed in range(20, 30)]
    for number in range(4):
        save(tmp_path / f"packed{number}/member.png", scene(30 + number, 24, 24))
        paths.append(
            Path(
                shutil.make_archive(tmp_path / f"images/{number}", "zip", tmp_path / f"packed{number}"),
                "member.png",
            )
        )
    found = []
    for place in range(3):
        Share(place, 3).write(folder := tmp_path / f"images/index/shard-{place + 1}")
        with lookalike.Index(folder) as shard:
            shard.add(tmp_path / "images", "cld", paths=singles, archives=True)
            shard.thumbnail(
                shard.list()[0].id
            )  # It is kept in the shard, where no other may take it for a picture.
            assert shard.add().added == 0 and 4 < len(shard) < 20
            found += [hit.path for hit in shard.list()]
    assert sorted(found) == sorted(map(str, paths + singles))


@pytest.mark.parametrize(
    "together",
    [("a/IMG_1.jpg", "a/IMG_1.CR2", "a/IMG_1.mov", "moved/img_1.jpg"), ("ct/1.dcm", "ct/2.DCM", "ct/IM0003")],
    ids=["a shot", "a series"],
)
def test_files_that_belong_together_go_to_one_shard(together):
    assert len({tuple(takes(Share(place, 97), path) for place in range(97)) for path in together}) == 1
    assert sum(takes(Share(place, 97), together[0]) for place in range(97)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shards": 2}, "give its address"),
        ({"shards": 0, "ray": "auto"}, "1 to 1,024"),
        ({"shards": 2, "ray": "auto", "method": "nonsense"}, "nonsense"),
    ],
)
def test_a_mistake_leaves_no_index_behind(index, tmp_path, options, message):
    with pytest.raises(lookalike.UsageError, match=message):
        index.add(tmp_path, **options)
    assert not index.folder.exists()
