"""A crop or a turned copy finds its source under the default recipes, and only verified orientations are stated."""

import runpy
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import save, save_frames, scene
from test_keypoints import busy

import lookalike
from lookalike.matching.orientations import inverse, nearest_orientation
from lookalike.matching.template import Template
from lookalike.matching.transforms import bounding_box
from lookalike.search import pixels as frame_pixels
from lookalike.search.examples import ORIENTATIONS

pytestmark = pytest.mark.usefixtures("inline_indexing")

EDITS = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "edits.py"))
oriented, random_box, resaved = (EDITS[name] for name in ("oriented", "random_box", "resaved"))
PLAIN = "classic-embedding > diffusion"


def picture(seed):
    """All have one palette, so that their vectors hardly tell them apart."""
    return busy(seed, kind=0)


def ramp():
    """Without a corner or an edge."""
    rows, columns = np.mgrid[:120, :120]
    return np.dstack([2 * columns, 2 * rows, np.full_like(rows, 90)]).astype(np.uint8)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    paths = [str(save(folder / "images" / f"{seed}.png", picture(seed))) for seed in range(16)]
    paths.append(str(save(folder / "images" / "ramp.png", ramp())))
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "images", ["classic", "hsv"], workers=1)
        yield index, paths


@pytest.fixture
def reads(monkeypatch):
    """The names of the candidates that are read."""
    names, read = [], frame_pixels.small_picture

    def counting(catalogue, frame):
        names.extend(file.path for file, _ in frame_pixels.locations(catalogue, np.array([frame]))[frame])
        return read(catalogue, frame)

    monkeypatch.setattr(frame_pixels, "small_picture", counting)
    return names


@pytest.mark.parametrize("seed", range(16))
def test_a_part_is_placed_whatever_its_size_and_orientation(seed):
    rng, name = np.random.default_rng(seed), list(ORIENTATIONS)[seed % 8]
    x, y, width, height = box = random_box(picture(seed), rng, rng.uniform(0.08, 1))
    zoom = rng.uniform(0.6, 1.3)
    part = cv2.resize(picture(seed)[y : y + height, x : x + width], None, fx=zoom, fy=zoom)
    template = Template(query := resaved(oriented(part, name), rng))
    transform = template.locate(picture(seed)).transform
    assert list(ORIENTATIONS)[inverse(nearest_orientation(transform))] == name
    found = bounding_box(query.shape[1::-1], (384, 256), transform)
    assert np.multiply(found, (384, 256) * 2) == pytest.approx(box, abs=3)
    assert template.locate(picture(seed + 1)) is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (12, 12), (13, 500), (64, 64)])
def test_odd_shapes_and_exact_blocks_are_no_trouble(shape):
    blocks = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    odd = cv2.resize(blocks, shape[::-1], interpolation=cv2.INTER_NEAREST)
    assert Template(odd).orientation_to(picture(1)) is None
    assert Template(picture(1)).orientation_to(odd) is None
    assert Template(odd).orientation_to(odd) == (None if shape == (1, 1) else 0)


@pytest.mark.parametrize("name", ORIENTATIONS)
def test_a_picture_inside_the_query_has_its_orientation(name):
    framed = EDITS["framed"](scene(7, 384, 256), np.random.default_rng(0))
    assert list(ORIENTATIONS)[Template(oriented(framed, name)).orientation_to(scene(7, 384, 256))] == name


def test_a_symmetric_picture_is_not_called_mirrored_but_a_nearly_symmetric_one_is():
    half = picture(1)[:, :128]
    both = np.hstack([half, half[:, ::-1]])
    assert Template(oriented(both, "mirrored")).orientation_to(both) == 0
    both[100:120, 30:50] = 255
    assert Template(oriented(both, "mirrored")).orientation_to(both) == list(ORIENTATIONS).index("mirrored")


@pytest.mark.parametrize("area", [0.4, 0.1])
def test_crops_find_their_sources_whether_or_not_the_recipe_is_named(pictures, area):
    index, paths = pictures
    rng, lifted = np.random.default_rng(0), 0
    for seed in range(8):
        x, y, width, height = box = random_box(picture(seed), rng, area)
        crop = oriented(picture(seed)[y : y + height, x : x + width], name := list(ORIENTATIONS)[seed])
        hits, named = index.search(crop, 17), index.search(crop, 17, method=PLAIN)
        assert (
            hits
            == index.search(crop, 17, method="classic")
            == index.search(crop, 17, method=f"{PLAIN} > find-source")
        )
        assert (hits.method, hits[0].path) == ("classic", paths[seed])
        assert hits[0].region == pytest.approx(box, abs=3)
        assert hits[0].orientation == (name if seed else None)
        assert hits[1:] == [hit for hit in named if hit.path != paths[seed]]
        assert 1 >= hits[0].score > hits[1].score
        assert not any(hit.region or hit.orientation for hit in named)
        lifted += named[0].path != paths[seed]
    assert lifted


def test_an_evaluation_measures_what_a_search_gives(pictures, tmp_path):
    index, paths = pictures
    rng, lines = np.random.default_rng(0), []
    for seed in range(8):
        x, y, width, height = random_box(picture(seed), rng, 0.1)
        save(tmp_path / f"queries/crop{seed}.png", picture(seed)[y : y + height, x : x + width])
        lines.append(f"crop{seed}.png 0 {Path(paths[seed]).name} 1\n")
    (tmp_path / "qrels").write_text("".join(lines))
    options = {"queries": tmp_path / "queries", "qrels": tmp_path / "qrels", "k": 1}
    assert index.evaluate(**options)["classic"]["P@1"] == 1
    assert index.evaluate(PLAIN, **options)[PLAIN]["P@1"] < 1


