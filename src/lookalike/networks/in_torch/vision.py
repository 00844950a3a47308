"""Importing timm and transformers, which import torchvision."""

import importlib
from typing import Any

import torch


def library(name: str) -> Any:
    """PyPI's torchvision is built for CUDA, and beside a CPU build of torch its detection operators do not load.

    Its import then fails for want of two of them. Only its transforms are used, so it is enough to declare those.
    """
    try:
        importlib.import_module("torchvision")
    except RuntimeError as error:
        if "torchvision::nms" not in str(error):
            raise
        for operator in ("nms", "qnms"):
            torch.library.define(
                f"torchvision::{operator}", "(Tensor boxes, Tensor scores, float limit) -> Tensor"
            )
        importlib.import_module("torchvision")
    except ModuleNotFoundError:
        pass  # transformers does without it, and timm will say that it cannot.
    return importlib.import_module(name)
