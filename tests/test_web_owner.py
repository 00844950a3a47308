"""`lookalike open`: who may change things, and the indexing behind the page."""

import os
import shutil
import sys
from contextlib import closing

import httpx
import pytest
from helpers import labelled_folder, run, save, scene
from serving import eventually, opened, serving

from lookalike.catalogue import sole_writer
from lookalike.web import Indexer, moving, owners_files, owning

ROUTES = [route.path for routes in (owning, moving, owners_files) for route in routes.router.routes]
on_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="it needs Linux's file names, signals and shell"
)


@pytest.fixture
def owner(index, tmp_path):
    """A client that asks as the page does. No indexing goes on until a request starts it."""
    paths = labelled_folder(tmp_path / "images", classes=1, each=3)
    os.utime(paths[0], (1e9, 1e9))
    shutil.copy(paths[0], tmp_path / "images/copy.png")
    index.add(tmp_path / "images", "cld", workers=1)
    with closing(Indexer(index.folder)) as indexer, serving(index, indexer=indexer) as client:
        client.headers["Origin"] = str(client.base_url)
        client.paths = paths
        yield client


def activity(client):
    return client.get("/api/info").json()["activity"]


def test_only_the_apps_own_page_changes_things(owner, index):
    origin, bearer = {"Origin": str(owner.base_url)}, {"Authorization": owner.headers["Authorization"]}
    with httpx.Client(base_url=owner.base_url, trust_env=False) as other, serving(index) as reader:
        cookie = other.get(owner.address).cookies[f"lookalike-{owner.base_url.port}"]
        assert other.get("/api/info").status_code == 200 and len(ROUTES) == 17
        for route in ROUTES:
            refused = [
                other.post(route, headers=origin),
                other.post(route, headers=origin | {"Authorization": f"Bearer {cookie}"}),
                other.post(route, headers=origin, params={"token": owner.token}),
                other.post(route, headers=bearer),
                other.post(route, headers=bearer | {"Origin": "http://127.0.0.1:9"}),
                reader.post(route, headers={"Origin": str(reader.base_url)}),
            ]
            assert [reply.status_code for reply in refused] == [403, 401, 403, 403, 403, 403]
        assert "activity" not in reader.get("/api/info").json()


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("add", {"folder": "images"}, "whole path"),
        ("add", {"folder": "/absent"}, "no folder /absent"),
        ("add", {"table": "/"}, "no table"),
        ("add", {"feature": "hub(a/b)"}, "'objects' or 'ocr'"),
        ("add", {"method": "neural"}, "no parameter 'method'"),
        ("add", [1], "dictionary"),
        ("list", {"path": "/absent"}, "Cannot open"),
        ("list", {"path": "/\0"}, "NUL"),
        ("move", {"run": "duplicates-1"}, "folder or the trash"),
        ("move", {"run": "duplicates-1", "trash": True}, "no longer holds"),
        ("show", {"image": "999"}, "no longer in the index"),
        ("thumbnail", {"path": os.devnull}, "no preview"),
    ],
    ids=str,
)
@on_linux
def test_a_bad_request_is_told_its_cause(index, route, body, cause, tmp_path, inline_indexing):
    index.add(labelled_folder(tmp_path / "images", classes=1, each=1)[0].parent, "rgb")
    with serving(index, indexer=Indexer(index.folder)) as client:
        reply = client.post(f"/api/own/{route}", json=body, headers={"Origin": str(client.base_url)})
    assert (reply.is_client_error, cause in reply.json()["detail"]) == (True, True), reply.text


@on_linux
def test_only_what_was_shown_and_is_still_spare_is_moved(owner, index, tmp_path):
    odd = shutil.copy(owner.paths[1], tmp_path / "images" / os.fsdecode(b"caf\xe9.png"))
    index.add(workers=1)
    shown = owner.get("/api/duplicates").json()
    assert shown["spare_files"] == 2
    shutil.copy(owner.paths[2], unseen := tmp_path / "images/unseen.png")
    owner.paths[0].unlink()
    index.add(workers=1)
    moves = owner.post("/api/own/move", json={"run": shown["run"], "to": str(tmp_path / "away")}).json()
    assert [move["path"] for move in moves["moved"]] == [str(odd)]
    assert [skip["path"] for skip in moves["left"]] == [str(tmp_path / "images/copy.png")]
    assert unseen.exists()