def test_any_method_can_end_with_it(pictures):
    index, paths = pictures
    crop = picture(3)[60:160, 100:250]
    hit = index.search(crop, method="hsv > find-source")[0]
    assert (hit.path, hit.region) == (paths[3], pytest.approx((100, 60, 150, 100), abs=3))
    assert not any(hit.region for hit in index.search(crop, method="hsv"))


def test_ordinary_and_blank_queries_read_no_candidate(pictures, reads):
    index, paths = pictures
    for query in paths[3], picture(40), np.full((40, 40, 3), picture(1)[0, 0]), busy(41)[:80, :80]:
        hits = index.search(query)
        assert hits == index.search(query, method=PLAIN)
    assert reads == []


def test_a_turned_copy_is_found_among_a_few_reads_when_a_network_ranks(tiny_models, pictures, index, reads):
    _, paths = pictures
    index.add(Path(paths[0]).parent, workers=1)
    hit = index.search(oriented(picture(5), "mirrored"))[0]
    assert (hit.path, hit.orientation, hit.region) == (paths[5], "mirrored", None)
    assert 1 <= len(reads) <= 3


def test_filters_hold_against_a_source(pictures):
    index, paths = pictures
    for query, region in (picture(2)[50:150, 50:200], None), (paths[2], (50, 50, 150, 100)):
        assert index.search(query, region=region)[0].path == paths[2]
        assert [hit.path for hit in index.search(query, region=region, where="width=120")] == [paths[-1]]
        assert index.search(query, region=region, cutoff=1e-4) == []


@pytest.mark.parametrize("method", [None, "hsv"])
def test_a_region_of_an_indexed_picture_finds_it_however_little_it_shows(pictures, reads, method):
    index, paths = pictures
    hit = index.search(paths[6], method=method, region=(5, 7, 3, 2))[0]
    assert (hit.path, hit.region, reads) == (paths[6], (5, 7, 3, 2), [])


def test_a_large_file_is_read_for_a_crop_and_placed_at_full_size(index, tmp_path, reads):
    large = [cv2.resize(busy(seed), (1536, 1024), interpolation=cv2.INTER_CUBIC) for seed in range(3)]
    paths = [str(save(tmp_path / "images" / f"{n}.jpg", each)) for n, each in enumerate(large)]
    index.add(tmp_path / "images", "classic", workers=1)
    hit = index.search(large[1][200:900, 300:1200])[0]
    assert (hit.path, hit.region) == (paths[1], pytest.approx((300, 200, 900, 700), abs=8))
    assert reads == [paths[1]]


def test_a_crop_finds_its_page(index, tmp_path):
    save_frames(tmp_path / "images" / "pages.tif", [busy(1), busy(2, 200, 300)])
    index.add(tmp_path / "images", "classic", workers=1)
    (hit,) = index.search(busy(2, 200, 300)[60:260, 20:180])
    assert (hit.frame, hit.region) == (1, pytest.approx((20, 60, 160, 200), abs=3))


def test_an_indexed_crop_is_followed_by_its_source(pictures, index, tmp_path):
    _, paths = pictures
    crops = [str(save(tmp_path / "crops" / f"{n}.png", picture(n)[60:220, 100:340])) for n in range(3)]
    index.add([Path(paths[0]).parent, tmp_path / "crops"], "classic", workers=1)
    assert [index.search(crop, method=PLAIN)[1].path for crop in crops] != paths[:3]
    for crop, source in zip(crops, paths, strict=False):
        hits = index.search(crop)
        assert [hit.path for hit in hits[:2]] == [crop, source]
        assert hits[0].score >= hits[1].score > hits[2].score


@pytest.mark.parametrize("method", [None, "hsv"])
@pytest.mark.parametrize("name", ORIENTATIONS)
def test_only_a_copy_has_an_orientation(pictures, name, method):
    index, paths = pictures
    for pixels, path in (picture(4), paths[4]), (ramp(), paths[-1]):
        first, *others = index.search(oriented(pixels, name), 4, method=method, any_orientation=True)
        assert (first.path, first.orientation) == (path, name)
        assert [hit.orientation for hit in others] == [None] * 3


@pytest.mark.parametrize("edit", ["brightened", "stamped", "cropped"])
@pytest.mark.parametrize("name", ["turned 90° clockwise", "mirrored, turned 90° clockwise"])
def test_an_edited_copy_has_its_orientation(pictures, edit, name):
    index, paths = pictures
    query = oriented(EDITS[edit](picture(7), np.random.default_rng(0)), name)
    hits = index.search(query, 17, method="classic", any_orientation=True)
    assert {hit.path: hit.orientation for hit in hits if hit.orientation} == {paths[7]: name}


@pytest.mark.parametrize("fate", ["offline", "replaced"])
def test_files_out_of_reach_are_never_verified_by_their_pixels(index, tmp_path, fate):
    paths = [str(save(tmp_path / "images" / f"{seed}.png", picture(seed))) for seed in range(3)]
    index.add(tmp_path / "images", ["classic", "hsv"], workers=1)
    if fate == "offline":
        shutil.rmtree(tmp_path / "images")
    else:
        save(Path(paths[1]), picture(9))
    for crop in picture(1)[40:140, 60:220], picture(9)[40:140, 60:220]:
        hits = index.search(crop, any_orientation=True)
        assert len(hits) == (3 if fate == "offline" else 2)
        assert not any(hit.region or hit.orientation for hit in hits)
    if fate == "offline":
        turned = oriented(picture(1), "turned 180°")
        hit = index.search(turned, any_orientation=True)[0]
        assert (hit.path, hit.orientation) == (paths[1], "turned 180°")
        # A histogram is the same in every orientation, so it confirms none.
        assert index.search(turned, method="hsv", any_orientation=True)[0].orientation is None
