"""What learning from labels gains: python benchmarks/learning.py FOLDER... --work DIR [--words] [--unseen]

Each folder has one folder for each class. The first table gives precision at 10 with 10%, 30% and all of the labels.
`--unseen` instead takes 30% of the cases out of the index, and asks with them as a user would.
"""

import argparse
import csv
import logging
import shutil
import tempfile
from pathlib import Path

import numpy as np
from common import labelled_index, pictures_in, table
from edits import EDITS

import lookalike

SHARES = (0.1, 0.3, 1)
EDITED = 160


def entries(index, case):
    """Paths, classes and the numbers of the cases."""
    found = index.browse(limit=len(index))
    cases = [each.metadata[case] if case else each.path for each in found]
    paths = np.array([each.path for each in found])
    return paths, np.array([class_of(path) for path in paths]), np.unique(cases, return_inverse=True)[1]


def class_of(path):
    return Path(path).parent.name


def drawn(cases, share, seed):
    """A mask of this share of the cases."""
    return np.random.default_rng(seed).permutation(cases.max() + 1)[cases] < share * (cases.max() + 1)


def load(index, paths, columns):
    with (index.folder / "taught.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["file", *columns], *zip(paths, *columns.values(), strict=True)])
    index.add(metadata=index.folder / "taught.csv")


def precision(index, method, case):
    return 100 * index.evaluate(method, k=10, exclude_same=case)[method]["P@10"]


def gains(index, case, draws):
    """The default's precision; then for each share that of `learned`, its gain, and the gain that `learn` printed."""
    paths, classes, cases = entries(index, case)
    names = {
        share: [f"taught_{round(100 * share)}_{seed}" for seed in range(draws if share < 1 else 1)]
        for share in SHARES
    }
    load(
        index,
        paths,
        {
            name: np.where(drawn(cases, share, seed), classes, "")
            for share in SHARES
            for seed, name in enumerate(names[share])
        },
    )
    before = precision(index, index.info()["default_method"], case)
    yield f"{before:.1f}"
    for share in SHARES:
        runs = [(index.learn(name), precision(index, "learned", case)) for name in names[share]]
        after, printed = (
            np.mean([each for _, each in runs]),
            100 * np.mean([lesson.gain or 0 for lesson, _ in runs]),
        )
        taken = sum(lesson.default for lesson, _ in runs)
        yield f"{after:.1f} ({after - before:+.1f}; printed {printed:+.1f}, default {taken}/{len(runs)})"


def share_found(index, queries, wanted, method, k):
    """How many of the first k results are what is wanted: a class, or a path."""
    answers = index.search_each(list(queries), k, method=method)
    right = [
        sum(goal in (hit.path, class_of(hit.path)) for hit in answer.hits)
        for answer, goal in zip(answers, wanted, strict=True)
    ]
    return 100 * np.mean(right) / k


def calibration_error(confidences, right):
    """The mean gap between confidence and accuracy, in five bins of equal size."""
    bins = np.array_split(np.argsort(confidences), 5)
    return 100 * np.mean([abs(confidences[rows].mean() - right[rows].mean()) for rows in bins])


def unseen(index, case, strangers):
    paths, classes, cases = entries(index, case)
    methods, out = (index.info()["default_method"], "learned"), drawn(cases, 0.3, 0)
    unknown = np.isin(classes, np.unique(classes)[1::5])
    load(index, paths, {"known": np.where(unknown, "", classes)})

    index.learn("known")
    results = index.evaluate(methods, k=10, exclude_same=case)
    found = [
        np.mean([results[each]["classes"][name]["P@10"] for name in np.unique(classes[unknown])])
        for each in methods
    ]
    untaught = "{:.1f} → {:.1f}".format(*100 * np.array(found))
    untaught_unsure = np.mean([each.label == "unsure" for each in index.label()])

    index.remove(paths[out].tolist(), method="learned")
    lesson = index.learn()
    yield f"{100 * lesson.before:.1f} → {100 * lesson.after:.1f}"
    yield " → ".join(f"{share_found(index, paths[out], classes[out], method, 10):.1f}" for method in methods)
    rng, edits = np.random.default_rng(0), list(EDITS.values())
    originals = rng.permutation(paths[~out])[:EDITED]
    copies = [
        edits[place % len(edits)](lookalike.read_image(path), rng) for place, path in enumerate(originals)
    ]
    yield " → ".join(f"{share_found(index, copies, originals, method, 1):.1f}" for method in methods)
    yield untaught

    found = index.label(paths[out].tolist())
    right = np.array([each.likeliest for each in found]) == classes[out]
    sure = np.array([each.label != "unsure" for each in found])
    yield from (f"{100 * each:.1f}" for each in (right.mean(), 1 - sure.mean(), right[sure].mean()))
    yield f"{calibration_error(np.array([each.confidence for each in found]), right):.1f}"
    yield f"{100 * untaught_unsure:.0f}"
    yield (
        f"{100 * np.mean([each.label == 'unsure' for each in index.label(strangers)]):.0f}"
        if strangers
        else ""
    )


def rows(options):
    for folder in options.folders:
        kept, case = labelled_index(folder, options.work, ["neural", "siglip"] if options.words else "neural")
        kept.close()
        others = [each for each in options.folders if each != folder]
        strangers = pictures_in(*others)[:: max(1, len(pictures_in(*others)) // 100)]
        with (
            tempfile.TemporaryDirectory() as work,
            lookalike.Index(shutil.copytree(kept.folder, f"{work}/index")) as index,
        ):
            yield [
                folder.name,
                *(unseen(index, case, strangers) if options.unseen else gains(index, case, options.draws)),
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument(
        "--work", type=Path, required=True, help="keeps the indexes; use another with --words"
    )
    parser.add_argument("--words", action="store_true")
    parser.add_argument("--unseen", action="store_true")
    parser.add_argument("--draws", type=int, default=1, help="how often to draw the cases that are labelled")
    options = parser.parse_args()
    logging.getLogger("lookalike").setLevel(logging.ERROR)
    of_searches = ["printed", "unseen cases", "original first", "untaught classes"]
    of_labels = [
        "right",
        "unsure",
        "right when sure",
        "calibration error",
        "unsure of untaught",
        "unsure of other sets",
    ]
    header = (
        [*of_searches, *of_labels] if options.unseen else ["default", *(f"{each:.0%}" for each in SHARES)]
    )
    table(["set", *header], rows(options))
