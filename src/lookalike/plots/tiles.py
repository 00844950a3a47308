"""A captioned picture, as sheets and notebooks show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import UnreadableImage
from ..images import Decoded, Source, Window, decode


@dataclass(frozen=True)
class Tile:
    image: Source | None
    """None draws an empty frame, for a file that is offline."""
    title: str
    note: str = ""
    region: tuple[int, int, int, int] | None = None
    frame: int | None = None
    path: str = ""
    """The file to name under the picture."""
    outlines: Sequence[Sequence[tuple[float, float]]] = ()
    """Polygons in the picture's pixels, which a sheet draws and numbers."""

    def decoded(self, side: int, window: Window | None) -> Decoded | None:
        try:
            return None if self.image is None else decode(self.image, side, self.frame, window)
        except UnreadableImage:
            return None


def captions(tiles: Sequence[Tile]) -> list[list[str]]:
    """Each tile's lines. A file is named with its folder, and with more folders where those are named alike."""
    folders = {Path(tile.path).parent.parts for tile in tiles if tile.path}
    depth = 1
    while len({parts[-depth:] for parts in folders}) < len(folders):
        depth += 1
    names = (Path(*Path(tile.path).parts[-depth - 1 :]).as_posix() if tile.path else "" for tile in tiles)
    return [[tile.title, *filter(None, (tile.note, name))] for tile, name in zip(tiles, names, strict=True)]
