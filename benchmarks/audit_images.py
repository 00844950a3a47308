"""The image checks beside cleanvision's, on the same planted faults.

python benchmarks/audit_images.py FOLDER... [--seed 1]
python benchmarks/audit_images.py FOLDER... --speed

Of each folder's pictures, 3% get each fault of faults.py. Average precision is the mean over the five kinds, each
among the untouched pictures; cleanvision has the better of its score for that kind and its lowest of all. F1 counts
any flag, at each tool's default limits. --speed times whole commands on all cores, with the folders indexed.
"""

import argparse
import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import cost, pictures_in, table
from faults import FAULTS, plant
from sklearn.metrics import average_precision_score, f1_score

import lookalike

THEIR_KINDS = {
    "blurry": ["blurry"],
    "dark": ["dark"],
    "overexposed": ["light"],
    "blank": ["low_information"],
    "odd_sized": ["odd_size", "odd_aspect_ratio"],
}
THEIR_CHECKS = {name: {} for names in THEIR_KINDS.values() for name in names}
CLEANVISION = "import sys, cleanvision; cleanvision.Imagelab(sys.argv[1]).find_issues({}, verbose=False)"


def ours(folder, paths, work):
    """For each kind the scores, higher being worse; and the flags."""
    with lookalike.Index(work / "index") as index:
        index.add(folder, "cld", workers=1)
        report = index.audit(only=list(FAULTS), top=len(paths))
    found = {kind: {finding.path: finding for finding in report[kind]} for kind in FAULTS}
    scores = {kind: [np.array([found[kind][path].score for path in paths])] for kind in FAULTS}
    return scores, np.array([any(found[kind][path].flagged for kind in FAULTS) for path in paths])


def cleanvision(folder, paths, work):
    from cleanvision import Imagelab

    with contextlib.redirect_stdout(io.StringIO()):
        lab = Imagelab(filepaths=paths, verbose=False)
        lab.find_issues(THEIR_CHECKS, n_jobs=1, verbose=False)
    issues = lab.issues.loc[paths]

    def lowest(names):
        return -issues[[f"{name}_score" for name in names]].min(axis=1).to_numpy()

    scores = {
        kind: [*(lowest([name]) for name in names), lowest(names), lowest(THEIR_CHECKS)]
        for kind, names in THEIR_KINDS.items()
    }
    return scores, issues[[f"is_{name}_issue" for name in THEIR_CHECKS]].any(axis=1).to_numpy()


def accuracy(source, seed, work):
    planted = plant(pictures_in(source), work / "images", 0.03, seed)
    paths = list(map(str, pictures_in(work / "images")))
    kinds, figures = np.array([planted.get(path, "") for path in paths]), []
    for tool in ours, cleanvision:
        scores, flags = tool(work / "images", paths, work)
        precisions = []
        for kind in FAULTS:
            among = np.isin(kinds, ["", kind])
            precisions.append(
                max(average_precision_score(kinds[among] == kind, each[among]) for each in scores[kind])
            )
        print(
            source.name,
            tool.__name__,
            dict(zip(FAULTS, np.round(precisions, 2).tolist(), strict=True)),
            file=sys.stderr,
        )
        figures.append([np.mean(precisions), f1_score(kinds != "", flags), flags[kinds == ""].mean()])
    return source.name, *(f"{100 * each:.1f}" for each in np.transpose(figures).ravel())


def speed(folders, work):
    images, index = work / "images", work / "index"
    for folder in folders:
        shutil.copytree(folder, images / folder.name)
    command = [sys.executable, "-m", "lookalike"]
    indexing = cost(*command, "index", images, "--method", "classic", "--index", index)
    print(f"{len(pictures_in(images)):,} pictures", file=sys.stderr)
    for name, only, theirs in (
        ("the image checks", ["--only", ",".join(FAULTS)], THEIR_CHECKS),
        ("all that each tool checks", [], None),
    ):
        audit, firsts = [*command, "audit", *only, "--index", index], []
        for _ in range(2):
            shutil.rmtree(index / "derived" / "duplicates", ignore_errors=True)
            firsts.append(cost(*audit))
        taken = (
            indexing,
            min(firsts),
            cost(*audit),
            cost(sys.executable, "-c", CLEANVISION.format(theirs), images, repeats=2),
        )
        yield name, *(f"{each.seconds:.1f}" for each in taken)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        if options.speed:
            table(
                ["seconds", "index", "first audit", "later ones", "cleanvision"], speed(options.folders, work)
            )
        else:
            header = [
                "set",
                "average precision",
                "cleanvision",
                "F1",
                "cleanvision",
                "untouched flagged, %",
                "cleanvision",
            ]
            table(header, (accuracy(each, options.seed, work / each.name) for each in options.folders))


if __name__ == "__main__":
    main()
