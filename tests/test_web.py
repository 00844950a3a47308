"""The HTTP API, against a real server on loopback."""

import csv
import http.client
import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from helpers import run, save, scene
from PIL import Image
from serving import FORMULA, MARKUP, catalogue, serving, serving_a_catalogue

import lookalike
from lookalike.web import jobs, uploads

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving_a_catalogue(tmp_path_factory.mktemp("served")) as client:
        yield client


@pytest.fixture(scope="module")
def frugal(served):
    with serving(served.index, max_body_bytes=1000) as client:
        yield client


@pytest.fixture
def stranger(served):
    with httpx.Client(base_url=served.base_url, trust_env=False) as client:
        yield client


def ranking(reply):
    assert reply.status_code == 200, reply.text
    return [(hit["path"], hit["score"]) for hit in reply.json()["hits"]]


def expected(served, *arguments, **options):
    return [(hit.path, hit.score) for hit in served.index.search(*arguments, **options)]


def table(reply):
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))


def test_every_way_of_uploading_searches_as_python_does(served):
    query, wanted = served.upload, expected(served, served.query, k=4)
    assert all("kind1" in path for path, _ in wanted)
    assert ranking(served.post("/api/search?k=4", content=query)) == wanted
    assert ranking(served.post("/api/search?k=4", files={"image": query})) == wanted
    assert ranking(served.post("/api/search", files={"image": query}, data={"k": 4})) == wanted
    kept = served.post("/api/uploads", content=query).json()
    assert (kept["metadata"]["width"], kept["metadata"]["height"]) == (960, 640)
    assert ranking(served.get("/api/search", params={"image": kept["id"], "k": 4})) == wanted


def test_a_form_mixes_files_ids_and_repeated_options(served):
    where, unliked = ["folder=kind0", "folder=kind1"], served.paths[7].read_bytes()
    reply = served.post(
        "/api/search",
        files={"image": served.upload, "unlike": unliked},
        data={"image": served.ids[0], "where": where},
    )
    assert ranking(reply) == expected(served, [served.upload, served.ids[0]], unlike=unliked, where=where)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "cedd", "distance": "l2"},
        {"method": "2*cedd + lbp > hsv"},
        {"region": (5, 8, 40, 30)},
        {"text": "slate"},
        {"where": ["case!=c0", "instance<=7"]},
        {"group_by": "case"},
        {"exclude_same": "case"},
        {"cutoff": 0.9},
    ],
    ids=str,
)
def test_options_reach_the_index(served, options):
    sent = {name: ",".join(map(str, value)) if name == "region" else value for name, value in options.items()}
    found = ranking(served.get("/api/search", params={"image": served.ids[1], **sent}))
    assert found == expected(served, served.ids[1], **options)
    assert found != expected(served, served.ids[1])


def test_orientation_explanation_and_notes_come_back(served):
    turned = io.BytesIO()
    with Image.open(served.paths[3]) as picture:
        picture.rotate(180).save(turned, "PNG")
    best = served.post("/api/search?any_orientation=1&explain=1", content=turned.getvalue()).json()["hits"][0]
    assert (best["id"], best["orientation"]) == (served.ids[3], "turned 180°")
    assert "hsv" in best["contributions"]
    assert served.get("/api/search?text=zebra").json()["notes"][0].startswith("No image matches")


def test_browsing(served):
    page = served.get("/api/images", params={"where": "folder=kind2", "limit": 4}).json()
    assert ([hit["id"] for hit in page["images"]], page["total"], page["next"]) == (served.ids[12:16], 6, 4)
    assert served.get(f"/api/images/{served.ids[0]}").json()["sequences"] == {"case": served.ids[2::-1]}
    assert served.get("/api/values?field=case&containing=4").json() == [{"value": "c4", "images": 3}]
    info = served.get("/api/info").json()
    assert (info["images"], info["methods"][:3]) == (18, ["classic", "cedd", "classic > keypoints"])
    address = f"/api/images/{served.ids[0]}/thumbnail"
    small = served.get(address)
    assert small.content == served.index.thumbnail(served.ids[0])
    assert served.get(address, headers={"If-None-Match": small.headers["etag"]}).status_code == 304


