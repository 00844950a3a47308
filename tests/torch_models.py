"""Tiny random models, and what their own libraries make of a picture.

These functions are called in Lookalike's torch process, so that the tests import torch only once.
"""

import json
import os
from unittest import mock

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from tiny_models import PIECES, TOKENIZER

from lookalike.networks.hub_files import hub_files
from lookalike.networks.in_torch import device_runner, graphs, timm_models, transformers_models
from lookalike.networks.in_torch.vision import library

timm, transformers = library("timm"), library("transformers")
SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = SMALL | {"image_size": 32, "patch_size": 8, "initializer_range": 0.2}
TEXT = SMALL | {
    "vocab_size": len(PIECES),
    "max_position_embeddings": 16,
    "eos_token_id": 2,
    "bos_token_id": 0,
}
SQUARE = {"height": 32, "width": 32}


def _transformers_model(kind):
    t = transformers
    if kind == "classifier":
        processor = t.ViTImageProcessor(size=SQUARE, image_mean=[0.2, 0.5, 0.7])
        return t.ViTForImageClassification(t.ViTConfig(**VISION)), processor
    if kind == "convolutions":
        config = t.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
        return t.ResNetModel(config), t.ConvNextImageProcessor(size={"shortest_edge": 32}, crop_pct=0.8)
    if kind == "any shape":
        processor = t.BitImageProcessor(size={"shortest_edge": 32}, do_center_crop=False)
        return t.Dinov2Model(t.Dinov2Config(**VISION)), processor
    if kind == "clip":
        processor = t.CLIPImageProcessor(size={"shortest_edge": 36}, crop_size=SQUARE)
        return t.CLIPModel(t.CLIPConfig(text_config=TEXT, vision_config=VISION, projection_dim=16)), processor
    return t.SiglipModel(t.SiglipConfig(text_config=TEXT, vision_config=VISION)), t.SiglipImageProcessor(
        size=SQUARE
    )


def write(folder, kind, seed=0):
    torch.manual_seed(seed)
    if kind == "timm swin":  # With the names of its first checkpoints.
        arguments = {"embed_dim": 6, "depths": [1, 1], "num_heads": [1, 1], "window_size": 4, "img_size": 32}
        model = timm.create_model("swin_tiny_patch4_window7_224", **arguments)
        model.pretrained_cfg["input_size"] = 3, 32, 32
        timm.models.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
        renamed = {
            name.replace("1.downsample", "0.downsample").replace("head.fc", "head"): each
            for name, each in model.state_dict().items()
        }
        save_file(renamed, folder / "model.safetensors")
        return
    if kind.startswith("timm"):
        arguments = {"in_chans": 1} if kind == "timm grey" else {}
        model = timm.create_model("test_convnext", num_classes=5, **arguments)
        grey = {"input_size": (1, 64, 64), "mean": (0.3,), "std": (0.2,)}
        model.pretrained_cfg |= grey if arguments else {"input_size": (3, 64, 64), "crop_pct": 0.9}
        timm.models.save_for_hf(model, folder, model_args=arguments, safe_serialization=not arguments)
        return
    for part in _transformers_model(kind):
        part.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "pad_token": "</s>",
        "model_input_names": ["input_ids"],
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


@torch.no_grad()
def vector(folder, kind, pixels):
    """As each library's manual has it."""
    image = Image.fromarray(pixels)
    if kind.startswith("timm"):
        model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        return model(transform(image.convert("L") if kind == "timm grey" else image)[None])[0].numpy()
    model = transformers.AutoModel.from_pretrained(folder)
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(images=image, return_tensors="pt")
    output = model.get_image_features(**inputs) if kind in ("clip", "siglip") else model(**inputs)
    return (output.last_hidden_state[0, 0] if kind == "classifier" else output.pooler_output).ravel().numpy()


@torch.no_grad()
def logits(folder, texts, pictures, padding):
    """(texts, pictures)"""
    images = transformers.AutoImageProcessor.from_pretrained(folder)(images=pictures, return_tensors="pt")
    tokenizer, model = (
        each.from_pretrained(folder) for each in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    rows = [
        model(
            **tokenizer([text], return_tensors="pt", padding=padding, max_length=16), **images
        ).logits_per_text
        for text in texts
    ]
    return torch.cat(rows).numpy()


class _MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def write_running_pickle(path, sign):
    torch.save({"weight": _MakesFolder(sign)}, path)


def in_half_precision(graph, pictures):
    """Encode as a CUDA device would, and say whether float16 was kept."""
    with mock.patch.object(device_runner, "HALF_PRECISION", {"cpu"}):
        runner = graphs.GraphRunner(graph)
        runner.move("cpu", pictures)
        return runner.encode(pictures, "cpu"), runner.in_half


def on_a_device_without_data(folder, kind, graph, pictures):
    """On torch's meta device, an operation fails if any of its tensors was left on the CPU."""

    if graph:
        runner = graphs.GraphRunner(graph)
    else:
        loader = timm_models.TimmRunner if kind.startswith("timm") else transformers_models.TransformersRunner
        runner = loader(hub_files(str(folder), "main")).validated()
        pictures = list(map(runner.resize_crop, pictures)) if runner.resize_crop else pictures
    runner.device = torch.device("meta")
    types = {each.dtype for each in (*runner.parameters(), *runner.buffers())}
    rows = runner.to("meta")(pictures)
    return rows.device.type, len(rows), torch.float64 in {*types, rows.dtype}


class _Fragile(device_runner.Runner):
    """Overflows in float16 for bright pictures, and has memory for three."""

    def forward(self, pictures):
        if len(pictures) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return self.stacked(pictures).float().flatten(1) @ torch.full((3, 2), 200.0)


def through_a_fragile_network(levels):
    pictures = [np.full((1, 1, 3), level, np.uint8) for level in levels]
    with mock.patch.object(device_runner, "HALF_PRECISION", {"cpu"}):
        runner = _Fragile()
        runner.move("cpu", pictures[:2])
        began_in_half = runner.in_half
        return began_in_half, runner.encode(pictures, "cpu")[:, 0].tolist()
