"""How long a label set of the size of COCO's train2017 takes to load, and its memory.

    python benchmarks/label_sets.py [--images 118287]

The labels are made up, with COCO's 7.3 objects a picture and 24 points an outline. The pictures are tiny and alike.
"""

import argparse
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import lookalike


def write_set(folder: Path, count: int) -> None:
    random, picture = np.random.default_rng(0), io.BytesIO()
    Image.new("RGB", (16, 12)).save(picture, "PNG")
    for kind in ("images", "labels"):
        (folder / kind / "train").mkdir(parents=True)
    names, annotations = [f"class {number}" for number in range(80)], []
    for id in range(count):
        (folder / f"images/train/{id}.png").write_bytes(picture.getvalue())
        lines = []
        for code in random.integers(80, size=random.poisson(7.3)).tolist():
            outline = random.uniform(0, 240, 48).round(2).tolist()
            x, y, width, height = bbox = outline[:4]
            record = {"segmentation": [outline], "area": width * height, "iscrowd": 0, "bbox": bbox}
            annotations.append(
                json.dumps(record | {"id": len(annotations), "image_id": id, "category_id": code})
            )
            shares = np.divide([x + width / 2, y + height / 2, width, height], [640, 480] * 2)
            lines.append(" ".join([str(code), *(f"{share:.6f}" for share in shares)]))
        (folder / f"labels/train/{id}.txt").write_text("\n".join(lines))
    images = [{"id": id, "file_name": f"{id}.png", "width": 640, "height": 480} for id in range(count)]
    head = json.dumps(
        {"images": images, "categories": [{"id": n, "name": name} for n, name in enumerate(names)]}
    )
    (folder / "instances_train.json").write_text(f'{head[:-1]}, "annotations": [{",".join(annotations)}]}}')
    (folder / "data.yaml").write_text(f"train: images/train\nnames: {names}")


def load(folder: Path, table: str) -> None:
    with lookalike.Index(folder / "index") as index:
        start = time.process_time()
        index.add(metadata=folder / table)
        seconds = time.process_time() - start
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{table}: {seconds:.1f} s of processor time, {megabytes:,.0f} MB at most")
        index.remove(folder / table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=118_287)
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.step:
        run_steps(options.images)
    elif options.step[1] == "write":
        write_set(Path(options.step[0]), options.images)
    else:
        load(Path(options.step[0]), options.step[1])


def run_steps(count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        # Each step has a process of its own, so that its memory is its own.
        command = [sys.executable, __file__, f"--images={count}", "--step", name]
        subprocess.run([*command, "write"], check=True)
        print(f"The COCO file has {Path(name, 'instances_train.json').stat().st_size / 1e6:,.0f} MB.")
        with lookalike.Index(Path(name, "index")) as index:
            index.add(Path(name, "images"), "cld")
        for table in ("instances_train.json", "data.yaml"):
            subprocess.run([*command, table], check=True)


if __name__ == "__main__":
    main()
