"""Every page and frame is searchable, and a hit says which matched."""

import sqlite3
from contextlib import closing

import numpy as np
import pydicom
import pytest
from helpers import labelled_folder, run, run_json, save, save_frames, scene
from PIL import Image
from scipy.spatial.distance import cdist
from serving import serving

import lookalike
from lookalike import Frame
from lookalike.indexing.pool import LocalPool

pytestmark = pytest.mark.usefixtures("inline_indexing")

PAGES = [scene(900 + number) for number in range(7)]


def write_dicom(path, frames):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.MultiFrameTrueColorSecondaryCaptureImageStorage
    dataset.set_pixel_data(np.array(frames), "RGB", 8)
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.fixture
def images(tmp_path):
    labelled_folder(tmp_path / "images")
    return tmp_path / "images"


@pytest.fixture
def book(index, images):
    path = save_frames(images / "book.tif", PAGES)
    index.add(images, ["classic", "cedd"])
    return path


@pytest.mark.parametrize("ending", ["tif", "gif", "png", "webp", "dcm"])
def test_each_frame_finds_its_file_once_and_the_hit_says_which(index, images, ending):
    path = (write_dicom if ending == "dcm" else save_frames)(images / f"many.{ending}", PAGES)
    assert index.add(images, "classic").added == len(index) == 19
    for number, pixels in enumerate(PAGES):
        hits = index.search(pixels, k=100)
        assert (hits[0].path, hits[0].frame, hits[0].metadata["frames"]) == (str(path), number, 7)
        assert len({hit.path for hit in hits}) == len(hits) == 19
        assert not any("frame" in hit.as_dict() or "frames" in hit.metadata for hit in hits[1:])


@pytest.mark.parametrize("seed", range(3))
def test_a_file_ranks_by_its_best_frame(index, tmp_path, seed):
    rng = np.random.default_rng(seed)
    files = {}
    for number in range(12):
        frames = [scene(int(each)) for each in rng.integers(0, 10**6, rng.choice([1, 1, 3, 40]))]
        files[str(save_frames(tmp_path / f"images/{number}.tif", frames))] = frames
    index.add(tmp_path / "images", "layout")
    query, expected = scene(1), []
    for path, frames in files.items():
        vectors = [lookalike.describe(frame, "layout") for frame in frames]
        distances = cdist([lookalike.describe(query, "layout")], vectors, "cityblock")[0]
        expected.append((distances.min(), path, int(distances.argmin()) if len(frames) > 1 else None))
    for k in (3, 12):
        found = [
            (pytest.approx(hit.distance, rel=1e-4), hit.path, hit.frame) for hit in index.search(query, k)
        ]
        assert found == sorted(expected)[:k]


def test_repeated_frames_are_described_once_and_keep_their_numbers(index, tmp_path, decodes):
    save_frames(tmp_path / "images/held.tif", [PAGES[0]] * 3 + [PAGES[1]] * 4 + [PAGES[2]])
    index.add(tmp_path / "images", "spy")
    assert decodes() == 3
    assert [index.search(page)[0].frame for page in PAGES[:3]] == [0, 3, 7]
    assert index.search(Frame(tmp_path / "images/held.tif", 5))[0].frame == 3


def test_a_method_added_later_reaches_every_frame(index, book, decodes):
    index.add(method="spy")
    assert decodes() == 18 + 7
    assert [index.search(page, method="spy")[0].frame for page in PAGES] == list(range(7))
    assert [each["lacking"] for each in index.info()["methods"]] == [0, 0, 0]


def test_a_network_describes_frames_in_batches_as_it_does_alone(index, tmp_path, tiny_models):
    pages = [scene(seed) for seed in range(19)]
    save_frames(tmp_path / "images/book.tif", pages)
    index.add(tmp_path / "images", "dino + dino-patches")
    alone = [index.describe(page, "dino + dino-patches") for page in pages]
    assert np.array_equal(index.vectors(frames=True), alone)


def test_a_hit_or_a_frame_is_an_example_and_a_file_is_its_cover(index, book):
    hit = index.search(PAGES[4])[0]
    expected = [(each.path, each.frame) for each in index.search(PAGES[4])]
    for example in (hit, Frame(book, 4), Frame(hit.id, 4), Frame(book.read_bytes(), 4)):
        assert [(each.path, each.frame) for each in index.search(example)] == expected
    assert index.search(book)[0].frame == 0
    assert str(book) not in [each.path for each in index.search(PAGES[4], unlike=book, k=100)]
    for number in (7, -1):
        with pytest.raises(lookalike.LookalikeError, match=r"(?i)frame"):
            index.search(Frame(book, number))


def test_filters_and_words_apply_to_every_frame(index, book, images, tmp_path):
    (tmp_path / "table.csv").write_text("file,caption\nbook.tif,a heron\nkind0/00.png,a swan\n")
    index.add(images, metadata=tmp_path / "table.csv")
    assert [hit.frame for hit in index.search(PAGES[5], where="format=TIFF")] == [5]
    assert str(book) not in [hit.path for hit in index.search(PAGES[5], where="format=PNG")]
    plain, worded = (index.search(PAGES[5], text=text, method="cedd")[0] for text in (None, "heron"))
    assert (worded.frame, worded.score) == (5, pytest.approx(plain.score + 0.5))
    assert [(hit.path, hit.frame) for hit in index.search(text="heron")] == [(str(book), 0)]


