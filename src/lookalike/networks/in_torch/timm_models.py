"""A model in timm's layout."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image
from torch import Tensor

from ..hub_files import HubFiles
from ..preprocessing import ResizeCrop
from .device_runner import Pictures
from .hub import HubRunner, read_weights
from .vision import library

timm = library("timm")


class TimmRunner(HubRunner):
    def __init__(self, files: HubFiles) -> None:
        super().__init__(files)
        config = files.config
        if not timm.is_model(name := config["architecture"]):
            raise ValueError(f"timm {timm.__version__} has no architecture {name}")
        if "pretrained_tag" in config:
            trained = timm.get_pretrained_cfg(f"{name}.{config['pretrained_tag']}").to_dict()
            config = config | {"num_classes": trained["num_classes"]}
        else:
            trained = config.get("pretrained_cfg", config)
        arguments = {"in_chans": trained.get("input_size", [3])[0]}
        if trained.get("fixed_input_size"):
            arguments["img_size"] = tuple(trained["input_size"][1:])
        arguments |= {key: config[key] for key in ("num_classes", "global_pool") if key in config}
        arguments |= config.get("model_args") or {}
        # Unlike `create_model`, the entry point reads no file that the arguments name.
        # Weights that it is given as pretrained pass its filter, which renames those of older checkpoints.
        arguments |= {"pretrained": True, "pretrained_cfg": {"state_dict": read_weights(files)}}
        arguments |= {"pretrained_cfg_overlay": None}
        self.model = timm.model_entrypoint(name.partition(".")[0])(**arguments)
        self.model.pretrained_cfg = self.model.default_cfg = None  # It holds a second copy of the weights.
        self.settings = timm.data.resolve_data_config(pretrained_cfg=trained)
        self.channels = arguments["in_chans"]
        # Fine-tuning at another size may have changed only the arguments.
        if trained.get("fixed_input_size"):
            self.settings["input_size"] = self.channels, *timm.layers.to_2tuple(arguments["img_size"])
        self.transform = timm.data.create_transform(**self.settings)
        self.filter = timm.data.str_to_pil_interp(self.settings["interpolation"])

    def preprocess(self, image: Image.Image) -> Mapping[str, Tensor]:
        return {"pixel_values": self.transform(image)[None]}

    def scales(self) -> Iterator[int | tuple[int, int]]:
        height, width = (
            math.floor(side / self.settings["crop_pct"]) for side in self.settings["input_size"][1:]
        )
        yield from (width, (width, height))

    def vectors(self, inputs: Mapping[str, Tensor]) -> Tensor:
        return self.model.forward_head(self.model.forward_features(inputs["pixel_values"]), pre_logits=True)


def resize_crop(files: HubFiles) -> ResizeCrop | None:
    return TimmRunner.of(files).resize_crop


def encode(files: HubFiles, pictures: Pictures, device: str) -> np.ndarray:
    return TimmRunner.of(files).encode(pictures, device)