def test_captions_stay_text_in_csv(served):
    rows = table(served.get("/api/search", params={"image": served.ids[0], "k": 18, "format": "csv"}))
    assert [row["path"] for row in rows] == [path for path, _ in expected(served, served.ids[0], k=18)]
    assert {MARKUP, "'" + FORMULA} <= {row["caption"] for row in rows}


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("search", 400, "Give an image"),
        ("search?image=1&k=0", 422, "k: "),
        ("search?image=1&k=1001", 422, "1000"),
        ("search?image=1&kk=3", 422, "no parameter 'kk'"),
        ("search?image=1&sheet=a.png", 422, "no parameter 'sheet'"),
        ("search?image=1&cutoff=nan", 422, "cutoff"),
        ("search?image=1&region=1,2", 422, "four whole numbers"),
        ("search?image=1&region=0,0,999,9", 400, "not inside"),
        ("search?image=1&where=colour=red", 400, "No image has a field"),
        ("search?image=1&where=folder=%00", 422, "NUL"),
        ("search?image=1&method=ced", 400, "did you mean cedd"),
        ("search?image=1&method=neural", 400, "does not hold neural"),
        ("search?text=jade&method=siglip", 400, "does not hold siglip"),
        ("search?image=1&method=EMBED (hsv,lbp)", 400, "no new embedding"),
        ("search?image=999", 400, "No indexed image"),
        ("search?image=u0123456789abcdef", 404, "no longer holds"),
        ("images/999", 404, "No indexed image"),
        ("images/999/thumbnail", 404, "No indexed image"),
        (f"images/{10**30}", 422, "id: "),
        ("images?offset=-1", 422, "offset"),
        ("values", 422, "field"),
        ("clusters?clusters=19", 400, "ask for fewer"),
        ("clusters?clusters=2&cluster=3", 404, "no cluster 3"),
        ("clusters?method=embed(hsv)", 400, "no new embedding"),
        ("duplicates?method=neural", 400, "does not hold"),
        ("duplicates?run=clusters-1", 404, "no longer holds"),
        ("runs/results-1", 404, "no longer holds"),
        ("images?after=zz", 400, "earlier page"),
        ("images/1-0123456789", 404, "no longer in the index"),
        ("audit?only=typos", 400, "no check 'typos'"),
        ("audit?method=embed(hsv)", 400, "no new embedding"),
        ("labels", 400, "lookalike learn"),
        ("pictures?image=999", 400, "no longer in the index"),
    ],
)
def test_a_bad_request_is_told_its_cause(served, address, status, cause):
    reply = served.get(f"/api/{address}")
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_bad_uploads_are_told_their_cause(served):
    assert "not an image" in served.post("/api/uploads", content=b"words").json()["detail"]
    assert "cut off" in served.post("/api/search", content=served.upload[:200]).json()["detail"]
    assert "field image" in served.post("/api/search", files={"file": served.upload}).json()["detail"]
    assert served.post("/api/search", files={"image": served.upload}, data={"k": "x"}).status_code == 422
    assert "options in the address" in served.post("/api/search", json={"k": 3}).json()["detail"]
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    assert served.post("/api/search", content=b"no parts", headers=broken).status_code == 400


def test_a_path_in_a_request_is_never_read(served):
    path = str(served.paths[0])
    for reply in (
        served.get("/api/search", params={"image": path}),
        served.post("/api/search", files={"image": served.upload, "unlike": (None, path)}),
    ):
        assert (reply.status_code, "send its bytes" in reply.text) == (400, True)
    assert served.get("/static/%2e%2e/app.py").status_code == 404


def test_everything_needs_the_token(served, stranger):
    routes = [re.sub("{.*}", "1", path) for path in served.get("/openapi.json").json()["paths"]]
    assert len(routes) == 22
    for route in ["/", "/openapi.json", "/metrics", *routes]:
        for reply in (stranger.get(route), stranger.post(route), stranger.get(route, params={"token": "é"})):
            assert (reply.status_code, "set-cookie" in reply.headers) == (401, False)
    assert stranger.get("/api/images", params={"token": served.token}).status_code == 200
    assert served.get("/docs").status_code == 404


def test_the_address_sets_a_cookie_for_a_program_but_not_for_a_browser(served, stranger):
    for browsers in ({"Accept": "text/html"}, {"Sec-Fetch-Site": "none"}):
        assert "set-cookie" not in stranger.get(served.address, headers=browsers).headers
    page = stranger.get(served.address)
    assert "cookie" not in stranger.build_request("GET", "http://127.0.0.1:9/").headers
    assert served.token not in page.headers["set-cookie"]
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    assert stranger.get("/api/info").status_code == 200
    assert stranger.get("/api/info", headers={"Sec-Fetch-Site": "same-site"}).status_code == 401


