"""Looking up pictures that are no files. Copies are compared in other processes, so each is one for that long."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..arguments import listed_paths
from ..catalogue import Catalogue
from ..errors import UnreadableImage
from ..images import extension_of, file_bytes
from ..indexing.report import Skip
from ..progress import Progress
from .lookup import look_up
from .results import Lookup


def look_up_pictures(catalogue: Catalogue, images: Sequence[Any], progress: Progress | None) -> Lookup:
    """As `look_up`. One that is no path is named by its place among the images."""
    with tempfile.TemporaryDirectory() as folder:
        paths, names = list[str](), dict[str, str]()
        for place, image in enumerate(images):
            if isinstance(image, str | os.PathLike):
                paths += listed_paths(image)
                continue
            try:
                data = file_bytes(image)
                path = Path(folder, str(place), f"picture.{extension_of(data)}")
            except UnreadableImage as error:
                raise UnreadableImage(f"Picture {place}: {error}") from None
            path.parent.mkdir()
            path.write_bytes(data)
            paths.append(str(path))
            names[str(path)] = str(place)
        found = look_up(catalogue, paths, progress=progress)
    return Lookup(
        [replace(each, path=names.get(each.path, each.path)) for each in found],
        found.notes,
        [Skip(names.get(each.path, each.path), each.reason) for each in found.skipped],
        [names.get(path, path) for path in found.unchecked],
    )
