"""A transformer's layers as kernels, with every product in 8 bits, those of attention too. It needs VNNI.

They compute what the int8 graph does, with its weights, but quantise per token where it quantises per tensor.
"""

import math

import numpy as np
from numpy import float32, int8, int32, uint8

from ..kernels import kernel
from .simd import SIMD_WIDTH, aligned, highest, load, lowest, rounded, store, total
from .vnni import BIASES, GROUP, ROWS, SCALES, SUMS, empty_panels, multiply

HEAD = SIMD_WIDTH
"""The only attention head width that is supported."""
STEPS = ("query", "key", "value", "output", "mlp_in", "mlp_out")
"""The fields of a layer's record. Each holds `vnni.panels_of` a matrix, with the norm before it folded in."""

_TINY = float32(1e-12)
_MASKED = -1e30
"""The attention score of the keys that only pad a panel."""
_LOG2_SCALE = math.log2(math.e) / math.sqrt(HEAD)
_GELU_REACH = 3.6
_GELU_GAP = (-0.001254016, 0.01751136, -0.09437359, 0.2276322, -0.1481469, -0.3327235, 0.4897916)
"""Coefficients of |x|⁷ to |x|: ReLU minus either form of GELU, to within 0.001, up to `_GELU_REACH`."""
_EXP_REACH = -16
_EXP_ROOT = (0.0001379, 0.0070651, 0.1725386, 1.9990218)
"""Coefficients of x³ to x⁰: the eighth root of 255 × 2ˣ, which it gives to within 0.2, from `_EXP_REACH` to 0."""
_DITHER = ((np.arange(SIMD_WIDTH, dtype=float32) * 39 % SIMD_WIDTH + 0.5) / SIMD_WIDTH - 0.5)[None]
"""Added to attention weights before rounding, or many that are each under half a level would all be lost."""


@kernel
def quantise(values: np.ndarray, levels: np.ndarray, ranges: np.ndarray) -> None:
    """Asymmetric uint8 quantisation of each row. `ranges`, of shape (rows, 2), gets its step and lowest value.

    Zero falls on a level. Most of GELU's outputs are zero, and their errors would all add up.
    """
    for row in range(len(values)):
        lows = highs = load(values, row, 0)
        for j in range(SIMD_WIDTH, values.shape[1], SIMD_WIDTH):
            vec = load(values, row, j)
            lows, highs = min(lows, vec), max(highs, vec)
        low = lowest(lows)
        step = max(highest(highs) - low, _TINY) / float32(254)
        ranges[row, 0], ranges[row, 1] = step, np.floor(low / step) * step
    for row in range(len(values)):  # A loop of its own, so that no row waits for its divisions.
        gain, low = float32(1) / ranges[row, 0], ranges[row, 1]
        for j in range(0, values.shape[1], SIMD_WIDTH):
            store(levels, row, j, (load(values, row, j) - low) * gain)


@kernel
def normalise(tokens: np.ndarray, epsilon: float, ranges: np.ndarray) -> None:
    """Layer normalisation of quantised tokens, which leaves their levels as they are."""
    width = tokens.shape[1]
    for row in range(len(tokens)):
        sums = load(tokens, row, 0)
        squares = sums * sums
        for j in range(SIMD_WIDTH, width, SIMD_WIDTH):
            vec = load(tokens, row, j)
            sums, squares = sums + vec, squares + vec * vec
        mean = total(sums) / width
        gain = 1 / math.sqrt(max(total(squares) / width - mean * mean, 0.0) + epsilon)
        ranges[row, 0], ranges[row, 1] = ranges[row, 0] * gain, (ranges[row, 1] - mean) * gain


@kernel
def gelu(values: np.ndarray) -> None:
    for row in range(len(values)):
        for j in range(0, values.shape[1], SIMD_WIDTH):
            vec = load(values, row, j)
            size = min(max(vec, vec * -1), _GELU_REACH)
            gap = size * _GELU_GAP[0]
            for power in range(1, len(_GELU_GAP)):
                gap = (gap + _GELU_GAP[power]) * size
            store(values, row, j, max(vec, 0) - gap)