@on_linux
def test_it_opens_the_browser_indexes_watches_and_lists_skips(tmp_path):
    labelled_folder(tmp_path / "images", classes=1, each=3)
    (broken := tmp_path / "images/broken.jpg").touch()
    (other := tmp_path / "images/other.jpg").touch()
    with opened(tmp_path, tmp_path / "images", "--method", "cld") as client:
        launched = eventually(client.launched.read_text).strip()
        assert client.token not in launched
        with httpx.Client(trust_env=False, follow_redirects=True) as browser:
            assert (str(browser.get(launched).url), httpx.get(launched, trust_env=False).status_code) == (
                client.address,
                401,
            )
        eventually(
            lambda: {skip["path"] for skip in activity(client)["skipped"]} == {str(broken), str(other)}
        )
        eventually(lambda: client.get("/api/info").json()["images"] == 3)
        save(broken, scene(9))
        eventually(lambda: [skip["path"] for skip in activity(client)["skipped"]] == [str(other)])
        eventually(lambda: client.get("/api/info").json()["images"] == 4)
        other.unlink()
        eventually(lambda: not activity(client)["skips"], seconds=30)


def test_notes_go_when_they_stop_being_true(owner, index, tmp_path):
    def notes():
        return " ".join(activity(owner)["notes"])

    with sole_writer(index.folder):
        owner.post("/api/own/add", json={})
        eventually(lambda: "waiting for it" in notes())
    eventually(lambda: not notes())

    save(tmp_path / "more/new.png", scene(9))
    (tmp_path / "table.csv").write_text("file,caption\nnew.png,heron")
    owner.post("/api/own/add", json={"folder": str(tmp_path / "more"), "table": str(tmp_path / "table.csv")})
    eventually(lambda: "the table describes 1" in notes() and not activity(owner).get("indexing"))
    (tmp_path / "images").rename(tmp_path / "unplugged")
    eventually(lambda: "images is offline" in notes())
    for count in (6, 7):  # Runs for other files leave it.
        save(tmp_path / f"more/{count}.png", scene(count))
        eventually(lambda count=count: len(index) == count and not activity(owner).get("indexing"))
        assert "images is offline" in notes()
    (tmp_path / "unplugged").rename(tmp_path / "images")
    eventually(lambda: "offline" not in notes())
    assert "the table describes 1" in notes()


def test_an_index_that_is_made_anew_is_watched_too(owner, index, tmp_path):
    (tmp_path / "table.csv").write_text("file,caption\ncopy.png,heron")
    owner.post("/api/own/add", json={"table": str(tmp_path / "table.csv")})
    eventually(lambda: activity(owner)["notes"] and not activity(owner).get("indexing"))
    index.folder.rename(tmp_path / "deleted")  # In one step, as the indexer may still be writing.
    eventually(lambda: not activity(owner)["notes"], seconds=30)
    index.add(tmp_path / "images", "cld", workers=1)
    save(tmp_path / "images/new.png", scene(9))
    eventually(lambda: len(index) == 5)
    assert not activity(owner)["errors"]


def test_a_write_does_not_wait_for_a_long_run_which_then_goes_on(owner, index, tmp_path, monkeypatch):
    # Python runs this in every process that it starts, and it holds the workers back.
    gate = tmp_path / "gate"
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys, time\n"
        f"while 'lookalike.indexing.worker' in sys.orig_argv and os.path.exists({str(gate)!r}): time.sleep(0.05)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    gate.touch()
    save(tmp_path / "more/new.png", scene(9))
    owner.post("/api/own/add", json={"folder": str(tmp_path / "more")})
    eventually(lambda: activity(owner).get("indexing", {}).get("step") == "Indexing")
    correction = {"image": "1", "label": "a", "labels": "folder"}
    assert owner.post("/api/own/correct", json=correction).status_code == 200
    gate.unlink()
    eventually(lambda: not activity(owner)["waiting"])
    assert (len(index), index.values("corrected_folder")) == (5, {"a": 1})


def test_a_folder_that_is_not_there_is_one_line(tmp_path):
    [line] = run("open", tmp_path / "absent", "--no-browser", status=2).stderr.splitlines()
    assert "no folder" in line
