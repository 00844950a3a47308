"""Time the stock neural pipeline, DINOv2-small in transformers and torch, over a folder of images.

It needs only torch, transformers and pillow. It prints one line of JSON: `images`, `seconds` (imports,
loading the model, decoding and embedding) and `embedding_seconds` (without the imports and loading).
"""

import argparse
import json
import time
from pathlib import Path

MODEL = "facebook/dinov2-small"
SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--batch", type=int, default=8, help="images in one forward pass")
    parser.add_argument("--save", type=Path, help="write the paths and class tokens to this .npz file")
    options = parser.parse_args()
    paths = sorted(path for path in options.folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        parser.error(f"{options.folder} holds no images")

    started = time.perf_counter()
    import numpy as np
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(MODEL)
    model = AutoModel.from_pretrained(MODEL).eval()
    loaded = time.perf_counter()
    vectors = []
    with torch.inference_mode():
        for first in range(0, len(paths), options.batch):
            images = [Image.open(path).convert("RGB") for path in paths[first : first + options.batch]]
            vectors.append(model(**processor(images=images, return_tensors="pt")).pooler_output.clone())
    finished = time.perf_counter()

    if options.save:
        np.savez(options.save, paths=[str(path) for path in paths], vectors=torch.cat(vectors).numpy())
    seconds = {"seconds": round(finished - started, 3), "embedding_seconds": round(finished - loaded, 3)}
    print(json.dumps({"images": len(paths), **seconds, "threads": torch.get_num_threads()}))


if __name__ == "__main__":
    main()
