"""A map as a picture: a grid, in which each cell shows one of the pictures that lie in it."""

import colorsys
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from ..cores import in_order
from ..disk import PathLike
from ..images import GivenWindow, parse_window
from .sheets import check_target, font_of, save_image
from .tiles import Tile

_SIDE, _MOST_CELLS, _BORDER = 2400, 48, 3


def draw_map(
    points: np.ndarray, paths: Sequence[str | None], groups: np.ndarray, target: PathLike, window: GivenWindow
) -> None:
    """`points` are from 0 to 1. A group's pictures get its colour, and it gets its number, unless that is 0."""
    check_target(target)
    across = int(np.clip(2 * len(points) ** 0.5, 12, _MOST_CELLS))
    side, places = _SIDE // across, points * (across - 1)
    cells = np.rint(places).astype(int)
    by_closeness = np.argsort(np.hypot(*(places - cells).T), kind="stable")
    shown = by_closeness[np.unique(cells[by_closeness], axis=0, return_index=True)[1]].tolist()
    sheet = Image.new("RGB", (side * across,) * 2, "white")
    pen, inner = ImageDraw.Draw(sheet), side - 2 * _BORDER - 2
    for row, future in in_order(
        lambda row: Tile(paths[row], "").decoded(2 * side, parse_window(window)), shown
    ):
        x, y = (cells[row] * side + 1).tolist()
        pen.rectangle((x, y, x + side - 3, y + side - 3), _colour(groups[row]))
        if decoded := future.result():
            sheet.paste(
                ImageOps.fit(Image.fromarray(decoded.pixels), (inner, inner)), (x + _BORDER, y + _BORDER)
            )
    font = font_of("DejaVuSans-Bold.ttf", 30)
    for group in np.unique(groups[groups > 0]).tolist():
        own = places[groups == group]
        middle = own[np.hypot(*(own - np.median(own, axis=0)).T).argmin()] * side + side / 2
        pen.text(
            middle.tolist(),
            str(group),
            _colour(group),
            font,
            anchor="mm",
            stroke_width=5,
            stroke_fill="white",
        )
    save_image(sheet, target)


def _colour(group: int) -> tuple[int, ...]:
    """Hues a golden angle apart differ most from their neighbours."""
    return tuple(
        round(255 * each) for each in colorsys.hsv_to_rgb(group * 0.381966 % 1, 0.85 * bool(group), 0.8)
    )
