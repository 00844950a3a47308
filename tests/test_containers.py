"""Pictures in zip, tar and Parquet files."""

import errno
import gzip
import io
import json
import os
import pickle
import random
import shutil
import stat
import tarfile
import zipfile

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import webdataset
from containers import hugging_face, pack, pictures, png
from helpers import run, run_json

import lookalike
from lookalike import storage
from lookalike.storage.containers import container, format
from lookalike.storage.containers import gzip as seekable_gzip
from lookalike.storage.local import LocalStorage
from lookalike.storage.ranges import ReadAhead, SharedBlocks, range_file

pytestmark = pytest.mark.usefixtures("inline_indexing")
PICTURES = pictures()
KINDS = ["set.zip", "set.tar", "set.tar.gz", "set.parquet"]


def written(path, members=PICTURES):
    return hugging_face(path, members) if path.suffix == ".parquet" else pack(path, members)


def fields(index):
    return {os.path.basename(hit.path): hit.metadata for hit in index.browse()}


def reasons(report):
    return {os.path.basename(skip.path): skip.reason for skip in report.skipped}


@pytest.fixture
def bytes_read(monkeypatch):
    """Counts what is read of local files since it was last asked, as a new process would read it."""
    sizes, original = [], LocalStorage.open

    class Counting(io.FileIO):
        def read(self, size=-1):
            sizes.append(len(data := super().read(size)))
            return data

        def readinto(self, buffer):
            sizes.append(count := super().readinto(buffer))
            return count

    def count():
        container._held.clear()
        total, sizes[:] = sum(sizes), []
        return total

    monkeypatch.setattr(
        LocalStorage, "open", lambda self, path: original(self, path).close() or Counting(path)
    )
    return count


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loose")
    for name, data in PICTURES.items():
        (folder / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "set" / name).write_bytes(data)
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "set", "classic", workers=1)
        yield index


@pytest.mark.parametrize("name", KINDS)
def test_every_command_treats_members_as_it_does_loose_files(tmp_path, index, loose, name, bytes_read):
    path = written(tmp_path / "data" / name)
    before = path.read_bytes()
    assert index.add(path, "classic").added == 18
    assert index.vectors().paths == [str(path / each) for each in PICTURES]
    assert np.array_equal(index.vectors().array, loose.vectors().array)
    hits = index.search(path / "kind1/03.png", k=4, where="folder=kind1")
    assert hits[0].path == str(path / "kind1/03.png")
    assert [each.read_bytes() for each in hits.copy_to(tmp_path / "out")] == [
        PICTURES[os.path.relpath(hit.path, path)] for hit in hits
    ]
    assert index.thumbnail(hits[0].id) == loose.thumbnail(loose.search(PICTURES["kind1/03.png"])[0].id)
    hits.draw_sheet(tmp_path / "sheet.png")
    assert index.evaluate(k=5)["classic"]["P@5"] == loose.evaluate(k=5)["classic"]["P@5"]
    assert (index.audit().images, index.audit().notes) == (18, loose.audit().notes)
    assert index.learn().classes == 3
    assert len(list(index.search_each(path / "kind2", k=1))) == 6
    assert index.add(method="cld").unchanged == 18
    assert {each["lacking"] for each in index.info()["methods"]} == {0}
    bytes_read()
    assert index.add() == lookalike.Report(unchanged=18)
    assert bytes_read() == 0
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, [name])
    assert index.remove(path / "kind0") == 6
    assert index.add().added == 6


def test_a_folders_containers_are_counted_until_they_are_asked_for(tmp_path):
    pack(tmp_path / "data/a.ZIP", {"a.png": png(1)})
    hugging_face(tmp_path / "data/b.parquet", {"kind0/b.png": png(2)})
    pack(tmp_path / "data/deeper/c.tgz", {"c.png": png(3)})
    (tmp_path / "data/folder.zip").mkdir()
    (tmp_path / "data/folder.zip/d.png").write_bytes(png(4))
    first = run("index", tmp_path / "data", "--method", "cld", "--workers", 1, "--json")
    assert "Passed over 3 zip, tar or Parquet files" in first.stderr
    assert [json.loads(first.stdout)[each] for each in ("added", "containers_passed_over")] == [1, 3]
    assert run_json("index", tmp_path / "data", "--archives", "--workers", 1)["added"] == 3
    with lookalike.Index() as index:
        pack(tmp_path / "data/later.tar", {"e.png": png(5)})
        assert index.add() == lookalike.Report(added=1, unchanged=4)
        assert index.add(archives=False) == lookalike.Report(unchanged=1, missing=4, containers_passed_over=4)
        assert index.add(tmp_path / "data/later.tar").unchanged == 1
        assert index.add() == lookalike.Report(unchanged=2, missing=3, containers_passed_over=3)


