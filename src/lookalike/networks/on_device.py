"""The built-in networks on a device."""

from dataclasses import replace

import numpy as np

from .fitting import Fed
from .runtime import Tower, network
from .torch_process import call


def encode_on_device(tower: Tower, pictures: Fed) -> np.ndarray:
    """As `Network.encode` gives. torch runs the tower's float32 graph, whatever precision the CPU would use."""
    graph = network(replace(tower, precision="float32"))
    arguments = graph.path, graph.identity, list(pictures), pictures.device, pictures.rows
    return call(".in_torch.graphs", "encode", *arguments)
