"""A server that others can reach: what it refuses, and what it never shows."""

import csv
import io
import json
import os
import shutil
import zipfile

import httpx
import pytest
from helpers import labelled_folder, save, scene
from hypothesis import given, settings
from hypothesis import strategies as st
from imitations import without_workers
from onnx_models import write_linear
from prometheus_client.parser import text_string_to_metric_families
from scans import body, write_series
from serving import TOKEN, WRITE_TOKEN, serving

import lookalike
from lookalike.clustering import clusters
from lookalike.images import hash_identifier
from lookalike.web import Settings, limits
from lookalike.web.public_paths import PublicPaths

URL = "https://example.org/pictures/"
PUBLIC = {"public_url": URL, "token": TOKEN}
HIDDEN = "Ann Secret"


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    """Two folders of one name, a copy, scans, a table that holds paths, a model's file, and a keyed picture."""
    top = tmp_path_factory.mktemp("public") / HIDDEN / "hidden"
    paths = labelled_folder(top / "a/photos", classes=2, each=6)
    (top / "b/photos/=more").mkdir(parents=True)
    shutil.copy(paths[0], top / "b/photos/=more/copy.png")
    [scan] = write_series(
        top / "scans/case1", body(1, 1), 1, AccessionNumber="A1234567", StudyInstanceUID="1.77"
    )
    places = [
        top / "masters/=1.tif",
        rf"D:\{HIDDEN}\hidden\2.tif",
        "s3://hidden/hidden/3.tif",
        "T1/T2 w/ contrast",
    ]
    with open(top / "table.csv", "w", newline="") as file:
        csv.writer(file).writerows([("path", "master"), *zip(paths, places, strict=False)])
    write_linear(top / "own.onnx")
    with pytest.MonkeyPatch.context() as patch, lookalike.Index(top / "index") as index:
        without_workers(patch)
        methods = ["cld + ehd", f"onnx({top / 'own.onnx'})"]
        index.add([top / "a/photos", top / "b/photos", top / "scans"], methods, metadata=top / "table.csv")
        index.put("/shop/a", scene(7), {"url": "/products/12/"})
        index.put("flat", scene(8))
        with serving(index, **PUBLIC, rate_limit=0) as client:
            client.index, client.top, client.paths, client.scan = index, top, paths, scan
            yield client


def listed(client, *where):
    reply = client.get("/api/images", params={"where": where})
    return [hit["path"] for hit in reply.json()["images"]] if reply.is_success else reply.json()["detail"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"host": "0.0.0.0"}, "needs LOOKALIKE_TOKEN"),
        ({"host": ""}, "needs LOOKALIKE_TOKEN"),
        ({"public_url": URL}, "needs LOOKALIKE_TOKEN"),
        ({"host": "::", "token": "correct-horse"}, "LOOKALIKE_TOKEN is too easy"),
        ({"host": "::", "token": "abcdefghij" * 4}, "too easy"),
        (PUBLIC | {"write_token": "a" * 40}, "LOOKALIKE_WRITE_TOKEN is too easy"),
        (PUBLIC | {"write_token": TOKEN}, "must differ"),
        ({"token": f"{TOKEN}\n"}, "no space"),
        (PUBLIC | {"public_url": "example.org/pictures"}, "Write --public-url like"),
        (PUBLIC | {"public_url": "https://example.org/a;b"}, "Write --public-url like"),
    ],
)
def test_unsafe_settings_are_refused(given, cause):
    with pytest.raises(lookalike.UsageError, match=cause):
        Settings(**given)


