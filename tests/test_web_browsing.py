"""`Index.browse`, `image`, `values` and `thumbnail`."""

import io
import os
import random
import shutil

import numpy as np
import pillow_heif
import pydicom.data
import pytest
from helpers import save, scene
from PIL import Image
from serving import catalogue

from lookalike import Index, NoIndex, UnreadableImage, UsageError, read_image
from lookalike.catalogue import thumbnails
from lookalike.disk import digest_of

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def paths(index, tmp_path):
    return catalogue(index, tmp_path)


def pixels_of(jpeg):
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as picture:
        return np.asarray(picture).astype(int)


def kept(index):
    return [file for file in (index.folder / "derived" / "thumbnails").rglob("*") if file.is_file()]


def test_pages_cover_the_collection_once_in_path_order(index, paths):
    paths[6].unlink()
    found, offset = [], 0
    while offset is not None:
        page = index.browse(offset=offset, limit=5)
        found, offset = [*found, *page], page.next
    assert [hit.path for hit in found] == [str(path) for path in paths if path.exists()]
    assert found[2].metadata["caption"] == "amber shapes"


@pytest.mark.parametrize("order", ["path", "date"])
@pytest.mark.parametrize("seed", range(3))
def test_a_cursor_repeats_and_skips_nothing_while_files_come_and_go(
    index, tmp_path, order, seed, inline_indexing
):
    rng, dates = random.Random(seed), {}

    def arrive(count):
        for _ in range(count):
            path = tmp_path / f"images/{rng.choice('ab')}/{rng.random():.6f}.jpg"
            dates[path], exif = rng.choice(["", "2023:05:01", "2024:01:09", "2024:11:30"]), Image.Exif()
            exif.get_ifd(0x8769)[0x9003] = dates[path] and f"{dates[path]} 10:00:00"
            save(path, scene(rng.randrange(999), 16, 16), exif=exif)
        index.add(tmp_path / "images", "rgb", workers=1)

    def in_order(paths):
        return sorted(sorted(paths), key=dates.get, reverse=True) if order == "date" else sorted(paths)

    arrive(24)
    lasting, seen, after = {path for path in dates if path.parent.name == "a"}, [], None
    while page := index.browse(where="folder=a", order=order, after=after, limit=3):
        seen += [tmp_path / hit.path for hit in page]
        if not (after := page.after):
            break
        seen[-1].unlink()
        arrive(2)
    assert seen == in_order(set(seen)) and lasting <= set(seen)


def test_each_offered_value_counts_what_its_filter_gives(index, tmp_path):
    rng, rows = random.Random(0), ["file,date,keywords,kind,caption"]
    for number in range(30):
        name = f"{rng.choice(['p', 'q'])}/{rng.choice(['SE1', 'SE2', 'SE1/deep', '.'])}/{number}.png"
        save(tmp_path / "images" / name, scene(number, 16, 16))
        date = rng.choice(["2023-01-05", "2023-02-06 10:00", "2024-02-01", ""])
        keywords = "; ".join(rng.sample(["Heron", "lake", "dawn"], 2))
        rows.append(
            f"{os.path.normpath(name)},{date},{keywords},{rng.choice('xy')},{rng.choice(['amber', 'jade'])}"
        )
    (tmp_path / "table.csv").write_text("\n".join(rows))
    index.add(tmp_path / "images", "rgb", metadata=tmp_path / "table.csv", workers=1)
    for field in ("folder", "date", "keywords", "kind"):
        offered = index.values(field, where=["kind=x"], text="jade", as_filters=True)
        others = [] if field == "kind" else ["kind=x"]
        given = {
            value: len(index.search(text="jade", k=99, where=[*others, f"{field}={value}"]))
            for value in offered
        }
        assert offered == given and len(offered) > 1 and min(offered.values()) > 0
    assert set(index.values("keywords", as_filters=True)) == {"Heron", "lake", "dawn"}
    assert set(index.values("date", as_filters=True)) == {"2023", "2023-01", "2023-02", "2024", "2024-02"}
    assert list(index.values("kind", where="kind=x")) == ["x"]


def test_a_hits_content_follows_its_picture_and_tells_nothing_of_its_bytes(index, paths, tmp_path):
    hit = index.browse()[0]
    paths[0].rename(renamed := paths[0].with_name("renamed.png"))
    save(paths[0], scene(999))
    index.add(workers=1)
    assert index.image(index.locate(hit.content, hit.id)).path == str(renamed)
    with Index(tmp_path / "other") as other:
        other.add(tmp_path / "images", "rgb", workers=1)
        assert other.browse(paths=renamed)[0].content != hit.content
        assert other.locate(hit.content, hit.id) is None


