"""The keypoints stage."""

import shutil

import cv2
import numpy as np
import pytest
from helpers import run, save, scene

import lookalike
from lookalike.descriptors.local import local_features
from lookalike.matching import orb
from lookalike.matching.features import match_features
from lookalike.search.examples import ORIENTATIONS

pytestmark = pytest.mark.usefixtures("inline_indexing")

METHOD = "classic > keypoints"


def busy(seed, width=384, height=256, kind=None):
    """Sixteen scenes side by side, so that every part has corners of its own."""
    tiles = [
        [scene(100 * seed + 4 * y + x, width // 4, height // 4, kind) for x in range(4)] for y in range(4)
    ]
    return np.vstack([np.hstack(row) for row in tiles])


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """(index, folder). Picture 3 is larger than the size at which pictures are described."""
    folder = tmp_path_factory.mktemp("keypoints")
    for seed in range(10):
        pixels = cv2.resize(busy(3), (1536, 1024), interpolation=cv2.INTER_CUBIC) if seed == 3 else busy(seed)
        save(folder / "images" / f"{seed}.png", pixels)
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "images", "classic")
        yield index, folder / "images"


@pytest.mark.parametrize(
    ("name", "region"), [("5.png", (200, 90, 130, 100)), ("3.png", (300, 500, 480, 400))]
)
def test_a_region_finds_its_picture_and_its_place_at_full_size(pictures, name, region):
    index, folder = pictures
    pixels = lookalike.read_image(folder / name)  # The file itself would be known as the source.
    hits = index.search(pixels, method=METHOD, region=region)
    assert hits[0].path == str(folder / name)
    assert hits[0].region == pytest.approx(region, abs=region[2] / 40)
    assert [hit.region for hit in hits[1:]] == [None] * 9
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    before = index.search(pixels, method="classic", region=region)
    assert [hit.path for hit in hits[1:]] == [hit.path for hit in before if hit.path != hits[0].path]


def test_a_detail_in_other_colours_is_lifted_from_down_the_list(pictures):
    index, folder = pictures
    details = {
        str(folder / f"{n}.png"): cv2.cvtColor(busy(n)[90:230, 30:210], cv2.COLOR_RGB2GRAY)
        for n in range(4, 10)
    }
    missed = [
        path for path, detail in details.items() if index.search(detail, method="classic")[0].path != path
    ]
    assert missed
    assert [index.search(details[path], method=METHOD)[0].path for path in missed] == missed
    for limit in ("depth=1", "inliers=900"):
        assert not any(
            hit.region for hit in index.search(details[missed[0]], method=f"classic > keypoints({limit})")
        )


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_the_orientation_of_a_detail_is_named(pictures, orientation):
    index, folder = pictures
    quarters, mirrored = ORIENTATIONS[orientation]
    detail = busy(2)[30:180, 150:330]
    query = np.rot90(detail[:, ::-1] if mirrored else detail, -quarters)
    hit = index.search(query, method=METHOD, any_orientation=True)[0]
    assert (hit.path, hit.orientation) == (str(folder / "2.png"), orientation)
    assert hit.region == pytest.approx((150, 30, 180, 150), abs=3)


@pytest.mark.parametrize(("degrees", "orientation"), [(97, "turned 90° anticlockwise"), (45, None)])
def test_a_tilted_detail_has_an_orientation_only_near_a_quarter_turn(pictures, degrees, orientation):
    index, folder = pictures
    tilted = cv2.warpAffine(busy(2), cv2.getRotationMatrix2D((192, 128), degrees, 1), (384, 256))
    hit = index.search(tilted[48:208, 112:272], method=METHOD, any_orientation=True)[0]
    assert (hit.path, hit.orientation) == (str(folder / "2.png"), orientation)
    assert hit.region


def test_a_picture_finds_a_crop_of_itself(index, tmp_path):
    crop = save(tmp_path / "images" / "crop.png", busy(1)[50:200, 100:300])
    save(tmp_path / "images" / "other.png", busy(2))
    index.add(tmp_path / "images", "classic")
    hit = index.search(busy(1), method=METHOD)[0]
    assert (hit.path, hit.region) == (str(crop), (0, 0, 200, 150))


def test_a_common_watermark_is_no_match(index, tmp_path):
    def marked(seed):
        pixels = busy(seed)
        pixels[:50, :150] = busy(99)[:50, :150]
        return pixels

    assert match_features(*(orb.unpack(local_features(marked(seed))) for seed in (1, 2))).inliers >= 12
    save(tmp_path / "images" / "1.png", marked(1))
    index.add(tmp_path / "images", "classic")
    assert index.search(marked(2), method=METHOD)[0].region is None


@pytest.mark.parametrize(("held", "verified"), [("classic", False), (METHOD, True)])
def test_offline_files_are_verified_only_from_stored_features(index, tmp_path, held, verified):
    paths = [save(tmp_path / "images" / f"{seed}.png", busy(seed)) for seed in range(3)]
    index.add(tmp_path / "images", held)
    shutil.rmtree(tmp_path / "images")
    hits = index.search(busy(1)[40:200, 60:260], method=METHOD)
    assert len(hits) == 3
    assert [hit.path for hit in hits if hit.region] == [str(paths[1])] * verified
    assert index.search(paths[2], method=METHOD)[0].path == str(paths[2])


def test_a_flat_query_changes_nothing(pictures):
    index, _ = pictures
    flat = np.full((50, 50, 3), 90, np.uint8)
    assert index.search(flat, method=METHOD) == index.search(flat, method="classic")


def test_the_command_line_says_where(pictures, tmp_path):
    index, folder = pictures
    options = ["--method", METHOD, "--region", "200,90,130,100", "--sheet", tmp_path / "sheet.png"]
    first = run("search", folder / "5.png", *options, "--index", index.folder).stdout.splitlines()[1]
    assert "5.png  (at " in first