def test_a_pictures_address_and_its_cookie_are_useless_apart(served, stranger):
    info = stranger.get("/api/info", params={"token": served.token})
    address = f"/{info.json()['view']}/api/images/1/thumbnail"
    assert stranger.get(address).content == served.index.thumbnail(1)
    assert stranger.get(address, headers={"Sec-Fetch-Site": "same-site"}).status_code == 401
    cookie = {"Cookie": f"lookalike={stranger.cookies['lookalike']}"}
    stranger.cookies.clear()
    assert stranger.get(address).status_code == 401
    assert stranger.get("/api/images/1/thumbnail", headers=cookie).status_code == 401
    assert stranger.post(address.replace("images/1/", ""), headers=cookie).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "example.test"}, 403),
        ({"Host": "localhost.example.test"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
    ids=str,
)
def test_host_and_origin_are_checked(served, headers, status):
    assert served.get("/api/info", headers=headers).status_code == status


@pytest.mark.parametrize("route", ["/api/uploads", "/api/search"])
@pytest.mark.parametrize("chunked", [False, True])
def test_too_large_an_upload_is_refused_before_it_ends(frugal, route, chunked):
    connection = http.client.HTTPConnection("127.0.0.1", frugal.base_url.port, timeout=30)
    connection.putrequest("POST", f"{route}?token={frugal.token}")
    connection.putheader(*(("Transfer-Encoding", "chunked") if chunked else ("Content-Length", 1001)))
    connection.endheaders(b"3e9\r\n" + bytes(1001) + b"\r\n" if chunked else b"")
    reply = connection.getresponse()
    assert (reply.status, b"limit of 0.001 MB" in reply.read()) == (413, True)
    connection.close()


def test_the_least_recently_used_upload_goes_first(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_KEPT_BYTES", 10)
    kept = uploads.Uploads()
    first, second = kept.keep(b"1111"), kept.keep(b"2222")
    kept.get(first)
    kept.keep(b"3333")
    assert kept.get(first) == b"1111"
    with pytest.raises(Exception, match="no longer holds"):
        kept.get(second)


def test_clusters(served):
    found = served.get("/api/clusters?clusters=3").json()["clusters"]
    assert [[member["path"] for member in each["members"]] for each in found] == [
        each.paths for each in served.index.cluster(3)
    ]
    [one] = served.get("/api/clusters?clusters=3&cluster=2&offset=1&limit=2").json()["clusters"]
    assert one["members"] == found[1]["members"][1:3]
    assert len(table(served.get("/api/clusters?clusters=3&format=csv"))) == 18
    tree = served.get("/api/clusters?clusters=3&algorithm=agglomerative&format=dendrogram")
    assert tree.content.startswith(b"\x89PNG")


def test_the_audit_is_pythons(served):
    reply = served.get("/api/audit?only=mislabelled&only=outliers&top=3&limit=2&images=1").json()
    audit = served.index.audit(only=["mislabelled", "outliers"], top=3)
    assert {check["kind"]: (check["total"], check["findings"]) for check in reply["checks"]} == {
        kind: (3, [each.as_dict() for each in audit[kind][:2]]) for kind in audit.checked
    }
    assert {hit["id"] for hit in reply["images"]} == {
        each.id for found in audit.values() for each in found[:2]
    }
    assert served.get(f"/api/runs/{reply['run']}").content == audit.as_csv()


def test_uploaded_files_are_looked_up_under_their_own_names(served, tmp_path):
    sent = {
        "../../a.png": served.paths[1].read_bytes(),
        "..\\a.PNG": served.upload,
        "a/../a.png": b"",
        "": b"words",
    }
    reply = served.post(
        "/api/lookup", files=[("image", (name or "x.txt", data)) for name, data in sent.items()]
    ).json()
    assert reply["matches"] == [
        {"path": "../../a.png", "status": "copy", "match": str(served.paths[1])},
        {"path": "..\\a.PNG", "status": "new", "match": None},
    ]
    assert [each["path"] for each in reply["skipped"]] == ["a/../a.png"]
    assert "form's field" in served.post("/api/lookup", data={"image": str(served.paths[1])}).json()["detail"]


def test_saved_pictures_are_new_jpegs_with_harmless_names(served):
    reply = served.get("/api/pictures", params={"image": served.ids[7:5:-1]})
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        assert archive.namelist() == ["001 01.jpg", "002 00.jpg"]
        assert archive.read("001 01.jpg") == served.index.thumbnail(served.ids[7], large=True)


def test_a_jobs_result_is_dropped_when_a_file_changes_but_its_run_stays(index, tmp_path):
    paths = catalogue(index, tmp_path)
    shutil.copy(paths[0], copy := tmp_path / "images/same.png")
    index.add(workers=1)
    with serving(index) as client:
        first = client.get("/api/duplicates").json()
        copy.rename(tmp_path / "away.png")
        assert (first["total"], client.get("/api/duplicates").json()["total"]) == (1, 0)
        assert client.get("/api/duplicates", params={"run": first["run"]}).json() == first
        (tmp_path / "away.png").rename(copy)
        assert client.get("/api/duplicates").json()["total"] == 1


def test_images_indexed_meanwhile_appear_in_every_view(index, tmp_path):
    paths = catalogue(index, tmp_path)
    with serving(index) as client:
        assert (client.get("/api/info").json()["images"], client.get("/api/duplicates").json()["total"]) == (
            18,
            0,
        )
        shutil.copy(paths[0], copy := tmp_path / "images" / "same.png")
        new = save(tmp_path / "images" / "new.png", scene(999))
        with lookalike.Index(index.folder) as other:
            other.add(workers=1)
        assert client.get("/api/info").json()["images"] == client.get("/api/images").json()["total"] == 20
        assert ranking(client.post("/api/search", content=new.read_bytes()))[0][0] == str(new)
        [group] = client.get("/api/duplicates").json()["groups"]
        assert {each["path"] for each in group["copies"]} == {str(paths[0]), str(copy)}
        assert [row["kind"] for row in table(client.get("/api/duplicates?format=csv"))] == [
            "best",
            "identical",
        ]


def test_a_long_job_shows_progress_blocks_no_search_and_runs_once(served, monkeypatch):
    begun, release, runs = threading.Event(), threading.Event(), []

    def slow(progress, where, method, similar):
        runs.append(where)
        progress("Comparing", 3, 7)
        begun.set()
        assert release.wait(60)
        return lookalike.Duplicates([], ["Some are offline."])

    monkeypatch.setattr(served.index, "duplicates", slow)
    with serving(served.index) as client:
        try:
            assert client.get("/api/duplicates?wait=0").status_code == 202
            assert begun.wait(60)
            status = client.get("/api/duplicates?wait=0").json()
            assert status == {"step": "Comparing", "done": 3, "total": 7, "run": status["run"]}
            assert client.get("/api/search?text=zebra").json()["notes"][0].startswith("No image matches")
            queued = [client.get(f"/api/duplicates?wait=0&where=case=c{n}") for n in range(jobs.MAX_JOBS)]
            assert [reply.status_code for reply in queued[-2:]] == [202, 429]
        finally:
            release.set()
        for _ in range(2):
            assert client.get("/api/duplicates").json()["notes"] == ["Some are offline."]
        assert runs.count([]) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf8_survives(index, tmp_path):
    path = save(tmp_path / "images" / os.fsdecode(b"caf\xe9\r\n<b>.png"), scene(1))
    index.add(tmp_path / "images", "cedd", workers=1)
    with serving(index) as client:
        [hit] = client.get("/api/images").json()["images"]
        assert hit["path"] == str(path)
        [row] = table(client.get("/api/search", params={"image": hit["id"], "format": "csv"}))
        assert row["path"].endswith("caf\\udce9\r\n<b>.png")
        path.unlink()
        assert "caf\udce9" in client.get(f"/api/images/{hit['id']}/thumbnail").json()["detail"]


def test_sixteen_clients_each_get_their_own_answer(served):
    wanted = [expected(served, id) for id in served.ids]
    with ThreadPoolExecutor(16) as clients:
        replies = clients.map(lambda id: served.get("/api/search", params={"image": id}), served.ids * 4)
        assert list(map(ranking, replies)) == wanted * 4


@pytest.mark.skipif(os.name != "posix", reason="needs SIGINT")
def test_the_command_prints_a_working_address_and_ends_quietly(served):
    command = [sys.executable, "-m", "lookalike", "serve", "--port", "0", "--index", served.index.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}\n", address)
            assert "<title>Lookalike" in httpx.get(address.strip(), trust_env=False).text
            process.send_signal(signal.SIGINT)
            out, messages = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, out, len(messages.splitlines())) == (0, "", 1)


def test_a_missing_index_or_a_busy_port_is_one_line(served, tmp_path):
    [line] = run("serve", "--index", tmp_path / "none", status=1).stderr.splitlines()
    assert "no index" in line
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        [line] = run("serve", "--port", port, "--index", served.index.folder, status=1).stderr.splitlines()
    assert f"port {port}" in line
