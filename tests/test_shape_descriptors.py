import cv2
import numpy as np
import pytest
from scipy.special import eval_jacobi
from skimage import data, measure

from lookalike import distances
from lookalike.descriptors import REGISTRY
from lookalike.descriptors.shape import main_region

CORNERS = {
    "ell": [(-50, -70), (-10, -70), (-10, 30), (60, 30), (60, 70), (-50, 70)],
    "wedge": [(-80, -20), (70, -60), (30, 70)],
    "bar": [(-80, -20), (80, -20), (80, 20), (-80, 20)],
    "square": [(-60, -60), (60, -60), (60, 60), (-60, 60)],
    "disc": [(90 * np.cos(angle), 90 * np.sin(angle)) for angle in np.radians(range(360))],
}


def drawn(name, scale=1.0, degrees=0, centre=(150, 150), ink=(250, 220, 200), paper=20):
    points = np.array(CORNERS[name]) @ cv2.getRotationMatrix2D((0, 0), degrees, scale)[:, :2] + centre
    return cv2.fillPoly(np.full((300, 320, 3), paper, np.uint8), [points.round().astype(np.int32)], ink)


def test_the_main_region_is_the_largest_piece_in_either_polarity():
    light, dark = drawn("bar"), drawn("bar", ink=(0, 30, 90), paper=240)
    light[5:15, 5:15], dark[5:15, 5:15] = 255, 0
    for pixels in (light, dark):
        assert np.array_equal(main_region(pixels), np.ones((41, 161)))


@pytest.mark.parametrize("name", ["hu", "zernike", "geometry", "fourier"])
def test_a_moved_turned_and_scaled_shape_stays_nearest_its_original(name):
    descriptor = REGISTRY[name]
    rows = descriptor.comparable(np.array([descriptor(drawn(shape)) for shape in CORNERS]))
    for own, shape in enumerate(CORNERS):
        changed = descriptor(drawn(shape, 0.7, 37, (120, 170), ink=(0, 0, 0), paper=200))
        found = distances.measure(descriptor.distance, descriptor.comparable(changed[None])[0], rows)
        assert found.argmin() == own


def test_hu_equals_scikit_image():
    horse = ~data.horse()
    # Transposed, since its first axis is the row and a mirror image flips the seventh invariant.
    expected = measure.moments_hu(measure.moments_normalized(measure.moments_central(horse.T * 1.0)))
    found = REGISTRY["hu"](np.dstack([horse.astype(np.uint8) * 255] * 3))
    assert found == pytest.approx(expected, rel=1e-5, abs=0)


def test_zernike_agrees_with_sums_of_jacobi_polynomials_over_the_pixels():
    y, x = np.nonzero(main_region(drawn("ell")))
    points = x - x.mean() + 1j * (y - y.mean())
    radius = 2 * points.std()
    r, angle = np.abs(points) / radius, np.angle(points)
    expected = [
        (n + 1) * abs(np.sum(r**m * eval_jacobi((n - m) // 2, m, 0, 1 - 2 * r**2) * np.exp(1j * m * angle)))
        for n in range(13)
        for m in range(n % 2, n + 1, 2)
    ]
    assert REGISTRY["zernike"](drawn("ell")) == pytest.approx(
        np.divide(expected, np.pi * radius**2), abs=0.01
    )


def test_geometry_of_plain_figures():
    geometry = REGISTRY["geometry"]
    assert geometry(drawn("bar")) == pytest.approx([4 * np.pi * 160 * 40 / 400**2, 1 / 4, 1, 1], abs=0.02)
    assert geometry(drawn("ell"))[1:] == pytest.approx([11 / 14, 84 / 119, 84 / 154], abs=0.02)
    # A circle of pixels has an outline 5% longer than the true one.
    assert geometry(drawn("disc")) == pytest.approx([0.9, 1, 1, np.pi / 4], abs=0.03)


def test_fourier_magnitudes_of_a_square_fall_with_the_square_of_the_frequency():
    frequencies = np.outer(np.arange(1, 17), [1, -1]).ravel()
    expected = (frequencies % 4 == 1) / frequencies**2
    assert REGISTRY["fourier"](drawn("square")) == pytest.approx(
        expected / np.linalg.norm(expected), abs=1e-3
    )
