"""Search by words: how often a name finds its picture.

python benchmarks/words.py NAMED --work DIR

NAMED has one picture for each row of its names.csv, with the columns file and name. words_languages.csv holds
some of ImageNet's names, model-translated.
"""

import argparse
import csv
import logging
from pathlib import Path

import numpy as np
from common import table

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keeps the index")
    accuracy(parser.parse_args())


if __name__ == "__main__":
    main()
