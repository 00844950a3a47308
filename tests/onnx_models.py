"""ONNX files whose output can be worked out by hand."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def write_graph(path, nodes, shape, constants=(), dtype=TensorProto.FLOAT, outputs=("out",), **saving):
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("pictures", dtype, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(values, name) for name, values in dict(constants).items()],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path, **saving
    )
    return path


def mixing(seed):
    return np.random.default_rng(seed).normal(size=(3 * 8 * 8, 16)).astype(np.float32)


def write_linear(path, seed=0, data_file=None):
    """Takes 8 × 8 pictures, and gives their values times `mixing(seed)`."""
    nodes = [
        helper.make_node("Flatten", ["pictures"], ["flat"]),
        helper.make_node("MatMul", ["flat", "w"], ["out"]),
    ]
    saving = {}
    if data_file:
        (path.parent / data_file).unlink(missing_ok=True)
        saving = {"save_as_external_data": True, "location": data_file}
    return write_graph(path, nodes, ["batch", 3, 8, 8], {"w": mixing(seed)}, **saving)
