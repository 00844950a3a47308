"""A pre-norm transformer encoder as an ONNX graph, written directly in ONNX Runtime's fused operators."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from . import fused, vnni

FUSED = "com.microsoft"
GELU_DIP = 0.17
"""How far below zero GELU goes."""


@dataclass(frozen=True)
class Affine:
    """`x @ weight + bias`. Neighbouring linear steps are folded into one, in float64."""

    weight: np.ndarray
    bias: np.ndarray

    def then(self, matrix: np.ndarray) -> "Affine":
        return Affine(self.weight @ matrix, self.bias @ matrix)

    def scaled(self, gain: np.ndarray) -> "Affine":
        return Affine(self.weight * gain, self.bias * gain)

    def after(self, first: "Affine") -> "Affine":
        return Affine(first.weight @ self.weight, first.bias @ self.weight + self.bias)


@dataclass(frozen=True)
class Layer:
    """Attention, then an MLP. Each norm is given as its gain and bias."""

    attention_norm: Affine
    query: Affine
    key: Affine
    value: Affine
    output: Affine
    mlp_norm: Affine
    mlp_in: Affine
    mlp_out: Affine


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    epsilon: float
    activation: str
    """`Gelu` is exact; `FastGelu` is the tanh form."""


class _Extent(NamedTuple):
    """Where a graph's layers are: their first node and the one after, their input and output, and their steps."""

    start: int
    stop: int
    input: str
    output: str
    steps: int


def _empty_model() -> ModelProto:
    return helper.make_model(
        helper.make_graph([], "encoder", [], []),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)],
        ir_version=8,
    )


def _floats_named(name: str) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)


