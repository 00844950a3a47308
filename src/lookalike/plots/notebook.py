"""Captioned thumbnails as HTML that needs no other file."""

import base64
import html
from collections.abc import Sequence

from ..images import GivenWindow, Window, parse_window
from .jpeg import to_jpeg
from .tiles import Tile, captions

MAX_SHOWN = 100
_SIDE = 160


def thumbnails_html(
    heading: str, tiles: Sequence[Tile], notes: Sequence[str], window: GivenWindow = None
) -> str:
    if len(tiles) > MAX_SHOWN:
        notes = [*notes, f"The first {MAX_SHOWN} of {len(tiles):,} are shown."]
    shown = zip(tiles, captions(tiles[:MAX_SHOWN]), strict=False)
    figures = "".join(_figure(tile, lines, parse_window(window)) for tile, lines in shown)
    # These classes keep MathJax from reading a name with two dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_text(heading)}</b></p>'
        f'<div style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div>'
        f"{''.join(f'<p>{_text(note)}</p>' for note in notes)}</div>"
    )


def _figure(tile: Tile, lines: list[str], window: Window | None) -> str:
    picture = "offline"
    if decoded := tile.decoded(2 * _SIDE, window):
        source = base64.b64encode(to_jpeg(decoded.pixels, 80)).decode()
        fit = "width:100%;height:100%;object-fit:contain"
        picture = f'<img style="{fit}" alt="{_text(lines[-1])}" src="data:image/jpeg;base64,{source}">'
    return (
        f'<figure style="margin:0;width:{_SIDE}px;font-size:12px;overflow-wrap:anywhere">'
        f'<div style="height:{_SIDE}px;background:#8882;text-align:center">{picture}</div>'
        f"<figcaption>{'<br>'.join(map(_text, lines))}</figcaption></figure>"
    )


def _text(text: str) -> str:
    return html.escape(text.encode(errors="replace").decode())
