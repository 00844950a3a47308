"""Pictures by key: what is kept, what a put may cost, and what a deletion leaves."""

import datetime
import io
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import save, save_frames, scene
from PIL import Image
from scans import body, write_series

import lookalike
from lookalike.catalogue import derived
from lookalike.storage.keyed import key_of, path_of
from lookalike.vectors import building, ivf
from lookalike.vectors.projection import Projection
from lookalike.vectors.storage import StoredMatrix

QUICK = "embed(hsv, layout)"


def encoded(pixels, format="PNG"):
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return file.getvalue()


def small(seed):
    return scene(seed, 32, 32, seed % 6)


@pytest.fixture
def shop(index, inline_indexing):
    index.add(method=QUICK)
    return index


def on_disk(index):
    """All the bytes and names in the index's folder."""
    files = [file for file in index.folder.rglob("*") if file.is_file()]
    return b"".join(os.fsencode(file) + file.read_bytes() for file in files)


def test_a_key_is_put_found_replaced_and_deleted(shop):
    fields = {"Price": np.int64(12), "tags": ("red", "wool"), "since": datetime.date(2024, 3, 1), "no": None}
    assert shop.put("scarf", scene(1), fields) and shop.put("hat", scene(2))
    hit = shop.search(scene(1))[0]
    assert (hit.key, hit.path, hit.as_dict()["key"]) == ("scarf", "key://scarf", "scarf")
    own = {"width": 96, "height": 64, "format": "PNG"}
    assert hit.metadata == own | {"price": 12, "tags": "red; wool", "since": "2024-03-01"}
    assert [hit.key for hit in shop.search(text="wool", where=["price<20", "since=2024"])] == ["scarf"]
    assert np.array_equal(lookalike.read_image(hit.path), scene(1))
    assert shop.compare("key://scarf", scene(1))["mse"] == 0

    assert not shop.put("scarf", scene(1), {"price": 9})
    assert (shop.get("scarf").id, shop.get("scarf").metadata["price"]) == (hit.id, 9)
    assert not shop.put("scarf", scene(3))
    assert "price" not in shop.get("scarf").metadata
    assert shop.search(scene(3))[0].distance == pytest.approx(0, abs=1e-5)
    assert shop.search(scene(1))[0].distance > 0.01
    assert len(list(shop.folder.rglob("*.png"))) == len(shop) == shop.info()["keyed"] == 2

    assert (shop.delete(["scarf", "scarf", "shoe"]), shop.delete("scarf"), shop.get("scarf")) == (1, 0, None)
    assert [hit.key for hit in shop.search(scene(3))] == ["hat"]


def test_a_new_index_gets_the_default_method_with_its_first_picture(index, tiny_models, tmp_path):
    assert (index.get("a"), index.put_many([]).added, index.search(scene(1))) == (None, 0, [])
    with pytest.raises(lookalike.UnreadableImage):
        index.put("a", b"no picture")
    assert index.info()["methods"] == []
    scan = write_series(tmp_path / "scan", body(1)[:1], 1)[0]
    pages = save_frames(tmp_path / "pages.tif", [scene(5), scene(6)])
    index.put_many([("a", scene(1)), ("scan", scan), ("pages", pages)])
    for query, key, frame in (scene(1), "a", None), (scan, "scan", None), (scene(6), "pages", 1):
        hits = index.search(query)
        assert (hits.method, hits.notes, hits[0].key, hits[0].frame) == ("neural", [], key, frame)


def test_paths_and_keys_stand_for_each_other():
    rng = random.Random(0)
    for _ in range(3000):
        key = "".join(
            rng.choices(["/", ".", "%", "2F", "\\", "\n", "\0", "\x85", "é", "a"], k=rng.randint(1, 6))
        )
        below = path_of(key).removeprefix("key://")
        assert key_of(path_of(key)) == key
        assert below.isprintable() and {"", ".", ".."}.isdisjoint(below.split("/"))
    assert path_of("shoes/Größe 4.jpg") == "key://shoes/Größe 4.jpg"


def test_any_text_is_a_key_and_none_reaches_a_ranking(shop, tmp_path):
    keys = [
        "a",
        "A",
        "a/",
        "a/b",
        "../../up",
        "/etc",
        "a.jpg",
        "a.dng",
        "a.zip/b",
        "é",
        "e\u0301",
        "\0",
        "語" * 1000,
    ]
    shop.put_many((key, scene(seed)) for seed, key in enumerate(keys))
    assert [shop.search(scene(seed))[0].key for seed in range(len(keys))] == keys
    hits = shop.search(scene(0), k=99)
    copies = hits.copy_to(tmp_path / "out")
    assert sorted(copies) == sorted((tmp_path / "out").glob("*.png")) and len(copies) == len(keys)
    assert (shop.delete("a"), len(shop)) == (1, len(keys) - 1)