def test_an_open_index_notices_that_it_was_made_anew(index, paths):
    assert len(index.search(paths[0], k=99)) == 18
    shutil.rmtree(index.folder)
    with Index(index.folder) as rebuilt:
        rebuilt.add(paths[0].parent, "classic", workers=1)
        assert len(index.search(paths[0], k=99)) == len(rebuilt) == 6
    shutil.rmtree(index.folder)
    with pytest.raises(NoIndex):
        index.browse()


def test_a_table_can_be_removed(index, paths, tmp_path):
    assert index.info()["tables"] == [str(tmp_path / "table.csv")]
    assert index.remove(tmp_path / "table.csv") == 0
    info = index.info()
    assert (info["images"], info["tables"], info["text"], "caption" in info["fields"]) == (
        18,
        [],
        False,
        False,
    )
    index.close()
    assert b"jade" not in b"".join(file.read_bytes() for file in index.folder.glob("catalogue*"))


def test_filters_and_ids_choose_the_files(index, paths):
    page = index.browse(where=["folder=kind1", "instance>5"], limit=3)
    assert ([hit.path for hit in page], page.total) == ([str(paths[n]) for n in (6, 7, 9)], 4)
    ids = [hit.id for hit in page][::-1]
    assert [hit.id for hit in index.browse(ids=[*ids, 10**9])] == ids


def test_a_case_is_ordered_by_instance_number(index, paths):
    ids = [hit.id for hit in index.browse()]
    assert index.image(ids[4]).sequences == {"case": [ids[5], ids[4], ids[3]]}  # instances 2, 7, 12
    with pytest.raises(UsageError, match="No indexed image"):
        index.image(10**30)


def test_values_are_counted_commonest_first(index, paths):
    assert list(index.values("caption", containing="SHAPES").items()) == [
        ("jade shapes", 6),
        ("slate shapes", 6),
        ("amber shapes", 4),
    ]
    assert len(index.values("folder", limit=2)) == 2


def test_the_edition_changes_only_with_the_index(index, paths):
    before = index.browse().edition
    index.search(paths[0])
    index.add(workers=1)
    assert index.browse().edition == before
    index.remove(paths[0])
    assert index.browse().edition != before


def test_thumbnails_are_upright_and_reduced(index, tmp_path):
    exif, stored = Image.Exif(), scene(1, 2400, 1200)
    exif[0x0112] = 6
    save(tmp_path / "images" / "turned.jpg", stored, exif=exif)
    index.add(tmp_path / "images", "cedd", workers=1)
    [hit] = index.browse()
    expected = np.asarray(Image.fromarray(np.rot90(stored, -1)).resize((200, 400)))
    assert np.abs(pixels_of(index.thumbnail(hit.id)) - expected).mean() < 4
    assert pixels_of(index.thumbnail(hit.id, large=True)).shape == (2000, 1000, 3)


def test_formats_that_browsers_cannot_show_get_thumbnails(index, tmp_path):
    (folder := tmp_path / "images").mkdir()
    shutil.copy(pydicom.data.get_testdata_file("CT_small.dcm", download=False), folder)
    pillow_heif.from_pillow(Image.fromarray(scene(1, 300, 200))).save(folder / "photo.heic")
    index.add(folder, "cedd", workers=1)
    assert len(index) == 2
    for hit in index.browse():
        assert np.abs(pixels_of(index.thumbnail(hit.id)) - read_image(hit.path)).mean() < 4


def test_a_kept_thumbnail_is_private_mended_and_forgotten(index, paths):
    id = index.browse()[0].id
    first = index.thumbnail(id)
    [file] = kept(index)
    if os.name == "posix":
        assert [each.stat().st_mode & 0o077 for each in (file, *file.parents[:2])] == [0, 0, 0]
    whole = file.read_bytes()
    for damaged in (b"", whole[:-20], whole[:700] + b"\0\1\2" + whole[703:]):
        file.write_bytes(damaged)
        assert (index.thumbnail(id), file.read_bytes()) == (first, whole)
    thumbnails.forget(index.folder, [digest_of(paths[0].read_bytes())])
    assert not kept(index)


def test_an_offline_file_keeps_its_thumbnail(index, paths, tmp_path):
    seen, unseen = index.browse(limit=2)
    small = index.thumbnail(seen.id)
    shutil.rmtree(tmp_path / "images")
    assert index.thumbnail(seen.id) == index.thumbnail(seen.id, large=True) == small
    assert index.image(seen.id).offline and index.browse()[0].offline
    with pytest.raises(UnreadableImage, match="offline"):
        index.thumbnail(unseen.id)


def test_other_bytes_than_were_indexed_are_never_shown(index, paths):
    id = index.browse()[0].id
    save(paths[0], np.zeros((9, 9, 3), np.uint8))
    for large in (False, True):
        with pytest.raises(UnreadableImage, match="changed"):
            index.thumbnail(id, large=large)
    index.add(workers=1)
    assert pixels_of(index.thumbnail(id)).shape == (9, 9, 3)
