"""`index --device` against a transformers loop with a DataLoader, and its vectors against the CPU's.

python benchmarks/device.py FOLDER --device cuda [--files 20000] [--siglip]

It needs the torch extra. Both sides run the same weights on whole pictures of the same size, with a worker for each
core. The loop gets its best batch size and, on cuda, float16 and pinned memory. Its time leaves out imports, loading
and a warm-up; Lookalike's leaves out the time that it takes to index a few files, and includes hashing and storing.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import cost, distinct_copies, pictures_in, table
from PIL import Image

import lookalike
from lookalike.cores import available_cores
from lookalike.descriptors.neural import DINO_SIDE, SIGLIP_SIDE
from lookalike.networks.checkpoints import DINO, SIGLIP

FEW, COMPARED = 8, 100


class Pictures:
    def __init__(self, paths, processor):
        self.paths, self.processor = paths, processor

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, number):
        image = Image.open(self.paths[number]).convert("RGB")
        return self.processor(images=image, return_tensors="pt").pixel_values[0]


def loop(options):
    """Print the best batch size and the images a second."""
    import torch

    from lookalike.networks.in_torch.vision import library

    transformers, on_cuda = library("transformers"), options.device.startswith("cuda")
    name, side = (SIGLIP.repository, SIGLIP_SIDE) if options.siglip else (DINO.repository, DINO_SIDE)
    dtype = torch.float16 if on_cuda else torch.float32
    model = transformers.AutoModel.from_pretrained(name, dtype=dtype).eval()
    model = (model.vision_model if options.siglip else model).to(options.device)
    whole = {"size": {"height": side, "width": side}, "do_center_crop": False}
    processor = transformers.AutoImageProcessor.from_pretrained(name, **whole)

    @torch.inference_mode()
    def rate(paths, batch):
        loader = torch.utils.data.DataLoader(
            Pictures(paths, processor), batch, num_workers=available_cores(), pin_memory=on_cuda
        )
        start, vectors = time.perf_counter(), []
        for pixels in loader:
            vectors.append(
                model(pixel_values=pixels.to(options.device, dtype, non_blocking=True)).pooler_output.clone()
            )
        torch.cat(vectors).cpu()
        return len(paths) / (time.perf_counter() - start)

    paths = pictures_in(options.folder)
    rate(paths[:FEW], FEW)
    sizes = (4, 16) if options.device == "cpu" else (32, 64, 128, 256)
    best = max(sizes, key=lambda batch: rate(paths[: len(paths) // 4], batch))
    print(best, rate(paths, best))


def agreement(index, method):
    """Cosines between the stored vectors and those that a search computes on the CPU."""
    with lookalike.Index(index) as opened:
        entries = list(opened.browse(limit=COMPARED))
        stored = np.array([opened.describe(each.id, method) for each in entries], float)
    again = np.array([lookalike.describe(each.path, method) for each in entries], float)
    return np.vecdot(stored, again) / np.linalg.norm(stored, axis=1) / np.linalg.norm(again, axis=1)


def rows(options, work):
    sources, method = pictures_in(options.folder), "siglip-image" if options.siglip else "dino"
    sources = sources[:: max(1, len(sources) // options.files)]
    many, few = (
        distinct_copies(sources, options.files, work / "many"),
        distinct_copies(sources, FEW, work / "few"),
    )
    flags = ["--device", options.device, *["--siglip"] * options.siglip]
    batch, theirs = subprocess.check_output([sys.executable, __file__, many, "--loop", *flags]).split()[-2:]
    yield f"transformers, batches of {int(batch)}", f"{float(theirs):.1f}", "1.0", ""

    def seconds(folder, index):
        command = "index", folder, "--method", method, "--device", options.device, "--index", work / index
        return cost(sys.executable, "-m", "lookalike", *command).seconds

    start_up = min(seconds(few, index) for index in ("first", "second"))  # The first may build the graphs.
    ours = (options.files - FEW) / (seconds(many, "index") - start_up)
    cosines = agreement(work / "index", method)
    name = f"index --method {method} --device {options.device}"
    yield name, f"{ours:.1f}", f"{ours / float(theirs):.1f}", f"{cosines.mean():.4f}, {cosines.min():.4f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", required=True)
    parser.add_argument("--files", type=int, help="by default 20,000, or 150 on the CPU")
    parser.add_argument("--siglip", action="store_true", help="compare SigLIP, and not DINOv2")
    parser.add_argument("--loop", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.loop:
        loop(options)
        return
    options.files = options.files or (150 if options.device == "cpu" else 20_000)
    with tempfile.TemporaryDirectory() as scratch:
        header = ["", "images a second", "÷ the loop's", "cosine to the CPU's: mean, lowest"]
        table(header, rows(options, Path(scratch)))


if __name__ == "__main__":
    main()
