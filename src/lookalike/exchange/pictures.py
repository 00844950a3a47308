"""Writing a data set's pictures: checked against the index, and in a format that training tools read."""

import io
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from .. import storage
from ..catalogue import Catalogue, File
from ..cores import in_order
from ..disk import is_within
from ..errors import LookalikeError, UnreadableImage
from ..images import Content, decode
from ..indexing.freshness import Freshness, freshness, read_if_unchanged
from ..progress import Progress
from ..search.files import FileResolver

EXTENSIONS = {
    "JPEG": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
}
"""The formats that are copied as they are. Any other becomes a PNG of its cover."""
SCANS = "DICOM", "NIFTI"

_log = logging.getLogger("lookalike")


class Sample(NamedTuple):
    """A picture in the data set."""

    file: File
    split: str
    """As a safe name."""
    place: Path
    """Of its file, within the data set."""
    format: str
    """Of its source."""


def extension_for(path: str, format: str) -> str:
    own, usual = os.path.splitext(path)[1], EXTENSIONS.get(format, EXTENSIONS["PNG"])
    return own if own.lower() in usual else usual[0]


def say_left_out(files: Sequence[File], why: str) -> None:
    if files:
        count = "1 image" if len(files) == 1 else f"{len(files):,} images"
        _log.warning(f"Left out {count} {why}{', such as' if files[1:] else ':'} {files[0].path}")


def write_pictures(
    catalogue: Catalogue, samples: list[Sample], folder: Path, progress: Progress
) -> list[Sample]:
    """Returns those that were not deleted since they were indexed. Any other change is an error."""
    offline, deleted = FileResolver(catalogue).offline_roots, list[File]()
    by_path = {sample.file.path: sample for sample in samples}
    paths = sorted(by_path, key=storage.reading_order)
    contents = storage.read_each(lambda path: _read(by_path[path].file, offline), paths)
    with storage.patiently():
        pictures = in_order(
            lambda pair: _encoded(*pair), zip(map(by_path.__getitem__, paths), contents, strict=True)
        )
        for done, ((sample, _), future) in enumerate(pictures, 1):
            if (data := future.result()) is None:
                deleted.append(by_path.pop(sample.file.path).file)
            else:
                (folder / sample.place).parent.mkdir(parents=True, exist_ok=True)
                with open(folder / sample.place, "xb") as file:
                    file.write(data)
            progress("Exporting", done, len(paths))
    written = list(by_path.values())
    if not written:
        raise LookalikeError(
            f"All the chosen images, such as {deleted[0].path}, are gone; run `lookalike index`."
        )
    say_left_out(deleted, "deleted since indexing")
    if converted := [sample.format for sample in written if sample.format not in EXTENSIONS]:
        _log.warning(
            f"Wrote {len(converted):,} as PNG, one frame of each, "
            f"as training tools do not read {', '.join(sorted(set(converted)))}."
        )
    return written


def _read(file: File, offline: Sequence[str]) -> Content | None:
    """None for a file that was deleted."""
    if (data := read_if_unchanged(file.path, file.digest)) is not None:
        # A member's labels lie beside it, and may have changed without it.
        if isinstance(file.path, storage.Located) and storage.stamp_at(file.path) not in (file.stamp, ""):
            raise _refusal(file, "its container has changed since it was indexed; run `lookalike index`")
        return data
    state = freshness(file)
    if state is Freshness.MISSING and not is_within(file.path, *offline):
        return None
    if state is Freshness.CHANGED:
        raise _refusal(
            file, "it has changed since it was indexed; run `lookalike index`, and check its labels"
        )
    raise _refusal(file, "it is offline or unreadable; connect it, or choose the others with --where")


def _encoded(sample: Sample, data: Content | None) -> bytes | None:
    if data is None or (isinstance(data, bytes) and sample.format in EXTENSIONS):
        return data
    try:
        picture, png = Image.fromarray(decode(data, None).pixels), io.BytesIO()
    except UnreadableImage as error:
        raise _refusal(sample.file, str(error)) from None
    picture.save(png, "PNG", compress_level=3)
    return png.getvalue()


def _refusal(file: File, reason: str) -> LookalikeError:
    return LookalikeError(f"Nothing was exported, because of {file.path}: {reason}.")