@kernel
def softmax(scores: np.ndarray, levels: np.ndarray, ranges: np.ndarray) -> None:
    """The base-2 softmax of each row, quantised so that it still sums to 1."""
    for row in range(len(scores)):
        highs = load(scores, row, 0)
        for j in range(SIMD_WIDTH, scores.shape[1], SIMD_WIDTH):
            highs = max(highs, load(scores, row, j))
        ranges[row, 0] = highest(highs)
    (a, b, c, d), dither = _EXP_ROOT, load(_DITHER, 0, 0)
    for row in range(len(scores)):
        high, sums = ranges[row, 0], load(scores, row, 0) * 0
        for j in range(0, scores.shape[1], SIMD_WIDTH):
            power = max(load(scores, row, j) - high, _EXP_REACH)
            root = ((power * a + b) * power + c) * power + d
            square = root * root
            fourth = square * square
            shares = fourth * fourth + dither
            store(levels, row, j, shares)
            sums = sums + rounded(shares)
        ranges[row, 0], ranges[row, 1] = float32(1) / total(sums), 0


@kernel
def _quantise_head(
    values: np.ndarray, head: int, levels: np.ndarray, ranges: np.ndarray, sums: np.ndarray
) -> None:
    """Quantise the head that starts at column `head` to int8. The rows of `ranges` get steps, centres and 1 / steps."""
    lows = highs = load(values, 0, head)
    for row in range(len(values)):
        vec = load(values, row, head)
        lows, highs = min(lows, vec), max(highs, vec)
    store(ranges, 0, 0, max(highs - lows, _TINY) * (1 / 254))
    store(ranges, 1, 0, (highs + lows) * 0.5)
    for j in range(HEAD):
        ranges[2, j] = float32(1) / ranges[0, j]
    centres, gains = load(ranges, 1, 0), load(ranges, 2, 0)
    for row in range(len(values)):
        vec = (load(values, row, head) - centres) * gains
        store(levels, row, 0, vec)
        sums[row] = total(rounded(vec))