def test_a_webdataset_gives_captions_and_fields(tmp_path, index, caplog):
    for shard in range(2):
        with webdataset.TarWriter(str(tmp_path / f"train-{shard:05}.tar")) as writer:
            for number, (name, data) in list(enumerate(PICTURES.items()))[shard::2]:
                record = {"Aesthetic Score": number / 2, "width": 5, "source": {"site": "harbour"}}
                caption = "a grey heron" if number == 7 else "a boat"
                sample = {"view.png": data, "cls": int(name[4]), "txt": caption, "json": record}
                writer.write({"__key__": f"s{number:02}", **sample})
    assert index.add(tmp_path, "classic", archives=True) == lookalike.Report(added=18)
    assert fields(index)["s07.view.png"] == {
        "width": 96,
        "height": 64,
        "format": "PNG",
        "cls": 1,
        "caption": "a grey heron",
        "aesthetic_score": 3.5,
        "table_width": 5,
        "source_site": "harbour",
    }
    assert [os.path.basename(hit.path) for hit in index.search(text="herons")] == ["s07.view.png"]
    assert len(index.search(text="harbour", where=["cls=2", "aesthetic_score>=8"])) == 2
    assert (index.learn().labels, index.evaluate(k=5)["classic"]["queries"]) == ("cls", 18)
    assert index.add().unchanged == 18
    assert fields(index)["s07.view.png"]["cls"] == 1

    odd = {
        "a.png": png(1),
        "a.json": b"{",
        "b.png": png(2),
        "b.txt": b"0 0.5 0.5 1e-2 0.1",
        "notes.txt": b"\xff",
    }
    index.add(pack(tmp_path / "odd.tar", odd | {"cat.1.png": png(3), "cat.1.txt": "\ufeffKäse\r\n".encode()}))
    assert [each.message for each in caplog.records if "No fields" in each.message] == [
        f"No fields were read from {tmp_path / 'odd.tar/a.json'}, as it is not valid JSON."
    ]
    assert [fields(index)[name].get("caption") for name in ("b.png", "cat.1.png")] == [None, "Käse"]


def test_shards_are_not_taken_for_classes(tmp_path, index):
    for shard in range(2):
        pack(tmp_path / f"set/part-{shard}.tar", {f"{n}.png": png(10 * shard + n) for n in range(6)})
    index.add(tmp_path / "set", "classic", archives=True)
    with pytest.raises(lookalike.LookalikeError, match="looks like a shard"):
        index.evaluate()


def test_parquet_columns_are_fields_and_class_numbers_get_their_names(tmp_path, index):
    path = hugging_face(
        tmp_path / "test-00000-of-00001.parquet",
        PICTURES,
        text=[f"picture {name[:5]}" for name in PICTURES],
        embedding=[[0.5] * 64] * 18,
        tags=[["sea", "sky"]] * 18,
    )
    index.add(path, "classic")
    assert index.browse(paths=path / "kind2/00.png")[0].metadata == {
        "width": 96,
        "height": 64,
        "format": "PNG",
        "split": "test",
        "label": "kind2",
        "text": "picture kind2",
        "tags": "sea; sky",
    }
    assert len(index.search(text="kind1")) == 6


