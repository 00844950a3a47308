"""One-layer, random-weight stand-ins for the networks, laid out as the publishers lay out the real ones.

    @pytest.fixture
    def models(tmp_path_factory, monkeypatch):
        use_tiny_models(monkeypatch, tmp_path_factory.getbasetemp())

They are as wide as the real ones, since the descriptors' lengths are fixed.
"""

import json
import string

import numpy as np
from safetensors.numpy import save_file

DINO = "dinov2-small"
SIGLIP = "siglip-base-patch16-224"
WORDS = ["red", "green", "blue", "bus", "horse", "a", "of", "photo"]
PIECES = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase, *(f"▁{word}" for word in WORDS)]
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "normalizer": {"type": "Lowercase"},
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
    "model": {"type": "Unigram", "unk_id": 2, "vocab": [[piece, -1.0] for piece in PIECES]},
}


class RandomTensors(dict):
    def __init__(self, seed, width):
        self.random = np.random.RandomState(seed)  # Its stream never changes; reference numbers depend on it.
        self.width = width

    def add(self, name, *shape, mean=0.0, spread=0.1):
        self[name] = (mean + spread * self.random.uniform(-1.7, 1.7, shape)).astype(np.float32)

    def linear(self, name, outputs, *inputs):
        self.add(f"{name}.weight", outputs, *inputs, spread=np.prod(inputs) ** -0.5)
        self.add(f"{name}.bias", outputs)

    def squares(self, *names):
        for name in names:
            self.linear(name, self.width, self.width)

    def norms(self, *names):
        for name in names:
            self.add(f"{name}.weight", self.width, mean=1, spread=0.3)
            self.add(f"{name}.bias", self.width)

    def mlp(self, name, inner):
        self.linear(f"{name}.fc1", inner, self.width)
        self.linear(f"{name}.fc2", self.width, inner)

    def save(self, folder, config):
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self, folder / "model.safetensors", metadata={"format": "pt"})
        (folder / "config.json").write_text(json.dumps(config))
        return folder


def write_dino(models_folder, seed=0, width=384):
    tensors, layer = RandomTensors(seed, width), "encoder.layer.0"
    tensors.add("embeddings.cls_token", 1, 1, width)
    tensors.add("embeddings.mask_token", 1, width)
    tensors.add("embeddings.position_embeddings", 1, 1 + 5 * 5, width, spread=0.5)
    tensors.linear("embeddings.patch_embeddings.projection", width, 3, 14, 14)
    tensors.squares(*(f"{layer}.attention.attention.{part}" for part in ("query", "key", "value")))
    tensors.squares(f"{layer}.attention.output.dense")
    tensors.mlp(f"{layer}.mlp", width)
    tensors.norms(f"{layer}.norm1", f"{layer}.norm2", "layernorm")
    for number in 1, 2:
        tensors.add(f"{layer}.layer_scale{number}.lambda1", width, mean=0.7, spread=0.3)
    config = {
        "model_type": "dinov2",
        "hidden_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": 6,
        "mlp_ratio": 1,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-6,
        "image_size": 5 * 14,
        "patch_size": 14,
    }
    return tensors.save(models_folder / DINO, config)


def token_numbers(*pieces):
    return [PIECES.index(piece) for piece in pieces] + [PIECES.index("</s>")] * (64 - len(pieces))


def write_siglip(models_folder, seed=0):
    width, inner = 768, 32
    tensors, head = RandomTensors(seed, width), "vision_model.head"
    for tower, positions in ("vision_model", 196), ("text_model", 64):
        layer = f"{tower}.encoder.layers.0"
        tensors.add(f"{tower}.embeddings.position_embedding.weight", positions, width)
        tensors.squares(*(f"{layer}.self_attn.{part}_proj" for part in ("q", "k", "v", "out")))
        tensors.mlp(f"{layer}.mlp", inner)
        tensors.norms(f"{layer}.layer_norm1", f"{layer}.layer_norm2")
    tensors.linear("vision_model.embeddings.patch_embedding", width, 3, 16, 16)
    tensors.add("text_model.embeddings.token_embedding.weight", len(PIECES), width, spread=1)
    tensors.add(f"{head}.probe", 1, 1, width, spread=1)
    tensors.add(f"{head}.attention.in_proj_weight", 3 * width, width, spread=width**-0.5)
    tensors.add(f"{head}.attention.in_proj_bias", 3 * width)
    tensors.squares(f"{head}.attention.out_proj", "text_model.head")
    tensors.mlp(f"{head}.mlp", inner)
    tensors.norms(f"{head}.layernorm", "vision_model.post_layernorm", "text_model.final_layer_norm")
    tensors.add("logit_scale", 1)
    tensors.add("logit_bias", 1)
    tower = {"num_hidden_layers": 1, "intermediate_size": inner}
    text = {**tower, "vocab_size": len(PIECES)}
    config = {"model_type": "siglip", "vision_config": tower, "text_config": text}
    folder = tensors.save(models_folder / SIGLIP, config)
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    return folder


def write_models(folder, seed=0):
    """Fill a folder for LOOKALIKE_MODELS. Another seed gives other weights."""
    write_dino(folder, seed)
    write_siglip(folder, seed)
    return folder


def use_tiny_models(monkeypatch, folder):
    """Make this process and its children use the stand-ins, which are kept with their graphs in `folder`."""
    if not (folder / "tiny-models").exists():
        write_models(folder / "tiny-models")
    monkeypatch.setenv("LOOKALIKE_MODELS", str(folder / "tiny-models"))
    monkeypatch.setenv("LOOKALIKE_CACHE", str(folder / "tiny-cache"))
