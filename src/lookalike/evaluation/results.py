"""From each query's outcomes to the figures that are reported."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import uncertainty
from ..plots.figures import check_format
from ..spreadsheet import csv_bytes, write_csv
from . import measures
from .collection import Trial
from .options import PathLike
from .trec import Ranked

_ALWAYS = (1, 10, 20)
_CURVE_DEPTH = 100


class Evaluation(dict[str, dict[str, Any]]):
    """For each method, a dictionary of its mean measures as fractions ("P@10", "mAP" and so on), and:

    - `GAP`: the global average precision of all queries' first results.
    - `queries`, `images`: how many the means are of, and how many were searched among.
    - `unanswerable`: how many more queries had no right answer. They count only in GAP.
    - `intervals`: each mean's 95% bootstrap interval; None from too few independent queries.
    - `classes`: the number of queries and the mean measures of each class.
    - `versus`: for all but the first method, each measure's difference from that one, its interval and p-value.
    - `curves`: precision at each rank, and interpolated precision at eleven recalls.

    Attributes
    ----------
    ranks : list of int
    measures, notes : list of str
    main_measure : str
        The kind of mAP that the protocol reports: "mAP", or "mAP-trapezoid" for Oxford and Paris.
    counts_query : bool
        Whether a query's own picture could be a hit.

    Examples
    --------
    >>> results = index.evaluate(["classic", "cedd"], labels="species")
    >>> list(results["cedd"]["versus"])
    ['classic']
    """

    def __init__(self, ranks: Sequence[int], names: Sequence[str], notes: Sequence[str]) -> None:
        super().__init__()
        self.ranks, self.measures, self.notes = list(ranks), list(names), list(notes)
        self.main_measure, self.counts_query = "mAP", False

    def save_csv(self, path: PathLike) -> None:
        """Write a row for each method, class and measure; the rows without a class are over all queries.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> index.evaluate(labels="species").save_csv("results.csv")
        """
        rows: list[list[object]] = [
            ["method", "class", "queries", "measure", "value", "low", "high", "versus", "difference", "p"]
        ]
        for method, result in self.items():
            for name in self.measures:
                versus = ["", "", ""]
                for other, tests in result["versus"].items():
                    versus = [other, tests[name]["difference"], tests[name]["p"]]
                interval = result["intervals"][name] or ["", ""]
                rows.append([method, "", result["queries"], name, result[name], *interval, *versus])
            rows.append(
                [method, "", result["queries"] + result["unanswerable"], "GAP", result["GAP"], *[""] * 5]
            )
            for label, means in result["classes"].items():
                rows += [
                    [method, label, means["queries"], name, means[name], *[""] * 5] for name in self.measures
                ]
        write_csv(path, csv_bytes(rows))

    @staticmethod
    def check_plot_name(path: PathLike) -> None:
        """Raise `UsageError` unless a plot can have this name, which is best known before a long evaluation.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> lookalike.Evaluation.check_plot_name("precision.pdf")
        """
        check_format(path)

    def plot_precision(self, path: PathLike) -> None:
        """Draw precision against the number of results.

        Parameters
        ----------
        path : path
            A PNG, SVG or PDF file.

        Examples
        --------
        >>> index.evaluate(labels="species").plot_precision("precision.svg")
        """
        from .plots import plot_precision

        plot_precision(self, path)

    def plot_precision_recall(self, path: PathLike) -> None:
        """Draw interpolated precision against recall.

        Parameters
        ----------
        path : path
            A PNG, SVG or PDF file.

        Examples
        --------
        >>> index.evaluate(labels="species").plot_precision_recall("recall.svg")
        """
        from .plots import plot_precision_recall

        plot_precision_recall(self, self.main_measure, path)


class Tally:
    """Keeps a few numbers for each query and method, and never a ranking."""

    def __init__(self, methods: list[str], ranks: list[int], queries: int, images: int) -> None:
        self._methods, self._asked_ranks, self._images = methods, ranks, images
        self._ranks = np.union1d(ranks, _ALWAYS)
        self._names = measures.names(self._ranks.tolist())
        self._values = np.zeros((queries, len(methods), len(self._names)))
        self._labels: list[str] = []
        self._groups: list[int] = []
        self._depths = np.arange(1, min(images, max(_CURVE_DEPTH, ranks[-1])) + 1)
        self._precision = np.zeros((len(methods), len(self._depths)))
        self._interpolated = np.zeros((len(methods), len(measures.RECALLS)))
        self._first_scores = np.full((queries, len(methods)), np.nan)
        self._first_right = np.zeros((queries, len(methods)), bool)
        self._asked, self.fewest_candidates = 0, images

    @property
    def queries(self) -> int:
        return len(self._labels)

    def add(self, trial: Trial, rankings: Sequence[Ranked]) -> None:
        for method, (images, scores) in enumerate(rankings):
            if len(images):
                self._first_scores[self._asked, method] = scores[0]
                self._first_right[self._asked, method] = trial.relevant[images[0]]
        self._asked += 1
        if not (relevant := int(np.count_nonzero(trial.relevant))):
            return
        candidates = int(np.count_nonzero(trial.counted))
        outcomes = [measures.Outcome(trial.relevant[images], relevant, candidates) for images, _ in rankings]
        self._values[self.queries] = [outcome.measures(self._ranks) for outcome in outcomes]
        self._precision += [outcome.precision(self._depths) for outcome in outcomes]
        self._interpolated += [outcome.interpolated() for outcome in outcomes]
        self._labels.append(trial.label)
        self._groups.append(trial.group)
        self.fewest_candidates = min(self.fewest_candidates, candidates)

    def summary(self, seed: int, notes: list[str]) -> Evaluation:
        values, groups = self._values[: self.queries], np.array(self._groups)
        members: dict[str, list[int]] = {}
        for place, label in enumerate(self._labels):
            members.setdefault(label, []).append(place)
        evaluation = Evaluation(self._asked_ranks, self._names, notes)
        if (count := len(np.unique(groups))) < uncertainty.MIN_GROUPS:
            evaluation.notes.append(
                f"There are no intervals, as they need {uncertainty.MIN_GROUPS} independent queries or groups, "
                f"not {count}."
            )
        for place, method in enumerate(self._methods):
            own, answered = values[:, place], ~np.isnan(self._first_scores[:, place])
            firsts = self._first_scores[answered, place], self._first_right[answered, place]
            evaluation[method] = self._named(own.mean(axis=0)) | {
                "GAP": measures.global_average_precision(*firsts, self.queries),
                "queries": self.queries,
                "unanswerable": self._asked - self.queries,
                "images": self._images,
                "intervals": self._named(uncertainty.intervals(own, groups, seed)),
                "classes": {
                    label: {"queries": len(rows)} | self._named(own[rows].mean(axis=0))
                    for label, rows in sorted(members.items())
                },
                "versus": {self._methods[0]: self._tests(own - values[:, 0], groups, seed)} if place else {},
                "curves": {
                    "precision": (self._precision[place] / self.queries).tolist(),
                    "interpolated_precision": (self._interpolated[place] / self.queries).tolist(),
                },
            }
        return evaluation

    def _named(self, values: np.ndarray | None) -> dict[str, Any]:
        if values is None:
            return dict.fromkeys(self._names)
        return dict(zip(self._names, values.tolist(), strict=True))

    def _tests(self, differences: np.ndarray, groups: np.ndarray, seed: int) -> dict[str, Any]:
        means = self._named(differences.mean(axis=0))
        intervals = self._named(uncertainty.intervals(differences, groups, seed))
        p = self._named(uncertainty.p_values(differences, groups, seed))
        return {
            name: {"difference": means[name], "interval": intervals[name], "p": p[name]} for name in means
        }
