"""CEDD, FCTH, JCD and the MPEG-7 descriptors, against LIRE's numbers and cases that can be worked by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from helpers import SHARED, needs_shared, scene
from PIL import Image
from scipy.fft import dctn

from lookalike.descriptors import REGISTRY
from lookalike.descriptors.blocks import block_sums, cuts, separated
from lookalike.distances import measure
from lookalike.errors import UsageError
from lookalike.kernels import frozen

REFERENCE = SHARED / "spec" / "reference"
LIRE = ["cedd", "fcth", "jcd", "ehd", "cld"]
RED, BLUE, WHITE, BLACK = (255, 0, 0), (0, 0, 255), (255, 255, 255), (0, 0, 0)


def flat(colour, width=160, height=160):
    return np.full((height, width, 3), colour, np.uint8)


def noise(seed, width, height):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def distance(name, a, b):
    descriptor = REGISTRY[name]
    rows = descriptor.comparable(np.array([np.ravel(a), np.ravel(b)], descriptor.dtype))
    return measure(descriptor.distance, rows[0], rows)[1]


def reference(name):
    """The reference vectors by picture, and the reference distances."""
    records = json.loads((REFERENCE / ("lire.json" if name in LIRE else "prototype.json")).read_text())
    distances = records.pop("distances")
    return {picture: vectors[name] for picture, vectors in records.items()}, distances


def describe_all(name, pictures):
    return np.array([REGISTRY[name](np.array(Image.open(REFERENCE / "images" / each))) for each in pictures])


@pytest.mark.parametrize("name", LIRE)
def test_equals_lire_on_the_pictures_of_scikit_image(name):
    records = json.loads((Path(__file__).parent / "data" / "lire-skimage.json").read_text())
    pictures = [np.array(Image.fromarray(getattr(skimage.data, each)()).convert("RGB")) for each in records]
    gaps = np.array([REGISTRY[name](pixels) for pixels in pictures], float)
    gaps -= [vectors[name] for vectors in records.values()]
    assert (gaps == 0).mean() >= 0.998
    assert abs(gaps).max() <= 1


@needs_shared
@pytest.mark.parametrize("name", [*LIRE, "csd", "scd"])
def test_equals_the_reference_vectors(name):
    vectors, _ = reference(name)
    assert (describe_all(name, vectors) == list(vectors.values())).mean() >= 0.998


@needs_shared
def test_dominant_colours_equal_the_reference():
    vectors, _ = reference("dcd")
    expected = np.reshape(list(vectors.values()), (-1, 32))
    assert describe_all("dcd", vectors) == pytest.approx(expected, abs=1e-3)


@needs_shared
@pytest.mark.parametrize("name", [*LIRE, "csd", "scd", "dcd"])
def test_distances_equal_the_reference(name):
    vectors, distances = reference(name)
    pairs = reference("csd")[1]["ehd150"] if name == "ehd" else distances[name]  # LIRE's own is faulty.
    found = [distance(name, vectors[pair["a"]], vectors[pair["b"]]) for pair in pairs]
    assert found == pytest.approx([pair["d"] for pair in pairs], rel=1e-6, abs=2e-5)


def test_planes_follow_their_formulas():
    pixels = noise(0, 500, 400)
    red, green, blue = np.moveaxis(pixels, 2, 0).astype(float)
    y = (0.299 * red + 0.587 * green + 0.114 * blue) / 256
    chroma = [224 * 0.564 * (blue / 256 - y) + 128.5, 224 * 0.713 * (red / 256 - y) + 128.5]
    expected = np.floor([red, green, blue, 256 * y + 1e-9, 219 * y + 16.5, *chroma])
    assert (separated(pixels) != expected).mean() < 1e-5


def test_block_sums_survive_running_totals_that_wrap():
    planes = frozen(np.full((1, 3000, 6000), 255, np.uint8))
    assert block_sums(planes, cuts(1, 3000), cuts(3, 2000)).tolist() == [[[255 * 3000 * 2000] * 3]]


@pytest.mark.parametrize("name", ["cedd", "fcth"])
@pytest.mark.parametrize(("colour", "index"), [(WHITE, 0), (BLACK, 2), (RED, 4), (BLUE, 19)])
def test_a_flat_colour_fills_one_bin_of_the_plain_class(name, colour, index):
    vector = REGISTRY[name](flat(colour))
    assert np.flatnonzero(vector).tolist() == [index]
    assert vector[index] == 7


def test_jcd_keeps_its_halves_and_is_compared_as_bytes():
    vector = REGISTRY["jcd"](scene(1, 200, 160))
    assert set(vector % 1) == {0, 0.5}
    rows = REGISTRY["jcd"].comparable(vector[None])
    assert rows.dtype == np.uint8
    assert np.array_equal(rows[0], 2 * vector)


def test_edge_histogram_puts_stripes_in_their_region_and_type():
    pixels = flat(BLACK, 64, 64)  # Blocks of 2 × 2.
    pixels[:16, 48::2] = WHITE
    pixels[32:48:2, :16] = WHITE
    vector = REGISTRY["ehd"](pixels).reshape(16, 5)
    assert np.argwhere(vector).tolist() == [[3, 0], [8, 1]]


def test_edge_distance_counts_a_region_in_every_group_that_holds_it():
    empty, corner, inner = np.zeros((3, 16, 5))
    corner[0, 0] = inner[5, 0] = 7
    step = 0.530128 - 0.010867
    assert distance("ehd", empty, corner) == pytest.approx(step * (1 + 5 / 16 + 3 / 4))
    assert distance("ehd", empty, inner) == pytest.approx(step * (1 + 5 / 16 + 4 / 4))


def test_regions_without_a_block_have_no_edges():
    assert not REGISTRY["ehd"](noise(0, 300, 1)).any()


def test_colour_layout_of_a_tiny_picture_is_that_of_its_enlargement():
    pixels = noise(1, 3, 5)
    assert np.array_equal(REGISTRY["cld"](pixels), REGISTRY["cld"](pixels.repeat(16, 0).repeat(16, 1)))


def test_colour_layout_holds_the_cosine_transform_in_zigzag_order():
    greys = np.random.default_rng(2).integers(40, 200, (8, 8))
    transform = dctn(np.floor(219 * greys / 256 + 16.5), norm="ortho")
    expected = [(128 + round(transform[at]) // 2) // 8 for at in ((0, 1), (1, 0), (2, 0), (1, 1), (0, 2))]
    assert REGISTRY["cld"](np.dstack([greys] * 3).astype(np.uint8))[1:6].tolist() == expected


def test_colour_layout_distance_has_lires_weights():
    weights = [2, 2, 2, *[1] * 18, 2, 1, 1, 1, 1, 1, 4, 2, 2, 1, 1, 1]
    assert [distance("cld", np.zeros(33), unit) ** 2 for unit in np.eye(33)] == pytest.approx(weights, 1e-6)
    assert distance("cld", np.zeros(33), np.ones(33)) == pytest.approx(24**0.5 + 7**0.5 + 11**0.5)


@pytest.mark.parametrize("size", [(1, 1), (5, 30), (30, 5), (8, 8), (64, 9), (65, 20), (122, 17), (200, 40)])
def test_colour_structure_counts_windows(size):
    width, height = size
    palette, bins = np.array([BLACK, WHITE, RED, BLUE], np.uint8), [224, 255, 2, 42]
    labels = np.random.default_rng(width).choice(4, (height, width), p=[0.96, 0.025, 0.01, 0.005])
    windows = np.lib.stride_tricks.sliding_window_view(labels, (min(8, height), min(8, width)))
    expected = np.zeros(256)
    for label, index in enumerate(bins):
        if share := (windows == label).any(axis=(2, 3)).mean():
            amplitude = np.interp(share, (0, 0.037, 0.08, 0.195, 0.32, 1), (1, 26, 46, 81, 116, 256))
            expected[index] = min(255, int(amplitude))
    assert np.array_equal(REGISTRY["csd"](palette[labels]), expected)


@pytest.mark.parametrize(
    ("bins", "white", "blue"), [(256, 255, 42), (128, 127, 22), (64, 63, 5), (32, 31, 2)]
)
def test_colour_structure_with_fewer_bins(bins, white, blue):
    csd = REGISTRY["csd"].using(bins=bins)
    assert [np.flatnonzero(csd(flat(colour))).tolist() for colour in (WHITE, BLUE)] == [[white], [blue]]
    assert len(csd(flat(WHITE))) == bins


def test_colour_structure_samples_a_large_picture():
    pixels = scene(3, 300, 200)
    large = noise(3, 600, 400)
    large[::2, ::2] = pixels
    assert np.array_equal(REGISTRY["csd"](large), REGISTRY["csd"](pixels))


def test_scalable_colour_of_black_is_one_sum_and_a_difference_from_each_step():
    vector = REGISTRY["scd"](flat(BLACK))
    assert vector[0] == 15
    assert vector[vector != 0].tolist() == [15] + [-15] * 8
    assert np.flatnonzero(vector)[-4:].tolist() == [16, 32, 64, 128]


@pytest.mark.parametrize("size", [16, 32, 64, 128])
def test_scalable_colour_scales_by_prefix(size):
    assert np.array_equal(REGISTRY["scd"].using(size=size)(scene(4)), REGISTRY["scd"](scene(4))[:size])


def test_dominant_colours_are_found_with_their_shares():
    pixels = flat(BLACK, 40, 40)
    pixels[:8], pixels[8:20] = RED, WHITE
    pixels[30:] = 3  # Near enough to black to be merged with it.
    palette = REGISTRY["dcd"](pixels).reshape(8, 4)
    assert palette[:, 3] == pytest.approx([0.5, 0.3, 0.2, 0, 0, 0, 0, 0])
    assert palette[:3, 0] == pytest.approx([1.2, 100, 53.2], abs=0.1)


def test_dominant_distance_lets_alike_colours_cancel():
    def palette(lightness):
        return [lightness, 0, 0, 1] + [0] * 28

    assert distance("dcd", palette(10), palette(50)) == pytest.approx(2**0.5)
    assert distance("dcd", palette(10), palette(18)) == pytest.approx((2 * 8 / (1.2 * 255**0.5)) ** 0.5)


@pytest.mark.parametrize("name", [*LIRE, "csd", "scd", "dcd"])
def test_any_size_gives_a_whole_vector(name):
    sides = (1, 2, 3, 4, 5, 7, 8, 9, 39, 40, 79, 80, 161)
    sizes = [(w, h) for w in sides for h in sides] + [(140_000, 1), (3, 50_000), (4001, 2999)]
    for width, height in sizes:
        assert REGISTRY[name](noise(width, width, height)).shape == (REGISTRY[name].length,)


@pytest.mark.parametrize(("name", "settings"), [("csd", {"bins": 33}), ("scd", {"size": 0})])
def test_sizes_outside_the_standard_are_refused(name, settings):
    with pytest.raises(UsageError, match="128 or 256"):
        REGISTRY[name].using(**settings)