def test_parquet_rows_without_good_names_get_their_numbers(tmp_path, index):
    names = [None, "a.png", "a.png", "/home/x/b.png", "../c.png", "d.png", None, *[None] * 4]
    cells = [{"bytes": png(n) if n not in (5, 6) else None, "path": name} for n, name in enumerate(names)]
    pyarrow.parquet.write_table(pyarrow.table({"image": cells}), tmp_path / "a.parquet")
    report = index.add(tmp_path / "a.parquet", "cld")
    assert reasons(report) == {"d.png": "its row holds only a path, and not the picture"}
    assert set(fields(index)) == {f"{name}.png" for name in "00 a a-02 b c 07 08 09 10".split()}  # noqa: SIM905

    pyarrow.parquet.write_table(pyarrow.table({"left": [png(1)], "right": [png(2)]}), tmp_path / "b.parquet")
    index.add(tmp_path / "b.parquet")
    assert index.search(png(2), where="folder=b.parquet")[0].path == str(tmp_path / "b.parquet/right/0.png")
    pyarrow.parquet.write_table(pyarrow.table({"file": ["a.png"]}), tmp_path / "c.parquet")
    assert "no column of pictures" in reasons(index.add(tmp_path / "c.parquet"))["c.parquet"]


def test_a_link_to_a_container_is_read_under_its_own_name(tmp_path, index):
    """As in Hugging Face's cache."""
    pack(tmp_path / "a.zip", {"a.png": png(1)}).rename(tmp_path / "0a1b2c")
    (tmp_path / "set.zip").symlink_to(tmp_path / "0a1b2c")
    index.add(tmp_path / "set.zip", "cld")
    assert index.browse()[0].path == str(tmp_path / "set.zip/a.png")


@pytest.mark.parametrize("name", KINDS)
def test_a_rewritten_container_is_followed_without_decoding_again(tmp_path, index, decodes, name):
    path = written(tmp_path / name)
    index.add(path, "spy")
    assert decodes() == 18
    changed = {"kind0/new.png": png(900), **PICTURES, "kind1/00.png": png(901)}
    del changed["kind2/00.png"]
    written(path, changed)
    still = set(PICTURES) - {"kind1/00.png", "kind2/00.png"}
    assert {os.path.relpath(hit.path, path) for hit in index.browse()} == still
    assert index.add() == lookalike.Report(added=1, updated=1 + 16 * (name == "set.parquet"), missing=1,
                                           unchanged=16 * (name != "set.parquet"))  # fmt: skip
    assert decodes() == 2
    path.rename(tmp_path / "away")
    assert index.add(prune=False).offline == [str(path)]
    assert [hit.offline for hit in index.browse()] == [True] * 18


@pytest.mark.parametrize("name", ["set.zip", "set.tar"])
def test_a_thumbnail_reads_only_its_member(tmp_path, index, bytes_read, name):
    index.add(pack(tmp_path / name, PICTURES), "cld")
    bytes_read()
    index.thumbnail(index.browse()[17].id)
    assert 0 < bytes_read() < 3 * len(PICTURES["kind2/05.png"])


@pytest.mark.parametrize("name", ["set.tar", "set.tar.gz"])
def test_a_shard_that_is_cut_off_anywhere_gives_its_whole_members_and_says_so(tmp_path, name):
    members = {f"{n}.bin": random.Random(n).randbytes(700 + n) for n in range(8)}
    data = pack(tmp_path / "whole.tar", members).read_bytes()
    with tarfile.open(tmp_path / "whole.tar") as archive:
        ends = {info.name: info.offset_data + info.size for info in archive}
    for cut in [0, 512, 1536, *random.Random(0).sample(range(max(ends.values())), 30)]:
        path = tmp_path / f"{cut}-{name}"
        path.write_bytes(data[:cut] if name == "set.tar" else gzip.compress(data[:cut])[:-8])
        listing = storage.storage_for(str(path)).list()
        assert [os.path.basename(each) for each in listing.stamps] == [n for n in ends if ends[n] <= cut]
        assert "cut off" in listing.faults[str(path)]