def test_no_route_shows_where_things_are(public):
    info, upload = public.get("/api/info").json(), public.paths[0].read_bytes()
    kept, model = public.post("/api/uploads", content=upload).json()["id"], 'onnx("own.onnx")'
    assert [each["path"] for each in info["folders"]][:3] == ["photos", "photos (2)", "scans"]
    assert (info["tables"], model in info["methods"]) == (["table.csv"], True)
    run = public.get("/api/search?image=1&k=50").json()["run"]
    asked = {
        "/api/search": [f"image=1&k=50&explain=1&method={model}", "image=1&format=csv", "text=tif"],
        "/api/images": ["limit=2", "format=csv"],
        "/api/values": ["field=folder", "field=folder&as_filters=1", "field=master", "field=name"],
        "/api/duplicates": ["images=1", "format=csv"],
        "/api/clusters": ["clusters=2&images=1", "clusters=2&format=csv"],
        "/api/audit": ["only=mislabelled&only=outliers&top=20&images=1", "only=outliers&top=20&format=csv"],
        "/api/pictures": ["image=1"],
        "/api/identify": [f"image={kept}"],
    }
    replies, refused = [public.get(page) for page in ("/", "/metrics", "/healthz", "/openapi.json")], set()
    for route, methods in replies[-1].json()["paths"].items():
        address = route.format(id=kept if "uploads" in route else 1, run=run, key="a")
        for method in methods:
            for query in asked.get(route, [""]):
                replies.append(public.request(method, f"{address}?{query}", content=upload))
                refused |= {route.split("/", 2)[2]} if replies[-1].is_error else set()
    assert refused == {"items", "items/{key}", "labels", "lookup", "pictures", "images/{id}/original"}
    id = public.index.browse(paths=public.paths[5])[0].id
    public.paths[5].rename(away := public.top / "away.png")
    replies += [public.get(f"/api/images/{id}"), public.get(f"/api/search?image={id}&method=cedd")]
    away.rename(public.paths[5])
    assert replies[-2].json()["detail"].startswith("photos/kind0/05.png is gone")
    for reply in replies:
        seen = reply.content + str(reply.headers).encode()
        for secret in (b"Secret", b"hidden/", b"hidden\\", os.fsencode(public.top.parents[2].name)):
            assert secret not in seen and secret.hex().encode() not in seen, reply.url


def test_a_dendrograms_title_names_no_folder(public, monkeypatch):
    monkeypatch.setattr(clusters, "draw_dendrogram", lambda tree, labels, file, title: file.write_text(title))
    asked = 'clusters=2&algorithm=divisive&format=dendrogram&method=onnx("own.onnx")'
    assert public.get(f"/api/clusters?{asked}").text == 'Clusters by onnx("own.onnx")'


def test_paths_stay_useful(public):
    rows = list(csv.DictReader(io.StringIO(public.get("/api/images?format=csv").content.decode("utf-8-sig"))))
    assert [(row["path"], row["master"]) for row in rows[:4]] == [
        ("photos/kind0/00.png", "'=1.tif"),
        ("photos/kind0/01.png", "2.tif"),
        ("photos/kind0/02.png", "3.tif"),
        ("photos/kind0/03.png", "T1/T2 w/ contrast"),
    ]
    for each in public.get("/api/values?field=folder&as_filters=1").json():
        assert (
            each["value"] == "key://" or len(listed(public, f"folder={each['value']}")) == each["images"]
        ), each
    assert listed(public, "folder=key://") == ["key://%2Fshop/a", "key://flat"]
    assert listed(public, "Folder = KIND1") == [f"photos/kind1/0{n}.png" for n in range(6)]
    assert listed(public, "folder!=photos", "folder==photos (2)") == ["photos (2)/=more/copy.png"]
    first = public.get("/api/images?limit=5").json()
    rest = public.get("/api/images", params={"after": first["after"]}).json()
    assert [hit["path"] for hit in first["images"] + rest["images"]] == listed(public)
    [hit] = public.get("/api/images?where=url=/products/12/").json()["images"]
    assert (hit["key"], hit["metadata"]["url"]) == ("/shop/a", "/products/12/")


def test_a_right_guess_at_a_path_is_answered_as_a_wrong_one_is(public, monkeypatch):
    monkeypatch.chdir(public.top.parent)

    def answers(folder):
        above = public.top.parent / folder
        filters = [
            f"folder={each}" for each in (above, f"{above}/a/photos", folder, f"photos/../../../{folder}")
        ]
        return [
            *(listed(public, each) for each in (*filters, f"folder~{folder}", f"{above}/a/photos/x/y")),
            public.get("/api/values", params={"field": "folder", "containing": folder}).json(),
            public.get("/api/search", params={"image": 1, "method": f"onnx({above}/own.onnx)"}).json(),
            public.get("/api/search", params={"image": f"{above}/a/photos/kind0/00.png"}).json(),
        ]

    assert answers("hidden") == answers("absent")
    assert listed(public, "folder=.") == listed(public, "folder=/") == listed(public, "folder=~") == []
    assert "lies above" in public.get("/api/audit?labels=Folder:4").json()["detail"]


