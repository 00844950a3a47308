"""Words in pictures, on drawn text whose place is known."""

import shutil

import numpy as np
import pytest
from helpers import SHARED, lettered, run, run_json, save, save_frames, scene
from scans import ct, write_volume
from videos import write as write_video

import lookalike
from lookalike.indexing import ocr
from lookalike.networks.ocr import models


def words_of(pixels):
    return [word for line in ocr.read_pages(pixels, ())[0] for word in line]


def assert_around(region, box):
    """The region holds the ink's box, with a margin of less than the type's height."""
    (x, y, width, height), (left, top, right, bottom) = region, box
    margins = np.array([left - x, top - y, x + width - right, y + height - bottom])
    size = min(right - left, bottom - top)
    assert (margins > -0.3 * size).all() and (margins < 1.2 * size).all(), (region, box)


@pytest.fixture
def reads(monkeypatch, inline_indexing):
    """The shape of each picture that is read."""
    shapes, read_lines = [], ocr.read_lines
    monkeypatch.setattr(
        ocr, "read_lines", lambda pixels, *more: shapes.append(pixels.shape) or read_lines(pixels, *more)
    )
    return shapes


def found(index, text):
    return sorted(hit.path.rpartition("/")[2] for hit in index.search(text=text))


@pytest.mark.parametrize("turns", range(4))
def test_words_are_read_and_placed_whichever_way_the_page_lies(turns):
    pixels, boxes = lettered("Harbour office closed", "Tickets from Zürich 4821")
    words = {word: region for word, *region in words_of(np.rot90(pixels, turns))}
    assert words.keys() == boxes.keys()
    for word, (left, top, right, bottom) in boxes.items():
        ink = np.zeros(pixels.shape[:2], bool)
        ink[top:bottom, left:right] = True
        rows, columns = np.rot90(ink, turns).nonzero()
        assert_around(words[word], (columns.min(), rows.min(), columns.max(), rows.max()))


@pytest.mark.parametrize("size", [(1920, 1080), (400, 4500), (5000, 60)])
def test_small_type_is_read_in_a_large_or_long_picture(size):
    pixels, boxes = lettered("quarterly invoice", points=12, size=size, at=(size[0] - 150, size[1] - 40))
    words = {word: region for word, *region in words_of(pixels)}
    assert words.keys() == boxes.keys()
    assert_around(words["invoice"], boxes["invoice"])


def test_a_picture_without_text_has_no_words():
    rng = np.random.default_rng(0)
    noise = [rng.integers(0, 256, (*shape, 3), np.uint8) for shape in ((1, 1), (3, 500), (90, 90))]
    leaves = [lookalike.read_image(path) for path in sorted(SHARED.glob("data/corel1k/flowers/*"))[:4]]
    assert [words_of(each) for each in (*noise, scene(1), *leaves)] == [[]] * (4 + len(leaves))


def test_each_content_is_read_once_and_later_runs_keep_up(index, tmp_path, reads):
    folder = tmp_path / "images"
    first = save(folder / "a.png", lettered("NO PARKING")[0])
    save(folder / "plain.png", scene(1))
    index.add(folder, "cld")
    assert (index.info()["ocr"], reads) == (None, [])
    index.add(ocr=True)
    assert found(index, "parking") == found(index, "no parking") == ["a.png"]
    assert index.search(text="parking")[0].matched == "parking in the picture"
    assert index.search(text="no parking")[0].region
    shutil.copy(first, folder / "copy.png")
    first.rename(folder / "moved.png")
    index.add()
    assert (found(index, "parking"), len(reads)) == (["copy.png", "moved.png"], 2)
    save(folder / "moved.png", lettered("Ferry times")[0])
    next(index.watch())
    assert (found(index, "parking"), found(index, "ferries")) == (["copy.png"], ["moved.png"])
    assert (index.info()["ocr"], len(reads)) == ({"lacking": 0}, 3)


