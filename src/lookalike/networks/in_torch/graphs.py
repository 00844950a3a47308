"""The built-in networks in torch: their float32 ONNX graphs, run for a batch of pictures at once.

So a network is defined once, in `towers`. A graph is written for one picture; here every value has a further first
axis, of the batch, or of length 1 for a constant.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn import functional

from .device_runner import Pictures, Runner, loaded


def _linear(tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.linear(tokens, weight[0].T, bias[0])


def _add(first: Tensor, second: Tensor) -> Tensor:
    return first + second


def _concat(*parts: Tensor, axis: int) -> Tensor:
    count = max(map(len, parts))
    return torch.cat([part.expand(count, *part.shape[1:]) for part in parts], axis + 1)


def _slice(values: Tensor, starts: list[int], ends: list[int], axes: list[int]) -> Tensor:
    return values[(slice(None),) * (axes[0] + 1) + (slice(starts[0], ends[0]),)]


def _attend(query: Tensor, key: Tensor, value: Tensor, num_heads: int) -> Tensor:
    query = query.expand(len(key), *query.shape[1:])
    heads = (each[:, 0].unflatten(-1, (num_heads, -1)).transpose(1, 2) for each in (query, key, value))
    return functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)[:, None]


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": _add,
    "Cast": lambda values, to: values.float(),
    "Concat": _concat,
    "FastGelu": lambda values: functional.gelu(values, approximate="tanh"),
    "Gelu": functional.gelu,
    "LayerNormalization": lambda values, gain, epsilon: functional.layer_norm(
        values, gain.shape[1:], gain[0], eps=epsilon
    ),
    "MatMul": lambda values, weight: values @ weight[0],
    "MultiHeadAttention": _attend,
    "ReduceMean": lambda values, axes: values.mean([axis + 1 for axis in axes], keepdim=True),
    "Reshape": lambda values, shape: values.reshape(len(values), *shape),
    "Slice": _slice,
    "Transpose": lambda values, perm: values.permute(0, *(axis + 1 for axis in perm)),
}


class _Step(NamedTuple):
    function: Callable[..., Tensor]
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


class GraphRunner(Runner):
    def __init__(self, path: Path) -> None:
        super().__init__()
        graph = onnx.load(path).graph
        self.outputs = [each.name for each in graph.output]
        self.integers: dict[str, list[int]] = {}
        for constant in graph.initializer:
            array = onnx.numpy_helper.to_array(constant)
            if array.dtype.kind == "f":
                self.register_buffer(constant.name, torch.tensor(array[None], dtype=torch.float32))
            else:
                self.integers[constant.name] = array.tolist()
        self.steps: list[_Step] = []
        for node in graph.node:
            self._append(node)
        self.last_use = {name: step.output for step in self.steps for name in step.inputs}

    def _append(self, node: onnx.NodeProto) -> None:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        step = _Step(OPERATORS[node.op_type], list(node.input), node.output[0], attributes)
        last = self.steps[-1] if self.steps else None
        # Added apart, a bias would turn a half-precision product back into float32.
        if (
            last
            and (last.function, step.function) == (OPERATORS["MatMul"], _add)
            and step.inputs[0] == last.output
            and getattr(self, step.inputs[1], torch.empty(0)).dim() == 2
        ):
            step = _Step(_linear, [*self.steps.pop().inputs, step.inputs[1]], step.output, {})
        self.steps.append(step)

    def forward(self, pictures: Pictures, rows: int | None = None) -> Tensor:
        values: dict[str, Any] = {
            "input": self.stacked(pictures),
            **dict(self.named_buffers()),
            **self.integers,
        }
        for function, inputs, output, attributes in self.steps:
            values[output] = function(*(values[name] for name in inputs), **attributes)
            for name in inputs:
                if self.last_use[name] == output and name not in self.outputs:
                    values.pop(name, None)
        return torch.cat([values[name][:, 0, :rows].float() for name in self.outputs], 1)[:, :rows]


def encode(path: Path, identity: str, pictures: Pictures, device: str, rows: int | None) -> np.ndarray:
    """Like `Network.encode`; with `rows`, only that many rows for each picture."""
    return loaded((path, identity), lambda: GraphRunner(path)).encode(pictures, device, rows=rows)