def test_an_identifier_cannot_be_guessed(public):
    [hit] = public.index.browse(where="accession=A1234567")
    for field, plain in (("accession", "A1234567"), ("Study ", "1.77")):
        shown = hit.metadata[field.strip().lower()]
        assert listed(public, f"{field}={shown}") == ["scans/case1/slice0"]
        for operator in ("=", "==", "!=", "~"):
            guesses = plain, hash_identifier(plain), "B7654321"
            assert len({str(listed(public, f"{field}{operator}{guess}")) for guess in guesses}) == 1
    for route in ("search?image=1", "values?field=folder", "duplicates?", "clusters?", "audit?"):
        assert "as results show it" in public.get(f"/api/{route}&where=accession=A1234567").text
    assert public.get("/api/search?text=A1234567").json()["hits"] == []

    def answers(accession):
        upload = public.scan.read_bytes().replace(b"A1234567", accession) + bytes(2)
        queries = ("k=50", "group_by=accession", "exclude_same=accession", "exclude_same=study")
        replies = [public.post(f"/api/search?{query}", content=upload).json() for query in queries]
        return [reply | {"run": None} for reply in replies]

    assert answers(b"A1234567") == answers(b"B7654321") and answers(b"A1234567")[0]["hits"]
    kept = public.post("/api/uploads", content=public.scan.read_bytes()).json()
    for metadata in (kept["metadata"], public.get(f"/api/uploads/{kept['id']}").json()["metadata"]):
        assert metadata["modality"] == "CT" and not {"accession", "study", "series"} & set(metadata)


def test_copies_need_the_owners_leave(public):
    def replies(client):
        routes = ("images/1/original", "images/1/thumbnail?full=1", "pictures?image=1")
        lookup = client.post("/api/lookup", files={"image": public.paths[1].read_bytes()})
        return [*(client.get(f"/api/{route}") for route in routes), lookup]

    assert [reply.status_code for reply in replies(public)] == [403] * 4
    with serving(public.index, **PUBLIC, originals=True) as generous, serving(public.index) as own:
        original, full, archive, lookup = replies(generous)
        assert own.get("/api/images/1/original").status_code == 403
        assert generous.get(f"/api/images/{public.index.get('flat').id}/original").content.startswith(
            b"\x89PNG"
        )
    with open(public.index.image(1).path, "rb") as file:
        assert (original.content, full.status_code) == (file.read(), 200)
    assert original.headers["content-disposition"].startswith("attachment")
    assert len(zipfile.ZipFile(io.BytesIO(archive.content)).namelist()) == 1
    assert lookup.json()["matches"][0]["match"] == "photos/kind0/01.png"


@pytest.mark.parametrize(
    ("address", "headers", "status"),
    [
        ("/pictures/api/info", {"Host": "example.org", "Origin": "https://example.org"}, 200),
        ("/api/info", {"Host": "10.0.0.7:8765"}, 200),
        ("/pictures", {}, 308),
        ("/api/info", {"Host": "example.test"}, 403),
        ("/api/info", {"Origin": "https://example.org:444"}, 403),
        ("/healthz", {"Host": "probe", "Authorization": ""}, 200),
        ("/metrics", {"Authorization": ""}, 401),
    ],
    ids=str,
)
def test_hosts_origins_and_sub_paths(public, address, headers, status):
    assert public.get(address, headers=headers).status_code == status


