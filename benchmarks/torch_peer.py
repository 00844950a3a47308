"""Time the stock neural pipeline, DINOv2-small or SigLIP in transformers and torch, over a folder of images.

It needs only torch, transformers and pillow. It prints one line of JSON: `images`, `seconds` (imports,
loading the model, decoding and embedding) and `embedding_seconds` (without the imports and loading).
"""

import argparse
import json
import time
from pathlib import Path

DINO, SIGLIP = "facebook/dinov2-small", "google/siglip-base-patch16-224"
SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--batch", type=int, default=8, help="images in one forward pass")
    parser.add_argument("--save", type=Path, help="write the paths and class tokens to this .npz file")
    parser.add_argument("--siglip", action="store_true", help="run SigLIP's picture tower")
    parser.add_argument("--bfloat16", action="store_true", help="quicker where the processor has it")
    options = parser.parse_args()
    paths = sorted(path for path in options.folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        parser.error(f"{options.folder} holds no images")

    started = time.perf_counter()
    import numpy as np
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    name, dtype = SIGLIP if options.siglip else DINO, torch.bfloat16 if options.bfloat16 else torch.float32
    processor = AutoImageProcessor.from_pretrained(name)
    model = AutoModel.from_pretrained(name).eval()
    model = (model.vision_model if options.siglip else model).to(dtype)
    loaded = time.perf_counter()
    vectors = []
    with torch.inference_mode():
        for first in range(0, len(paths), options.batch):
            images = [Image.open(path).convert("RGB") for path in paths[first : first + options.batch]]
            pixels = processor(images=images, return_tensors="pt").pixel_values.to(dtype)
            vectors.append(model(pixel_values=pixels).pooler_output.to(torch.float32, copy=True))
    finished = time.perf_counter()

    if options.save:
        np.savez(options.save, paths=[str(path) for path in paths], vectors=torch.cat(vectors).numpy())
    seconds = {"seconds": round(finished - started, 3), "embedding_seconds": round(finished - loaded, 3)}
    print(json.dumps({"images": len(paths), **seconds, "threads": torch.get_num_threads()}))


if __name__ == "__main__":
    main()
