"""Retrieval on labelled medical images: python benchmarks/medical.py FOLDER

FOLDER holds a folder for each class, and metadata.csv with the columns file, case and caption. Every image
is a query, and its case is left out. Only the caption is searched as text: other columns hold the label.
"""

import argparse
import tempfile
from pathlib import Path

import lookalike

K = 40
METHODS = ["lfcbirm", "ehd > cedd", "cld > fcth", "classic", "neural"]
MEASURES = {"P": "precision", "R": "recall", "F": "F-measure", "fallout": "fallout"}


def measure(index, folder):
    index.add(folder, METHODS, metadata=folder / "metadata.csv", columns=["case"], text_columns=["caption"])
    results = {f"`{name}`": each for name, each in index.evaluate(METHODS, k=K, exclude_same="case").items()}
    worded = index.evaluate("neural", k=K, exclude_same="case", text_column="caption")
    return results | {"`neural` with the caption": worded["neural"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--index", type=Path, help="keep the index here, to use it again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, lookalike.Index(arguments.index or scratch) as index:
        results = measure(index, arguments.folder)
    print(f"In percent, at {K} results.\n")
    print(f"| method | {' | '.join(MEASURES.values())} | 95% interval of precision |")
    print("|---" * (len(MEASURES) + 2) + "|")
    for name, result in results.items():
        figures = " | ".join(f"{100 * result[f'{each}@{K}']:.1f}" for each in MEASURES)
        low, high = result["intervals"][f"P@{K}"]
        print(f"| {name} | {figures} | {100 * low:.1f} to {100 * high:.1f} |")


if __name__ == "__main__":
    main()
