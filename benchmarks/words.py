"""Search by words: how often a name finds its picture, and `index --words` against SigLIP in torch.

python benchmarks/words.py accuracy NAMED --work DIR
python benchmarks/words.py speed FOLDER --torch-python PYTHON [--files 200]

NAMED has one picture for each row of its names.csv, with the columns file and name. words_languages.csv holds
some of ImageNet's names, model-translated.
"""

import argparse
import csv
import json
import logging
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import LOOKALIKE, cost, distinct_copies, pictures_in, table

import lookalike

HERE = Path(__file__).parent


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def percentages(index, asked):
    """Of (words, file name): found first, found in the first ten, and answered with a note that nothing fits."""
    outcomes = []
    for words, name in asked:
        hits = index.search(text=words)
        found = [Path(hit.path).name for hit in hits]
        outcomes.append([name in found[:1], name in found, bool(hits.notes)])
    return [len(asked), *(f"{100 * share:.1f}" for share in np.mean(outcomes, axis=0))]


def accuracy(options):
    logging.getLogger("lookalike").setLevel(logging.ERROR)
    named = [(row["name"], row["file"]) for row in rows_of(options.folder / "names.csv")]
    files = dict(named)
    translated = [row for row in rows_of(HERE / "words_languages.csv") if row["English"] in files]
    asked = {"all names": named} | {
        language: [(row[language], files[row["English"]]) for row in translated]
        for language in (translated[0] if translated else [])
    }
    with lookalike.Index(options.work / options.folder.name) as index:
        index.add(options.folder, words=True)
        header = ["words", "queries", "first", "in the first ten", "nothing fits"]
        table(header, ([name, *percentages(index, each)] for name, each in asked.items()))


def speed(options):
    with tempfile.TemporaryDirectory() as scratch:
        folder = distinct_copies(pictures_in(options.folder), options.files, Path(scratch, "pictures"))
        ours = {
            " ".join(asked): cost(
                LOOKALIKE, "index", folder, *asked, "--index", Path(scratch, str(n))
            ).seconds
            for n, asked in enumerate([["--words"], ["--method", "siglip"]])
        }
        peer = [options.torch_python, HERE / "torch_peer.py", folder, "--siglip"]
        theirs = {
            " ".join(setup): json.loads(subprocess.check_output([*peer, *setup]))["embedding_seconds"]
            for setup in (["--batch", "8"], ["--batch", "1", "--bfloat16"])
        }
    table(
        ["whole command", "s", *(f"times as fast as torch {name} ({s:.1f} s)" for name, s in theirs.items())],
        (
            [f"index {name}", f"{s:.1f}", *(f"{each / s:.2f}" for each in theirs.values())]
            for name, s in ours.items()
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "speed"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", type=Path, help="keeps the index")
    parser.add_argument("--torch-python", help="a Python with torch, transformers and Pillow")
    parser.add_argument("--files", type=int, default=200)
    options = parser.parse_args()
    if not (options.work if options.what == "accuracy" else options.torch_python):
        parser.error("accuracy needs --work, and speed --torch-python")
    (accuracy if options.what == "accuracy" else speed)(options)


if __name__ == "__main__":
    main()
