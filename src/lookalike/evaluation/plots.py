"""Figures of an evaluation, sized for a journal's page and legible in greyscale."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from ..plots.figures import check_format
from .measures import RECALLS
from .options import PathLike

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv<>PXh"
_DASHES = ("-", "--", "-.", ":")
_STYLE: Any = {"font.size": 9, "pdf.fonttype": 42, "svg.fonttype": "none", "text.parse_math": False}

Results = Mapping[str, Mapping[str, Any]]


def plot_precision(results: Results, path: PathLike) -> None:
    curves = {method: result["curves"]["precision"] for method, result in results.items()}
    depth = max(map(len, curves.values()))
    _draw(path, range(1, depth + 1), curves, "Number of results, k", "Precision at k (%)")


def plot_precision_recall(results: Results, measure: str, path: PathLike) -> None:
    curves = {
        f"{method} ({measure} {100 * result[measure]:.1f})": result["curves"]["interpolated_precision"]
        for method, result in results.items()
    }
    _draw(path, (100 * RECALLS).tolist(), curves, "Recall (%)", "Interpolated precision (%)")


def _draw(
    path: PathLike, x: Sequence[float], curves: Mapping[str, Sequence[float]], across: str, up: str
) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    check_format(path)
    step = max(1, len(x) // 10)
    with matplotlib.rc_context(_STYLE):
        axes = Figure(figsize=(4.6, 3.4)).subplots()
        styles = zip(*map(itertools.cycle, (_COLOURS, _MARKERS, _DASHES)), strict=False)
        lines = [
            axes.plot(
                x,
                [100 * value for value in curve],
                color=colour,
                marker=marker,
                linestyle=dashes,
                linewidth=1.2,
                markersize=3.5,
                markevery=(step - 1, step),
                clip_on=False,
            )[0]
            for curve, (colour, marker, dashes) in zip(curves.values(), styles, strict=False)
        ]
        axes.set(xlabel=across, ylabel=up, xlim=(0, x[-1]), ylim=(0, 100))
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.9", linewidth=0.6)
        axes.legend(lines, curves, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, handlelength=3)
        axes.figure.savefig(path, dpi=300, bbox_inches="tight")  # type: ignore[union-attr]