def test_keypoints_find_a_detail_on_a_page_of_another_size(index, tmp_path):
    rng = np.random.default_rng(0)
    pages = [
        np.asarray(Image.fromarray(rng.integers(0, 256, (h // 8, w // 8, 3), np.uint8)).resize((w, h)))
        for w, h in ((320, 240), (400, 480))
    ]
    save_frames(tmp_path / "images/book.tif", pages)
    index.add(tmp_path / "images", "rgb-correlation")
    (hit,) = index.search(pages[1][20:460, 10:390], method="rgb-correlation > keypoints")
    assert (hit.frame, hit.region) == (1, pytest.approx((10, 20, 380, 440), abs=6))


def test_evaluation_and_clusters_count_a_file_once(index, book, tmp_path):
    assert index.evaluate("classic", write_trec=tmp_path)["classic"]["images"] == 19
    assert (tmp_path / "1-classic.run").read_text().count("Q0 book.tif") == 18
    assert sum(cluster.size for cluster in index.cluster(3)) == 19


def test_a_removed_file_leaves_no_vector_or_thumbnail_of_any_frame(index, book):
    hit = index.search(PAGES[3])[0]
    assert np.abs(lookalike.read_image(index.thumbnail(hit.id, frame=3)).astype(int) - PAGES[3]).mean() < 6
    index.remove(book)
    assert len(index.search(PAGES[3], k=100)) == 18
    assert not [file for file in index.folder.glob("derived/thumbnails/**/*") if file.is_file()]
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM vectors_1").fetchone() == (18,)
    index.add(book.parent)
    assert index.search(PAGES[3])[0].frame == 3


def test_a_damaged_page_costs_only_itself(index, tmp_path, caplog):
    path = save_frames(tmp_path / "images/book.gif", PAGES)
    path.write_bytes(path.read_bytes()[:-300])
    assert index.add(path.parent, "cld").added == 1
    assert index.search(PAGES[4])[0].frame == 4
    assert f"Part of {path}" in caplog.text


def test_a_long_file_is_no_hang_while_its_frames_keep_coming(index, tmp_path, decodes, monkeypatch):
    monkeypatch.setattr("lookalike.indexing.job.LocalPool", LocalPool)
    monkeypatch.setattr("lookalike.indexing.pool.PATIENCE", 3.0)
    save_frames(tmp_path / "images/book.tif", PAGES)
    report = index.add(tmp_path / "images", "spy(pause=0.6)")
    assert (report.added, report.skipped, decodes()) == (1, [], 7)


def as_format_1_left_it(index):
    """Only covers, with no numbers, as the migration finds them."""
    index.close()
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database, database:
        for (table,) in database.execute("SELECT id FROM descriptors").fetchall():
            database.execute(f"DELETE FROM vectors_{table} WHERE frame NOT IN (SELECT id FROM contents)")
        database.execute("DELETE FROM slices WHERE frame NOT IN (SELECT id FROM contents)")
        database.execute("DELETE FROM frames WHERE id != content")
        database.execute("UPDATE frames SET number = NULL")
        database.execute("UPDATE contents SET reader = 1, metadata = json_remove(metadata, '$.frames')")
        database.execute("UPDATE revision SET token = random(), frames = random()")
    index.check()


def test_an_older_index_gets_the_frames_that_it_lacks_and_keeps_its_vectors(index, images, decodes):
    index.add(images, ["classic", "spy"])
    path = write_dicom(images / "loop.dcm", PAGES)
    index.add()  # Last, so that taking its frames away leaves no gap in the ids.
    as_format_1_left_it(index)
    ids = [hit.id for hit in index.browse()]
    assert (index.search(PAGES[3])[0].path, index.search(PAGES[3])[0].frame) == (str(path), None)
    decodes()
    assert index.add().unchanged == 19
    assert decodes() == 6
    for method in ("classic", "spy"):
        assert [index.search(page, method=method)[0].frame for page in PAGES] == list(range(7))
    assert index.vectors().ids.tolist() == ids


def test_a_picture_that_older_decoders_misread_is_described_again(index, images, decodes):
    index.add(images, ["cld", "spy"])
    right = index.vectors("spy").array
    as_format_1_left_it(index)
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database, database:
        for table in (1, 2):
            database.execute(f"UPDATE vectors_{table} SET data = zeroblob(length(data)) WHERE frame = 5")
    index.check()
    assert not np.array_equal(index.vectors("spy").array, right)
    decodes()
    index.add()
    assert decodes() == 1
    assert np.array_equal(index.vectors("spy").array, right)
    assert index.search(vector=np.zeros(3), method="spy")[0].distance > 1


def test_the_command_and_its_sheet_show_the_frame(index, book, tmp_path):
    query, where = save(tmp_path / "query.png", PAGES[5]), ("--index", index.folder)
    assert run_json("search", query, *where)[0]["frame"] == 5
    done = run("search", book, "--frame", 5, "-k", 1, "--sheet", tmp_path / "sheet.png", *where)
    assert f"{book}  (frame 5)" in done.stdout
    sheet = lookalike.read_image(tmp_path / "sheet.png")
    for top in (50, 360):  # The query, then the hit.
        drawn = sheet[top + 45 : top + 175, 20:228].mean(axis=(0, 1))
        assert np.argmin([np.abs(page.mean(axis=(0, 1)) - drawn).sum() for page in PAGES]) == 5


def test_http_gives_and_takes_frames(index, book):
    id = index.search(book)[0].id
    with serving(index) as client:
        hit = client.get("/api/search", params={"image": f"{id}:6"}).json()["hits"][0]
        assert (hit["id"], hit["frame"]) == (id, 6)
        assert ",6," in client.get("/api/search", params={"image": f"{id}:6", "format": "csv"}).text
        picture = client.get(f"/api/images/{id}/thumbnail", params={"frame": 6}).content
        assert np.abs(lookalike.read_image(picture).astype(int) - PAGES[6]).mean() < 6
        assert client.get(f"/api/images/{id}/thumbnail", params={"frame": 7}).status_code == 404
