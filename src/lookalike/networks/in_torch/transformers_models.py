"""A model in transformers' layout, built from the library's own classes alone."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...errors import ModelUnavailable
from ..checkpoints import cause
from ..hub_files import HubFiles
from ..preprocessing import ResizeCrop
from .device_runner import Pictures
from .hub import HubRunner, read_weights
from .vision import library

transformers = library("transformers")

_NO_CODE = {"trust_remote_code": False, "local_files_only": True}
_UNUSED = "pooler.", "mask_token", "num_batches_tracked"
"""Weights that a checkpoint may lack, as no vector depends on them."""


def _sanitised(settings: Any) -> Any:
    """A configuration without the entries that name code, kernels or other files."""
    if not isinstance(settings, dict):
        return settings
    if settings.get("quantization_config"):
        raise ValueError("its weights are quantised")
    return {
        key: _sanitised(value)
        for key, value in settings.items()
        if not key.startswith("_")
        and "_implementation" not in key
        and key not in ("auto_map", "transformers_weights")
    }


class TransformersRunner(HubRunner):
    def __init__(self, files: HubFiles) -> None:
        super().__init__(files)
        kind = files.config["model_type"]
        if kind not in transformers.CONFIG_MAPPING:
            raise ValueError(
                f"transformers {transformers.__version__} has no model type {kind}, and a model's own code is never run"
            )
        self.config = transformers.CONFIG_MAPPING[kind].from_dict(_sanitised(files.config))
        if hasattr(self.config, "mask_ratio"):  # A masked autoencoder would hide most patches, at random.
            self.config.mask_ratio = 0.0
        if (
            not any(path.name.endswith("processor_config.json") for path, *_ in files.stamp)
            and kind != "timm_wrapper"
        ):
            raise ValueError("it has no preprocessor_config.json, as a model of pictures does")
        self.model = self._load()
        self.processor = transformers.AutoImageProcessor.from_pretrained(
            files.folder, config=self.config, **_NO_CODE
        )
        self.channels = getattr(getattr(self.config, "vision_config", self.config), "num_channels", 3)
        resample = getattr(self.processor, "resample", None)
        self.filter = int(resample) if isinstance(resample, int) else Image.Resampling.BICUBIC
        self.has_class_token = any(
            "cls_token" in name or "class_embedding" in name for name, _ in self.model.named_parameters()
        )

    def _load(self) -> Any:
        if captions := self.config.model_type == "vision-encoder-decoder":
            base: Any = transformers.VisionEncoderDecoderModel
        else:
            base = transformers.MODEL_MAPPING[type(self.config)]
        # Given tensors and no folder, the library opens no file that the identity does not cover.
        model, found = base.from_pretrained(
            None,
            config=self.config,
            state_dict=read_weights(self.files),
            dtype=torch.float32,
            output_loading_info=True,
        )
        missing = sorted(found["missing_keys"])
        if needed := [name for name in missing if not any(part in name for part in _UNUSED)]:
            raise ValueError(f"its weights lack {needed[0]}, which would be random")
        self.has_pooler = not any("pooler." in name for name in missing)
        if self.files.has_text_tower and not (self.has_pooler and hasattr(model, "get_text_features")):
            raise ValueError("it has no vector that pictures and words share")
        return model.encoder if captions else model

    def preprocess(self, image: Image.Image) -> Mapping[str, Tensor]:
        if self.config.model_type == "timm_wrapper":
            return self.processor(images=image, return_tensors="pt")
        # Left to guess, it takes a picture that is 1 or 3 pixels high for one with its channels first.
        pixels = np.atleast_3d(np.array(image))
        return self.processor(images=[pixels], input_data_format="channels_last", return_tensors="pt")

    def scales(self) -> Iterator[int | tuple[int, int]]:
        size = dict(getattr(self.processor, "size", None) or {})
        if shorter := size.get("shortest_edge"):
            yield from (shorter, int(shorter / (getattr(self.processor, "crop_pct", None) or 1)))
        if size.get("width") and size.get("height"):
            yield size["width"], size["height"]

    def vectors(self, inputs: Mapping[str, Tensor]) -> Tensor:
        if self.files.has_text_tower:
            return self.model.get_image_features(**inputs, return_dict=True).pooler_output
        output = self.model(**inputs, return_dict=True)
        if self.has_pooler and (pooled := output.get("pooler_output")) is not None:
            return pooled.flatten(1)
        tokens = output.get("encoder_last_hidden_state", output["last_hidden_state"])
        if tokens.dim() == 4:
            return tokens.mean((2, 3))
        return tokens[:, 0] if self.has_class_token else tokens.mean(1)

    @cached_property
    def tokenizer(self) -> Any:
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.files.folder, config=self.config, **_NO_CODE
            )
            # Without its files, the library makes one that knows no word.
            if len(tokenizer) <= len(tokenizer.all_special_ids):
                raise ValueError("its files are missing")
        except Exception as error:
            raise ModelUnavailable(
                f"Cannot use the tokenizer of {self.files.name} ({cause(error)})."
            ) from None
        return tokenizer

    def encode_text(self, text: str) -> np.ndarray:
        length = min(self.tokenizer.model_max_length, self.config.text_config.max_position_embeddings)
        # SigLIP models were trained on lower case, padded to the full length, and read the last token.
        is_siglip = hasattr(self.model, "logit_bias")
        tokens = self.tokenizer(
            [text.lower() if is_siglip else text],
            padding="max_length" if is_siglip else False,
            max_length=length,
            truncation=True,
            return_tensors="pt",
        )
        with torch.no_grad():
            output = self.model.get_text_features(tokens["input_ids"].to(self.device), return_dict=True)
        return output.pooler_output[0].cpu().numpy()

    def calibration(self) -> tuple[float, float | None]:
        scale, bias = (getattr(self.model, name, None) for name in ("logit_scale", "logit_bias"))
        return (
            scale.exp().item() if scale is not None else 1 / self.model.temperature.item(),
            bias.item() if bias is not None else None,
        )


def resize_crop(files: HubFiles) -> ResizeCrop | None:
    return TransformersRunner.of(files).resize_crop


def encode(files: HubFiles, pictures: Pictures, device: str) -> np.ndarray:
    return TransformersRunner.of(files).encode(pictures, device)


def encode_text(files: HubFiles, text: str) -> np.ndarray:
    return TransformersRunner.of(files).encode_text(text)


def calibration(files: HubFiles) -> tuple[float, float | None]:
    return TransformersRunner.of(files).calibration()
