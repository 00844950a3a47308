"""Contact sheets: rows of captioned pictures in one image file."""

import os
import unicodedata
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..errors import LookalikeError, UsageError
from ..images import GivenWindow, Window, parse_window
from .tiles import Tile, captions

MAX_TILES = 1000
_SIDE, _GAP, _LINE = 220, 14, 18
_PAPER, _WELL, _INK, _FAINT, _ACCENT = "#ffffff", "#f1f2f4", "#16181d", "#667085", "#e8590c"


def check_target(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".pdf"):
        raise UsageError(f"Cannot tell which format to write to {path}; end its name in .png or .jpg.")


def save_image(image: Image.Image | np.ndarray, path: str | os.PathLike[str]) -> None:
    check_target(path)
    try:
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, quality=92)
    except (OSError, ValueError) as error:
        raise LookalikeError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from None


def draw_sheet(
    sections: Sequence[tuple[str, Sequence[Tile]]],
    path: str | os.PathLike[str],
    columns: int = 5,
    window: GivenWindow = None,
) -> None:
    """Write each (heading, tiles) section under the one before."""
    if sum(len(tiles) for _, tiles in sections) > MAX_TILES:
        raise UsageError(f"A sheet holds at most {MAX_TILES:,} pictures; ask for fewer.")
    columns = max(1, min(columns, max((len(tiles) for _, tiles in sections), default=1)))
    texts = captions([tile for _, tiles in sections for tile in tiles])
    across, heading = _SIDE + _GAP, 2 * _LINE
    down = _SIDE + max(map(len, texts), default=0) * _LINE + _GAP + 4
    heights = [heading + -(-len(tiles) // columns) * down for _, tiles in sections]
    sheet = Image.new("RGB", (columns * across + _GAP, sum(heights) + _GAP), _PAPER)
    pen, top = ImageDraw.Draw(sheet), _GAP
    large, small = font_of("DejaVuSans-Bold.ttf", 16), font_of("DejaVuSans.ttf", 12)
    for (title, tiles), height in zip(sections, heights, strict=True):
        pen.text((_GAP, top + 4), _elided(title, large, sheet.width - 2 * _GAP), _INK, large)
        for place, tile in enumerate(tiles):
            x, y = _GAP + place % columns * across, top + heading + place // columns * down
            sheet.paste(_framed(tile, small, parse_window(window)), (x, y))
            for row, line in enumerate(texts.pop(0)):
                colour = _FAINT if row else _INK
                pen.text((x, y + _SIDE + 4 + row * _LINE), _elided(line, small, _SIDE), colour, small)
        top += height
    save_image(sheet, path)


def font_of(name: str, size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib ships a font with far more letters than Pillow's; finding it needs no import."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / name, size)


def _elided(text: str, font: ImageFont.FreeTypeFont, width: int) -> str:
    text = "".join("�" if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in text[:300])
    while len(text) > 3 and font.getlength(text) > width:
        text = text[: len(text) // 2 - 1] + "…" + text[len(text) // 2 + 1 :]
    return text


def _framed(tile: Tile, font: ImageFont.FreeTypeFont, window: Window | None) -> Image.Image:
    frame = Image.new("RGB", (_SIDE, _SIDE), _WELL)
    decoded = tile.decoded(2 * _SIDE, window)
    if decoded is None:
        ImageDraw.Draw(frame).text((_SIDE / 2, _SIDE / 2), "offline", _FAINT, font, anchor="mm")
        return frame
    height, width = decoded.pixels.shape[:2]
    scale = _SIDE / max(width, height)
    picture = Image.fromarray(decoded.pixels).resize(
        (max(1, round(width * scale)), max(1, round(height * scale)))
    )
    pen, zoom = ImageDraw.Draw(picture), picture.width / int(decoded.metadata["width"])
    if tile.region:  # The line lies outside it, as it may be one small word.
        x, y, wide, high = np.array(tile.region) * zoom
        right, bottom = min(x + wide + 3, picture.width), min(y + high + 3, picture.height)
        pen.rectangle((max(x - 3, 0), max(y - 3, 0), right - 1, bottom - 1), outline=_ACCENT, width=3)
    for number, outline in enumerate(tile.outlines, 1):
        corners = zoom * np.array([*outline, outline[0]])
        pen.line(corners.ravel().tolist(), _ACCENT, 3)
        middle = corners[1:].mean(axis=0).tolist()
        pen.text(middle, str(number), _PAPER, font, anchor="mm", stroke_width=3, stroke_fill=_ACCENT)
    frame.paste(picture, ((_SIDE - picture.width) // 2, (_SIDE - picture.height) // 2))
    return frame
