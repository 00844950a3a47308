"""Builders of the three built-in graphs. Each reads a published checkpoint, and returns files keyed by suffix."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from safetensors import safe_open

from .checkpoints import DINO, SIGLIP, WEIGHTS, Checkpoint
from .graph import Affine, Graph, Layer, Shape

ACTIVATIONS = {"gelu": "Gelu", "gelu_pytorch_tanh": "FastGelu"}
IMAGENET_MEAN_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
SIGLIP_MEAN_STD = np.full(3, 0.5), np.full(3, 0.5)
# What transformers assumes where SigLIP's config.json is silent.
SIGLIP_DEFAULTS = {
    "hidden_size": 768,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
}


class Tensors:
    """The tensors of one tower, read when asked for."""

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self.file = safe_open(folder / WEIGHTS, "numpy")
        self.prefix = prefix

    def __getitem__(self, name: str) -> np.ndarray:
        return self.file.get_tensor(self.prefix + name).astype(np.float64)

    def linear(self, name: str) -> Affine:
        return Affine(self[f"{name}.weight"].T, self[f"{name}.bias"])

    def norm(self, name: str) -> Affine:
        return Affine(np.diag(self[f"{name}.weight"]), self[f"{name}.bias"])


def read_config(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "config.json").read_text("utf-8-sig"))


def new_graph(config: dict[str, Any], model: Checkpoint, quantised: bool) -> Graph:
    if config["hidden_size"] != model.width:
        raise ValueError(f"its vectors have {config['hidden_size']} values, not {model.width}")
    activation = ACTIVATIONS[config["hidden_act"]]
    shape = Shape(config["hidden_size"], config["num_attention_heads"], config["layer_norm_eps"], activation)
    return Graph(shape, quantised)


def embed_patches(
    graph: Graph, tensors: Tensors, name: str, side: int, mean_std: tuple[np.ndarray, np.ndarray]
) -> str:
    """A token for each patch of the input, which is `side` × `side` uint8 RGB."""
    kernel = tensors[f"{name}.weight"].transpose(2, 3, 1, 0)
    patch, width = len(kernel), kernel.shape[-1]
    across = side // patch
    mean, deviation = (np.tile(each, patch * patch) for each in mean_std)
    standardise = Affine(np.diag(1 / (255 * deviation)), -mean / deviation)
    cut = graph.node("Reshape", graph.input(np.uint8, side, side, 3), np.array([across, patch, across, -1]))
    patches = graph.node("Transpose", cut, perm=[0, 2, 1, 3])
    patches = graph.node("Reshape", patches, np.array([1, across * across, -1]))
    project = Affine(kernel.reshape(-1, width), tensors[f"{name}.bias"])
    return graph.float_linear(graph.floats(patches), project.after(standardise).then(graph.rotation))


def dino_layer(tensors: Tensors, name: str) -> Layer:
    return Layer(
        tensors.norm(f"{name}.norm1"),
        tensors.linear(f"{name}.attention.attention.query"),
        tensors.linear(f"{name}.attention.attention.key"),
        tensors.linear(f"{name}.attention.attention.value"),
        tensors.linear(f"{name}.attention.output.dense").scaled(tensors[f"{name}.layer_scale1.lambda1"]),
        tensors.norm(f"{name}.norm2"),
        tensors.linear(f"{name}.mlp.fc1"),
        tensors.linear(f"{name}.mlp.fc2").scaled(tensors[f"{name}.layer_scale2.lambda1"]),
    )


def resized_positions(positions: np.ndarray, across: int) -> np.ndarray:
    """The square grid of position vectors at another size; OpenCV's bicubic filter is the same as torch's."""
    trained = round(len(positions) ** 0.5)
    planes = [
        cv2.resize(plane.reshape(trained, trained), (across, across), interpolation=cv2.INTER_CUBIC)
        for plane in positions.T
    ]
    return np.stack(planes, axis=-1).reshape(across * across, -1)


def dino_tokens(folder: Path, side: int, quantised: bool) -> dict[str, bytes]:
    """DINOv2. Outputs the class token and the mean patch token; then every token before the last norm's gain.

    Those stay in the rotated basis, which keeps their cosines, suits coarse rounding and costs no time.
    """
    config, tensors = read_config(folder), Tensors(folder)
    graph = new_graph(config, DINO, quantised)
    positions = tensors["embeddings.position_embeddings"][0] @ graph.rotation
    patches = embed_patches(graph, tensors, "embeddings.patch_embeddings.projection", side, IMAGENET_MEAN_STD)
    patches = graph.node("Add", patches, resized_positions(positions[1:], side // config["patch_size"]))
    tokens = graph.node(
        "Concat", tensors["embeddings.cls_token"] @ graph.rotation + positions[0], patches, axis=1
    )
    layers = (dino_layer(tensors, f"encoder.layer.{n}") for n in range(config["num_hidden_layers"]))
    tokens = graph.encode(tokens, layers)
    pooled = graph.rows(tokens, 0, 1), graph.node("ReduceMean", graph.rows(tokens, 1), axes=[1])
    norm = graph.unrotated(tensors.norm("layernorm"))
    return graph.finish(*(graph.float_linear(each, norm) for each in pooled), tokens) | graph.fused_files()


def siglip_layer(tensors: Tensors, name: str) -> Layer:
    return Layer(
        tensors.norm(f"{name}.layer_norm1"),
        tensors.linear(f"{name}.self_attn.q_proj"),
        tensors.linear(f"{name}.self_attn.k_proj"),
        tensors.linear(f"{name}.self_attn.v_proj"),
        tensors.linear(f"{name}.self_attn.out_proj"),
        tensors.norm(f"{name}.layer_norm2"),
        tensors.linear(f"{name}.mlp.fc1"),
        tensors.linear(f"{name}.mlp.fc2"),
    )


def siglip_tower(folder: Path, tower: str, quantised: bool) -> tuple[Graph, Tensors, Iterator[Layer]]:
    config = SIGLIP_DEFAULTS | read_config(folder)[f"{tower}_config"]
    tensors = Tensors(folder, f"{tower}_model.")
    layers = (siglip_layer(tensors, f"encoder.layers.{n}") for n in range(config["num_hidden_layers"]))
    return new_graph(config, SIGLIP, quantised), tensors, layers


def siglip_image(folder: Path, side: int, quantised: bool) -> dict[str, bytes]:
    """SigLIP's image encoder. Outputs the tokens pooled by a learnt probe's attention."""
    graph, tensors, layers = siglip_tower(folder, "vision", quantised)
    patches = embed_patches(graph, tensors, "embeddings.patch_embedding", side, SIGLIP_MEAN_STD)
    positions = tensors["embeddings.position_embedding.weight"] @ graph.rotation
    tokens = graph.encode(graph.node("Add", patches, positions), layers)
    norm = graph.unrotated(tensors.norm("post_layernorm"))
    weights, biases = (np.split(tensors[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
    query, key, value = (Affine(weight.T, bias) for weight, bias in zip(weights, biases, strict=True))
    attended = graph.attend(
        graph.constant(tensors["head.probe"] @ query.weight + query.bias),
        *(graph.linear(tokens, step.after(norm)) for step in (key, value)),
    )
    pooled = graph.float_linear(attended, tensors.linear("head.attention.out_proj"))
    mlp_in = tensors.linear("head.mlp.fc1").after(tensors.norm("head.layernorm"))
    hidden = graph.activate(graph.float_linear(graph.normalise(pooled), mlp_in))
    pooled = graph.node("Add", pooled, graph.float_linear(hidden, tensors.linear("head.mlp.fc2")))
    return graph.finish(pooled) | graph.fused_files()


def siglip_words(folder: Path, length: int, quantised: bool) -> dict[str, bytes]:
    """SigLIP's text encoder. Outputs the projected last token; its metadata has the tokenizer and calibration."""
    graph, tensors, layers = siglip_tower(folder, "text", quantised)
    table = tensors["embeddings.token_embedding.weight"].astype(np.float16 if quantised else np.float32)
    words = graph.floats(graph.node("Gather", table, graph.input(np.int64, 1, length)))
    tokens = graph.node("Add", words, tensors["embeddings.position_embedding.weight"])
    tokens = graph.encode(graph.node("MatMul", tokens, graph.rotation), layers)
    head = tensors.linear("head").after(graph.unrotated(tensors.norm("final_layer_norm")))
    last = graph.float_linear(graph.rows(tokens, -1), head)
    both = Tensors(folder)
    calibration = json.dumps([np.exp(both["logit_scale"]).item(), both["logit_bias"].item()])
    tokenizer = (folder / "tokenizer.json").read_text("utf-8-sig")
    return graph.finish(last, tokenizer=tokenizer, calibration=calibration)
