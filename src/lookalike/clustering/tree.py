"""Ward's agglomerative clustering, and its dendrogram."""

import os
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..errors import UnreadableImage
from ..images import decode
from ..plots.sheets import save_image

_MAX_THUMBNAILS = 60
"""A dendrogram of more clusters than this has no space for their prototypes."""
MAX_BRANCHES = 300
"""A dendrogram shows so many branches, or one for each cluster."""


@dataclass(frozen=True)
class Tree:
    """Leaves are the nodes 0 to n − 1; merge i makes node n + i."""

    pairs: np.ndarray
    heights: np.ndarray
    """The merges' heights, in ascending order."""

    def cut(self, count: int) -> np.ndarray:
        """For every node, the root of its subtree once only `count` subtrees are left."""
        leaves = len(self.pairs) + 1
        roots = np.arange(2 * leaves - 1)
        for merge in reversed(range(leaves - count)):
            roots[self.pairs[merge]] = roots[leaves + merge]
        return roots


def ward(points: np.ndarray, sizes: np.ndarray) -> Tree:
    """Merge by the least rise in variance, following chains of nearest neighbours. `sizes` weighs the points."""
    count, sizes, points = len(points), sizes.astype(np.float64), points.astype(np.float64)
    squares = np.square(points).sum(axis=1)
    costs = (squares + squares[:, None] - 2 * points @ points.T).clip(0)
    costs *= 2 / (1 / sizes + 1 / sizes[:, None])
    costs = np.minimum(costs, costs.T)  # Rounding must not let a chain run in a circle.
    np.fill_diagonal(costs, np.inf)
    merges: list[tuple[float, int, int]] = []
    chain: list[int] = []
    while len(merges) < count - 1:
        chain = chain or [int(np.argmax(sizes))]
        last = chain[-1]
        nearest = int(costs[last].argmin())
        if len(chain) < 2 or costs[last, nearest] < costs[last, chain[-2]]:
            chain.append(nearest)
            continue
        gone, kept = chain.pop(), chain.pop()
        cost = costs[gone, kept]
        merges.append((cost, gone, kept))
        joined = (sizes + sizes[gone]) * costs[gone] + (sizes + sizes[kept]) * costs[kept] - sizes * cost
        costs[kept] = costs[:, kept] = np.maximum(joined / (sizes + sizes[gone] + sizes[kept]), cost)
        costs[gone] = costs[:, gone] = np.inf
        sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0
    merges.sort(key=lambda merge: merge[0])
    nodes, pairs = np.arange(count), np.empty((count - 1, 2), np.int64)
    for position, (_, gone, kept) in enumerate(merges):
        pairs[position], nodes[kept] = nodes[[gone, kept]], count + position
    return Tree(pairs, np.sqrt([merge[0] for merge in merges]))


def draw_dendrogram(
    tree: Tree, clusters: dict[int, tuple[str, str]], path: str | os.PathLike[str], title: str
) -> None:
    """`clusters` gives a caption and a prototype's path for the root of each cluster."""
    from matplotlib import colormaps
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    leaves, roots = len(tree.pairs) + 1, tree.cut(len(clusters))
    tips = _tips(tree, max(MAX_BRANCHES, len(clusters)))
    order = list(dict.fromkeys(roots[tips].tolist()))
    rows = {root: row for row, root in enumerate(order)}
    # Every cluster gets one row, however large it is, so that each prototype fits.
    positions = np.zeros(len(roots))
    for root, row in rows.items():
        own = tips[roots[tips] == root]
        positions[own] = row + np.linspace(-0.5, 0.5, len(own) + 2)[1:-1] * 0.9
    heights = np.concatenate([np.zeros(leaves), tree.heights])
    heights[tips] = 0

    figure = Figure((11, 1.4 + 0.7 * min(len(rows), _MAX_THUMBNAILS)), 110, layout="constrained")
    branches, pictures = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
    for merge in range(leaves - len(tips), leaves - 1):
        node, pair = leaves + merge, tree.pairs[merge]
        positions[node] = positions[pair].mean()
        colour = colormaps["tab10"](rows[roots[node]] % 10) if roots[node] in rows else "#667085"
        across = [heights[pair[0]], heights[node], heights[node], heights[pair[1]]]
        branches.plot(across, positions[pair].repeat(2), color=colour, linewidth=1)
    branches.set(xlim=(1.03 * heights.max() or 1, 0), ylim=(len(rows) - 0.5, -0.5), yticks=[])
    branches.set_xlabel("Ward distance")
    branches.set_title(title, loc="left", parse_math=False)
    branches.spines[["left", "top", "right"]].set_visible(False)
    pictures.set(xlim=(0, 3.8))
    pictures.set_axis_off()
    for row, root in enumerate(order if len(order) <= _MAX_THUMBNAILS else []):
        caption, prototype = clusters[root]
        pictures.text(1.2, row, caption, va="center")
        try:
            pixels = decode(prototype, 128).pixels
        except UnreadableImage:
            continue
        high, wide = 0.47 * np.array(pixels.shape[:2]) / max(pixels.shape[:2])
        pictures.imshow(pixels, extent=(0.5 - wide, 0.5 + wide, row + high, row - high), aspect="auto")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    save_image(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"), path)


def _tips(tree: Tree, count: int) -> np.ndarray:
    """The roots of the last `count` subtrees to be merged, in an order in which no branches cross."""
    leaves = len(tree.pairs) + 1
    found, waiting = [], [2 * leaves - 2]
    while waiting:
        node = waiting.pop()
        if node < max(leaves, 2 * leaves - count):
            found.append(node)
        else:
            waiting.extend(tree.pairs[node - leaves])
    return np.array(found)
