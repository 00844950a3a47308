"""A captioned picture, as sheets and notebooks show it."""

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

    def decoded(self, side: int, window: Window | None) -> Decoded | None:
        try:
            return None if self.image is None else decode(self.image, side, self.frame, window)
        except UnreadableImage:
            return None


def short_name(path: str) -> str:
    """The file's name with its folder's."""
    return "/".join(Path(path).parts[-2:])
