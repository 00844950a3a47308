"""The five blocks of `classic` and the planes that they share."""

import cv2
import numpy as np
import pytest
from helpers import scene
from scipy import ndimage
from skimage.color import rgb2hsv, rgb2lab
from skimage.feature import local_binary_pattern

from lookalike.descriptors import REGISTRY
from lookalike.descriptors.histograms import joint_histogram
from lookalike.descriptors.planes import grey, resized, scaled_to
from lookalike.descriptors.structure import binary_patterns
from lookalike.distances import measure
from lookalike.errors import UsageError

BLOCKS = ["hsv", "correlogram", "lbp", "gradients", "layout"]


def noise(*shape, top=256):
    return np.random.default_rng(0).integers(0, top, shape, np.uint8)


def as_given(name, pixels, **settings):
    return REGISTRY[name].using(side=0, **settings)(pixels).astype(float)


@pytest.mark.parametrize("shape", [(90, 131, 3), (90, 131)])
@pytest.mark.parametrize("size", [(1, 1), (131, 1), (1, 50), (87, 60), (24, 24), (131, 90), (262, 180)])
def test_resizing_averages_areas_as_opencv_does(shape, size):
    image = noise(*shape)
    gaps = resized(image, *size) - cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    assert abs(gaps).max() <= 1


def test_resizing_is_unbiased():
    image = noise(400, 400)
    assert resized(image, 200, 200).mean() == pytest.approx(image.mean(), abs=0.02)


def test_fitting_scales_both_ways():
    small, large = noise(30, 40, 3), noise(600, 2, 3)
    assert np.array_equal(scaled_to(small, 40), small)
    assert np.array_equal(scaled_to(large, 0), large)
    assert scaled_to(small, 256).shape == (192, 256, 3)
    assert scaled_to(large, 100).shape == (100, 1, 3)


@pytest.mark.parametrize("levels", [(16, 4, 4), (3, 5, 7), (256, 1, 16)])
def test_joint_histogram_equals_numpys(levels):
    image = noise(33, 41, 3)
    expected, _ = np.histogramdd(image.reshape(-1, 3), levels, [(0, 256)] * 3)
    assert joint_histogram(image, *levels) == pytest.approx(expected.ravel() / (33 * 41))


def test_hsv_agrees_with_scikit_image_but_for_rounding_to_bytes():
    pixels = noise(200, 200, 3)
    expected, _ = np.histogramdd(rgb2hsv(pixels).reshape(-1, 3), (16, 4, 4), [(0, 1)] * 3)
    assert abs(as_given("hsv", pixels) - expected.ravel() / 200**2).sum() < 0.05


def test_correlogram_counts_equal_pairs():
    pixels = scene(1, 50, 37)
    colours = (pixels // 64) @ [16, 4, 1]
    expected = np.zeros((4, 64))
    for row, gap in zip(expected, (1, 3, 5, 7), strict=True):
        for here, there in ((colours[:, :-gap], colours[:, gap:]), (colours[:-gap], colours[gap:])):
            row += np.bincount(here[here == there], minlength=64)
        row /= 2 * (np.bincount(colours.ravel(), minlength=64) + 1)
    assert as_given("correlogram", pixels) == pytest.approx(expected.ravel(), rel=1e-3)


def test_lbp_equals_scikit_images():
    """Our neighbours are whole pixels: scikit-image's at radius 1 on the axes and √2 on the diagonals."""
    pixels = noise(40, 50, 3, top=12)
    axes, diagonals = (local_binary_pattern(grey(pixels), 8, radius).astype(int) for radius in (1, 2**0.5))
    codes = (axes & 0b01010101 | diagonals & 0b10101010)[1:-1, 1:-1]
    assert np.array_equal(binary_patterns(grey(pixels), 0), codes)
    expected = np.bincount(codes.ravel(), minlength=256) / codes.size
    assert as_given("lbp", pixels, scales=1, margin=0) == pytest.approx(expected, rel=1e-3)


def test_lbp_ignores_a_neighbour_brighter_by_one():
    plane = np.array([[10, 12, 10], [11, 10, 255], [0, 10, 9]], np.uint8)
    assert as_given("lbp", np.dstack([plane] * 3), scales=1).argmax() == 0b101
    assert binary_patterns(np.full((3, 3), 255, np.uint8), 2) == 0


def test_each_lbp_scale_is_a_histogram_of_a_halved_picture():
    pixels = np.dstack([noise(64, 64)] * 3)
    scales = as_given("lbp", pixels).reshape(3, 256)
    assert scales.sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert np.array_equal(scales[1], as_given("lbp", cv2.pyrDown(pixels), scales=1))


def test_gradients_equal_a_histogram_of_sobel_angles():
    pixels = scene(2, 128, 128)
    down, across = (ndimage.sobel(grey(pixels).astype(float), axis, mode="mirror") for axis in (0, 1))
    angles = (np.arctan2(down, across) / np.pi + 1 / 16) % 1
    samples = np.column_stack([*np.indices((128, 128)).reshape(2, -1) / 128, angles.ravel()])
    weights = np.hypot(down, across).ravel() ** 0.5
    grids = [np.histogramdd(samples, (n, n, 8), [(0, 1)] * 3, weights=weights)[0] for n in (2, 4, 8)]
    expected = np.concatenate(grids, axis=None) / weights.sum()
    assert as_given("gradients", pixels) == pytest.approx(expected, rel=1e-3, abs=1e-7)


def test_layout_is_the_lab_colour_of_each_cell():
    cells = noise(6, 6, 3)
    found = as_given("layout", cells.repeat(20, 0).repeat(28, 1))
    assert found == pytest.approx(rgb2lab(cells).ravel(), abs=0.1)


@pytest.mark.parametrize("name", BLOCKS)
def test_a_halved_copy_is_nearest_its_original(name):
    descriptor, pictures = REGISTRY[name], [scene(seed, 240, 160) for seed in range(8)]
    rows = descriptor.comparable(np.array([descriptor(pixels) for pixels in pictures]))
    halved = descriptor(cv2.resize(pictures[3], (120, 80), interpolation=cv2.INTER_AREA))
    assert measure(descriptor.distance, halved, rows).argmin() == 3


@pytest.mark.parametrize("name", BLOCKS)
@pytest.mark.parametrize("side", [0, 1, 256])
def test_any_size_gives_a_whole_vector(name, side):
    descriptor, sides = REGISTRY[name].using(side=side), (1, 2, 3, 7, 8, 257)
    for shape in [(h, w) for h in sides for w in sides] + [(1, 40_000), (40_000, 2), (2999, 4001)]:
        assert descriptor(noise(*shape, 3)).shape == (descriptor.length,)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("hsv", {"hues": 0}),
        ("hsv", {"hues": 256, "values": 256}),
        ("correlogram", {"levels": 9}),
        ("lbp", {"scales": 0}),
        ("lbp", {"margin": -1}),
        ("layout", {"grid": 0}),
        *[(name, {"side": -1}) for name in BLOCKS],
    ],
)
def test_bad_parameters_are_refused(name, settings):
    with pytest.raises(UsageError):
        REGISTRY[name].using(**settings)
