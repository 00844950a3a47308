"""Indexing from containers and from a bucket, against loose files: python benchmarks/data_sets.py FOLDER

Each figure is the quickest of some whole `index` commands. The bucket needs SeaweedFS's `weed` on PATH.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import datasets
import webdataset
from common import LOOKALIKE, cost

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from buckets import SeaweedFS, relay, settings


def pack(folder, pictures):
    """Loose files, and the same as each kind of container."""
    classes = sorted({name.partition("/")[0] for name in pictures})
    labels = [classes.index(name.partition("/")[0]) for name in pictures]
    for name, data in pictures.items():
        (folder / "loose" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "loose" / name).write_bytes(data)
    for kind in ("zip", "tar", "gztar"):
        shutil.make_archive(folder / "set", kind, folder / "loose")
    with webdataset.TarWriter(str(folder / "webdataset.tar")) as writer:
        for number, (data, label) in enumerate(zip(pictures.values(), labels, strict=True)):
            writer.write({"__key__": f"{number:07}", "jpg": data, "cls": label, "txt": classes[label]})
    rows = {"image": [{"bytes": data, "path": name} for name, data in pictures.items()], "label": labels}
    features = datasets.Features({"image": datasets.Image(), "label": datasets.ClassLabel(names=classes)})
    datasets.Dataset.from_dict(rows, features).to_parquet(folder / "set.parquet")


def compare(sources, scratch, method, repeats, **environment):
    runs = {source: [] for source in sources}
    for _ in range(repeats):
        for source in sources:
            shutil.rmtree(scratch / "index", ignore_errors=True)
            command = LOOKALIKE, "index", source, "--method", method, "--index", scratch / "index"
            first, again = (cost(*command, **environment) for _ in range(2))
            runs[source].append((first.seconds, first.megabytes, again.seconds))
    loose = min(runs[sources[0]])[0]
    for source, found in runs.items():
        seconds, memory, again = min(found)
        name = str(source).removeprefix(f"{scratch}{os.sep}")
        print(
            f"{name:28} {seconds:6.2f} s {seconds / loose:5.2f}× {memory:5.0f} MB, again {again:.2f} s",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEGs in a folder for each class.")
    parser.add_argument(
        "--times", type=int, default=1, help="Take each so often, with other bytes at its end."
    )
    parser.add_argument("--method", default="classic")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--bucket", type=float, metavar="MS", help="Use a bucket, with this delay a request.")
    options = parser.parse_args()
    datasets.disable_progress_bars()
    pictures = {
        f"{path.parent.name}/{copy}-{path.name}": path.read_bytes() + str(copy).encode()
        for path in sorted(options.folder.glob("*/*.jpg"))
        for copy in range(options.times)
    }
    print(f"{len(pictures):,} pictures, {sum(map(len, pictures.values())) / 1e6:,.0f} MB, {options.method}")
    with tempfile.TemporaryDirectory() as name:
        pack(scratch := Path(name), pictures)
        containers = ["set.zip", "set.tar", "set.tar.gz", "webdataset.tar", "set.parquet"]
        if options.bucket is None:
            return compare(
                [scratch / each for each in ["loose", *containers]], scratch, options.method, options.repeats
            )
        (scratch / "server").mkdir()
        with SeaweedFS(scratch / "server") as server, relay(server.port, options.bucket / 1000) as slow:
            server.upload("set", {f"loose/{name}": data for name, data in pictures.items()})
            server.upload("set", {each: (scratch / each).read_bytes() for each in containers[3:]})
            sources = [scratch / "loose", *(f"s3://set/{each}" for each in ["loose", *containers[3:]])]
            return compare(sources, scratch, options.method, options.repeats, **settings(slow.port, scratch))


if __name__ == "__main__":
    main()
