"""`identify`, on drawn pictures that are pasted into photos at known corners."""

import json

import cv2
import numpy as np
import pytest
from helpers import save, save_frames, scene
from PIL import Image
from serving import serving
from test_web_public import PUBLIC
from typer.testing import CliRunner

import lookalike
from lookalike.catalogue import inverted
from lookalike.cli.app import app
from lookalike.identify import preparing
from lookalike.identify.references import Reference
from lookalike.matching import sift
from lookalike.matching.homography import is_plausible

pytestmark = pytest.mark.usefixtures("inline_indexing")

LEFT = [(60, 80), (300, 50), (310, 300), (50, 250)]
SMALL_AND_TURNED = [(560, 200), (570, 340), (460, 350), (455, 205)]


def painting(seed, size=(320, 240)):
    random, pixels = np.random.default_rng(seed), np.full((*size[::-1], 3), 128, np.uint8)
    for reach in np.geomspace(60, 5, 150):
        corners = random.uniform(0, size) + random.normal(0, reach, (3, 2))
        cv2.fillPoly(pixels, [corners.astype(np.int32)], random.integers(256, size=3).tolist(), cv2.LINE_AA)
    return pixels


def framed(seed):
    pixels = painting(900)
    pixels[40:-40, 50:-50] = painting(seed, (220, 160))
    return pixels


def photo_of(*placed):
    photo = cv2.GaussianBlur(painting(999, (640, 480)), (0, 0), 2)
    for pixels, corners in placed:
        own = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * pixels.shape[1::-1]
        matrix = cv2.getPerspectiveTransform(np.float32(own - 0.5), np.float32(corners) - 0.5)
        cv2.warpPerspective(
            cv2.blur(pixels, (2, 2)), matrix, (640, 480), photo, borderMode=cv2.BORDER_TRANSPARENT
        )
    return photo


def names(index, photo):
    (found,) = index.identify(photo)
    return sorted(each.hit.key or each.path.rpartition("/")[2] for each in found.matches)


def indexed(folder, seeds):
    for seed in seeds:
        save(folder / f"pictures/{seed}.png", painting(seed))
    index = lookalike.Index(folder / "index")
    index.add(folder / "pictures", "cld")
    return index


@pytest.fixture
def gallery(tmp_path):
    with indexed(tmp_path, range(4)) as index:
        yield index


def test_each_picture_is_outlined_where_it_was_pasted(gallery):
    (found,) = gallery.identify(photo_of((painting(1), LEFT), (painting(2), SMALL_AND_TURNED)))
    outlines = {each.path[-5:]: each.outline for each in found.matches}
    assert outlines.keys() == {"1.png", "2.png"}
    np.testing.assert_allclose(outlines["1.png"], LEFT, atol=3)
    np.testing.assert_allclose(outlines["2.png"], SMALL_AND_TURNED, atol=5)


def test_it_holds_under_glare_noise_other_colours_and_cover(gallery):
    y, x = np.mgrid[:240, :320]
    spoilt = painting(3) * [0.9, 0.6, 0.5] + 200 * np.exp(-((x - 80) ** 2 + (y - 60) ** 2) / 3000)[..., None]
    spoilt[130:, 170:] = painting(77)[130:, 170:]
    photo = photo_of((spoilt.clip(0, 255).astype(np.uint8), LEFT)) + np.random.default_rng(0).normal(
        0, 10, (480, 640, 3)
    )
    assert names(gallery, photo.clip(0, 255).astype(np.uint8)) == ["3.png"]


def test_unknown_blank_and_tiny_photos_show_nothing(gallery):
    photos = [
        photo_of((painting(50), LEFT)),
        *(np.zeros(shape, np.uint8) for shape in [(90, 90), (1, 1), (2, 900)]),
    ]
    assert [each.matches for each in gallery.identify(photos)] == [[]] * 4


