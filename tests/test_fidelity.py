import math

import numpy as np
import pytest
from helpers import scene
from skimage.metrics import mean_squared_error, normalized_root_mse, peak_signal_noise_ratio

from lookalike.descriptors.planes import grey
from lookalike.inspection.fidelity import Fidelity, fidelity


def test_measures_equal_scikit_image():
    first, second = scene(1), scene(2)
    found, planes = fidelity(first, second), (grey(first), grey(second))
    assert found.mse == pytest.approx(mean_squared_error(*planes))
    assert found.rmse**2 == pytest.approx(found.mse)
    assert found.psnr == pytest.approx(peak_signal_noise_ratio(*planes))
    assert found.image_fidelity == pytest.approx(1 - normalized_root_mse(*planes) ** 2)
    assert not found.resized


def test_the_second_picture_is_resized_to_the_first():
    picture = scene(1)
    doubled = picture.repeat(2, axis=0).repeat(2, axis=1)
    assert fidelity(picture, doubled) == Fidelity(0, 0, math.inf, 1, resized=True)


def test_black_pictures_divide_by_no_zero():
    black = np.zeros((3, 3, 3), np.uint8)
    assert fidelity(black, black) == Fidelity(0, 0, math.inf, 1, resized=False)
    assert fidelity(black, black + 255) == Fidelity(255**2, 255, 0, -math.inf, resized=False)
