"""The stock neural pipeline, DINOv2-small or SigLIP in transformers and torch, over a folder of images.

It needs only torch, transformers and pillow. It prints one line of JSON: `images`, `embedding_seconds` (decoding
and embedding, without the imports and loading), and the `batch` and `workers` that it used.
"""

import argparse
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

DINO, SIGLIP = "facebook/dinov2-small", "google/siglip-base-patch16-224"
SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
CORES = torch.get_num_threads()
BATCHES = (1, 4, 16)


class Pipeline:
    def __init__(self, siglip, dtype):
        name = SIGLIP if siglip else DINO
        model = AutoModel.from_pretrained(name).eval()
        self.model = (model.vision_model if siglip else model).to(dtype)
        self.processor = AutoImageProcessor.from_pretrained(name)

    @torch.inference_mode()
    def _embed(self, paths):
        images = [Image.open(path).convert("RGB") for path in paths]
        pixels = self.processor(images=images, return_tensors="pt").pixel_values.to(self.model.dtype)
        return self.model(pixel_values=pixels).pooler_output.to(torch.float32, copy=True).numpy()

    def run(self, paths, batch, workers):
        """The seconds and the vectors. The workers share the cores, and each takes a batch at a time."""
        batches = [paths[first : first + batch] for first in range(0, len(paths), batch)]
        start = time.perf_counter()
        with ThreadPoolExecutor(workers, "", torch.set_num_threads, [max(1, CORES // workers)]) as pool:
            vectors = np.concatenate(list(pool.map(self._embed, batches)))
        return time.perf_counter() - start, vectors

    def quickest(self, paths):
        """The batch size, and whether to give all cores to one batch or one to each."""
        sample = paths[: max(BATCHES) * CORES]
        self.run(sample[:2], 1, 1)
        return min(itertools.product(BATCHES, {1, CORES}), key=lambda each: self.run(sample, *each)[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--batch", type=int, default=8, help="images in one forward pass")
    parser.add_argument("--workers", type=int, default=1, help="forward passes at a time")
    parser.add_argument("--tune", action="store_true", help="only print the quickest batch and workers")
    parser.add_argument("--save", type=Path, help="write the paths and class tokens to this .npz file")
    parser.add_argument("--siglip", action="store_true", help="run SigLIP's picture tower")
    parser.add_argument("--bfloat16", action="store_true", help="quicker where the processor has it")
    options = parser.parse_args()
    paths = sorted(path for path in options.folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        parser.error(f"{options.folder} holds no images")

    pipeline = Pipeline(options.siglip, torch.bfloat16 if options.bfloat16 else torch.float32)
    if options.tune:
        print(json.dumps(dict(zip(["batch", "workers"], pipeline.quickest(paths), strict=True))))
        return
    seconds, vectors = pipeline.run(paths, options.batch, options.workers)
    if options.save:
        np.savez(options.save, paths=[str(path) for path in paths], vectors=vectors)
    used = {"batch": options.batch, "workers": options.workers}
    print(json.dumps({"images": len(paths), "embedding_seconds": round(seconds, 3), **used}))


if __name__ == "__main__":
    main()