def test_each_address_has_its_own_rate(public, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(limits, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    with serving(public.index, **PUBLIC, rate_limit=1) as client:

        def status(address, **headers):
            return client.get("/metrics", headers={"X-Forwarded-For": address, **headers}).status_code

        assert [status("192.0.2.1", Authorization="") for _ in range(11)] == [401] * 10 + [429]
        assert [status(f"10.0.0.{n}, 192.0.2.1") for n in range(11)] == [200] * 10 + [429]
        assert status("192.0.2.2") == 200
        now[0] += 1
        assert [status("192.0.2.1") for _ in range(2)] == [200, 429]


def test_the_log_and_the_metrics_take_no_text_from_requests(public, capsys, caplog, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError(f"no {TOKEN}")

    monkeypatch.setattr(lookalike.Index, "image", fail)
    capsys.readouterr()
    with serving(public.index, **PUBLIC, write_token=WRITE_TOKEN) as client:
        client.get(f"/api/info?token={TOKEN}", headers={"X-Forwarded-For": "192.0.2.1"})
        client.get(f"/api/uploads/{TOKEN}%0A")
        client.request(TOKEN.upper(), f"/{TOKEN}", headers={"X-Forwarded-For": f"::1%{TOKEN}"})
        client.delete(f"/api/items/{WRITE_TOKEN}", headers={"Authorization": f"Bearer {WRITE_TOKEN}"})
        client.get("/api/images/1")
        metrics = httpx.get(client.address.replace("/?", "/metrics?"), trust_env=False).text
    lines = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [
        tuple(line[name] for name in ("client", "role", "method", "route", "status")) for line in lines
    ] == [
        ("192.0.2.1", "reader", "GET", "/api/info", 200),
        ("127.0.0.1", "reader", "GET", "/api/uploads/{id}", 404),
        ("::1", "reader", "other", "other", 404),
        ("127.0.0.1", "writer", "DELETE", "/api/items/{key}", 404),
        ("127.0.0.1", "reader", "GET", "/api/images/{id}", 500),
        ("127.0.0.1", "reader", "GET", "/metrics", 200),
    ]
    assert "no TOKEN" in caplog.text and TOKEN not in (caplog.text + metrics).lower()
    families = {each.name: each.samples for each in text_string_to_metric_families(metrics)}
    assert [sample.value for sample in families["lookalike_requests"]] == [1] * 5
    assert families["lookalike_images"][0].value == len(public.index)


def test_a_folder_that_another_program_adds_is_shown_by_its_name(index, tmp_path, inline_indexing):
    index.add(save(tmp_path / "first/a.png", scene(1)).parent, "cld")
    with serving(index, **PUBLIC) as client:
        assert listed(client) == ["first/a.png"]
        index.add(save(tmp_path / "second/b/c.png", scene(2)).parents[1])
        assert listed(client) == ["first/a.png", "second/b/c.png"]
        shutil.rmtree(index.folder)
        assert client.get("/healthz").status_code == 503
        assert str(tmp_path) not in client.get("/api/images").text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/srv/photos/a b/c.jpg", "photos/a b/c.jpg"),
        ("/srv/photos2/c.jpg", "c.jpg"),
        ("s3://bucket/cats/a.jpg", "cats/a.jpg"),
        ("https://host/set.zip/a.jpg", "set.zip/a.jpg"),
        ("Cannot read https://host/set.zip/a.jpg.", "Cannot read set.zip/a.jpg."),
        ("Both /srv/My Photos/a and '/srv/photos/b' are gone.", "Both a and 'b' are gone."),
        (r"See \\nas\share\a.tif, C:/x/b.tif or file:///x/c.tif", "See a.tif, b.tif or c.tif"),
        *(
            (text, text)
            for text in ("https://example.org/a/b", "1/2 and /or T1/T2", "key://a/b", "/openapi.json")
        ),
    ],
)
def test_the_rule_for_paths(text, shown):
    assert (
        PublicPaths(["/srv/photos", "/srv/photos/a b", "s3://bucket/cats/", "https://host/set.zip"]).shown(
            text
        )
        == shown
    )


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.text("aé .(),'=:", min_size=1).map(lambda part: f"Z{part}Z"), max_size=4), st.text("b (',=")
)
def test_no_folder_of_an_absolute_path_is_left(folders, before):
    assert "Z" not in PublicPaths().shown(f"{before} " + "/".join(["", "srv", *folders, "name"]))
