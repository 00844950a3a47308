"""One indexed file: where it is now, what belongs with it, and its thumbnails."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..catalogue import Catalogue, File, thumbnails
from ..catalogue.derived import removed_since
from ..errors import UnreadableImage, UsageError
from ..images import Source, Window, decode
from ..metadata.boxes import Box, boxes_of
from ..metadata.groups import grouping_fields
from ..plots.jpeg import to_jpeg
from ..search.files import FileResolver
from ..search.pixels import bytes_of
from ..search.results import Hit

SMALL_SIDE, LARGE_SIDE, FULL_SIDE = 400, 2000, 8000


@dataclass
class Entry(Hit):
    """One indexed file, as `Index.image` gives it.

    Attributes
    ----------
    sequences : dict
        For its series, study, case and patient: the ids of all their images that are still there, in order.
    contents : dict
        By id, the `content` of each of those.
    frames : list of dict
        For a file of several, each that is indexed: its `frame`, any `time`, and whether it is the `cover`.
    boxes : list of Box or None
        The objects that its data set marks in it. None if it has no such label, and empty if that shows nothing.

    Examples
    --------
    >>> len(index.image(index.browse()[0].id).sequences["case"])
    2
    """

    sequences: dict[str, list[int]] = field(default_factory=dict)
    contents: dict[int, str] = field(default_factory=dict)
    frames: list[dict[str, Any]] = field(default_factory=list)
    boxes: list[Box] | None = None


def locate(catalogue: Catalogue, token: str, preferred: int | None) -> int | None:
    content, resolver = catalogue.fields.content_of(token), FileResolver(catalogue)
    files = catalogue.files.all_of_contents([content] if content else [])
    files.sort(key=lambda file: (bool(file.missing), file.id != preferred))
    present = (file for file in files if not file.missing and resolver.is_offline(file) is not None)
    return next(present, files[0]).id if files else None


def image(catalogue: Catalogue, id: int, frame: int | None) -> Entry:
    file, resolver = _file(catalogue, id), FileResolver(catalogue)
    offline = resolver.is_offline(file)
    if offline is None:
        raise UnreadableImage(f"{file.path} is gone or has changed since it was indexed.")
    metadata, token_of = catalogue.fields.metadata([id]).get(id, {}), catalogue.fields.token_of
    entry = Entry(file.path, 0.0, metadata, id, offline, frame=frame, content=token_of(file.content))
    entry.boxes = boxes_of(catalogue, [id]).get(id)
    for name in reversed(grouping_fields(metadata)):
        codes = catalogue.fields.column(name).codes
        others = catalogue.files.by_ids(np.flatnonzero(codes == codes[id]))
        present = {
            each.id: token_of(each.content) for each in others if resolver.is_offline(each) is not None
        }
        entry.sequences[name] = _in_order(catalogue, list(present))
        entry.contents |= present
    frames = catalogue.frames.by_number(file.content)
    times = catalogue.frames.times(np.array(list(frames.values()), int))
    for number, own in sorted(frames.items()):
        entry.frames.append({"frame": number, "time": times.get(own), "cover": own == file.content})
    if frame is not None and not offline:  # Pages may differ in size.
        shown = decode(bytes_of(file), SMALL_SIDE, frame).metadata
        metadata |= {side: shown[side] for side in ("width", "height")}
    return entry


def metadata_of(catalogue: Catalogue, image: Source) -> dict[str, Any]:
    return catalogue.fields.with_keyed(decode(image).metadata)


def thumbnail(
    catalogue: Catalogue, id: int | Source, side: int, frame: int | None, window: Window | None
) -> bytes:
    """Small ones of indexed files are kept, and stand in for others while the file is offline."""
    if not isinstance(id, int):
        return jpeg_of(id, side, frame, window)
    file = _file(catalogue, id)
    window = window if window and catalogue.slices.get([file.content]) else None
    if side != SMALL_SIDE or window:
        with contextlib.suppress(UnreadableImage):
            return jpeg_of(bytes_of(file), side, frame, window)
    picture = thumbnails.load(catalogue.folder, file.digest, frame)
    if picture is None:
        picture = jpeg_of(bytes_of(file), SMALL_SIDE, frame, None)
        thumbnails.save(catalogue.folder, file.digest, frame, picture)
        if removed_since(catalogue.database):  # It may have been deleted while it was drawn.
            thumbnails.forget(catalogue.folder, [file.digest])
    return picture


def _file(catalogue: Catalogue, id: int) -> File:
    found = catalogue.files.by_ids([id] if 0 < id < 2**63 else [])
    if not found or found[0].missing:
        raise UsageError(f"No indexed image has the id {id}.")
    return found[0]


def jpeg_of(data: Source, side: int, frame: int | None, window: Window | None) -> bytes:
    return to_jpeg(decode(data, side, frame, window).pixels, 85 if side == SMALL_SIDE else 92)


def _in_order(catalogue: Catalogue, ids: Sequence[int]) -> list[int]:
    """These files, each series in turn: by position, then instance number, then natural order of the paths."""
    files = sorted(catalogue.files.by_ids(ids), key=lambda file: _natural(file.path))
    metadata, slices = catalogue.fields.metadata(ids), catalogue.slices.get(file.content for file in files)
    series: dict[Any, int] = {}

    def place(id: int, content: int) -> tuple[int, float, int]:
        fields = metadata.get(id, {})
        instance = str(fields.get("instance"))
        position = slices[content].position if content in slices else None
        return (
            series.setdefault(fields.get("series"), len(series)),
            -np.inf if position is None else position,
            int(instance) if instance.removeprefix("-").isdecimal() else 0,
        )

    return [file.id for file in sorted(files, key=lambda file: place(file.id, file.content))]


def _natural(text: str) -> list[Any]:
    """A key that puts slice2 before slice10."""
    return [int(part) if odd % 2 else part.casefold() for odd, part in enumerate(re.split(r"([0-9]+)", text))]
