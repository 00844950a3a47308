"""Writes data/networks.npz: what transformers computes for the published models and the tiny ones.

Run it as a script where torch, transformers and sentencepiece are installed.
"""

import tempfile
from pathlib import Path

import numpy as np
import tiny_models

REFERENCE = Path(__file__).parent / "data" / "networks.npz"
DINO_SIDES = (210, 224)
TEXTS = [
    "red bus",
    "A photo of a HORSE, galloping!",
    "  CT/MR <scan>\tof the\nchest's  left-upper lobe ",
    "Café naïve ﬁn \uff21 東京 🙂 straße",
    "",
    "?!",
    "snake▁case",
    "blue " * 100,
    "x" * 3000,
]
EMBEDDED_TEXTS = 2


def picture(side):
    """Rings, checks and a ramp in whole numbers, so that every platform draws the same."""
    y, x = np.mgrid[:side, :side]
    rings = ((x - side // 3) ** 2 + (y - side // 2) ** 2) // 24 % 256
    return np.dstack([rings, 40 + 170 * ((x // 23 + y // 37) % 2), (x + 2 * y) * 85 // side]).astype(np.uint8)


def main():
    import torch
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    def prepared(repository, side):
        processor = AutoImageProcessor.from_pretrained(repository)
        return processor(picture(side), do_resize=False, do_center_crop=False, return_tensors="pt")

    torch.set_grad_enabled(False)
    dino_name, siglip_name = f"facebook/{tiny_models.DINO}", f"google/{tiny_models.SIGLIP}"
    tokens = AutoTokenizer.from_pretrained(siglip_name)(
        TEXTS, padding="max_length", truncation=True
    ).input_ids
    tiny_tokens = [
        tiny_models.token_numbers("▁red", "▁bus"),
        tiny_models.token_numbers("▁a", "▁photo", "▁of", "▁a", "▁horse", "▁", *"galloping"),
    ]
    vectors = {}
    with tempfile.TemporaryDirectory() as scratch:
        tiny = tiny_models.write_models(Path(scratch))
        for kind, dino, siglip, rows in (
            ("published", dino_name, siglip_name, tokens[:EMBEDDED_TEXTS]),
            ("tiny", tiny / tiny_models.DINO, tiny / tiny_models.SIGLIP, tiny_tokens),
        ):
            model = AutoModel.from_pretrained(dino)
            for side in DINO_SIDES:
                hidden = model(**prepared(dino_name, side)).last_hidden_state[0]
                vectors[f"{kind} dino {side}"] = hidden[0]
                vectors[f"{kind} dino-patches {side}"] = hidden[1:].mean(0)
            model = AutoModel.from_pretrained(siglip)
            vectors[f"{kind} siglip-image 224"] = model.vision_model(
                **prepared(siglip_name, 224)
            ).pooler_output[0]
            vectors[f"{kind} words"] = model.text_model(torch.tensor(rows)).pooler_output
    halves = {name: vector.half().numpy() for name, vector in vectors.items()}
    np.savez_compressed(REFERENCE, tokens=np.array(tokens, np.int16), **halves)


if __name__ == "__main__":
    main()