def test_damage_is_named_in_every_run_until_it_is_mended(tmp_path, index):
    whole = {name: written(tmp_path / name).read_bytes() for name in ("set.tar", "set.zip", "set.parquet")}
    for name, data in whole.items():
        (tmp_path / name).write_bytes(data[: len(data) // 2])
    first = index.add(tmp_path, "cld", archives=True)
    assert 6 < first.added < 12
    assert reasons(first) == {
        "set.tar": f"it is cut off or damaged; only its first {first.added} files are read",
        "set.zip": "it is cut off or is no zip file, as it lacks the directory at its end",
        "set.parquet": "it is cut off or damaged",
    }
    assert index.add().skipped == first.skipped
    for name, data in whole.items():
        (tmp_path / name).write_bytes(data)
    assert (index.add().skipped, len(index)) == ([], 54)


def test_shards_that_were_joined_by_cat_are_read_whole(tmp_path, index):
    parts = [pack(tmp_path / f"{n}.tar", {f"{n}.png": png(n), "same.png": png(9 + n)}) for n in range(2)]
    for name, packed in ("all.tar", bytes), ("all.tgz", gzip.compress):
        (tmp_path / name).write_bytes(b"".join(packed(each.read_bytes()) for each in parts))
        report = index.add(tmp_path / name, "cld")
        assert (report.added, list(reasons(report))) == (3, ["same.png"])
        assert storage.read_bytes(str(tmp_path / name / "same.png"), 10**6) == png(10)


def test_names_that_lead_out_and_links_are_refused(tmp_path, index):
    links = [tarfile.TarInfo(name) for name in ("soft.png", "hard.png")]
    for link, kind in zip(links, (tarfile.SYMTYPE, tarfile.LNKTYPE), strict=True):
        link.type, link.linkname = kind, str(tmp_path / "private.png")
    zip_link = zipfile.ZipInfo("soft.png")
    zip_link.external_attr = (stat.S_IFLNK | 0o777) << 16
    (tmp_path / "private.png").write_bytes(png(0))
    names = [
        "../up.png",
        "a/../../up2.png",
        "..\\up3.png",
        "/abs.png",
        "C:/drive.png",
        "./fine.png",
        "._fine.png",
    ]
    members = [(name, png(n)) for n, name in enumerate(names, 1)] + [("inner.zip", b"PK")]
    for name, more in ("a.tar", links), ("a.zip", [zip_link]):
        report = index.add(pack(tmp_path / "in" / name, members + [(each, b"") for each in more]), "cld")
        assert report.added == 1
        assert sorted(reason.split()[1] for reason in reasons(report).values()) == (
            ["container"] + ["is"] * len(more) + ["name"] * 5
        )
    assert [each.name for each in index.search(png(6)).copy_to(tmp_path / "out")] == ["fine.png"] * 2
    assert sorted(os.listdir(tmp_path)) == ["in", "out", "private.png", "test.index"]


@pytest.mark.parametrize("name", ["one.zip", "many.zip", "one.tar.gz", "many.parquet"])
def test_a_bomb_is_refused_before_it_is_unpacked(tmp_path, index, monkeypatch, name):
    monkeypatch.setattr(format, "_FREE_BYTES", 2**20)
    bombs = {
        f"kind0/{n}.png": bytes(2**23 if "one" in name else 2**19) for n in range(1 if "one" in name else 40)
    }
    members = {"kind0/fine.png": png(1)} | bombs
    if name == "many.parquet":
        pyarrow.parquet.write_table(pyarrow.table({"image": list(members.values())}), tmp_path / name)
    else:
        pack(tmp_path / name, members)
    report = index.add(tmp_path / name, "cld")
    assert sum("bomb" in reason for reason in reasons(report).values()) == 1
    assert len(report.skipped) < 20
    assert report.added == 1


def test_a_zip_member_that_is_damaged_or_cannot_be_unpacked_spoils_no_other(tmp_path, index):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("damaged.png", png(1))
        archive.writestr("fine.txt", b"caption to be damaged")
        archive.writestr("lzma.png", png(2), zipfile.ZIP_LZMA)
        archive.writestr("fine.png", png(3))
        archive.writestr("Kxxse.png", png(4))
    data = (tmp_path / "a.zip").read_bytes().replace(png(1)[100:120], bytes(20)).replace(b"to be", b"is so")
    (tmp_path / "a.zip").write_bytes(data.replace(b"Kxxse", "Käse".encode()))  # As macOS writes it.
    assert reasons(index.add(tmp_path / "a.zip", "cld")) == {
        "damaged.png": "it cannot be read: The container is damaged there",
        "lzma.png": "it is compressed by another method than deflate; unpack it",
    }
    assert list(fields(index)) == ["Käse.png", "fine.png"]


def test_exclusions_and_a_folder_inside_a_container(tmp_path, index):
    path = pack(tmp_path / "set.zip", PICTURES)
    assert index.add(path / "kind1", "cld").added == 6
    assert index.add(path, exclude="kind2") == lookalike.Report(added=6, unchanged=6)
    assert index.add(path, exclude="") == lookalike.Report(added=6, unchanged=12)
    with pytest.raises(lookalike.LookalikeError, match="There is no folder"):
        index.add(path / "kind9")


def test_a_container_spares_a_loose_copy_only_if_it_is_kept_and_never_moves(tmp_path, index):
    path = pack(tmp_path / "data/set.zip", {"a.png": png(1), "twin.png": png(1), "b.png": png(2)})
    loose, before = tmp_path / "data/loose.png", path.read_bytes()
    loose.write_bytes(png(2))
    index.add(tmp_path / "data", "cld", archives=True)
    groups = index.duplicates(move_to=tmp_path / "spare")
    assert (len(groups), groups.moves.moved, loose.exists()) == (2, [], True)
    chosen = {path / "twin.png": path / "a.png", loose: path / "b.png"}
    assert index.duplicates(move_to=tmp_path / "spare", choices=chosen).moves.moved == []
    moved = index.duplicates(keep=path, move_to=tmp_path / "spare").moves.moved
    assert [(each.path, each.kept) for each in moved] == [(str(loose), str(path / "b.png"))]
    index.undo()
    assert (loose.read_bytes(), path.read_bytes()) == (png(2), before)
    card = pack(tmp_path / "card.tar", {"old.png": png(1), "new.png": png(7)})
    assert [each.status for each in index.lookup(card)] == ["new", "copy"]


def test_a_members_path_keeps_its_stamp_in_another_process(tmp_path, index):
    index.add(pack(tmp_path / "set.tar", PICTURES), "cld")
    path = pickle.loads(pickle.dumps(index.browse()[0].path))
    assert (path, path.stamp) == (str(tmp_path / "set.tar/kind0/00.png"), storage.stat(str(path)).stamp)
    assert json.dumps(path) == json.dumps(str(tmp_path / "set.tar/kind0/00.png"))


def test_a_folder_of_a_container_is_listed_like_any_other(tmp_path):
    path = pack(tmp_path / "set.zip", {"a/b/c.txt": b"1", "a/d.txt": b"22", "e.txt": b""})
    shutil.unpack_archive(path, tmp_path / "set")
    for folder in ("", "/a", "/a/b"):
        packed, unpacked = (
            sorted((each.name, each.is_dir()) for each in storage.scan(f"{top}{folder}"))
            for top in (path, tmp_path / "set")
        )
        assert packed == unpacked
    with pytest.raises(OSError) as raised:
        storage.open_file(path / "a/none.txt")
    assert raised.value.errno == errno.ENOENT


def assert_reads_like(file, data, rng):
    for _ in range(300):
        start = rng.choice([file.tell(), rng.randrange(len(data) + 10)])
        length = rng.choice([1, 30, 5000, rng.randrange(len(data))])
        file.seek(start)
        assert file.read(length) == data[start : start + length]


def test_any_range_of_a_gzip_file_reads_as_the_gzip_module_gives_it(tmp_path, monkeypatch):
    monkeypatch.setattr(seekable_gzip, "_BLOCK", 4096)
    monkeypatch.setattr(seekable_gzip, "_PACKED", 700)
    rng = random.Random(1)
    streams = [
        rng.randbytes(9000) + bytes(30_000),
        b"",
        rng.randbytes(4096 * 3 - 39_000 % 4096),
        b"end" * 999,
    ]
    (path := tmp_path / "a.tar.gz").write_bytes(b"".join(map(gzip.compress, streams)))
    file = seekable_gzip.gunzipped(storage.storage_for(str(path)).source)
    assert_reads_like(file, gzip.decompress(path.read_bytes()), rng)


def test_reading_ahead_gives_the_same_bytes_in_few_requests():
    rng, requests = random.Random(2), []
    data, blocks = rng.randbytes(2**20 + 17), SharedBlocks()

    def fetch(start, length):
        requests.append(start)
        return data[start : start + length]

    def opened():
        return range_file(ReadAhead(lambda *span: blocks.read("a", fetch, *span), len(data)), len(data))

    for start in range(0, len(data), 10_000):
        (file := opened()).seek(start)
        assert file.read(10_000) == data[start : start + 10_000]
    assert len(requests) == 5
    assert_reads_like(opened(), data, rng)
