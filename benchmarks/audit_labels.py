"""Wrong labels and outliers: `audit` beside cleanlab, on the same vectors.

python benchmarks/audit_labels.py FOLDER... [--strangers FOLDER]... [--method neural] [--trials 8] [--work DIR]

Each folder has a subfolder for each class. In each trial 5% of the labels become another class at random.
cleanlab gets out-of-fold probabilities from logistic regression, with cases kept apart. Its C and its score are
the best for each set, chosen with hindsight. With --strangers, ten pictures of each other folder are added in turn.
"""

import argparse
import csv
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.outlier import OutOfDistribution
from cleanlab.rank import get_label_quality_scores
from common import labelled_index, table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

from lookalike.audit.outliers import isolation, outlier_limit
from lookalike.distances import unit

NEIGHBOURS = (10, 20, 40)
"""For outliers, cleanlab gets the best of these; the first is its default."""
SCORES = "self_confidence", "normalized_margin", "confidence_weighted_entropy"


def ours(index, paths, column, method):
    """Each path's rank from the best, and whether it is flagged."""
    found = index.audit(column, only="mislabelled", top=len(paths), method=method)["mislabelled"]
    by_path = {finding.path: (-rank, finding.flagged) for rank, finding in enumerate(found)}
    return np.array([by_path.get(path, (-len(paths), False)) for path in paths]).T


def cleanlab(points, labels, cases):
    """For each C, the scores of each kind and the flags."""
    folds = list(StratifiedGroupKFold(5, shuffle=True, random_state=0).split(points, labels, cases))
    for c in (0.3, 1, 3, 10):
        chances = cross_val_predict(LogisticRegression(C=c), points, labels, cv=folds, method="predict_proba")
        scores = [-get_label_quality_scores(labels, chances, method=name) for name in SCORES]
        yield scores, find_label_issues(labels, chances, n_jobs=1)


def wrong_labels(folder, options, work):
    index, case = labelled_index(folder, work, options.method)
    vectors, rng = index.vectors(options.method, fitted=True), np.random.default_rng(options.seed)
    paths, count = vectors.paths, len(vectors)
    truth = np.unique([Path(path).parent.name for path in paths], return_inverse=True)[1]
    fields = {hit.path: hit.metadata for hit in index.browse(limit=count)}
    cases = [fields[path][case] for path in paths] if case else paths
    changed = np.array([rng.permutation(count) < 0.05 * count for _ in range(options.trials)])
    noisy = (truth + changed * rng.integers(1, truth.max() + 1, changed.shape)) % (truth.max() + 1)
    with open(work / "noisy.csv", "w", newline="") as file:
        header = ["file", *(f"trial{number}" for number in range(options.trials))]
        csv.writer(file).writerows([header, *zip(paths, *np.char.add("c", noisy.astype(str)), strict=True)])
    index.add(metadata=work / "noisy.csv")

    mine, theirs = [], []
    for column, labels, wrong in zip(header[1:], noisy, changed, strict=True):
        ranks, flags = ours(index, paths, column, options.method)
        mine.append([average_precision_score(wrong, ranks), f1_score(wrong, flags)])
        theirs.append(
            [
                [*(average_precision_score(wrong, each) for each in scores), f1_score(wrong, flags)]
                for scores, flags in cleanlab(vectors.array, labels, cases)
            ]
        )
    (precision, f1), theirs = 100 * np.mean(mine, axis=0), 100 * np.mean(theirs, axis=0)
    clean = ours(index, paths, None, options.method)[1].sum()
    their_clean = min(flags.sum() for _, flags in cleanlab(vectors.array, truth, cases))
    figures = precision, theirs[:, :-1].max(), f1, theirs[:, -1].max()
    return (
        folder.name,
        *(f"{each:.2f}" for each in figures[:2]),
        *(f"{each:.0f}" for each in figures[2:]),
        clean,
        their_clean,
    )


def outliers(folder, options, work):
    """On the network's own vectors, which is what `audit` uses."""
    own, *others = (
        unit(labelled_index(each, work, "neural")[0].vectors("dino").array)
        for each in (folder, *(other for other in options.strangers if other != folder))
    )
    rng, figures = np.random.default_rng(options.seed), []
    for other in others * 3:
        points = np.concatenate([own, rng.permutation(other)[:10]])
        planted, distances = np.arange(len(points)) >= len(own), isolation(points, np.zeros(len(points), int))
        theirs = [-OutOfDistribution({"k": k}).fit_score(features=points, verbose=False) for k in NEIGHBOURS]
        precisions = [average_precision_score(planted, scores) for scores in (distances, *theirs)]
        figures.append([np.mean(distances[planted] > outlier_limit(distances)), *precisions])
    flagged, mine, *theirs = 100 * np.mean(figures, axis=0)
    clean = labelled_index(folder, work, "neural")[0].audit(only="outliers", method="neural")["outliers"]
    return folder.name, *(f"{each:.0f}" for each in (mine, max(theirs), flagged)), len(clean)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--strangers", action="append", type=Path, help="measure outliers, and not labels")
    parser.add_argument("--method", default="neural")
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--seed", type=int, default=3000)
    parser.add_argument("--work", type=Path, help="keep the indexes here")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("lookalike").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        work = options.work or Path(scratch)
        if options.strangers:
            header = ["set", "average precision", "cleanlab", "flagged, %", "flagged as it is"]
            table(header, (outliers(folder, options, work) for folder in options.folders))
        else:
            header = [
                "set",
                "average precision",
                "cleanlab",
                "F1",
                "cleanlab",
                "flagged as it is",
                "cleanlab",
            ]
            table(header, (wrong_labels(folder, options, work) for folder in options.folders))


if __name__ == "__main__":
    main()
