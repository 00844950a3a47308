"""The built-in networks on a device."""

from dataclasses import replace

import numpy as np

from .preprocessing import DeviceBatch
from .runtime import Tower, network
from .torch_process import call


def encode_on_device(tower: Tower, pictures: DeviceBatch) -> np.ndarray:
    """Like `Network.encode`, but torch runs the float32 graph, whatever precision the CPU would use."""
    graph = network(replace(tower, precision="float32"))
    arguments = graph.path, graph.identity, list(pictures), pictures.device, pictures.rows
    return call(".in_torch.graphs", "encode", *arguments)