@kernel
def _fill_key_panels(words: np.ndarray, sums: np.ndarray, panels: np.ndarray, floats: np.ndarray) -> None:
    """Pack the keys as columns. Their centres are left out, as they add the same to all of a query's scores."""
    for key in range(len(sums)):
        for group in range(HEAD // GROUP):
            panels[key // SIMD_WIDTH, group, key % SIMD_WIDTH] = words[key, group]
        floats[key // SIMD_WIDTH, SUMS, key % SIMD_WIDTH] = sums[key]


@kernel
def _fill_value_panel(levels: np.ndarray, ranges: np.ndarray, panel: np.ndarray, floats: np.ndarray) -> None:
    """Pack the values as rows. Their centres become the biases, as the attention weights sum to 1."""
    for group in range(len(levels) // GROUP):
        for j in range(HEAD):
            word = int32(0)
            for n in range(GROUP):
                word = int32(word | int32(uint8(levels[GROUP * group + n, j])) << 8 * n)
            panel[group, j] = word
    store(floats, len(floats) + SCALES, 0, load(ranges, 0, 0))
    store(floats, len(floats) + BIASES, 0, load(ranges, 1, 0))


@kernel
def _scaled_head(queries: np.ndarray, head: int, ranges: np.ndarray, out: np.ndarray) -> None:
    """Fold the keys' quantisation steps into the queries, so that the keys need no scale."""
    steps = load(ranges, 0, 0) * _LOG2_SCALE
    for row in range(len(out)):
        store(out, row, 0, load(queries, row, head) * steps)


def _rounded_up(count: int, step: int) -> int:
    return count + -count % step


class Attention:
    """Multi-head self-attention among `count` tokens, with its buffers."""

    def __init__(self, count: int) -> None:
        rows, columns = _rounded_up(count, ROWS), _rounded_up(count, SIMD_WIDTH)
        self._signed = aligned((_rounded_up(count, GROUP), HEAD), int8)
        self._head_ranges, self._sums = aligned((3, HEAD), float32), np.empty(count, float32)
        self._keys, self._values = empty_panels(HEAD, columns), empty_panels(len(self._signed), HEAD)
        self._keys.view(float32)[:, SCALES] = 1
        self._keys.view(float32)[-1, BIASES, SIMD_WIDTH - (columns - count) :] = _MASKED
        self._head, self._scores = aligned((rows, HEAD), float32), aligned((rows, columns), float32)
        self._levels, self._shares = aligned((rows, HEAD), uint8), aligned((rows, columns), uint8)
        self._ranges = aligned((rows, 2), float32)

    def __call__(self, queries: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
        """Replace `queries`, whose rows are a multiple of `ROWS`, with the attention's output."""
        signed, head_ranges, sums, ranges = self._signed, self._head_ranges, self._sums, self._ranges
        one_head, scores = self._head[: len(queries)], self._scores[: len(queries)]
        words, key_floats, value_floats = (
            signed.view(int32),
            self._keys.view(float32),
            self._values.view(float32),
        )
        for head in range(0, queries.shape[1], HEAD):
            _quantise_head(values, head, signed, head_ranges, sums)
            _fill_value_panel(signed, head_ranges, self._values[0], value_floats[0])
            _quantise_head(keys, head, signed, head_ranges, sums)
            _fill_key_panels(words, sums, self._keys, key_floats)
            _scaled_head(queries, head, head_ranges, one_head)
            quantise(one_head, self._levels, ranges)
            multiply(self._levels, ranges, self._keys, scores, 0)
            softmax(scores, self._shares, ranges)
            multiply(self._shares, ranges, self._values, queries, head)


class Workspace:
    """Runs layers on `count` tokens at a time. Each thread needs its own."""

    def __init__(self, layers: np.ndarray, epsilon: float, count: int) -> None:
        self._layers, self._epsilon, self._count = layers, epsilon, count
        rows = _rounded_up(count, ROWS)
        width, inner = (layers[step].shape[1] * SIMD_WIDTH for step in ("query", "mlp_in"))
        self._tokens, self._update, self._keys, self._values = aligned((4, rows, width), float32)
        self._levels, self._ranges = aligned((rows, width), uint8), aligned((rows, 2), float32)
        self._hidden, self._hidden_levels = aligned((rows, inner), float32), aligned((rows, inner), uint8)
        self._attend = Attention(count)

    def run(self, tokens: np.ndarray, layers: slice, first_tile: bool = False) -> np.ndarray:
        """`tokens` after those layers. Of a single layer, just the `first_tile` of rows may be asked for.

        The result lies in the workspace, until the next run.
        """
        count = min(ROWS, self._count) if first_tile else self._count
        self._tokens[: self._count], self._tokens[self._count :] = tokens, 0
        for layer in zip(*(self._layers[step][layers] for step in STEPS), strict=True):
            self._run_layer(_rounded_up(count, ROWS), *layer)
        return self._tokens[:count]

    def _run_layer(self, rows: int, *panels: np.ndarray) -> None:
        query, key, value, output, mlp_in, mlp_out = panels
        tokens, update, hidden = self._tokens[:rows], self._update[:rows], self._hidden[:rows]
        levels, ranges = self._levels, self._ranges
        quantise(self._tokens, levels, ranges)
        normalise(self._tokens, self._epsilon, ranges)
        multiply(levels, ranges, query, update, 0)
        multiply(levels, ranges, key, self._keys, 0)
        multiply(levels, ranges, value, self._values, 0)
        self._attend(update, self._keys[: self._count], self._values[: self._count])
        quantise(update, levels, ranges)
        multiply(levels, ranges, output, update, 0)
        tokens += update

        quantise(tokens, levels, ranges)
        normalise(tokens, self._epsilon, ranges)
        multiply(levels, ranges, mlp_in, hidden, 0)
        gelu(hidden)
        quantise(hidden, self._hidden_levels, ranges)
        multiply(self._hidden_levels, ranges, mlp_out, update, 0)
        tokens += update