class Graph:
    """Collects nodes. Tokens are `[1, count, width]`, so no image ever shares a run with another."""

    def __init__(self, shape: Shape, quantised: bool) -> None:
        self.shape = shape
        self.quantised = quantised
        self.model = _empty_model()
        self._products: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        """The levels, scales and biases of each 8-bit step so far."""
        self._layers = _Extent(0, 0, "", "", 0)
        self.ones = self.constant(np.ones(shape.width))
        # A few channels of a transformer dwarf the others and would set the 8-bit scale for all. Tokens are
        # kept in a rotated basis where none does; the rotation is folded into the weights and costs no time.
        self.rotation = rotation_matrix(shape.width)

    def input(self, dtype: type, *shape: int) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.model.graph.input.append(helper.make_tensor_value_info("input", kind, shape))
        return "input"

    def constant(self, values: np.ndarray) -> str:
        name = f"c{len(self.model.graph.initializer)}"
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        self.model.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"n{len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def finish(self, *outputs: str, **facts: str) -> dict[str, bytes]:
        """The graph's file, keyed by its suffix. It carries `facts` as metadata."""
        self.model.graph.output.extend(map(_floats_named, outputs))
        helper.set_model_props(self.model, facts)
        return {"onnx": self.model.SerializeToString()}

    def fused_files(self) -> dict[str, bytes]:
        """The finished graph as a stem, layers and a head, if `fused` can run its layers."""
        if not self.quantised or self.shape.width != self.shape.heads * fused.HEAD:
            return {}
        whole, layers, steps = self.model.graph, self._layers, len(fused.STEPS)
        panels = [vnni.panels_of(*each) for each in self._products[: layers.steps]]
        kind = [(name, np.int32, each.shape) for name, each in zip(fused.STEPS, panels[:steps], strict=True)]
        records = io.BytesIO()
        np.save(records, np.array([tuple(panels[n : n + steps]) for n in range(0, len(panels), steps)], kind))
        return {
            "stem.onnx": self._part(whole.node[: layers.start], whole.input, [_floats_named(layers.input)]),
            "layers.npy": records.getvalue(),
            "head.onnx": self._part(whole.node[layers.stop :], [_floats_named(layers.output)], whole.output),
        }

    def _part(self, nodes: Sequence[Any], inputs: Iterable[Any], outputs: Iterable[Any]) -> bytes:
        part, used = _empty_model(), {name for node in nodes for name in node.input}
        part.graph.node.extend(nodes)
        part.graph.input.extend(inputs)
        part.graph.output.extend(outputs)
        part.graph.initializer.extend(each for each in self.model.graph.initializer if each.name in used)
        helper.set_model_props(part, {"epsilon": repr(self.shape.epsilon)})
        return part.SerializeToString()

    def _quantised(self, step: Affine) -> tuple[np.ndarray, np.ndarray]:
        levels, scales = quantise(step.weight)
        self._products.append((levels, scales, step.bias))
        return levels, scales

    def floats(self, values: str) -> str:
        return self.node("Cast", values, to=TensorProto.FLOAT)

    def rows(self, tokens: str, start: int, stop: int = 2**31) -> str:
        return self.node("Slice", tokens, np.array([start]), np.array([stop]), np.array([1]))

    def float_linear(self, tokens: str, step: Affine) -> str:
        return self.node("Add", self.node("MatMul", tokens, step.weight), step.bias)

    def linear(self, tokens: str, step: Affine) -> str:
        if not self.quantised:
            return self.float_linear(tokens, step)
        return self.node("DynamicQuantizeMatMul", tokens, *self._quantised(step), "", step.bias, domain=FUSED)

    def activated_linear(self, tokens: str, step: Affine) -> str:
        """GELU, then `step`. Each token gets its own scale, or one token's spike would coarsen the rest."""
        tokens = self.activate(tokens)
        if not self.quantised:
            return self.float_linear(tokens, step)
        peaks = self.node("Max", self.node("ReduceMax", tokens, axes=[2]), np.array(GELU_DIP))
        scaled = self.node("Div", tokens, peaks)
        product = self.node("DynamicQuantizeMatMul", scaled, *self._quantised(step), domain=FUSED)
        return self.node("Add", self.node("Mul", product, peaks), step.bias)

    def normalise(self, tokens: str) -> str:
        return self.node("LayerNormalization", tokens, self.ones, epsilon=self.shape.epsilon)

    def attend(self, query: str, key: str, value: str) -> str:
        return self.node("MultiHeadAttention", query, key, value, num_heads=self.shape.heads, domain=FUSED)

    def activate(self, tokens: str) -> str:
        return self.node(self.shape.activation, tokens, domain=FUSED)

    def encode(self, tokens: str, layers: Iterable[Layer]) -> str:
        """`tokens` after all `layers`, normalised. Both are in the rotated basis; see `unrotated`."""
        start, given = len(self.model.graph.node), tokens
        for layer in layers:
            normal, norm = self.normalise(tokens), self.unrotated(layer.attention_norm)
            attended = self.attend(
                *(self.linear(normal, step.after(norm)) for step in (layer.query, layer.key, layer.value))
            )
            tokens = self.node("Add", tokens, self.linear(attended, layer.output.then(self.rotation)))
            hidden = self.linear(self.normalise(tokens), layer.mlp_in.after(self.unrotated(layer.mlp_norm)))
            tokens = self.node(
                "Add", tokens, self.activated_linear(hidden, layer.mlp_out.then(self.rotation))
            )
        self._layers = _Extent(start, len(self.model.graph.node), given, tokens, len(self._products))
        return self.normalise(tokens)

    def unrotated(self, step: Affine) -> Affine:
        """`step`, changed to take tokens in the rotated basis."""
        return Affine(self.rotation.T @ step.weight, step.bias)


def quantise(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 levels, and a scale for each column.

    Without VNNI, x86 adds the products of two neighbouring rows in 16 bits. Keeping the magnitudes of each
    such pair to a sum of 128 means that it never saturates (255 × 128 < 2¹⁵).
    """
    pairs = np.abs(weight[0::2]) + np.abs(weight[1::2])
    scale = np.maximum(pairs.max(axis=0), 1e-12) / 127
    return np.rint(weight / scale).astype(np.int8), scale


def rotation_matrix(width: int) -> np.ndarray:
    """An orthogonal matrix that spreads each channel over all, and commutes with layer normalisation."""
    index = np.arange(width)
    cosines = np.cos(np.pi * np.outer(index, index + 0.5) / width)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    signs = np.random.RandomState(0).choice([-1.0, 1.0], width)
    signs[0] = 1  # The mean stays the mean.
    return (cosines.T * signs) @ cosines
