"""Tiny pictures and extreme parameters give a vector of the stated size, or a refusal."""

import itertools

import numpy as np
import pytest
from helpers import scene

from lookalike.descriptors import REGISTRY
from lookalike.errors import UsageError

NAMES = [name for name, each in REGISTRY.items() if not each.network]


@pytest.mark.parametrize("name", NAMES)
def test_every_small_size_is_described(name):
    rng = np.random.default_rng(0)
    for height, width in itertools.product([1, 2, 3, 4, 7, 33], repeat=2):
        assert (
            len(REGISTRY[name](rng.integers(0, 256, (height, width, 3), np.uint8))) == REGISTRY[name].length
        )


@pytest.mark.parametrize("name", NAMES)
def test_a_parameter_is_refused_or_works(name):
    for parameter, default in REGISTRY[name].defaults.items():
        with pytest.raises(UsageError):
            REGISTRY[name].using(**{parameter: "nonsense" if isinstance(default, str) else 10**12})
        for value in (-1e6, -1, 0, 1e-9, 0.5, 1, 2, 3, 16, 64, 256, 1e6):
            try:
                changed = REGISTRY[name].using(**{parameter: value})
            except UsageError:
                continue
            for pixels in (scene(1), scene(1)[:2, :3]):
                assert len(changed(pixels)) == changed.length


@pytest.mark.parametrize("settings", [{"weight": 1e-9}, {"duration": 1}, {"threshold": -69.9}])
def test_a_network_that_cannot_be_calibrated_is_refused(settings):
    with pytest.raises(UsageError, match="no weight makes white"):
        REGISTRY["snn"].using(**settings)
