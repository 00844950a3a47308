"""What holds for everything in the registry. Networks meet the same contract in their own tests."""

import doctest
import inspect
import re

import numpy as np
import pytest
from helpers import scene

import lookalike
from lookalike.descriptors import REGISTRY
from lookalike.distances import measure

PICTURES = {
    "one pixel": np.array([[[200, 30, 90]]], np.uint8),
    "black": np.zeros((40, 50, 3), np.uint8),
    "white": np.full((40, 50, 3), 255, np.uint8),
    "flat": np.full((90, 100, 3), (10, 200, 60), np.uint8),
    "grey": np.repeat(scene(1)[..., :1], 3, axis=2),
    "one row": scene(2, 512, 64)[:1],
    "two columns": scene(3, 64, 512)[:, :2],
    "ordinary": scene(4, 384, 256),
}


def check_contract(descriptor):
    vectors = np.stack([descriptor(pixels) for pixels in PICTURES.values()])
    assert vectors.shape[1] == descriptor.length
    assert np.isfinite(vectors).all()
    assert np.array_equal(vectors, [descriptor(pixels.copy()) for pixels in PICTURES.values()])
    assert not np.array_equal(vectors[-1], descriptor(scene(5, 384, 256)))
    rows = descriptor.comparable(vectors)
    for own, row in enumerate(rows):
        found = measure(descriptor.distance, row, rows)
        assert np.isfinite(found).all()
        assert found[own] == pytest.approx(0, abs=1e-3)
        assert found[own] <= found.min() + 1e-5
    assert descriptor.summary and descriptor.citation


@pytest.mark.parametrize("name", [name for name, each in REGISTRY.items() if not each.network])
def test_descriptor_is_deterministic_finite_and_matches_itself(name):
    check_contract(REGISTRY[name])


BUILT_IN = [name for name, each in REGISTRY.items() if each.built_in]


def sections(descriptor):
    _, *parts = re.split(r"^(\w+)\n-+\n", inspect.getdoc(descriptor.function), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("name", BUILT_IN)
def test_descriptor_documents_exactly_its_parameters(name):
    descriptor = REGISTRY[name]
    found = sections(descriptor)
    assert list(found) == ["Parameters", "Returns", "Examples"]
    names = ", ".join(re.findall(r"^(\S.*?) : ", found["Parameters"], re.MULTILINE)).split(", ")
    assert names == list(inspect.signature(descriptor.function).parameters)
    assert found["Returns"].startswith(f"{descriptor.dtype} array of shape")


@pytest.mark.parametrize("name", BUILT_IN)
def test_documented_ranges_are_the_enforced_ones(name):
    descriptor = REGISTRY[name]
    ranges = re.findall(r"^(\w+) : int, (\d+) to (\d+)$", sections(descriptor)["Parameters"], re.MULTILINE)
    for parameter, low, high in ranges:
        for inside, outside in (int(low), int(low) - 1), (int(high), int(high) + 1):
            descriptor.using(**{parameter: inside})
            with pytest.raises(lookalike.UsageError):
                descriptor.using(**{parameter: outside})


@pytest.mark.parametrize("name", BUILT_IN)
def test_descriptors_example_runs(name, tiny_models):
    text = sections(REGISTRY[name])["Examples"]
    assert re.search(rf'lookalike\.describe\(.*"{name}["(]', text)
    example = doctest.DocTestParser().get_doctest(text, {"lookalike": lookalike, "np": np}, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