def test_a_shared_frame_is_no_match_and_the_better_sister_wins(gallery):
    sister = framed(10)
    sister[60:130, 70:170] = painting(11)[:70, :100]
    gallery.put_many(
        [("work", framed(10), None), ("sister", sister, None), ("blank", np.zeros((9, 9), np.uint8), None)]
    )
    assert names(gallery, photo_of((framed(12), LEFT))) == []
    assert names(gallery, photo_of((framed(10), LEFT))) == ["work"]
    assert names(gallery, photo_of((sister, LEFT))) == ["sister"]


def test_a_picture_in_front_of_another_is_named_too_but_a_crop_is_not(gallery):
    gallery.put("crop", painting(1)[:150, :200])
    whole = [(20, 20), (620, 20), (620, 460), (20, 460)]
    assert len(names(gallery, photo_of((painting(1), whole)))) == 1
    gallery.delete("crop")
    assert names(gallery, photo_of((painting(1), whole), (painting(2), SMALL_AND_TURNED))) == [
        "1.png",
        "2.png",
    ]


def test_a_chance_fit_to_a_corner_of_the_true_picture_is_no_match(index):
    """Pictures of one kind have the same few grounds, so that a corner of one often continues another."""
    pictures = {str(seed): scene(seed, kind=seed // 100) for seed in (2, 100, 103, 112, 115, 206, 211, 219)}
    index.add(method="hsv")
    index.put_many(pictures.items())
    found = index.identify(list(pictures.values()))
    assert [[match.hit.key for match in each.matches] for each in found] == [[key] for key in pictures]


def test_outlines_are_in_the_upright_photos_own_pixels(gallery, tmp_path):
    large = Image.fromarray(photo_of((painting(1), LEFT))).resize((1920, 1440))
    exif = large.getexif()
    exif[0x0112] = 6
    large.rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif)
    (found,) = gallery.identify(tmp_path / "phone.jpg")
    assert (found.width, found.height) == (1920, 1440)
    np.testing.assert_allclose(found.matches[0].outline, 3 * np.array(LEFT), atol=9)


def test_a_page_is_named_by_its_frame(gallery, tmp_path):
    save_frames(tmp_path / "pictures/pages.tif", [painting(20), painting(21)])
    gallery.add()
    assert [each.hit.frame for each in gallery.identify(photo_of((painting(21), LEFT)))[0].matches] == [1]


def test_it_follows_the_index_and_describes_each_picture_once(gallery, tmp_path, monkeypatch):
    described, describe = [], Reference.of
    monkeypatch.setattr(Reference, "of", lambda pixels: described.append(1) or describe(pixels))
    photo = photo_of((painting(1), LEFT), (painting(7), SMALL_AND_TURNED))
    assert names(gallery, photo) == ["1.png"]
    gallery.put("new", painting(7))
    assert names(gallery, photo) == ["1.png", "new"]
    save(tmp_path / "pictures/1.png", painting(8))
    assert names(gallery, photo) == ["new"]
    (segment,) = inverted.paths(gallery.folder)
    gallery.close()
    segment.write_bytes(segment.read_bytes()[:-5])
    assert names(gallery, photo) == ["new"]
    assert len(described) == 5


def test_a_stopped_preparation_keeps_its_work(gallery, monkeypatch):
    def stop(step, done, total):
        if done == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(preparing, "_SEGMENT", 2)
    with pytest.raises(KeyboardInterrupt):
        gallery.identify([], progress=stop)
    totals = set()
    gallery.identify([], progress=lambda step, done, total: step == "Preparing" and totals.add(total))
    assert totals == {2}
    assert names(gallery, photo_of((painting(0), LEFT), (painting(3), SMALL_AND_TURNED))) == [
        "0.png",
        "3.png",
    ]


def test_a_small_last_segment_does_not_keep_the_others_from_merging(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_SEGMENT", 3)
    monkeypatch.setattr(preparing, "_GROWTH", 2)
    with indexed(tmp_path, range(7)) as index:
        index.identify([])
        assert len(inverted.paths(index.folder)) == 1
        index.put("one more", painting(7))
        assert names(index, photo_of((painting(6), LEFT), (painting(7), SMALL_AND_TURNED))) == [
            "6.png",
            "one more",
        ]
        assert len(inverted.paths(index.folder)) == 2


def test_an_unreadable_picture_is_noted_and_tried_again(gallery, tmp_path):
    (tmp_path / "pictures/1.png").rename(tmp_path / "away.png")
    assert "1 of the indexed pictures" in gallery.identify([]).notes[0]
    (tmp_path / "away.png").rename(tmp_path / "pictures/1.png")
    assert names(gallery, photo_of((painting(1), LEFT))) == ["1.png"]


@pytest.mark.parametrize("meanwhile", [False, True])
def test_a_deletion_leaves_no_feature(gallery, meanwhile):
    def is_kept():
        files = [file for file in (gallery.folder / "derived").rglob("*") if file.is_file()]
        return any(code in file.read_bytes() for file in files)

    code = Reference.of(painting(7)).packed["code"][0].tobytes()
    gallery.put("secret", painting(7))
    gallery.identify(
        [], progress=lambda step, done, total: meanwhile and done == 5 and gallery.delete("secret")
    )
    assert is_kept() != meanwhile
    gallery.delete("secret")
    assert not is_kept()


def test_the_command_prints_json_and_draws_a_sheet(gallery, tmp_path):
    save(tmp_path / "visit/a.png", photo_of((painting(1), LEFT)))
    save(tmp_path / "visit/b.png", photo_of())
    arguments = ["identify", str(tmp_path / "visit"), "--index", str(gallery.folder)]
    result = CliRunner().invoke(app, [*arguments, "--json", "--sheet", str(tmp_path / "sheet.png")])
    one, other = json.loads(result.stdout)
    assert (one["path"], other["matches"]) == (str(tmp_path / "visit/a.png"), [])
    assert one["matches"][0]["path"] == str(tmp_path / "pictures/1.png")
    assert (np.array(Image.open(tmp_path / "sheet.png")) == (0xE8, 0x59, 0x0C)).all(axis=2).sum() > 500
    assert CliRunner().invoke(app, arguments).stdout.split()[-1] == "none"


def test_a_public_server_answers_without_an_absolute_path(gallery, tmp_path):
    photo = cv2.imencode(".png", photo_of((painting(1), LEFT))[..., ::-1])[1].tobytes()
    with serving(gallery, **PUBLIC) as client:
        upload = client.post("/api/uploads", content=photo).json()["id"]
        replies = [
            client.post("/api/identify", content=photo),
            client.post("/api/identify", files={"image": photo}),
            client.get("/api/identify", params={"image": upload}),
        ]
        refused = [client.post("/api/identify", content=body) for body in (b"", b"no picture")]
    for reply in replies:
        assert [each["path"] for each in reply.json()["matches"]] == ["pictures/1.png"]
        assert str(tmp_path) not in reply.text
    assert [reply.status_code for reply in refused] == [400, 400]


def test_a_blob_is_found_at_its_place_and_size():
    y, x = np.mgrid[:120, :160] + 0.5
    blob = 200 * np.exp(-((x - 70.3) ** 2 + (y - 50.8) ** 2) / (2 * 6.0**2))
    found = sift.keypoints(blob.round().astype(np.uint8), 1)
    assert abs(found.points[0] - (70.3 + 50.8j)) < 0.3
    assert 5 < abs(found.axes[0]) < 6.5
    assert not found.is_dark[0]


def test_no_camera_sees_a_picture_mirrored_flattened_or_behind_it():
    assert is_plausible(np.array([[1, 0.2, 0], [0, 0.7, 0], [0.3, 0, 1]]), (1, 1))
    for rows in (np.diag([-1, 1, 1]), np.diag([1, 0.1, 1]), [[1, 0, 0], [0, 1, 0], [-2, 0, 1]]):
        assert not is_plausible(np.array(rows, float), (1, 1))