@pytest.mark.parametrize(
    ("key", "fields", "cause"),
    [
        ("", None, "1 to 1,000 characters"),
        ("a" * 1001, None, "1 to 1,000 characters"),
        (7, None, "A key is text"),
        ("\ud800", None, "not Unicode"),
        ("a", [1], "Fields are a dict"),
        ("a", {"blob": b"1"}, "cannot hold bytes"),
        ("a", {"boxes": [{"x": 1}]}, "cannot hold dict"),
        ("a", {"text": "a" * 70_000}, "limit of 65,536"),
    ],
)
def test_a_wrong_key_or_field_is_refused(index, key, fields, cause):
    with pytest.raises(lookalike.UsageError, match=cause):
        index.put(key, scene(1), fields)


def test_many_are_put_in_order_from_a_source_that_reuses_its_objects_and_fails(shop):
    shop.put("0", small(0))

    def triples():
        pixels, fields = np.empty_like(small(0)), {}
        for key, seed in [("0", 50), *((str(seed), seed) for seed in range(1, 30)), ("0", 0), ("1", 51)]:
            pixels[:], fields["seed"] = small(seed), seed
            yield key, pixels, fields
        yield from [("cut", encoded(scene(1))[:60]), ("none", None), ("0", b"", None)]

    report = shop.put_many(triples())
    assert (report.added, report.updated) == (29, 3)
    assert sorted(skip.path for skip in report.skipped) == ["0", "cut", "none"]
    for hit in shop.browse():
        seed = 51 if hit.key == "1" else int(hit.key)
        assert hit.metadata["seed"] == seed and np.array_equal(lookalike.read_image(hit.path), small(seed))
        assert shop.search(small(seed))[0].key == hit.key
    assert len(list(shop.folder.rglob("*.png"))) == 30
    with pytest.raises(ZeroDivisionError):
        shop.put_many((f"late {number}", small(60 // number)) for number in (1, 0))
    assert shop.get("late 1")


def test_a_moved_index_serves_every_job_and_a_later_method(index, tmp_path):
    index.add(method=QUICK)
    index.put_many((f"kind{seed % 3}/{seed}", scene(seed, kind=seed % 3)) for seed in range(18))
    index.put("kind0/twin", scene(0, kind=0))
    index.close()
    shutil.copytree(index.folder, tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(index.folder)
    own = save(tmp_path / "images/kind0/own.bmp", scene(3, kind=0))
    with lookalike.Index(tmp_path / "moved") as moved:
        moved.add(tmp_path / "images", "cld", workers=1)
        own.unlink()
        report = moved.add(prune=True, workers=1)
        assert (report.pruned, len(moved)) == (1, 19)
        hits = moved.search("key://kind1/4", method="cld")
        assert (hits[0].key, hits.notes) == ("kind1/4", [])
        assert lookalike.read_image(moved.thumbnail(hits[0].id)).shape == (64, 96, 3)
        found = moved.duplicates(move_to=tmp_path / "spare")
        assert [sorted(group.paths) for group in found] == [["key://kind0/0", "key://kind0/twin"]]
        assert found.moves.moved == []
        assert moved.learn().classes == 3
        moved.put("kind3/new", scene(99, kind=1))
        assert moved.search(scene(99, kind=1), method="learned")[0].key == "kind3/new"
        moved.close()
        assert moved.info()["learned"]["classes"] == 4
        assert (moved.remove("key://kind1"), len(list(moved.folder.rglob("*.png")))) == (6, 13)


def test_a_put_refits_and_writes_no_matrix_but_a_stream_ends_near_a_new_index(shop, tmp_path, monkeypatch):
    shop.put_many((str(seed), small(seed)) for seed in range(260))
    shop.close()
    threads, fit, publish = [], Projection.fit.__func__, StoredMatrix.publish

    def noting(function):
        return lambda *arguments: threads.append(threading.current_thread()) or function(*arguments)

    monkeypatch.setattr(Projection, "fit", classmethod(noting(fit)))
    monkeypatch.setattr(StoredMatrix, "publish", noting(publish))
    with lookalike.Index(shop.folder) as other:
        for seed in range(260, 300):
            shop.put(str(seed), small(seed))
            for reader in shop, other:
                hit = reader.search(small(seed), k=1)[0]
                assert (hit.key, hit.distance) == (str(seed), pytest.approx(0, abs=1e-5))
            if seed % 8 == 0:
                shop.close()  # However busy the machine, the refits keep up.
    assert threads and threading.main_thread() not in threads
    (folder,) = shop.folder.glob("derived/matrices/*")
    assert len(StoredMatrix.read(folder).arrays["sample"]) >= 0.95 * 300
    with lookalike.Index(tmp_path / "new") as new:
        new.add(method=QUICK)
        new.put_many((str(seed), small(seed)) for seed in range(300))
        shop.add()
        assert np.array_equal(*(np.sort(each.vectors(fitted=True).array, 0) for each in (shop, new)))


def traces(index, key):
    """By name, runs of bytes that stand for this picture."""
    entry = index.get(key)
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database:
        sql = "SELECT content, digest FROM files JOIN contents ON contents.id = content WHERE files.id = ?"
        frame, digest = database.execute(sql, [entry.id]).fetchone()
        (raw,) = database.execute("SELECT data FROM vectors_2 WHERE frame = ?", [frame]).fetchone()
    vectors = index.vectors(fitted=True)
    return {
        "key": key.encode(),
        "field": entry.metadata["note"].encode(),
        "word": entry.metadata["note"][-9:].encode(),
        "digest": digest,
        "digest in hex": digest.hex().encode(),
        "raw vector": raw,
        "row": vectors[vectors.paths.index(entry.path)].tobytes(),
        "thumbnail": index.thumbnail(entry.id),
        "bytes": next(index.folder.rglob(f"{digest.hex()}.png")).read_bytes(),
    }


@pytest.mark.parametrize("large", [False, True])
def test_nothing_of_a_deleted_picture_stays_in_the_folder(shop, monkeypatch, large):
    if large:
        monkeypatch.setattr(derived, "SAVED_FROM", 0)
        monkeypatch.setattr(building, "EXACT_UP_TO", 0)
        monkeypatch.setattr(building, "DRIFT", 0.5)
        monkeypatch.setattr("lookalike.vectors.erasing.EXACT_UP_TO", 0)
        monkeypatch.setattr(ivf, "FROM_ROWS", 100)
        monkeypatch.setattr(ivf, "MAX_UNLISTED", 0)
    rng = random.Random(0)
    keys = [f"shelf{seed % 6}/{rng.getrandbits(64):x}" for seed in range(150)]
    shop.put_many((key, small(seed), {"note": f"a {rng.getrandbits(64)}"}) for seed, key in enumerate(keys))
    shop.search(small(0), where="note~a", method="layout")
    if not large:
        shop.learn()
        shop.duplicates()
    gone = [traces(shop, key) for key in keys[:3]]
    everything = on_disk(shop)
    assert [name for each in gone for name, trace in each.items() if trace not in everything] == []
    with shop.search_each([small(2)] * 20, k=1) as earlier:
        monkeypatch.setattr(shop._snapshots, "_log_is_due", True)  # It spares the wait for this snapshot.
        shop.put(keys[0], small(500))
        shop._refitter.wait()
        shop.delete(keys[:2])
        shop.remove(f"key://{keys[2]}")
        assert {answer.hits[0].key for answer in earlier} == {keys[2]}
    everything = on_disk(shop)
    assert [name for each in gone for name, trace in each.items() if trace in everything] == []
    assert shop.search(small(3))[0].key == keys[3]
    stored = map(StoredMatrix.read, shop.folder.glob("derived/matrices/*"))
    listed = [
        ivf.read_lists(each.arrays["lists"]).ntotal for each in stored if each and "lists" in each.arrays
    ]
    assert listed == [147] * large


def test_the_lists_keep_nothing_of_removed_rows():
    rows = np.random.default_rng(0).standard_normal((1200, 8), np.float32)
    everything, gone = np.arange(1200), np.arange(1100, 1200)
    kept = ivf.extended_lists(None, rows, everything[:1100], everything)
    assert np.array_equal(ivf.lists_without(ivf.extended_lists(kept, rows, gone, everything), gone), kept)


STREAM = """
import sys, lookalike
from test_keyed import small
index = lookalike.Index(sys.argv[1])
for seed in range(int(sys.argv[2]), 10**6):
    index.put(str(seed % 25), small(seed), {"seed": seed})
    print(seed, flush=True)
"""


@pytest.mark.skipif(os.name == "nt", reason="there is no SIGKILL")
def test_a_kill_loses_no_put_that_was_acknowledged(shop):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])}
    acknowledged = {}
    for start, count in (0, 15), (1000, 40):
        command = [sys.executable, "-c", STREAM, shop.folder, str(start)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            seeds = [int(process.stdout.readline()) for _ in range(count)]
            assert shop.search(small(seeds[-1]))[0].metadata["seed"] >= seeds[-1] - 25
            process.send_signal(signal.SIGKILL)
            seeds += map(int, process.stdout.read().split())
        acknowledged |= {str(seed % 25): seed for seed in seeds}
        for key, seed in acknowledged.items():
            entry = shop.get(key)
            assert entry.metadata["seed"] in (seed, seeds[-1] + 1)  # That one was under way.
            assert np.array_equal(lookalike.read_image(entry.path), small(entry.metadata["seed"]))
            assert shop.search(small(entry.metadata["seed"]))[0].key == key
    shop.check()
    shop.delete(map(str, range(25)))
    assert [file for file in (shop.folder / "keyed").rglob("*") if file.is_file()] == []


def test_the_next_write_ends_a_deletion_that_was_cut_short(shop, monkeypatch):
    shop.put_many([("secret-key", small(1)), ("other", small(2))])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("lookalike.indexing.upkeep.scrub", lambda _: 1 / 0)
        shop.delete("secret-key")
    assert len(list(shop.folder.rglob("*.png"))) == 2
    assert shop.delete("secret-key") == 0
    assert len(list(shop.folder.rglob("*.png"))) == 1 and b"secret-key" not in on_disk(shop)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Every call that takes a picture, as a function of it."""
    with lookalike.Index(tmp_path_factory.mktemp("calls") / "index") as index:
        index.add(method=QUICK)
        index.put_many((f"kind{seed % 2}/{seed}", scene(seed, kind=seed % 2)) for seed in range(12))
        index.learn()
        yield {
            "search": lambda image: index.search(image),
            "unlike": lambda image: index.search(scene(0), unlike=image),
            "search_each": lambda image: [each.hits for each in index.search_each(image)],
            "label": lambda image: [(each.label, each.confidence) for each in index.label(image)],
            "describe": lambda image: index.describe(image, QUICK).tolist(),
            "compare": lambda image: index.compare(image, scene(0), QUICK),
            "metadata": lambda image: index.metadata(image)["width"],
            "thumbnail": index.thumbnail,
            "lookalike.describe": lambda image: lookalike.describe(image, "cld").tolist(),
            "quantize": lambda image: lookalike.quantize(image, "otsu").images[0].tolist(),
            "add": index.add,
            "lookup": index.lookup,
            "put": lambda image: index.put("kind0/0", image),
        }


def kinds_of(pixels, folder):
    path = save(folder / "query.png", pixels)
    return [
        path,
        str(path),
        path.read_bytes(),
        pixels,
        Image.fromarray(pixels),
        Image.open(io.BytesIO(encoded(pixels))),
    ]


def test_every_call_takes_every_kind_of_picture(calls, tmp_path):
    for name in calls.keys() - {"add", "lookup", "put"}:
        first, *others = map(calls[name], kinds_of(scene(77, kind=1), tmp_path))
        assert first and others == [first] * len(others), name
    batch = np.stack([scene(77, kind=1), scene(78, kind=0)])
    for name in "search", "unlike", "search_each", "label":
        assert calls[name](batch) == calls[name](list(batch)) != calls[name](batch[0])
    assert [calls["put"](each) for each in kinds_of(scene(0, kind=0), tmp_path)] == [False] * 6
    found = calls["lookup"]([*kinds_of(scene(1, kind=1), tmp_path)[1:], scene(999)])
    assert [(each.path, each.match) for each in found] == [
        (str(tmp_path / "query.png"), "key://kind1/1"),
        *[(place, "key://kind1/1") for place in "1234"],
        ("5", None),
    ]


@pytest.mark.parametrize("wrong", [b"text", 2.5, object(), np.zeros((3, 9, 9)), np.array([["a"]])])
def test_what_is_no_picture_gets_our_error(calls, wrong):
    for name in calls.keys() - {"search_each", "label"}:  # Those list it as skipped.
        with pytest.raises(lookalike.LookalikeError):
            calls[name](wrong)
    assert calls["search_each"](wrong) == calls["label"](wrong) == []
