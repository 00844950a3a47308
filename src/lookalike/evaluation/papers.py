"""The tables of the papers, measured again on Corel-1K."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .. import storage
from ..progress import Progress, no_progress
from .results import Evaluation

_IMAGES, _PER_CLASS = 1000, 100


class PublishedTable(NamedTuple):
    title: str
    measures: Sequence[str]
    published: Mapping[str, Sequence[float]]
    """For each method, the paper's percentages for the first so many measures."""


_SNN_TABLE_2 = {
    "canberra": (70.03, 63.18, 59.06, 55.97, 53.36, 51.13, 49.19, 47.59, 46.11, 44.67),
    "chebyshev": (58.38, 50.59, 46.24, 43.45, 41.41, 39.69, 38.18, 36.98, 35.85, 34.86),
    "chi-square": (64.23, 57.15, 52.79, 49.60, 47.06, 44.99, 43.15, 41.63, 40.31, 39.03),
    "cosine": (63.27, 56.36, 52.39, 49.59, 47.27, 45.28, 43.61, 42.18, 40.87, 39.52),
    "intersection": (68.79, 61.60, 57.46, 54.26, 51.72, 49.46, 47.65, 45.98, 44.55, 43.16),
    "l1": (68.77, 61.59, 57.45, 54.26, 51.72, 49.47, 47.65, 45.98, 44.55, 43.17),
}
_RANKS = range(10, 101, 10)

TABLES = {
    "snn-table-2": PublishedTable(
        "İncetaş et al. (2022), table 2",
        [f"P@{k}" for k in _RANKS],
        {f"snn(distance={distance})": row for distance, row in _SNN_TABLE_2.items()},
    ),
    "snn-table-3": PublishedTable(
        "İncetaş et al. (2022), table 3",
        ["P@10", "R@10"],
        {
            "lbg": (41.16, 4.12),
            "otsu": (64.86, 6.49),
            "kapur": (63.89, 6.39),
            "cog": (69.30, 6.93),
            "snn": (70.03, 7.00),
        },
    ),
    "pbc": PublishedTable(
        "Tamilkodi et al. (2018), table 3",
        ["P@10", "R@10"],
        {"pbc": (82.69, 24.57), "pbc(cluster=1)": (), "pbc(cluster=2)": (), "pbc(cluster=3)": ()},
    ),
    "glcm-gmm": PublishedTable(
        "Ramu and Mahalakshmi (2020), who report no precision", ["P@10", "R@10", "mAP"], {"glcm-gmm": ()}
    ),
    "lfcbirm": PublishedTable(
        "Shatnawi et al. (2020), whose figures are for ImageCLEFmed and not comparable",
        ["P@40", "R@40", "F@40", "fallout@40", "mAP"],
        {"lfcbirm": (71, 27, 39), "2*ehd + cld + csd": (), "ehd > cedd": (), "cld > fcth": ()},
    ),
}
METHODS = [method for table in TABLES.values() for method in table.published]


def reproduce(
    evaluate: Callable[..., Evaluation], folder: Path, progress: Progress = no_progress
) -> dict[str, Any]:
    """Each table's `title` and `methods`, with the `paper`'s fractions and ours: query `counted`, and `left_out`.

    `evaluate` is that of an index that holds `METHODS` for `folder`.
    """

    def measure(step: str, **options: Any) -> Evaluation:
        return evaluate(
            METHODS, folders=folder, k=_RANKS, progress=lambda _, *done: progress(step, *done), **options
        )

    with _judgements(folder) as qrels:
        counted = measure("With the query", qrels=qrels, count_query=True)
        left_out = measure("Without the query", qrels=qrels)
    if counted["snn"]["images"] != _IMAGES:
        logging.getLogger("lookalike").warning(
            f"{folder} does not hold Corel-1K's {_IMAGES:,} images, so the papers' figures are not comparable."
        )
    return {
        name: {
            "title": table.title,
            "methods": {
                method: {
                    "paper": {
                        each: round(value / 100, 4) for each, value in zip(table.measures, row, strict=False)
                    },
                    "counted": {each: counted[method][each] for each in table.measures},
                    "left_out": {each: left_out[method][each] for each in table.measures},
                }
                for method, row in table.published.items()
            },
        }
        for name, table in TABLES.items()
    }


@contextmanager
def _judgements(folder: Path) -> Iterator[Path | None]:
    """Corel-1K is also handed out as 0.jpg to 999.jpg in one folder, where each hundred is a class."""
    if not {f"{number}.jpg" for number in range(_IMAGES)} <= set(storage.list_names(str(folder))):
        yield None
        return
    with tempfile.TemporaryDirectory() as scratch:
        qrels = Path(scratch, "qrels.txt")
        qrels.write_text(
            "".join(
                f"{query}.jpg 0 {query - query % _PER_CLASS + place}.jpg 1\n"
                for query in range(_IMAGES)
                for place in range(_PER_CLASS)
            )
        )
        yield qrels
