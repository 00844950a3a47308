"""The 8-bit kernels against NumPy in float64."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import scene
from llvmlite import binding
from tiny_models import write_dino

from lookalike.descriptors import REGISTRY
from lookalike.networks import fused, vnni

pytestmark = pytest.mark.skipif(not vnni.LANES, reason="This processor has no VNNI.")


def quantised(values, kernel=fused.quantise):
    levels, ranges = np.empty(values.shape, np.uint8), np.empty((len(values), 2), np.float32)
    kernel(values, levels, ranges)
    return levels, ranges


def restored(levels, ranges):
    return levels * ranges[:, :1].astype(float) + ranges[:, 1:]


def softmax(scores):
    shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(6, 64, 64), (18, 32, 100), (228, 1536, 384)])
def test_a_product_is_exact(rows, depth, columns):
    random = np.random.default_rng(rows)
    weights, (scales, biases) = (
        random.integers(-127, 128, (depth, columns), np.int8),
        random.random((2, columns)),
    )
    left = random.integers(0, 256, (rows, depth + -depth % 64), np.uint8)
    left[0], weights[:, 0] = 255, 127  # 16-bit sums would saturate.
    ranges = random.normal(size=(rows, 2)).astype(np.float32)
    out = np.full((rows, 128 + columns + -columns % 64), 7, np.float32)
    vnni.multiply(left, ranges, vnni.panels_of(weights, scales, biases), out, 64)
    expected = restored(left, ranges)[:, :depth] @ (weights * scales) + biases
    assert np.allclose(out[:, 64 : 64 + columns], expected, rtol=1e-5, atol=0.01)
    assert (out[:, :64] == 7).all() and (out[:, -64:] == 7).all()


def test_a_product_is_exact_with_short_registers_too(tmp_path):
    if not binding.get_host_cpu_features().get("avxvnni"):
        pytest.skip("This processor has no AVX-VNNI.")
    script = (
        "import test_networks_fused as t; assert t.vnni.LANES == 8; t.test_a_product_is_exact(18, 32, 100)"
    )
    laptop = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avxvnni", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | laptop, cwd=Path(__file__).parent
    )


def test_each_token_is_quantised_and_normalised_on_its_own_scale():
    tokens = np.random.default_rng(0).normal(1, 1, (4, 192)) * [[1e-3], [1], [1e4], [0]]
    levels, ranges = quantised(tokens.astype(np.float32))
    assert (np.abs(restored(levels, ranges) - tokens) <= np.ptp(tokens, axis=1, keepdims=True) / 507).all()
    fused.normalise(tokens.astype(np.float32), 1e-6, ranges)
    expected = (tokens - tokens.mean(axis=1, keepdims=True)) / np.sqrt(
        tokens.var(axis=1, keepdims=True) + 1e-6
    )
    assert np.abs(restored(levels, ranges) - expected).max() < 0.015


def test_zeros_stay_zeros():
    values = np.zeros((20, 64), np.float32)
    values[:, 0], values[:, 1] = -0.17, np.geomspace(0.1, 500, 20)
    assert np.abs(restored(*quantised(values))[:, 2:]).max() < 1e-6


def test_gelu_is_close_to_both_its_forms():
    x = np.concatenate([np.linspace(-8, 8, 1278), [-1e4, 1e4]])
    found = x[None].astype(np.float32)
    fused.gelu(found)
    assert np.abs(found - x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2).max() < 0.001
    assert np.abs(found - x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2).max() < 0.001


def test_softmax_keeps_the_sum_of_shares_too_small_for_a_level():
    scores = np.full((2, 256), -10, np.float32)
    scores[:, 0], scores[1, 1:] = 0, np.linspace(-40, 0, 255)
    shares, expected = restored(*quantised(scores, fused.softmax)), softmax(scores * math.log(2))
    assert shares[0, 1:].sum() == pytest.approx(255 / (1024 + 255), abs=0.005)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert np.abs(shares - expected).max() < 0.004
    assert not shares[1, 1:128].any()


@pytest.mark.parametrize("count", [1, 5, 64, 65, 226])
@pytest.mark.parametrize("sharpness", [0.3, 2])
def test_attention_matches_floats(count, sharpness):
    random = np.random.default_rng(count)
    queries = random.normal(0, sharpness, (count + -count % vnni.ROWS, 128)).astype(np.float32)
    keys, values = (random.normal(size=(2, count, 128)) + random.normal(0, 20, (2, 1, 128))).astype(
        np.float32
    )
    heads = slice(64), slice(64, 128)
    expected = np.hstack(
        [softmax(queries[:, h] @ keys[:, h].T.astype(float) / 8) @ values[:, h] for h in heads]
    )
    fused.Attention(count)(queries, keys, values)
    assert np.sqrt(np.mean((queries - expected) ** 2)) < 0.015


def test_heads_of_another_width_run_as_a_whole_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_MODELS", str(tmp_path))
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))
    config = write_dino(tmp_path) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_attention_heads": 12}))
    vectors = [REGISTRY["dino"].using(side=56, precision=each)(scene(1)) for each in ("int8", "float32")]
    assert np.corrcoef(vectors)[0, 1] > 0.999
    assert not list(tmp_path.rglob("*.npy"))
