"""A search's results as a contact sheet."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..plots.sheets import Tile, draw_sheet
from .examples import Region
from .hits import Results


def draw_search(
    path: str | os.PathLike[str],
    hits: Results,
    images: Sequence[Path] = (),
    unlike: Sequence[Path] = (),
    text: str | None = None,
    region: Region | None = None,
) -> None:
    """The question above its results."""
    asked = [Tile(image, "like", image.name, None if place else region) for place, image in enumerate(images)]
    asked += [Tile(image, "unlike", image.name) for image in unlike]
    found = []
    for rank, hit in enumerate(hits, 1):
        turned = f"   {hit.orientation}" if hit.orientation not in (None, "upright") else ""
        found.append(
            Tile(
                None if hit.offline else hit.path,
                f"{rank}.  {hit.score:.3f}{turned}",
                "/".join(Path(hit.path).parts[-2:]),
                hit.region,
            )
        )
    heading = f"Results by {hits.method}" if hits else "Nothing found"
    draw_sheet([(f"Query: “{text}”" if text else "Query", asked), (heading, found)], path)
