import itertools

import numpy as np
import pytest
from helpers import scene
from scipy import ndimage, stats
from skimage import data
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor
from sklearn.mixture import GaussianMixture

from lookalike.descriptors import REGISTRY
from lookalike.descriptors.cooccurrence import ADDED_VARIANCE, STATISTICS, tile_correlations
from lookalike.descriptors.mixture import fit_mixture
from lookalike.descriptors.planes import grey, resized
from lookalike.descriptors.texture import gabor_magnitudes


def as_rgb(plane):
    return np.dstack([plane.astype(np.uint8)] * 3)


def matrices(plane, levels, gap=1):
    """scikit-image measures a diagonal gap as the crow flies."""
    reaches = enumerate([gap, gap * 2**0.5] * 2)
    each = [graycomatrix(plane, [reach], [k * np.pi / 4], levels, symmetric=True) for k, reach in reaches]
    return np.concatenate(each, axis=3)


@pytest.mark.parametrize(("levels", "gap"), [(32, 1), (8, 3), (256, 2)])
def test_glcm_equals_scikit_image(levels, gap):
    for plane in (data.gravel()[:70, :90], np.full((9, 9), 77, np.uint8)):
        theirs = matrices(plane // (256 // levels), levels, gap)
        expected = np.ravel([graycoprops(theirs, statistic) for statistic in STATISTICS])
        assert REGISTRY["glcm"].using(levels=levels, gap=gap)(as_rgb(plane)) == pytest.approx(expected, 1e-5)


def test_tile_correlations_equal_scikit_image_and_are_1_where_flat():
    plane = data.gravel()[:70, :100].copy()
    plane[:32, :32] = 90
    tiles = [plane[y : y + 32, x : x + 32] // 16 for y in (0, 32) for x in (0, 32, 64)]
    found = tile_correlations(plane, 32, 16, 1)
    assert found == pytest.approx(np.ravel([graycoprops(matrices(t, 16), "correlation") for t in tiles]))
    assert (found[:4] == 1).all()


def test_cooccurrence_equals_scikit_image_on_colour_numbers():
    theirs = matrices((scene(1).astype(int) * 3 // 256 @ [9, 3, 1]).astype(np.uint8), 27).sum(axis=(2, 3))
    unordered = (theirs * (2 - np.eye(27)))[np.triu_indices(27)] / theirs.sum()
    assert REGISTRY["cooccurrence"].using(side=0)(scene(1)) == pytest.approx(np.sqrt(unordered), rel=1e-3)


def test_the_mixture_is_as_likely_as_scikit_learns():
    planes = [data.camera(), data.coins(), data.gravel(), data.brick(), grey(data.astronaut())]
    gains = []
    for plane in planes + [grey(scene(seed, 384, 256)) for seed in range(5)]:
        values = tile_correlations(plane, 32, 16, 1)
        theirs = GaussianMixture(3, reg_covar=ADDED_VARIANCE, random_state=0).fit(values[:, None])
        ours = fit_mixture(values, 3, ADDED_VARIANCE)
        gains.append(np.log(ours.density(values)).mean() - theirs.score(values[:, None]))
    assert min(gains) > -1e-3
    assert np.mean(gains) > 0


def test_the_mixture_recovers_known_components():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(-0.5, 0.1, 1000), rng.normal(0.4, 0.2, 3000)])
    mixture = fit_mixture(values, 2, 1e-9)
    assert np.array(mixture) == pytest.approx(np.array([[0.25, 0.75], [-0.5, 0.4], [0.01, 0.04]]), abs=0.01)


def test_glcm_gmm_is_the_normal_density_on_a_grid():
    pixels = as_rgb(data.gravel()[:128, :128])
    values = tile_correlations(pixels[..., 0], 32, 16, 1)
    bell = stats.norm.pdf(np.linspace(-1, 1, 128), values.mean(), np.sqrt(values.var() + ADDED_VARIANCE))
    found = REGISTRY["glcm-gmm"].using(components=1)(pixels)
    assert found == pytest.approx(bell / bell.sum(), abs=1e-4)
    assert found.min() > 0


@pytest.mark.parametrize(("frequency", "orientations"), [(0.3, 6), (0.15, 3)])
def test_gabor_agrees_with_scikit_image(frequency, orientations):
    plane = data.brick()[:60, :70] - np.float32(data.brick()[:60, :70].mean())
    # It cuts slanted filters short unless it is told to reach further.
    theirs = np.array(
        [np.hypot(*gabor(plane, frequency, k * np.pi / orientations, n_stds=5)) for k in range(orientations)]
    )
    assert np.abs(gabor_magnitudes(plane, frequency, orientations) - theirs).max() < 0.01 * theirs.max()
    descriptor = REGISTRY["gabor"].using(side=0, scales=1, frequency=frequency, orientations=orientations)
    expected = np.ravel([(each.mean(), each.std()) for each in theirs])
    assert descriptor(as_rgb(data.brick()[:60, :70])) == pytest.approx(expected, rel=0.02, abs=0.01)


def stripes(frequency, degrees):
    y, x = np.indices((128, 128))
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return as_rgb(128 + 100 * np.sin(2 * np.pi * frequency * along))


def test_gabor_finds_the_scale_and_angle_of_stripes():
    for scale, orientation in itertools.product(range(3), range(6)):
        means = REGISTRY["gabor"].using(side=0)(stripes(0.3 / 2**scale, 30 * orientation))[::2]
        assert means.argmax() == 6 * scale + orientation


def test_wavelet_bands_of_one_block_by_hand():
    found = REGISTRY["wavelet"].using(side=0, scales=1)(as_rgb(np.array([[9, 5], [3, 1]])))
    assert found.tolist() == [5, 0, 3, 0, 1, 0, 9, 0]


def test_wavelet_keeps_the_pictures_energy():
    plane = data.gravel()[:64, :96]
    mean_squares = np.square(REGISTRY["wavelet"].using(side=0)(as_rgb(plane)).reshape(-1, 2)).sum(axis=1)
    areas = 0.25 ** np.array([1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4])
    assert mean_squares @ areas == pytest.approx(np.square(plane * 1.0).mean(), rel=1e-5)


def test_tamura_coarseness_and_contrast_follow_their_definitions():
    plane = data.gravel()[:50, :60] * 1.0
    framed, differences = np.pad(plane, 64, "edge"), []
    for half in (1, 2, 4, 8, 16):
        means = ndimage.uniform_filter(framed, 2 * half)
        gaps = [np.abs(np.roll(means, half, axis) - np.roll(means, -half, axis)) for axis in (0, 1)]
        differences.append(np.maximum(*gaps)[64:-64, 64:-64].round(6))
    coarseness = (2 ** (1 + np.argmax(differences, axis=0))).mean()
    contrast = plane.std() / stats.kurtosis(plane, None, fisher=False) ** 0.25
    assert REGISTRY["tamura"].using(side=0)(as_rgb(plane))[:2] == pytest.approx(
        [coarseness, contrast], rel=1e-5
    )


@pytest.mark.parametrize("direction", [0, 3, 8, 12])
def test_tamura_finds_the_direction_of_stripes(direction):
    assert REGISTRY["tamura"].using(side=0)(stripes(0.05, direction * 180 / 16))[2 + direction] > 0.9


@pytest.mark.parametrize("name", ["gabor", "wavelet"])
def test_a_smaller_copy_keeps_its_originals_scale(name):
    original = scene(1, 512, 384)
    expected, small = REGISTRY[name](original), resized(original, 128, 96)
    assert np.median(np.abs(REGISTRY[name](small) / expected - 1)) < 0.1
    assert np.median(np.abs(REGISTRY[name].using(side=0)(small) / expected - 1)) > 0.2
