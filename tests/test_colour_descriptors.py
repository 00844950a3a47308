import itertools

import cv2
import numpy as np
import pytest
from helpers import scene
from scipy import ndimage, stats
from skimage.color import rgb2luv

from lookalike.descriptors import REGISTRY
from lookalike.distances import measure

NOISE = np.random.default_rng(0).integers(0, 256, (40, 30, 3), np.uint8)


def joint(values, bins, ranges=((0, 256),) * 3):
    return np.histogramdd(values.reshape(-1, 3), bins, ranges)[0].ravel() / (values.size // 3)


def test_rgb_equals_numpys_histogram():
    assert REGISTRY["rgb"].using(side=0)(scene(1)) == pytest.approx(joint(scene(1), 8), rel=1e-3)


def test_ycbcr_follows_jpegs_formula():
    matrix = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
    converted = (NOISE @ matrix.T + [0, 128, 128]).round().clip(0, 255)
    assert np.abs(REGISTRY["ycbcr"].using(side=0)(NOISE) - joint(converted, (8, 15, 15))).sum() < 0.05


def test_luv_agrees_with_scikit_image():
    expected = joint(rgb2luv(scene(1)), (8, 12, 12), [(0, 100.4), (-134, 221.4), (-140, 123)])
    assert np.abs(REGISTRY["luv"].using(side=0)(scene(1)) - expected).sum() < 0.1


@pytest.mark.parametrize(("space", "conversion"), [("rgb", None), ("hsv", cv2.COLOR_RGB2HSV_FULL)])
def test_moments_equal_scipys(space, conversion):
    values = (scene(2) if conversion is None else cv2.cvtColor(scene(2), conversion)).reshape(-1, 3) * 1.0
    expected = [*values.mean(axis=0), *values.std(axis=0), *np.cbrt(stats.moment(values, 3))]
    assert REGISTRY["moments"].using(space=space)(scene(2)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("pixels", [scene(3), NOISE])
def test_coherence_equals_scipys_connected_components(pixels):
    colours = cv2.blur(pixels, (3, 3)) // 64 @ [16, 4, 1]
    expected = np.zeros((64, 2))
    for colour in range(64):
        for size in np.bincount(ndimage.label(colours == colour, np.ones((3, 3)))[0].ravel())[1:]:
            expected[colour, int(size < colours.size / 100)] += size / colours.size
    assert expected.any(axis=0).all()
    assert REGISTRY["coherence"].using(side=0)(pixels) == pytest.approx(expected.ravel(), rel=1e-3)


def test_rgb_correlation_is_one_less_the_mean_pearson_coefficient():
    descriptor = REGISTRY["rgb-correlation"].using(grid=32)
    for first, second in itertools.combinations([scene(seed, 32, 32) for seed in range(3)], 2):
        coefficients = stats.pearsonr(first.reshape(-1, 3) * 1.0, second.reshape(-1, 3) * 1.0).statistic
        found = measure(descriptor.distance, descriptor(first), descriptor(second)[None])
        assert found[0] == pytest.approx(1 - coefficients.mean(), abs=1e-3)