def test_a_hit_shows_the_page_and_line_with_most_of_the_words(index, tmp_path, reads):
    pages = [lettered("Annual report"), lettered("Renal diet"), lettered("A cyst", "The renal cyst grew")]
    path = save_frames(tmp_path / "images/report.tif", [pixels for pixels, _ in pages])
    index.add(path.parent, "cld", ocr=True)
    [hit], boxes = index.search(text="kidney cysts"), pages[2][1]
    assert hit.frame == 2 and [each["frame"] for each in hit.words] == [2, 2]
    assert_around(hit.words[0]["region"], boxes["renal"])
    assert_around(hit.region, (*boxes["renal"][:2], *boxes["cyst"][2:]))
    [hit] = index.search(pages[0][0], text="diet")
    assert (hit.frame, hit.region, hit.words[0]["frame"]) == (0, None, 1)


def test_scans_and_videos_are_never_read(index, tmp_path, reads):
    pixels, folder = lettered("Jane Patient", size=(256, 96))[0], tmp_path / "images"
    save(folder / "shot.png", pixels)
    (folder / "named as a photo.png").write_bytes(ct(pixels[..., 0].astype(np.int16)))
    write_volume(folder / "volume.nii", np.stack([pixels[..., 0].astype(np.int16) + n for n in range(3)]))
    write_video(folder / "clip.mp4", [pixels] * 3)
    assert index.add(folder, "cld", ocr=True).added == 4
    assert (found(index, "jane"), len(reads), index.info()["ocr"]) == (["shot.png"], 1, {"lacking": 0})


@pytest.mark.parametrize("how", ["delete", "remove", "turn off"])
def test_the_words_are_erased(index, tmp_path, reads, how):
    pixels = lettered("zebrafish")[0]
    save(tmp_path / "images/other.png", lettered("Ferry")[0])
    index.add(tmp_path / "images", "cld", ocr=True)
    if how == "remove":
        index.add(save(tmp_path / "more/a.png", pixels).parent)
    else:
        index.put("a.png", pixels)
        assert (index.info()["ocr"], len(reads)) == ({"lacking": 1}, 1)
        index.add()

    def is_on_disk():
        files = (file for file in index.folder.rglob("*") if file.is_file())
        return any(b"zebrafish" in file.read_bytes() for file in files)

    assert found(index, "zebrafish") == ["a.png"] and is_on_disk()
    if how == "turn off":
        index.remove(method="ocr")
        index.add()
        assert (index.info()["ocr"], index.info()["text"]) == (None, False)
    else:
        index.delete("a.png") if how == "delete" else index.remove(tmp_path / "more")
        assert found(index, "zebrafish ferry") == ["other.png"]
    assert not is_on_disk()


def test_without_the_extra_it_is_refused_or_left_for_later(index, tmp_path, reads, monkeypatch, caplog):
    folder = save(tmp_path / "images/a.png", lettered("Ferry")[0]).parent
    with monkeypatch.context() as patch:
        patch.setattr(models, "find_spec", lambda _: None)
        with pytest.raises(lookalike.ModelUnavailable, match="ocr extra"):
            index.add(folder, "cld", ocr=True)
        assert not index.folder.exists()
    index.add(method="cld", ocr=True)
    with monkeypatch.context() as patch:
        patch.setattr(models, "find_spec", lambda _: None)
        assert index.add(folder).added == 1
    assert "ocr extra" in caplog.text and index.info()["ocr"] == {"lacking": 1}
    index.add()
    assert found(index, "ferry") == ["a.png"]


def test_the_command_reads_in_workers_and_prints_the_place(tmp_path):
    pixels, boxes = lettered("Harbour office")
    run("index", save(tmp_path / "images/a.png", pixels).parent, "--method", "cld", "--ocr", "--workers", 1)
    [hit] = run_json("search", "--text", "office")
    assert_around(hit["region"], boxes["office"])
    assert hit["words"] == [{"word": "office", "field": "the picture", "region": hit["region"]}]
