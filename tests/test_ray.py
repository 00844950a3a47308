import json
import shutil
import socket
import subprocess
import sys
import time

import pyarrow.parquet
import pytest
from helpers import run, save, scene
from ray_cluster import Cluster

import lookalike


def exported(folder):
    with lookalike.Index(folder) as index:
        index.export(folder / "out.parquet", "hsv + correlogram + lbp + gradients + layout + spy(pause=0.05)")
    return pyarrow.parquet.read_table(folder / "out.parquet").to_pylist()


def test_ray_gives_the_local_vectors_even_when_a_node_is_killed(tmp_path, decodes):
    for seed in range(240):
        save(tmp_path / f"images/{seed}.png", scene(seed, 48, 32))
    save(tmp_path / "images/crash.png", scene(0, 41, 32))
    for kind in ("zip", "tar"):  # Nodes open a member by the stamp that comes with its task.
        for seed in range(3):
            save(tmp_path / f"{kind}/{seed}.png", scene(ord(kind[0]) * 10 + seed, 48, 32))
        shutil.make_archive(tmp_path / "images/set", kind, tmp_path / kind)
    options = [
        "index",
        tmp_path / "images",
        "--archives",
        "--method",
        "classic",
        "--method",
        "spy(pause=0.05)",
        "--index",
    ]
    with Cluster() as cluster:
        command = [sys.executable, "-m", "lookalike", *options, tmp_path / "ray", "--ray", cluster.address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "--json"], env=cluster.env, **pipes) as process:
            done, deadline = 0, time.monotonic() + 180
            while done < 80 and process.poll() is None and time.monotonic() < deadline:
                done += decodes()
                time.sleep(0.05)
            cluster.kill_second_node()
            try:
                report, messages = process.communicate(timeout=240)
            finally:
                process.kill()
        assert process.returncode == 0, messages
        assert 80 <= done < 200
        assert [skip["path"] for skip in json.loads(report)["skipped"]] == [
            str(tmp_path / "images/crash.png")
        ]
    run(*options, tmp_path / "local", "--workers", 4)
    rows = exported(tmp_path / "ray")
    assert len(rows) == 246
    assert rows == exported(tmp_path / "local")


@pytest.mark.parametrize(("address", "status"), [("127.0.0.1:{}", 1), ("local", 2), ("nonsense", 2)])
def test_a_wrong_address_fails_at_once(tmp_path, address, status):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = address.format(deaf.getsockname()[1])
        done = run("index", tmp_path, "--method", "cld", "--ray", address, status=status)
    assert len(done.stderr.splitlines()) == 1
